//! Changing a running job's worker bounds in flight.

use super::action::{Action, Choice, Next, Outcome};
use super::checks;
use crate::lifecycle::facts::{Blocked, ObserveContext, RateLimit};
use crate::lifecycle::hold::{Call, Hold};
use crate::lifecycle::inputs::DesiredJob;
use crate::lifecycle::message;
use crate::lifecycle::record::{Draft, Event, Scaling};
use crate::wire::ErrorKind;

/// `None` if the job has the bounds already.
pub fn prepare(context: ObserveContext, draft: &mut Draft, spec: &DesiredJob) -> Result<Option<Choice>, Blocked> {
    let Some(job) = draft.job().cloned() else {
        return Ok(None);
    };
    // A value that equals Dataflow's default proves nothing: a job may show it whatever it was launched with.
    let in_force = context.facts.job(job.address(), &job.id)?.bounds.without_defaults();
    let bounds = spec
        .bounds
        .undoing(&job.scaling.given)
        .undoing(&in_force.that_contradict(&spec.bounds));
    if bounds.or(&in_force) == in_force {
        draft.apply(Event::Scaled(spec.revision.clone()));
        return Ok(None);
    }
    checks::job_is_ours(context, &job)?;
    checks::within_rate_limit(context, job.address(), RateLimit::Updates)?;
    // If the reply is lost and the spec reverted, the bounds still have to be set back.
    draft.apply(Event::BoundsNoted(Scaling {
        given: spec
            .revision
            .bounds_in_flight
            .clone()
            .unwrap_or_default()
            .or(&job.scaling.given),
        is_in_doubt: true,
        was_set_in_flight: true,
        refused: None,
    }));
    let action = Action::Scale {
        address: job.address().clone(),
        id: job.id.clone(),
        bounds,
        was_in_doubt: job.scaling.is_in_doubt,
    };
    Ok(Some((Hold::Scaling(job), Next::Act(action))))
}

pub fn finish(draft: &mut Draft, spec: &DesiredJob, outcome: &Outcome, was_in_doubt: bool) -> Option<Hold> {
    draft.apply(match outcome {
        Ok(_) => Event::Scaled(spec.revision.clone()),
        // A refusal changed nothing, so a revert has no more to undo than before.
        Err(error) if error.kind == ErrorKind::Rejected => Event::BoundsNoted(Scaling {
            is_in_doubt: was_in_doubt,
            refused: Some((spec.bounds.clone(), message::foreign(&error.message).into_owned())),
            ..draft.job()?.scaling.clone()
        }),
        Err(error) => return Some(Hold::CallFailed(Call::Scale, error.clone())),
    });
    None
}
