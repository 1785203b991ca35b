//! About pauses and dry runs.

use super::ends::bad_end;
use super::rollouts::safeguards;
use super::words::*;
use crate::api::Reason::*;
use crate::api::*;
use crate::lifecycle::inputs::{Inputs, ReadOnly};
use crate::lifecycle::step::{ReadyCondition, Step, StopCause};

pub const UNWATCHED: &str = "A job may be running, and nobody watches it: the operator runs with --dry-run.";

pub(super) fn how_to_lift(read_only: ReadOnly) -> String {
    match read_only {
        ReadOnly::Paused => format!("Remove the annotation {PAUSED_ANNOTATION}, or the operator's --paused"),
        ReadOnly::DryRun => "Remove spec.dryRun".to_owned(),
        ReadOnly::Offline => "Run the operator without --dry-run".to_owned(),
    }
}

/// What follows "the operator would".
fn would(step: &Step) -> String {
    let stop = |mode: &StopMode| if *mode == StopMode::Drain { "drain" } else { "cancel" };
    match step {
        Step::Wait(ready) if ready.reason.health() == Health::Ready => {
            format!("change nothing. {}", foreign(&ready.message))
        }
        Step::Wait(ready) => format!("report {}. {}", ready.reason.as_str(), foreign(&ready.message)),
        Step::Launch(_) => "launch a job".to_owned(),
        Step::Adopt => "look for the job to adopt, which it has not done yet".to_owned(),
        Step::CheckGraph => "check the new graph, then update the job".to_owned(),
        Step::Update => "update the job, which keeps its state".to_owned(),
        Step::StartParallel => {
            "start a new job beside this one, without its state. Both would write output until the old one is stopped"
                .to_owned()
        }
        Step::RollBack(_) => "go back to the last good spec".to_owned(),
        Step::Stop(_, mode, StopCause::Handover) => {
            format!("{} the old job, as the new one has taken over", stop(mode))
        }
        Step::Stop(_, mode, StopCause::Outdated | StopCause::TimedOut) => {
            format!("{} the new job, and leave the old one", stop(mode))
        }
        Step::Scale => "change the worker bounds in flight".to_owned(),
        Step::Stop(_, mode, StopCause::DesiredState) => format!("{} the job", stop(mode)),
        Step::Stop(_, mode, StopCause::Recreate) => {
            format!("{} the job and launch a new one, without its state", stop(mode))
        }
        Step::RemoveLauncher(_) | Step::Release => "remove the launcher".to_owned(),
    }
}

pub fn paused(step: &Step) -> ReadyCondition {
    ready(
        Paused,
        format!("Paused. {} to {}.", how_to_lift(ReadOnly::Paused), would(step)),
    )
}

pub fn dry_run(inputs: &Inputs, step: &Step, record: &Record, read_only: ReadOnly) -> ReadyCondition {
    let forecast = format!("Dry run: the spec is valid, and the operator would {}.", would(step));
    let forecast = [vec![forecast], safeguards(inputs, step, record.kept_spec.is_some())]
        .concat()
        .join(" ");
    match bad_end(record) {
        Some(end) => ready(end.reason, format!("{} {forecast}", end.message)),
        None if read_only == ReadOnly::Offline && record.is_live() => ready(DryRun, format!("{UNWATCHED} {forecast}")),
        None => ready(DryRun, forecast),
    }
}

pub fn deletion_blocked(read_only: ReadOnly) -> ReadyCondition {
    let next = format!(
        "{} to stop it, or set spec.deletionPolicy to Orphan.",
        how_to_lift(read_only)
    );
    ready(
        DeletionBlocked,
        format!("A job may be running, and nothing may be changed. {next}"),
    )
}
