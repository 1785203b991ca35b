//! A policy's `rollout.maxConcurrent`: who may replace a job now, and when a turn is over.

use super::change::needs_another_job;
use super::facts::{Halt, Known};
use super::fingerprint::{release_digest, spec_digest};
use super::inputs::Inputs;
use super::message;
use super::state::{State, classify};
use super::step::{Step, StopCause};
use crate::api::{JobType, Reason, Record, Turn};

/// The step, or a wait for the object's turn. A rollback and a person's request never wait.
pub fn admit(known: Known, record: &mut Record, step: Step) -> Result<Step, Halt> {
    let is_replacement = matches!(
        step,
        Step::Update | Step::CheckGraph | Step::StartParallel | Step::Stop(.., StopCause::Recreate)
    );
    let is_urgent = known.inputs.runs_last_good() || record.open_request().is_some();
    let (Some(limit), State::Running(job)) = (
        known.inputs.max_concurrent.filter(|_| is_replacement && !is_urgent),
        classify(record),
    ) else {
        return Ok(step);
    };
    let since = match record.turn {
        Some(Turn::Held { .. }) => return Ok(step),
        Some(Turn::Waiting { since }) => since,
        None => known.now,
    };
    let ahead = known.facts.ahead_in_queue(limit, since)?;
    if ahead.is_empty() {
        record.turn = Some(Turn::Held {
            from: release_digest(&job.attempt.fingerprints),
        });
        return Ok(step);
    }
    record.turn = Some(Turn::Waiting { since });
    Ok(Step::Wait(message::waiting_for_turn(limit, ahead)))
}

/// Ends a turn, or a wait, that is over. `reason` is what the object reports.
pub fn release(inputs: &Inputs, record: &mut Record, reason: Reason) {
    let is_over = match &record.turn {
        None => false,
        Some(_) if inputs.read_only.is_some() || inputs.wants_no_job() => true,
        Some(Turn::Waiting { .. }) => ![
            Reason::WaitingForTurn,
            Reason::DataflowUnreachable,
            Reason::PermissionDenied,
        ]
        .contains(&reason),
        Some(Turn::Held { from }) => has_finished(inputs, record, from),
    };
    if is_over {
        record.turn = None;
        if !inputs.behaviour.update.rolls_back() && inputs.read_only.is_none() {
            record.forget_good_spec();
        }
    }
}

/// A rollout that has failed keeps its turn, so that a bad edit of many jobs goes no further.
fn has_finished(inputs: &Inputs, record: &Record, from: &str) -> bool {
    let (Some(spec), Some(job)) = (inputs.spec.valid(), &record.job) else {
        return false;
    };
    if inputs.max_concurrent.is_none() || job.job_type == Some(JobType::Batch) {
        return true;
    }
    let is_under_way = record.intent.is_some() || record.candidate.is_some() || job.stop.is_some();
    if is_under_way || record.rolled_back.is_some() || needs_another_job(&job.attempt, spec) {
        return false;
    }
    let has_to_prove_itself = inputs.behaviour.update.rolls_back() || inputs.behaviour.health.is_set();
    let is_good = !has_to_prove_itself || record.good_spec == Some(spec_digest(&job.attempt.fingerprints));
    let is_reverted = release_digest(&job.attempt.fingerprints) == from;
    is_reverted || (is_good && matches!(classify(record), State::Running(_)))
}
