{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "dfo.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "dfo.operatorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: {{ toJson .Values.networkPolicy.metricsFrom }}
      ports: [{port: http}]
  egress:
    # DNS, Google's APIs with Cloud Storage, and the API server. Their addresses differ from cluster to cluster.
    - ports: [{port: 53, protocol: UDP}, {port: 53}, {port: 443}, {port: 6443}]
    # The metadata server, for Workload Identity: with GKE Dataplane V2, and without.
    - to: [{ipBlock: {cidr: 169.254.169.254/32}}, {ipBlock: {cidr: 169.254.169.252/32}}]
      ports: [{port: 80}, {port: 988}]
    {{- range list (.Values.proxy).httpsProxy (.Values.proxy).httpProxy .Values.storageEndpoint | compact | uniq }}
    - ports: [{port: {{ regexFind ":[0-9]+$" (urlParse .).host | trimPrefix ":" | default (ternary 443 80 (hasPrefix "https" .)) }}}]
    {{- end }}
    {{- if .Values.emulator.enabled }}
    - to: [{podSelector: {matchLabels: {{ include "dfo.emulatorLabels" . | fromYaml | toJson }}}}]
    {{- end }}
{{- end }}
