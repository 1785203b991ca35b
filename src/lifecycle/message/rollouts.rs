//! About Parallel rollouts, rollbacks and turns.

use humantime::format_duration;

use crate::lifecycle::inputs::Inputs;
use crate::lifecycle::record::Job;
use crate::lifecycle::step::Step;

pub fn overlapping(inputs: &Inputs, old: &Job, new: &Job, is_committed: bool) -> String {
    let both = format!(
        "The new job {} is {}, beside job {}, which is {}.",
        new.id,
        new.state(),
        old.id,
        old.state()
    );
    let overlap = format_duration(inputs.behaviour.update.parallel.overlap());
    let next = match new.health() {
        _ if is_committed => "There is no way back to the old job.".to_owned(),
        _ if new.state().is_stopping() => "The operator did not ask for that.".to_owned(),
        Some(verdict) if verdict.reason.is_healthy() != Some(true) => {
            format!("The old job stays until the new one is healthy. {}", verdict.message)
        }
        _ => format!("The old job is stopped once the new one has run well for {overlap}."),
    };
    format!("{both} {next}")
}

/// For `plan` and a dry run: what else bears on a step that replaces a running job.
pub fn safeguards(inputs: &Inputs, step: &Step, has_good_spec: bool) -> Vec<String> {
    if !step.is_replacement() {
        return Vec::new();
    }
    let turn = (inputs.safeguards.max_concurrent)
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
