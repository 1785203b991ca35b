groups:
  - name: dataflow-operator
    rules:
      - alert: DataflowJobFailed
        expr: >-
          sum by (namespace, reason) (
            dataflow_operator_jobs{reason=~"JobFailed|LaunchRejected|DeadlineExceeded"}
            or dataflow_operator_jobs{state="Failed", reason!~"RestartPending|Launching|Updating|WaitingForQuota|Stopped"}
          ) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} DataflowJobs have failed, and are {{ $labels.reason }}. `kubectl get dfj -A -o wide` says which, and why."
      - alert: DataflowUpdateFailed
        expr: sum by (namespace, reason) (dataflow_operator_jobs{reason=~"UpdateFailed|RecreateRequired"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} DataflowJobs are {{ $labels.reason }}, and run an earlier spec."
      - alert: DataflowLongDrain
        expr: sum by (namespace) (dataflow_operator_jobs{state="Draining"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A job has been draining for an hour.
      - alert: DataflowRestartLoop
        expr: sum by (namespace) (increase(dataflow_operator_actions_total{action="restart"}[1h])) > 2.5
        labels: {severity: warning}
        annotations:
          summary: Failed jobs were restarted three times or more within an hour.
      - alert: DataflowUnreachable
        expr: >-
          max by (namespace) (dataflow_operator_poll_age_seconds) > 300
          or sum by (namespace) (dataflow_operator_jobs{reason=~"DataflowUnreachable|PermissionDenied|StatusUnreadable"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The operator cannot see some jobs, so their failure would go unnoticed.
