//! How a job differs from the spec, and the cheapest way from one to the other.

use super::fingerprint::{differs, is_known};
use super::inputs::DesiredJob;
use crate::api::{Attempt, Fingerprints, JobAddress, JobType, LaunchMethod, PastSpec};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    None,
    Scale,
    Update,
    Recreate(Obstacle),
}

/// Why an update cannot make a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Address,
    DefaultAddress,
    DirectRunner,
    JobType,
    FixedSetting,
}

/// What it takes to bring a running streaming job to the spec.
pub fn change(from: &Attempt, to: &DesiredJob) -> Change {
    change_or_rerun(from, to, false)
}

/// Whether only another job could run the spec.
pub fn needs_another_job(from: &Attempt, to: &DesiredJob) -> bool {
    matches!(change(from, to), Change::Update | Change::Recreate(_))
}

/// A rerun costs what a new `runToken` would.
pub fn change_or_rerun(from: &Attempt, to: &DesiredJob, is_rerun: bool) -> Change {
    let (old, new) = (&from.fingerprints, &to.fingerprints);
    let runs_otherwise = is_rerun || differs(&old.run, &new.run);
    if has_moved(old, &from.address, to) {
        Change::Recreate(Obstacle::Address)
    } else if !runs_otherwise && !differs(&old.scale, &new.scale) {
        Change::None
    } else if from.method == LaunchMethod::Direct || to.method == LaunchMethod::Direct {
        Change::Recreate(Obstacle::DirectRunner)
    } else if !runs_otherwise && to.scales_in_flight {
        Change::Scale
    } else if !from.address.same_region(&to.address) {
        // The request was judged for the new project and region, so it may not be sent to the old ones.
        Change::Recreate(Obstacle::DefaultAddress)
    } else if to.job_type == Some(JobType::Batch) {
        Change::Recreate(Obstacle::JobType)
    } else if has_other_fixed_settings(old, new) {
        Change::Recreate(Obstacle::FixedSetting)
    } else {
        Change::Update
    }
}

/// Spelling out a default moves nothing, and nor does a changed default.
fn has_moved(fingerprints: &Fingerprints, address: &JobAddress, to: &DesiredJob) -> bool {
    differs(&fingerprints.address, &to.fingerprints.address) && !address.is_home_of(&to.address)
}

/// A changed default touches no job by itself, but an update would send it.
fn has_other_fixed_settings(old: &Fingerprints, new: &Fingerprints) -> bool {
    if is_known(&old.fixed_with_defaults) {
        old.fixed_with_defaults != new.fixed_with_defaults
    } else {
        differs(&old.run, &new.run) && differs(&old.fixed, &new.fixed)
    }
}

/// Whether a batch job would do anything else under the spec. Its labels play no part.
pub fn has_other_work(from: &Attempt, to: &DesiredJob) -> bool {
    let (old, new) = (&from.fingerprints, &to.fingerprints);
    let works_otherwise = differs(&old.run, &new.run) && old.work != new.work;
    works_otherwise || differs(&old.scale, &new.scale) || has_moved(old, &from.address, to)
}

/// Which parts of a spec have been edited since some moment.
pub struct Edits {
    /// What Dataflow runs, but for the address and the bounds.
    pub run: bool,
    /// The same, labels aside.
    pub work: bool,
    pub scale: bool,
    pub address: bool,
    pub mappings: bool,
    pub snapshot: bool,
    pub launch_timeout: bool,
}

pub fn edits_since(past: &PastSpec, now: &DesiredJob) -> Edits {
    let (old, new) = (&past.fingerprints, &now.fingerprints);
    // A spec that could not be parsed has left no fingerprints, and any other is an edit of it.
    let run = differs(&old.run, &new.run) || old.run.is_empty();
    let timeout = now.launch_timeout.map(|timeout| timeout.as_secs());
    Edits {
        run,
        work: run && old.work != new.work,
        scale: differs(&old.scale, &new.scale),
        address: has_moved(old, &past.address, now),
        mappings: past.single_use.mappings != now.single_use.mappings,
        snapshot: past.single_use.snapshot != now.single_use.snapshot,
        launch_timeout: past.launch_timeout_seconds.is_some() && past.launch_timeout_seconds != timeout,
    }
}

/// Whether the spec has other code, parameters or `runToken` than the job.
pub fn has_other_code(from: &Attempt, to: &DesiredJob) -> bool {
    differs(&from.fingerprints.code, &to.fingerprints.code)
}

/// Takes the spec's fingerprint wherever the stored one says nothing else, so that the next edit is seen as one.
pub fn rebase(attempt: &mut Attempt, spec: &DesiredJob) {
    let (old, new) = (&mut attempt.fingerprints, &spec.fingerprints);
    if attempt.address.is_home_of(&spec.address) {
        old.address.clone_from(&new.address);
    }
    if !differs(&old.run, &new.run) {
        old.fixed.clone_from(&new.fixed);
        old.work.clone_from(&new.work);
        if !is_known(&old.fixed_with_defaults) {
            old.fixed_with_defaults.clone_from(&new.fixed_with_defaults);
        }
    }
    for (old, new) in [
        (&mut old.run, &new.run),
        (&mut old.code, &new.code),
        (&mut old.scale, &new.scale),
        (&mut old.address, &new.address),
    ] {
        if !differs(old, new) {
            old.clone_from(new);
        }
    }
}
