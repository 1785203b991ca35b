//! How often, and when, a job that has failed is launched again.

use std::time::Duration;

use jiff::Timestamp;

use super::inputs::{Inputs, later};
use crate::api::{JobType, Record, Restart, Run};

const DEFAULT_LIMIT: u32 = 3;
/// After running this long, a streaming job's failure is not held against the next one.
const HEALTHY_RUN: Duration = Duration::from_hours(1);

pub fn limit(inputs: &Inputs, record: &Record) -> u32 {
    let restart = &inputs.behaviour.restart;
    let is_streaming = match inputs.job_type(record.job.as_ref()) {
        Some(job_type) => job_type == JobType::Streaming,
        // A restart that failed in its launcher shows no type, but only a streaming job would have been restarted.
        None => record.failures > 1,
    };
    match restart.policy {
        Some(Restart::Never) => 0,
        None if !is_streaming => 0,
        Some(Restart::OnFailure) | None => restart.limit.map_or(DEFAULT_LIMIT, i32::unsigned_abs),
    }
}

/// When the record's ended job may be restarted.
pub fn time(inputs: &Inputs, record: &Record) -> Option<Timestamp> {
    Some(later(
        record.job.as_ref()?.ended_at?,
        inputs.timing.backoff(record.failures),
    ))
}

/// The number of failures in a row, once this job's is among them.
pub fn count_failure(failures: u32, job: &Run) -> u32 {
    let ran_long = job
        .running_since
        .zip(job.ended_at)
        .is_some_and(|(start, end)| later(start, HEALTHY_RUN) <= end);
    if job.job_type == Some(JobType::Streaming) && ran_long {
        1
    } else {
        failures.saturating_add(1)
    }
}
