//! A person's request for a rerun.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::harness::*;

fn ask(stage: &Stage, name: &str, time: impl ToString) {
    let annotations = json!({"dataflow-operator.dev/rerun": time.to_string()});
    stage.patch(name, &format!("metadata: {{annotations: {annotations}}}"));
}

#[test]
fn a_request_runs_once_through_a_kill_a_lost_status_and_a_restore() {
    let mut stage = Stage::new();
    stage.launch("daily", batch(""), "Succeeded");
    stage
        .dataflow
        .inject(json!({"call": "launch", "loseReply": true, "times": 1}));
    let asked = Timestamp::now();
    ask(&stage, "daily", asked);
    until("the launch", || stage.states().len() == 2);
    stage.restart();
    until("its end", || stage.states() == ["DONE", "DONE"]);
    until("the answer", || {
        stage.get("daily")["status"]["rerun"]["result"] == "CarriedOut"
    });
    let status = stage.expect("daily", "Succeeded");
    assert_eq!(status["history"][0]["source"], "gs://acme/t.json");
    assert_ne!(status["history"][0]["reason"], status["history"][1]["reason"]);

    stage.lose_status("daily");
    stage.expect("daily", "Succeeded");
    stage.restore_from_git();
    ask(&stage, "daily", asked);
    until("the answer", || stage.get("daily")["status"]["rerun"].is_object());
    stage.expect("daily", "Succeeded");
    stage.pause();
    assert_eq!(stage.states(), ["DONE", "DONE"]);
}

#[test]
fn rerun_tries_again_what_failed_and_rolls_what_runs() {
    let stage = Stage::new();
    let id = stage.launch("orders", streaming("restart: {policy: Never}"), "Running")["jobID"].take();
    stage.dataflow.fail(&id, "out of memory");
    stage.expect("orders", "JobFailed");
    stage.plugin("rerun orders").ok();
    stage.plugin("wait orders").ok();
    assert_eq!(stage.states(), ["FAILED", "RUNNING"]);
    stage.plugin("rerun orders").ok();
    stage.plugin("wait orders").ok();
    assert_eq!(stage.states(), ["FAILED", "UPDATED", "RUNNING"]);
    assert_eq!(stage.get("orders")["metadata"]["generation"], 1);
}

#[test]
fn a_refused_request_is_not_kept_for_later() {
    let stage = Stage::new();
    stage.launch("long", batch("labels: {emulator-duration: never}"), "Running");
    let refused = stage.plugin("rerun long");
    assert!(
        refused.code == 1 && refused.stdout.contains("still running"),
        "{refused:?}"
    );

    stage.launch("daily", batch(""), "Succeeded");
    stage.plugin("pause daily").ok();
    assert_eq!(stage.plugin("rerun daily -o json").json()["result"], "Refused");
    stage.plugin("resume daily").ok();
    for time in [
        (Timestamp::now() + SignedDuration::from_hours(1)).to_string(),
        "tonight".to_owned(),
    ] {
        stage.pause();
        ask(&stage, "daily", &time);
        until("the answer", || {
            stage.get("daily")["status"]["rerun"]["requestedAt"] == time
        });
        assert_eq!(stage.get("daily")["status"]["rerun"]["result"], "Refused");
    }
    assert_eq!(stage.writes(), ["launch", "launch"]);
}
