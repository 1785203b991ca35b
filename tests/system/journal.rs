//! What the journal holds and costs, and what happens when it is damaged, lost or out of reach.

use serde_json::json;

use crate::harness::*;

#[test]
fn an_entry_that_is_damaged_later_or_lost_holds_its_object_and_no_other() {
    let mut stage = Stage::new();
    let names = ["damaged", "later", "lost", "whole"];
    names.iter().for_each(|name| stage.create(name, streaming("")));
    let ids = names.map(|name| stage.expect(name, "Running")["jobID"].take());
    stage.operator = None;
    let damaged = stage
        .dataflow
        .append_entry(&stage.folder("damaged"), json!({"record": "?"}));
    let later = stage
        .dataflow
        .append_entry(&stage.folder("later"), json!({"format": 2}));
    stage
        .dataflow
        .delete_entry(&stage.dataflow.entries(&stage.folder("lost"))[0]);
    for name in names {
        stage.patch(name, "spec: {parameters: {release: '2'}}");
    }
    stage.dataflow.forget_calls();
    stage.restart();

    stage.expect("damaged", &format!("StatusUnreadable: gs://rehearsal/{damaged}"));
    stage.expect("later", &format!("StatusUnreadable: gs://rehearsal/{later}"));
    stage.expect("lost", "HistoryUnknown");
    stage.expect("whole", "Running");
    stage.pause();
    assert_eq!(stage.writes(), ["launch"]);

    stage.dataflow.delete_entry(&damaged);
    assert_ne!(stage.expect("damaged", "Running")["jobID"], ids[0]);
    stage.plugin("rerun lost").ok();
    assert_ne!(stage.expect("lost", "Running")["jobID"], ids[2]);
    assert_eq!(stage.states().iter().filter(|state| *state == "RUNNING").count(), 4);
}

#[test]
fn a_job_that_the_journal_lacks_is_taken_up_only_if_it_is_what_the_spec_asks_for() {
    let mut stage = Stage::new();
    let streams = ["same", "edited", "cancelled"];
    stage.create("done", batch(""));
    streams.iter().for_each(|name| stage.create(name, streaming("")));
    let [same, edited, cancelled] = streams.map(|name| stage.expect(name, "Running")["jobID"].take());
    let done = stage.expect("done", "Succeeded")["jobID"].take();
    stage.operator = None;
    stage.dataflow.set_state(&cancelled, "CANCELLED");
    stage.patch("edited", "spec: {parameters: {release: '2'}}");
    for name in stage.dataflow.entries("journal/jobs/") {
        stage.dataflow.delete_entry(&name);
    }
    stage.restore_from_git();

    assert_eq!(stage.expect("same", "Running")["jobID"], same);
    assert_eq!(stage.expect("done", "Succeeded")["jobID"], done);
    for name in ["edited", "cancelled"] {
        stage.expect(name, "HistoryUnknown: rerun");
        assert_eq!(condition(&stage.get(name), "Stalled")["status"], "True");
    }
    assert!(stage.writes().is_empty());
    stage.plugin("rerun cancelled").ok();
    stage.expect("cancelled", "Running");
    let adopted = stage.edit("edited", "adoption: {policy: Required}", "Running");
    assert_eq!((&adopted["jobID"], stage.writes()), (&edited, vec!["launch"]));
}

#[test]
fn without_the_bucket_jobs_are_still_reported_and_none_is_touched() {
    let stage = Stage::new();
    stage.create("fails", streaming("restart: {policy: Never}"));
    stage.create("orphaned", streaming("deletionPolicy: Orphan"));
    let others = ["calm", "edited", "deleted"];
    others.iter().for_each(|name| stage.create(name, streaming("")));
    for name in others.iter().chain(&["orphaned"]) {
        stage.expect(name, "Running");
    }
    let fails = stage.expect("fails", "Running")["jobID"].take();
    stage.dataflow.inject(json!({"call": "bucket", "status": 503}));
    stage.dataflow.forget_calls();

    // This edit comes while the last reading of the claim still allows actions, and the rest after that.
    stage.edit("edited", "parameters: {release: '2'}", "StateUnreachable");
    assert_eq!(condition(&stage.get("edited"), "Ready")["status"], "Unknown");
    until("the metric", || stage.operator().metric("state_unreachable") == 1.0);
    stage.launch("new", streaming(""), "StateUnreachable");
    stage.dataflow.fail(&fails, "out of memory");
    stage.expect("fails", "JobFailed: out of memory");
    stage.delete("deleted");
    stage.expect("deleted", "StateUnreachable");
    stage.delete("orphaned");
    stage.await_gone("orphaned");
    assert_eq!((reason(&stage.get("calm")), stage.writes()), ("Running", vec![]));

    stage.dataflow.heal();
    for name in ["edited", "new"] {
        stage.expect(name, "Running");
    }
    stage.await_gone("deleted");
    let mut writes = stage.writes();
    writes.sort();
    assert_eq!(writes, ["drain", "launch", "launch"]);
}

#[test]
fn a_rehearsal_says_nothing_about_a_restarted_emulator_or_another_endpoint() {
    let mut stage = Stage::new();
    stage.create("orders", streaming(""));
    stage.launch("daily", batch(""), "Succeeded");
    stage.expect("orders", "Running");
    let both_run_again = |stage: &Stage| {
        until("both jobs", || {
            let mut states = stage.states();
            states.sort();
            states == ["DONE", "RUNNING"]
        });
        until("their ids in status", || {
            let jobs = stage.dataflow.jobs();
            let is_there = |name| {
                jobs.iter()
                    .any(|job| job["job"]["id"] == stage.get(name)["status"]["jobID"])
            };
            is_there("orders") && is_there("daily")
        });
        stage.expect("orders", "Running");
        stage.expect("daily", "Succeeded");
        assert_eq!(stage.writes(), ["launch", "launch"]);
    };

    stage.dataflow.restart("100ms");
    both_run_again(&stage);
    *stage.dataflow = Emulator::start("100ms");
    stage.install("");
    both_run_again(&stage);
}

#[test]
fn a_batch_launch_in_doubt_runs_once_although_lists_by_name_omit_ended_jobs() {
    let stage = Stage::new();
    let settings = json!({"switches": ["name-omits-ended"], "listLag": "1s"});
    stage.dataflow.call("PATCH", "emulator/settings", settings);
    stage
        .dataflow
        .inject(json!({"call": "launch", "status": 503, "loseReply": true, "times": 1}));
    stage.launch("daily", batch(CLASSIC), "Succeeded");
    assert_eq!(stage.states(), ["DONE"]);
}

#[test]
fn an_entry_names_a_secret_and_never_holds_its_value() {
    let stage = Stage::new();
    let metadata = json!({"name": "shop-db", "labels": {"dataflow-operator.dev/parameters": "true"}});
    let secret = json!({"metadata": metadata, "stringData": {"password": "m4rker-S3CRET"}});
    stage.cluster.call("POST", &stage.core("secrets"), &secret);
    let from = "parametersFrom: [{name: password, secretKeyRef: {name: shop-db, key: password}}]";
    // Dataflow repeats the value in both failures.
    stage.create("refused", batch(&format!("{from}, labels: {{emulator-fail: request}}")));
    stage.create("failed", batch(&format!("{from}, labels: {{emulator-fail: launcher}}")));
    stage.launch("orders", streaming(from), "Running");
    stage.expect("refused", "LaunchRejected: --password=***");
    stage.expect("failed", "JobFailed: --password=***");

    for name in ["refused", "failed", "orders"] {
        let entries = stage.dataflow.entries(&stage.folder(name));
        let text: String = entries
            .iter()
            .map(|name| stage.dataflow.entry(name).to_string())
            .collect();
        assert!(text.contains("shop-db") && !text.contains("S3CRET"), "{text}");
    }
}

/// As the API server counts them, refused ones included.
fn api_server_writes(cluster: &Cluster) -> usize {
    let series = r#"(?m)^apiserver_request_total\{.*resource="(?:dataflowjobs|events)".*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\} (\d+)$"#;
    let (series, metrics) = (
        regex::Regex::new(series).unwrap(),
        cluster.kubectl(&["get", "--raw=/metrics"], "").ok(),
    );
    let counts = series.captures_iter(&metrics);
    counts.map(|found| found[1].parse::<usize>().unwrap()).sum()
}

#[test]
fn a_new_job_takes_four_writes_and_a_settled_fleet_no_call_to_the_bucket() {
    const JOBS: usize = 5;
    let cluster = Cluster::start();
    // A job that is still starting after three polls takes one more write, which says so.
    let mut stage = Stage::on(&cluster, "pollInterval: 300ms");
    stage
        .dataflow
        .call("PATCH", "emulator/settings", json!({"step": "10ms"}));
    let before = api_server_writes(&cluster);
    for number in 0..JOBS {
        stage.launch(&format!("job-{number}"), streaming(""), "Running");
    }
    let calls_about_objects = |stage: &Stage| {
        until("ten polls", || stage.dataflow.calls(&["list"]).len() >= 10);
        let mut calls = stage.dataflow.calls(&["bucketUpload", "bucketGet", "bucketList"]);
        calls.retain(|call| !call["object"].as_str().unwrap().starts_with("journal/installation/"));
        calls
    };
    stage.dataflow.forget_calls();
    assert_eq!(json!(calls_about_objects(&stage)), json!([]));
    let writes = api_server_writes(&cluster) - before - JOBS;
    assert!((JOBS..=4 * JOBS).contains(&writes), "{writes} writes for {JOBS} jobs");

    stage.operator = None;
    stage.dataflow.forget_calls();
    stage.restart();
    let lists = || stage.dataflow.calls(&["bucketList"]).into_iter();
    until("each comparison", || {
        (0..JOBS).all(|number| lists().any(|call| call["object"] == stage.folder(&format!("job-{number}"))))
    });
    // One list and one read of the newest entry.
    let calls = calls_about_objects(&stage);
    assert!(calls.len() <= 2 * JOBS, "{}", json!(calls));
    assert_eq!(api_server_writes(&cluster) - before - JOBS, writes);
}
