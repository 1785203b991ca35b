//! Taking over a job that runs already. It changes the record, and nothing in Dataflow.

use super::action::Prepared;
use super::checks::NotNow;
use crate::api::{Attempt, JobAddress, JobOrigin, Purpose, Run};
use crate::lifecycle::facts::{Halt, Known};
use crate::lifecycle::inputs::DesiredJob;
use crate::lifecycle::labels::{self, Ownership};
use crate::lifecycle::message;
use crate::lifecycle::observe::{Observed, found, run_of};
use crate::wire::{ErrorKind, Job};

pub fn prepare<'a>(known: Known<'a>, observed: &mut Observed<'a>, spec: &DesiredJob) -> Result<Prepared, NotNow> {
    let id = &known.inputs.behaviour.adoption.job_id;
    let job = match id.as_str() {
        "" => observed.foreign_job_at(&spec.address).map(|foreign| foreign.job),
        id => job_if_known(known, &spec.address, id)?.filter(|job| !job.state.is_terminal()),
    };
    let job = job.ok_or_else(|| message::nothing_to_adopt(&spec.address, id))?;
    let address = JobAddress {
        name: job.name.clone(),
        ..spec.address.clone()
    };
    let run = match labels::ownership(job, &known.inputs.owner) {
        Ownership::Ours => found(known, &observed.record, job, &address)?,
        Ownership::TooEarly => return Err(message::adoption_waits_for_labels(job).into()),
        Ownership::Theirs => return Err(message::labelled_for_another(job).into()),
        Ownership::Nobodys => {
            has_no_other_owner(known, job, &address)?;
            let attempt = spec.attempt(observed.record.attempt, Purpose::Launch, address);
            let attempt = Attempt {
                uses: spec.single_use.clone(),
                ..attempt
            };
            // Whoever ran it before may have set bounds in flight, which a replacement would inherit.
            Run {
                was_scaled: true,
                ..run_of(known, job, attempt, JobOrigin::Adopted)?
            }
        }
    };
    observed.foreign_jobs.retain(|foreign| foreign.job.id != run.id);
    observed.track(run);
    Ok(Prepared::Recorded)
}

/// `None` for an id that Dataflow does not know, or no longer does.
fn job_if_known<'a>(known: Known<'a>, address: &JobAddress, id: &str) -> Result<Option<&'a Job>, Halt> {
    match known.facts.job(address, id) {
        Err(Halt::Failed(error)) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Rejected) => Ok(None),
        job => job.map(Some),
    }
}

/// A job that was updated by hand has no labels, but belongs to whoever had the job before it.
fn has_no_other_owner(known: Known, job: &Job, address: &JobAddress) -> Result<(), NotNow> {
    if let Some(id) = &job.replace_job_id {
        let predecessor = job_if_known(known, address, id)?;
        let is_theirs = predecessor.is_some_and(|job| labels::ownership(job, &known.inputs.owner) == Ownership::Theirs);
        if is_theirs || known.facts.other_owner(id)?.is_some() {
            return Err(message::replaced_anothers(job).into());
        }
    }
    match known.facts.other_owner(&job.id)? {
        Some(other) => Err(message::adopted_by_another(job, other).into()),
        None => Ok(()),
    }
}
