//! Whether a step that has a cause may be taken. Every launch, update and recreate passes through here.

use super::inputs::DesiredJob;
use super::step::{Cause, ReadyCondition, Situation, Step};
use super::{last_failure, message, restart};
use crate::api::Run;

/// The step, or a wait that says what forbids it.
pub fn check(step: Step, situation: Situation, spec: &DesiredJob) -> Step {
    let objection = match (&step, &situation.record.job) {
        (Step::Wait(_), _) => None,
        (Step::Launch(Cause::Restart), Some(job)) => {
            restart_forbidden(situation, job).or_else(|| last_failure::objection(situation, spec))
        }
        _ => last_failure::objection(situation, spec),
    };
    objection.map_or(step, Step::Wait)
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
