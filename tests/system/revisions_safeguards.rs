//! A rollback, a cap or a hold outlasts its policy, a rename and an edit of something else.

use serde_json::{Value, json};

use crate::harness::*;
use crate::plan_defaults::row;

const ROLLBACK: &str = "update: {strategy: Recreate, rollback: OnFailure, stableAfter: 1s}, restart: {policy: Never}";
const BAD_RELEASE: &str = "labels: {emulator-fail: start}";

/// Leaves a new object RolledBack, under the strategy Recreate.
pub fn roll_back(stage: &Stage, name: &str) {
    let spec = "update: {strategy: Recreate, rollback: OnFailure, stableAfter: 1s}, restart: {limit: 1}";
    stage.launch(name, streaming(spec), "Running");
    stage.plugin(&format!("wait {name} --stable")).ok();
    stage.edit(name, BAD_RELEASE, "RolledBack: The last good spec is Running");
}

/// The spec of `old`, for an object that takes its job over.
fn renamed(stage: &Stage, old: &str) -> Value {
    merged(stage.get(old)["spec"].take(), json!({"adoption": {"from": old}}))
}

fn rename(stage: &Stage, old: &str, new: &str) {
    stage.create(new, renamed(stage, old));
    stage.delete(old);
    stage.await_gone(old);
}

#[test]
fn a_rollback_outlasts_an_edit_of_how_to_update_and_a_rename_as_plan_says() {
    let stage = Stage::new();
    roll_back(&stage, "orders");
    stage.dataflow.forget_calls();
    let before = manifest("orders", &stage.get("orders")["spec"]);
    stage.edit("orders", "update: {validateGraph: true}", "RolledBack");
    let edited = manifest("orders", &stage.get("orders")["spec"]);
    let moved = manifest("new", &renamed(&stage, "orders"));
    rename(&stage, "orders", "new");
    stage.expect("new", "RolledBack: The last good spec is Running");
    stage.pause();
    assert_eq!(stage.writes(), [""; 0]);
    for (row, action) in [(row(&before, &edited), "None"), (row(&edited, &moved), "Move")] {
        assert_eq!((&row["action"], &row["otherwise"]), (&json!(action), &json!([])));
    }
}

#[test]
fn new_bounds_that_need_a_new_job_keep_their_turn_until_that_job_has_proved_itself() {
    let stage = Stage::new();
    stage.set_policy("rollout: {maxConcurrent: 1}");
    // A job has no readings, and so stays on trial, until the test gives it some.
    let spec = "streaming: null, labels: {emulator-type: streaming, emulator-lag: never}, \
        update: {stableAfter: 1s}, health: {maxSystemLag: 1m, for: 1s}";
    for name in ["a", "b", "c"] {
        stage.launch(name, streaming(spec), "Running");
    }
    let first = stage.edit("a", "scaling: {maxWorkers: 3}", "Running")["jobID"].take();
    for name in ["b", "c"] {
        stage.edit(name, "scaling: {maxWorkers: 3}", "WaitingForTurn");
    }
    assert_eq!(stage.states(), ["UPDATED", "RUNNING", "RUNNING", "RUNNING"]);
    stage.dataflow.steer(&first, "readings: {lag: 1s}");
    until("the next update", || stage.writes().len() == 5);
    stage.pause();
    assert_eq!(stage.writes(), ["launch"; 5]);
}

/// One rollout that has failed, and one that waits for it.
fn stuck_rollout() -> Stage<'static> {
    let stage = Stage::new();
    stage.set_policy("rollout: {maxConcurrent: 1}");
    for (name, hold) in [("failed", "UpdateFailed"), ("waiting", "WaitingForTurn")] {
        stage.launch(name, streaming(""), "Running");
        stage.edit(name, "labels: {emulator-fail: update}", hold);
    }
    stage.dataflow.forget_calls();
    stage
}

#[track_caller]
fn assert_still_waiting(stage: &Stage) {
    stage.pause();
    assert_eq!(stage.writes(), [""; 0]);
    stage.expect("waiting", "WaitingForTurn");
}

#[test]
fn a_cap_outlasts_its_policy_while_a_change_is_pending() {
    let stage = stuck_rollout();
    let policy = stage
        .cluster
        .kubectl(&["get", "dfp", &stage.namespace, "-o", "json"], "")
        .ok();
    stage.cluster.kubectl(&["replace", "--force", "-f", "-"], &policy).ok();
    assert_still_waiting(&stage);
    stage.cluster.kubectl(&["delete", "dfp", &stage.namespace], "").ok();
    assert_still_waiting(&stage);
}

#[test]
fn a_failed_rollout_keeps_its_turn_through_a_rename() {
    let stage = stuck_rollout();
    rename(&stage, "failed", "new");
    stage.expect("new", "UpdateFailed");
    assert_still_waiting(&stage);
}

#[test]
fn a_failed_rollout_keeps_its_turn_while_the_operator_is_paused() {
    let mut stage = stuck_rollout();
    stage.install("paused: true");
    stage.expect("waiting", "Paused");
    stage.pause();
    stage.install("");
    assert_still_waiting(&stage);
}

#[test]
fn a_release_on_trial_is_rolled_back_though_the_policy_that_asked_for_that_is_gone() {
    let stage = Stage::new();
    stage.set_policy("defaults: {update: {rollback: OnFailure, stableAfter: 1s}, health: {maxSystemLag: 1m, for: 1s}}");
    stage.launch("orders", streaming(""), "Running");
    stage.plugin("wait orders --stable").ok();
    // Without readings, the trial stays open.
    let on_trial = stage.edit("orders", "labels: {emulator-lag: never}", "Running")["jobID"].take();
    stage.cluster.kubectl(&["delete", "dfp", &stage.namespace], "").ok();
    stage.pause();
    stage.dataflow.steer(&on_trial, "readings: {lag: 1h}");
    stage.expect("orders", "RolledBack: The last good spec is Running");
}

#[test]
fn a_renamed_object_keeps_its_good_spec() {
    let stage = Stage::new();
    // The good spec has proved itself, and the new object's own trial would outlast the test.
    stage.launch("orders", streaming(ROLLBACK), "Running");
    stage.plugin("wait orders --stable").ok();
    stage.edit("orders", "update: {stableAfter: 1h}", "Running");
    rename(&stage, "orders", "new");
    stage.expect("new", "Running");
    stage.edit("new", BAD_RELEASE, "RolledBack: The last good spec is Running");
}

#[test]
fn a_rename_releases_no_recreate_that_was_held_under_earlier_defaults() {
    let stage = Stage::new();
    stage.launch("orders", streaming(""), "Running");
    stage.edit("orders", "network: {name: other}", "RecreateRequired");
    let policy = "defaults: {update: {strategy: UpdateOrRecreate}, labels: {team: shop}}";
    crate::revisions::change_policy(&stage, policy, "shop");
    rename(&stage, "orders", "new");
    stage.expect("new", "RecreateRequired");
    stage.pause();
    assert_eq!(stage.writes(), ["launch"]);
}

fn rename_twice_during(outage: Value) {
    let stage = Stage::new();
    let id = stage.launch("a", streaming(""), "Running")["jobID"].take();
    stage.dataflow.inject(outage);
    for (old, new) in [("a", "b"), ("b", "c")] {
        stage.create(new, renamed(&stage, old));
        until("the operator to see it", || stage.get(new)["status"].is_object());
        stage.delete(old);
        stage.pause();
    }
    stage.dataflow.heal();
    stage.await_gone("a");
    stage.await_gone("b");
    assert_eq!(stage.writes(), ["launch"]);
    assert_eq!(stage.expect("c", "Running")["jobID"], id);
}

#[test]
fn a_job_runs_on_through_two_renames_while_dataflow_is_down() {
    rename_twice_during(json!({"status": 503}));
}

#[test]
fn a_job_runs_on_through_two_renames_while_the_journal_is_down() {
    rename_twice_during(json!({"call": "bucket", "status": 503}));
}

#[test]
fn a_job_is_orphaned_by_its_new_object_even_before_the_old_one_has_gone() {
    let stage = Stage::new();
    stage.launch("old", streaming(""), "Running");
    let spec = merged(renamed(&stage, "old"), json!({"deletionPolicy": "Orphan"}));
    stage.launch("new", spec, "WaitingForHandover");
    // The pause keeps the handover from being over before the second deletion.
    stage.patch("new", "metadata: {annotations: {dataflow-operator.dev/paused: 'true'}}");
    stage.expect("new", "Paused");
    stage.delete("old");
    stage.expect("old", "WaitingForHandover");
    stage.delete("new");
    stage.await_gone("new");
    stage.await_gone("old");
    assert_eq!(stage.writes(), ["launch"]);
}
