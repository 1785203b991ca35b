//! The operator dies, loses its Lease or loses every status.

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::*;

/// Half of them are batch jobs, which end soon and free their name.
fn create_jobs(stage: &Stage, numbers: std::ops::Range<usize>) {
    numbers.for_each(|number| {
        stage.create(
            &format!("job-{number}"),
            if number % 2 == 0 { streaming("") } else { batch(CLASSIC) },
        )
    });
}

#[track_caller]
fn expect_one_job_each(stage: &Stage, count: usize) {
    eventually(|| {
        stage
            .all()
            .into_iter()
            .find(|object| !["Running", "Succeeded"].contains(&reason(object)))
            .map_or(Ok(()), Err)
    });
    let mut recorded: Vec<String> = stage
        .all()
        .iter()
        .map(|object| object["status"]["jobID"].to_string())
        .collect();
    let mut launched: Vec<String> = stage
        .dataflow
        .jobs()
        .iter()
        .map(|job| job["job"]["id"].to_string())
        .collect();
    recorded.sort();
    launched.sort();
    assert_eq!((launched.len(), launched), (count, recorded));
}

#[test]
fn kill_9_during_launches_ends_with_one_job_for_each_object() {
    let (mut stage, mut rng) = (Stage::new(), fastrand::Rng::with_seed(1));
    stage.dataflow.inject(json!({"call": "launch", "delay": "500ms"}));
    for round in 0..8 {
        let launches = stage.writes().len();
        create_jobs(&stage, round * 4..round * 4 + 4);
        until("a launch to be under way", || stage.writes().len() > launches);
        std::thread::sleep(Duration::from_millis(rng.u64(..100)));
        stage.restart();
    }
    expect_one_job_each(&stage, 32);
}

#[test]
fn of_two_replicas_one_acts_and_the_other_takes_over() {
    let mut stage = Stage::with("leaderElect: true, leaseSeconds: 4, replicas: 2");
    let first = stage.operator.take().unwrap();
    let second = stage.replica();
    let leads = |replica: &Server| replica.metric("leader") == 1.0;
    stage.dataflow.inject(json!({"call": "launch", "delay": "300ms"}));
    create_jobs(&stage, 0..10);
    until("a launch", || !stage.writes().is_empty());
    assert!(leads(&first) && second.metric("reconciles_total") == 0.0);

    // A frozen leader wakes up in the belief that it still leads.
    first.signal("STOP");
    until("the failover", || leads(&second));
    create_jobs(&stage, 10..20);
    first.signal("CONT");
    expect_one_job_each(&stage, 20);
    assert!(!leads(&first) && first.log().contains("lost the lease"));

    create_jobs(&stage, 20..30);
    drop(second);
    expect_one_job_each(&stage, 30);
}

#[test]
fn restoring_two_hundred_objects_without_status_changes_no_job() {
    let mut stage = Stage::new();
    create_jobs(&stage, 0..200);
    until("the batch jobs to end", || {
        stage
            .all()
            .iter()
            .filter(|object| reason(object) == "Succeeded")
            .count()
            == 100
    });
    stage.edit("job-0", "scaling: {maxWorkers: 20}", "Running");
    stage.edit("job-2", "runToken: '2'", "Running");
    stage.edit("job-4", "labels: {emulator-fail: update}", "UpdateFailed");
    let backup = stage.all();
    stage.restore_from_git();
    let standing = |objects: &[Value]| {
        objects
            .iter()
            .map(|object| json!([reason(object), object["status"]["jobID"]]))
            .collect::<Vec<_>>()
    };
    until("every job to be found", || standing(&stage.all()) == standing(&backup));
    stage.pause();
    assert_eq!(stage.writes(), [""; 0]);
    assert_eq!(
        stage.get("job-0")["metadata"]["finalizers"],
        json!(["dataflow-operator.dev/stop-job"])
    );
}
