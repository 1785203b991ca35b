//! Whose a job is that the record does not name. An id in an object's status, or its `adoption.from`, outranks the
//! job's label, since a job that has moved keeps the label of the object that launched it.

use std::time::Duration;

use crate::api::{JobAddress, JobOrigin, Record, Run};
use crate::lifecycle::facts::{Halt, Known, LONGEST_CHAIN, Peer};
use crate::lifecycle::inputs::{Inputs, later};
use crate::lifecycle::labels::{self, Ownership};
use crate::wire::Job;

/// How far Dataflow's clock may be ahead of the API server's.
const CLOCK_SKEW: Duration = Duration::from_mins(1);

/// For an active job.
pub fn ownership(known: Known, record: &Record, job: &Job, address: &JobAddress) -> Result<Ownership, Halt> {
    if !has_our_label(known, record, job, address)? {
        return Ok(labels::ownership(job, &known.inputs.owner));
    }
    // An heir that has lost its status gets the first look.
    if heirs_of_namesake(known, job)?
        .iter()
        .any(|heir| heir.record.searched_for.as_ref() != Some(&heir.uid))
    {
        return Ok(Ownership::TooEarly);
    }
    Ok(if is_taken(known, record, job, address)? {
        Ownership::Theirs
    } else {
        Ownership::Ours
    })
}

/// This name's heirs, if an earlier object of this name launched the job.
fn heirs_of_namesake<'a>(known: Known<'a>, job: &Job) -> Result<Vec<&'a Peer>, Halt> {
    let (inputs, mut heirs) = (known.inputs, Vec::new());
    if labels::owner_of(job) == Some(&inputs.owner) && job.create_time.is_some_and(|time| time < inputs.created) {
        for name in known.facts.heirs()? {
            heirs.extend(
                known
                    .facts
                    .peer(name)?
                    .filter(|heir| heir.handover.from.as_ref() == Some(&inputs.handover.own_name)),
            );
        }
    }
    Ok(heirs)
}

/// The label of the object that this one takes over from, while a search may still turn up its job.
pub fn former_label<'a>(inputs: &'a Inputs, record: &Record) -> Option<&'a str> {
    inputs
        .handover
        .former_label
        .as_deref()
        .filter(|_| record.job.is_none() || inputs.is_restored(record))
}

/// This object's own label, or that of the object before it, if that has no say over the job any more.
pub fn has_our_label(known: Known, record: &Record, job: &Job, address: &JobAddress) -> Result<bool, Halt> {
    let (inputs, label) = (known.inputs, labels::owner_of(job));
    let from = inputs
        .handover
        .from
        .as_ref()
        .filter(|_| label.is_some() && label == former_label(inputs, record));
    let Some(from) = from else {
        return Ok(label == Some(&inputs.owner));
    };
    let Some(namesake) = known.facts.peer(from)? else {
        return Ok(true);
    };

    // That name may have been created again since the move, and have jobs of its own.
    let is_older = job.create_time.is_some_and(|time| time < namesake.created);
    let is_where_ours_would_be = inputs.last_addresses.iter().any(|last| last.same_as(address))
        || inputs
            .spec
            .valid()
            .is_some_and(|spec| address.is_home_of(&spec.address));
    Ok(is_older && !job.state.is_terminal() && is_where_ours_would_be)
}

/// Whether the job has gone to an heir, or another object has it in its status, or one that took over from it.
pub fn is_taken(known: Known, record: &Record, job: &Job, address: &JobAddress) -> Result<bool, Halt> {
    let inputs = known.inputs;
    let is_own_launch =
        labels::owner_of(job) == Some(&inputs.owner) && job.create_time > Some(later(inputs.created, CLOCK_SKEW));
    // An object gives a job away only when it is deleted.
    if is_own_launch && !inputs.is_deleting && !inputs.is_restored(record) {
        return Ok(false);
    }
    if heirs_of_namesake(known, job)?
        .iter()
        .any(|heir| job.create_time < heir.record.taken_over_at)
    {
        return Ok(true);
    }
    let mut next = Some(job);
    for _ in 0..LONGEST_CHAIN {
        let Some(job) = next else { break };
        if is_in_another_status(known, job)? {
            return Ok(true);
        }
        next = job
            .replaced_by_job_id
            .as_ref()
            .map(|id| known.facts.job_if_known(address, id))
            .transpose()?
            .flatten();
    }
    Ok(false)
}

/// Dataflow may answer a launch with a job that had the name already. Until the other object sees the labels, its
/// status then names a job that it has no claim to.
pub fn is_in_another_status(known: Known, job: &Job) -> Result<bool, Halt> {
    let Some(name) = known.facts.other_owner(&job.id)? else {
        return Ok(false);
    };
    let is_taken_for_own_launch =
        |run: &Run| run.id == job.id && run.origin == JobOrigin::Launched && run.former_owner.is_none();
    let is_mistaken = |other: &Peer| {
        labels::owner_of(job).is_some_and(|label| label != other.owner)
            && other.record.runs().any(is_taken_for_own_launch)
    };
    Ok(!known.facts.peer(name)?.is_some_and(is_mistaken))
}
