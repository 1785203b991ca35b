//! What a job's end, its first run or an edit means for the rest of the record.

use crate::api::*;
use crate::lifecycle::change::{Change, change, rebase};
use crate::lifecycle::facts::Known;
use crate::lifecycle::state::is_over_quota;
use crate::lifecycle::{last_failure, restart};

/// Acts on the end of the record's job, unless the record `before` knew of it.
pub fn count_new_end(known: Known, before: &Record, record: &mut Record) {
    let was_counted = |job: &Run| {
        before
            .job
            .as_ref()
            .is_some_and(|old| old.id == job.id && !old.is_active())
    };
    let Some(job) = record
        .job
        .as_ref()
        .filter(|job| !job.is_active() && !was_counted(job))
        .cloned()
    else {
        return;
    };
    let inputs = known.inputs;
    // Status may have missed a later launch, so the end of a job is checked against the list once.
    // Another UID stays, as the sign of a restore.
    if record.searched_for.as_ref() == Some(&inputs.uid) {
        record.searched_for = None;
    }
    // Bounds that were refused are no reason to keep a job down. A failed replacement is.
    let waiting_change = inputs.spec.valid().map(|spec| change(&job.attempt, spec));
    if matches!(waiting_change, Some(Change::None | Change::Scale))
        && record
            .last_failure
            .as_ref()
            .is_some_and(|failure| failure.reason == Reason::UpdateFailed)
    {
        record.last_failure = None;
    }
    match &job.failure {
        Some(cause) if is_over_quota(&job) => {
            last_failure::retry_later(
                record,
                &job.attempt,
                Reason::WaitingForQuota,
                cause,
                inputs.timing,
                known.now,
            );
        }
        Some(_) => record.failures = restart::count_failure(record.failures, &job),
        None => {}
    }
}

pub fn forget_what_edits_undo(known: Known, record: &mut Record) {
    if known.inputs.behaviour.desired_state == DesiredState::Stopped {
        record.last_failure = None;
        // Going from Stopped to Running starts a streaming job afresh, however it had ended.
        if let Some(job) = record
            .job
            .as_mut()
            .filter(|job| !job.is_active() && job.job_type != Some(JobType::Batch))
        {
            job.stop.get_or_insert(StopRequest {
                since: known.now,
                ..StopRequest::default()
            });
        }
    }
    let Some(spec) = known.inputs.spec.valid() else { return };
    if record
        .last_failure
        .as_ref()
        .is_some_and(|failure| failure.revision != spec.revision)
    {
        record.last_failure = None;
    }
    if let Some(job) = &mut record.job {
        rebase(&mut job.attempt, spec);
    }
}

/// Once a job has run, its mappings and snapshot count as used, and the refusals before it no longer count.
pub fn note_success(record: &mut Record) {
    let Some(job) = record.job.as_ref().filter(|job| job.has_run()) else {
        return;
    };
    record.used.clone_from(&job.attempt.uses);
    if record.last_failure.is_none() && record.candidate.is_none() {
        record.refusals = 0;
    }
}
