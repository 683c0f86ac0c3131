# Generated from charts/stowage/templates/rbac.yaml by `make generate`. Do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: stowage
  namespace: stowage-system
  labels:
    app.kubernetes.io/name: stowage
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stowage
  labels:
    app.kubernetes.io/name: stowage
rules:
  - apiGroups: [""]
    resources:
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - replicationcontrollers
      - resourcequotas
      - services
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceclaims, resourceslices]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io, scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io, scheduling.x-k8s.io]
    resources: [podgroups/status]
    verbs: [patch]
  - apiGroups: [scheduling.stowage.io]
    resources: [schedulingpolicies]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/binding]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [scheduling.stowage.io]
    resources: [schedulingpolicies/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get, patch, update]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [create, delete, get, patch, update]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/status]
    verbs: [patch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/binding]
    verbs: [patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stowage
  labels:
    app.kubernetes.io/name: stowage
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: stowage}
subjects:
  - {kind: ServiceAccount, name: stowage, namespace: stowage-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: stowage
  namespace: stowage-system
  labels:
    app.kubernetes.io/name: stowage
rules:
  # The Lease is created by a PUT to its name, which resourceNames can limit. A POST is refused.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [stowage]
    verbs: [create, get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: stowage
  namespace: stowage-system
  labels:
    app.kubernetes.io/name: stowage
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: stowage}
subjects:
  - {kind: ServiceAccount, name: stowage, namespace: stowage-system}
---
# Stowage creates and deletes only the ResourceClaims that stand for a pod's extended resources. RBAC cannot
# say that, so this policy does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: stowage-claims
  labels:
    app.kubernetes.io/name: stowage
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [resource.k8s.io], apiVersions: ["*"], resources: [resourceclaims], operations: [CREATE, DELETE]}
  matchConditions:
    - name: is-stowage
      expression: request.userInfo.username == "system:serviceaccount:stowage-system:stowage"
  validations:
    - message: Stowage may create and delete only the claims for extended resources.
      expression: >-
        (request.operation == "DELETE" ? oldObject : object).metadata.?annotations[?"resource.kubernetes.io/extended-resource-claim"].hasValue()
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: stowage-claims
  labels:
    app.kubernetes.io/name: stowage
spec:
  policyName: stowage-claims
  validationActions: [Deny]
