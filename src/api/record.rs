//! `status.record`: what the lifecycle remembers.
//!
//! Every later release must read what this one stored, so fields are only ever added, and have defaults.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{JobType, Reason, StopMode};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    /// The current job, active or ended.
    #[serde(skip_serializing_if = "is_default")]
    pub job: Option<Run>,
    /// A replacement for the current job that has not taken over yet, or a graph check.
    #[serde(skip_serializing_if = "is_default")]
    pub candidate: Option<Run>,
    /// A launch that may have happened, whose job has not been seen.
    #[serde(skip_serializing_if = "is_default")]
    pub intent: Option<Intent>,
    #[serde(skip_serializing_if = "is_default")]
    pub setback: Option<Setback>,
    /// The highest attempt number known to have been used.
    #[serde(skip_serializing_if = "is_default")]
    pub attempt: u32,
    /// Jobs in a row that failed within an hour.
    #[serde(skip_serializing_if = "is_default")]
    pub failures: u32,
    /// Launches in a row that met a full quota or were denied.
    #[serde(skip_serializing_if = "is_default")]
    pub refusals: u32,
    /// The revision whose graph check passed.
    #[serde(skip_serializing_if = "is_default")]
    pub checked_revision: Option<String>,
    /// The UID under which this record was last compared with Dataflow's list. A restore changes the UID.
    #[serde(skip_serializing_if = "is_default")]
    pub verified_for: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub spent: OneShots,
}

impl Record {
    pub fn is_blank(&self) -> bool {
        is_default(self)
    }

    /// The job, then its candidate.
    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.job.iter().chain(&self.candidate)
    }

    pub fn active_runs(&self) -> impl Iterator<Item = &Run> {
        self.runs().filter(|run| run.is_active())
    }

    /// Whether something runs, or may.
    pub fn is_live(&self) -> bool {
        self.intent.is_some() || self.active_runs().next().is_some()
    }
}

/// Where a job is, and as whom the operator reaches it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Place {
    pub project: String,
    pub region: String,
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub identity: Option<String>,
}

impl Place {
    pub fn same_region(&self, other: &Self) -> bool {
        self.project == other.project && self.region == other.region
    }

    pub fn same_as(&self, other: &Self) -> bool {
        self.same_region(other) && self.name == other.name
    }

    /// Reads what `Display` writes.
    pub fn parse(text: &str, identity: Option<String>) -> Option<Self> {
        let mut parts = text.splitn(3, '/').map(str::to_owned);
        Some(Self {
            project: parts.next()?,
            region: parts.next()?,
            name: parts.next()?,
            identity,
        })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.project, self.region, self.name)
    }
}

/// Versioned digests of the parts of a spec, by what changing each costs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fingerprints {
    /// Everything that Dataflow runs, but for the place and the worker bounds.
    pub run: String,
    /// What an update cannot change. It is looked at only when `run` differs.
    pub fixed: String,
    /// What makes a finished batch job run again.
    pub code: String,
    /// The worker bounds and the utilization hint.
    pub scale: String,
    /// Project, region and job name, as the spec writes them.
    pub place: String,
}

/// Digests of the values that are sent only until a launch succeeds with them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct OneShots {
    #[serde(skip_serializing_if = "is_default")]
    pub mappings: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub snapshot: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    #[default]
    Launch,
    Update,
    Check,
}

/// What starts a job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Vehicle {
    #[default]
    Template,
    Program,
    /// The Kubernetes Job is the run, and Dataflow has no part in it.
    Direct,
}

/// One try at starting a job: what was asked for, and where.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Attempt {
    pub number: u32,
    pub purpose: Purpose,
    pub vehicle: Vehicle,
    pub place: Place,
    pub fingerprints: Fingerprints,
    /// Everything in the spec that could make another try end differently.
    #[serde(skip_serializing_if = "is_default")]
    pub revision: String,
    /// What will have been spent once this attempt's job runs.
    #[serde(skip_serializing_if = "is_default")]
    pub spends: OneShots,
    /// Names the versions of the Secrets that were read, never their contents.
    #[serde(skip_serializing_if = "is_default")]
    pub secrets: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_runtime_seconds: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Intent {
    pub attempt: Attempt,
    pub since: Timestamp,
    /// The type that the spec gave. A Direct run has nobody else to say it.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub job_type: Option<JobType>,
    /// When a launcher that has submitted nothing is given up on.
    #[serde(skip_serializing_if = "is_default")]
    pub deadline: Option<Timestamp>,
    /// Jobs of this name that existed before, and so cannot be this attempt's.
    #[serde(skip_serializing_if = "is_default")]
    pub namesakes: Vec<String>,
    /// Since when full lists have shown no job for it.
    #[serde(skip_serializing_if = "is_default")]
    pub missing_since: Option<Timestamp>,
    /// Why its launcher failed or was given up on.
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<String>,
}

/// A job of ours.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Run {
    pub id: String,
    pub attempt: Attempt,
    pub provenance: Provenance,
    pub state: JobState,
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub job_type: Option<JobType>,
    pub since: Timestamp,
    #[serde(skip_serializing_if = "is_default")]
    pub running_since: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub ended_at: Option<Timestamp>,
    /// The worker bounds in force may not be the ones in the fingerprint.
    #[serde(skip_serializing_if = "is_default")]
    pub rescale: bool,
    /// Bounds may have been set in flight, on this job or on one that it replaced.
    #[serde(skip_serializing_if = "is_default")]
    pub was_scaled: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub stop: Option<StopRequest>,
    /// The spec at the time when someone else was seen stopping the job.
    #[serde(skip_serializing_if = "is_default")]
    pub stopped_at_revision: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub out_of_time: bool,
    /// Google's words for why it failed.
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<String>,
}

impl Run {
    pub fn is_active(&self) -> bool {
        !self.state.is_terminal()
    }

    pub fn place(&self) -> &Place {
        &self.attempt.place
    }

    pub fn has_run(&self) -> bool {
        self.running_since.is_some()
    }

    pub fn is_direct(&self) -> bool {
        self.attempt.vehicle == Vehicle::Direct
    }
}

/// How a job came to be ours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Provenance {
    #[default]
    Launched,
    Found,
    Adopted,
    UpdatedExternally,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct StopRequest {
    pub mode: StopMode,
    pub since: Timestamp,
    #[serde(skip_serializing_if = "is_default")]
    pub accepted_at: Option<Timestamp>,
}

/// An attempt that came to nothing. It holds back the next until `retry_at`, or until the spec changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Setback {
    pub reason: Reason,
    pub message: String,
    pub revision: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_at: Option<Timestamp>,
}

/// A Dataflow job's state. One that Google adds later is kept by name, and counts as active.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum JobState {
    #[default]
    Unknown,
    /// Dataflow's word for "not yet started".
    Stopped,
    Queued,
    Pending,
    Running,
    Draining,
    Cancelling,
    Pausing,
    Paused,
    ResourceCleaningUp,
    Done,
    Failed,
    Cancelled,
    Updated,
    Drained,
    #[serde(untagged)]
    Other(String),
}

impl JobState {
    pub fn is_terminal(&self) -> bool {
        matches!(
            self,
            Self::Done | Self::Failed | Self::Cancelled | Self::Updated | Self::Drained
        )
    }

    pub fn is_starting(&self) -> bool {
        matches!(self, Self::Unknown | Self::Stopped | Self::Queued | Self::Pending)
    }

    pub fn is_stopping(&self) -> bool {
        matches!(self, Self::Draining | Self::Cancelling)
    }

    /// Whether a job can only be in this state after it has run.
    pub fn implies_running(&self) -> bool {
        use JobState::*;
        matches!(
            self,
            Running | Draining | Pausing | Paused | ResourceCleaningUp | Done | Updated | Drained
        )
    }
}

impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Other(name) => f.write_str(name),
            known => write!(f, "{known:?}"),
        }
    }
}
