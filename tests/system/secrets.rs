//! `parametersFrom`.

use serde_json::json;

use crate::harness::kubelet::Pod;
use crate::harness::*;
use crate::programs::program;

const MARKER: &str = "m4rker-S3CRET/pa\"ss";
const FROM: &str = "parametersFrom: [{name: password, secretKeyRef: {name: db, key: password}}]";

fn create_secret(stage: &Stage, is_shared: &str) {
    let metadata = json!({"name": "db", "labels": {"dataflow-operator.dev/parameters": is_shared}});
    stage.cluster.call(
        "POST",
        &stage.core("secrets"),
        &json!({"metadata": metadata, "stringData": {"password": MARKER}}),
    );
}

#[test]
fn a_launch_waits_for_its_values_and_a_changed_one_touches_no_job() {
    let stage = Stage::new();
    let from = "parametersFrom: [{name: password, secretKeyRef: {name: db, key: password}}, {name: host, configMapKeyRef: {name: db, key: host}}]";
    stage.launch(
        "orders",
        streaming(from),
        "WaitingForParameters: The Secret db does not exist",
    );
    create_secret(&stage, "false");
    stage.pause();
    stage.expect("orders", "WaitingForParameters: lacks the label");
    stage
        .kubectl(
            &[
                "label",
                "secret/db",
                "--overwrite",
                "dataflow-operator.dev/parameters=true",
            ],
            "",
        )
        .ok();
    stage.expect("orders", "WaitingForParameters: The ConfigMap db");
    stage
        .kubectl(&["create", "configmap", "db", "--from-literal=host=db.example.com"], "")
        .ok();
    assert_eq!(
        stage.expect("orders", "Running")["request"]["body"]["launchParameter"]["parameters"]["password"],
        "***"
    );
    assert_eq!(
        stage.dataflow.jobs()[0]["request"]["launchParameter"]["parameters"],
        json!({"host": "db.example.com", "password": MARKER})
    );

    stage.kubectl(&["delete", "secret/db"], "").ok();
    stage.edit("orders", "update: {strategy: Recreate}", "Running");
    stage.edit("orders", "runToken: '2'", "WaitingForParameters");
    assert_eq!(
        stage.writes(),
        ["launch"],
        "a job is not given up for one that cannot be launched"
    );
    stage.delete("orders");
    stage.await_gone("orders");
}

#[test]
fn a_secret_that_is_echoed_appears_in_no_object_event_log_or_output() {
    let stage = Stage::with("logLevel: trace, enablePrograms: true");
    create_secret(&stage, "true");
    stage.launch(
        "refused",
        batch(&format!("{FROM}, labels: {{emulator-fail: request}}")),
        "LaunchRejected: --password=***",
    );
    stage.launch(
        "failed",
        batch(&format!("{FROM}, labels: {{emulator-fail: launcher}}")),
        "JobFailed: --password=***",
    );
    stage.create(
        "program",
        program(&format!(
            "{FROM}, pipeline: {{program: {{command: [sh, -c, 'echo \"$@\"; exit 1', sh]}}}}"
        )),
    );
    assert!(Pod::of_attempt(&stage, "program", 1).run().stdout.contains(MARKER));
    stage.expect("program", "LaunchRejected: --password=***");

    let adopted = stage.foreign_job("adopted", false);
    stage.launch(
        "adopted",
        streaming(&format!(
            "{FROM}, adoption: {{policy: Required}}, restart: {{policy: Never}}"
        )),
        "Running",
    );
    let failure = json!({"state": "JOB_STATE_FAILED", "message": MARKER});
    stage.dataflow.call(
        "PATCH",
        &format!("emulator/jobs/{}", adopted.as_str().unwrap()),
        failure.clone(),
    );
    stage.expect("adopted", "JobFailed: withheld");

    // Once the Secret has changed, its old value cannot be recognised.
    stage.launch(
        "rotated",
        batch(&format!("{FROM}, labels: {{emulator-queue: never}}")),
        "Launching: Queued",
    );
    stage.cluster.call(
        "PATCH",
        &stage.core("secrets/db"),
        &json!({"stringData": {"password": "new"}}),
    );
    stage.dataflow.call(
        "PATCH",
        &format!(
            "emulator/jobs/{}",
            stage.get("rotated")["status"]["jobID"].as_str().unwrap()
        ),
        failure,
    );
    stage.expect("rotated", "JobFailed: withheld");

    let objects = stage.kubectl(&["get", "dfj,events,jobs", "-o", "yaml"], "").ok();
    let everything = [
        cli(&["render", "-"], &objects).ok(),
        objects,
        stage.operator().log(),
        stage.operator().get("metrics").1,
    ]
    .concat();
    assert!(everything.contains("called Dataflow") && !everything.contains("S3CRET") && !everything.contains("own-1"));
}
