//! What a job's end, its first run or an edit means for the rest of the record.

use crate::api::*;
use crate::lifecycle::change::{Change, change, rebase};
use crate::lifecycle::facts::Known;
use crate::lifecycle::inputs::DesiredJob;
use crate::lifecycle::state::{End, State, classify, is_over_quota};
use crate::lifecycle::{last_failure, restart};

/// Acts on the end of the record's job, unless the record `before` knew of it.
pub fn count_new_end(known: Known, before: &Record, record: &mut Record) {
    let was_counted = |job: &Run| {
        let mut earlier = before.job.iter().chain(before.previous_job.as_deref());
        earlier.any(|old| old.id == job.id && !old.is_active())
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
    record.needs_search = true;
    // After a restore, the record may be from before the job ran, and labels do not say whether it did.
    let may_have_run = job.has_run() || inputs.is_restored(before) || job.origin == JobOrigin::Found;
    if let (Some(job), Some(spec)) = (&mut record.job, inputs.spec.as_written())
        && may_have_run
        && job.job_type == Some(JobType::Streaming)
    {
        note_waiting_change(job, spec, inputs.behaviour.update.strategy);
    }
    if let (Some(job), Some(Turn::Waiting { .. })) = (&mut record.job, &record.turn) {
        job.ended_waiting_with = Some(inputs.spec.revision().to_owned());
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

/// An edit from before a streaming job's end asked for what it cost then, and not for a new job.
fn note_waiting_change(job: &mut Run, spec: &DesiredJob, strategy: UpdateStrategy) {
    match change(&job.attempt, spec) {
        Change::Recreate(_) => job.holds_change = strategy.forbids_recreate(),
        Change::Scale => job.attempt.fingerprints.scale.clone_from(&spec.fingerprints.scale),
        Change::Update | Change::None => {}
    }
}

pub fn forget_what_edits_undo(known: Known, record: &mut Record) {
    if known.inputs.behaviour.desired_state == DesiredState::Stopped {
        record.last_failure = None;
        // Going from Stopped to Running starts a streaming job afresh, however it had ended.
        if let Some(job) = record
            .job
            .as_mut()
            .filter(|job| !job.is_active() && known.inputs.job_type(Some(job)) != Some(JobType::Batch))
        {
            job.stop.get_or_insert(StopRequest {
                since: known.now,
                ..StopRequest::default()
            });
        }
    }
    let Some(spec) = known.inputs.spec.valid() else { return };
    let job = record.job.as_ref();
    record.last_failure = record
        .last_failure
        .take()
        .filter(|failure| last_failure::still_applies(failure, job, spec));
    if let Some(job) = &mut record.job {
        rebase(&mut job.attempt, spec);
        // The fingerprint is a digest, so the bounds behind it can be known only while the spec still has them.
        if job.is_active() && job.attempt.fingerprints.scale == spec.fingerprints.scale {
            job.bounds = job.bounds.or(&spec.own_bounds);
        }
        job.holds_change = job.holds_change && matches!(change(&job.attempt, spec), Change::Recreate(_));
    }
    fill_in_past_specs(record, spec);
    // The count starts afresh with an edit's launch. If that came to nothing, the job's own failure is the first.
    if record.last_failure.is_none() && matches!(classify(record), State::Ended(_, End::Failed)) {
        record.failures = record.failures.max(1);
    }
}

/// The first release stored only a revision. While that is still the spec's, its parts are the spec's too.
fn fill_in_past_specs(record: &mut Record, spec: &DesiredJob) {
    if let Some(failure) = record.last_failure.as_mut().filter(|failure| failure.tried.is_none()) {
        let launch_timeout_seconds = spec.launch_timeout.map(|timeout| timeout.as_secs());
        failure.tried = Some(Box::new(PastSpec {
            launch_timeout_seconds,
            ..*spec.to_past_spec()
        }));
    }
    if let Some(job) = record
        .job
        .as_mut()
        .filter(|job| job.stopped_at_revision.as_ref() == Some(&spec.revision))
    {
        job.stopped_at_spec.get_or_insert_with(|| spec.to_past_spec());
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
