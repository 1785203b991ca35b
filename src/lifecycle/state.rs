//! An object's situation, as one value. It is a view of the stored record.

use crate::api::{Intent, JobState, Record, Run};
use crate::wire::{is_job_quota_refusal, mentions_job_quota};

#[derive(Clone, Copy, Debug)]
pub enum State<'a> {
    NoJob,
    /// A launch was sent, or was about to be, and its job has not been seen.
    LaunchInDoubt(&'a Intent),
    Starting(&'a Run),
    Running(&'a Run),
    /// A replacement or a graph check is under way. The job that it is to replace may have ended meanwhile.
    Replacing {
        new: &'a Run,
    },
    /// A Parallel rollout is under way. One of the two may have ended.
    Overlapping {
        old: &'a Run,
        new: &'a Run,
    },
    /// The job is on its way to this end.
    Stopping(&'a Run, End),
    Paused(&'a Run),
    /// The job is active in a state in which nothing can be done with it, such as one that Google adds later.
    Busy(&'a Run),
    Ended(&'a Run, End),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Succeeded,
    Failed,
    /// Dataflow never started it, as the project ran as many jobs as it may.
    OverQuota,
    OutOfTime,
    StoppedByUs,
    StoppedByOthers,
    /// Someone updated it into a job that is not this object's.
    ReplacedByOthers,
}

pub fn classify(record: &Record) -> State<'_> {
    if let Some(intent) = &record.intent {
        return State::LaunchInDoubt(intent);
    }
    if let (Some(old), Some(new)) = (&record.job, record.parallel_job()) {
        return State::Overlapping { old, new };
    }
    if let Some(new) = &record.candidate {
        return State::Replacing { new };
    }
    let Some(job) = &record.job else { return State::NoJob };
    match &job.state {
        state if state.is_terminal() => State::Ended(job, end_of(job)),
        state if state.is_stopping() || job.stop.is_some() => State::Stopping(job, end_of(job)),
        state if state.is_starting() => State::Starting(job),
        JobState::Running => State::Running(job),
        JobState::Pausing | JobState::Paused => State::Paused(job),
        _ => State::Busy(job),
    }
}

/// How a job has ended, or how one that is stopping will.
pub fn end_of(job: &Run) -> End {
    if job.state == JobState::Done {
        End::Succeeded
    } else if job.stop.is_some() {
        End::StoppedByUs
    } else if job.state == JobState::Updated {
        End::ReplacedByOthers
    } else if job.stopped_at_revision.is_some() {
        End::StoppedByOthers
    } else if job.out_of_time {
        End::OutOfTime
    } else if is_over_quota(job) {
        End::OverQuota
    } else {
        End::Failed
    }
}

/// A job can run and fail between two polls. So the words have to be Dataflow's own, unless the job never had a graph.
pub fn is_over_quota(run: &Run) -> bool {
    let cause = run.failure.as_deref().unwrap_or_default();
    !run.has_run() && (is_job_quota_refusal(cause) || (run.job_type.is_none() && mentions_job_quota(cause)))
}

/// Whether Dataflow has, or may have, started a job for the object.
pub fn has_launched(record: &Record) -> bool {
    record.intent.is_some() || record.runs().any(|run| !is_over_quota(run))
}
