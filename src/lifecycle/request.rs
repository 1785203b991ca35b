//! A person's request for a rerun. It is answered when it is first seen, and is the cause of one launch at most.

use std::time::Duration;

use jiff::Timestamp;

use super::facts::ObserveContext;
use super::hold::Hold;
use super::inputs::Inputs;
use super::message::{self, Objection};
use super::next_step::next_step;
use super::record::{Draft, Event, Record};
use super::state::{State, classify};
use super::step::{Step, StepContext};
use super::targets::Targets;
use super::timing::later;
use crate::api::{ReadyClass, RequestAnswer, RequestResult, Rerun};

/// For the difference between a laptop's clock and the operator's.
pub const MOST_AHEAD: Duration = Duration::from_mins(5);
/// Whoever asked is no longer watching.
pub const MOST_AGE: Duration = Duration::from_hours(1);

fn answer(draft: &mut Draft, text: &str, result: RequestResult, message: String, counts: bool) {
    let requested_at = text.to_owned();
    draft.apply(Event::RequestAnswered(
        RequestAnswer {
            requested_at,
            result,
            message,
        },
        counts,
    ));
}

/// Ends the request that is open, if there is one and no launch is under way for it.
fn refuse_open(draft: &mut Draft, message: String) {
    if let Some(open) = draft
        .request()
        .clone()
        .filter(|_| draft.open_request().is_some() && draft.intent().is_none())
    {
        answer(draft, &open.requested_at, RequestResult::Refused, message, true);
    }
}

fn objection_of_spec(inputs: &Inputs) -> Option<Objection> {
    match (inputs.read_only, inputs.spec.refusal()) {
        (Some(read_only), _) => Some(Objection::ReadOnly(read_only)),
        _ if inputs.wants_no_job() => Some(Objection::NoJobWanted),
        (_, refusal) => refusal.map(|refusal| Objection::Hold(Hold::Refused(refusal.clone()))),
    }
}

/// What can be said against a new request without a call. `claimed_at` is when this cluster began to act.
pub fn objection_to(
    text: &str,
    inputs: &Inputs,
    record: &Record,
    claimed_at: Timestamp,
    now: Timestamp,
) -> Option<Objection> {
    let Some(Rerun { time, .. }) = Rerun::parse(text) else {
        return Some(Objection::NotATime);
    };
    match time {
        time if time < inputs.created.max(claimed_at) => Some(Objection::OlderThanObject),
        time if Some(time) <= *record.latest_request() => Some(Objection::OlderThanLast),
        time if time > later(now, MOST_AHEAD) => Some(Objection::InTheFuture),
        time if later(time, MOST_AGE) < now => Some(Objection::TooOld),
        _ => objection_of_spec(inputs),
    }
}

/// Refuses what can be refused without a call. So a request that meets a pause is not kept through an outage.
pub fn refuse_at_once(context: ObserveContext, draft: &mut Draft) {
    let inputs = context.inputs;
    if let Some(objection) = objection_of_spec(inputs).filter(|_| draft.open_request().is_some()) {
        refuse_open(draft, message::request_refused(inputs, draft, &objection));
    }
    let Some(text) = inputs.unanswered_request(draft) else {
        return;
    };
    if let Some(objection) = objection_to(text, inputs, draft, context.claimed_at, context.now) {
        let message = message::request_refused(inputs, draft, &objection);
        answer(
            draft,
            text,
            RequestResult::Refused,
            message,
            !matches!(objection, Objection::InTheFuture),
        );
    }
}

/// Whoever asked did so for the spec of that time, and for another cluster.
pub fn refuse_from_backup(draft: &mut Draft) {
    refuse_open(draft, message::FROM_BEFORE_RESTORE.to_owned());
}

/// Accepts a new request for as long as it takes to see what would come of it.
pub fn accept(draft: &mut Draft, text: &str) {
    answer(
        draft,
        text,
        RequestResult::Accepted,
        message::REQUEST_ACCEPTED.to_owned(),
        true,
    );
}

/// Refuses a request that has just been accepted, if the object could do nothing for it now.
pub fn consider(context: ObserveContext, draft: &mut Draft, targets: &Targets) {
    let step_context = StepContext::new(context.inputs, draft, targets, context.now);
    let objection = match (classify(draft), next_step(step_context)) {
        (State::Running(_), _) if !step_context.is_streaming() => Objection::BatchIsRunning,
        (_, Step::Wait(hold)) => Objection::Hold(hold),
        (_, Step::Adopt) => Objection::NothingAdopted,
        (State::NoJob | State::Running(_) | State::Ended(..), _) => return,
        _ => Objection::Busy,
    };
    let message = message::request_refused(context.inputs, draft, &objection);
    if let Some(open) = draft.request().clone() {
        answer(draft, &open.requested_at, RequestResult::Refused, message, true);
    }
}

/// Closes an open request that has its job.
pub fn note_launch(draft: &mut Draft) {
    let asked = draft.open_request().map(|request| request.time);
    let has_job = asked.is_some()
        && draft
            .all_jobs()
            .chain(&draft.past_jobs)
            .any(|job| job.attempt.request == asked);
    if let Some(open) = draft.request().clone().filter(|_| has_job) {
        answer(
            draft,
            &open.requested_at,
            RequestResult::CarriedOut,
            message::REQUEST_CARRIED_OUT.to_owned(),
            true,
        );
    }
}

/// What only a person can clear is not waited out, and nor is a hold that came before the request was looked at.
/// Returns whether an open request was refused.
pub fn refuse_if_held(inputs: &Inputs, draft: &mut Draft, hold: &Hold) -> bool {
    let refusal = |draft: &Draft| message::request_refused(inputs, draft, &Objection::Hold(hold.clone()));
    if let Some(text) = inputs
        .unanswered_request(draft)
        .filter(|_| hold.class() != ReadyClass::Unknown)
    {
        answer(draft, text, RequestResult::Refused, refusal(draft), true);
        return false;
    }
    let was_open = draft.open_request().is_some();
    if was_open && hold.class() == ReadyClass::Stalled {
        refuse_open(draft, refusal(draft));
    }
    was_open && draft.open_request().is_none()
}
