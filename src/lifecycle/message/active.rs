//! About a job that starts, runs or stops.

use super::words::*;
use crate::api::Reason::*;
use crate::api::*;
use crate::lifecycle::facts::Launcher;
use crate::lifecycle::step::{ReadyCondition, StopCause};
use crate::wire::CallError;

pub fn starting(job: &Run) -> ReadyCondition {
    let state = if job.state == JobState::Unknown {
        &JobState::Queued
    } else {
        &job.state
    };
    ready(Launching, format!("Job {} is {state}.", job.id))
}

pub fn running(job: &Run) -> ReadyCondition {
    let origin = match job.origin {
        JobOrigin::Launched | JobOrigin::Found => "",
        JobOrigin::Adopted => " It was adopted as it ran, and is replaced only when the spec is edited.",
        JobOrigin::UpdatedExternally => {
            " It comes from an update that the operator did not make, and may differ from the spec."
        }
    };
    ready(Running, format!("Job {} is {}.{origin}", job.id, job.state))
}

pub fn job_paused(job: &Run) -> ReadyCondition {
    ready(
        JobPaused,
        format!(
            "Job {} is {}. Resume or cancel it in Dataflow. {}",
            job.id,
            job.state,
            link(job)
        ),
    )
}

pub fn replacing(new: &Run) -> ReadyCondition {
    ready(Updating, format!("The {} {} is {}.", role_of(new), new.id, new.state))
}

pub(super) fn role_of(candidate: &Run) -> &'static str {
    match candidate.attempt.purpose {
        Purpose::Check => "graph check",
        Purpose::Parallel => "new job",
        Purpose::Launch | Purpose::Update => "replacement",
    }
}

pub fn scaling(job: &Run) -> ReadyCondition {
    ready(
        Updating,
        format!("Changing the worker bounds of job {} in flight.", job.id),
    )
}

pub fn change_waits_for_end(Run { id, state, .. }: &Run) -> ReadyCondition {
    let message = format!("Job {id} is {state} on an earlier spec. The change applies when it has ended.");
    ready(WaitingForPreviousRun, message)
}

pub fn change_waits_for_state(Run { id, state, .. }: &Run) -> ReadyCondition {
    let message = format!("Job {id} is {state} on an earlier spec. The change applies when it is Running again.");
    ready(WaitingForPreviousRun, message)
}

pub fn launch_waits_for_end(Run { id, state, .. }: &Run) -> ReadyCondition {
    ready(
        WaitingForPreviousRun,
        format!("Job {id} is {state}. The next one starts when it has ended."),
    )
}

pub fn stopping(run: &Run, mode: StopMode, cause: StopCause) -> ReadyCondition {
    let doing = if mode == StopMode::Drain {
        "Draining"
    } else {
        "Cancelling"
    };
    let then = match cause {
        StopCause::DesiredState => "",
        StopCause::Handover => " The new job has taken over.",
        StopCause::Outdated | StopCause::TimedOut => " It was started beside the old job, and has been given up.",
        StopCause::Recreate => " The next one starts when it has ended.",
    };
    ready(Stopping, format!("{doing} job {}.{then}", run.id))
}

pub fn stop_in_doubt(job: &Run) -> ReadyCondition {
    ready(
        WaitingForPreviousRun,
        format!("A request to stop job {} may still take effect.", job.id),
    )
}

pub fn stop_refused_for_now(id: &str, error: &CallError) -> ReadyCondition {
    ready(
        Stopping,
        format!("Waiting to stop job {id}: {}.", foreign(&error.message)),
    )
}

pub fn stop_waits_for_labels() -> ReadyCondition {
    ready(
        Stopping,
        "Waiting for a job of this name to show its labels, as it may be this object's.",
    )
}

pub fn drain_timed_out(run: &Run) -> ReadyCondition {
    let next = "Wait, or set spec.stop.onDrainTimeout to Cancel, which drops the data in flight";
    let (id, link) = (&run.id, link(run));
    ready(
        DrainTimedOut,
        format!("Job {id} has been draining for longer than spec.stop.drainTimeout. {next}. {link}"),
    )
}

pub fn removing_launcher(name: &str) -> ReadyCondition {
    ready(Stopping, format!("Removing the launcher {name}."))
}

pub fn pod_lingers(reason: Reason, launcher: &Launcher) -> ReadyCondition {
    ready(
        reason,
        format!("Waiting for the pod of the launcher {} to end.", launcher.name),
    )
}

pub fn stopped() -> ReadyCondition {
    ready(Stopped, "No job runs, as spec.desiredState asks.")
}

pub fn released() -> ReadyCondition {
    ready(Stopped, "Nothing holds up the deletion.")
}
