{{/* "true" or nothing. dryRun has no default in values.yaml, so that a choice can be told from a forgotten value. */}}
{{- define "dfo.isDryRun" -}}
{{- if ne (toString .Values.dryRun) "false" }}true{{ end }}
{{- end }}

{{/* "true" or nothing, for a Dataflow endpoint. The pattern is the one by which the operator knows Google's. */}}
{{- define "dfo.isGoogle" -}}
{{- if or (not .) (regexMatch "(?i)^https?://[^/]+\\.googleapis\\.com\\.?(:[0-9]+)?(/|$)" .) }}true{{ end }}
{{- end }}

{{/* "true" or nothing. */}}
{{- define "dfo.isLiveOnGoogle" -}}
{{- if and (include "dfo.isGoogle" (.Values.dataflowEndpoint | default "")) (not .Values.emulator.enabled) (not (include "dfo.isDryRun" .)) }}true{{ end }}
{{- end }}

{{- define "dfo.installation" -}}
{{ .Values.installationID | default (ternary "emulator" "" .Values.emulator.enabled) }}
{{- end }}

{{/* It compares with the Deployment in the cluster, which `helm template` cannot see. */}}
{{- define "dfo.refuseForgottenDryRun" -}}
{{- $deployment := lookup "apps/v1" "Deployment" .Release.Namespace (include "dfo.name" .) }}
{{- range dig "spec" "template" "spec" "containers" list $deployment }}
{{- if and (eq .name "operator") (not (has "--dry-run" .args)) (not (kindIs "bool" $.Values.dryRun)) }}
{{- fail "The operator is live, and this upgrade would put it in dry-run, where it manages no job. To keep your values, add --reuse-values or give them again. To leave live mode on purpose, add --set dryRun=true." }}
{{- end }}
{{- end }}
{{- end }}

{{/* The operator as a member in Google's IAM, under Workload Identity on GKE. */}}
{{- define "dfo.principal" -}}
{{- with get (.Values.serviceAccount.annotations | default dict) "iam.gke.io/gcp-service-account" -}}
serviceAccount:{{ . }}
{{- else -}}
principal://iam.googleapis.com/projects/$(gcloud projects describe "$PROJECT" --format 'value(projectNumber)')/locations/global/workloadIdentityPools/$PROJECT.svc.id.goog/subject/ns/{{ .Release.Namespace }}/sa/{{ include "dfo.serviceAccount" . | trimAll "\"" }}
{{- end }}
{{- end }}

{{- define "dfo.noStateURL" -}}
Set stateURL: on Google, the operator keeps its journal in a Cloud Storage bucket of its own. Nothing has been changed.
To make the bucket, set PROJECT to the cluster's project and JOURNAL to a new bucket's name, and run:

  OPERATOR={{ include "dfo.principal" . }}
  gcloud storage buckets create "gs://$JOURNAL" --project "$PROJECT" --location NAM4 --uniform-bucket-level-access
  gcloud storage buckets add-iam-policy-binding "gs://$JOURNAL" --member "$OPERATOR" --role roles/storage.objectCreator
  gcloud storage buckets add-iam-policy-binding "gs://$JOURNAL" --member "$OPERATOR" --role roles/storage.objectViewer

NAM4 is a dual-region in the United States. EUR4 and ASIA1 are others. Outside GKE, set OPERATOR to the operator's principal.
Then add: --set stateURL="gs://$JOURNAL/journal"
A restored cluster needs no new bucket: give it the stateURL of the cluster that it replaces.
{{- end }}

{{- define "dfo.emulatorEndpoint" -}}
http://{{ include "dfo.name" . }}-emulator.{{ .Release.Namespace }}.svc:8085
{{- end }}
