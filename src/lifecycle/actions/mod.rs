//! A file for each action. `prepare` makes the last checks, and the note in the record that has to be stored before
//! the call. `finish` says what the call's result means for the record.

mod action;
mod adopt;
mod checks;
mod launch;
mod roll_back;
mod scale;
mod stop;

pub use action::{Action, Outcome, Prepared};
use jiff::Timestamp;

use super::facts::{Halt, Known};
use super::inputs::{Inputs, Spec};
use super::message;
use super::observe::Observed;
use super::step::{ReadyCondition, Step};
use crate::api::{Cause, Purpose, Record};

pub fn prepare<'a>(known: Known<'a>, observed: &mut Observed<'a>, step: Step) -> Result<Prepared, Halt> {
    let prepared = match (step, &known.inputs.spec) {
        (Step::Wait(ready), _) => Ok(Prepared::Wait(ready)),
        (Step::Release, _) => Ok(Prepared::Act(Action::Release, message::released())),
        (Step::Stop(role, mode, cause), _) => stop::prepare(known, observed, role, mode, cause),
        (Step::RemoveLauncher(name), _) => Ok(stop::remove_launcher(known.inputs, &observed.record, name)),
        (_, Spec::Refused(refusal, _)) => Ok(Prepared::Wait(message::refused(refusal))),
        (Step::Launch(cause), Spec::Valid(spec)) => launch::prepare(known, observed, spec, Purpose::Launch, cause),
        (Step::Update, Spec::Valid(spec)) => launch::prepare(known, observed, spec, Purpose::Update, Cause::Edit),
        (Step::CheckGraph, Spec::Valid(spec)) => launch::prepare(known, observed, spec, Purpose::Check, Cause::Edit),
        (Step::StartParallel, Spec::Valid(spec)) => {
            launch::prepare(known, observed, spec, Purpose::Parallel, Cause::Edit)
        }
        (Step::RollBack(cause), Spec::Valid(spec)) => Ok(roll_back::prepare(&mut observed.record, spec, cause)),
        (Step::Scale, Spec::Valid(spec)) => scale::prepare(known, &mut observed.record, spec),
        (Step::Adopt, Spec::Valid(spec)) => adopt::prepare(known, observed, spec),
    };
    match prepared {
        Ok(prepared) => Ok(prepared),
        Err(checks::NotNow::Wait(ready)) => Ok(Prepared::Wait(ready)),
        Err(checks::NotNow::Halt(halt)) => Err(halt),
    }
}

/// Returns what to report if the call went wrong in a way that the record does not show.
pub fn finish(
    inputs: &Inputs,
    observed: &mut Observed,
    action: &Action,
    outcome: &Outcome,
    now: Timestamp,
) -> Option<ReadyCondition> {
    let record: &mut Record = &mut observed.record;
    match action {
        Action::Start(_) => launch::finish(inputs, observed, outcome, now),
        Action::Scale { was_in_doubt, .. } => scale::finish(inputs, record, outcome, *was_in_doubt),
        Action::Stop { id, .. } | Action::RemoveLauncher(id) => stop::finish(record, id, outcome, now),
        Action::Release => None,
    }
}
