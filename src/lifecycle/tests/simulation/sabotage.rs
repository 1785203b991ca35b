//! Safeguards to take away, and faults to put back, to show that the simulation notices.
//!
//! Each spoils what the lifecycle is given or what it stores, so that it decides as it would with the fault.

use super::cloud::{PIPELINE_ERRORS, QUOTA_REFUSAL};
use super::world::World;
use crate::api::{Record, RequestResult};
use crate::lifecycle::inputs::Spec;
use crate::lifecycle::{Answer, Inputs, Query};
use crate::wire::CallError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    ForgetIntent,
    SkipSearch,
    IgnoreConflict,
    EndLiftsHold,
    AnyEditRetriesUpdate,
    AnyEditUndoesStop,
    LabelsRerunBatch,
    AnyQuotaWordsAreWaitedOut,
    TrustReturnedJob,
    SearchOneName,
    StopWithoutTrying,
    PriceWithoutDefaults,
    RequestStaysOpen,
    ForgetPointOfNoReturn,
    ForgetRollback,
    DefaultsApplyAtOnce,
    OverlookHeir,
    LabelOutranksStatus,
}

/// Each, with words from the verdict that it has to bring about.
pub const EXPECTED_HARM: &[(Sabotage, &str)] = &[
    (Sabotage::ForgetIntent, "duplicate"),
    (Sabotage::SkipSearch, "duplicate"),
    (Sabotage::IgnoreConflict, "nobody asked"),
    (Sabotage::EndLiftsHold, "the change is held"),
    (Sabotage::AnyEditRetriesUpdate, "this release"),
    (Sabotage::AnyEditUndoesStop, "a person stopped the job"),
    (Sabotage::LabelsRerunBatch, "no edit, and no restart left"),
    (Sabotage::AnyQuotaWordsAreWaitedOut, "no edit, and no restart left"),
    (Sabotage::TrustReturnedJob, "nobody asked"),
    (Sabotage::RequestStaysOpen, "duplicate of a finished batch"),
    (Sabotage::ForgetPointOfNoReturn, "after the point of no return"),
    (Sabotage::ForgetRollback, "rolled back is tried again"),
    (Sabotage::DefaultsApplyAtOnce, "nobody asked"),
    (Sabotage::SearchOneName, "nobody asked"),
    (Sabotage::OverlookHeir, "foreign job"),
    (Sabotage::LabelOutranksStatus, "foreign job"),
    (Sabotage::StopWithoutTrying, "nobody asked for the stop"),
    (Sabotage::PriceWithoutDefaults, "an update cannot make this change"),
];

pub fn spoil_inputs(sabotage: Option<Sabotage>, inputs: &mut Inputs, record: &mut Record) {
    let Spec::Valid(spec) = &mut inputs.spec else { return };
    match sabotage {
        Some(Sabotage::LabelsRerunBatch) => spec.fingerprints.work.clone_from(&spec.fingerprints.run),
        Some(Sabotage::PriceWithoutDefaults) => spec
            .fingerprints
            .fixed_with_defaults
            .clone_from(&spec.fingerprints.fixed),
        Some(Sabotage::RequestStaysOpen) if record.job.as_ref().is_some_and(|job| !job.is_active()) => {
            record.last_request = None;
            record.job.iter_mut().for_each(|job| job.attempt.request = None);
            record
                .rerun
                .iter_mut()
                .for_each(|answer| answer.result = RequestResult::Accepted);
        }
        Some(Sabotage::ForgetRollback) => drop(record.rolled_back.take_if(|back| back.after_attempt < record.attempt)),
        Some(Sabotage::DefaultsApplyAtOnce) => record.defaults_kept_for = None,
        Some(Sabotage::EndLiftsHold) => record.job.iter_mut().for_each(|job| job.holds_change = false),
        Some(Sabotage::AnyEditRetriesUpdate) => record.last_failure.iter_mut().for_each(|failure| failure.tried = None),
        Some(Sabotage::AnyEditUndoesStop) => record.job.iter_mut().for_each(|job| job.stopped_at_spec = None),
        _ => {}
    }
}

pub fn spoil_record(sabotage: Option<Sabotage>, record: &mut Record) {
    if sabotage == Some(Sabotage::ForgetIntent) {
        record.intent = None;
    } else if sabotage == Some(Sabotage::ForgetPointOfNoReturn) {
        record
            .candidate
            .iter_mut()
            .for_each(|new| new.overlap.is_committed = false);
    }
}

pub fn spoil_answer(world: &World, index: usize, query: &Query, answer: &mut Result<Answer, CallError>) {
    let Some(sabotage) = world.sabotage else { return };
    let record = &world.objects[index].record;
    match (sabotage, answer) {
        (Sabotage::SkipSearch, Ok(Answer::JobsNamed(jobs))) if record.intent.is_none() => jobs.clear(),
        // Or the search would find the failed update again, and make up for the fault.
        (Sabotage::AnyEditRetriesUpdate, Ok(Answer::JobsNamed(jobs))) if record.intent.is_none() => {
            let account = &world.judge.accounts[index];
            let failed = account.failed_update.filter(|_| !account.has_ever_lost_status);
            jobs.retain(|job| world.cloud.index_of(&job.id) != failed);
        }
        (Sabotage::SearchOneName, Ok(Answer::JobNames(names))) | (Sabotage::OverlookHeir, Ok(Answer::Heirs(names))) => {
            names.clear()
        }
        (Sabotage::LabelOutranksStatus, Ok(Answer::OtherOwner(other))) if world.objects[0].from.is_some() => {
            *other = None
        }
        (Sabotage::AnyQuotaWordsAreWaitedOut, Ok(Answer::Failure(text))) if text != PIPELINE_ERRORS[0] => {
            *text = format!("{QUOTA_REFUSAL} {text}");
        }
        (Sabotage::TrustReturnedJob, Ok(Answer::Job(job))) if world.objects[index].has_recorded(&job.id) => {
            job.labels
                .entry("dfo-owner".to_owned())
                .or_insert_with(|| world.objects[index].name.to_owned());
        }
        (Sabotage::StopWithoutTrying, answer) if matches!(query, Query::TryLaunch(_)) => {
            *answer = Ok(Answer::TryLaunch(()))
        }
        _ => {}
    }
}
