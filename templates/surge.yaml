# Lets a drain start a single replica's replacement first, with a token of the canary on its node.
# It needs Kubernetes 1.30. On an older server kubectl would skip the policy and still grant the role, so apply this only
# through `node-gate manifests --drain`, which asks the server first.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: node-gate-surge
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  matchConditions:
    - name: is-the-canary
      expression: request.userInfo.username == 'system:serviceaccount:kube-system:node-gate-canary'
  variables:
    - {name: oldLabels, expression: "oldObject.metadata.?labels.orValue({})"}
    - {name: newLabels, expression: "object.metadata.?labels.orValue({})"}
    - {name: oldAnnotations, expression: "oldObject.metadata.?annotations.orValue({})"}
    - {name: newAnnotations, expression: "object.metadata.?annotations.orValue({})"}
    - {name: oldOwners, expression: "oldObject.metadata.?ownerReferences.orValue([])"}
    - {name: newOwners, expression: "object.metadata.?ownerReferences.orValue([])"}
    - {name: oldHash, expression: "[variables.oldLabels[?'pod-template-hash'].orValue(''), variables.oldAnnotations[?'node-gate/surged'].orValue('')]"}
    - {name: newHash, expression: "[variables.newLabels[?'pod-template-hash'].orValue(''), variables.newAnnotations[?'node-gate/surged'].orValue('')]"}
    - {name: added, expression: "variables.newOwners.filter(owner, !(owner in variables.oldOwners))"}
    - {name: removed, expression: "variables.oldOwners.filter(owner, !(owner in variables.newOwners))"}
  validations:
    - message: the token must be of the canary on this pod's node
      expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [oldObject.spec.?nodeName.orValue('')]
    - message: only the label pod-template-hash, the annotation node-gate/surged and an owner may change
      expression: >-
        object.spec == oldObject.spec &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?generateName == oldObject.metadata.?generateName &&
        (variables.oldLabels.map(key, key) + variables.newLabels.map(key, key)).all(key,
          key == 'pod-template-hash' || variables.oldLabels[?key] == variables.newLabels[?key]) &&
        (variables.oldAnnotations.map(key, key) + variables.newAnnotations.map(key, key)).all(key,
          key == 'node-gate/surged' || variables.oldAnnotations[?key] == variables.newAnnotations[?key])
    - message: the hash may only move between the label and the annotation
      expression: >-
        variables.newHash == variables.oldHash || variables.newHash == [variables.oldHash[1], variables.oldHash[0]]
    - message: the only owner that may come or go is the pod's Deployment, and not as its controller
      expression: >-
        size(variables.added) <= 1 &&
        (variables.added + variables.removed).all(owner,
          owner.apiVersion == 'apps/v1' && owner.kind == 'Deployment' &&
          !owner.?controller.orValue(false) && !owner.?blockOwnerDeletion.orValue(false)) &&
        variables.added.all(owner, variables.oldOwners.exists(set,
          set.kind == 'ReplicaSet' && set.name == owner.name + '-' + variables.newHash[1]))
    - message: a pod that is out of its ReplicaSet must keep its Deployment as an owner
      expression: variables.newHash[1] == '' || variables.newOwners.exists(owner, owner.kind == 'Deployment')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: node-gate-surge
spec:
  policyName: node-gate-surge
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-gate-surge
rules:
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-gate-surge
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-gate-surge}
subjects:
  - {kind: ServiceAccount, namespace: kube-system, name: node-gate-canary}
