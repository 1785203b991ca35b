//! Dataflow answers wrongly, late, or not at all.

use serde_json::{Value, json};

use crate::harness::*;

#[test]
fn a_404_does_not_lose_a_job() {
    let stage = Stage::new();
    let first = stage.launch("orders", streaming(""), "Running");
    stage.dataflow.inject(json!({"call": "get", "status": 404, "times": 3}));
    stage
        .dataflow
        .inject(json!({"call": "list", "status": 404, "times": 1}));
    stage
        .dataflow
        .call("PATCH", "emulator/settings", json!({"listLag": "1h"}));
    until("the faults to be used up", || {
        stage
            .dataflow
            .calls(&["get"])
            .iter()
            .rev()
            .take_while(|call| call["status"] == 200)
            .count()
            > 5
    });
    assert_eq!(stage.expect("orders", "Running")["jobID"], first["jobID"]);
    assert_eq!(stage.writes(), ["launch"]);
}

#[test]
fn a_launch_whose_reply_is_lost_is_found_again_after_a_restart() {
    let mut stage = Stage::with("launchGrace: 1h");
    stage
        .dataflow
        .call("PATCH", "emulator/settings", json!({"listLag": "1h", "pageSize": 1}));
    stage.dataflow.inject(json!({"call": "launch", "loseReply": true}));
    stage.launch("orders", streaming(""), "Launching: may have started");
    stage.launch("orders-count", batch(CLASSIC), "Launching: may have started");
    until("the batch job to end unseen", || stage.states() == ["RUNNING", "DONE"]);
    stage.restart();
    stage.pause();
    stage
        .dataflow
        .call("PATCH", "emulator/settings", json!({"listLag": "0s"}));
    stage.expect("orders", "Running");
    stage.expect("orders-count", "Succeeded");
    assert_eq!(stage.writes(), ["launch", "launch"]);
}

#[test]
fn a_launch_in_doubt_is_tried_again_only_after_the_grace() {
    let stage = Stage::new();
    stage
        .dataflow
        .inject(json!({"call": "launch", "status": 503, "times": 1}));
    stage.launch("orders", streaming(""), "Running");
    let times: Vec<jiff::Timestamp> = stage
        .dataflow
        .calls(&["launch"])
        .iter()
        .map(|call| call["time"].as_str().unwrap().parse().unwrap())
        .collect();
    assert!(
        times.len() == 2 && times[1].duration_since(times[0]).as_secs() >= 2,
        "{times:?}"
    );
}

#[test]
fn an_outage_shows_as_unknown_with_the_last_state_and_restarts_nothing() {
    let stage = Stage::new();
    stage.launch("orders", streaming(""), "Running");
    for fault in [json!({"status": 503}), json!({"status": 429, "retryAfter": 1})] {
        stage.dataflow.inject(fault);
        assert_eq!(stage.expect("orders", "DataflowUnreachable")["jobState"], "Running");
        assert_eq!(condition(&stage.get("orders"), "Ready")["status"], "Unknown");
        stage.dataflow.heal();
        stage.expect("orders", "Running");
    }
    let lists = stage.dataflow.calls(&["list"]);
    let time = |call: &Value| call["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let after_429 = lists.windows(2).filter(|pair| pair[0]["status"] == 429);
    assert!(
        after_429
            .map(|pair| time(&pair[1]).duration_since(time(&pair[0])).as_millis())
            .min()
            >= Some(990),
        "Retry-After was not kept"
    );
    assert_eq!(stage.writes(), ["launch"]);
}

#[test]
fn a_denied_stop_keeps_the_finalizer_and_shows_why() {
    let stage = Stage::new();
    stage.launch("orders", streaming(""), "Running");
    stage
        .dataflow
        .inject(json!({"call": "update", "status": 403, "message": "Permission 'dataflow.jobs.cancel' denied"}));
    stage.delete("orders");
    stage.expect("orders", "PermissionDenied: dataflow.jobs.cancel");
    stage.expect_warning("PermissionDenied", "dataflow.jobs.cancel");
    stage.dataflow.heal();
    stage.await_gone("orders");
    assert_eq!(stage.states(), ["DRAINED"]);
}

#[test]
fn a_full_quota_waits_and_uses_no_restart() {
    let stage = Stage::new();
    stage
        .dataflow
        .call("PATCH", "emulator/settings", json!({"jobQuota": 0}));
    stage.launch(
        "orders",
        streaming("restart: {policy: Never}"),
        "WaitingForQuota: jobs-per-project",
    );
    until("more tries", || stage.writes().len() > 2);
    stage
        .dataflow
        .call("PATCH", "emulator/settings", json!({"jobQuota": 1}));
    stage.expect("orders", "Running");
}

#[test]
fn launches_take_turns_under_the_limit_for_their_project() {
    let stage = Stage::with("callsPerMinute: 4");
    stage.launch("first", streaming(""), "Running");
    stage.create("second", streaming(""));
    stage.launch("elsewhere", streaming("project: acme-other"), "Running");
    stage.expect("second", "Running");
    let times: Vec<jiff::Timestamp> = stage
        .dataflow
        .calls(&["launch"])
        .iter()
        .filter(|call| call["project"] == "acme-prod")
        .map(|call| call["time"].as_str().unwrap().parse().unwrap())
        .collect();
    assert!(times[1].duration_since(times[0]).as_secs() >= 15, "{times:?}");
}

#[test]
fn a_slow_project_delays_no_other() {
    let stage = Stage::new();
    stage.dataflow.inject(json!({"project": "acme-slow", "delay": "1h"}));
    (0..50).for_each(|number| stage.create(&format!("slow-{number}"), streaming("project: acme-slow")));
    stage.launch("orders", streaming(""), "Running");
    assert_eq!(
        reason(&stage.get("slow-0")),
        "",
        "a call to the slow project has timed out already"
    );
}

#[test]
fn a_settled_fleet_is_polled_by_list_alone() {
    let stage = Stage::new();
    (0..5).for_each(|number| drop(stage.launch(&format!("job-{number}"), streaming(""), "Running")));
    let polls = |count| {
        stage.dataflow.forget_calls();
        until("more polls", || stage.dataflow.calls(&["list"]).len() > count);
    };
    polls(3);
    let before = stage.all();
    polls(10);
    assert_eq!(
        (
            stage.dataflow.calls(&["get", "messages", "launch", "update"]),
            stage.all()
        ),
        (vec![], before)
    );
}

#[test]
fn a_project_where_nothing_ran_can_be_left_even_if_access_to_it_is_gone() {
    let stage = Stage::new();
    for name in ["moves", "goes"] {
        stage.launch(name, streaming("labels: {emulator-fail: request}"), "LaunchRejected");
    }
    stage.dataflow.inject(json!({"project": "acme-prod", "status": 403}));
    stage.edit("moves", "project: acme-other, labels: null", "Running");
    stage.delete("goes");
    stage.await_gone("goes");
}
