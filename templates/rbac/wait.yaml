# For `node-gate wait` from another machine or a pod. On the node, the kubelet's own credential is enough.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-gate-wait
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-gate-wait
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, watch]}
  # For --critical-pods and --pods.
  - {apiGroups: [""], resources: [pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-gate-wait
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-gate-wait}
subjects:
  - {kind: ServiceAccount, namespace: kube-system, name: node-gate-wait}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: node-gate-wait
  namespace: kube-node-lease
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-gate-wait
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: node-gate-wait}
subjects:
  - {kind: ServiceAccount, namespace: kube-system, name: node-gate-wait}
