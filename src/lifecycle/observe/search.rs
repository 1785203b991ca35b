//! The search for jobs of ours that status does not record, since status can be lost or old.

use super::observed::{ForeignJob, Observed};
use super::{launch_in_doubt, runs};
use crate::api::*;
use crate::lifecycle::facts::{Halt, Known};
use crate::lifecycle::inputs::Inputs;
use crate::lifecycle::labels::{self, Ownership};
use crate::wire::{ErrorKind, Job};

/// How many finished jobs of one name are opened in search of one of ours. Each costs a call.
const FINISHED_TO_OPEN: usize = 20;

/// Whether the record has been compared with Dataflow's list since the object was made or restored.
pub fn is_searched(inputs: &Inputs, record: &Record) -> bool {
    record.searched_for.as_ref() == Some(&inputs.uid)
}

pub fn search<'a>(known: Known<'a>, observed: &mut Observed<'a>) -> Result<(), Halt> {
    let inputs = known.inputs;
    let highest_recorded = observed.record.attempt;
    observed.foreign_jobs.clear();
    search_launchers(known, observed)?;
    // A launch in doubt has its own search, and blocks every action until that is over.
    if observed.record.intent.is_some() {
        return Ok(());
    }
    if !is_searched(inputs, &observed.record)
        && let Some(job) = observed.record.job.take_if(|job| job.is_active() && !job.is_direct())
    {
        let shown = known.facts.job(job.address(), &job.id)?;
        observed.record.job = Some(runs::with_bounds(inputs, job, shown));
    }
    let addresses = addresses_to_search(inputs, &observed.record);
    for address in &addresses {
        match search_by_name(known, observed, address, highest_recorded) {
            Err(Halt::Failed(error))
                if matches!(error.kind, ErrorKind::Denied | ErrorKind::NotFound)
                    && has_left(inputs, &observed.record, address) => {}
            result => result?,
        }
    }
    let knew_where = !addresses.is_empty() || inputs.spec.valid().is_some();
    let is_sure = knew_where && observed.unlabelled_job().is_none();
    observed.record.searched_for = is_sure.then(|| inputs.uid.clone());
    Ok(())
}

/// A launcher carries its intent, from which a lost one is rebuilt.
fn search_launchers(known: Known, observed: &mut Observed) -> Result<(), Halt> {
    let Some(newest) = known.facts.launchers()?.iter().max_by_key(|launcher| launcher.number()) else {
        return Ok(());
    };
    let record = &mut observed.record;
    // A number is used again if status was lost in between, so an old record cannot go by numbers alone.
    let is_restored = record.searched_for.is_some() && !is_searched(known.inputs, record);
    let is_later_run = |intent: &Intent| {
        let mut runs = record.runs();
        match intent.attempt.method {
            LaunchMethod::Direct => runs.all(|run| run.since < intent.since),
            _ => is_restored && runs.all(|run| run.since < intent.since && run.attempt.number != newest.number()),
        }
    };
    let is_unrecorded = newest.number() > record.attempt || newest.intent.as_ref().is_some_and(is_later_run);
    if record.intent.is_some() || !is_unrecorded {
        return Ok(());
    }
    record.attempt = record.attempt.max(newest.number());
    record.intent.clone_from(&newest.intent);
    if is_restored {
        // Or the same intent would be taken up again once it is given up.
        record.searched_for = None;
    }
    launch_in_doubt::resolve(known, observed)
}

/// A Direct run has no address in Dataflow, and is left out.
fn distinct<'a>(addresses: impl Iterator<Item = &'a JobAddress>) -> Vec<JobAddress> {
    let mut kept: Vec<JobAddress> = Vec::new();
    for address in addresses.filter(|address| !address.project.is_empty()) {
        if !kept.iter().any(|known| known.same_as(address)) {
            kept.push(address.clone());
        }
    }
    kept
}

/// Wherever a job of ours could be. A spec that is invalid or on its way out opens no new project.
fn addresses_to_search(inputs: &Inputs, record: &Record) -> Vec<JobAddress> {
    let recorded = record.job.iter().map(Run::address).chain(&inputs.last_addresses);
    let spec = inputs
        .spec
        .valid()
        .filter(|_| !inputs.is_deleting || inputs.last_addresses.is_empty());
    distinct(recorded.chain(spec.map(|spec| &spec.address)))
}

/// Where a later search has to go if status is lost. Until one has been made, no address is given up.
pub fn addresses_to_remember(inputs: &Inputs, record: &Record) -> Vec<JobAddress> {
    let recorded = record
        .runs()
        .map(Run::address)
        .chain(record.intent.iter().map(|intent| &intent.attempt.address));
    distinct(
        inputs
            .last_addresses
            .iter()
            .filter(|_| !is_searched(inputs, record))
            .chain(recorded),
    )
}

/// Whether nothing of ours runs there, or is to. The project, or our access to it, may well be gone.
fn has_left(inputs: &Inputs, record: &Record, address: &JobAddress) -> bool {
    let spec_is_there = inputs.spec.valid().map(|spec| spec.address.same_region(address));
    let is_over = match record.job.as_ref().filter(|job| job.address().same_as(address)) {
        // An old record's word is taken only if the spec has moved on as well.
        Some(job) => !job.is_active() && (is_searched(inputs, record) || spec_is_there == Some(false)),
        None => is_searched(inputs, record),
    };
    is_over && (inputs.wants_no_job() || spec_is_there != Some(true))
}

fn search_by_name<'a>(
    known: Known<'a>,
    observed: &mut Observed<'a>,
    address: &JobAddress,
    highest_recorded: u32,
) -> Result<(), Halt> {
    let mut finished = Vec::new();
    for summary in known.facts.jobs_named(address)?.into_iter().rev() {
        if observed.is_recorded(&summary.id) {
            // Skip jobs that ended before a recorded one started.
            finished.clear();
        } else if summary.state.is_terminal() {
            finished.push(&summary.id);
        } else {
            let job = known.facts.job(address, &summary.id)?;
            match labels::ownership(job, &known.inputs.owner) {
                Ownership::Ours => observed.track(runs::found(known, &observed.record, job, address)?),
                _ if job.state.is_terminal() => {}
                ownership => observed.foreign_jobs.push(ForeignJob {
                    address: address.clone(),
                    job,
                    ownership,
                }),
            }
        }
    }
    for id in finished.into_iter().rev().take(FINISHED_TO_OPEN) {
        let job = known.facts.job(address, id)?;
        let is_ours = labels::ownership(job, &known.inputs.owner) == Ownership::Ours;
        if is_ours && weigh_finished(known, observed, job, address, highest_recorded)? {
            break;
        }
    }
    Ok(())
}

/// Records what a finished job of ours means for the next step. Returns whether older ones no longer matter.
fn weigh_finished(
    known: Known,
    observed: &mut Observed,
    job: &Job,
    address: &JobAddress,
    highest_recorded: u32,
) -> Result<bool, Halt> {
    let (attempt, record) = (labels::read(job, address), &mut observed.record);
    let has_active_job = record.active_runs().next().is_some();
    let is_news = record
        .job
        .as_ref()
        .is_none_or(|recorded| outranks(job, &attempt, recorded));
    record.attempt = record.attempt.max(attempt.number);
    // A job that was updated by hand has no labels, but its predecessor has.
    let may_have_successor = !has_active_job
        && observed
            .foreign_jobs
            .iter()
            .any(|foreign| foreign.ownership == Ownership::Nobodys);
    let matters = match (attempt.purpose, &job.state) {
        (_, JobState::Updated) => may_have_successor,
        (Purpose::Launch, _) => !has_active_job && job.job_type == Some(JobType::Batch),
        (_, JobState::Failed) => attempt.number > highest_recorded && has_active_job && record.candidate.is_none(),
        _ => false,
    };
    if !(is_news && matters) {
        return Ok(!may_have_successor);
    }
    let run = runs::found(known, record, job, address)?;
    match run.state {
        JobState::Updated => observed.past_runs.extend(record.job.replace(run)),
        _ => observed.track(run),
    }
    Ok(true)
}

/// Whether a finished job of ours says more about the present than the recorded one does.
fn outranks(job: &Job, attempt: &Attempt, recorded: &Run) -> bool {
    // Attempts are counted afresh when all memory of an address is lost, so their numbers are second best.
    let is_later = job
        .create_time
        .map_or(attempt.number > recorded.attempt.number, |time| time > recorded.since);
    // A recorded job that never ran may be a guess, which a labelled success of the same attempt corrects.
    is_later || (!recorded.has_run() && job.state == JobState::Done && attempt.number >= recorded.attempt.number)
}
