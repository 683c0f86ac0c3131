# Generated from charts/stowage/templates/rbac-preemption.yaml by `make generate`. Do not edit.
# The rights that only preemption needs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stowage-preemption
  labels:
    app.kubernetes.io/name: stowage
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  # To learn whether admission could refuse a deletion. Without this, each is first tried as a dry run.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingadmissionpolicies, validatingwebhookconfigurations]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stowage-preemption
  labels:
    app.kubernetes.io/name: stowage
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: stowage-preemption}
subjects:
  - {kind: ServiceAccount, name: stowage, namespace: stowage-system}
