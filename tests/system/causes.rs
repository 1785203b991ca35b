//! A launch or a stop needs a cause, and the cause needs permission.

use serde_json::{Value, json};

use crate::harness::*;

#[test]
fn a_change_that_is_held_stays_held_when_the_old_job_fails() {
    let stage = Stage::new();
    let fail_while_held = |name, restart| {
        let first = stage.launch(name, streaming(&format!("restart: {{policy: {restart}}}")), "Running");
        stage.edit(name, "network: {name: other}", "RecreateRequired");
        stage.dataflow.fail(&first["jobID"], "It broke.");
    };
    fail_while_held("never", "Never");
    stage.expect("never", "RecreateRequired: Nothing runs");
    stage.edit("never", "scaling: {maxWorkers: 3}", "RecreateRequired: It broke");

    fail_while_held("restarts", "OnFailure");
    until("the restart", || stage.states() == ["FAILED", "FAILED", "RUNNING"]);
    stage.expect("restarts", "RecreateRequired: The job runs on");
    stage.pause();
    assert_eq!(stage.writes(), ["launch"; 3]);
    let jobs = stage.dataflow.jobs();
    let environment = &jobs[2]["request"]["launchParameter"]["environment"];
    assert!(environment["maxWorkers"] == 10 && environment["network"].is_null());

    stage.edit("never", "update: {strategy: UpdateOrRecreate}", "Running");
    stage.edit("restarts", "network: null", "Running");
    assert_eq!(stage.writes(), ["launch"; 4]);
}

#[test]
fn a_failed_release_is_not_tried_again_for_an_edit_of_something_else() {
    let stage = Stage::new();
    stage.launch("orders", streaming(""), "Running");
    stage.edit("orders", "labels: {emulator-fail: update}", "UpdateFailed");
    for edit in [
        "scaling: {maxWorkers: 3}",
        "update: {validateGraph: true}",
        "update: {strategy: UpdateOrRecreate}",
    ] {
        stage.edit("orders", edit, "UpdateFailed");
    }
    // Only the bounds have gone through, since they need no new job.
    assert_eq!(stage.writes(), ["launch", "launch", "scale"]);
    stage.edit("orders", "labels: null", "Running");
    assert_eq!(stage.writes(), ["launch", "launch", "scale"]);
}

#[test]
fn no_field_about_updates_undoes_a_persons_stop() {
    let stage = Stage::new();
    stage
        .dataflow
        .set_state(&stage.launch("orders", streaming(""), "Running")["jobID"], "CANCELLED");
    stage.expect("orders", "StoppedExternally");
    for edit in [
        "validateGraph: true",
        "strategy: Recreate",
        "transformNameMappings: {A: B}",
    ] {
        stage.edit("orders", &format!("update: {{{edit}}}"), "StoppedExternally");
    }
    assert_eq!(stage.writes(), ["launch"]);
}

#[test]
fn labels_alone_rerun_no_batch_job() {
    let stage = Stage::new();
    stage.launch("count", batch("labels: {emulator-fail: run}"), "JobFailed");
    stage.edit("count", "labels: {team: shop}", "JobFailed");
    stage.lose_status("count");
    stage.edit("count", "labels: {team: bank}", "JobFailed");
    assert_eq!(stage.writes(), ["launch"]);
}

#[test]
fn a_pipelines_own_words_about_a_quota_are_a_failure_like_any_other() {
    let stage = Stage::new();
    let spec = streaming("labels: {emulator-start: never}, restart: {policy: Never}");
    let texts = [
        "Quota exceeded: too many concurrent jobs",
        "Worker: Dataflow quota error for jobs-per-project quota",
    ];
    for (name, text) in ["bigquery", "nested"].into_iter().zip(texts) {
        stage.dataflow.fail(
            &stage.launch(name, spec.clone(), "Launching: is Pending")["jobID"],
            text,
        );
        stage.expect(name, "JobFailed");
    }
    assert_eq!(stage.writes(), ["launch"; 2]);
}

#[test]
fn a_launch_that_is_answered_with_anothers_job_does_not_take_it() {
    let stage = Stage::new();
    let id = stage.foreign_job("orders", false);
    stage
        .dataflow
        .call("PATCH", "emulator/settings", json!({"listLag": "1h"}));
    stage
        .dataflow
        .inject(json!({"call": "launch", "reply": {"job": {"id": id}}}));
    stage.create("orders", streaming(""));
    until("the launch", || !stage.writes().is_empty());
    stage
        .dataflow
        .call("PATCH", "emulator/settings", json!({"listLag": "0s"}));
    assert_eq!(stage.expect("orders", "NameConflict")["history"], Value::Null);
    stage.delete("orders");
    stage.await_gone("orders");
    assert_eq!(stage.states(), ["RUNNING"]);
}

#[test]
fn a_restore_from_git_finds_a_job_under_any_name_and_opens_each_job_once() {
    let mut stage = Stage::new();
    let held = stage.launch("held", streaming(""), "Running")["jobID"].clone();
    stage.edit("held", "jobName: renamed", "RecreateRequired");
    let id = stage.foreign_job("orders-20260114", false);
    stage.launch(
        "adopted",
        streaming(&format!("adoption: {{policy: Required, jobID: {id}}}")),
        "Running",
    );
    let updated = stage.edit("adopted", "runToken: '2'", "Running")["jobID"].clone();
    let foreign = stage.foreign_job("someone-elses", false);

    stage.restore_from_git();
    assert_eq!(stage.expect("held", "RecreateRequired")["jobID"], held);
    assert_eq!(stage.expect("adopted", "Running")["jobID"], updated);
    assert!(stage.writes().is_empty());
    (0..5).for_each(|number| drop(stage.launch(&format!("new-{number}"), streaming(""), "Running")));
    assert_eq!(
        stage
            .dataflow
            .calls(&["get"])
            .iter()
            .filter(|call| call["job"] == foreign)
            .count(),
        1
    );
}

#[test]
fn a_job_that_was_updated_by_hand_twice_has_one_owner() {
    let mut stage = Stage::new();
    stage.launch("orders", streaming(""), "Running");
    stage.foreign_job("orders", true);
    stage.expect("orders", "Running: did not make");
    // Its object does not know of the second update yet, as nobody is watching.
    stage.patch("orders", "spec: {dryRun: true}");
    stage.operator = None;
    stage.foreign_job("orders", true);
    stage.lose_status("orders");
    stage.restart();
    stage.launch(
        "rival",
        streaming("jobName: orders, adoption: {policy: Required}"),
        "NameConflict",
    );
}

#[test]
fn a_record_that_cannot_be_read_blocks_every_action_and_is_kept() {
    let stage = Stage::new();
    stage
        .dataflow
        .set_state(&stage.launch("orders", streaming(""), "Running")["jobID"], "CANCELLED");
    stage.expect("orders", "StoppedExternally");
    let set_origin = |origin| {
        let status = json!({"status": {"record": {"state": {"jobs": {"one": {"job": {"origin": origin}}}}}}});
        stage
            .cluster
            .call("PATCH", &format!("{}/status", stage.url("orders")), &status)["status"]["record"]
            .take()
    };
    let record = set_origin("Inherited");
    assert_eq!(
        stage.edit("orders", "runToken: '2'", "StatusUnreadable: Inherited")["record"],
        record
    );
    stage.delete("orders");
    stage.pause();
    assert_eq!(
        (stage.writes(), &stage.get("orders")["status"]["record"]),
        (vec!["launch"], &record)
    );
    set_origin("Launched");
    stage.await_gone("orders");
}

#[test]
fn a_job_is_not_stopped_for_a_launch_that_dataflow_would_refuse() {
    for kind in ["", CLASSIC] {
        let stage = Stage::new();
        stage.launch(
            "orders",
            merged(streaming(kind), yaml("update: {strategy: Recreate}")),
            "Running",
        );
        stage.edit(
            "orders",
            "labels: {emulator-fail: request}",
            "LaunchRejected: The template parameters are invalid",
        );
        assert_eq!(stage.states(), ["RUNNING"]);
        stage.edit("orders", "labels: null, runToken: '2'", "Running");
        let answers: Vec<Value> = stage
            .dataflow
            .calls(&["validate"])
            .iter()
            .map(|call| call["status"].clone())
            .collect();
        assert_eq!(
            (json!(answers), stage.writes()),
            (json!([400, 409]), vec!["launch", "drain", "launch"])
        );
    }
}

#[test]
fn a_changed_default_touches_no_job_and_makes_no_edit_cost_more() {
    shared_cluster().create_namespace("moving", json!({"team": "moving"}));
    let set_default = |name: &str| {
        let defaults = format!("defaults: {{network: {{subnetwork: regions/europe-west1/subnetworks/{name}}}}}");
        crate::teams::apply(&crate::teams::policy("moving", &defaults));
    };
    set_default("old");
    let stage = Stage::with("namespaces: [moving]");
    stage.launch("moving/orders", streaming(""), "Running");
    set_default("new");
    until("the new default", || {
        stage.get("moving/orders")["status"]["defaults"]
            .to_string()
            .contains("subnetworks/new")
    });
    stage.expect("moving/orders", "Running");
    assert_eq!(stage.writes(), ["launch"]);
    stage.edit("moving/orders", "runToken: '2'", "Running");
    stage.lose_status("moving/orders");
    stage.edit("moving/orders", "runToken: '3'", "Running");
    assert_eq!(stage.states(), ["UPDATED", "UPDATED", "RUNNING"]);
    for job in stage.dataflow.jobs() {
        assert!(job["request"].to_string().contains("subnetworks/old"), "{job}");
    }
}
