//! What a job was launched with is what restarts, and what an edit is compared with.

use serde_json::{Value, json};

use crate::harness::*;
use crate::plan_defaults::{NEW_SUBNETWORK, OLD_SUBNETWORK, commit, plan, row};

/// Waits until the status of `orders` lists a default with these words.
pub fn change_policy(stage: &Stage, policy: &str, words: &str) {
    stage.set_policy(policy);
    until("the new default", || {
        let status = stage.get("orders")["status"].take();
        let is_it = |default: &Value| default["source"] == "Policy" && default.to_string().contains(words);
        status["defaults"].as_array().unwrap().iter().any(is_it)
    });
}

fn job(stage: &Stage, id: &Value) -> Value {
    stage
        .dataflow
        .jobs()
        .into_iter()
        .find(|job| job["job"]["id"] == *id)
        .unwrap()
}

fn job_of(stage: &Stage, name: &str) -> Value {
    job(stage, &stage.get(name)["status"]["jobID"])
}

/// Fails the object's job, and returns the one that takes its place.
fn fail_and_await_restart(stage: &Stage, name: &str) -> Value {
    let failed = job_of(stage, name)["job"]["id"].take();
    stage.dataflow.fail(&failed, "It broke.");
    until("the restart", || {
        let status = stage.get(name)["status"].take();
        status["jobID"] != failed && status["jobState"] == "Running"
    });
    job_of(stage, name)
}

/// What a launch asks for, but for the operator's labels.
fn launched(job: &Value) -> Value {
    let mut launch = job["request"]["launchParameter"].clone();
    let labels = launch["environment"]["additionalUserLabels"].as_object_mut().unwrap();
    labels.retain(|key, _| !key.starts_with("dfo-"));
    launch
}

#[test]
fn a_release_after_a_changed_default_keeps_its_state_as_plan_said_until_someone_asks_to_recreate() {
    let first = streaming("update: {strategy: UpdateOrRecreate}");
    let release = "pipeline: {flexTemplate: {path: gs://acme/t2.json}}";
    let second = merged(first.clone(), yaml(release));
    let commits = [
        commit(&first, OLD_SUBNETWORK),
        commit(&first, NEW_SUBNETWORK),
        commit(&second, NEW_SUBNETWORK),
    ];
    plan(&commits[0], &commits[1], &["--fail-on", "Recreate"]).ok();
    assert!(
        plan(&commits[1], &commits[2], &["--fail-on", "Recreate"])
            .ok()
            .contains("The state is kept")
    );

    let stage = Stage::new();
    stage.set_policy(&format!("defaults: {{{OLD_SUBNETWORK}}}"));
    stage.launch("orders", first, "Running");
    change_policy(&stage, &format!("defaults: {{{NEW_SUBNETWORK}}}"), "subnetworks/new");
    stage.edit("orders", release, "Running");
    assert_eq!(stage.states(), ["UPDATED", "RUNNING"]);
    assert!(stage.plugin("rerun orders").stderr.is_empty());
    stage.plugin("wait orders").ok();
    assert_eq!(stage.states(), ["UPDATED", "UPDATED", "RUNNING"]);
    assert!(
        launched(&job_of(&stage, "orders"))
            .to_string()
            .contains("subnetworks/old")
    );

    let asked = stage.plugin("rerun orders --recreate");
    assert!(
        asked.code == 0 && asked.stderr.contains("its state is lost"),
        "{asked:?}"
    );
    stage.plugin("wait orders").ok();
    assert_eq!(stage.states(), ["UPDATED", "UPDATED", "DRAINED", "RUNNING"]);
    assert!(
        launched(&job_of(&stage, "orders"))
            .to_string()
            .contains("subnetworks/new")
    );
}

#[test]
fn rerun_recreate_lets_through_one_change_that_the_strategy_holds() {
    let stage = Stage::new();
    stage.launch("orders", streaming(""), "Running");
    stage.edit("orders", "network: {name: other}", "RecreateRequired");
    assert_eq!(stage.plugin("rerun orders").code, 1);
    stage.plugin("rerun orders --recreate").ok();
    stage.plugin("wait orders").ok();
    stage.edit("orders", "network: {name: third}", "RecreateRequired");
    assert_eq!(stage.writes(), ["launch", "drain", "launch"]);
}

#[test]
fn a_restart_stays_in_its_region_whatever_the_default_has_become() {
    let spec = streaming("region: null");
    let stage = Stage::new();
    stage.set_policy("defaults: {region: europe-west1}");
    stage.launch("orders", spec.clone(), "Running");
    change_policy(&stage, "defaults: {region: us-east1}", "us-east1");
    assert_eq!(
        fail_and_await_restart(&stage, "orders")["job"]["location"],
        "europe-west1"
    );
    let row = row(
        &commit(&spec, "region: europe-west1"),
        &commit(&spec, "region: us-east1"),
    );
    assert_eq!([&row["action"], &row["defaults"][0]["to"]], ["Deferred", "us-east1"]);
}

fn scale_by_hand(stage: &Stage, id: &Value) {
    let mask = "runtime_updatable_params.min_num_workers,runtime_updatable_params.max_num_workers";
    let path = format!("{PLACE}/jobs/{}?updateMask={mask}", id.as_str().unwrap());
    let bounds = json!({"runtimeUpdatableParams": {"minNumWorkers": 50, "maxNumWorkers": 200}});
    stage.dataflow.call("PUT", &path, bounds);
}

fn bounds(stage: &Stage) -> [i64; 2] {
    let job = job_of(stage, "orders");
    ["minNumWorkers", "maxNumWorkers"].map(|name| job["job"]["runtimeUpdatableParams"][name].as_i64().unwrap_or(1))
}

#[test]
fn new_bounds_never_contradict_those_that_were_set_by_hand() {
    let stage = Stage::new();
    scale_by_hand(&stage, &stage.launch("orders", streaming(""), "Running")["jobID"]);
    stage.edit("orders", "scaling: {maxWorkers: 20}", "Running");
    assert_eq!(bounds(&stage), [1, 20]);
    assert!(
        stage
            .dataflow
            .calls(&["update"])
            .iter()
            .all(|call| call["status"] == 200)
    );
}

#[test]
fn rerun_takes_back_bounds_that_were_set_by_hand() {
    let stage = Stage::new();
    scale_by_hand(&stage, &stage.launch("orders", streaming(""), "Running")["jobID"]);
    stage.plugin("rerun orders").ok();
    stage.plugin("wait orders").ok();
    assert_eq!(bounds(&stage), [1, 10]);
}

#[test]
fn a_job_that_dies_while_a_change_is_held_comes_back_as_it_was() {
    let stage = Stage::new();
    stage.set_policy("rollout: {maxConcurrent: 1}");
    for (name, edit, hold) in [
        ("invalid", "workers: {machineType: f1-micro}", "InvalidSpec"),
        ("fixed", "network: {name: other}", "RecreateRequired"),
        // It keeps its turn, for which the next one waits.
        ("failed", "labels: {emulator-fail: update}", "UpdateFailed"),
        ("waiting", "runToken: '2', parameters: {release: new}", "WaitingForTurn"),
    ] {
        let first = job(&stage, &stage.launch(name, streaming(""), "Running")["jobID"]);
        stage.edit(name, edit, hold);
        assert_eq!(
            launched(&fail_and_await_restart(&stage, name)),
            launched(&first),
            "{hold}"
        );
        stage.expect(name, hold);
    }
    stage.edit("failed", "scaling: {maxWorkers: 3}", "UpdateFailed");
    until("the new bounds", || {
        job_of(&stage, "failed")["job"]["runtimeUpdatableParams"]["maxNumWorkers"] == 3
    });
}

#[test]
fn a_job_that_dies_after_a_rollback_comes_back_on_the_good_spec() {
    let stage = Stage::new();
    crate::revisions_safeguards::roll_back(&stage, "orders");
    let good = launched(&job_of(&stage, "orders"));
    assert_eq!(launched(&fail_and_await_restart(&stage, "orders")), good);
    stage.expect("orders", "RolledBack");
}

#[test]
fn a_persons_stop_outlasts_an_edit_of_labels_or_bounds() {
    let stage = Stage::new();
    stage
        .dataflow
        .set_state(&stage.launch("orders", streaming(""), "Running")["jobID"], "CANCELLED");
    stage.expect("orders", "StoppedExternally");
    for edit in [
        "labels: {team: shop}",
        "scaling: {maxWorkers: 3}",
        "workers: {machineType: n2-standard-4}",
    ] {
        stage.edit("orders", edit, "StoppedExternally");
    }
    assert_eq!(stage.writes(), ["launch"]);
    stage.edit("orders", "parameters: {release: new}", "Running");
}

#[test]
fn history_says_who_cancelled_a_job_even_if_the_spec_then_asks_for_a_stop() {
    let mut stage = Stage::new();
    let [seen, unseen] = ["seen", "unseen"].map(|name| stage.launch(name, streaming(""), "Running")["jobID"].take());
    stage.dataflow.set_state(&seen, "CANCELLED");
    stage.expect("seen", "StoppedExternally");
    stage.operator = None;
    stage.dataflow.set_state(&unseen, "CANCELLED");
    for name in ["seen", "unseen"] {
        stage.patch(name, "spec: {desiredState: Stopped}");
    }
    stage.restart();
    for name in ["seen", "unseen"] {
        assert_eq!(
            stage.expect(name, "Stopped")["history"][0]["outcome"],
            "Cancelled, not by the operator.",
            "{name}"
        );
    }
}

#[test]
fn a_new_job_that_fails_while_the_old_one_drains_is_reported_and_restarted_at_once() {
    for restart in ["OnFailure", "Never"] {
        let stage = Stage::new();
        let parallel = "update: {strategy: Parallel, parallel: {overlap: 1s}}, labels: {emulator-drain: never}";
        stage.launch(
            "orders",
            streaming(&format!("{parallel}, restart: {{policy: {restart}}}")),
            "Running",
        );
        stage.patch("orders", "spec: {parameters: {release: new}}");
        until("the point of no return", || stage.states() == ["DRAINING", "RUNNING"]);
        stage.dataflow.fail(&stage.dataflow.jobs()[1]["job"]["id"], "It broke.");
        if restart == "Never" {
            stage.expect("orders", "JobFailed: It broke");
        } else {
            until("the restart", || stage.states() == ["DRAINING", "FAILED", "RUNNING"]);
            assert_eq!(launched(&stage.dataflow.jobs()[2])["parameters"]["release"], "new");
        }
    }
}

#[test]
fn a_job_name_that_loses_its_alt_is_another_name() {
    let [old, new] = ["jobName: orders-alt", "jobName: orders"].map(streaming);
    assert_eq!(
        row(&manifest("orders", &old), &manifest("orders", &new))["action"],
        "Blocked"
    );
    let stage = Stage::new();
    stage.launch("orders", old, "Running");
    stage.edit("orders", "jobName: orders", "RecreateRequired");
}

#[test]
fn dataflows_own_replacement_of_a_job_is_followed_in_any_state_with_or_without_its_labels() {
    let stage = Stage::new();
    for keeps_labels in [true, false] {
        let name = format!("labels-{keeps_labels}");
        stage.launch(&name, streaming(""), "Running");
        for (patch, reason) in [
            ("spec: {}", "Running"),
            ("spec: {labels: {emulator-fail: update}}", "UpdateFailed"),
            ("spec: {labels: null, network: {name: other}}", "RecreateRequired"),
            (
                "spec: {network: null, runToken: '2'}, metadata: {annotations: {dataflow-operator.dev/paused: 'true'}}",
                "Paused",
            ),
        ] {
            stage.patch(&name, patch);
            let old = stage.expect(&name, reason)["jobID"].take();
            stage.dataflow.forget_calls();
            let route = format!("emulator/jobs/{}/upgrade", old.as_str().unwrap());
            let new = stage.dataflow.call("POST", &route, json!({"keepLabels": keeps_labels}))["id"].take();
            until("the operator to follow", || {
                let status = stage.get(&name)["status"].take();
                status["jobID"] == new && status["jobState"] == "Running"
            });
            stage.expect(&name, reason);
            assert_ne!(condition(&stage.get(&name), "InSync")["status"], "False");
            assert_eq!(state(&job(&stage, &old)), "UPDATED");
            assert_eq!(
                job(&stage, &new)["job"]["labels"]["dfo-owner"].is_string(),
                keeps_labels
            );
            assert!(stage.writes().is_empty(), "{reason}");
        }
        stage.patch(&name, "metadata: {annotations: null}");
        until("the update", || stage.writes() == ["launch"]);
        stage.expect(&name, "Running");
    }
}
