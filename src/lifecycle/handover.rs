//! Moving a job from one object to another. Nothing changes in Dataflow.
//!
//! 1. The old object is deleted. It stores an offer in its record, and from then on touches no job.
//! 2. The new object, its heir, copies that record.
//! 3. The old object sees the copy, and lets its finalizer go.

use super::facts::{Halt, Known, Peer};
use super::message;
use super::observe::{Depth, Observed, observe};
use super::step::{ReadyCondition, Step};
use crate::api::{JobAddress, Record, Run};

fn namespace(name: &str) -> &str {
    name.split('/').next().unwrap_or_default()
}

/// Whether a job may go from one object to the other. `consent` is the old object's annotation.
pub fn may_move(old: &str, new: &str, consent: Option<&str>) -> bool {
    namespace(old) == namespace(new) || consent == Some(new)
}

/// The step of an object that is being deleted, if its job is to go to an heir.
pub fn give<'a>(known: Known<'a>, observed: &mut Observed<'a>) -> Result<Option<Step>, Halt> {
    let inputs = known.inputs;
    let Some(heir) = find_heir(known, &observed.record)? else {
        observed.record.offered_to = None;
        return Ok(None);
    };
    let name = &heir.handover.own_name;
    if heir.record.taken_over_from.as_ref() == Some(&inputs.uid) {
        return Ok(Some(Step::Release));
    }
    if observed.record.offered_to.as_ref() == Some(name) {
        // The wait can be long, and the job can end meanwhile.
        observe(known, observed, Depth::Poll)?;
    } else {
        observed.record.offered_to = None;
        observe(known, observed, Depth::Fresh)?;
        let record = &mut observed.record;
        if record.intent.is_some() && !inputs.is_orphaning() {
            // The usual steps settle a launch in doubt, and stop nothing until then.
            return Ok(None);
        } else if record.intent.is_none() && inputs.is_searched(record) {
            if record.runs().next().is_none() || record.runs().any(Run::is_direct) {
                return Ok(None);
            }
            record.offered_to = Some(name.clone());
        }
    }
    Ok(Some(Step::Wait(message::waiting_for_heir(name))))
}

fn find_heir<'a>(known: Known<'a>, record: &Record) -> Result<Option<&'a Peer>, Halt> {
    let own = &known.inputs.handover;
    for name in record.offered_to.iter().chain(&own.to).chain(known.facts.heirs()?) {
        let Some(peer) = known.facts.peer(name)? else { continue };
        let has_taken_over = peer.record.taken_over_from.as_ref() == Some(&known.inputs.uid);
        let waits = peer.handover.from.as_ref() == Some(&own.own_name) && !peer.is_deleting && !has_job(&peer.record);
        if has_taken_over || (waits && may_move(&own.own_name, name, own.to.as_deref())) {
            return Ok(Some(peer));
        }
    }
    Ok(None)
}

fn has_job(record: &Record) -> bool {
    record.runs().next().is_some() || record.intent.is_some()
}

/// Copies the old object's record once it is on offer. Returns what to report while that object holds on to its job.
pub fn take<'a>(known: Known<'a>, observed: &mut Observed<'a>) -> Result<Option<ReadyCondition>, Halt> {
    let (inputs, own_name) = (known.inputs, &known.inputs.handover.own_name);
    let from = inputs
        .handover
        .from
        .as_ref()
        .filter(|_| !inputs.is_deleting && !has_job(&observed.record));
    let Some((from, spec)) = from.zip(inputs.spec.valid()) else {
        return Ok(None);
    };
    let Some(old) = known.facts.peer(from)? else {
        return Ok(None);
    };

    if !may_move(from, own_name, old.handover.to.as_deref()) {
        return Ok(Some(message::waiting_for_consent(from, own_name)));
    } else if !old.is_deleting || old.record.offered_to.as_ref() != Some(own_name) {
        return Ok(Some(message::waiting_for_deletion(from)));
    }
    // This namespace's policies have judged only the spec's project and region.
    let is_elsewhere = |run: &Run| !run.address().same_region(&spec.address);
    if namespace(from) != namespace(own_name) && old.record.runs().any(is_elsewhere) {
        return Ok(Some(message::job_is_elsewhere(from)));
    }
    observed.record = copy(known, &spec.address, &observed.record, old);
    observed.foreign_jobs.clear();
    observe(known, observed, Depth::Poll)?;
    Ok(None)
}

/// What is known of the jobs goes along. Requests, turns, defaults and the kept spec belong to the old object.
fn copy(known: Known, address: &JobAddress, own: &Record, old: &Peer) -> Record {
    let inherited = |run: &Run| {
        let mut run = run.clone();
        run.former_owner.get_or_insert_with(|| old.owner.clone());
        run.attempt.address.identity.clone_from(&address.identity);
        run.trial = None;
        run
    };
    let theirs = old.record.clone();
    Record {
        job: theirs.job.as_ref().map(inherited),
        candidate: theirs.candidate.as_ref().map(inherited),
        previous_job: theirs.previous_job.as_deref().map(inherited).map(Box::new),
        last_failure: theirs.last_failure,
        attempt: theirs.attempt.max(own.attempt),
        failures: theirs.failures,
        checked_revision: theirs.checked_revision,
        used: theirs.used,
        earlier_success: theirs.earlier_success,
        rolled_back: theirs.rolled_back,
        searched_for: Some(known.inputs.uid.clone()),
        taken_over_at: Some(known.now),
        taken_over_from: Some(old.uid.clone()),
        ..own.clone()
    }
}
