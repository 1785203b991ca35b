//! Draining or cancelling a job, and removing a launcher.

use jiff::Timestamp;

use super::action::{Action, Outcome, Prepared};
use super::checks::{self, NotNow};
use crate::api::{JobState, JobType, Record, StopMode, StopRequest};
use crate::lifecycle::facts::{Known, RateLimit};
use crate::lifecycle::inputs::Inputs;
use crate::lifecycle::message::{self, Call};
use crate::lifecycle::observe::Observed;
use crate::lifecycle::step::{ReadyCondition, Role, StopCause};
use crate::wire::ErrorKind;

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
    }
    checks::within_rate_limit(known.facts, run.address(), RateLimit::Updates)?;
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
    let Some(run) = run.filter(|_| error.kind != ErrorKind::Doubt) else {
        return Some(message::call_failed(Call::Stop(id), error));
    };
    if !run.state.is_stopping() && !error.says_job_ended() {
        // After a clear refusal, a stop that shows later is someone else's.
        run.stop = None;
    }
    if error.says_not_streaming() {
        run.job_type = Some(JobType::Batch);
        None
    } else if error.says_not_ready() || error.says_job_ended() {
        Some(message::stop_refused_for_now(id, error))
    } else {
        Some(message::call_failed(Call::Stop(id), error))
    }
}
