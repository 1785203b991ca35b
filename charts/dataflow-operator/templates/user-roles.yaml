{{- /* Neither role can write status, which says whose a job is, or a DataflowPolicy. */}}
{{- if .Values.rbac.aggregateRoles }}
{{- range $role, $verbs := dict "view" (list "get" "list" "watch") "edit" (list "create" "update" "patch" "delete" "deletecollection") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s:%s" (include "dfo.clusterName" $) $role | quote }}
  labels:
    {{- include "dfo.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - {apiGroups: [dataflow-operator.dev], resources: [dataflowjobs, dataflowschedules], verbs: {{ toJson $verbs }}}
{{- end }}
{{- end }}
