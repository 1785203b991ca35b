//! Draining or cancelling a job, and removing a launcher.

use jiff::Timestamp;

use super::action::{Action, Outcome, Prepared};
use super::checks::{self, NotNow};
use crate::api::*;
use crate::lifecycle::facts::{Halt, Known, RateLimit};
use crate::lifecycle::inputs::{DesiredJob, Inputs};
use crate::lifecycle::last_failure;
use crate::lifecycle::message::{self, Call};
use crate::lifecycle::observe::Observed;
use crate::lifecycle::step::{ReadyCondition, Role, StopCause};
use crate::wire::{CallError, ErrorKind};

pub fn prepare(
    known: Known,
    observed: &mut Observed,
    role: Role,
    mode: StopMode,
    cause: StopCause,
) -> Result<Prepared, NotNow> {
    let Some(mut run) = role.of(&mut observed.record).clone() else {
        return Ok(Prepared::Recorded);
    };
    // A job is given up for another only if that one can be launched.
    if let Some(spec) = known
        .inputs
        .spec
        .valid()
        .filter(|_| cause == StopCause::Recreate && !run.state.is_stopping())
    {
        checks::name_is_free(observed, &spec.address)?;
        checks::parameters_can_be_read(known.facts)?;
        if let Some(refusal) = refusal_of_launch(known, spec)? {
            let attempt = spec.attempt(observed.record.attempt, Purpose::Launch, spec.address.clone());
            last_failure::block(
                &mut observed.record,
                &attempt,
                Reason::LaunchRejected,
                &message::recreate_refused(&refusal),
            );
            return Ok(Prepared::Recorded);
        }
    }
    checks::within_rate_limit(known.facts, run.address(), RateLimit::Updates)?;
    if cause == StopCause::TimedOut && run.stop.is_none() {
        last_failure::block(
            &mut observed.record,
            &run.attempt,
            Reason::UpdateFailed,
            &message::timed_out(&run),
        );
    }
    let drain_began = run
        .stop
        .as_ref()
        .filter(|_| run.state == JobState::Draining)
        .map(|stop| stop.since);
    run.stop = Some(StopRequest {
        mode,
        since: drain_began.unwrap_or(known.now),
        accepted_at: None,
    });
    let action = if run.is_direct() {
        Action::RemoveLauncher(run.id.clone())
    } else {
        Action::Stop {
            address: run.address().clone(),
            id: run.id.clone(),
            mode,
        }
    };
    let ready = message::stopping(&run, mode, cause);
    *role.of(&mut observed.record) = Some(run);
    Ok(Prepared::Act(action, ready))
}

/// Only a template launch can be tried without starting a job.
fn refusal_of_launch(known: Known, spec: &DesiredJob) -> Result<Option<CallError>, NotNow> {
    if spec.method != LaunchMethod::Template {
        return Ok(None);
    }
    checks::within_rate_limit(known.facts, &spec.address, RateLimit::Launches)?;
    let error = match known.facts.try_launch(&spec.address) {
        Ok(()) => return Ok(None),
        Err(Halt::Failed(error)) => error,
        Err(ask) => return Err(ask.into()),
    };
    match error.kind {
        // The job that is to be stopped has the name, and its place under the quota.
        ErrorKind::NameTaken | ErrorKind::JobQuota => Ok(None),
        ErrorKind::Rejected | ErrorKind::NotFound => Ok(Some(error)),
        _ => Err(message::call_failed(Call::TryLaunch, &error).into()),
    }
}

pub fn remove_launcher(inputs: &Inputs, record: &Record, name: String) -> Prepared {
    let ready = match &record.intent {
        Some(intent) => message::launch_in_doubt(inputs, record, intent, None),
        None => message::removing_launcher(&name),
    };
    Prepared::Act(Action::RemoveLauncher(name), ready)
}

pub fn finish(record: &mut Record, id: &str, outcome: &Outcome, now: Timestamp) -> Option<ReadyCondition> {
    let run = record
        .candidate
        .iter_mut()
        .chain(&mut record.job)
        .find(|run| run.id == id);
    let Err(error) = outcome else {
        run?.stop.as_mut()?.accepted_at = Some(now);
        return None;
    };
    let Some(run) = run.filter(|_| !matches!(error.kind, ErrorKind::Doubt | ErrorKind::NameTaken)) else {
        return Some(message::call_failed(Call::Stop(id), error));
    };
    if !run.state.is_stopping() && error.kind != ErrorKind::JobEnded {
        // After a clear refusal, a stop that shows later is someone else's.
        run.stop = None;
    }
    match error.kind {
        ErrorKind::NotStreaming => {
            run.job_type = Some(JobType::Batch);
            None
        }
        ErrorKind::NotReady | ErrorKind::JobEnded => Some(message::stop_refused_for_now(id, error)),
        _ => Some(message::call_failed(Call::Stop(id), error)),
    }
}
