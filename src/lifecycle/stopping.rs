//! The steps that stop jobs: for deletion, for `desiredState: Stopped`, and before a recreate.

use jiff::Timestamp;

use super::inputs::{Spec, later};
use super::message;
use super::step::{Role, Situation, Step, StopCause};
use crate::api::*;

/// The step towards having no job at all.
pub fn stop_all(situation: Situation) -> Step {
    let (inputs, record) = (situation.inputs, situation.record);
    let is_run = |name: &str| record.active_runs().any(|run| run.id == name);
    let live_launchers: Vec<_> = (situation.launchers.iter())
        .filter(|launcher| inputs.is_deleting && launcher.can_submit() && !is_run(&launcher.name))
        .collect();
    if let Some(launcher) = live_launchers.iter().find(|launcher| !launcher.is_removed()) {
        return Step::RemoveLauncher(launcher.name.clone());
    }
    let mut waiting = None;
    for (role, run) in [(Role::Candidate, &record.candidate), (Role::Job, &record.job)] {
        if let Some(run) = run.as_ref().filter(|run| run.is_active()) {
            match stop(situation, role, run, StopCause::DesiredState) {
                wait @ Step::Wait(_) => waiting = Some(wait),
                step => return step,
            }
        }
    }
    if let Some(wait) = waiting {
        wait
    } else if situation.has_unlabelled_job {
        Step::Wait(message::stop_waits_for_labels())
    } else if let Some(launcher) = live_launchers.first() {
        Step::Wait(message::pod_lingers(Reason::Stopping, launcher))
    } else if inputs.is_deleting {
        Step::Release
    } else if let Spec::Refused(refusal, _) = &inputs.spec {
        Step::Wait(message::refused(refusal))
    } else {
        Step::Wait(message::stopped())
    }
}

/// The step towards the end of one job: a request, or the wait for one that is under way.
pub fn stop(situation: Situation, role: Role, run: &Run, cause: StopCause) -> Step {
    let policy = &situation.inputs.behaviour.stop;
    let is_overdue = drain_deadline(situation, run).is_some_and(|deadline| deadline <= situation.now);
    let cannot_drain = !run.has_run() || run.is_direct() || run.job_type == Some(JobType::Batch);
    let is_given_up = is_given_up(situation, run);
    let must_cancel =
        cannot_drain || (is_overdue && (is_given_up || policy.on_drain_timeout == OnDrainTimeout::Cancel));
    // The old job runs on, so it would never see the messages that a new one holds when it is cancelled.
    let mode = if must_cancel {
        StopMode::Cancel
    } else if is_given_up {
        StopMode::Drain
    } else {
        policy.mode
    };
    if !is_under_way(run, mode) {
        Step::Stop(role, mode, cause)
    } else if is_overdue && !must_cancel {
        Step::Wait(message::drain_timed_out(run))
    } else {
        Step::Wait(message::stopping(run, mode, cause))
    }
}

/// A cancel also serves where a drain is wanted, but not the other way round.
fn is_under_way(run: &Run, wanted: StopMode) -> bool {
    let is_requested = run.stop.as_ref().is_some_and(|stop| match stop.mode {
        StopMode::Cancel => stop.accepted_at.is_some(),
        StopMode::Drain => wanted == StopMode::Drain && (stop.accepted_at.is_some() || run.state == JobState::Draining),
    });
    is_requested || run.state == JobState::Cancelling
}

/// Whether the operator's request to stop the job has reached Dataflow.
pub fn has_effect(run: &Run) -> bool {
    run.state.is_stopping() || run.stop.as_ref().is_some_and(|stop| stop.accepted_at.is_some())
}

fn is_given_up(situation: Situation, run: &Run) -> bool {
    !situation.inputs.wants_no_job() && situation.record.parallel_job().is_some_and(|new| new.id == run.id)
}

pub fn drain_deadline(situation: Situation, run: &Run) -> Option<Timestamp> {
    let behaviour = &situation.inputs.behaviour;
    let stop = run.stop.as_ref().filter(|_| run.state == JobState::Draining)?;
    let own = behaviour.stop.drain_timeout.as_ref().map(|timeout| timeout.value);
    Some(later(
        stop.since,
        own.or(is_given_up(situation, run).then(|| behaviour.update.parallel.timeout()))?,
    ))
}
