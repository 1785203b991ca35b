//! Jobs that someone else starts, changes or stops.

use serde_json::json;

use crate::harness::*;

#[test]
fn a_foreign_namesake_is_never_touched_until_it_is_adopted() {
    let stage = Stage::new();
    stage.foreign_job("orders-eu", false);
    let id = stage.foreign_job("orders", false);
    stage.launch("orders", streaming(""), "NameConflict");
    stage.launch("passer-by", streaming("jobName: orders"), "NameConflict");
    stage.delete("passer-by");
    assert_eq!(
        stage.edit("orders", "adoption: {policy: Required}", "Running: adopted")["jobID"],
        id
    );
    stage.launch(
        "rival",
        streaming("jobName: orders, adoption: {policy: Required}"),
        "NameConflict: adopted by the DataflowJob orders",
    );
    stage.launch("hopeful", streaming("adoption: {policy: Required}"), "NothingToAdopt");
    assert!(stage.writes().is_empty());
    stage.delete("orders");
    stage.await_gone("orders");
    assert_eq!(stage.states(), ["RUNNING", "DRAINED"]);
}

#[test]
fn a_job_adopted_by_id_is_updated_under_its_own_name() {
    let stage = Stage::new();
    let id = stage.foreign_job("orders-20260114", false);
    stage.launch(
        "orders",
        streaming(&format!("adoption: {{policy: Required, jobID: {id}}}")),
        "Running",
    );
    stage.edit("orders", "runToken: '2'", "Running");
    assert_eq!(
        (stage.states(), &stage.dataflow.jobs()[1]["job"]["name"]),
        (vec!["UPDATED".into(), "RUNNING".into()], &json!("orders-20260114"))
    );
}

#[test]
fn an_update_from_outside_is_followed_even_after_status_is_lost() {
    let stage = Stage::new();
    stage.launch("orders", streaming(""), "Running");
    let id = stage.foreign_job("orders", true);
    assert_eq!(
        stage.expect("orders", "Running: an update that the operator did not make")["jobID"],
        id
    );
    stage.cluster.call(
        "PATCH",
        &format!("{}/status", stage.url("orders")),
        &json!({"status": null}),
    );
    assert_eq!(stage.expect("orders", "Running")["jobID"], id);
    stage.launch(
        "rival",
        streaming("jobName: orders, adoption: {policy: Required}"),
        "NameConflict: replaced one of another DataflowJob",
    );
    assert!(stage.writes().is_empty());
}

#[test]
fn a_job_that_a_person_stopped_stays_stopped_until_the_spec_changes() {
    let stage = Stage::new();
    stage
        .dataflow
        .set_state(&stage.launch("orders", streaming(""), "Running")["jobID"], "CANCELLING");
    stage.expect("orders", "StoppedExternally: Cancelled");
    stage.edit("orders", "stop: {mode: Cancel}", "StoppedExternally");
    assert_eq!(stage.writes(), ["launch"]);
    stage.edit("orders", "runToken: '2'", "Running");
}

#[test]
fn under_another_installation_id_the_operator_stands_by_until_the_id_is_put_back() {
    let mut stage = Stage::new();
    let id = stage.launch("orders", streaming(""), "Running")["jobID"].take();
    stage.launch("daily", batch("labels: {emulator-duration: never}"), "Running");
    let stopped = stage.launch("stopped", streaming(""), "Running")["jobID"].take();
    stage.dataflow.set_state(&stopped, "CANCELLED");
    stage.expect("stopped", "StoppedExternally");
    stage.dataflow.forget_calls();

    stage.install("installationID: another");
    stage.expect("stopped", "Standby");
    stage.expect("daily", "Standby");
    stage.edit("orders", "runToken: '2'", "Standby: take-over");
    assert_eq!(stage.operator().metric("standby"), 1.0);
    stage.edit("orders", "runToken: null", "Standby");
    stage.delete("daily");
    stage.await_gone("daily");

    stage.install("");
    assert_eq!(stage.expect("orders", "Running")["jobID"], id);
    stage.expect("stopped", "StoppedExternally");
    assert_eq!(stage.writes(), [""; 0]);
}

#[test]
fn the_job_of_an_installation_with_another_journal_is_not_ours() {
    let mut stage = Stage::new();
    stage.launch("orders", streaming("deletionPolicy: Orphan"), "Running");
    stage.delete("orders");
    stage.await_gone("orders");
    stage.install("installationID: another, stateURL: gs://another/journal");
    stage.launch(
        "orders",
        streaming("runToken: '2', adoption: {policy: Required}"),
        "NameConflict: another DataflowJob or installation",
    );
    stage.delete("orders");
    stage.await_gone("orders");
    assert_eq!(stage.writes(), ["launch"]);
}

#[test]
fn what_the_service_adds_or_a_state_that_it_invents_changes_nothing() {
    let stage = Stage::new();
    let id = &stage.launch("orders", streaming(""), "Running")["jobID"];
    assert_eq!(
        stage.dataflow.jobs()[0]["job"]["environment"]["experiments"]
            .as_array()
            .unwrap()
            .len(),
        45
    );
    let before = stage.operator().metric("reconciles_total");
    for round in 1..=100 {
        stage.patch("orders", &format!("metadata: {{labels: {{round: '{round}'}}}}"));
        until("a reconcile", || {
            stage.operator().metric("reconciles_total") >= before + f64::from(round)
        });
    }
    stage.dataflow.set_state(id, "DEEPLY_ASLEEP");
    assert_eq!(stage.expect("orders", "Running: DeeplyAsleep")["jobID"], *id);
    assert_eq!(stage.writes(), ["launch"]);
}
