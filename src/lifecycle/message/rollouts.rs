//! About Parallel rollouts, rollbacks and turns.

use humantime::format_duration;

use super::words::*;
use crate::api::Reason::{Updating, WaitingForTurn};
use crate::api::{Reason, RolledBack, Run, Verdict};
use crate::lifecycle::inputs::Inputs;
use crate::lifecycle::step::{ReadyCondition, Step, StopCause};
use crate::text::cut;

pub const NO_REVISION: &str = "The revision with the last good spec is gone, as after a restore, so nothing is done.";
pub const CAUSE_FORGOTTEN: &str = "Its cause was lost with the object's status.";
const TRY_AGAIN: &str = "Revert or fix the spec, or try it again with `kubectl dataflow rerun`.";

/// Two causes have to fit in one condition.
const CAUSE_BYTES: usize = 1500;

pub fn overlapping(inputs: &Inputs, old: &Run, new: &Run) -> ReadyCondition {
    let both = format!(
        "The new job {} is {}, beside job {}, which is {}.",
        new.id, new.state, old.id, old.state
    );
    let overlap = format_duration(inputs.behaviour.update.parallel.overlap());
    let next = match &new.health {
        _ if new.overlap.is_committed => "There is no way back to the old job.".to_owned(),
        _ if new.state.is_stopping() => "The operator did not ask for that.".to_owned(),
        Some(verdict) if verdict.reason.is_healthy() != Some(true) => {
            format!("The old job stays until the new one is healthy. {}", verdict.message)
        }
        _ => format!("The old job is stopped once the new one has run well for {overlap}."),
    };
    ready(Updating, format!("{both} {next}"))
}

pub fn timed_out(new: &Run) -> String {
    let health = new
        .health
        .as_ref()
        .filter(|verdict| verdict.reason.is_healthy() != Some(true));
    let cause = health.map_or_else(
        || format!("It was {}. {}", new.state, link(new)),
        |verdict| verdict.message.clone(),
    );
    format!(
        "The new job {} was given up, as it had not proved itself within spec.update.parallel.timeout. {cause}",
        new.id
    )
}

pub fn cause_of_rollback(ready: &ReadyCondition) -> String {
    format!("{}: {}", ready.reason.as_str(), cut(&ready.message, CAUSE_BYTES))
}

pub fn failed_trial(health: &Verdict) -> String {
    format!(
        "Its job was not healthy after spec.update.stableAfter. {}",
        cut(&health.message, CAUSE_BYTES)
    )
}

pub fn rolled_back(rolled_back: &RolledBack, trouble: Option<&str>) -> ReadyCondition {
    let now = trouble.unwrap_or("The last good spec runs in its place.");
    ready(
        Reason::RolledBack,
        format!("The spec was rolled back. {} {now} {TRY_AGAIN}", rolled_back.cause),
    )
}

pub fn running_last_good(back: &RolledBack, last_good: &ReadyCondition) -> ReadyCondition {
    rolled_back(
        back,
        Some(&format!("The last good spec is {}", cause_of_rollback(last_good))),
    )
}

pub fn nothing_to_roll_back_to(dead_end: ReadyCondition) -> ReadyCondition {
    ready(
        dead_end.reason,
        format!("{} There is no last good spec to roll back to.", dead_end.message),
    )
}

pub fn waiting_for_turn(limit: usize, ahead: &[String]) -> ReadyCondition {
    let names = ahead.iter().take(5).map(String::as_str).collect::<Vec<_>>().join(", ");
    ready(
        WaitingForTurn,
        format!("The job runs on as it is. A policy allows {limit} rollouts at once, and this one waits for {names}."),
    )
}

/// For `plan` and a dry run: what else bears on a step that replaces a running job.
pub fn safeguards(inputs: &Inputs, step: &Step, has_good_spec: bool) -> Vec<String> {
    if !matches!(
        step,
        Step::Update | Step::CheckGraph | Step::StartParallel | Step::Stop(.., StopCause::Recreate)
    ) {
        return Vec::new();
    }
    let turn = inputs
        .max_concurrent
        .map(|limit| format!("It waits its turn: a policy allows {limit} rollouts at once in the namespace."));
    let rollback = if has_good_spec {
        "If the new spec cannot run, or is not healthy, the last good one comes back."
    } else {
        "This change cannot be rolled back, as no good spec has been kept yet. \
         Turn on rollback first, and wait for stableAfter."
    };
    let rollback = inputs.behaviour.update.rolls_back().then(|| rollback.to_owned());
    turn.into_iter().chain(rollback).collect()
}
