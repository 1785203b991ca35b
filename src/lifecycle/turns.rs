//! A policy's `rollout.maxConcurrent`: when a turn, or the wait for one, is over.

use super::change::Cost;
use super::hold::Hold;
use super::record::{Tenure, Turn};
use super::revision::Revision;
use super::state::{State, classify};
use super::step::StepContext;
use crate::api::JobType;

/// The turn that the object should have after this decision.
pub fn next(context: StepContext, hold: &Hold) -> Option<Turn> {
    let StepContext { inputs, record, .. } = context;
    let joins_queue = matches!(hold, Hold::Turn { .. }).then_some(Turn::Waiting {
        since: context.now,
        is_ready: true,
    });
    let turn = record.turn().clone().or(joins_queue)?;
    let is_moving = matches!(record.tenure(), Tenure::Offered { .. });
    // The operator's own `--paused` is not about this rollout, and frees nothing.
    let is_given_up = inputs.is_paused || inputs.is_dry_run() || (inputs.wants_no_job() && !is_moving);
    if is_given_up || inputs.safeguards.max_concurrent.is_none() {
        return None;
    }
    let (Some(spec), Some(job)) = (context.targets.fresh.valid(), record.job()) else {
        return Some(waiting_if(turn, false));
    };
    let has_change = Cost::of(job, context.targets, spec, false).needs_another_job();
    let is_over = match &turn {
        Turn::Waiting { .. } => !has_change,
        // A rollout that has failed keeps its turn, so that a bad edit of many jobs goes no further.
        Turn::Held { from } => job.job_type == Some(JobType::Batch) || (!has_change && has_finished(context, from)),
    };
    (!is_over).then(|| waiting_if(turn, matches!(hold, Hold::Turn { .. })))
}

fn waiting_if(turn: Turn, is_ready: bool) -> Turn {
    match turn {
        Turn::Waiting { since, .. } => Turn::Waiting { since, is_ready },
        held => held,
    }
}

fn has_finished(StepContext { inputs, record, .. }: StepContext, from: &Option<Revision>) -> bool {
    let state = classify(record);
    let is_under_way = record.intent().is_some() || record.new_job().is_some() || record.is_rolled_back();
    let Some(job) = record.job().filter(|job| !is_under_way && job.stop.is_none()) else {
        return false;
    };
    let runs = &job.attempt.revision;
    let is_same = |other: &Revision| {
        let changes = other.changes_to(runs);
        !changes.is_release() && (!changes.scale || runs.bounds_in_flight.is_some())
    };
    let has_to_prove_itself = inputs.behaviour.update.rolls_back() || inputs.behaviour.health.is_set();
    let is_good = !has_to_prove_itself || record.rollback().last_good().is_some_and(is_same);
    from.as_ref().is_some_and(is_same) || (is_good && matches!(state, State::Running(_)))
}
