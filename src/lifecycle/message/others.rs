//! About other people's jobs.

use super::words::*;
use crate::api::Reason::*;
use crate::api::*;
use crate::lifecycle::labels::Ownership;
use crate::lifecycle::step::ReadyCondition;
use crate::wire::Job;

pub fn name_taken(job: &Job, name: &str, ownership: Ownership) -> ReadyCondition {
    let (reason, whose) = match ownership {
        Ownership::TooEarly => (WaitingForPreviousRun, "shows no labels yet to say whose it is."),
        Ownership::Theirs => (
            NameConflict,
            "belongs to another DataflowJob or installation. Set another spec.jobName.",
        ),
        Ownership::Nobodys | Ownership::Ours => (
            NameConflict,
            "is not this object's. Set another spec.jobName, or take it over with spec.adoption.policy: Required.",
        ),
    };
    ready(reason, format!("Job {} has the name {name}, and {whose}", job.id))
}

pub fn nothing_to_adopt(
    JobAddress {
        project, region, name, ..
    }: &JobAddress,
    id: &str,
) -> ReadyCondition {
    let sought = if id.is_empty() {
        format!("is named {name}")
    } else {
        format!("has the id {id}")
    };
    let next = "If the job runs under another name, set spec.adoption.jobID to its id. If none runs, remove spec.adoption to launch one.";
    ready(
        NothingToAdopt,
        format!("No active job in {project}/{region} {sought}. {next}"),
    )
}

pub fn adoption_waits_for_labels(job: &Job) -> ReadyCondition {
    ready(
        WaitingForPreviousRun,
        format!("Job {} shows no labels yet to say whose it is.", job.id),
    )
}

pub fn labelled_for_another(job: &Job) -> ReadyCondition {
    ready(
        NameConflict,
        format!(
            "Job {} belongs to another DataflowJob or installation, and cannot be adopted.",
            job.id
        ),
    )
}

pub fn replaced_anothers(job: &Job) -> ReadyCondition {
    ready(
        NameConflict,
        format!(
            "Job {} replaced one of another DataflowJob, and cannot be adopted.",
            job.id
        ),
    )
}

/// Both names are `namespace/name`. Another namespace's names are not for this one's readers.
pub fn adopted_by_another(job: &Job, own: &str, other: &str) -> ReadyCondition {
    let other = match (own.split_once('/'), other.split_once('/')) {
        (Some((ours, _)), Some((theirs, name))) if ours == theirs => format!("the DataflowJob {name}"),
        _ => "a DataflowJob in another namespace".to_owned(),
    };
    ready(NameConflict, format!("Job {} has been adopted by {other}.", job.id))
}

pub fn waiting_for_heir(heir: &str) -> ReadyCondition {
    let next = "To stop the job instead, delete that object, or remove its spec.adoption.from.";
    ready(
        WaitingForHandover,
        format!("The job is left as it is until {heir} has taken it over. {next}"),
    )
}

pub fn waiting_for_deletion(old: &str) -> ReadyCondition {
    ready(
        WaitingForHandover,
        format!("The job of {old} is taken over once that object is deleted."),
    )
}

pub fn waiting_for_consent(old: &str, new: &str) -> ReadyCondition {
    let next = format!("Give it the annotation {HAND_OVER_ANNOTATION}: {new}, and then delete it.");
    ready(
        WaitingForHandover,
        format!("{old} is in another namespace, and has not agreed to hand its job over. {next}"),
    )
}

pub fn job_is_elsewhere(old: &str) -> ReadyCondition {
    let next = "Name the job's own until it has been taken over.";
    ready(
        NothingToAdopt,
        format!("The job of {old} is not in the spec's project and region. {next}"),
    )
}

pub fn nothing_to_take_over(old: &str) -> ReadyCondition {
    let next = "Correct spec.adoption.from, or remove it to launch a job.";
    ready(
        NothingToAdopt,
        format!("{old} does not exist, and has left no job that this object may take. {next}"),
    )
}
