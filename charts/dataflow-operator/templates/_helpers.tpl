{{- define "dfo.name" -}}
{{- ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) | trunc 54 | trimSuffix "-" -}}
{{- end }}

{{/* Cluster-scoped names hold the namespace, so that two releases of one name do not clash. */}}
{{- define "dfo.clusterName" -}}
{{ include "dfo.name" . }}:{{ .Release.Namespace }}
{{- end }}

{{- define "dfo.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "dfo.name" .) | quote }}
{{- end }}

{{- define "dfo.port" -}}
{{ splitList ":" .Values.listen | last }}
{{- end }}

{{- define "dfo.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "dfo.operatorLabels" -}}
{{ include "dfo.labels" . }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "dfo.metadata" -}}
name: {{ include "dfo.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "dfo.operatorLabels" . | nindent 2 }}
{{- end }}

{{/* What both pods need to meet the restricted pod security standard, and to be scheduled. */}}
{{- define "dfo.pod" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
enableServiceLinks: false
{{- end }}

{{/* An upgrade with --reuse-values has none of the defaults that a later chart adds, so those are read with care. */}}
{{- define "dfo.container" -}}
{{- $image := .Values.image }}
{{- $version := ternary (print "@" $image.digest) (print ":" ($image.tag | default .Chart.AppVersion)) (not (empty $image.digest)) -}}
image: {{ print $image.repository $version | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{ toJson .Values.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
livenessProbe:
  httpGet: {path: /healthz, port: http}
  timeoutSeconds: 5
startupProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: {{ (.Values.startupProbe).periodSeconds | default 2 }}
  failureThreshold: {{ (.Values.startupProbe).failureThreshold | default 60 }}
{{- end }}

{{- define "dfo.proxyEnv" -}}
{{- $proxy := .Values.proxy | default dict }}
{{- range $name, $url := dict "HTTPS_PROXY" $proxy.httpsProxy "HTTP_PROXY" $proxy.httpProxy }}
{{- if $url }}
- {name: {{ $name }}, value: {{ replace "$" "$$" $url | quote }}}
{{- end }}
{{- end }}
{{- if or $proxy.httpsProxy $proxy.httpProxy }}
{{- $always := list "$(KUBERNETES_SERVICE_HOST)" ".svc" "169.254.169.254" "metadata.google.internal" }}
- {name: NO_PROXY, value: {{ concat $always ($proxy.noProxy | default list) | join "," | quote }}}
{{- end }}
{{- end }}

{{/* Kubernetes expands $(NAME) in arguments, and turns $$ into $. */}}
{{- define "dfo.flag" -}}
- {{ printf "--%s=%v" (first .) (last .) | replace "$" "$$" | quote }}
{{- end }}
