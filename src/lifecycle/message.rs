//! Every sentence that the lifecycle says to a user.

use std::borrow::Cow;

use jiff::Timestamp;

use super::change::Obstacle;
use super::facts::{Launcher, Phase};
use super::inputs::{Inputs, ReadOnly, Refusal};
use super::labels::Ownership;
use super::state::{End, end_of};
use super::step::{ReadyCondition, Step, StopCause};
use crate::api::Reason::*;
use crate::api::*;
use crate::text::cut;
use crate::wire::{CallError, ErrorKind, Job, console_url, mentions_job_quota};

/// Leaves room in a condition for what to do next, and keeps the record small.
const FOREIGN_BYTES: usize = 3000;
pub const UNWATCHED: &str = "A job may be running, and nobody watches it: the operator runs with --dry-run.";
const RUN_AGAIN: &str = "To run it again, change spec.runToken.";

fn ready(reason: Reason, message: impl Into<String>) -> ReadyCondition {
    ReadyCondition {
        reason,
        message: message.into(),
    }
}

/// Someone else's sentence, to be used inside one of ours.
fn foreign(text: &str) -> Cow<'_, str> {
    cut(text.trim_end_matches('.'), FOREIGN_BYTES)
}

fn link(job: &Run) -> String {
    if job.is_direct() {
        format!("See `kubectl logs job/{}`.", job.id)
    } else {
        console_url(job.address(), &job.id)
    }
}

// The spec.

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
    let next = "Revert it, or set spec.update.strategy to UpdateOrRecreate";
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

// An active job.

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
        JobOrigin::Adopted => " It was adopted, and the spec of that time is taken to describe it.",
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

fn role_of(candidate: &Run) -> &'static str {
    if candidate.attempt.purpose == Purpose::Check {
        "graph check"
    } else {
        "replacement"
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

// Stopping.

pub fn stopping(run: &Run, mode: StopMode, cause: StopCause) -> ReadyCondition {
    let doing = if mode == StopMode::Drain {
        "Draining"
    } else {
        "Cancelling"
    };
    let then = match cause {
        StopCause::DesiredState => "",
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

// How a job ended.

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

// Launching.

pub fn launching(purpose: Purpose) -> ReadyCondition {
    match purpose {
        Purpose::Launch => ready(Launching, "Launching a job."),
        Purpose::Update => ready(Updating, "Launching a replacement."),
        Purpose::Check => ready(Updating, "Launching a check of the new graph."),
    }
}

/// The reason for an attempt that failed for good.
pub fn failure_reason(purpose: Purpose) -> Reason {
    match purpose {
        Purpose::Launch => LaunchRejected,
        Purpose::Update | Purpose::Check => UpdateFailed,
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

// Other people's jobs.

pub fn name_taken(job: &Job, name: &str, ownership: Ownership) -> ReadyCondition {
    let (reason, whose) = match ownership {
        Ownership::TooEarly => (WaitingForPreviousRun, "shows no labels yet to say whose it is."),
        Ownership::Theirs => (
            NameConflict,
            "belongs to another DataflowJob or installation. Set another spec.jobName.",
        ),
        Ownership::Nobodys | Ownership::Ours => (
            NameConflict,
            "is not this object's. Set another spec.jobName, or take it over with spec.adoption.policy: Required.",
        ),
    };
    ready(reason, format!("Job {} has the name {name}, and {whose}", job.id))
}

pub fn nothing_to_adopt(
    JobAddress {
        project, region, name, ..
    }: &JobAddress,
    id: &str,
) -> ReadyCondition {
    let sought = if id.is_empty() {
        format!("is named {name}")
    } else {
        format!("has the id {id}")
    };
    let next = "Correct the spec, or remove spec.adoption to launch one.";
    ready(
        NothingToAdopt,
        format!("No active job in {project}/{region} {sought}. {next}"),
    )
}

pub fn adoption_waits_for_labels(job: &Job) -> ReadyCondition {
    ready(
        WaitingForPreviousRun,
        format!("Job {} shows no labels yet to say whose it is.", job.id),
    )
}

pub fn labelled_for_another(job: &Job) -> ReadyCondition {
    ready(
        NameConflict,
        format!(
            "Job {} belongs to another DataflowJob or installation, and cannot be adopted.",
            job.id
        ),
    )
}

pub fn replaced_anothers(job: &Job) -> ReadyCondition {
    ready(
        NameConflict,
        format!(
            "Job {} replaced one of another DataflowJob, and cannot be adopted.",
            job.id
        ),
    )
}

pub fn adopted_by_another(job: &Job, other: &str) -> ReadyCondition {
    ready(NameConflict, format!("Job {} has been adopted by {other}.", job.id))
}

// Pauses and dry runs.

fn how_to_lift(read_only: ReadOnly) -> String {
    match read_only {
        ReadOnly::Paused => format!("Remove the annotation {PAUSED_ANNOTATION}, or the operator's --paused"),
        ReadOnly::DryRun => "Remove spec.dryRun".to_owned(),
        ReadOnly::Offline => "Run the operator without --dry-run".to_owned(),
    }
}

/// What follows "the operator would".
fn would(step: &Step) -> String {
    let stop = |mode: &StopMode| if *mode == StopMode::Drain { "drain" } else { "cancel" };
    match step {
        Step::Wait(ready) if ready.reason.health() == Health::Ready => {
            format!("change nothing. {}", foreign(&ready.message))
        }
        Step::Wait(ready) => format!("report {}. {}", ready.reason.as_str(), foreign(&ready.message)),
        Step::Launch(_) => "launch a job".to_owned(),
        Step::Adopt => "look for the job to adopt, which it has not done yet".to_owned(),
        Step::CheckGraph => "check the new graph, then update the job".to_owned(),
        Step::Update => "update the job, which keeps its state".to_owned(),
        Step::Scale => "change the worker bounds in flight".to_owned(),
        Step::Stop(_, mode, StopCause::DesiredState) => format!("{} the job", stop(mode)),
        Step::Stop(_, mode, StopCause::Recreate) => {
            format!("{} the job and launch a new one, without its state", stop(mode))
        }
        Step::RemoveLauncher(_) | Step::Release => "remove the launcher".to_owned(),
    }
}

pub fn paused(step: &Step) -> ReadyCondition {
    ready(
        Paused,
        format!("Paused. {} to {}.", how_to_lift(ReadOnly::Paused), would(step)),
    )
}

pub fn dry_run(step: &Step, record: &Record, read_only: ReadOnly) -> ReadyCondition {
    let forecast = format!("Dry run: the spec is valid, and the operator would {}.", would(step));
    match bad_end(record) {
        Some(end) => ready(end.reason, format!("{} {forecast}", end.message)),
        None if read_only == ReadOnly::Offline && record.is_live() => ready(DryRun, format!("{UNWATCHED} {forecast}")),
        None => ready(DryRun, forecast),
    }
}

pub fn deletion_blocked(read_only: ReadOnly) -> ReadyCondition {
    let next = format!(
        "{} to stop it, or set spec.deletionPolicy to Orphan.",
        how_to_lift(read_only)
    );
    ready(
        DeletionBlocked,
        format!("A job may be running, and nothing may be changed. {next}"),
    )
}
