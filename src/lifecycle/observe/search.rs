//! The search for jobs of ours that status does not record, since status can be lost or old.

use super::observed::{ForeignJob, Observed};
use super::{claims, finished, launch_in_doubt, runs, successors};
use crate::api::*;
use crate::lifecycle::facts::{Halt, Known};
use crate::lifecycle::inputs::Inputs;
use crate::lifecycle::labels::{self, Ownership};
use crate::settings::legal_job_name;
use crate::wire::{ErrorKind, Job};

/// A name whose active jobs have been looked at.
struct Searched<'a> {
    address: JobAddress,
    /// Its unrecorded finished jobs, newest first.
    finished: Vec<&'a Job>,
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
    let is_first_search = inputs.is_restored(&observed.record);
    if is_first_search {
        check_recorded_job(known, &mut observed.record)?;
    }
    let addresses = addresses_to_search(inputs, &observed.record);
    let mut searched = Vec::new();
    for address in &addresses {
        let result = search_by_name(known, observed, address, &mut searched);
        unless_left(inputs, &observed.record, address, result)?;
    }
    let seeks_former_job = claims::former_label(inputs, &observed.record).is_some();
    for address in addresses.iter().filter(|_| is_first_search || seeks_former_job) {
        let result = search_other_names(known, observed, address, &mut searched);
        unless_left(inputs, &observed.record, address, result)?;
    }
    if is_first_search {
        search_beside(known, observed, &mut searched)?;
    }
    let record = &observed.record;
    let has_ended_for_good = |old: &Run| !old.is_active() && old.state != JobState::Updated;
    if record.job.as_ref().is_some_and(has_ended_for_good) && record.candidate.as_ref().is_some_and(Run::is_active) {
        // That job may have taken over long ago, and a later try may have failed.
        successors::settle_candidate(known, observed);
    }
    // What an ended job means depends on the jobs that are active, and on those that came before it.
    searched.sort_by_key(|name| name.finished.first().map(|job| job.create_time));
    let search_finished = |observed: &mut Observed, Searched { address, finished }: &Searched| {
        let ids: Vec<&str> = finished.iter().map(|job| job.id.as_str()).collect();
        let result = finished::search(known, observed, address, &ids, highest_recorded);
        unless_left(inputs, &observed.record, address, result)
    };
    let mut searched_without_job = Vec::new();
    for name in &searched {
        search_finished(observed, name)?;
        if observed.record.job.is_none() {
            searched_without_job.push(name);
        }
    }
    if observed
        .record
        .job
        .as_ref()
        .is_some_and(|job| job.state == JobState::Updated)
    {
        // A job that lives on by hand can be older than a failed rollout under another name.
        searched_without_job
            .into_iter()
            .try_for_each(|name| search_finished(observed, name))?;
    }
    let knew_where = !addresses.is_empty() || inputs.spec.valid().is_some();
    let is_sure = knew_where && observed.unlabelled_job().is_none();
    observed.record.needs_search = !is_sure && !is_first_search;
    if is_first_search {
        observed.record.searched_for = is_sure.then(|| inputs.uid.clone());
    }
    Ok(())
}

/// A restored record knows neither the bounds that were set since, nor whether another object has taken its job.
fn check_recorded_job(known: Known, record: &mut Record) -> Result<(), Halt> {
    let Some(job) = record.job.take_if(|job| job.is_active() && !job.is_direct()) else {
        return Ok(());
    };
    let shown = known.facts.job(job.address(), &job.id)?;
    let is_unlabelled = labels::ownership(shown, &known.inputs.owner) == Ownership::Nobodys;
    let may_have_moved = !known.facts.heirs()?.is_empty() && job.former_owner.is_none();
    if !(is_unlabelled || may_have_moved) || !claims::is_in_another_status(known, shown)? {
        record.job = Some(runs::with_bounds(known.inputs, job, shown));
    }
    Ok(())
}

/// A job can have a name that neither the spec nor the annotation gives: it was adopted by id, or a new name is held.
fn search_other_names<'a>(
    known: Known<'a>,
    observed: &mut Observed<'a>,
    region: &JobAddress,
    searched: &mut Vec<Searched<'a>>,
) -> Result<(), Halt> {
    let mut names = known.facts.job_names_of(region, &known.inputs.owner)?.to_vec();
    if let Some((label, from)) =
        claims::former_label(known.inputs, &observed.record).zip(known.inputs.handover.from.as_ref())
    {
        names.extend_from_slice(known.facts.job_names_of(region, label)?);
        // No list of active jobs has a batch run that is done. It may well have been named after its object.
        names.extend(from.rsplit('/').next().map(legal_job_name));
    }
    for name in names {
        let address = JobAddress { name, ..region.clone() };
        search_by_name(known, observed, &address, searched)?;
    }
    Ok(())
}

/// The new job of a move says where the old one is, also after it has been given up.
fn search_beside<'a>(
    known: Known<'a>,
    observed: &mut Observed<'a>,
    searched: &mut Vec<Searched<'a>>,
) -> Result<(), Halt> {
    let mut regions: Vec<JobAddress> = observed
        .record
        .runs()
        .filter_map(|run| run.attempt.beside.clone())
        .collect();
    for Searched { address, finished } in searched.iter().filter(|_| known.inputs.behaviour.update.is_parallel()) {
        let Some(newest) = finished.first() else { continue };
        let job = known.facts.job(address, &newest.id)?;
        if labels::ownership(job, &known.inputs.owner) == Ownership::Ours {
            regions.extend(labels::read(job, address).beside);
        }
    }
    for region in regions {
        match search_other_names(known, observed, &region, searched) {
            // The move may be long over, and that project gone.
            Err(Halt::Failed(error)) if matches!(error.kind, ErrorKind::Denied | ErrorKind::NotFound) => {}
            result => result?,
        }
    }
    Ok(())
}

/// A project that the object has left, or our access to it, may well be gone. That is no reason to wait.
fn unless_left(inputs: &Inputs, record: &Record, address: &JobAddress, searched: Result<(), Halt>) -> Result<(), Halt> {
    let is_refusal = |kind| matches!(kind, ErrorKind::Denied | ErrorKind::NotFound);
    match searched {
        Err(Halt::Failed(error)) if is_refusal(error.kind) && has_left(inputs, record, address) => Ok(()),
        other => other,
    }
}

/// A launcher carries its intent, from which a lost one is rebuilt.
fn search_launchers(known: Known, observed: &mut Observed) -> Result<(), Halt> {
    let Some(newest) = known.facts.launchers()?.iter().max_by_key(|launcher| launcher.number()) else {
        return Ok(());
    };
    let record = &mut observed.record;
    // A number is used again if status was lost in between, so an old record cannot go by numbers alone.
    let is_restored = record.searched_for.is_some() && known.inputs.is_restored(record);
    let is_later_run = |intent: &Intent| {
        let mut runs = record.runs();
        let is_same_attempt = |run: &Run| {
            let (ours, its) = (&run.attempt, &intent.attempt);
            ours.number == its.number
                && ours.address.same_as(&its.address)
                && ours.fingerprints.run == its.fingerprints.run
        };
        match intent.attempt.method {
            LaunchMethod::Direct => runs.all(|run| run.since < intent.since),
            _ => is_restored && runs.all(|run| run.since < intent.since && !is_same_attempt(run)),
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
    let recorded = record.runs().map(Run::address).chain(&inputs.last_addresses);
    let spec = inputs
        .spec
        .valid()
        .filter(|_| !inputs.is_deleting || inputs.last_addresses.is_empty());
    let alternate = spec
        .filter(|_| inputs.behaviour.update.is_parallel())
        .map(|spec| spec.address.alternate());
    distinct(recorded.chain(spec.map(|spec| &spec.address)).chain(&alternate))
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
            .filter(|_| !inputs.is_searched(record))
            .chain(recorded),
    )
}

/// Whether nothing of ours runs there, or is to.
fn has_left(inputs: &Inputs, record: &Record, address: &JobAddress) -> bool {
    let spec_is_there = inputs.spec.valid().map(|spec| spec.address.same_region(address));
    let is_over = match record.runs().rfind(|job| job.address().same_as(address)) {
        // An old record's word is taken only if the spec has moved on as well.
        Some(job) => !job.is_active() && (inputs.is_searched(record) || spec_is_there == Some(false)),
        None => inputs.is_searched(record),
    };
    is_over && (inputs.wants_no_job() || spec_is_there != Some(true))
}

fn search_by_name<'a>(
    known: Known<'a>,
    observed: &mut Observed<'a>,
    address: &JobAddress,
    searched: &mut Vec<Searched<'a>>,
) -> Result<(), Halt> {
    if searched.iter().any(|name| name.address.same_as(address)) {
        return Ok(());
    }
    let mut finished = Vec::new();
    for summary in known.facts.jobs_named(address)?.into_iter().rev() {
        if observed.is_recorded(&summary.id) {
            if observed.has_taken_over(&summary.id) {
                // Skip jobs that ended before the recorded one started.
                finished.clear();
            }
        } else if summary.state.is_terminal() {
            finished.push(summary);
        } else {
            let job = known.facts.job(address, &summary.id)?;
            match claims::ownership(known, &observed.record, job, address)? {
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
    finished.reverse();
    searched.push(Searched {
        address: address.clone(),
        finished,
    });
    Ok(())
}
