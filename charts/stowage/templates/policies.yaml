{{- /*
Helm refuses a release that holds an object of a kind that the cluster does not know yet. So where the CRD is
new, and no policy can exist, a hook creates each policy after the CRD. The policy has Helm's marks of
ownership, so the next upgrade adopts it as an ordinary object.

Helm must never delete a policy, because its pods would stay pending. A hook's default is to delete its object
before it creates it, so the hook names another rule, and `keep` covers uninstalls and rollbacks.
*/}}
{{- $api := "scheduling.stowage.io/v1alpha1" }}
{{- $served := .Capabilities.APIVersions.Has $api }}
{{- range $name, $spec := .Values.policies }}
{{- if $spec }}
{{- $digest := toJson $spec | sha256sum }}
{{- if $served }}
{{- /* Without server-side apply, as in Helm 3, an upgrade silently changes nothing in an object that it adopts. */}}
{{- $stored := (lookup $api "SchedulingPolicy" "" $name).metadata | default dict }}
{{- $operations := list }}
{{- range $stored.managedFields }}{{ $operations = append $operations .operation }}{{ end }}
{{- $installed := dig "annotations" "scheduling.stowage.io/installed-spec" $digest $stored }}
{{- if and (ne $installed $digest) (not (has "Apply" $operations)) }}
{{- $patch := list (dict "op" "replace" "path" "/spec" "value" $spec) (dict "op" "remove" "path" "/metadata/annotations/scheduling.stowage.io~1installed-spec") }}
{{- fail (printf "Without server-side apply, Helm cannot make the first change to the policy %s. Run this on the same cluster, and then upgrade again: kubectl patch schedulingpolicy %s --type=json --patch '%s'" $name $name (toJson $patch | replace "'" "\\u0027")) }}
{{- end }}
{{- end }}
---
apiVersion: {{ $api }}
kind: SchedulingPolicy
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "stowage.labels" $ | nindent 4 }}
    app.kubernetes.io/managed-by: {{ $.Release.Service }}
  annotations:
    helm.sh/resource-policy: keep
    {{- if not $served }}
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: hook-failed
    meta.helm.sh/release-name: {{ quote $.Release.Name }}
    meta.helm.sh/release-namespace: {{ quote $.Release.Namespace }}
    scheduling.stowage.io/installed-spec: {{ quote $digest }}
    {{- end }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
