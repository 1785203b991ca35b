# A batch job that runs every night on yesterday's data.
apiVersion: dataflow-operator.dev/v1alpha1
kind: DataflowSchedule
metadata:
  name: nightly
spec:
  schedule: "0 2 * * *"
  timeZone: Europe/Amsterdam
  timeParameters:
    - {name: inputFile, format: "gs://acme-events/dt=%Y-%m-%d/*", offset: -1d}
    - {name: output, format: "gs://acme-results/%Y-%m-%d/part", offset: -1d}
  jobTemplate:
    spec:
      project: acme-prod
      region: europe-west1
      type: Batch
      pipeline:
        classicTemplate:
          path: gs://dataflow-templates-europe-west1/2025-08-26-00_RC00/Word_Count
      tempLocation: gs://acme-dataflow/tmp
