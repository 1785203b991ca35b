//! `status.record`: what the lifecycle remembers.
//!
//! Every later release must read what this one stored, so fields are only ever added, and have defaults. A field
//! that is renamed here keeps its stored key.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    BehaviourDefaults, Bounds, Finding, JobAddress, JobState, JobType, Overlap, Reason, RequestAnswer, RequestResult,
    RolledBack, StopMode, Trial, Turn, Verdict, request_time,
};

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
    /// The ended job before the current one, while that could still turn out to be someone else's.
    #[serde(skip_serializing_if = "is_default")]
    pub previous_job: Option<Box<Run>>,
    /// A launch that may have happened, whose job has not been seen.
    #[serde(skip_serializing_if = "is_default")]
    pub intent: Option<Intent>,
    #[serde(rename = "setback", skip_serializing_if = "is_default")]
    pub last_failure: Option<LastFailure>,
    /// What the last launch was answered, if that left it in doubt.
    #[serde(skip_serializing_if = "is_default")]
    pub launch_error: Option<String>,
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
    #[serde(rename = "verifiedFor", skip_serializing_if = "is_default")]
    pub searched_for: Option<String>,
    /// Something has happened since that calls for another search.
    #[serde(skip_serializing_if = "is_default")]
    pub needs_search: bool,
    /// The mappings and snapshot that a job has run with, and that are not sent again.
    #[serde(rename = "spent", skip_serializing_if = "is_default")]
    pub used: SingleUse,
    /// The answer to the last request for a rerun.
    #[serde(skip_serializing_if = "is_default")]
    pub rerun: Option<RequestAnswer>,
    /// The latest request for which a job is known to have been launched.
    #[serde(skip_serializing_if = "is_default")]
    pub last_request: Option<Timestamp>,
    /// When the last job before the current one was done.
    #[serde(skip_serializing_if = "is_default")]
    pub earlier_success: Option<Timestamp>,
    /// A digest of the last spec whose job ran for `stableAfter`.
    #[serde(skip_serializing_if = "is_default")]
    pub good_spec: Option<String>,
    /// Names the ControllerRevision that holds that spec.
    #[serde(skip_serializing_if = "is_default")]
    pub kept_spec: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub rolled_back: Option<RolledBack>,
    #[serde(skip_serializing_if = "is_default")]
    pub turn: Option<Turn>,
    /// The defaults from policies that are in force.
    #[serde(skip_serializing_if = "is_default")]
    pub defaults: BehaviourDefaults,
    /// The revision that has not settled yet, and keeps those defaults until it has.
    #[serde(skip_serializing_if = "is_default")]
    pub defaults_kept_for: Option<String>,
    /// The object, as `namespace/name`, that may copy this record. No job is touched while this is set.
    #[serde(skip_serializing_if = "is_default")]
    pub offered_to: Option<String>,
    /// The UID of the object whose record was copied.
    #[serde(skip_serializing_if = "is_default")]
    pub taken_over_from: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub taken_over_at: Option<Timestamp>,
}

impl Record {
    /// Whether a job or a launch of this record is in that project and region.
    pub fn has_address(&self, address: &JobAddress) -> bool {
        let in_doubt = self.intent.iter().map(|intent| &intent.attempt.address);
        self.runs()
            .map(Run::address)
            .chain(in_doubt)
            .any(|known| known.same_region(address))
    }

    /// A request that has been accepted, and has no job yet.
    pub fn open_request(&self) -> Option<Timestamp> {
        let answer = self
            .rerun
            .as_ref()
            .filter(|answer| answer.result == RequestResult::Accepted)?;
        request_time(&answer.requested_at)
    }

    pub fn last_success(&self) -> Option<Timestamp> {
        let done = self.job.as_ref().filter(|job| job.state == JobState::Done);
        done.and_then(|job| job.ended_at).or(self.earlier_success)
    }

    /// The new job of a Parallel rollout that is under way.
    pub fn parallel_job(&self) -> Option<&Run> {
        self.candidate
            .as_ref()
            .filter(|new| new.attempt.purpose == Purpose::Parallel)
    }

    /// For an object that has no more use for knowing it.
    pub fn forget_good_spec(&mut self) {
        self.good_spec = None;
        self.job.iter_mut().for_each(|job| job.trial = None);
    }

    pub fn is_blank(&self) -> bool {
        is_default(self)
    }

    /// The job, then its candidate.
    pub fn runs(&self) -> impl DoubleEndedIterator<Item = &Run> {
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

/// Versioned digests of the parts of a spec, by what changing each costs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fingerprints {
    /// Everything that Dataflow runs, but for the address and the worker bounds.
    pub run: String,
    /// What an update cannot change. It is looked at only when `run` differs.
    pub fixed: String,
    /// What makes a finished batch job run again.
    pub code: String,
    /// The worker bounds and the utilization hint.
    pub scale: String,
    /// Project, region and job name, as the spec writes them.
    #[serde(rename = "place")]
    pub address: String,
    /// Like `run`, but without the job's labels. Empty if a release from before it launched the job.
    #[serde(skip_serializing_if = "is_default")]
    pub work: String,
    /// Like `fixed`, but with the defaults of that time. Empty in the same case.
    #[serde(rename = "fixedWithDefaults", skip_serializing_if = "is_default")]
    pub fixed_with_defaults: String,
}

/// A spec as it was at some moment, in enough parts to tell which of them an edit has changed since.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PastSpec {
    pub fingerprints: Fingerprints,
    pub address: JobAddress,
    #[serde(skip_serializing_if = "is_default")]
    pub single_use: SingleUse,
    /// Kept only for an attempt that had a launcher.
    #[serde(skip_serializing_if = "is_default")]
    pub launch_timeout_seconds: Option<u64>,
}

/// Digests of the values that are sent only until a launch succeeds with them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SingleUse {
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
    /// A fresh job beside the one that it is to follow.
    Parallel,
}

impl Purpose {
    /// Whether the job starts with no state.
    pub fn is_fresh(self) -> bool {
        matches!(self, Self::Launch | Self::Parallel)
    }
}

/// Why a job is launched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// The spec asks for a running job, and there has been none, or the operator stopped the last.
    DesiredState,
    /// The spec has changed since the last job.
    Edit,
    /// The last job failed.
    Restart,
    /// Dataflow had no room for the last job.
    QuotaWait,
    /// A person asked for it.
    Request,
    /// The spec could not run, so the last good one does.
    Rollback,
}

/// What starts a job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum LaunchMethod {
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
    #[serde(rename = "vehicle")]
    pub method: LaunchMethod,
    #[serde(rename = "place")]
    pub address: JobAddress,
    pub fingerprints: Fingerprints,
    /// Everything in the spec that could make another try end differently.
    #[serde(skip_serializing_if = "is_default")]
    pub revision: String,
    /// The mappings and snapshot that count as used once this attempt's job runs.
    #[serde(rename = "spends", skip_serializing_if = "is_default")]
    pub uses: SingleUse,
    /// Names the versions of the Secrets that were read, never their contents.
    #[serde(skip_serializing_if = "is_default")]
    pub secrets: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_runtime_seconds: Option<u64>,
    /// Not known of a job that was adopted, or found by its labels.
    #[serde(skip_serializing_if = "is_default")]
    pub cause: Option<Cause>,
    /// The template, image or YAML definition.
    #[serde(skip_serializing_if = "is_default")]
    pub source: Option<String>,
    /// The latest request that this attempt, or one before it, carries out.
    #[serde(skip_serializing_if = "is_default")]
    pub request: Option<Timestamp>,
    /// The revision that was rolled back, if this attempt runs the last good spec in its place.
    #[serde(skip_serializing_if = "is_default")]
    pub rolls_back: Option<String>,
    /// The project and region of the job that this one started beside, if they are others.
    #[serde(skip_serializing_if = "is_default")]
    pub beside: Option<JobAddress>,
    #[serde(skip_serializing_if = "is_default")]
    pub launch_timeout_seconds: Option<u64>,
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
    /// The newest jobs of this name that existed before, and so cannot be this attempt's.
    #[serde(rename = "namesakes", skip_serializing_if = "is_default")]
    pub earlier_jobs: Vec<String>,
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
    #[serde(rename = "provenance")]
    pub origin: JobOrigin,
    pub state: JobState,
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub job_type: Option<JobType>,
    pub since: Timestamp,
    #[serde(skip_serializing_if = "is_default")]
    pub running_since: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub ended_at: Option<Timestamp>,
    /// The worker bounds in force may not be the ones in the fingerprint.
    #[serde(rename = "rescale", skip_serializing_if = "is_default")]
    pub needs_scaling: bool,
    /// Bounds may have been set in flight, on this job or on one that it replaced.
    #[serde(skip_serializing_if = "is_default")]
    pub was_scaled: bool,
    /// The bounds that a spec has given this job, or one that it replaced, and that have to be undone if it drops them.
    #[serde(skip_serializing_if = "is_default")]
    pub bounds: Bounds,
    #[serde(skip_serializing_if = "is_default")]
    pub stop: Option<StopRequest>,
    /// The spec at the time when someone else was seen stopping the job.
    #[serde(skip_serializing_if = "is_default")]
    pub stopped_at_revision: Option<String>,
    /// The same spec in parts. The first release stored only the revision.
    #[serde(skip_serializing_if = "is_default")]
    pub stopped_at_spec: Option<Box<PastSpec>>,
    /// When the job ended, a change was waiting that the update strategy did not allow.
    #[serde(skip_serializing_if = "is_default")]
    pub holds_change: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub out_of_time: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub health: Option<Verdict>,
    #[serde(skip_serializing_if = "is_default")]
    pub overlap: Overlap,
    #[serde(skip_serializing_if = "is_default")]
    pub trial: Option<Trial>,
    /// The revision that was waiting for its turn when the job ended.
    #[serde(skip_serializing_if = "is_default")]
    pub ended_waiting_with: Option<String>,
    /// The owner label that the job carries, if another object launched it.
    #[serde(skip_serializing_if = "is_default")]
    pub former_owner: Option<String>,
    /// How an adopted job differed from the spec.
    #[serde(skip_serializing_if = "is_default")]
    pub differences: Vec<Finding>,
    /// In USD. It is kept as it was written, or 0.0 would differ from the 0 that the API server returns.
    #[serde(skip_serializing_if = "is_default")]
    pub estimated_cost: Option<serde_json::Number>,
    /// Google's words for why it failed.
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<String>,
}

impl Run {
    pub fn is_active(&self) -> bool {
        !self.state.is_terminal()
    }

    pub fn address(&self) -> &JobAddress {
        &self.attempt.address
    }

    pub fn has_run(&self) -> bool {
        self.running_since.is_some()
    }

    pub fn is_direct(&self) -> bool {
        self.attempt.method == LaunchMethod::Direct
    }
}

/// How a job came to be ours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum JobOrigin {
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

/// An attempt that came to nothing. It holds back the next until `retry_at`, or until the spec changes
/// what failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LastFailure {
    pub reason: Reason,
    pub message: String,
    pub revision: String,
    /// The same spec in parts. The first release stored only the revision.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tried: Option<Box<PastSpec>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_at: Option<Timestamp>,
    /// Whether it was tried beside the old job.
    #[serde(default, skip_serializing_if = "is_default")]
    pub was_parallel: bool,
}
