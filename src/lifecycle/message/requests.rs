//! The answers to a request for a rerun.

use super::read_only::how_to_lift;
use crate::lifecycle::inputs::ReadOnly;
use crate::lifecycle::step::ReadyCondition;

/// Why a request is refused.
pub enum Objection {
    NotATime,
    AnsweredBefore,
    OlderThanObject,
    OlderThanLast,
    InTheFuture,
    TooOld,
    ReadOnly(ReadOnly),
    NoJobWanted,
    BatchIsRunning,
    NothingAdopted,
    Busy,
    Condition(ReadyCondition),
}

pub fn request_refused(objection: &Objection) -> String {
    let sentence = match objection {
        Objection::NotATime => "The value is not an RFC 3339 time, such as 2026-01-31T12:00:00Z.",
        Objection::AnsweredBefore => "It was answered before status was lost, and is not carried out again.",
        Objection::OlderThanObject => {
            "It is older than the object, as after a restore. Ask again if you still want it."
        }
        Objection::OlderThanLast => "A later request has been carried out already.",
        Objection::InTheFuture => "It is dated over five minutes ahead. Check your clock, and ask again.",
        Objection::TooOld => "It is over an hour old. Ask again if you still want it.",
        Objection::NoJobWanted => "The object is being deleted, or spec.desiredState is Stopped.",
        Objection::BatchIsRunning => "The batch job is still running. Ask again when it has ended.",
        Objection::NothingAdopted => "The object is to adopt a job, and has none yet.",
        Objection::Busy => "A job is being started or stopped. Ask again when that is over.",
        Objection::ReadOnly(read_only) => {
            return format!("Nothing may be changed. {}, and ask again.", how_to_lift(*read_only));
        }
        Objection::Condition(ready) => return format!("{}: {}", ready.reason.as_str(), ready.message),
    };
    sentence.to_owned()
}

pub fn request_accepted() -> String {
    "A job will be launched for it.".to_owned()
}

pub fn request_carried_out() -> String {
    "A job was launched for it.".to_owned()
}
