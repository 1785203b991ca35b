//! An attempt that came to nothing, and for how long it keeps the next one back.

use jiff::Timestamp;

use super::change::edits_since;
use super::fingerprint::differs;
use super::inputs::{DesiredJob, Timing, later};
use super::message;
use super::step::{ReadyCondition, Situation};
use crate::api::*;

/// What the last failure has to say against another try.
pub fn objection(situation: Situation, spec: &DesiredJob) -> Option<ReadyCondition> {
    let job = situation.record.job.as_ref();
    let failure = situation
        .record
        .last_failure
        .as_ref()
        .filter(|failure| still_applies(failure, job, spec))?;
    let is_over = match failure.retry_at {
        Some(time) => time <= situation.now,
        None => situation.record.open_request().is_some(),
    };
    (!is_over).then(|| message::last_failure(failure, job))
}

/// Whether the spec still asks for what failed.
pub fn still_applies(failure: &LastFailure, job: Option<&Run>, spec: &DesiredJob) -> bool {
    let Some(tried) = &failure.tried else {
        return failure.revision == spec.revision;
    };
    let edits = edits_since(tried, spec);
    let was_new_release = job.is_some_and(|job| differs(&job.attempt.fingerprints.run, &tried.fingerprints.run));
    let has_changed = match failure.reason {
        // More workers may be just what a new job that fell behind needs.
        _ if failure.was_parallel => edits.scale || edits.snapshot,
        // Other bounds do not mend a release.
        Reason::UpdateFailed if was_new_release => edits.mappings,
        Reason::UpdateFailed => edits.mappings || edits.scale,
        _ => edits.scale || edits.snapshot,
    };
    !(has_changed || edits.run || edits.address || edits.launch_timeout)
}

/// Nothing more is tried until the spec changes what failed, or a person asks again.
pub fn block(record: &mut Record, attempt: &Attempt, reason: Reason, cause: &str) {
    let was_for_request = attempt.cause == Some(Cause::Request) && attempt.request == record.last_request;
    let is_open_or_was = |answer: &&mut RequestAnswer| match answer.result {
        RequestResult::Accepted => true,
        RequestResult::CarriedOut => was_for_request,
        RequestResult::Refused | RequestResult::Failed => false,
    };
    if let Some(answer) = record.rerun.as_mut().filter(is_open_or_was) {
        (answer.result, answer.message) = (RequestResult::Failed, cause.to_owned());
    }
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
    let tried = PastSpec {
        fingerprints: attempt.fingerprints.clone(),
        address: attempt.address.clone(),
        single_use: attempt.uses.clone(),
        launch_timeout_seconds: attempt.launch_timeout_seconds,
    };
    let revision = attempt.revision.clone();
    record.last_failure = Some(LastFailure {
        reason,
        message,
        revision,
        tried: Some(Box::new(tried)),
        retry_at,
        was_parallel: attempt.purpose == Purpose::Parallel,
    });
}
