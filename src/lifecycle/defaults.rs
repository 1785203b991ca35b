//! Which of the policies' defaults are in force. A changed default starts and stops nothing.

use super::inputs::{Inputs, ReadOnly};
use crate::api::{BehaviourDefaults, Health, Reason, Record};

/// These outlast their policy, since a prune may take that before the job.
fn is_about_stopping(path: &str) -> bool {
    path == "deletionPolicy" || path.starts_with("stop.")
}

/// Takes inputs that have today's defaults, and puts back those that the object has to keep.
pub fn with_remembered_defaults(mut inputs: Inputs, record: &Record) -> Inputs {
    let offered = std::mem::take(&mut inputs.defaults.in_force);
    let is_unsettled = record.defaults_kept_for.as_deref() == Some(inputs.written().revision());
    let has_policy_trouble = inputs
        .spec
        .refusal()
        .is_some_and(|refusal| refusal.reason == Reason::PolicyViolation);
    let is_stopping = record.active_runs().any(|run| run.stop.is_some());
    let is_kept = |path: &str| {
        if is_about_stopping(path) {
            is_stopping
        } else {
            is_unsettled || has_policy_trouble
        }
    };

    let remembered = record
        .defaults
        .iter()
        .filter(|(path, _)| is_kept(path) || is_about_stopping(path));
    let remembered = remembered.filter(|(path, _)| !inputs.defaults.own.contains(path));
    let in_force: BehaviourDefaults = remembered
        .chain(offered.iter().filter(|(path, _)| !is_kept(path)))
        .map(|(path, value)| (path.clone(), value.clone()))
        .collect();

    let mut paths = offered.keys().chain(in_force.keys());
    inputs.defaults.are_outdated = paths.any(|path| is_kept(path) && offered.get(path) != in_force.get(path));
    inputs.behaviour = inputs.behaviour.with_defaults(&offered, &in_force);
    inputs.defaults.in_force = in_force;
    inputs
}

pub fn remember(inputs: &Inputs, record: &mut Record, reason: Reason) {
    if matches!(inputs.read_only, Some(ReadOnly::DryRun | ReadOnly::Offline)) {
        return;
    }
    record.defaults.clone_from(&inputs.defaults.in_force);
    let revision = inputs.written().revision();
    match reason.health() {
        Health::Ready => record.defaults_kept_for = None,
        // An outage says nothing about the object, and should cost it no more than it must.
        Health::Unknown => {}
        Health::Reconciling | Health::Stalled => {
            record.defaults_kept_for = record.job.is_some().then(|| revision.to_owned())
        }
    }
}
