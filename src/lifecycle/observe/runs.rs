//! One job's entry in the record, from what Dataflow or its launcher shows.

use std::time::Duration;

use jiff::Timestamp;

use crate::api::*;
use crate::lifecycle::facts::{Halt, Known, Launcher, Phase};
use crate::lifecycle::fingerprint::differs;
use crate::lifecycle::inputs::{Inputs, later};
use crate::lifecycle::labels::{self, Ownership};
use crate::lifecycle::message;
use crate::lifecycle::step::Role;
use crate::wire::Job;

/// Updates the recorded jobs. The candidate comes first, so that the job's state is no older than its replacement's.
pub fn refresh(known: Known, record: &mut Record, is_fresh: bool) -> Result<(), Halt> {
    for role in [Role::Candidate, Role::Job] {
        if let Some(run) = role.of(record).take() {
            let trusts_poll = !is_fresh && record.candidate.is_none();
            *role.of(record) = refreshed(known, run, trusts_poll)?;
        }
    }
    Ok(())
}

/// `None` for a job that is not ours, whatever status says.
fn refreshed(known: Known, run: Run, trusts_poll: bool) -> Result<Option<Run>, Halt> {
    if !run.is_active() {
        return Ok(Some(run));
    }
    if run.is_direct() {
        return Ok(Some(without_ignored_stop(known, with_launcher_state(known, run)?)));
    }
    let awaits_stop = run.stop.is_some() && !run.state.is_stopping();
    if trusts_poll && !awaits_stop && known.facts.polled(run.address(), &run.id)? == Some(&run.state) {
        return Ok(Some(run));
    }
    let job = known.facts.job(run.address(), &run.id)?;
    if labels::ownership(job, &known.inputs.owner) == Ownership::Theirs {
        return Ok(None);
    }
    Ok(Some(without_ignored_stop(known, with_state(known, run, job)?)))
}

/// A request that has shown no effect is forgotten. If the spec still asks for it, it is sent again.
fn without_ignored_stop(known: Known, mut run: Run) -> Run {
    let sent = run.stop.as_ref().map(|stop| stop.accepted_at.unwrap_or(stop.since));
    let is_overdue = sent.is_some_and(|sent| later(sent, known.inputs.timing.grace) <= known.now);
    if is_overdue && run.is_active() && !run.state.is_stopping() {
        run.stop = None;
    }
    run
}

pub fn with_state(known: Known, mut run: Run, job: &Job) -> Result<Run, Halt> {
    run.job_type = job.job_type.or(run.job_type);
    // Jobs are ordered by Dataflow's clock, not the operator's.
    run.since = job.create_time.unwrap_or(run.since);
    let since = job
        .current_state_time
        .filter(|time| *time >= run.since)
        .unwrap_or(known.now);
    enter(known.inputs, &mut run, job.state.clone(), since);
    if run.state == JobState::Failed && run.failure.is_none() {
        run.failure = Some(
            match known.facts.failure(run.address(), &run.id, &run.attempt.secrets) {
                Ok(text) => text.clone(),
                Err(Halt::Failed(error)) if !error.is_transient() => message::messages_unreadable(&error),
                Err(halt) => return Err(halt),
            },
        );
    }
    Ok(run)
}

pub fn with_launcher_state(known: Known, mut run: Run) -> Result<Run, Halt> {
    let state = match Launcher::find(known.facts.launchers()?, run.attempt.number, run.since) {
        None => JobState::Cancelled,
        Some(launcher) => match &launcher.phase {
            Phase::Succeeded => JobState::Done,
            Phase::Failed(_) if launcher.is_removed() => JobState::Cancelled,
            Phase::Failed(cause) => {
                run.failure = Some(cause.clone());
                JobState::Failed
            }
            Phase::Waiting(_) | Phase::Running if launcher.is_removed() => JobState::Cancelling,
            Phase::Waiting(_) | Phase::Running => JobState::Running,
        },
    };
    enter(known.inputs, &mut run, state, known.now);
    Ok(run)
}

/// Moves a run to a state, and notes who or what has stopped it.
fn enter(inputs: &Inputs, run: &mut Run, state: JobState, since: Timestamp) {
    use JobState::*;
    if state.implies_running() {
        run.running_since.get_or_insert(since);
    }
    if state == Updated {
        // Whoever drained it has updated it after all, and the successor has to be followed.
        run.stopped_at_revision = None;
    }
    if state.is_terminal() {
        run.ended_at.get_or_insert(since);
    }
    if run.stop.is_none() && run.stopped_at_revision.is_none() && !run.out_of_time {
        let limit = run
            .attempt
            .max_runtime_seconds
            .map(|seconds| later(run.since, Duration::from_secs(seconds)));
        let is_past_limit = run.has_run() && limit.is_some_and(|limit| limit <= since);
        if is_past_limit && matches!(state, Cancelling | Cancelled | Failed) {
            run.out_of_time = true;
        } else if state.is_stopping() || matches!(state, Cancelled | Drained) {
            note_stop_by_others(inputs, run);
        }
    }
    run.state = state;
}

pub fn note_stop_by_others(inputs: &Inputs, run: &mut Run) {
    run.stopped_at_revision = Some(inputs.spec.revision().to_owned());
}

/// A run for a job that is new to the record.
pub fn run_of(known: Known, job: &Job, attempt: Attempt, origin: JobOrigin) -> Result<Run, Halt> {
    with_state(
        known,
        Run {
            id: job.id.clone(),
            attempt,
            origin,
            since: known.now,
            ..Run::default()
        },
        job,
    )
}

/// Google's pages disagree on whether a template takes the utilization hint at launch, so it is set again.
pub fn launched(inputs: &Inputs, mut run: Run) -> Run {
    let spec = inputs.spec.valid().filter(|spec| spec.scales_in_flight());
    let has_hint = spec.is_some_and(|spec| spec.bounds.worker_utilization_hint.is_some());
    run.needs_scaling = has_hint && run.attempt.method == LaunchMethod::Template;
    run
}

/// A run for the job that a launch in doubt turns out to have started.
pub fn awaited(known: Known, job: &Job, intent: &Intent) -> Result<Run, Halt> {
    let run = run_of(known, job, intent.attempt.clone(), JobOrigin::Launched)?;
    Ok(with_bounds(known.inputs, launched(known.inputs, run), job))
}

/// A run for a job that only its labels show to be ours.
pub fn found(known: Known, record: &Record, job: &Job, address: &JobAddress) -> Result<Run, Halt> {
    if let Some(intent) = record
        .intent
        .as_ref()
        .filter(|intent| labels::are_of(job, &intent.attempt))
    {
        return awaited(known, job, intent);
    }
    let mut attempt = labels::read(job, address);
    if let Some(spec) = known.inputs.spec.valid()
        && !differs(&attempt.fingerprints.run, &spec.fingerprints.run)
    {
        attempt.max_runtime_seconds = spec.max_runtime.map(|limit| limit.as_secs());
        if attempt.purpose == Purpose::Launch || attempt.uses.mappings == spec.single_use.mappings {
            attempt.revision.clone_from(&spec.revision);
        }
    }
    let mut run = with_bounds(known.inputs, run_of(known, job, attempt, JobOrigin::Found)?, job);
    // Who stopped it is not known. The spec decides what follows, as it would had the job ended already.
    if run.job_type != Some(JobType::Batch) && run.stopped_at_revision.is_some() {
        let mode = if run.state == JobState::Draining {
            StopMode::Drain
        } else {
            StopMode::Cancel
        };
        run.stopped_at_revision = None;
        run.stop = Some(StopRequest {
            mode,
            since: known.now,
            accepted_at: Some(known.now),
        });
    }
    Ok(run)
}

/// Labels and old records know the bounds of their time. Those that were set in flight show only on the job.
pub fn with_bounds(inputs: &Inputs, mut run: Run, job: &Job) -> Run {
    if job.bounds.is_empty() || run.origin == JobOrigin::Adopted {
        return run;
    }
    (run.needs_scaling, run.was_scaled) = (true, true);
    if let Some(spec) = inputs
        .spec
        .valid()
        .filter(|spec| spec.scales_in_flight() && spec.bounds == job.bounds)
    {
        run.attempt.fingerprints.scale.clone_from(&spec.fingerprints.scale);
        run.needs_scaling = false;
    }
    run
}
