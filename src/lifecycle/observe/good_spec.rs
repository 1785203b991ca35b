//! When a spec has proved good, and whether a rollback still stands.

use super::verdicts::fresh_health;
use crate::api::*;
use crate::lifecycle::facts::Known;
use crate::lifecycle::fingerprint::spec_digest;
use crate::lifecycle::inputs::later;
use crate::lifecycle::{message, rollback};

pub fn judge_spec(known: Known, record: &mut Record) {
    let (inputs, update) = (known.inputs, &known.inputs.behaviour.update);
    let Some(spec) = inputs.spec.valid().filter(|_| inputs.read_only.is_none()) else {
        return;
    };
    let is_of_this_object = |name: &String| name.ends_with(&rollback::revision_name(inputs, ""));
    let needs_revision = update.rolls_back() || record.rolled_back.is_some();
    record.kept_spec = record
        .kept_spec
        .take()
        .filter(|name| needs_revision && is_of_this_object(name));

    let holds_turn = matches!(record.turn, Some(Turn::Held { .. })) && inputs.behaviour.health.is_set();
    if !needs_revision && !holds_turn {
        return record.forget_good_spec();
    }
    let is_running = |job: &&mut Run| {
        job.state == JobState::Running && job.job_type == Some(JobType::Streaming) && job.stop.is_none()
    };
    let Some(job) = record.job.as_mut().filter(is_running) else {
        return;
    };
    let running = spec_digest(&job.attempt.fingerprints);
    let since = match &job.trial {
        Some(trial) if trial.spec == running => trial.since,
        // Its bounds have been changed in flight.
        Some(_) => known.now,
        None => job.running_since.unwrap_or(known.now),
    };
    // Only the spec at hand can be kept, and one that was rolled back has had its chance.
    let is_on_trial = running == spec_digest(&spec.fingerprints) && record.rolled_back.is_none();
    let verdict = fresh_health(known, job).filter(|_| is_on_trial && later(since, update.stable_after()) <= known.now);
    if verdict == Some(true) {
        record.good_spec = Some(running.clone());
    }
    let is_good = record.good_spec.as_ref() == Some(&running);
    if is_good && is_on_trial && update.rolls_back() {
        record.kept_spec = Some(rollback::revision_name(inputs, &running));
    }
    let has_failed = verdict == Some(false) && !is_good && record.kept_spec.is_some();
    job.trial = Some(Trial {
        spec: running,
        since,
        has_failed,
    });
}

/// `before` is the record as it was stored.
pub fn follow_rollback(known: Known, before: &Record, record: &mut Record) {
    let latest = record
        .runs()
        .map(|run| &run.attempt)
        .max_by_key(|attempt| attempt.number)
        .cloned()
        .unwrap_or_default();
    // Status may be lost or old, but the labels of the job that came back are not.
    let is_news = known.inputs.is_restored(before) && record.rolled_back.is_none();
    if let Some(revision) = latest.rolls_back.clone().filter(|_| is_news) {
        let cause = message::CAUSE_FORGOTTEN.to_owned();
        record.rolled_back = Some(RolledBack {
            revision,
            cause,
            after_attempt: latest.number.saturating_sub(1),
        });
    }
    record.rolled_back.take_if(|back| {
        let was_tried_again = latest.number > back.after_attempt && latest.rolls_back.as_ref() != Some(&back.revision);
        was_tried_again || back.revision != known.inputs.written().revision() || known.inputs.wants_no_job()
    });
}
