{{/* On every object, and the selector of the pods. A selector cannot change, so it holds no version. */}}
{{- define "stowage.labels" -}}
app.kubernetes.io/name: stowage
{{- end }}

{{/*
The version of MutatingAdmissionPolicy: the one that the values name, or else the best that the cluster serves.
With no cluster, as in `helm template`, Helm lists no kinds at all, and the answer is v1.
*/}}
{{- define "stowage.optInVersion" -}}
{{- $served := .Capabilities.APIVersions }}
{{- if .Values.namespaceOptIn.version }}
{{- .Values.namespaceOptIn.version }}
{{- else if $served.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" -}}
v1
{{- else if $served.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy" -}}
v1beta1
{{- else if $served.Has "apps/v1/Deployment" }}
{{- fail "namespaceOptIn needs MutatingAdmissionPolicy, which this cluster does not serve. It is on by default from Kubernetes 1.36. On 1.34 and 1.35, start the API server with --feature-gates=MutatingAdmissionPolicy=true and --runtime-config=admissionregistration.k8s.io/v1beta1=true, or opt in with Kyverno or Kustomize as docs/opt-in.md shows" }}
{{- else -}}
v1
{{- end }}
{{- end }}
