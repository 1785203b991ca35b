//! An attempt that came to nothing, and for how long it keeps the next one back.

use jiff::Timestamp;

use super::inputs::{DesiredJob, Timing, later};
use super::message;
use super::step::{ReadyCondition, Situation};
use crate::api::{Attempt, LastFailure, Reason, Record};

/// What the last failure has to say against another try.
pub fn objection(situation: Situation, spec: &DesiredJob) -> Option<ReadyCondition> {
    let failure = situation
        .record
        .last_failure
        .as_ref()
        .filter(|failure| failure.revision == spec.revision)?;
    let is_over = failure.retry_at.is_some_and(|time| time <= situation.now);
    (!is_over).then(|| ReadyCondition {
        reason: failure.reason,
        message: failure.message.clone(),
    })
}

/// Nothing more is tried until the spec changes.
pub fn block(record: &mut Record, attempt: &Attempt, reason: Reason, cause: &str) {
    store(record, attempt, reason, message::with_next_step(reason, cause), None);
}

/// Dataflow's refusal may pass by itself, so the launch is tried again, ever less often.
pub fn retry_later(
    record: &mut Record,
    attempt: &Attempt,
    reason: Reason,
    cause: &str,
    timing: Timing,
    now: Timestamp,
) {
    record.refusals = record.refusals.saturating_add(1);
    let retry_at = later(now, timing.backoff(record.refusals));
    store(record, attempt, reason, message::not_started(cause), Some(retry_at));
}

pub fn store(record: &mut Record, attempt: &Attempt, reason: Reason, message: String, retry_at: Option<Timestamp>) {
    record.last_failure = Some(LastFailure {
        reason,
        message,
        revision: attempt.revision.clone(),
        retry_at,
    });
}
