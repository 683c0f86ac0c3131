{{- /*
Helm refuses a release that holds an object of a kind that the cluster does not know yet. So where the CRD is
new, a policy is created by a hook, after the CRD. It has Helm's marks of ownership, so that a later upgrade
can adopt it. Helm 3 changes nothing in an object as it adopts it, so to change such a policy the hook makes it
again. A policy is kept on uninstall, because pods may still name it.
*/}}
{{- $served := .Capabilities.APIVersions.Has "scheduling.stowage.io/v1alpha1" }}
{{- range $name, $spec := .Values.policies }}
{{- if $spec }}
{{- $byHook := not $served }}
{{- if $served }}
{{- with lookup "scheduling.stowage.io/v1alpha1" "SchedulingPolicy" "" $name }}
{{- $byHook = and (dig "metadata" "annotations" "helm.sh/hook" "" .) (ne (toJson .spec) (toJson $spec)) }}
{{- end }}
{{- end }}
---
apiVersion: scheduling.stowage.io/v1alpha1
kind: SchedulingPolicy
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "stowage.labels" $ | nindent 4 }}
    app.kubernetes.io/managed-by: {{ $.Release.Service }}
  annotations:
    helm.sh/resource-policy: keep
    {{- if $byHook }}
    helm.sh/hook: post-install,post-upgrade
    meta.helm.sh/release-name: {{ quote $.Release.Name }}
    meta.helm.sh/release-namespace: {{ quote $.Release.Namespace }}
    {{- end }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
