//! The messages of the `Healthy` condition.

use humantime::format_duration;

use super::words::*;
use crate::api::Metric;
use crate::lifecycle::health::Judgement;
use crate::lifecycle::record::Job;
use crate::wire::{CallError, ErrorKind};

pub const NO_READINGS: &str = "There are no readings. They come only for a running job, and up to seven minutes late.";

/// Its name, and the field of its limit.
fn names(metric: Metric) -> (&'static str, &'static str) {
    match metric {
        Metric::WatermarkAge => ("watermark age", "spec.health.maxWatermarkAge"),
        Metric::SystemLag => ("system lag", "spec.health.maxSystemLag"),
        Metric::BacklogTime => ("backlog time", "spec.health.maxBacklogTime"),
    }
}

pub fn health(job: &Job, judgement: Judgement, latest_error: Option<&str>) -> String {
    let id = &job.id;
    match judgement {
        Judgement::Within => format!("Job {id} is within its limits."),
        Judgement::NoData(metric) => format!(
            "Job {id} has no reading of its {} from the last ten minutes. The first can be seven minutes late.",
            names(metric).0
        ),
        Judgement::NeverWithin(metric) => format!(
            "The {} of job {id} has been over its limit since the first reading, but not yet for spec.health.for.",
            names(metric).0
        ),
        Judgement::Over { metric, reading, limit } => {
            let ((name, field), reading, limit) = (names(metric), format_duration(reading), format_duration(limit));
            let error = latest_error
                .map(|error| format!(" Its latest error: {}.", foreign(error)))
                .unwrap_or_default();
            format!(
                "The {name} of job {id} reached {reading}, and {field} is {limit}.{error} {}",
                link(job)
            )
        }
    }
}

pub fn monitoring_unreachable(error: &CallError) -> String {
    let next = match error.kind {
        ErrorKind::Denied => "The identity that runs the job needs roles/monitoring.viewer, and the project that API",
        _ => "The operator keeps trying",
    };
    format!(
        "Cannot ask Cloud Monitoring: {}. {next}. The job is left as it is.",
        foreign(&error.message)
    )
}
