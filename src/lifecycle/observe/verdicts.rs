//! The health of each running job. Trouble with Cloud Monitoring is a verdict like any other, and holds up nothing.

use crate::api::*;
use crate::lifecycle::facts::{Halt, Known, Query};
use crate::lifecycle::health::{Judgement, judge};
use crate::lifecycle::inputs::{Inputs, ReadOnly};
use crate::lifecycle::message;

/// Whether Cloud Monitoring is asked about this job.
pub fn is_monitored(inputs: &Inputs, run: &Run) -> bool {
    inputs.behaviour.health.is_set()
        && inputs.read_only != Some(ReadOnly::Offline)
        && run.state == JobState::Running
        && run.job_type == Some(JobType::Streaming)
        && run.attempt.purpose != Purpose::Check
        && !run.is_direct()
}

pub fn observe_health(known: Known, record: &mut Record) -> Result<(), Query> {
    for run in record.job.iter_mut().chain(&mut record.candidate) {
        run.health = if is_monitored(known.inputs, run) {
            verdict(known, run)?
        } else {
            None
        };
    }
    Ok(())
}

/// Whether a running job is well, by readings that this operator has fetched. One with no limits is.
pub fn fresh_health(known: Known, run: &Run) -> Option<bool> {
    if !known.inputs.behaviour.health.is_set() {
        return Some(true);
    }
    known.facts.readings(run.address(), &run.id).ok()??;
    run.health.as_ref()?.reason.is_healthy()
}

fn verdict(known: Known, run: &Run) -> Result<Option<Verdict>, Query> {
    let before = run.health.as_ref().map(|verdict| verdict.reason);
    let judgement = match known.facts.readings(run.address(), &run.id) {
        Err(Halt::Ask(query)) => return Err(query),
        Err(Halt::Failed(error)) => Err(error),
        // Nothing has been asked since the operator started, so what it knew before still stands.
        Ok(None) => return Ok(run.health.clone()),
        Ok(Some(readings)) => Ok(judge(&known.inputs.behaviour.health, readings, before, known.now)),
    };
    let reason = judgement
        .as_ref()
        .map_or(HealthReason::MonitoringUnreachable, |judgement| judgement.reason());
    if Some(reason) == before {
        return Ok(run.health.clone());
    }
    let message = match judgement {
        Err(error) => message::monitoring_unreachable(&error),
        Ok(over @ Judgement::Over { .. }) => message::health(run, over, latest_error(known, run)?),
        Ok(judgement) => message::health(run, judgement, None),
    };
    Ok(Some(Verdict {
        reason,
        message,
        since: known.now,
    }))
}

fn latest_error<'a>(known: Known<'a>, run: &Run) -> Result<Option<&'a str>, Query> {
    match known.facts.latest_error(run) {
        Ok(error) => Ok(error),
        Err(Halt::Failed(_)) => Ok(None),
        Err(Halt::Ask(query)) => Err(query),
    }
}
