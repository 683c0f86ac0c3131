# Generated from charts/stowage/templates/rbac-consolidation.yaml by `make generate`. Do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stowage-consolidation
  labels:
    app.kubernetes.io/name: stowage
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stowage-consolidation
  labels:
    app.kubernetes.io/name: stowage
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: stowage-consolidation}
subjects:
  - {kind: ServiceAccount, name: stowage, namespace: stowage-system}
---
# The rights to move pods: to evict one, and to detach one from its ReplicaSet while its replacement starts.
# RBAC can only grant every change to a pod, so the admission policy confines the ServiceAccount to those marks.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: stowage-consolidation
  labels:
    app.kubernetes.io/name: stowage
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
  matchConditions:
    - name: is-stowage
      expression: request.userInfo.username == "system:serviceaccount:stowage-system:stowage"
  variables:
    - name: marks
      expression: '["scheduling.stowage.io/moving-to", "scheduling.stowage.io/moving-since"]'
    - name: annotations
      expression: '[object, oldObject].map(pod, pod.metadata.?annotations.orValue({}))'
    - name: owners
      expression: '[object, oldObject].map(pod, pod.metadata.?ownerReferences.orValue([]))'
    # The owners, less the Deployment that controls a marked pod.
    - name: ownOwners
      expression: >-
        [0, 1].map(side, variables.owners[side].filter(owner, !(variables.marks[0] in variables.annotations[side] &&
        owner.apiVersion == "apps/v1" && owner.kind == "Deployment" && owner.?controller.orValue(false))))
  validations:
    - message: Stowage may not change a pod's spec.
      expression: object.spec == oldObject.spec
    - message: Stowage may change nothing in a pod's metadata but the marks of a move.
      expression: >-
        [dyn(object.metadata), dyn(oldObject.metadata)].all(metadata, metadata.all(field,
        field in ["annotations", "ownerReferences", "managedFields"] ||
        dyn(object.metadata)[?field] == dyn(oldObject.metadata)[?field]))
    - message: Stowage may change no annotation but its own.
      expression: >-
        variables.annotations.all(annotations, annotations.all(key, key in variables.marks ||
        variables.annotations[0][?key] == variables.annotations[1][?key]))
    - message: Stowage may add or remove no owner but the Deployment of a pod that it moves.
      expression: >-
        variables.ownOwners.all(these, variables.ownOwners.all(those, these.all(a, those.exists(b,
        a == b || (a.kind == "ReplicaSet" && b.kind == a.kind && b.apiVersion == a.apiVersion && b.name == a.name &&
        b.uid == a.uid && b.?blockOwnerDeletion == a.?blockOwnerDeletion)))))
    - message: Stowage may only pass a pod between its ReplicaSet and a Deployment.
      expression: >-
        variables.owners[0] == variables.owners[1] ||
        variables.owners.all(owners, owners.exists(owner, owner.kind == "ReplicaSet") &&
        owners.exists(owner, owner.?controller.orValue(false)))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: stowage-consolidation
  labels:
    app.kubernetes.io/name: stowage
spec:
  policyName: stowage-consolidation
  validationActions: [Deny]
