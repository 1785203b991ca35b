//! About how a job ended.

use jiff::Timestamp;

use super::words::*;
use crate::api::Reason::*;
use crate::api::*;
use crate::lifecycle::state::{End, end_of};
use crate::lifecycle::step::ReadyCondition;
use crate::wire::{CallError, ErrorKind};

pub fn succeeded(job: &Run) -> ReadyCondition {
    ready(Succeeded, format!("Job {} is done. {RUN_AGAIN}", job.id))
}

pub fn stopped_by_others(job: &Run) -> ReadyCondition {
    ready(
        StoppedExternally,
        format!("{} {RUN_AGAIN} {}", how_it_ended(job), link(job)),
    )
}

pub fn out_of_time(job: &Run) -> ReadyCondition {
    let (id, link) = (&job.id, link(job));
    ready(
        DeadlineExceeded,
        format!("Job {id} ran past spec.batch.maxRuntime. Raise that, or change spec.runToken. {link}"),
    )
}

fn failed(job: &Run) -> String {
    format!(
        "Job {} failed: {}.",
        job.id,
        foreign(job.failure.as_deref().unwrap_or_default())
    )
}

/// For a job that has ended, or is about to.
pub fn how_it_ended(job: &Run) -> String {
    let (id, state) = (&job.id, &job.state);
    match end_of(job) {
        _ if job.failure.is_some() => failed(job),
        End::Succeeded => format!("Job {id} is done."),
        End::StoppedByUs => format!("Job {id} is {state}."),
        End::OutOfTime => format!("Job {id} ran past spec.batch.maxRuntime."),
        End::ReplacedByOthers => format!("Job {id} was replaced by one that is not this object's."),
        End::StoppedByOthers | End::Failed | End::OverQuota => {
            format!("Job {id} is {state}, and the operator did not ask for that.")
        }
    }
}

/// What became of the record's job, if it has ended in a way that nobody asked the operator for.
pub fn bad_end(record: &Record) -> Option<ReadyCondition> {
    let job = record.job.as_ref().filter(|job| !job.is_active())?;
    let reason = match end_of(job) {
        End::Succeeded | End::StoppedByUs => return None,
        // Its replacement is about to take its place in the record.
        End::ReplacedByOthers if job.stopped_at_revision.is_none() => return None,
        End::Failed | End::OverQuota => JobFailed,
        End::OutOfTime => DeadlineExceeded,
        End::StoppedByOthers | End::ReplacedByOthers => StoppedExternally,
    };
    Some(ready(reason, format!("{} {}", how_it_ended(job), link(job))))
}

pub fn failed_for_good(job: &Run, limit: u32) -> ReadyCondition {
    let tried = if limit == 0 {
        String::new()
    } else {
        format!(" It has used its {limit} restarts.")
    };
    let next = "Fix the cause, then change the spec or spec.runToken.";
    ready(JobFailed, format!("{}{tried} {next} {}", failed(job), link(job)))
}

pub fn restart_pending(job: &Run, number: u32, limit: u32, time: Timestamp) -> ReadyCondition {
    ready(
        RestartPending,
        format!(
            "{} Restart {number} of {limit} is at {time:.0}. {}",
            failed(job),
            link(job)
        ),
    )
}

pub fn messages_unreadable(error: &CallError) -> String {
    format!("its messages cannot be read ({})", foreign(&error.message))
}

pub fn no_successor_yet(job: &Run) -> CallError {
    CallError::new(
        ErrorKind::Doubt,
        format!("job {} was updated, but names no successor yet", job.id),
    )
}

/// For the history.
pub fn outcome(job: &Run) -> String {
    match (&job.failure, end_of(job)) {
        (Some(cause), _) => format!("Failed: {}.", foreign(cause)),
        _ if job.state == JobState::Updated => "Replaced by an update.".to_owned(),
        (_, End::Succeeded) => "Succeeded.".to_owned(),
        (_, End::StoppedByUs) if job.overlap != Overlap::default() && !job.overlap.is_committed => format!(
            "Given up, and {} by the operator.",
            job.state.to_string().to_lowercase()
        ),
        (_, End::StoppedByUs) => format!("{} by the operator.", job.state),
        (_, End::OutOfTime) => "Ran past spec.batch.maxRuntime.".to_owned(),
        _ => format!("{}, not by the operator.", job.state),
    }
}
