//! What releases have stored, in clusters and on Dataflow jobs. These values must never change: a test here that
//! fails means that an upgrade would touch users' jobs.

use serde_json::{Value, json};

use super::simulation::spec::{Pipeline, Spec};
use super::simulation::world::World;
use crate::api::{JobStatus, Reason, Record};
use crate::lifecycle::decide::decide;
use crate::lifecycle::facts::Facts;
use crate::lifecycle::{Action, Answer, Decision, Inputs, Query, owner_label, ready};
use crate::rules::{Checks, Subject, assess};
use crate::text::leaves;
use crate::wire::Job;

fn golden(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

#[test]
fn a_spec_gives_the_labels_and_the_revision_that_it_always_gave() {
    for case in golden(include_str!("golden/labels.yaml")).as_array().unwrap() {
        let mut world = World::new(1, Spec::new(Pipeline::Template, true));
        let inputs = super::inputs(case["spec"].clone());
        let Some(Action::Start(launch)) = world.decide(&inputs, &Default::default()).action else {
            panic!("{:?}", inputs.spec)
        };
        // Later releases add labels, and change none.
        let labels: Value = launch
            .labels
            .into_iter()
            .filter(|(name, _)| name != "dfo-more")
            .collect();
        assert_eq!(
            json!([labels, inputs.spec.revision()]),
            json!([case["labels"], case["revision"]])
        );
    }
}

#[test]
fn a_stored_status_opens_whole() {
    let stored = golden(include_str!("golden/status.yaml"));
    let status: JobStatus = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(json!(status), stored);
}

#[test]
fn a_stored_record_of_a_running_job_leads_to_no_action_and_loses_nothing() {
    let mut world = World::new(1, Spec::new(Pipeline::Template, true));
    world.run_for(40).unwrap();
    let record = serde_json::from_value(golden(include_str!("golden/running.yaml"))).unwrap();
    let mut spec = world.object().spec.json();
    spec["network"] = json!({"name": "net-0"});
    world.cloud.jobs[0].launch.labels.clear();
    let inputs = Inputs {
        uid: "0".to_owned(),
        ..super::inputs(spec)
    };
    let decision = world.decide(&inputs, &record);
    assert_eq!(
        (decision.ready.reason, decision.action.is_none()),
        (Reason::Running, true)
    );
    assert_keeps(&record, &decision.record);
}

/// Objects and their jobs, as the first release left them on a real API server and the emulator.
#[test]
fn what_the_first_release_stored_in_each_state_opens_whole_and_leads_to_no_action() {
    let files = std::fs::read_dir(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/src/lifecycle/tests/golden/objects"
    ))
    .unwrap();
    let objects: Vec<Value> = files
        .map(|file| golden(&std::fs::read_to_string(file.unwrap().path()).unwrap()))
        .collect();
    assert_eq!(objects.len(), 12);
    for object in objects {
        let text = |field: &str| object["metadata"][field].as_str().unwrap();
        let status: JobStatus = serde_json::from_value(object["status"].clone()).unwrap();
        assert_eq!(json!(status), object["status"], "{}", text("name"));

        let subject = Subject::read(text("name"), object["spec"].clone(), Checks::Shape);
        let inputs = Inputs {
            owner: owner_label("test", text("namespace"), text("name")),
            uid: text("uid").to_owned(),
            ..Inputs::new(&subject, &assess(&subject, &Default::default()), None, super::TIMING)
        };
        let jobs: Vec<Job> = serde_json::from_value(object["jobs"].clone()).unwrap();
        let decision = decide_among(&jobs, &inputs, &status);
        assert!(decision.action.is_none(), "{}: {decision:?}", text("name"));
        if text("name") == "in-doubt" {
            assert_eq!(
                (decision.ready.reason, &decision.record.job.unwrap().id),
                (Reason::Running, &jobs[0].id)
            );
        } else {
            assert_eq!(
                decision.ready.reason.as_str(),
                ready(&status).unwrap().reason,
                "{}",
                text("name")
            );
            assert_keeps(&status.record, &decision.record);
        }
    }
}

fn decide_among(jobs: &[Job], inputs: &Inputs, status: &JobStatus) -> Decision {
    let (mut facts, now) = (Facts::default(), ready(status).unwrap().last_transition_time.0);
    let job = |id: &str| jobs.iter().find(|job| job.id == id).unwrap().clone();
    loop {
        let query = match decide(inputs, &status.record, &facts, now) {
            Ok(decision) => return decision,
            Err(query) => query,
        };
        let answer = match &query {
            Query::Polled(_, id) => Answer::Polled(Some(job(id).state)),
            Query::Job(_, id) => Answer::Job(job(id).into()),
            Query::JobsNamed(_) => Answer::JobsNamed(jobs.to_vec()),
            Query::Launchers => Answer::Launchers(Vec::new()),
            other => panic!("{other:?} comes only before an action"),
        };
        facts.add(query, Ok(answer));
    }
}

#[track_caller]
fn assert_keeps(before: &Record, after: &Record) {
    let (before, after) = (json!(before), json!(after));
    let kept = leaves("", &after);
    assert!(
        leaves("", &before).iter().all(|leaf| kept.contains(leaf)),
        "{before} became {after}"
    );
}
