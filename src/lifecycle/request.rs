//! A person's request for a rerun. It is answered when it is first seen, and is the cause of one launch at most.

use std::time::Duration;

use jiff::Timestamp;

use super::inputs::{Inputs, later};
use super::message::{self, Objection};
use super::next_step::next_step;
use super::state::{State, classify};
use super::step::{ReadyCondition, Situation, Step};
use crate::api::*;

/// For the difference between a laptop's clock and the operator's.
pub const MOST_AHEAD: Duration = Duration::from_mins(5);
/// Whoever asked is no longer watching.
pub const MOST_AGE: Duration = Duration::from_hours(1);

fn answer(record: &mut Record, text: &str, result: RequestResult, message: String) {
    record.rerun = Some(RequestAnswer {
        requested_at: text.to_owned(),
        result,
        message,
    });
}

/// Ends the request that is open, if there is one.
fn close(record: &mut Record, result: RequestResult, message: String) {
    if let Some(open) = record
        .rerun
        .as_mut()
        .filter(|answer| answer.result == RequestResult::Accepted)
    {
        (open.result, open.message) = (result, message);
    }
}

/// Refuses what can be refused without a call. So a request that meets a pause is not kept through an outage.
pub fn refuse_at_once(inputs: &Inputs, record: &mut Record, now: Timestamp) {
    let objection = match (inputs.read_only, inputs.spec.refusal()) {
        (Some(read_only), _) => Some(Objection::ReadOnly(read_only)),
        _ if inputs.wants_no_job() => Some(Objection::NoJobWanted),
        (_, refusal) => refusal.map(|refusal| Objection::Condition(message::refused(refusal))),
    };
    if inputs.is_restored(record) {
        refuse_from_backup(record);
    }
    if let Some(objection) = objection.as_ref().filter(|_| record.intent.is_none()) {
        close(record, RequestResult::Refused, message::request_refused(objection));
    }
    let Some(text) = inputs.unanswered_request(record) else {
        return;
    };
    let objection = match request_time(text) {
        None => Some(Objection::NotATime),
        Some(_) if inputs.answered.as_deref() == Some(text) => Some(Objection::AnsweredBefore),
        Some(time) if time < inputs.created => Some(Objection::OlderThanObject),
        Some(time) if time > later(now, MOST_AHEAD) => Some(Objection::InTheFuture),
        Some(time) if later(time, MOST_AGE) < now => Some(Objection::TooOld),
        Some(_) => objection,
    };
    if let Some(objection) = objection {
        answer(
            record,
            text,
            RequestResult::Refused,
            message::request_refused(&objection),
        );
    }
}

/// A record from a backup may hold a request that has since been carried out, or refused.
pub fn refuse_from_backup(record: &mut Record) {
    if record.intent.is_none() {
        close(
            record,
            RequestResult::Refused,
            message::request_refused(&Objection::OlderThanObject),
        );
    }
}

/// The answer to a new request, by a record that has just been compared with Dataflow.
pub fn consider(situation: Situation, text: &str) -> Option<RequestAnswer> {
    let mut record = situation.record.clone();
    answer(&mut record, text, RequestResult::Accepted, message::request_accepted());
    note_launches(&mut record);
    if let Some(objection) = record.open_request().and_then(|time| {
        objection(
            Situation {
                record: &record,
                ..situation
            },
            time,
        )
    }) {
        close(
            &mut record,
            RequestResult::Refused,
            message::request_refused(&objection),
        );
    }
    record.rerun
}

fn objection(situation: Situation, time: Timestamp) -> Option<Objection> {
    let record = situation.record;
    if record.last_request > Some(time) {
        return Some(Objection::OlderThanLast);
    }
    match (classify(record), next_step(situation)) {
        (State::Running(job), _) if situation.inputs.job_type(Some(job)) != Some(JobType::Streaming) => {
            Some(Objection::BatchIsRunning)
        }
        (_, Step::Wait(ready)) => Some(Objection::Condition(ready)),
        (_, Step::Adopt) => Some(Objection::NothingAdopted),
        (State::NoJob | State::Running(_) | State::Ended(..), _) => None,
        _ => Some(Objection::Busy),
    }
}

/// A job's labels say which request it was launched for.
pub fn note_launches(record: &mut Record) {
    let asked = record
        .rerun
        .as_ref()
        .and_then(|answer| request_time(&answer.requested_at));
    let has_job = asked.is_some() && record.last_request == asked;
    let is_unsaid =
        |answer: &&mut RequestAnswer| matches!(answer.result, RequestResult::Accepted | RequestResult::Refused);
    if let Some(answer) = record.rerun.as_mut().filter(|_| has_job).filter(is_unsaid) {
        (answer.result, answer.message) = (RequestResult::CarriedOut, message::request_carried_out());
    }
}

/// What only a person can clear is not waited out. Returns whether a request was refused.
pub fn refuse_if_stalled(record: &mut Record, ready: &ReadyCondition) -> bool {
    let is_refused =
        ready.reason.health() == Health::Stalled && record.intent.is_none() && record.open_request().is_some();
    if is_refused {
        close(
            record,
            RequestResult::Refused,
            message::request_refused(&Objection::Condition(ready.clone())),
        );
    }
    is_refused
}

/// The request whose answer will not change, for the annotation that outlives status.
pub fn answered<'a>(inputs: &Inputs, record: &'a Record) -> Option<&'a str> {
    let answer = record
        .rerun
        .as_ref()
        .filter(|answer| answer.result != RequestResult::Accepted)?;
    let is_new = inputs.rerun.as_ref() == Some(&answer.requested_at) && inputs.answered != inputs.rerun;
    is_new.then_some(&answer.requested_at)
}
