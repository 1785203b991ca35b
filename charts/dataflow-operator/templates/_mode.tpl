{{/* "true" or nothing. dryRun has no default in values.yaml, so that a choice can be told from a forgotten value. */}}
{{- define "dfo.isDryRun" -}}
{{- if ne (toString .Values.dryRun) "false" }}true{{ end }}
{{- end }}

{{- define "dfo.installation" -}}
{{ .Values.installationID | default (ternary "emulator" "" .Values.emulator.enabled) }}
{{- end }}

{{/*
Refuses an upgrade that would leave the jobs unmanaged, and gives the id under which this release has real jobs.
It compares with the Deployment in the cluster, which `helm template` cannot see.
*/}}
{{- define "dfo.checkedInstallation" -}}
{{- $deployment := lookup "apps/v1" "Deployment" .Release.Namespace (include "dfo.name" .) }}
{{- $before := dig "metadata" "annotations" "dataflow-operator.dev/installation" "" $deployment }}
{{- range dig "spec" "template" "spec" "containers" list $deployment }}
{{- if and (eq .name "operator") (not (has "--dry-run" .args)) }}
  {{- if not (kindIs "bool" $.Values.dryRun) }}
    {{- fail "The operator is live, and this upgrade would put it in dry-run, where it manages no job. To keep your values, add --reuse-values or give them again. To leave live mode on purpose, add --set dryRun=true." }}
  {{- end }}
  {{- if not (has (printf "--dataflow-endpoint=%s" (include "dfo.emulatorEndpoint" $)) .args) }}
    {{- range .args }}
      {{- if hasPrefix "--installation-id=" . }}
        {{- $before = trimPrefix "--installation-id=" . | replace "$$" "$" }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
{{- $id := include "dfo.installation" . }}
{{- $isDryRun := include "dfo.isDryRun" . }}
{{- if and $before $id (ne $id $before) (ne (toString .Values.previousInstallationID) $before) }}
  {{- fail (printf "This upgrade would change installationID from %q to %q, and the operator would no longer know its own jobs. Keep the old id. To change it on purpose, add --set previousInstallationID=%s." $before $id $before) }}
{{- end }}
{{- if or $isDryRun .Values.emulator.enabled }}{{ $before }}{{ else }}{{ $id }}{{ end }}
{{- end }}

{{- define "dfo.emulatorEndpoint" -}}
http://{{ include "dfo.name" . }}-emulator.{{ .Release.Namespace }}.svc:8085
{{- end }}
