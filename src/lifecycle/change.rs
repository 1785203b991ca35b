//! How a job differs from the spec, and the cheapest way from one to the other.

use super::fingerprint::differs;
use super::inputs::DesiredJob;
use crate::api::{Attempt, JobType, LaunchMethod};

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
    let (old, new) = (&from.fingerprints, &to.fingerprints);
    let runs_otherwise = differs(&old.run, &new.run);
    if differs(&old.address, &new.address) && !from.address.same_as(&to.address) {
        Change::Recreate(Obstacle::Address)
    } else if !runs_otherwise && !differs(&old.scale, &new.scale) {
        Change::None
    } else if from.method == LaunchMethod::Direct || to.method == LaunchMethod::Direct {
        Change::Recreate(Obstacle::DirectRunner)
    } else if !runs_otherwise && to.scales_in_flight() {
        Change::Scale
    } else if !from.address.same_region(&to.address) {
        // The request was judged for the new project and region, so it may not be sent to the old ones.
        Change::Recreate(Obstacle::DefaultAddress)
    } else if to.job_type == Some(JobType::Batch) {
        Change::Recreate(Obstacle::JobType)
    } else if runs_otherwise && differs(&old.fixed, &new.fixed) {
        Change::Recreate(Obstacle::FixedSetting)
    } else {
        Change::Update
    }
}

/// Whether the spec has other code, parameters or `runToken` than the job.
pub fn has_other_code(from: &Attempt, to: &DesiredJob) -> bool {
    differs(&from.fingerprints.code, &to.fingerprints.code)
}

/// Takes the spec's fingerprint wherever the stored one says nothing else, so that the next edit is seen as one.
pub fn rebase(attempt: &mut Attempt, spec: &DesiredJob) {
    let (old, new) = (&mut attempt.fingerprints, &spec.fingerprints);
    if attempt.address.same_as(&spec.address) {
        old.address.clone_from(&new.address);
    }
    if !differs(&old.run, &new.run) {
        old.fixed.clone_from(&new.fixed);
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
