//! Whether a step that has a cause may be taken. Every launch, update and recreate passes through here.

use super::change::{Change, change};
use super::inputs::DesiredJob;
use super::state::has_launched;
use super::step::{ReadyCondition, Situation, Step};
use super::{last_failure, message, restart};
use crate::api::{Cause, Reason, Run, UpdateStrategy};

/// The step, or a wait that says what forbids it.
pub fn check(step: Step, situation: Situation, spec: &DesiredJob) -> Step {
    let last_failure = || last_failure::objection(situation, spec);
    // A failed update forbids that update, and anything else that would bring the same release in its place.
    let failed_launch = || last_failure().filter(|failure| failure.reason != Reason::UpdateFailed);
    // A fresh job is the way out of a failed update, if the strategy asks for one at every change.
    let was_parallel = situation
        .record
        .last_failure
        .as_ref()
        .is_some_and(|failure| failure.was_parallel);
    let before_recreate = || match situation.inputs.behaviour.update.strategy {
        UpdateStrategy::Recreate => failed_launch(),
        UpdateStrategy::Parallel if !was_parallel => failed_launch(),
        UpdateStrategy::Parallel | UpdateStrategy::Update | UpdateStrategy::UpdateOrRecreate => last_failure(),
    };
    let job = situation.record.job.as_ref();
    let objection = match &step {
        Step::Launch(Cause::DesiredState | Cause::QuotaWait | Cause::Rollback) => {
            failed_launch().or_else(|| is_too_late(situation))
        }
        // The last launch was a person's, which came to nothing and started the count afresh.
        Step::Launch(Cause::Restart) if situation.record.failures == 0 && failed_launch().is_some() => failed_launch(),
        Step::Launch(Cause::Restart) => job
            .and_then(|job| restart_forbidden(situation, job))
            .or_else(failed_launch),
        Step::Launch(Cause::Edit | Cause::Request) => job
            .and_then(|job| change_is_held(situation, job, spec))
            .or_else(before_recreate),
        Step::Stop(..) | Step::StartParallel => before_recreate(),
        Step::Update | Step::CheckGraph | Step::Scale => last_failure(),
        Step::Wait(_) | Step::Adopt | Step::RollBack(_) | Step::RemoveLauncher(_) | Step::Release => None,
    };
    objection.map_or(step, Step::Wait)
}

/// The schedule deletes such a run. After an outage, this keeps it from launching first.
fn is_too_late(
    Situation {
        inputs, record, now, ..
    }: Situation,
) -> Option<ReadyCondition> {
    let deadline = inputs.launch_by.filter(|deadline| *deadline < now)?;
    (!has_launched(record) && record.open_request().is_none()).then(|| message::too_late(deadline))
}

/// A job's end is no permission for a change that the strategy held back while it ran.
fn change_is_held(situation: Situation, job: &Run, spec: &DesiredJob) -> Option<ReadyCondition> {
    let is_held = job.holds_change && situation.inputs.behaviour.update.strategy.forbids_recreate();
    match change(&job.attempt, spec) {
        Change::Recreate(obstacle) if is_held => Some(message::recreate_required(job, obstacle)),
        _ => None,
    }
}

fn restart_forbidden(situation: Situation, job: &Run) -> Option<ReadyCondition> {
    let (inputs, record) = (situation.inputs, situation.record);
    let limit = restart::limit(inputs, record);
    if record.failures > limit || limit == 0 {
        return Some(message::failed_for_good(job, limit));
    }
    let time = restart::time(inputs, record).filter(|time| *time > situation.now)?;
    Some(message::restart_pending(job, record.failures, limit, time))
}
