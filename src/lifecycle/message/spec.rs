//! About the spec, and what holds it back.

use super::ends::how_it_ended;
use super::words::*;
use crate::api::Reason::*;
use crate::api::*;
use crate::lifecycle::change::Obstacle;
use crate::lifecycle::inputs::Refusal;
use crate::lifecycle::step::ReadyCondition;
use crate::text::cut;

pub fn refused(refusal: &Refusal) -> ReadyCondition {
    match refusal.errors {
        0 | 1 => ready(refusal.reason, &refusal.first_error),
        count => {
            let first = cut(&refusal.first_error, 1500);
            ready(
                refusal.reason,
                format!("{first} (and {} more among the findings)", count - 1),
            )
        }
    }
}

pub fn recreate_required(job: &Run, obstacle: Obstacle) -> ReadyCondition {
    let why = match obstacle {
        Obstacle::Address => "an update cannot change a job's project, region or name",
        Obstacle::DefaultAddress => "the job is in another project or region than the defaults now give",
        Obstacle::DirectRunner => "the Direct runner has no updates",
        Obstacle::JobType => "an update cannot turn a streaming job into a batch job",
        Obstacle::FixedSetting => {
            "an update cannot change Streaming Engine, Prime, the runner, network, worker zone, disks or KMS key"
        }
    };
    let next = "Revert it, or set spec.update.strategy to UpdateOrRecreate or Parallel";
    let message = if job.is_active() {
        format!("The job runs on without the change, since {why}. {next}, which loses the job's state.")
    } else {
        format!(
            "Nothing runs, and the change is still held, since {why}. {next}. {}",
            how_it_ended(job)
        )
    };
    ready(RecreateRequired, message)
}

pub fn last_failure(failure: &LastFailure, job: Option<&Run>) -> ReadyCondition {
    match job.filter(|job| !job.is_active() && failure.reason == UpdateFailed) {
        Some(job) => ready(
            failure.reason,
            format!("Nothing runs. {} {}", how_it_ended(job), failure.message),
        ),
        None => ready(failure.reason, &failure.message),
    }
}

pub fn record_unreadable(cause: &str) -> ReadyCondition {
    let next = "Run the release that wrote it, or a later one. To go on without it, remove status.record";
    ready(
        StatusUnreadable,
        format!(
            "status.record cannot be read ({}), so nothing is done. {next}.",
            foreign(cause)
        ),
    )
}

pub fn too_late(deadline: jiff::Timestamp) -> ReadyCondition {
    ready(
        DeadlineExceeded,
        format!("This run had to launch by {deadline}, its schedule's startingDeadline, and did not."),
    )
}
