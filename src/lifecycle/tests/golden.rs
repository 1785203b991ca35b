//! What releases have stored, in clusters and on Dataflow jobs. These values must never change: a test here that
//! fails means that an upgrade would touch users' jobs.

use serde_json::{Value, json};

use super::simulation::spec::{Pipeline, Spec};
use super::simulation::world::World;
use crate::api::{JobStatus, Reason};
use crate::lifecycle::{Action, Inputs};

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
        assert_eq!(
            json!([launch.labels, inputs.spec.revision()]),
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
fn a_stored_record_of_a_running_job_leads_to_no_action_and_no_write() {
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
        (decision.ready.reason, decision.action.is_none(), &decision.record),
        (Reason::Running, true, &record)
    );
}
