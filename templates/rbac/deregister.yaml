# The least that `node-gate deregister` needs. Its holder can delete ANY Node, so no other role includes it.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-gate-deregister
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-gate-deregister
rules:
  # list is for the guard against a wrongly guessed name.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-gate-deregister
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-gate-deregister}
subjects:
  - {kind: ServiceAccount, namespace: kube-system, name: node-gate-deregister}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: node-gate-deregister
  namespace: kube-node-lease
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-gate-deregister
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: node-gate-deregister}
subjects:
  - {kind: ServiceAccount, namespace: kube-system, name: node-gate-deregister}
