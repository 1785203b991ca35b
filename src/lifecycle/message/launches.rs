//! About launches, and calls that failed.

use super::active::role_of;
use super::words::*;
use crate::api::Reason::*;
use crate::api::*;
use crate::lifecycle::facts::{Launcher, Phase};
use crate::lifecycle::inputs::Inputs;
use crate::lifecycle::step::ReadyCondition;
use crate::wire::{CallError, ErrorKind, mentions_job_quota};

pub fn launching(purpose: Purpose) -> ReadyCondition {
    match purpose {
        Purpose::Launch => ready(Launching, "Launching a job."),
        Purpose::Update => ready(Updating, "Launching a replacement."),
        Purpose::Parallel => ready(Updating, "Launching a new job beside the old one."),
        Purpose::Check => ready(Updating, "Launching a check of the new graph."),
    }
}

/// The reason for an attempt that failed for good.
pub fn failure_reason(purpose: Purpose) -> Reason {
    match purpose {
        Purpose::Launch => LaunchRejected,
        Purpose::Update | Purpose::Check | Purpose::Parallel => UpdateFailed,
    }
}

pub fn launch_in_doubt(
    inputs: &Inputs,
    record: &Record,
    intent: &Intent,
    launcher: Option<&Launcher>,
) -> ReadyCondition {
    let attempt = &intent.attempt;
    let reason = if inputs.wants_no_job() {
        Stopping
    } else {
        launching(attempt.purpose).reason
    };
    let is_current = reason != Stopping && attempt.revision == inputs.spec.revision();
    let will_be_retried = record.failures > 0 || inputs.behaviour.restart.policy == Some(Restart::OnFailure);
    let message = match (
        &intent.failure,
        launcher.map(|launcher| (&launcher.name, &launcher.phase)),
    ) {
        (Some(cause), _) if is_current && mentions_job_quota(cause) => {
            return ready(WaitingForQuota, not_started(cause));
        }
        (Some(cause), _) if is_current && !will_be_retried => return ready(failure_reason(attempt.purpose), cause),
        (Some(cause), _) => format!("{cause} Making sure that it submitted no job."),
        (None, Some((name, Phase::Waiting(cause)))) => format!("The launcher {name} has not started: {cause}"),
        (None, Some((name, Phase::Running))) => format!("Waiting for the launcher {name} to submit its job."),
        (None, _) => {
            let number = attempt.number;
            format!("Attempt {number} may have started a job. Waiting to see it, or to be sure that it did not.")
        }
    };
    with_launch_error(record, ready(reason, message))
}

/// Google's words stay in view for as long as launches get no clear answer.
pub fn with_launch_error(record: &Record, launching: ReadyCondition) -> ReadyCondition {
    match &record.launch_error {
        Some(error) => ready(
            launching.reason,
            format!("The last launch got no clear answer ({error}). {}", launching.message),
        ),
        None => launching,
    }
}

pub fn launch_error(error: &CallError) -> String {
    foreign(&error.message).into_owned()
}

pub fn launcher_failed(name: &str, cause: &str) -> String {
    format!("The launcher {name} failed: {}.", foreign(cause))
}

pub fn launcher_did_not_start(name: &str, cause: &str) -> String {
    format!(
        "The launcher {name} did not start within launchTimeout: {}.",
        foreign(cause)
    )
}

pub fn launcher_timed_out(name: &str) -> String {
    format!("The launcher {name} submitted no job within launchTimeout.")
}

pub fn launcher_submitted_nothing(name: &str) -> String {
    let hint = "It has to pass its arguments to Beam, and keep their job name and labels";
    format!("The launcher {name} exited with code 0 without submitting a job. {hint}.")
}

pub fn launch_refused(error: &CallError) -> String {
    format!("The launch was refused: {}.", foreign(&error.message))
}

pub fn recreate_refused(error: &CallError) -> String {
    format!(
        "The old job was not stopped, since Dataflow would refuse the new one: {}.",
        foreign(&error.message)
    )
}

pub fn bounds_refused(error: &CallError) -> String {
    format!("Dataflow refused the worker bounds: {}.", foreign(&error.message))
}

pub fn candidate_ended(run: &Run) -> String {
    let end = match &run.failure {
        Some(cause) => format!("failed: {}", foreign(cause)),
        None => format!("ended {}", run.state),
    };
    format!("The {} {} {end}. {}", role_of(run), run.id, link(run))
}

pub fn with_next_step(reason: Reason, cause: &str) -> String {
    let next = match reason {
        UpdateFailed => "The old job is left as it is. Fix or revert the spec, or change spec.runToken to try again.",
        _ => "Fix the cause, then change the spec or spec.runToken to try again.",
    };
    format!("{cause} {next}")
}

pub fn not_started(cause: &str) -> String {
    format!(
        "The job could not be started: {}. The operator keeps trying.",
        foreign(cause)
    )
}

pub fn parameters_missing(missing: &str) -> ReadyCondition {
    ready(
        WaitingForParameters,
        format!("{missing}. The launch follows by itself once it can be read."),
    )
}

pub fn rate_limited(address: &JobAddress) -> ReadyCondition {
    let project = &address.project;
    ready(
        WaitingForQuota,
        format!("Waiting for a turn, to stay under Dataflow's limit on calls a minute in {project}."),
    )
}

/// A call that failed.
pub enum Call<'a> {
    Check,
    TryLaunch,
    Scale,
    Stop(&'a str),
}

pub fn call_failed(call: Call, error: &CallError) -> ReadyCondition {
    let doing = match call {
        Call::Check => "check on the job".to_owned(),
        Call::TryLaunch => "try the new request before stopping the job".to_owned(),
        Call::Scale => "change the worker bounds".to_owned(),
        Call::Stop(id) => format!("stop job {id}"),
    };
    let (reason, next) = match error.kind {
        ErrorKind::Denied => (PermissionDenied, "Check the operator's credentials and roles"),
        _ => (DataflowUnreachable, "No job is taken for gone"),
    };
    ready(
        reason,
        format!(
            "Cannot {doing}: {}. {next}; the operator keeps trying.",
            foreign(&error.message)
        ),
    )
}
