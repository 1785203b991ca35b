//! When to decide again. Changes of a Dataflow job's state come from the shared poll; everything else needs a timer.

use jiff::Timestamp;

use super::fingerprint::spec_digest;
use super::inputs::{ReadOnly, later};
use super::step::Situation;
use super::{restart, rollback, stopping};
use crate::api::Reason::{self, *};
use crate::api::{JobState, JobType, Run, Stopwatch};

pub fn next_wake(situation: Situation, reason: Reason, has_foreign_job: bool) -> Option<Timestamp> {
    let Situation {
        inputs, record, now, ..
    } = situation;
    if inputs.read_only == Some(ReadOnly::Offline) {
        return None;
    }
    // The next reconcile starts from other inputs.
    let awaits_last_good =
        rollback::holds(inputs, record) && !inputs.runs_last_good() && !rollback::is_revision_missing(inputs, record);
    let awaits_defaults = inputs.defaults.are_outdated && reason == Running && inputs.read_only.is_none();
    if awaits_last_good || awaits_defaults {
        return Some(later(now, inputs.timing.poll / 10));
    }
    let is_unpolled = |run: &Run| run.is_direct() || (run.stop.is_some() && !run.state.is_stopping());
    let is_unsettled = record.intent.is_some() || situation.has_unlabelled_job || record.active_runs().any(is_unpolled);
    let polls = match reason {
        _ if is_unsettled => Some(1),
        WaitingForHandover => Some(1),
        NameConflict | NothingToAdopt | WaitingForParameters | WaitingForTurn => Some(3),
        WaitingForPreviousRun | Stopping | DeletionBlocked if has_foreign_job || !record.is_live() => Some(1),
        _ if !inputs.is_searched(record) && record.job.is_some() && inputs.read_only.is_none() => Some(3),
        _ => None,
    };
    let retry = record.last_failure.as_ref().and_then(|failure| failure.retry_at);
    let restart = restart::time(inputs, record).filter(|_| reason == RestartPending);
    let drains = record
        .active_runs()
        .filter_map(|run| stopping::drain_deadline(situation, run));
    let deadlines = retry
        .into_iter()
        .chain(restart)
        .chain(drains)
        .chain(rollout_times(situation))
        .filter(|time| *time > now);
    deadlines
        .chain(polls.map(|count| later(now, inputs.timing.poll * count)))
        .min()
}

/// Readings that change nothing wake nobody, so a rollout that waits for them looks again by itself.
fn rollout_times(
    Situation {
        inputs, record, now, ..
    }: Situation,
) -> Vec<Timestamp> {
    let (update, step) = (&inputs.behaviour.update, inputs.timing.timer_step());
    if inputs.read_only.is_some()
        || inputs.spec.valid().is_none()
        || rollback::holds(inputs, record) && !inputs.runs_last_good()
    {
        return Vec::new();
    }
    let next = |stopwatch: &Stopwatch, limit: std::time::Duration| match stopwatch.going_since {
        Some(since) => later(since, step.min(limit.saturating_sub(stopwatch.counted))),
        None => later(now, step),
    };
    let mut times = Vec::new();
    if let Some(overlap) = record
        .parallel_job()
        .map(|new| &new.overlap)
        .filter(|overlap| !overlap.is_committed)
    {
        times.push(next(&overlap.since_launch, update.parallel.timeout()));
        times.push(next(&overlap.running_well, update.parallel.overlap()));
    }
    let running = record
        .job
        .as_ref()
        .filter(|job| job.state == JobState::Running && job.stop.is_none());
    if running.is_some_and(|job| job.trial.is_none() && job.job_type == Some(JobType::Streaming)) && update.rolls_back()
    {
        // It has just been adopted.
        times.push(later(now, inputs.timing.poll));
    }
    if let Some((job, trial)) = running.and_then(|job| Some((job, job.trial.as_ref()?))) {
        let end = later(trial.since, update.stable_after());
        if trial.spec != spec_digest(&job.attempt.fingerprints) {
            // New bounds have just been set, and their trial has yet to start.
            times.push(later(now, inputs.timing.poll));
        } else if record.good_spec.as_ref() != Some(&trial.spec) {
            times.push(if end > now { end } else { later(now, step) });
        }
    }
    times
}
