//! What can come next for an object.

use jiff::Timestamp;

use super::facts::Launcher;
use super::inputs::Inputs;
use crate::api::{Cause, Reason, Record, Run, StopMode};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Wait(ReadyCondition),
    Launch(Cause),
    Adopt,
    CheckGraph,
    Update,
    /// Launch a job beside the running one.
    StartParallel,
    /// Give up the spec for the last good one, for this cause.
    RollBack(String),
    Scale,
    Stop(Role, StopMode, StopCause),
    RemoveLauncher(String),
    /// Remove the finalizer.
    Release,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopCause {
    /// `desiredState` or deletion asks for no job.
    DesiredState,
    /// A job of the new spec is to follow.
    Recreate,
    /// The job beside it has proved itself.
    Handover,
    /// The spec no longer asks for this new job.
    Outdated,
    /// This new job has not proved itself in time.
    TimedOut,
}

/// The reason and message of the `Ready` condition.
#[derive(Clone, Debug, PartialEq)]
pub struct ReadyCondition {
    pub reason: Reason,
    pub message: String,
}

/// Which of a record's two jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Job,
    Candidate,
}

impl Role {
    pub fn of(self, record: &mut Record) -> &mut Option<Run> {
        match self {
            Self::Job => &mut record.job,
            Self::Candidate => &mut record.candidate,
        }
    }
}

/// What a step is chosen from.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub inputs: &'a Inputs,
    pub record: &'a Record,
    /// Empty unless they had to be listed.
    pub launchers: &'a [Launcher],
    /// Whether an active job of the same name shows no labels yet, and so may be this object's.
    pub has_unlabelled_job: bool,
    pub now: Timestamp,
}

impl<'a> Situation<'a> {
    /// With nothing known but the record.
    pub fn of_record(inputs: &'a Inputs, record: &'a Record, now: Timestamp) -> Self {
        Self {
            inputs,
            record,
            launchers: &[],
            has_unlabelled_job: false,
            now,
        }
    }
}
