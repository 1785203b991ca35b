//! The same kind of faults as in `recovery.rs`, while an object has two jobs.

use std::time::Duration;

use super::recovery::restore;
use super::simulation::cloud::Submission;
use super::simulation::spec::{Pipeline, Spec, Strategy};
use super::simulation::world::World;
use crate::api::{JobOrigin, JobState, Purpose, Reason, Record};
use crate::lifecycle::ReadOnly;

fn settled_in_parallel(pipeline: Pipeline) -> World {
    World::settled_on(Spec {
        strategy: Strategy::Parallel,
        ..Spec::new(pipeline, true)
    })
}

fn update_by_hand(world: &mut World, name: &str) {
    let update = Submission {
        purpose: Purpose::Update,
        name: name.to_owned(),
        ..Submission::default()
    };
    world.cloud.submit(update, Duration::ZERO).unwrap();
    world.run_for(40).unwrap();
}

/// Waits until the job shows its labels.
fn fail_at_start(world: &mut World, job: usize) {
    run_until(world, |world| {
        world.cloud.jobs.get(job).is_some_and(|new| new.has_graph)
    });
    world.cloud.enter(job, JobState::Failed);
    world.run_for(10).unwrap();
}

fn ids(record: &Record) -> Vec<&str> {
    record.runs().map(|run| run.id.as_str()).collect()
}

/// A job that a person has updated, and whose next release then failed beside it. With the record from before both.
fn with_failed_rollout(pipeline: Pipeline) -> (World, Record) {
    let mut world = settled_in_parallel(pipeline);
    let backup = world.object().record.clone();
    world.edit(0, |object| object.spec.code = 1).unwrap();
    fail_at_start(&mut world, 1);
    update_by_hand(&mut world, "name-0");
    assert_eq!(world.reason(), Reason::UpdateFailed);
    (world, backup)
}

fn run_until(world: &mut World, is_there: impl Fn(&World) -> bool) {
    for _ in 0..200 {
        if is_there(world) {
            return;
        }
        world.run_for(1).unwrap();
    }
    panic!("it never got there");
}

#[test]
fn a_restore_forgets_neither_a_failed_rollout_nor_the_old_job_that_a_person_has_updated() {
    for pipeline in [Pipeline::Template, Pipeline::Program] {
        for has_backup in [true, false] {
            let (mut world, backup) = with_failed_rollout(pipeline);
            restore(&mut world, if has_backup { backup } else { Record::default() });
            world.run_for(40).unwrap();
            let job = world.object().record.job.as_ref().map(|job| job.id.as_str());
            assert_eq!(
                (world.reason(), job, world.actions().len()),
                (Reason::UpdateFailed, Some("job-2"), 0)
            );
        }
    }
}

/// With the record from when the new job of the rollout had just been launched.
fn rolled_out() -> (World, Record) {
    let mut world = settled_in_parallel(Pipeline::Template);
    world.edit(0, |object| object.spec.code = 1).unwrap();
    world.reconcile().unwrap();
    let backup = world.object().record.clone();
    world.run_for(60).unwrap();
    assert_eq!(
        (world.reason(), &world.cloud.jobs[0].state),
        (Reason::Running, &JobState::Drained)
    );
    (world, backup)
}

#[test]
fn a_record_from_the_middle_of_a_rollout_knows_a_later_update_for_the_operators_own() {
    let (mut world, backup) = rolled_out();
    world.change(|spec| (spec.strategy, spec.code) = (Strategy::Update, 2));
    restore(&mut world, backup);
    world.run_for(40).unwrap();
    assert_eq!((world.reason(), world.actions().len()), (Reason::Running, 0));
}

#[test]
fn a_record_from_before_a_rollout_finds_that_the_one_after_it_has_failed() {
    let (mut world, mut backup) = rolled_out();
    backup.candidate = None;
    world.edit(0, |object| object.spec.code = 2).unwrap();
    fail_at_start(&mut world, 2);
    restore(&mut world, backup);
    world.run_for(40).unwrap();
    assert_eq!((world.reason(), world.actions().len()), (Reason::UpdateFailed, 0));
}

#[test]
fn the_old_job_is_remembered_if_the_one_that_took_over_turns_out_to_be_a_strangers() {
    let mut world = settled_in_parallel(Pipeline::Template);
    world.edit(0, |object| object.spec.code = 1).unwrap();
    world.reconcile().unwrap();
    world.cloud.enter(0, JobState::Failed);
    world.poll();
    world.reconcile().unwrap();
    world.cloud.jobs[1]
        .launch
        .labels
        .insert("dfo-owner".to_owned(), "another".to_owned());
    world.cloud.enter(1, JobState::Running);
    world.poll();
    let decision = world.decide(&world.inputs(), &world.object().record.clone());
    assert_eq!(decision.record.job.map(|job| job.id).as_deref(), Some("job-0"));
}

#[test]
fn a_new_job_that_failed_before_the_old_one_does_not_take_over_though_the_poll_is_behind() {
    let mut world = settled_in_parallel(Pipeline::Template);
    world.edit(0, |object| object.spec.code = 1).unwrap();
    run_until(&mut world, |world| {
        let new = world.object().record.parallel_job();
        new.is_some_and(|new| new.state == JobState::Running)
    });
    world.cloud.enter(1, JobState::Failed);
    world.cloud.enter(0, JobState::Failed);
    let decision = world.decide(&world.inputs(), &world.object().record.clone());
    assert_eq!(
        (ids(&decision.record), decision.ready.reason),
        (vec!["job-0"], Reason::UpdateFailed)
    );
}

#[test]
fn a_restore_during_a_rollout_finds_the_old_job_behind_an_update_that_failed() {
    let mut world = World::settled(Pipeline::Template, true);
    world.edit(0, |object| object.spec.code = 1).unwrap();
    fail_at_start(&mut world, 1);
    update_by_hand(&mut world, "name-0");
    world
        .edit(0, |object| {
            (object.spec.strategy, object.spec.code) = (Strategy::Parallel, 2)
        })
        .unwrap();
    run_until(&mut world, |world| {
        world.cloud.jobs.get(3).is_some_and(|new| new.has_graph)
    });
    restore(&mut world, Record::default());
    world.reconcile().unwrap();
    assert_eq!(ids(&world.object().record), ["job-2", "job-3"]);
}

#[test]
fn an_object_that_is_created_again_finds_a_failed_rollout_between_two_updates_by_hand() {
    let (mut world, _) = with_failed_rollout(Pipeline::Template);
    update_by_hand(&mut world, "name-0");
    world.objects[0].created = world.cloud.now;
    restore(&mut world, Record::default());
    world.run_for(40).unwrap();
    assert_eq!((world.reason(), world.actions().len()), (Reason::UpdateFailed, 0));
}

#[test]
fn a_job_that_was_taken_for_a_graph_check_and_has_taken_over_is_an_update_by_hand() {
    let mut world = World::settled(Pipeline::Template, true);
    let mut record = world.object().record.clone();
    update_by_hand(&mut world, "name-0");
    let mut check = record.job.clone().unwrap();
    (check.id, check.state) = ("job-1".to_owned(), JobState::Done);
    (check.attempt.number, check.attempt.purpose) = (2, Purpose::Check);
    record.candidate = Some(check);
    let record = world.decide(&world.inputs(), &record).record;
    assert_eq!(
        (ids(&record), record.job.as_ref().map(|job| job.origin)),
        (vec!["job-1"], Some(JobOrigin::UpdatedExternally))
    );
}

#[test]
fn a_stop_after_a_restore_reaches_a_new_job_that_a_person_updated_before_the_old_one_failed() {
    let mut world = settled_in_parallel(Pipeline::Template);
    let backup = world.object().record.clone();
    world.edit(0, |object| object.spec.code = 1).unwrap();
    world.reconcile().unwrap();
    world
        .edit(0, |object| object.read_only = Some(ReadOnly::DryRun))
        .unwrap();
    world.run_for(10).unwrap();
    update_by_hand(&mut world, "name-0-alt");
    world.cloud.enter(0, JobState::Failed);
    restore(&mut world, backup);
    world.run_for(5).unwrap();
    world
        .edit(0, |object| (object.read_only, object.spec.is_stopped) = (None, true))
        .unwrap();
    world.run_for(40).unwrap();
    assert_eq!(world.cloud.jobs[2].state, JobState::Drained);
}
