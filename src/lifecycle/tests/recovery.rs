//! Faults that take several mishaps at once, which random histories meet too seldom to guard.

use super::simulation::cloud::{Submission, error};
use super::simulation::spec::{Pipeline, Policy, Spec, Strategy};
use super::simulation::world::World;
use crate::api::{JobState, Reason, Record, RequestAnswer, RequestResult};
use crate::lifecycle::Action;
use crate::lifecycle::decide::after;

pub(super) fn restore(world: &mut World, record: Record) {
    world
        .restore(|object| (object.record, object.uid) = (record, object.uid + 1))
        .unwrap();
    world.tracking[0].actions.clear();
}

/// A streaming job that failed and was restarted, with the record from between the two.
fn restarted(pipeline: Pipeline) -> (World, Record) {
    let mut world = World::settled(pipeline, true);
    world.cloud.enter(0, JobState::Failed);
    world.run_for(2).unwrap();
    let backup = world.object().record.clone();
    world.run_for(40).unwrap();
    assert_eq!(
        (backup.is_live(), &world.cloud.jobs[1].state),
        (false, &JobState::Running)
    );
    (world, backup)
}

#[test]
fn a_denied_list_of_the_old_name_does_not_let_a_restored_object_launch_under_the_new_one() {
    let (mut world, backup) = restarted(Pipeline::Template);
    world.edit(0, |object| object.spec.name = 1).unwrap();
    restore(&mut world, backup);
    world.denied_name = Some("name-0");
    let decision = world.decide(&world.inputs(), &world.object().record.clone());
    assert_eq!(
        (decision.ready.reason, decision.action.is_none()),
        (Reason::PermissionDenied, true)
    );
}

#[test]
fn a_record_from_before_two_updates_finds_both_the_job_and_its_replacement() {
    // The list gives the job first. A launcher gives the replacement first.
    for pipeline in [Pipeline::Template, Pipeline::Program] {
        let (mut world, backup) = restarted(pipeline);
        world.change(|spec| spec.code = 1);
        world.edit(0, |object| object.spec.code = 2).unwrap();
        while world.cloud.jobs.len() < 4 {
            world.run_for(1).unwrap();
        }
        (world.cloud.jobs[3].state, world.cloud.jobs[3].has_graph) = (JobState::Pending, true);
        restore(&mut world, backup);
        world.reconcile().unwrap();
        let active: Vec<&str> = world.object().record.active_runs().map(|run| &*run.id).collect();
        assert_eq!(
            (active, world.actions().len()),
            (vec!["job-2", "job-3"], 0),
            "{pipeline:?}"
        );
    }
}

#[test]
fn the_latest_batch_run_counts_even_if_its_attempt_has_a_lower_number() {
    let mut world = World::settled(Pipeline::Template, false);
    world.change(|spec| spec.code = 1);
    let backup = world.object().record.clone();
    world
        .restore(|object| (object.record, object.addresses) = Default::default())
        .unwrap();
    world.change(|spec| (spec.code, spec.name) = (2, 1));
    assert_eq!((backup.attempt, world.object().record.attempt), (2, 1));
    restore(&mut world, backup);
    world.run_for(40).unwrap();
    assert!(world.actions().is_empty());
}

#[test]
fn a_foreign_job_of_the_same_name_does_not_bring_back_a_job_from_before_the_recorded_one() {
    let mut world = World::settled(Pipeline::Template, true);
    world.change(|spec| spec.code = 1);
    world.change(|spec| (spec.name, spec.strategy) = (1, Strategy::UpdateOrRecreate));
    let foreign = Submission {
        name: "name-0".to_owned(),
        ..Submission::default()
    };
    world.cloud.submit(foreign, Default::default()).unwrap();
    world.stop_by_hand(2, JobState::Cancelled);
    world.run_for(5).unwrap();
    world.change(|spec| spec.name = 0);
    let reason = world.reason();
    assert_eq!(
        (reason, &*world.object().record.job.as_ref().unwrap().id),
        (Reason::NameConflict, "job-2")
    );
}

#[test]
fn a_revert_undoes_bounds_whose_reply_was_lost_but_not_bounds_that_were_only_refused() {
    for (replies, needs_undoing) in [(&[504, 400][..], true), (&[400], false)] {
        let mut world = World::settled(Pipeline::Template, true);
        let (original, mut record) = (world.inputs(), world.object().record.clone());
        world.edit(0, |object| object.spec.workers = 1).unwrap();
        let edited = world.inputs();
        if needs_undoing {
            // The call whose reply was lost took effect.
            world.cloud.jobs[0].bounds.max_num_workers = Some(world.object().spec.max_workers());
        }
        for code in replies {
            let decision = world.decide(&edited, &record);
            record = after(&edited, decision, &Err(error(*code, "trouble")), world.cloud.now).record;
        }
        let action = world.decide(&original, &record).action;
        assert_eq!(
            matches!(action, Some(Action::Scale { .. })),
            needs_undoing,
            "{replies:?}"
        );
    }
}

#[test]
fn nothing_is_launched_beside_the_pod_of_a_removed_launcher() {
    let mut world = World::settled(Pipeline::Direct, true);
    world.cloud.pods[0].launcher.intent = None;
    world.judge.accounts[0].latest.as_mut().unwrap().was_asked_to_stop = true;
    restore(&mut world, Record::default());
    world.reconcile().unwrap();
    assert!(world.actions().is_empty());
    world.run_for(40).unwrap();
    assert_eq!(world.reason(), Reason::Running);
}

#[test]
fn a_restored_object_waits_for_a_later_launcher_that_has_the_number_of_its_last_attempt() {
    for is_still_in_doubt in [true, false] {
        let mut world = World::new(1, Spec::new(Pipeline::Program, true));
        let mut backup = world.decide(&world.inputs(), &Record::default()).record;
        backup.intent.as_mut().unwrap().missing_since = Some(world.cloud.now);
        backup.intent.take_if(|_| !is_still_in_doubt);
        (0..30).for_each(|_| world.tick().unwrap());
        world.reconcile().unwrap();
        assert_eq!((backup.attempt, &*world.cloud.pods[0].launcher.name), (1, "launcher-1"));
        restore(&mut world, backup);
        world.run_for(40).unwrap();
        assert_eq!((world.actions().len(), world.reason()), (0, Reason::Running));
    }
}

#[test]
fn a_look_at_a_job_that_has_not_started_costs_no_write() {
    let mut world = World::new(1, Spec::new(Pipeline::Template, true));
    world.reconcile().unwrap();
    let version = world.object().version;
    world.cloud.enter(0, JobState::Pending);
    world.reconcile().unwrap();
    assert_eq!(world.object().version, version);
}

#[test]
fn a_request_that_a_new_default_holds_back_leaves_a_running_job_ready() {
    let mut world = World::settled(Pipeline::Template, true);
    world.request().unwrap();
    let mut record = world.object().record.clone();
    let (requested_at, result) = (world.object().rerun.clone().unwrap(), RequestResult::Accepted);
    record.rerun = Some(RequestAnswer {
        requested_at,
        result,
        message: String::new(),
    });
    world.write(0, |object| object.record = record);
    world
        .set_policy(Policy {
            network: 1,
            ..world.policy
        })
        .unwrap();
    world.run_for(5).unwrap();
    let answer = world.object().record.rerun.as_ref().map(|answer| answer.result);
    assert_eq!(
        (world.reason(), answer),
        (Reason::Running, Some(RequestResult::Refused))
    );
}

#[test]
fn a_restored_object_keeps_its_job_though_another_takes_it_for_the_result_of_its_own_launch() {
    let mut world = World::settled(Pipeline::Template, true);
    world.create(world.object().spec);
    let mut mistaken = world.object().record.clone();
    mistaken.job.as_mut().unwrap().state = JobState::Queued;
    world.write(1, |rival| rival.record = mistaken);
    world.edit(0, |object| object.spec.name = 1).unwrap();
    restore(&mut world, Record::default());
    world.reconcile().unwrap();
    assert_eq!((world.reason(), world.actions().len()), (Reason::RecreateRequired, 0));
}
