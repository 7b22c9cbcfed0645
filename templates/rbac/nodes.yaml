# Lets every kubelet's credential read what turns, drains and `status` need, so that no node has to hold a token.
#
# Each node can then read every Node and its Lease, the webhook configurations, and the spec of EVERY pod and
# workload, with any environment value that is written there. It grants no Secret, no ConfigMap and no write.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-gate-nodes
rules:
  # With get, a mistyped name is seen to have no Node.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list]}
  # For etcd's static pods, and for the replacements of the pods that a drain evicts.
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: ["*"], resources: ["*/scale"], verbs: [get]}
  # For what a controller asks of a replacement, and for the pods without which no cordon could be lifted.
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-gate-nodes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-gate-nodes}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: node-gate-nodes
  namespace: kube-node-lease
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-gate-nodes
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: node-gate-nodes}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
