//! The answers to a request for a rerun.

use super::holds;
use super::words::how_to_lift;
use crate::lifecycle::hold::Hold;
use crate::lifecycle::inputs::{Inputs, ReadOnly};
use crate::lifecycle::record::Record;

pub const REQUEST_ACCEPTED: &str = "A job will be launched for it.";
pub const REQUEST_CARRIED_OUT: &str = "A job was launched for it.";
pub const FROM_BEFORE_RESTORE: &str =
    "It is older than the object or this cluster's claim, as after a restore. Ask again if you still want it.";

/// Why a request is refused.
pub enum Objection {
    NotATime,
    OlderThanObject,
    OlderThanLast,
    InTheFuture,
    TooOld,
    ReadOnly(ReadOnly),
    NoJobWanted,
    BatchIsRunning,
    NothingAdopted,
    Busy,
    Hold(Hold),
}

pub fn request_refused(inputs: &Inputs, record: &Record, objection: &Objection) -> String {
    let sentence = match objection {
        Objection::NotATime => "The value is not an RFC 3339 time, such as 2026-01-31T12:00:00Z.",
        Objection::OlderThanObject => FROM_BEFORE_RESTORE,
        Objection::OlderThanLast => "It, or a later request, has been answered already.",
        Objection::InTheFuture => "It is dated over five minutes ahead. Check your clock, and ask again.",
        Objection::TooOld => "It is over an hour old. Ask again if you still want it.",
        Objection::NoJobWanted => "The object is being deleted, or spec.desiredState is Stopped.",
        Objection::BatchIsRunning => "The batch job is still running. Ask again when it has ended.",
        Objection::NothingAdopted => "The object is to adopt a job, and has none yet.",
        Objection::Busy => "A job is being started or stopped. Ask again when that is over.",
        Objection::ReadOnly(read_only) => {
            return format!("Nothing may be changed. {}, and ask again.", how_to_lift(*read_only));
        }
        Objection::Hold(hold) => return format!("{}: {}", hold.reason().as_str(), holds::text(inputs, record, hold)),
    };
    sentence.to_owned()
}
