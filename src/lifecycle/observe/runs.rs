//! One job's entry in the record, from what Dataflow or its launcher shows.

use std::time::Duration;

use jiff::Timestamp;

use crate::api::*;
use crate::cost::LIST_PRICES;
use crate::lifecycle::facts::{Halt, Known, Launcher, Phase};
use crate::lifecycle::fingerprint::differs;
use crate::lifecycle::inputs::{DesiredJob, Inputs, later};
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
    let has_ended_early = record
        .job
        .as_ref()
        .is_some_and(|old| !old.is_active() && old.stop.is_none());
    if has_ended_early && record.parallel_job().is_some() {
        // The new job takes over only if it has not ended first, which the poll may not show yet.
        record.candidate = record
            .candidate
            .take()
            .map(|new| refreshed(known, new, false))
            .transpose()?
            .flatten();
    }
    match &record.job {
        None => record.job = record.previous_job.take().map(|job| *job),
        Some(job) if !job.state.is_starting() => record.previous_job = None,
        Some(_) => {}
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
    // A job that is soon past Pending is not worth a write for it.
    let is_young = trusts_poll
        && !awaits_stop
        && run.state == JobState::Queued
        && known.now < later(run.since, known.inputs.timing.poll * 3);
    let is_news = |state: &JobState| *state != run.state && !(is_young && *state == JobState::Pending);
    if trusts_poll
        && !awaits_stop
        && known
            .facts
            .polled(run.address(), &run.id)?
            .is_some_and(|state| !is_news(state))
    {
        return Ok(Some(run));
    }
    let job = known.facts.job(run.address(), &run.id)?;
    if is_foreign(known.inputs, &run, job) {
        return Ok(None);
    }
    if is_young && !is_news(&job.state) {
        return Ok(Some(run));
    }
    Ok(Some(without_ignored_stop(known, with_state(known, run, job)?)))
}

/// Dataflow may answer a launch with a job that had the name already. One of ours has our labels once it runs.
fn is_foreign(inputs: &Inputs, run: &Run, job: &Job) -> bool {
    let may_never_have_run = matches!(job.state, JobState::Failed | JobState::Cancelling | JobState::Cancelled);
    match labels::ownership(job, &inputs.owner) {
        Ownership::Theirs => !labels::is_inherited(job, run),
        Ownership::Nobodys => run.origin == JobOrigin::Launched && !may_never_have_run,
        Ownership::Ours | Ownership::TooEarly => false,
    }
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
    let was_active = run.is_active();
    enter(known.inputs, &mut run, job.state.clone(), since);
    if was_active && !run.is_active() && run.has_run() && run.job_type == Some(JobType::Batch) {
        run.estimated_cost = estimated_cost(known, &run)?;
    }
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

/// A job's end is reported with or without it.
fn estimated_cost(known: Known, run: &Run) -> Result<Option<serde_json::Number>, Halt> {
    let Some(rates) = known.inputs.spec.as_written().and_then(|spec| spec.rates) else {
        return Ok(None);
    };
    match known.facts.usage(run.address(), &run.id) {
        Ok(usage) => Ok(usage.and_then(|usage| serde_json::Number::from_f64(LIST_PRICES.of_run(rates, usage)))),
        Err(Halt::Failed(_)) => Ok(None),
        Err(ask) => Err(ask),
    }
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
    // A pending job cannot be cancelled, and a queued one shows no type.
    let was_cancelled_running = matches!(state, Cancelling | Cancelled) && run.job_type.is_some();
    if state.implies_running() || was_cancelled_running {
        run.running_since.get_or_insert(since);
    }
    if state == Updated {
        // Whoever drained it has updated it after all, and the successor has to be followed.
        (run.stopped_at_revision, run.stopped_at_spec) = (None, None);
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
    run.stopped_at_spec = Some(
        inputs
            .spec
            .as_written()
            .map(DesiredJob::to_past_spec)
            .unwrap_or_default(),
    );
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

/// A run for a job that the operator has just launched.
pub fn launched(inputs: &Inputs, mut run: Run) -> Run {
    // Google's pages disagree on whether a template takes the utilization hint at launch, so it is set again.
    let spec = inputs.spec.valid().filter(|spec| spec.scales_in_flight);
    let has_hint = spec.is_some_and(|spec| spec.bounds.worker_utilization_hint.is_some());
    run.needs_scaling = has_hint && run.attempt.method == LaunchMethod::Template;
    // Or noting them would take a write of its own, at the first look at a job that has not started.
    if let Some(spec) = inputs
        .spec
        .valid()
        .filter(|spec| spec.fingerprints.scale == run.attempt.fingerprints.scale)
    {
        run.bounds.clone_from(&spec.own_bounds);
    }
    run
}

/// A run for the job that a launch in doubt turns out to have started.
pub fn awaited(known: Known, record: &Record, job: &Job, intent: &Intent) -> Result<Run, Halt> {
    let run = launched(
        known.inputs,
        run_of(known, job, intent.attempt.clone(), JobOrigin::Launched)?,
    );
    // After a restore the launch may be long ago.
    Ok(if known.inputs.is_restored(record) {
        with_bounds(known.inputs, run, job)
    } else {
        run
    })
}

/// A run for a job that only its labels show to be ours.
pub fn found(known: Known, record: &Record, job: &Job, address: &JobAddress) -> Result<Run, Halt> {
    if let Some(intent) = record
        .intent
        .as_ref()
        .filter(|intent| labels::are_of(job, &intent.attempt))
    {
        return awaited(known, record, job, intent);
    }
    let mut attempt = labels::read(job, address);
    if let Some(spec) = known.inputs.spec.valid()
        && !differs(&attempt.fingerprints.run, &spec.fingerprints.run)
    {
        attempt.max_runtime_seconds = spec.max_runtime.map(|limit| limit.as_secs());
        attempt.source = Some(spec.source.clone());
        if attempt.purpose == Purpose::Launch || attempt.uses.mappings == spec.single_use.mappings {
            attempt.revision.clone_from(&spec.revision);
        }
    }
    let mut run = with_bounds(known.inputs, run_of(known, job, attempt, JobOrigin::Found)?, job);
    run.former_owner = labels::owner_of(job)
        .filter(|label| *label != known.inputs.owner)
        .map(str::to_owned);
    if run.stopped_at_revision.is_some() && !is_this_objects(known.inputs, record, job) {
        note_stop_before_object(&mut run, known.now);
    }
    Ok(run)
}

/// The deletion of an earlier object of this name looks like anyone else's stop. It must not keep a streaming job down,
/// nor a batch job whose spec is another by now.
fn note_stop_before_object(run: &mut Run, now: Timestamp) {
    if run.job_type == Some(JobType::Batch) {
        let (fingerprints, address) = (run.attempt.fingerprints.clone(), run.address().clone());
        run.stopped_at_spec = Some(Box::new(PastSpec {
            fingerprints,
            address,
            ..PastSpec::default()
        }));
    } else {
        let mode = if run.state == JobState::Draining {
            StopMode::Drain
        } else {
            StopMode::Cancel
        };
        (run.stopped_at_revision, run.stopped_at_spec) = (None, None);
        run.stop = Some(StopRequest {
            mode,
            since: now,
            accepted_at: Some(now),
        });
    }
}

/// Whether a job that has ended, or is stopping, is known to have run for this very object.
///
/// An object that is restored without status cannot be told from a new one of the same name, whose spec asks for a job.
pub fn is_this_objects(inputs: &Inputs, record: &Record, job: &Job) -> bool {
    let has_lost_status = !inputs.last_addresses.is_empty() && inputs.is_restored(record);
    record.job.is_some() || (has_lost_status && job.current_state_time.is_some_and(|time| time > inputs.created))
}

/// Labels and old records know the bounds of their time. Those that were set in flight since show only on the job.
///
/// A job also shows Dataflow's defaults, and perhaps the bounds of its launch. Neither is a reason for a call.
pub fn with_bounds(inputs: &Inputs, mut run: Run, job: &Job) -> Run {
    let set = job.bounds.without_defaults();
    if set.is_empty() || run.origin == JobOrigin::Adopted {
        return run;
    }
    run.was_scaled = true;
    match inputs.spec.as_written().filter(|spec| spec.scales_in_flight) {
        Some(spec) if spec.bounds.or(&set) != set.or(&spec.bounds) => run.needs_scaling = true,
        Some(spec) if spec.bounds.or(&job.bounds) == job.bounds && spec.bounds.without_defaults() == set => {
            run.attempt.fingerprints.scale.clone_from(&spec.fingerprints.scale);
            run.needs_scaling = false;
        }
        Some(_) | None => {}
    }
    run
}
