//! What the finished jobs of a name say about the present: a batch run that is done, an end that status missed, an
//! update that failed, or a successor that someone made by hand.

use super::observed::Observed;
use super::{claims, runs};
use crate::api::*;
use crate::lifecycle::facts::{Halt, Known};
use crate::lifecycle::labels::{self, Ownership};
use crate::wire::Job;

/// How many finished jobs of one name are opened in search of one of ours. Each costs a call.
const MOST_TO_OPEN: usize = 20;

/// `ids` are the unrecorded finished jobs, newest first.
pub fn search(
    known: Known,
    observed: &mut Observed,
    address: &JobAddress,
    ids: &[&str],
    highest_recorded: u32,
) -> Result<(), Halt> {
    let mut last_try = None;
    for id in ids.iter().take(MOST_TO_OPEN) {
        let job = known.facts.job(address, id)?;
        if !claims::has_our_label(known, &observed.record, job, address)? {
            continue;
        }
        let (attempt, record) = (labels::read(job, address), &mut observed.record);
        record.attempt = record.attempt.max(attempt.number);
        record.last_request = record.last_request.max(attempt.request);
        if outlives_new_job(known, record, job, &attempt)? {
            let old = runs::found(known, record, job, address)?;
            let displaced = record.job.replace(old);
            match record.candidate {
                Some(_) => observed.past_runs.extend(displaced),
                None => record.candidate = displaced,
            }
            break;
        }
        if record
            .job
            .as_ref()
            .is_some_and(|recorded| !outranks(job, &attempt, recorded))
        {
            // The old job of a rollout may stand behind an update that came to nothing.
            let is_mere_try = !attempt.purpose.is_fresh() && job.state != JobState::Updated;
            let has_new_job = record.runs().any(|run| run.attempt.purpose == Purpose::Parallel);
            if is_mere_try && has_new_job && known.inputs.is_restored(record) {
                continue;
            }
            break;
        }
        // The record has seen how this rollout ended.
        let is_settled = attempt.purpose != Purpose::Launch
            && attempt.number <= highest_recorded
            && !known.inputs.is_restored(record);
        if (is_settled && record.job.is_some()) || !has_taken_over(known, record, job, &attempt, ids)? {
            last_try.get_or_insert((job, attempt));
            continue;
        }
        if matters(known, observed, job, address)? && !claims::is_taken(known, &observed.record, job, address)? {
            let run = runs::found(known, &observed.record, job, address)?;
            let displaced = observed.record.job.replace(run);
            observed.past_runs.extend(displaced);
        }
        break;
    }
    match last_try {
        Some((job, attempt)) if attempt.number > highest_recorded => {
            note_missed_try(known, &mut observed.record, job, &attempt)
        }
        _ => Ok(()),
    }
}

/// Makes a replacement that status has missed the candidate, so that its end is dealt with like any other's.
fn note_missed_try(known: Known, record: &mut Record, job: &Job, attempt: &Attempt) -> Result<(), Halt> {
    let Some(old) = &record.job else { return Ok(()) };
    let has_bearing = job.state == JobState::Failed || attempt.purpose == Purpose::Parallel;
    let is_latest = record
        .candidate
        .as_ref()
        .is_none_or(|other| !other.is_active() && other.attempt.number < attempt.number);
    if !has_bearing || !is_latest {
        return Ok(());
    }
    // Once the operator has stopped a job, what was tried beside it holds nothing back. But it may still have to be stopped.
    let was_stopped_since = !old.is_active() && old.stop.is_some() && old.origin != JobOrigin::Found;
    if !was_stopped_since || !known.facts.last_successor(&attempt.address, job)?.state.is_terminal() {
        record.candidate = Some(runs::found(known, record, job, &attempt.address)?);
    }
    Ok(())
}

/// Whether this is the old job of a rollout, of which the search has found only the new. It may live on in a job that
/// has no labels, or have ended after the new one was given up.
fn outlives_new_job(known: Known, record: &Record, job: &Job, attempt: &Attempt) -> Result<bool, Halt> {
    let is_new_job = |run: &&Run| run.attempt.purpose == Purpose::Parallel && run.attempt.number > attempt.number;
    let is_alone = record.runs().rev().skip(1).all(|run| !run.is_active());
    let Some(new) = record
        .runs()
        .next_back()
        .filter(is_new_job)
        .filter(|_| is_alone && known.inputs.is_restored(record))
    else {
        return Ok(false);
    };
    let last = known.facts.last_successor(&attempt.address, job)?;
    Ok(if last.state.is_terminal() {
        new.state != JobState::Updated && new.ended_at.is_some() && new.ended_at < last.current_state_time
    } else {
        labels::ownership(last, &known.inputs.owner) == Ownership::Nobodys
    })
}

/// Whether a finished job of ours says more about the present than the recorded one does.
fn outranks(job: &Job, attempt: &Attempt, recorded: &Run) -> bool {
    // Attempts are counted afresh when all memory of an address is lost, so their numbers are second best.
    let is_later = job
        .create_time
        .map_or(attempt.number > recorded.attempt.number, |time| time > recorded.since);
    // An update by hand makes a newer job, but does not undo what the operator tried before it.
    let is_later_try = recorded.origin == JobOrigin::UpdatedExternally
        && (recorded.is_active() || attempt.purpose == Purpose::Parallel)
        && attempt.number > recorded.attempt.number;
    // A recorded job that never ran may be a guess, which a labelled success of the same attempt corrects.
    is_later
        || is_later_try
        || (!recorded.has_run() && job.state == JobState::Done && attempt.number >= recorded.attempt.number)
}

/// Whether the job has been the object's job, and not only a graph check or a replacement that came to nothing.
fn has_taken_over(known: Known, record: &Record, job: &Job, attempt: &Attempt, listed: &[&str]) -> Result<bool, Halt> {
    match (attempt.purpose, &job.replace_job_id) {
        (Purpose::Launch, _) => Ok(true),
        (Purpose::Check, _) => Ok(false),
        // One that ended before the old job did was given up, or failed.
        (Purpose::Parallel, _) => match &record.job {
            None => Ok(true),
            Some(old) if old.state == JobState::Updated => {
                let last = known
                    .facts
                    .last_successor(old.address(), known.facts.job(old.address(), &old.id)?)?;
                Ok(last.state.is_terminal() && last.current_state_time < job.current_state_time)
            }
            Some(old) => Ok(old.ended_at.is_some() && old.ended_at < job.current_state_time),
        },
        (Purpose::Update, _) if job.state.implies_running() => Ok(true),
        (Purpose::Update, _) if has_active_job(record) => Ok(false),
        (Purpose::Update, None) => Ok(true),
        (Purpose::Update, Some(id))
            if record
                .job
                .as_ref()
                .is_some_and(|old| old.id == *id && old.state != JobState::Updated) =>
        {
            Ok(false)
        }
        (Purpose::Update, Some(id)) => {
            let old = match listed.contains(&id.as_str()) {
                true => Some(known.facts.job(&attempt.address, id)?),
                false => known.facts.job_if_known(&attempt.address, id)?,
            };
            let is_replaced = |old: &Job| {
                old.state == JobState::Updated && old.replaced_by_job_id.as_ref().is_none_or(|by| *by == job.id)
            };
            Ok(old.is_none_or(is_replaced))
        }
    }
}

fn has_active_job(record: &Record) -> bool {
    record.job.as_ref().is_some_and(Run::is_active)
        || record
            .active_runs()
            .any(|run| run.has_run() && run.attempt.purpose != Purpose::Check)
}

fn matters(known: Known, observed: &Observed, job: &Job, address: &JobAddress) -> Result<bool, Halt> {
    if has_active_job(&observed.record) {
        return Ok(false);
    }
    // A job that was updated by hand has no labels, but its predecessor has.
    let last = known.facts.last_successor(address, job)?;
    let is_unlabelled = |ownership| matches!(ownership, Ownership::Nobodys | Ownership::TooEarly);
    let may_run_on = match last.state {
        JobState::Updated => observed
            .foreign_jobs
            .iter()
            .any(|foreign| is_unlabelled(foreign.ownership)),
        _ => !last.state.is_terminal() && is_unlabelled(labels::ownership(last, &known.inputs.owner)),
    };
    Ok(may_run_on
        || job.job_type == Some(JobType::Batch)
        || observed.record.candidate.is_some()
        || runs::is_this_objects(known.inputs, &observed.record, last))
}
