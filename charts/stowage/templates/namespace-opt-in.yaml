{{- if .Values.namespaceOptIn.enabled }}
apiVersion: admissionregistration.k8s.io/{{ include "stowage.optInVersion" . }}
kind: MutatingAdmissionPolicy
metadata:
  name: stowage-namespace-opt-in
  labels:
    {{- include "stowage.labels" . | nindent 4 }}
spec:
  # If this policy fails, the pod is still created and goes to the cluster's own scheduler.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    namespaceSelector:
      matchExpressions:
        - {key: scheduling.stowage.io/policy, operator: Exists}
        - {key: scheduling.stowage.io/policy, operator: NotIn, values: [""]}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, stowage-system]}
    objectSelector:
      matchExpressions:
        - {key: scheduling.stowage.io/opt-out, operator: NotIn, values: ["true"]}
  matchConditions:
    - name: names-the-default-scheduler
      expression: object.spec.schedulerName == "default-scheduler"
    - name: is-not-a-mirror-pod
      expression: >-
        !("kubernetes.io/config.mirror" in object.metadata.?annotations.orValue({}))
    - name: is-not-a-daemonset-pod
      expression: >-
        !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == "DaemonSet")
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [JSONPatch{
            op: "replace",
            path: "/spec/schedulerName",
            value: namespaceObject.metadata.labels["scheduling.stowage.io/policy"]
          }]
---
apiVersion: admissionregistration.k8s.io/{{ include "stowage.optInVersion" . }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: stowage-namespace-opt-in
  labels:
    {{- include "stowage.labels" . | nindent 4 }}
spec:
  policyName: stowage-namespace-opt-in
{{- end }}
