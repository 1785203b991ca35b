//! A job's life when Dataflow answers as it should.

use serde_json::{Value, json};

use crate::harness::*;

#[test]
fn a_streaming_job_runs_scales_in_flight_is_updated_and_drains_on_delete() {
    for kind in ["", CLASSIC] {
        let stage = Stage::new();
        let first = stage.launch("orders", streaming(kind), "Running");
        assert!(
            first["consoleURL"]
                .as_str()
                .unwrap()
                .contains(first["jobID"].as_str().unwrap())
        );
        assert_eq!(
            stage.edit("orders", "scaling: {maxWorkers: 20}", "Running")["jobID"],
            first["jobID"]
        );
        assert_eq!(
            stage.dataflow.jobs()[0]["job"]["runtimeUpdatableParams"]["maxNumWorkers"],
            20
        );

        let second = stage.edit(
            "orders",
            "parameters: {version: '2'}, scaling: {maxWorkers: 5}",
            "Running",
        );
        assert_eq!(
            [&second["history"][0]["jobID"], &second["history"][1]["jobID"]],
            [&second["jobID"], &first["jobID"]]
        );
        assert_eq!(
            stage.dataflow.jobs()[1]["job"]["runtimeUpdatableParams"]["maxNumWorkers"],
            5,
            "the inherited 20 is set again"
        );

        stage.kubectl(&["delete", "dfj/orders"], "").ok();
        assert_eq!(stage.states(), ["UPDATED", "DRAINED"]);
        assert_eq!(stage.writes(), ["launch", "scale", "launch", "scale", "drain"]);
    }
}

#[test]
fn a_batch_job_runs_again_only_for_its_code_parameters_or_token() {
    for kind in ["", CLASSIC] {
        let mut stage = Stage::new();
        let first = stage.launch("count", batch(kind), "Succeeded");
        stage
            .kubectl(&["wait", "dfj/count", "--for=condition=Complete"], "")
            .ok();
        // Dataflow forgets a job after thirty days.
        stage.dataflow.call(
            "DELETE",
            &format!("emulator/jobs/{}", first["jobID"].as_str().unwrap()),
            Value::Null,
        );
        stage.dataflow.forget_calls();
        stage.edit(
            "count",
            "labels: {team: shop}, deletionPolicy: Orphan, scaling: {maxWorkers: 3}, region: us-east1",
            "Succeeded",
        );
        stage.restart();
        stage.pause();
        assert!(stage.dataflow.calls(&["launch", "get", "update"]).is_empty());
        assert_ne!(
            stage.edit("count", "runToken: again", "Succeeded")["jobID"],
            first["jobID"]
        );
        assert_eq!(stage.writes(), ["launch"]);
    }
}

#[test]
fn a_running_batch_job_is_never_interrupted_by_an_edit_and_is_cancelled_by_deletion() {
    let stage = Stage::new();
    let first = stage.launch("count", batch("labels: {emulator-duration: never}"), "Running");
    stage.edit(
        "count",
        "labels: {team: shop}, update: {strategy: Recreate}, deletionPolicy: Stop",
        "Running",
    );
    stage.edit("count", "parameters: {day: tuesday}", "WaitingForPreviousRun");
    assert_eq!(stage.writes(), ["launch"]);
    stage.dataflow.set_state(&first["jobID"], "DONE");
    stage.expect("count", "Running");
    stage.delete("count");
    stage.await_gone("count");
    assert_eq!(stage.writes(), ["launch", "launch", "cancel"]);
}

#[test]
fn a_failed_update_leaves_the_old_job_and_is_not_tried_again() {
    let stage = Stage::new();
    let first = stage.launch("orders", streaming("update: {strategy: UpdateOrRecreate}"), "Running");
    let failed = stage.edit(
        "orders",
        "labels: {emulator-fail: launcher}",
        "UpdateFailed: Timeout in polling result file",
    );
    stage.pause();
    assert_eq!(
        (&failed["jobID"], &condition(&stage.get("orders"), "Running")["status"]),
        (&first["jobID"], &json!("True"))
    );
    stage.edit("orders", "labels: null", "Running");
    assert_eq!(stage.writes(), ["launch", "launch"]);
    stage.edit(
        "orders",
        "labels: {emulator-fail: update}",
        "UpdateFailed: not compatible",
    );
    stage.delete("orders");
    stage.await_gone("orders");
    assert_eq!(stage.states(), ["DRAINED", "FAILED", "FAILED"]);
}

#[test]
fn a_mapping_goes_with_updates_until_one_succeeds() {
    let stage = Stage::new();
    stage.launch(
        "orders",
        streaming("update: {transformNameMappings: {Never: Sent}}"),
        "Running",
    );
    stage.edit(
        "orders",
        "labels: {emulator-fail: mapping}, update: null",
        "UpdateFailed: transform name mapping",
    );
    stage.edit("orders", "update: {transformNameMappings: {Old: New}}", "Running");
    stage.edit("orders", "labels: null", "Running");
    let sent: Vec<Value> = stage
        .dataflow
        .jobs()
        .iter()
        .map(|job| job["request"]["launchParameter"]["transformNameMappings"].clone())
        .collect();
    assert_eq!(json!(sent), json!([null, null, {"Old": "New"}, null]));
}

#[test]
fn a_graph_check_has_to_pass_before_the_update() {
    let stage = Stage::new();
    stage.launch("orders", streaming("update: {validateGraph: true}"), "Running");
    stage.edit(
        "orders",
        "labels: {emulator-fail: update}",
        "UpdateFailed: The graph check",
    );
    stage.edit("orders", "labels: null, runToken: '2'", "Running");
    assert_eq!(stage.states(), ["UPDATED", "FAILED", "DONE", "RUNNING"]);
}

#[test]
fn what_an_update_cannot_change_needs_leave_to_recreate_and_then_waits_for_the_drain() {
    let stage = Stage::new();
    let first = stage.launch(
        "orders",
        streaming("streaming: null, labels: {emulator-type: streaming, emulator-drain: never}"),
        "Running",
    );
    stage.dataflow.forget_calls();
    stage.edit(
        "orders",
        "streaming: {engine: true}",
        "RecreateRequired: Streaming Engine",
    );
    assert!(stage.dataflow.calls(&["launch", "update", "get"]).is_empty());

    stage.edit("orders", "update: {strategy: UpdateOrRecreate}", "Stopping");
    stage.launch("other", batch(""), "Succeeded");
    stage.edit("orders", "parameters: {edited: meanwhile}", "Stopping");
    stage.pause();
    assert_eq!(stage.writes(), ["drain", "launch"]);
    stage.dataflow.set_state(&first["jobID"], "DRAINED");
    stage.expect("orders", "Running");
    assert_eq!(
        stage.dataflow.jobs()[2]["request"]["launchParameter"]["parameters"],
        json!({"edited": "meanwhile"})
    );
}

#[test]
fn a_drain_that_never_ends_is_reported_or_cancelled_once_even_across_a_restart() {
    let mut stage = Stage::new();
    for (name, then) in [("waits", "Wait"), ("cancels", "Cancel")] {
        stage.launch(
            name,
            streaming(&format!(
                "labels: {{emulator-drain: never}}, stop: {{drainTimeout: 4s, onDrainTimeout: {then}}}"
            )),
            "Running",
        );
    }
    for name in ["waits", "cancels"] {
        stage.patch(name, "spec: {desiredState: Stopped}");
        until("the drain", || stage.get(name)["status"]["jobState"] != "Running");
    }
    stage.restart();
    stage.expect("waits", "DrainTimedOut");
    stage.expect("cancels", "Stopped");
    assert_eq!(stage.writes(), ["launch", "launch", "drain", "drain", "cancel"]);
    let time = |index: usize| {
        stage.dataflow.calls(&["update"])[index]["time"]
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .unwrap()
    };
    assert!(time(2).duration_since(time(0)).as_secs() >= 3, "cancelled early");
    stage.edit("cancels", "desiredState: Running", "Running");
}

#[test]
fn a_failing_streaming_job_is_restarted_up_to_its_limit_and_the_count_survives_a_restart() {
    let mut stage = Stage::new();
    stage.create(
        "orders",
        streaming("labels: {emulator-fail: run, emulator-duration: never}"),
    );
    for launches in 1..=4 {
        until("the next job", || {
            stage.dataflow.jobs().len() == launches && stage.get("orders")["status"]["jobState"] == "Running"
        });
        stage.restart();
        stage
            .dataflow
            .set_state(&stage.get("orders")["status"]["jobID"], "FAILED");
    }
    stage.expect("orders", "JobFailed: used its 3 restarts");
    stage.pause();
    assert_eq!(stage.states(), ["FAILED"; 4]);
}

#[test]
fn a_failure_shows_googles_words_in_the_condition_and_an_event() {
    let stage = Stage::new();
    stage.launch(
        "count",
        batch("labels: {emulator-fail: launcher}"),
        "JobFailed: Timeout in polling result file",
    );
    stage.expect_warning(
        "JobFailed",
        "https://console.cloud.google.com/dataflow/jobs/europe-west1/",
    );
    stage.launch(
        "refused",
        batch("labels: {emulator-fail: request}"),
        "LaunchRejected: The template parameters are invalid",
    );
    stage.launch(
        "slow",
        batch("labels: {emulator-duration: never}, batch: {maxRuntime: 1s}"),
        "DeadlineExceeded",
    );
    stage.pause();
    assert_eq!(stage.writes(), ["launch"; 3]);
    stage.edit("count", "labels: null, runToken: again", "Succeeded");
}

#[test]
fn a_job_that_has_not_started_is_launching_and_is_cancelled_as_soon_as_dataflow_lets_it() {
    let stage = Stage::new();
    stage.launch(
        "queued",
        streaming("labels: {emulator-queue: never}"),
        "Launching: is Queued",
    );
    stage.delete("queued");
    stage.await_gone("queued");
    let pending = stage.launch(
        "pending",
        streaming("labels: {emulator-start: never}"),
        "Launching: is Pending",
    );
    stage.delete("pending");
    stage.expect("pending", "Stopping: not yet ready");
    stage.dataflow.set_state(&pending["jobID"], "RUNNING");
    stage.await_gone("pending");
    assert!(
        matches!(&stage.states()[..], [first, second] if first == "CANCELLED" && ["DRAINED", "CANCELLED"].contains(&second.as_str()))
    );
}

#[test]
fn pausing_and_dry_run_say_what_would_happen_and_change_nothing() {
    let mut stage = Stage::new();
    let first = stage.launch("orders", streaming(""), "Running");
    let dry = stage.edit("orders", "dryRun: true, scaling: {maxWorkers: 3}", "DryRun: in flight");
    let [before, after] = [&first, &dry].map(|status| &status["record"]["state"]["jobs"]);
    assert!(before.is_object() && before == after, "{before} {after}");
    stage.edit("orders", "runToken: '2'", "DryRun: would update the job");
    stage.patch(
        "orders",
        "metadata: {annotations: {dataflow-operator.dev/paused: 'true'}}",
    );
    stage.edit("orders", "dryRun: false", "Paused: to update the job");
    stage.install("paused: true");
    stage.patch(
        "orders",
        "metadata: {annotations: {dataflow-operator.dev/paused: null}}",
    );
    stage.launch("new", streaming(""), "Paused: to launch");
    stage.delete("orders");
    stage.expect("orders", "DeletionBlocked");
    stage.install("dryRun: true");
    stage.expect("orders", "DeletionBlocked: without --dry-run");
    stage.patch("orders", "spec: {deletionPolicy: Orphan}");
    stage.await_gone("orders");
    assert_eq!(
        (stage.writes(), stage.states()),
        (vec!["launch"], vec!["RUNNING".to_owned()])
    );
}

#[test]
fn a_finding_never_stops_a_job_and_never_blocks_its_deletion() {
    let stage = Stage::new();
    stage.launch("orders", streaming(""), "Running");
    let invalid = stage.edit(
        "orders",
        "project: null, workers: {machineType: f1-micro}",
        "InvalidSpec",
    );
    assert_eq!(invalid["jobState"], "Running");
    stage.delete("orders");
    stage.await_gone("orders");
    assert_eq!(stage.writes(), ["launch", "drain"]);
}

#[test]
fn a_beam_yaml_pipeline_has_the_same_life() {
    let stage = Stage::new();
    stage.kubectl(&["apply", "-f", "examples/beam-yaml.yaml"], "").ok();
    stage.expect("large-orders", "Succeeded");
    stage.edit(
        "large-orders",
        "pipeline: {yaml: {definition: 'pipeline: {transforms: []}'}}",
        "Succeeded",
    );
    assert_eq!(
        stage.dataflow.jobs()[1]["request"]["launchParameter"]["parameters"],
        json!({"yaml_pipeline": "pipeline: {transforms: []}"})
    );
}
