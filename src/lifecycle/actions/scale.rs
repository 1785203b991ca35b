//! Changing a running job's worker bounds in flight.

use super::action::{Action, Outcome, Prepared};
use super::checks::{self, NotNow};
use crate::api::{Purpose, Reason, Record, Run};
use crate::lifecycle::facts::{Known, RateLimit};
use crate::lifecycle::inputs::{DesiredJob, Inputs};
use crate::lifecycle::last_failure;
use crate::lifecycle::message::{self, Call};
use crate::lifecycle::step::ReadyCondition;
use crate::wire::ErrorKind;

pub fn prepare(known: Known, record: &mut Record, spec: &DesiredJob) -> Result<Prepared, NotNow> {
    let Some(job) = &mut record.job else {
        return Ok(Prepared::Recorded);
    };
    let bounds = spec.bounds.undoing(&job.bounds);
    // A value that equals Dataflow's default proves nothing: a job may show it whatever it was launched with.
    let in_force = known.facts.job(job.address(), &job.id)?.bounds.without_defaults();
    if bounds.or(&in_force) == in_force {
        note_scaled(job, spec);
        return Ok(Prepared::Recorded);
    }
    checks::within_rate_limit(known.facts, job.address(), RateLimit::Updates)?;
    let action = Action::Scale {
        address: job.address().clone(),
        id: job.id.clone(),
        bounds,
        was_in_doubt: job.needs_scaling,
    };
    // If the reply is lost and the spec reverted, the bounds still have to be set back.
    job.needs_scaling = true;
    job.was_scaled = true;
    job.bounds = spec.own_bounds.or(&job.bounds);
    Ok(Prepared::Act(action, message::scaling(job)))
}

pub fn finish(inputs: &Inputs, record: &mut Record, outcome: &Outcome, was_in_doubt: bool) -> Option<ReadyCondition> {
    let (job, spec) = (record.job.as_mut()?, inputs.spec.valid()?);
    match outcome {
        Ok(_) => note_scaled(job, spec),
        Err(error) if error.kind == ErrorKind::Rejected => {
            // A refusal changed nothing, so a revert has no more to undo than before.
            job.needs_scaling = was_in_doubt;
            let attempt = spec.attempt(job.attempt.number, Purpose::Update, job.address().clone());
            last_failure::block(record, &attempt, Reason::UpdateFailed, &message::bounds_refused(error));
        }
        Err(error) => return Some(message::call_failed(Call::Scale, error)),
    }
    None
}

fn note_scaled(job: &mut Run, spec: &DesiredJob) {
    job.attempt.fingerprints.scale.clone_from(&spec.fingerprints.scale);
    job.needs_scaling = false;
    job.differences
        .retain(|finding| !finding.field.starts_with("spec.scaling"));
    // A default that was sent to undo a bound is inherited like any other, and needs no second undoing.
    job.bounds.clone_from(&spec.own_bounds);
}
