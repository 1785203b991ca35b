//! When to decide again. Changes of a Dataflow job's state come from the shared poll; everything else needs a timer.

use jiff::Timestamp;

use super::inputs::{ReadOnly, later};
use super::step::Situation;
use super::{restart, stopping};
use crate::api::Reason::{self, *};
use crate::api::Run;

pub fn next_wake(situation: Situation, reason: Reason, has_foreign_job: bool) -> Option<Timestamp> {
    let Situation {
        inputs, record, now, ..
    } = situation;
    if inputs.read_only == Some(ReadOnly::Offline) {
        return None;
    }
    let is_unpolled = |run: &Run| run.is_direct() || (run.stop.is_some() && !run.state.is_stopping());
    let is_unsettled = record.intent.is_some() || situation.has_unlabelled_job || record.active_runs().any(is_unpolled);
    let polls = match reason {
        _ if is_unsettled => Some(1),
        NameConflict | NothingToAdopt | WaitingForParameters => Some(3),
        WaitingForPreviousRun | Stopping | DeletionBlocked if has_foreign_job || !record.is_live() => Some(1),
        _ if record.needs_search && record.job.is_some() && inputs.read_only.is_none() => Some(3),
        _ => None,
    };
    let retry = record.last_failure.as_ref().and_then(|failure| failure.retry_at);
    let restart = restart::time(inputs, record).filter(|_| reason == RestartPending);
    let drains = record
        .active_runs()
        .filter_map(|run| stopping::drain_deadline(inputs, run));
    let deadlines = retry
        .into_iter()
        .chain(restart)
        .chain(drains)
        .filter(|time| *time > now);
    deadlines
        .chain(polls.map(|count| later(now, inputs.timing.poll * count)))
        .min()
}
