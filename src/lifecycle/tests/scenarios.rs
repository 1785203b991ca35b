//! Single situations that need exact control of time or state. The cluster tests have the rest.

use std::time::Duration;

use serde_json::json;

use super::simulation::cloud::Submission;
use super::simulation::spec::{Pipeline, Spec};
use super::simulation::world::World;
use super::{inputs, inputs_under};
use crate::api::{Health, JobState, LastFailure, Purpose, Reason, Record, Restart, RestartPolicy};
use crate::lifecycle::{Action, Inputs};
use crate::rules::Policy;

fn settled(is_streaming: bool) -> World {
    World::settled(Pipeline::Template, is_streaming)
}

/// Lets the current job fail, and returns the ticks until its successor is launched.
fn fail(world: &mut World) -> Option<u32> {
    let launches = world.actions().len();
    world.cloud.enter(world.cloud.jobs.len() - 1, JobState::Failed);
    let waited = (0..100).find(|_| {
        world.run_for(1).unwrap();
        world.actions().len() > launches
    });
    world.run_for(30).unwrap();
    waited
}

#[test]
fn each_job_state_has_a_condition_and_only_an_end_can_lead_to_a_launch() {
    use {JobState as S, Reason as R};
    for (state, expected) in [
        (S::Unknown, R::Launching),
        (S::Stopped, R::Launching),
        (S::Queued, R::Launching),
        (S::Pending, R::Launching),
        (S::Running, R::Running),
        (S::Draining, R::StoppedExternally),
        (S::Cancelling, R::StoppedExternally),
        (S::Pausing, R::JobPaused),
        (S::Paused, R::JobPaused),
        (S::ResourceCleaningUp, R::Running),
        (S::Done, R::Succeeded),
        (S::Failed, R::RestartPending),
        (S::Cancelled, R::StoppedExternally),
        (S::Updated, R::DataflowUnreachable),
        (S::Drained, R::StoppedExternally),
        (S::Other("Hibernating".to_owned()), R::Running),
    ] {
        let mut world = settled(true);
        world.cloud.enter(0, state.clone());
        world.poll();
        world.reconcile().unwrap();
        assert_eq!((world.reason(), world.actions().len()), (expected, 0), "{state}");
        assert_eq!(
            world.object().record.is_live(),
            !state.is_terminal() || state == S::Updated,
            "{state}"
        );
    }
}

#[test]
fn a_settled_job_costs_one_look_at_the_poll_and_a_finished_one_nothing() {
    for is_streaming in [true, false] {
        let mut world = settled(is_streaming);
        let (queries, version) = (world.queries, world.object().version);
        (0..100).for_each(|_| world.reconcile().unwrap());
        assert_eq!(
            (world.queries - queries, world.object().version),
            (100 * usize::from(is_streaming), version)
        );
        assert_eq!((world.actions().len(), world.tracking[0].wake), (0, None));
    }
}

#[test]
fn a_new_default_touches_no_job() {
    let defaults = json!({"workers": {"machineType": "n2-standard-8"}, "region": "europe-west1", "kmsKey": null, "experiments": ["use_runner_v2"]});
    let policy = Policy::read("new", json!({"namespaceSelector": {}, "defaults": defaults}));
    for is_streaming in [true, false] {
        let mut world = settled(is_streaming);
        let (record, spec) = (world.object().record.clone(), world.object().spec.json());
        let inputs = Inputs {
            spec: inputs_under(spec, std::slice::from_ref(&policy)).spec,
            ..world.inputs()
        };
        let decision = world.decide(&inputs, &record);
        assert!(
            decision.action.is_none() && decision.ready.reason.health() == Health::Ready,
            "{decision:?}"
        );
    }
}

#[test]
fn a_fingerprint_of_a_later_version_counts_as_unchanged_and_the_next_edit_is_still_seen() {
    let mut world = settled(true);
    world
        .edit(0, |object| {
            object.record.job.as_mut().unwrap().attempt.fingerprints.run = "v9-abc".to_owned()
        })
        .unwrap();
    world.run_for(10).unwrap();
    assert!(world.actions().is_empty());
    world.edit(0, |object| object.spec.code = 1).unwrap();
    world.run_for(1).unwrap();
    assert!(matches!(world.actions(), [Action::Start(launch)] if launch.purpose == Purpose::Update));
}

#[test]
fn restarts_are_ever_further_apart_and_end_at_the_limit() {
    let mut world = settled(true);
    let waits = [(); 4].map(|()| fail(&mut world));
    assert!(
        waits[0] >= Some(3) && waits[0] < waits[1] && waits[1] < waits[2] && waits[3].is_none(),
        "{waits:?}"
    );
    assert_eq!(world.reason(), Reason::JobFailed);
}

#[test]
fn an_hour_of_running_resets_the_count_of_restarts() {
    let mut world = settled(true);
    for _ in 0..6 {
        assert!(fail(&mut world).is_some());
        world.cloud.now += Duration::from_hours(1);
    }
}

#[test]
fn a_snapshot_goes_with_fresh_launches_until_one_has_run() {
    let mut world = World::new(1, Spec::new(Pipeline::Program, true));
    let mut spec = world.object().spec.json();
    spec["pipeline"]["program"]["createFromSnapshot"] = json!("snapshot-1");
    let inputs = inputs(spec);
    let mut record = Record::default();
    let mut sends = |record: &_, inputs: &_| matches!(world.decide(inputs, record).action, Some(Action::Start(launch)) if launch.with_snapshot);
    assert!(sends(&record, &inputs));
    record.used = inputs.spec.valid().unwrap().single_use.clone();
    assert!(!sends(&record, &inputs));
    record.used.snapshot = Some("another".to_owned());
    assert!(sends(&record, &inputs));
}

#[test]
fn edits_that_say_nothing_new_leave_the_fingerprints_alone() {
    let print = |spec: &str| {
        inputs(serde_saphyr::from_str(spec).unwrap())
            .spec
            .valid()
            .unwrap()
            .fingerprints
            .clone()
    };
    let base = "project: acme-prod\npipeline: {flexTemplate: {path: gs://acme/t}}\n";
    let plain = print(&format!("{base}scaling: {{maxWorkers: 9}}\nexperiments: [a, b]"));
    for same in [
        "experiments: [b, a]\nscaling: {maxWorkers: 9, minWorkers: null}\nlabels: {}\nrunToken: ''\ntype: Streaming",
        "experiments: [a, b]\nparameters: {maxNumWorkers: '9'}\ndeletionPolicy: Orphan\nstop: {mode: Cancel}\nignoreRules: [zone]",
    ] {
        assert_eq!(print(&format!("{base}{same}")), plain, "{same}");
    }
}

#[test]
fn a_job_stopped_by_hand_during_a_policy_violation_stays_stopped_when_that_is_lifted() {
    let mut world = settled(true);
    world.cloud.jobs[0].state = JobState::Cancelled;
    world.poll();
    let policy = Policy::read("tight", json!({"namespaceSelector": {}, "limits": {"maxWorkers": 1}}));
    let refused = Inputs {
        spec: inputs_under(world.object().spec.json(), &[policy]).spec,
        ..world.inputs()
    };
    let record = world.object().record.clone();
    let record = world.decide(&refused, &record).record;
    world.edit(0, |object| object.record = record).unwrap();
    world.run_for(10).unwrap();
    assert_eq!((world.reason(), world.actions().len()), (Reason::StoppedExternally, 0));
}

#[test]
fn a_batch_job_that_fails_after_hours_still_uses_up_its_restarts() {
    let mut world = settled(false);
    let mut inputs = world.inputs();
    inputs.behaviour.restart = RestartPolicy {
        policy: Some(Restart::OnFailure),
        limit: Some(1),
    };
    let mut record = Record {
        failures: 1,
        ..world.object().record.clone()
    };
    let job = record.job.as_mut().unwrap();
    job.attempt.max_runtime_seconds = None;
    (job.state, job.ended_at) = (JobState::Running, None);
    world.cloud.enter(0, JobState::Failed);
    world.cloud.now += Duration::from_hours(2);
    record = world.decide(&inputs, &record).record;
    world.cloud.now += Duration::from_hours(1);
    // Nor does taking the policy away bring more.
    for inputs in [inputs, world.inputs()] {
        assert_eq!(world.decide(&inputs, &record).ready.reason, Reason::JobFailed);
    }
}

#[test]
fn a_job_that_is_drained_and_then_updated_by_hand_is_followed() {
    let mut world = settled(true);
    world.cloud.jobs[0].state = JobState::Draining;
    world.poll();
    world.reconcile().unwrap();
    let by_hand = Submission {
        name: "name-0".to_owned(),
        purpose: Purpose::Update,
        ..Submission::default()
    };
    world.cloud.submit(by_hand, Duration::ZERO).unwrap();
    world.cloud.enter(1, JobState::Running);
    world.cloud.enter(0, JobState::Updated);
    world.cloud.jobs[0].replaced_by = Some(1);
    world.run_for(5).unwrap();
    assert_eq!(
        (world.reason(), &*world.object().record.job.as_ref().unwrap().id),
        (Reason::Running, "job-1")
    );
}

#[test]
fn refused_bounds_do_not_keep_a_failed_job_down() {
    let mut world = settled(true);
    let last_failure = LastFailure {
        was_parallel: false,
        reason: Reason::UpdateFailed,
        message: String::new(),
        revision: world.inputs().spec.revision().to_owned(),
        tried: None,
        retry_at: None,
    };
    world
        .edit(0, |object| object.record.last_failure = Some(last_failure))
        .unwrap();
    assert!(fail(&mut world).is_some());
}
