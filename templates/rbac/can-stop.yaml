# For `node-gate can-stop`, and for --peers-kubeconfig. Its holder can read every Node, and the spec of EVERY pod.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-gate-can-stop
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-gate-can-stop
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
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
  name: node-gate-can-stop
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-gate-can-stop}
subjects:
  - {kind: ServiceAccount, namespace: kube-system, name: node-gate-can-stop}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: node-gate-can-stop
  namespace: kube-node-lease
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-gate-can-stop
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: node-gate-can-stop}
subjects:
  - {kind: ServiceAccount, namespace: kube-system, name: node-gate-can-stop}
