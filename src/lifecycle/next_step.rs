//! From an object's state and its spec to the next step. The table in `docs/lifecycle.md` has a row for each arm.

use super::change::{Change, Obstacle, change, change_or_rerun, edits_since, has_other_code, has_other_work};
use super::facts::{Launcher, Phase};
use super::inputs::{DesiredJob, Spec};
use super::state::{End, State, classify};
use super::step::{Role, Situation, Step, StopCause};
use super::{message, parallel, permission, rollback, stopping};
use crate::api::*;

pub fn next_step(situation: Situation) -> Step {
    let inputs = situation.inputs;
    let spec = match (&inputs.spec, &situation.record.intent) {
        (Spec::Valid(spec), _) if !inputs.wants_no_job() => spec,
        (_, Some(intent)) => return await_launch(situation, intent),
        (Spec::Refused(refusal, _), None) if !inputs.wants_no_job() => return Step::Wait(message::refused(refusal)),
        (_, None) => return stopping::stop_all(situation),
    };
    rollback::review(towards_spec(situation, spec), situation, spec)
}

fn towards_spec(situation: Situation, spec: &DesiredJob) -> Step {
    let inputs = situation.inputs;
    let is_streaming = inputs.job_type(situation.record.job.as_ref()) == Some(JobType::Streaming);
    match classify(situation.record) {
        State::NoJob if inputs.behaviour.adoption.is_required() => Step::Adopt,
        State::NoJob => permission::check(Step::Launch(Cause::DesiredState), situation, spec),
        State::LaunchInDoubt(intent) => await_launch(situation, intent),
        State::Starting(job) => Step::Wait(message::starting(job)),
        State::Running(job) if is_streaming => apply_change(situation, job, spec),
        State::Busy(job) if is_streaming && change(&job.attempt, spec) != Change::None => {
            Step::Wait(message::change_waits_for_state(job))
        }
        State::Running(job) | State::Busy(job) if has_other_code(&job.attempt, spec) => {
            Step::Wait(message::change_waits_for_end(job))
        }
        State::Running(job) | State::Busy(job) => Step::Wait(message::running(job)),
        State::Replacing { new } => Step::Wait(message::replacing(new)),
        State::Overlapping { old, new } => parallel::next_step(situation, old, new, spec),
        State::Paused(job) => Step::Wait(message::job_paused(job)),
        State::Stopping(job, End::StoppedByUs) => go_on_stopping(situation, job, spec),
        State::Stopping(job, end) => match after_end(situation, job, end, spec) {
            Step::Launch(_) => Step::Wait(message::launch_waits_for_end(job)),
            other => other,
        },
        State::Ended(job, end) => after_end(situation, job, end, spec),
    }
}

/// A launch in doubt blocks everything but the removal of its own launcher.
fn await_launch(situation: Situation, intent: &Intent) -> Step {
    let inputs = situation.inputs;
    let launcher = match intent.attempt.method {
        LaunchMethod::Template => None,
        _ => Launcher::find(situation.launchers, intent.attempt.number, intent.since),
    };
    if let Some(launcher) = launcher.filter(|launcher| launcher.can_submit() && !launcher.is_removed()) {
        let is_outdated = matches!(launcher.phase, Phase::Waiting(_))
            && inputs
                .spec
                .valid()
                .is_some_and(|spec| spec.revision != intent.attempt.revision);
        if intent.failure.is_some() || is_outdated || inputs.wants_no_job() {
            return Step::RemoveLauncher(launcher.name.clone());
        }
    }
    Step::Wait(message::launch_in_doubt(inputs, situation.record, intent, launcher))
}

/// Takes a running streaming job to the spec, the cheapest way that the strategy allows.
fn apply_change(situation: Situation, job: &Run, spec: &DesiredJob) -> Step {
    use UpdateStrategy::{Parallel, Recreate, Update, UpdateOrRecreate};
    let update = &situation.inputs.behaviour.update;
    let needs_check = update.validate_graph && situation.record.checked_revision.as_ref() != Some(&spec.revision);
    let change = change_or_rerun(&job.attempt, spec, situation.record.open_request().is_some());
    let step = match (change, update.strategy) {
        (Change::None, _) if job.needs_scaling && spec.scales_in_flight => Step::Scale,
        (Change::None, _) => Step::Wait(message::running(job)),
        (Change::Scale, _) => Step::Scale,
        (Change::Update, Update | UpdateOrRecreate) if needs_check => Step::CheckGraph,
        (Change::Update, Update | UpdateOrRecreate) => Step::Update,
        (Change::Recreate(obstacle), Update) => Step::Wait(message::recreate_required(job, obstacle)),
        (
            Change::Update | Change::Recreate(Obstacle::Address | Obstacle::DefaultAddress | Obstacle::FixedSetting),
            Parallel,
        ) => Step::StartParallel,
        (Change::Update, Recreate) | (Change::Recreate(_), UpdateOrRecreate | Recreate | Parallel) => {
            stopping::stop(situation, Role::Job, job, StopCause::Recreate)
        }
    };
    permission::check(step, situation, spec)
}

/// The operator has asked the job to stop. If that has had no effect yet, and is no longer wanted, it is not repeated.
fn go_on_stopping(situation: Situation, job: &Run, spec: &DesiredJob) -> Step {
    if stopping::has_effect(job) || matches!(apply_change(situation, job, spec), Step::Stop(..)) {
        stopping::stop(situation, Role::Job, job, StopCause::Recreate)
    } else {
        Step::Wait(message::stop_in_doubt(job))
    }
}

/// Finds the cause for another job, if there is one.
fn after_end(situation: Situation, job: &Run, end: End, spec: &DesiredJob) -> Step {
    let is_streaming = situation.inputs.job_type(Some(job)) == Some(JobType::Streaming);
    let has_other_snapshot = !job.has_run() && job.attempt.uses.snapshot != spec.single_use.snapshot;
    let differs_from_spec = has_other_snapshot
        || if is_streaming {
            change(&job.attempt, spec) != Change::None
        } else {
            has_other_work(&job.attempt, spec)
        };
    let is_edited_since_stop = is_edited_since_stop(job, spec, is_streaming);
    let step = match end {
        _ if situation.record.open_request().is_some() => Step::Launch(Cause::Request),
        End::Succeeded if has_other_code(&job.attempt, spec) => Step::Launch(Cause::Edit),
        End::Succeeded if is_streaming && differs_from_spec => Step::Launch(Cause::Edit),
        End::Succeeded => Step::Wait(message::succeeded(job)),
        End::StoppedByUs => Step::Launch(Cause::DesiredState),
        End::StoppedByOthers | End::ReplacedByOthers if is_edited_since_stop && (is_streaming || differs_from_spec) => {
            Step::Launch(Cause::Edit)
        }
        End::StoppedByOthers | End::ReplacedByOthers => Step::Wait(message::stopped_by_others(job)),
        End::Failed | End::OverQuota if rollback::is_to_replace(situation.inputs, situation.record, job) => {
            Step::Launch(Cause::Rollback)
        }
        End::Failed if job.ended_waiting_with.as_ref() == Some(&spec.revision) => Step::Launch(Cause::Restart),
        End::Failed | End::OverQuota | End::OutOfTime if differs_from_spec => Step::Launch(Cause::Edit),
        End::Failed => Step::Launch(Cause::Restart),
        End::OverQuota => Step::Launch(Cause::QuotaWait),
        End::OutOfTime => Step::Wait(message::out_of_time(job)),
    };
    permission::check(step, situation, spec)
}

/// Only an edit of what Dataflow runs undoes a person's stop.
fn is_edited_since_stop(job: &Run, spec: &DesiredJob, is_streaming: bool) -> bool {
    let Some(past) = &job.stopped_at_spec else {
        return job
            .stopped_at_revision
            .as_ref()
            .is_some_and(|revision| *revision != spec.revision);
    };
    let edits = edits_since(past, spec);
    edits.work || (edits.run && is_streaming) || edits.scale || edits.address || edits.snapshot
}
