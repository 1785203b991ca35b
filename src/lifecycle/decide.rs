//! One decision: observe, choose the next step, prepare it. And, after its action, what the outcome means.

use jiff::Timestamp;

use super::actions::{self, Action, Outcome, Prepared};
use super::facts::{Facts, Halt, Known, Launcher, Phase, Query};
use super::inputs::{Inputs, ReadOnly, later};
use super::message::{self, Call};
use super::next_step::next_step;
use super::observe::{Depth, Observed, addresses_to_remember, observe, observe_health, observe_recorded_jobs};
use super::step::{ReadyCondition, Situation, Step};
use super::wake::next_wake;
use super::{defaults, handover, request, rollback, turns};
use crate::api::{Health, JobAddress, Reason, Record, Run};

#[derive(Clone, Debug)]
pub struct Decision {
    pub record: Record,
    pub ready: ReadyCondition,
    pub action: Option<Action>,
    /// When to decide again, if neither the object nor a job's state changes before.
    pub wake: Option<Timestamp>,
    /// A call was refused or failed, so the waits before further tries should grow.
    pub backs_off: bool,
    /// Jobs that have left the record, for the history.
    pub past_runs: Vec<Run>,
    /// Launchers that nobody needs any more.
    pub finished_launchers: Vec<String>,
    /// For the annotation that outlives status.
    pub addresses: Vec<JobAddress>,
}

type Choice = (ReadyCondition, Option<Action>);

/// An error is the question that has to be answered first.
pub fn decide(inputs: &Inputs, record: &Record, facts: &Facts, now: Timestamp) -> Result<Decision, Query> {
    let (known, mut observed) = (Known { inputs, facts, now }, Observed::new(record.clone()));
    request::refuse_at_once(inputs, &mut observed.record, now);
    let choice = choose(known, &mut observed);
    let choice = match choice {
        Ok(choice) => choice,
        Err(Halt::Failed(error)) => (message::call_failed(Call::Check, &error), None),
        Err(Halt::Ask(query)) => return Err(query),
    };
    if choice.1.is_none() {
        // A launch in doubt may have kept a request open until now.
        request::refuse_at_once(inputs, &mut observed.record, now);
    }
    // Also when Dataflow could not be asked, or the step has adopted a job.
    observe_health(known, &mut observed.record)?;
    Ok(decision(known, observed, choice))
}

/// The decision that follows from how its action went.
pub fn after(inputs: &Inputs, before: Decision, outcome: &Outcome, now: Timestamp) -> Decision {
    let known = Known {
        inputs,
        facts: &Facts::default(),
        now,
    };
    let mut observed = Observed::new(before.record);
    let trouble = before
        .action
        .and_then(|action| actions::finish(inputs, &mut observed, &action, outcome, now));
    request::note_launches(&mut observed.record);
    let is_refused_stop = trouble
        .as_ref()
        .is_some_and(|trouble| trouble.reason == Reason::Stopping);
    let (ready, has_more_to_do) = match (trouble, next_step(situation(known, &observed))) {
        (Some(trouble), _) => (trouble, true),
        (None, Step::Wait(ready)) => (ready, false),
        (None, _) => (before.ready, true),
    };
    let mut next = decision(known, observed, (ready, None));
    next.backs_off |= is_refused_stop;
    let retry_after = outcome.as_ref().err().and_then(|error| error.retry_after);
    let retry_at = next
        .record
        .last_failure
        .as_mut()
        .and_then(|failure| failure.retry_at.as_mut());
    if let (Some(wait), Some(retry_at)) = (retry_after, retry_at) {
        *retry_at = later(now, wait).max(*retry_at);
    }
    // A refused launch leaves an address in the annotation that is no longer needed.
    let has_more_to_do = has_more_to_do || (next.record.is_live() && next.addresses != before.addresses);
    if has_more_to_do || retry_after.is_some() {
        next.wake = Some(later(now, retry_after.unwrap_or_default().max(inputs.timing.poll)));
    }
    next
}

fn choose<'a>(known: Known<'a>, observed: &mut Observed<'a>) -> Result<Choice, Halt> {
    let inputs = known.inputs;
    let may_hand_over = match inputs.read_only {
        None => inputs.is_deleting,
        Some(ReadOnly::Paused | ReadOnly::DryRun) => inputs.is_orphaning(),
        Some(ReadOnly::Offline) => false,
    };
    if may_hand_over && let Some(step) = handover::give(known, observed)? {
        return take(known, observed, step);
    }
    match inputs.read_only {
        _ if inputs.is_orphaning() => take(known, observed, Step::Release),
        Some(read_only) => only_report(known, observed, read_only),
        None => observe_and_act(known, observed),
    }
}

fn observe_and_act<'a>(known: Known<'a>, observed: &mut Observed<'a>) -> Result<Choice, Halt> {
    observe(known, observed, Depth::Poll)?;
    if let Some(wait) = handover::take(known, observed)? {
        return Ok((wait, None));
    }
    if let Some(text) = known.inputs.unanswered_request(&observed.record) {
        observe(known, observed, Depth::Fresh)?;
        observed.record.rerun = request::consider(situation(known, observed), text);
    }
    let mut step = admitted_step(known, observed)?;
    if !matches!(step, Step::Wait(_)) {
        observe(known, observed, Depth::Fresh)?;
        step = admitted_step(known, observed)?;
    }
    take(known, observed, step)
}

fn admitted_step(known: Known, observed: &mut Observed) -> Result<Step, Halt> {
    let step = next_step(situation(known, observed));
    turns::admit(known, &mut observed.record, step)
}

fn take<'a>(known: Known<'a>, observed: &mut Observed<'a>, step: Step) -> Result<Choice, Halt> {
    match actions::prepare(known, observed, step)? {
        Prepared::Act(action, ready) => Ok((ready, Some(action))),
        Prepared::Wait(ready) => Ok((ready, None)),
        Prepared::Recorded => {
            let next = admitted_step(known, observed)?;
            take(known, observed, next)
        }
    }
}

/// Under a pause or a dry run, says what would happen, and lets only a deletion with nothing to stop go ahead.
fn only_report<'a>(known: Known<'a>, observed: &mut Observed<'a>, read_only: ReadOnly) -> Result<Choice, Halt> {
    let inputs = known.inputs;
    match read_only {
        ReadOnly::Offline => {}
        ReadOnly::DryRun | ReadOnly::Paused if inputs.is_deleting => observe(known, observed, Depth::Fresh)?,
        ReadOnly::DryRun => observe_recorded_jobs(known, observed)?,
        ReadOnly::Paused => observe(known, observed, Depth::Poll)?,
    }
    // Offline, only the record can say that the job for which the finalizer was added has ended.
    let may_have_job = read_only == ReadOnly::Offline && observed.record.is_blank();
    let ready = match (next_step(situation(known, observed)), read_only, inputs.spec.refusal()) {
        (Step::Release, ..) if !may_have_job => return take(known, observed, Step::Release),
        _ if inputs.is_deleting => message::deletion_blocked(read_only),
        (Step::Wait(ready), ReadOnly::Paused, _) => ready,
        (step, ReadOnly::Paused, _) => message::paused(&step),
        (_, ReadOnly::DryRun | ReadOnly::Offline, Some(refusal)) => message::refused(refusal),
        (step, ReadOnly::DryRun | ReadOnly::Offline, None) => {
            message::dry_run(inputs, &step, &observed.record, read_only)
        }
    };
    Ok((ready, None))
}

fn situation<'a>(known: Known<'a>, observed: &'a Observed) -> Situation<'a> {
    Situation {
        inputs: known.inputs,
        record: &observed.record,
        launchers: known.facts.launchers().unwrap_or_default(),
        has_unlabelled_job: observed.unlabelled_job().is_some(),
        now: known.now,
    }
}

fn decision(known: Known, mut observed: Observed, (ready, action): Choice) -> Decision {
    let has_refused = request::refuse_if_stalled(&mut observed.record, &ready);
    turns::release(known.inputs, &mut observed.record, ready.reason);
    let shown = rollback::report(known.inputs, &observed.record, ready.clone());
    defaults::remember(known.inputs, &mut observed.record, shown.reason);
    let situation = situation(known, &observed);
    let wake = match has_refused {
        // It may have been only the request that was held back.
        true => Some(later(known.now, known.inputs.timing.poll / 10)),
        false => next_wake(situation, ready.reason, !observed.foreign_jobs.is_empty()),
    };
    Decision {
        wake,
        backs_off: ready.reason.health() == Health::Unknown,
        finished_launchers: finished_launchers(situation),
        addresses: addresses_to_remember(known.inputs, &observed.record),
        ready: shown,
        action,
        record: observed.record,
        past_runs: observed.past_runs,
    }
}

/// Launchers whose attempt is over. The last one stays if it is a Direct run or has a log worth reading.
fn finished_launchers(
    Situation {
        inputs,
        record,
        launchers,
        ..
    }: Situation,
) -> Vec<String> {
    if inputs.read_only.is_some() || record.intent.is_some() {
        return Vec::new();
    }
    let is_finished = |launcher: &&Launcher| match &launcher.intent {
        None => false,
        Some(_) if launcher.can_submit() || record.job.as_ref().is_some_and(|job| job.id == launcher.name) => false,
        Some(intent) if intent.attempt.number == record.attempt => {
            launcher.phase == Phase::Succeeded && record.last_failure.is_none()
        }
        Some(intent) => intent.attempt.number < record.attempt,
    };
    launchers
        .iter()
        .filter(is_finished)
        .map(|launcher| launcher.name.clone())
        .collect()
}
