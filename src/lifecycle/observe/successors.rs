//! One job taking over from another: a replacement of ours, or an update that someone made by hand.

use super::observed::Observed;
use super::overlap::{self, Outcome};
use super::runs;
use crate::api::*;
use crate::lifecycle::facts::{Halt, Known};
use crate::lifecycle::inputs::later;
use crate::lifecycle::labels::{self, Ownership};
use crate::lifecycle::state::is_over_quota;
use crate::lifecycle::{last_failure, message};

/// A job that ends UPDATED lives on in another, whoever asked for that.
pub fn follow(known: Known, observed: &mut Observed) -> Result<(), Halt> {
    let is_replaced = |job: &&Run| job.state == JobState::Updated && job.stopped_at_revision.is_none();
    while let Some(mut old) = observed.record.job.as_ref().filter(is_replaced).cloned() {
        let may_be_named_later = known.now < later(old.ended_at.unwrap_or(known.now), known.inputs.timing.grace);
        let successor = match &known.facts.job(old.address(), &old.id)?.replaced_by_job_id {
            Some(id) if !observed.past_runs.iter().any(|run| run.id == *id) => successor(known, observed, &old, id)?,
            _ if observed.record.candidate.is_some() => return Ok(()),
            _ if may_be_named_later => return Err(Halt::Failed(message::no_successor_yet(&old))),
            _ => None,
        };
        match successor {
            Some(successor) => promote(known, observed, successor),
            None => {
                old.stop = None;
                runs::note_stop_by_others(known.inputs, &mut old);
                observed.record.job = Some(old);
            }
        }
    }
    Ok(())
}

/// `None` if the successor is another owner's.
fn successor(known: Known, observed: &mut Observed, old: &Run, id: &str) -> Result<Option<Run>, Halt> {
    let job = known.facts.job(old.address(), id)?;
    let candidate = observed.record.candidate.take_if(|candidate| candidate.id == id);
    // A graph check never takes over, so this job was only mistaken for one.
    if let Some(candidate) = candidate.filter(|candidate| candidate.attempt.purpose != Purpose::Check) {
        return runs::with_state(known, candidate, job).map(Some);
    }
    match labels::ownership(job, &known.inputs.owner) {
        Ownership::Theirs if !labels::is_inherited(job, old) => Ok(None),
        // Someone who updates the job by hand may copy its labels, but would not count up.
        Ownership::Ours | Ownership::Theirs if labels::read(job, old.address()).number > old.attempt.number => {
            runs::found(known, &observed.record, job, old.address()).map(Some)
        }
        _ => {
            let attempt = Attempt {
                source: None,
                ..old.attempt.clone()
            };
            let run = runs::run_of(known, job, attempt, JobOrigin::UpdatedExternally)?;
            Ok(Some(Run {
                former_owner: old.former_owner.clone(),
                ..run
            }))
        }
    }
}

fn promote(known: Known, observed: &mut Observed, mut successor: Run) {
    let old = observed.record.job.take();
    // A replacement inherits the bounds that were set in flight on the job before it.
    let inherits_bounds = old.as_ref().is_some_and(|old| old.needs_scaling || old.was_scaled);
    if successor.origin != JobOrigin::UpdatedExternally {
        successor.needs_scaling |= inherits_bounds;
        observed.record.last_failure = None;
    }
    successor.was_scaled |= inherits_bounds;
    if let Some(old) = old
        .as_ref()
        .filter(|_| inherits_bounds || successor.origin == JobOrigin::UpdatedExternally)
    {
        successor.bounds = successor.bounds.or(&old.bounds);
    }
    successor.running_since.get_or_insert(known.now);
    observed.past_runs.extend(old);
    if successor.origin == JobOrigin::UpdatedExternally {
        observed.record.job = Some(successor);
    } else {
        observed.track(successor);
    }
}

/// Takes a replacement or a graph check out of the record once it has taken over or ended.
pub fn settle_candidate(known: Known, observed: &mut Observed) {
    let record = &mut observed.record;
    let Some(candidate) = record.candidate.take() else {
        return;
    };
    let is_check = candidate.attempt.purpose == Purpose::Check;
    let outcome = match candidate.attempt.purpose {
        Purpose::Parallel => overlap::outcome(record.job.as_ref(), &candidate),
        _ if !is_check && candidate.has_run() && !record.job.as_ref().is_some_and(Run::is_active) => {
            return promote(known, observed, candidate);
        }
        _ if candidate.is_active() => Outcome::UnderWay,
        _ => Outcome::CameToNothing,
    };
    match outcome {
        Outcome::UnderWay => return record.candidate = Some(candidate),
        Outcome::TakesOver => {
            record.last_failure = None;
            if candidate.state.is_starting() {
                record.previous_job = record.job.clone().map(Box::new);
            }
            return observed.past_runs.extend(record.job.replace(Run {
                overlap: Overlap::default(),
                ..candidate
            }));
        }
        Outcome::CameToNothing => {}
    }
    let attempt = &candidate.attempt;
    match &candidate.failure {
        _ if is_check && candidate.state == JobState::Done => record.checked_revision = Some(attempt.revision.clone()),
        _ if candidate.stop.is_some() => {}
        Some(cause) if is_over_quota(&candidate) => {
            last_failure::retry_later(
                record,
                attempt,
                Reason::WaitingForQuota,
                cause,
                known.inputs.timing,
                known.now,
            );
        }
        _ => last_failure::block(
            record,
            attempt,
            Reason::UpdateFailed,
            &message::candidate_ended(&candidate),
        ),
    }
    observed.past_runs.push(candidate);
}
