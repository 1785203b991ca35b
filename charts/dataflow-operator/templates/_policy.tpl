{{/* "true" or nothing: whether, without a policy, any namespace could use the operator's rights on Google. */}}
{{- define "dfo.needsGrants" -}}
{{- if and (include "dfo.isLiveOnGoogle" .) (not .Values.namespaces) }}true{{ end }}
{{- end }}

{{/* The flag, or nothing. A false is passed where it is a choice, so that the next upgrade sees that it was made. */}}
{{- define "dfo.requirePolicyFlag" -}}
{{- $choice := toString .Values.requirePolicy }}
{{- if eq $choice "true" }}--require-policy
{{- else if include "dfo.needsGrants" . }}--require-policy{{ if eq $choice "false" }}=false{{ end }}
{{- end }}
{{- end }}

{{/* It compares with the Deployment in the cluster, which `helm template` cannot see. */}}
{{- define "dfo.refuseUnchosenPolicy" -}}
{{- /* --reuse-values brings an earlier chart's defaults, and so a false that nobody chose. That chart had no networkPolicy.ingress. */}}
{{- $hasEarlierDefaults := not (hasKey .Values.networkPolicy "ingress") }}
{{- $choice := toString .Values.requirePolicy }}
{{- $isChosen := or (eq $choice "true") (and (eq $choice "false") (not $hasEarlierDefaults)) }}
{{- $deployment := lookup "apps/v1" "Deployment" .Release.Namespace (include "dfo.name" .) }}
{{- range dig "spec" "template" "spec" "containers" list $deployment }}
{{- if and (eq .name "operator") (include "dfo.needsGrants" $) (not $isChosen) }}
{{- $endpoint := join " " .args | regexFind "--dataflow-endpoint=\\S+" | trimPrefix "--dataflow-endpoint=" }}
{{- $wasLive := and (not (has "--dry-run" .args)) (include "dfo.isGoogle" $endpoint) }}
{{- $staysOff := and (eq $choice "false") (has "--require-policy=false" .args) }}
{{- if and $wasLive (not (has "--require-policy" .args)) (not $staysOff) }}
{{- fail (include "dfo.unchosenPolicy" $) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "dfo.unchosenPolicy" -}}
Set requirePolicy: the operator is live, and by default it now refuses jobs in namespaces that no DataflowPolicy selects. Nothing has been changed.
Upgrade with --reset-then-reuse-values, not --reuse-values, and one of these:

  --set requirePolicy=true     once each namespace with jobs has a policy. Elsewhere jobs run on, but are not restarted or changed
  --set 'namespaces={a,b}'     to serve only these namespaces, which then need no policy
  --set requirePolicy=false    to let whoever can edit any namespace use every project and account that the operator can
{{- end }}
