# The least that `node-gate cluster` needs. It is enough for `node-gate status` too. Every user may read /readyz.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-gate-cluster
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-gate-cluster
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-gate-cluster
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-gate-cluster}
subjects:
  - {kind: ServiceAccount, namespace: kube-system, name: node-gate-cluster}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: node-gate-cluster
  namespace: kube-node-lease
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-gate-cluster
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: node-gate-cluster}
subjects:
  - {kind: ServiceAccount, namespace: kube-system, name: node-gate-cluster}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: node-gate-cluster
  namespace: kube-system
rules:
  # For --leaders.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kube-scheduler, kube-controller-manager]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-gate-cluster
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: node-gate-cluster}
subjects:
  - {kind: ServiceAccount, namespace: kube-system, name: node-gate-cluster}
