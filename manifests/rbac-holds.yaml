# Generated from charts/stowage/templates/rbac-holds.yaml by `make generate`. Do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stowage-holds
  labels:
    app.kubernetes.io/name: stowage
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stowage-holds
  labels:
    app.kubernetes.io/name: stowage
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: stowage-holds}
subjects:
  - {kind: ServiceAccount, name: stowage, namespace: stowage-system}
---
# The right to hold a node against other schedulers with a taint. RBAC can only grant every change to a node,
# so the admission policy confines the ServiceAccount to that one taint.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: stowage-holds
  labels:
    app.kubernetes.io/name: stowage
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}
  matchConditions:
    - name: is-stowage
      expression: request.userInfo.username == "system:serviceaccount:stowage-system:stowage"
  variables:
    - name: key
      expression: '"status-taint.cluster-autoscaler.kubernetes.io/stowage-hold"'
    - name: taints
      expression: object.spec.?taints.orValue([])
    - name: oldTaints
      expression: oldObject.spec.?taints.orValue([])
  validations:
    - message: Stowage may change no taint but its own.
      expression: >-
        variables.taints.filter(taint, taint.key != variables.key) ==
        variables.oldTaints.filter(taint, taint.key != variables.key)
    - message: Stowage's taint may not evict pods.
      expression: variables.taints.all(taint, taint.key != variables.key || taint.effect != "NoExecute")
    - message: Stowage may change nothing in a node's spec but its own taint.
      expression: >-
        [dyn(object.spec), dyn(oldObject.spec)].all(spec, spec.all(field, field == "taints" ||
        dyn(object.spec)[?field] == dyn(oldObject.spec)[?field]))
    - message: Stowage may not change a node's metadata.
      expression: >-
        [dyn(object.metadata), dyn(oldObject.metadata)].all(metadata, metadata.all(field, field == "managedFields" ||
        dyn(object.metadata)[?field] == dyn(oldObject.metadata)[?field]))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: stowage-holds
  labels:
    app.kubernetes.io/name: stowage
spec:
  policyName: stowage-holds
  validationActions: [Deny]
