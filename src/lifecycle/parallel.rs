//! A Parallel rollout: the new job runs beside the old, until one of the two is stopped.

use super::change::needs_another_job;
use super::inputs::DesiredJob;
use super::step::{Role, Situation, Step, StopCause};
use super::{last_failure, message, stopping};
use crate::api::{JobState, Run};

pub fn next_step(situation: Situation, old: &Run, new: &Run, spec: &DesiredJob) -> Step {
    let give_up = reason_to_give_up(situation, old, new, spec);
    let stop_new = |cause| match stopping::stop(situation, Role::Candidate, new, cause) {
        // A drain can take an hour, and the failure should not wait for it.
        Step::Wait(ready) => Step::Wait(last_failure::objection(situation, spec).unwrap_or(ready)),
        step => step,
    };
    let stop_old = || stopping::stop(situation, Role::Job, old, StopCause::Handover);
    let is_handing_over = old.stop.is_some() && stopping::has_effect(old);
    let may_hand_over = new.overlap.is_committed && new.state == JobState::Running && !old.state.is_stopping();

    if new.is_active() && new.stop.is_some() {
        match give_up {
            Some(cause) => stop_new(cause),
            None if stopping::has_effect(new) => stop_new(StopCause::Outdated),
            None => Step::Wait(message::stop_in_doubt(new)),
        }
    } else if let Some(cause) = give_up.filter(|_| !new.state.is_stopping()) {
        stop_new(cause)
    } else if is_handing_over || may_hand_over {
        stop_old()
    } else {
        Step::Wait(message::overlapping(situation.inputs, old, new))
    }
}

/// Never past the point of no return, and never if the old job is on its way out: that would leave nothing running.
fn reason_to_give_up(situation: Situation, old: &Run, new: &Run, spec: &DesiredJob) -> Option<StopCause> {
    let timeout = situation.inputs.behaviour.update.parallel.timeout();
    if new.overlap.is_committed || !old.is_active() || old.state.is_stopping() || old.stop.is_some() {
        None
    } else if needs_another_job(&new.attempt, spec) {
        Some(StopCause::Outdated)
    } else {
        (new.overlap.since_launch.counted >= timeout).then_some(StopCause::TimedOut)
    }
}
