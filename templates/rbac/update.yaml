# The least that `node-gate pre-stop`, `post-start`, `park` and `reset` need from another machine. On the node, the
# kubelet's own credential is enough. Its holder can cordon ANY Node and evict ANY pod.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-gate-update
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-gate-update
rules:
  # list is for --take-turn, and for the guard against a wrong name.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [get]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list]}
  # To find DNS in any namespace, and see whether it is waiting for this node. On the node, for the probes too.
  - {apiGroups: [""], resources: [services], verbs: [list]}
  - {apiGroups: [""], resources: [endpoints], verbs: [get]}
  # For --drain. A scale says how many pods have to come back. The claims tell the volumes of pods that stay
  # from those that have to detach.
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: ["*"], resources: ["*/scale"], verbs: [get]}
  # For what a controller asks of a replacement, and for the pods without which no cordon could be lifted.
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    verbs: [list]
  - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-gate-update
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-gate-update}
subjects:
  - {kind: ServiceAccount, namespace: kube-system, name: node-gate-update}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: node-gate-update
  namespace: kube-node-lease
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-gate-update
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: node-gate-update}
subjects:
  - {kind: ServiceAccount, namespace: kube-system, name: node-gate-update}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: node-gate-update
  namespace: kube-system
rules:
  # For the canary. If yours is in another namespace, grant this there.
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  # With the canary's token, a drain starts a single replica's replacement first.
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [node-gate-canary], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-gate-update
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: node-gate-update}
subjects:
  - {kind: ServiceAccount, namespace: kube-system, name: node-gate-update}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: node-gate-update
  namespace: default
rules:
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-gate-update
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: node-gate-update}
subjects:
  - {kind: ServiceAccount, namespace: kube-system, name: node-gate-update}
