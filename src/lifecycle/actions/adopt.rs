//! Taking over a job that runs already. It changes the record, and nothing in Dataflow.

use super::action::Prepared;
use super::checks::NotNow;
use crate::api::{AdoptionPolicy, Attempt, Finding, JobAddress, JobOrigin, Purpose, Run};
use crate::lifecycle::facts::{Halt, Known, LONGEST_CHAIN};
use crate::lifecycle::inputs::DesiredJob;
use crate::lifecycle::labels::{self, Ownership};
use crate::lifecycle::message;
use crate::lifecycle::observe::{Observed, found, note_success, run_of};
use crate::wire::Job;

pub fn prepare<'a>(known: Known<'a>, observed: &mut Observed<'a>, spec: &DesiredJob) -> Result<Prepared, NotNow> {
    let adoption = &known.inputs.behaviour.adoption;
    if let (Some(old), AdoptionPolicy::Never) = (&known.inputs.handover.from, adoption.policy) {
        // The search would have found a job with that object's label.
        return Err(message::nothing_to_take_over(old).into());
    }
    let id = &adoption.job_id;
    let job = match id.as_str() {
        "" => observed.foreign_job_at(&spec.address).map(|foreign| foreign.job),
        id => job_by_id(known, &spec.address, id)?,
    };
    let job = job.ok_or_else(|| message::nothing_to_adopt(&spec.address, id))?;
    let address = JobAddress {
        name: job.name.clone(),
        ..spec.address.clone()
    };
    let run = match labels::ownership(job, &known.inputs.owner) {
        Ownership::Ours => match known.facts.other_owner(&job.id)? {
            Some(other) => return Err(message::adopted_by_another(job, &known.inputs.handover.own_name, other).into()),
            None => found(known, &observed.record, job, &address)?,
        },
        Ownership::TooEarly => return Err(message::adoption_waits_for_labels(job).into()),
        Ownership::Theirs => return Err(message::labelled_for_another(job).into()),
        Ownership::Nobodys => {
            has_no_other_owner(known, job, &address)?;
            let differences = differences(known, spec, &address, job)?;
            let attempt = Attempt {
                source: None,
                ..spec.attempt(observed.record.attempt, Purpose::Launch, address)
            };

            // Whoever ran it before may have set bounds in flight, which a replacement would inherit.
            Run {
                was_scaled: true,
                differences,
                bounds: spec.own_bounds.clone(),
                ..run_of(known, job, attempt, JobOrigin::Adopted)?
            }
        }
    };
    observed.foreign_jobs.retain(|foreign| foreign.job.id != run.id);
    observed.track(run);
    // What kept a launch back has no bearing on this job.
    observed.record.last_failure = None;
    note_success(&mut observed.record);
    Ok(Prepared::Recorded)
}

fn differences(known: Known, spec: &DesiredJob, address: &JobAddress, job: &Job) -> Result<Vec<Finding>, Halt> {
    match known.facts.details(address, &job.id) {
        Ok(details) => Ok(spec
            .declared
            .iter()
            .flat_map(|declared| declared.differences(details))
            .collect()),
        // Dataflow refuses this view of some jobs, which is no reason to leave one without an owner.
        Err(Halt::Failed(error)) if !error.is_transient() => Ok(Vec::new()),
        Err(halt) => Err(halt),
    }
}

/// An update gives a job a new id, and the spec still means that job.
fn job_by_id<'a>(known: Known<'a>, address: &JobAddress, id: &str) -> Result<Option<&'a Job>, Halt> {
    let Some(job) = known.facts.job_if_known(address, id)? else {
        return Ok(None);
    };
    Ok(Some(known.facts.last_successor(address, job)?).filter(|job| !job.state.is_terminal()))
}

/// A job that was updated by hand has no labels, but belongs to whoever had any of the jobs before it.
fn has_no_other_owner(known: Known, job: &Job, address: &JobAddress) -> Result<(), NotNow> {
    let mut earlier = job.replace_job_id.as_ref();
    for _ in 0..LONGEST_CHAIN {
        let Some(id) = earlier else { break };
        let predecessor = known.facts.job_if_known(address, id)?;
        let ownership = predecessor.map(|job| labels::ownership(job, &known.inputs.owner));
        if ownership == Some(Ownership::Theirs) || known.facts.other_owner(id)?.is_some() {
            return Err(message::replaced_anothers(job).into());
        }
        earlier = predecessor
            .filter(|_| ownership != Some(Ownership::Ours))
            .and_then(|job| job.replace_job_id.as_ref());
    }
    match known.facts.other_owner(&job.id)? {
        Some(other) => Err(message::adopted_by_another(job, &known.inputs.handover.own_name, other).into()),
        None => Ok(()),
    }
}
