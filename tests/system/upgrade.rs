//! `make upgrade`: a fleet on the first release, whose binary is swapped for this one in mid-flight.

use serde_json::{Value, json};

use crate::harness::*;

fn old_stage() -> Stage<'static> {
    let mut stage = Stage::new();
    stage.binary = std::env::var("OLD_BINARY").expect("`make upgrade` builds the first release");
    stage.restart();
    stage
}

/// Brings objects to each state in which they can stay, and returns the reason of each.
fn objects_at_rest(stage: &Stage) -> Vec<(&'static str, &'static str)> {
    stage.foreign_job("adopted", false);
    stage.launch("adopted", streaming("adoption: {policy: Required}"), "Running");
    stage.launch("done", batch("labels: {team: shop}"), "Succeeded");
    stage.launch("failed", batch("labels: {emulator-fail: run}"), "JobFailed");
    stage.launch("rejected", batch("labels: {emulator-fail: request}"), "LaunchRejected");
    for (name, spec, edit, reason) in [
        ("scaled", "", "scaling: {maxWorkers: 20}", "Running"),
        ("held", "", "network: {name: other}", "RecreateRequired"),
        ("update-failed", "", "labels: {emulator-fail: update}", "UpdateFailed"),
        (
            "updating",
            "",
            "labels: {emulator-start: never}",
            "Updating: is Pending",
        ),
        (
            "draining",
            "labels: {emulator-drain: never}",
            "desiredState: Stopped",
            "Stopping",
        ),
        ("stopped", "", "desiredState: Stopped", "Stopped"),
    ] {
        stage.launch(name, streaming(spec), "Running");
        stage.edit(name, edit, reason);
    }
    stage.dataflow.set_state(
        &stage.launch("cancelled", streaming(""), "Running")["jobID"],
        "CANCELLED",
    );
    stage.expect("cancelled", "StoppedExternally");
    until("the drain", || {
        stage.get("draining")["status"]["jobState"] == "Draining"
    });
    vec![
        ("adopted", "Running"),
        ("done", "Succeeded"),
        ("failed", "JobFailed"),
        ("rejected", "LaunchRejected"),
        ("scaled", "Running"),
        ("held", "RecreateRequired"),
        ("update-failed", "UpdateFailed"),
        ("updating", "Updating"),
        ("draining", "Stopping"),
        ("stopped", "Stopped"),
        ("cancelled", "StoppedExternally"),
    ]
}

#[test]
fn an_upgrade_touches_no_job_at_rest() {
    let mut stage = old_stage();
    let reasons = objects_at_rest(&stage);
    stage.dataflow.forget_calls();
    stage.binary = BINARY.to_owned();
    stage.restart();
    until("every object to be seen", || {
        stage.operator().metric("jobs") == reasons.len() as f64
    });
    stage.pause();
    reasons
        .iter()
        .for_each(|(name, reason)| drop(stage.expect(name, reason)));
    // What the first release stored is enough to tell these edits from ones that ask for a job.
    stage.edit("update-failed", "scaling: {maxWorkers: 3}", "UpdateFailed");
    stage.edit("cancelled", "update: {validateGraph: true}", "StoppedExternally");
    stage.edit("failed", "labels: {team: bank}", "JobFailed");
    assert_eq!(stage.writes(), [""; 0]);
}

#[test]
fn an_upgrade_in_mid_flight_ends_with_one_job_for_each_object() {
    let mut stage = old_stage();
    let name = |number: usize| format!("job-{number}");
    (0..30).for_each(|number| stage.create(&name(number), streaming("update: {strategy: UpdateOrRecreate}")));
    (0..30).for_each(|number| drop(stage.expect(&name(number), "Running")));
    stage.dataflow.call("PATCH", "emulator/settings", json!({"step": "1s"}));
    stage
        .dataflow
        .inject(json!({"call": "launch", "loseReply": true, "probability": 0.3}));
    stage.dataflow.inject(json!({"call": "launch", "delay": "500ms"}));
    stage.dataflow.forget_calls();
    for number in 0..30 {
        let edit = ["runToken: '2'", "network: {name: other}", "scaling: {maxWorkers: 3}"][number % 3];
        stage.patch(&name(number), &format!("spec: {{{edit}}}"));
        stage.create(
            &name(number + 30),
            if number % 2 == 0 { streaming("") } else { batch(CLASSIC) },
        );
    }
    until("launches to be under way", || stage.writes().len() > 20);
    assert!(
        stage
            .all()
            .iter()
            .any(|object| object["status"]["record"].get("intent").is_some())
    );
    stage.binary = BINARY.to_owned();
    stage.restart();

    let is_settled = |object: &Value| {
        reason(object)
            == if object["spec"]["type"] == "Batch" {
                "Succeeded"
            } else {
                "Running"
            }
    };
    eventually(|| {
        stage
            .all()
            .into_iter()
            .find(|object| !is_settled(object))
            .map_or(Ok(()), Err)
    });
    let jobs = stage.dataflow.jobs();
    let mut current: Vec<&Value> = jobs
        .iter()
        .filter(|job| ["RUNNING", "DONE"].contains(&state(job)))
        .collect();
    for object in stage.all() {
        current.remove(
            current
                .iter()
                .position(|job| job["job"]["id"] == object["status"]["jobID"])
                .unwrap(),
        );
    }
    // Thirty at first, ten updates, ten recreates and thirty new ones.
    assert_eq!((current.len(), jobs.len()), (0, 80));
}
