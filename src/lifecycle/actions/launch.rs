//! Starting a job: a fresh one, a replacement that takes over the state, or a check of the new graph.

use jiff::Timestamp;

use super::action::{Action, Outcome, Prepared};
use super::checks::{self, NotNow};
use crate::api::*;
use crate::lifecycle::change::has_other_work;
use crate::lifecycle::facts::{Halt, Known, RateLimit};
use crate::lifecycle::inputs::{DesiredJob, Inputs, later};
use crate::lifecycle::observe::{EARLIER_JOBS_KEPT, Observed, launched};
use crate::lifecycle::step::ReadyCondition;
use crate::lifecycle::{labels, last_failure, message, rollback};
use crate::render::Launch;
use crate::wire::ErrorKind;

pub fn prepare(
    known: Known,
    observed: &mut Observed,
    spec: &DesiredJob,
    purpose: Purpose,
    cause: Cause,
) -> Result<Prepared, NotNow> {
    let address = match (&observed.record.job, purpose) {
        // An update goes to the job's own name, which an adopted job need not share with the spec.
        (Some(job), Purpose::Update | Purpose::Check) => JobAddress {
            name: job.address().name.clone(),
            ..spec.address.clone()
        },
        (Some(job), Purpose::Parallel) if job.address().same_as(&spec.address) => spec.address.alternate(),
        _ => spec.address.clone(),
    };
    checks::name_is_free(observed, &address)?;
    if let Some(unlabelled) = observed.unlabelled_job() {
        // It may be ours, so it counts under whichever of our names it runs.
        checks::name_is_free(observed, &unlabelled.address)?;
    }
    if purpose.is_fresh() {
        no_pod_lingers(known)?;
    }
    let secrets = checks::parameters_can_be_read(known.facts)?;
    checks::within_rate_limit(known.facts, &address, RateLimit::Launches)?;
    let record = &mut observed.record;
    let earlier_jobs = match spec.method {
        LaunchMethod::Direct => Vec::new(),
        _ => earlier_jobs(known, record, &address)?,
    };

    let (used, offered) = (&record.used, &spec.single_use);
    let uses = match purpose {
        Purpose::Launch | Purpose::Parallel => SingleUse {
            snapshot: offered.snapshot.clone(),
            ..used.clone()
        },
        Purpose::Update | Purpose::Check => SingleUse {
            mappings: offered.mappings.clone(),
            ..used.clone()
        },
    };
    let request = record.open_request();
    let cause = match (cause, &record.job) {
        _ if request.is_some() => Cause::Request,
        (_, Some(job)) if rollback::is_to_replace(known.inputs, record, job) => Cause::Rollback,
        (Cause::DesiredState, Some(job)) if has_other_work(&job.attempt, spec) => Cause::Edit,
        _ => cause,
    };
    record.rolled_back.take_if(|_| !known.inputs.runs_last_good());
    let beside = record
        .job
        .as_ref()
        .filter(|old| purpose == Purpose::Parallel && !old.address().same_region(&address));
    let attempt = Attempt {
        uses,
        rolls_back: record.rolled_back.as_ref().map(|back| back.revision.clone()),
        beside: beside.map(|old| old.address().region_only()),
        secrets,
        cause: Some(cause),
        // A graph check does not yet carry the request out.
        request: request.filter(|_| purpose != Purpose::Check).or(record.last_request),
        ..spec.attempt(record.attempt.saturating_add(1), purpose, address.clone())
    };
    let launch = Launch {
        purpose,
        address,
        labels: labels::write(&known.inputs.owner, &attempt),
        with_mappings: attempt.uses.mappings != used.mappings,
        with_snapshot: attempt.uses.snapshot != used.snapshot,
        sourced: Vec::new(),
    };
    let is_retry = match cause {
        Cause::Restart | Cause::QuotaWait => true,
        Cause::Request => record
            .last_failure
            .as_ref()
            .is_some_and(|failure| failure.retry_at.is_some()),
        Cause::DesiredState | Cause::Edit | Cause::Rollback => record.last_failure.is_some(),
    };
    if !is_retry {
        record.failures = 0;
    }
    record.attempt = attempt.number;
    record.earlier_success = record.last_success();
    record.last_failure = None;
    record.intent = Some(Intent {
        attempt,
        since: known.now,
        job_type: spec.job_type,
        deadline: spec.launch_timeout.map(|timeout| later(known.now, timeout)),
        earlier_jobs,
        ..Intent::default()
    });
    Ok(Prepared::Act(
        Action::Start(launch),
        message::with_launch_error(record, message::launching(purpose)),
    ))
}

/// The pod of a removed launcher can submit a job, or be a Direct run, until it has ended.
fn no_pod_lingers(known: Known) -> Result<(), NotNow> {
    match known
        .facts
        .launchers()?
        .iter()
        .find(|launcher| launcher.is_removed() && launcher.can_submit())
    {
        Some(launcher) => Err(message::pod_lingers(Reason::WaitingForPreviousRun, launcher).into()),
        None => Ok(()),
    }
}

/// From the list that the search went through: a fresh one could hold a job that nobody has opened.
fn earlier_jobs(known: Known, record: &Record, address: &JobAddress) -> Result<Vec<String>, Halt> {
    let mut searched = record.job.iter().map(Run::address).chain(&known.inputs.last_addresses);
    let searched = searched.find(|searched| searched.same_as(address)).unwrap_or(address);
    Ok(known
        .facts
        .jobs_named(searched)?
        .iter()
        .take(EARLIER_JOBS_KEPT)
        .map(|job| job.id.clone())
        .collect())
}

pub fn finish(inputs: &Inputs, observed: &mut Observed, outcome: &Outcome, now: Timestamp) -> Option<ReadyCondition> {
    let intent = observed.record.intent.clone()?;
    let error = match outcome {
        // The API may answer with a job that was there before.
        Ok(Some(id)) if !id.is_empty() && !intent.earlier_jobs.contains(id) => {
            let run = Run {
                id: id.clone(),
                attempt: intent.attempt,
                state: JobState::Queued,
                since: now,
                ..Run::default()
            };
            if run.attempt.purpose == Purpose::Launch {
                observed.record.previous_job = observed.record.job.clone().map(Box::new);
            }
            observed.track(launched(inputs, run));
            return None;
        }
        Ok(_) => return None,
        Err(error) => error,
    };
    let (record, attempt) = (&mut observed.record, &intent.attempt);
    let retry_as = match error.kind {
        ErrorKind::Doubt | ErrorKind::NameTaken => {
            record.launch_error = Some(message::launch_error(error));
            return Some(message::launch_in_doubt(inputs, record, &intent, None));
        }
        ErrorKind::RateLimited | ErrorKind::JobQuota => Some(Reason::WaitingForQuota),
        ErrorKind::Denied => Some(Reason::PermissionDenied),
        ErrorKind::NotSent => Some(Reason::DataflowUnreachable),
        // The job ended or was replaced since it was read, and the next read will show how.
        ErrorKind::NothingToUpdate => Some(Reason::Updating),
        _ => None,
    };
    record.launch_error = None;
    record.intent = None;
    match retry_as {
        Some(reason) => last_failure::retry_later(record, attempt, reason, &error.message, inputs.timing, now),
        None => {
            let reason = message::failure_reason(attempt.purpose);
            last_failure::block(record, attempt, reason, &message::launch_refused(error));
        }
    }
    None
}
