//! The questions that a decision can ask about the world, and the answers so far.

use jiff::Timestamp;

use super::inputs::{Handover, Inputs};
use crate::api::{Intent, JobAddress, JobState, Record, Run};
use crate::wire::{CallError, Job, JobDetails, Readings, Usage};

/// How many updates in a row are followed. Each costs a call.
pub const LONGEST_CHAIN: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Query {
    /// A job's state in the region's latest shared list of active jobs.
    Polled(JobAddress, String),
    Job(JobAddress, String),
    /// Summaries of all jobs of this name, finished ones included.
    JobsNamed(JobAddress),
    /// The names of the region's active jobs that have this owner label, or that took over from one that has.
    JobNamesOf {
        region: JobAddress,
        owner: String,
    },
    /// Why a job failed. `secrets` is what [`Answer::Parameters`] gave for its launch.
    Failure {
        address: JobAddress,
        id: String,
        secrets: Option<String>,
    },
    /// The last error that a running job has logged.
    LatestError {
        address: JobAddress,
        id: String,
        secrets: Option<String>,
    },
    /// A job's readings in the project's latest shared reply from Cloud Monitoring.
    Readings(JobAddress, String),
    Launchers,
    /// Which other object has this job in its status, as `namespace/name`.
    OtherOwner(String),
    /// Another object, by `namespace/name`, as the API server has it now.
    Peer(String),
    /// The objects of this namespace whose `adoption.from` names this one.
    Heirs,
    /// What a job shows of its own settings.
    Details(JobAddress, String),
    /// What a finished job has used.
    Usage(JobAddress, String),
    /// Whether every Secret and ConfigMap that a launch needs can be read.
    Parameters,
    /// Whether Dataflow would accept a launch of the spec's template. It starts nothing.
    TryLaunch(JobAddress),
    /// Whether the operator's own rate limit lets a call to this project go now.
    MayCall(String, RateLimit),
    /// Takes one of the namespace's turns for rollouts, or names the objects that have them or have waited longer.
    TakeTurn {
        limit: usize,
        waiting_since: Timestamp,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RateLimit {
    Launches,
    Updates,
}

#[derive(Clone, Debug)]
pub enum Answer {
    Polled(Option<JobState>),
    Job(Box<Job>),
    JobsNamed(Vec<Job>),
    JobNames(Vec<String>),
    Failure(String),
    LatestError(Option<String>),
    /// `None` until Cloud Monitoring has been asked about the job.
    Readings(Option<Readings>),
    Launchers(Vec<Launcher>),
    OtherOwner(Option<String>),
    Peer(Option<Box<Peer>>),
    Heirs(Vec<String>),
    Details(Box<JobDetails>),
    Usage(Option<Usage>),
    /// A digest of the Secrets' versions if there are any, or what is missing.
    Parameters(Result<Option<String>, String>),
    TryLaunch(()),
    MayCall(bool),
    /// Empty if the turn has been taken.
    AheadInQueue(Vec<String>),
}

/// Why a decision cannot be made yet.
pub(super) enum Halt {
    Ask(Query),
    Failed(CallError),
}

/// An object that a job may come from, or go to. One that the operator has released counts as gone.
#[derive(Clone, Debug)]
pub struct Peer {
    pub handover: Handover,
    pub owner: String,
    pub uid: String,
    pub created: Timestamp,
    pub is_deleting: bool,
    pub record: Record,
}

/// A Kubernetes Job that runs a program, or the pod that is left of one.
#[derive(Clone, Debug)]
pub struct Launcher {
    pub name: String,
    /// `None` once the Job is gone or going.
    pub intent: Option<Intent>,
    pub phase: Phase,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Says why the program has not started.
    Waiting(String),
    Running,
    Succeeded,
    Failed(String),
}

impl Launcher {
    pub(super) fn can_submit(&self) -> bool {
        matches!(self.phase, Phase::Waiting(_) | Phase::Running)
    }

    pub(super) fn is_removed(&self) -> bool {
        self.intent.is_none()
    }

    /// The attempt that it is named after.
    pub(super) fn number(&self) -> u32 {
        self.name
            .rsplit('-')
            .next()
            .and_then(|number| number.parse().ok())
            .unwrap_or_default()
    }

    /// The launcher of an attempt. `since` is its intent's, and tells it from another that got the same number after
    /// status was lost.
    pub(super) fn find(launchers: &[Self], attempt: u32, since: Timestamp) -> Option<&Self> {
        let mut numbered = launchers.iter().filter(|launcher| launcher.number() == attempt);
        numbered.find(|launcher| launcher.intent.as_ref().is_none_or(|intent| intent.since == since))
    }
}

/// The answers of one reconcile. It asks few questions, so a list will do.
#[derive(Debug, Default)]
pub struct Facts(Vec<(Query, Result<Answer, CallError>)>);

/// What a decision may read, besides the record.
#[derive(Clone, Copy)]
pub(super) struct Known<'a> {
    pub inputs: &'a Inputs,
    pub facts: &'a Facts,
    pub now: Timestamp,
}

/// Takes the answer to a query out of its variant. An answer of another kind is no answer.
macro_rules! ask {
    ($facts:expr, $query:expr, $variant:ident) => {{
        let query = $query;
        match $facts.get(&query) {
            Some(Ok(Answer::$variant(answer))) => Ok(answer),
            Some(Err(error)) => Err(Halt::Failed(error.clone())),
            _ => Err(Halt::Ask(query)),
        }
    }};
}

impl Facts {
    pub fn add(&mut self, query: Query, answer: Result<Answer, CallError>) {
        self.0.push((query, answer));
    }

    pub(super) fn get(&self, query: &Query) -> Option<&Result<Answer, CallError>> {
        self.0
            .iter()
            .find(|(asked, _)| asked == query)
            .map(|(_, answer)| answer)
    }

    pub(super) fn polled(&self, address: &JobAddress, id: &str) -> Result<Option<&JobState>, Halt> {
        ask!(self, Query::Polled(address.clone(), id.to_owned()), Polled).map(Option::as_ref)
    }

    pub(super) fn job(&self, address: &JobAddress, id: &str) -> Result<&Job, Halt> {
        ask!(self, Query::Job(address.clone(), id.to_owned()), Job).map(Box::as_ref)
    }

    /// `None` for an id that Dataflow does not know, or no longer does.
    pub(super) fn job_if_known(&self, address: &JobAddress, id: &str) -> Result<Option<&Job>, Halt> {
        match self.job(address, id) {
            Err(Halt::Failed(error)) if error.is_unknown_id() => Ok(None),
            job => job.map(Some),
        }
    }

    /// The last of the jobs that took over from this one, in turn, or the job itself.
    pub(super) fn last_successor<'a>(&'a self, address: &JobAddress, mut job: &'a Job) -> Result<&'a Job, Halt> {
        for _ in 0..LONGEST_CHAIN {
            let Some(id) = job
                .replaced_by_job_id
                .as_ref()
                .filter(|_| job.state == JobState::Updated)
            else {
                break;
            };
            // Dataflow forgets the older job first, so not knowing this one is an error like any other.
            job = self.job(address, id)?;
        }
        Ok(job)
    }

    pub(super) fn job_names_of(&self, region: &JobAddress, owner: &str) -> Result<&[String], Halt> {
        let (region, owner) = (region.region_only(), owner.to_owned());
        ask!(self, Query::JobNamesOf { region, owner }, JobNames).map(Vec::as_slice)
    }

    pub(super) fn try_launch(&self, address: &JobAddress) -> Result<(), Halt> {
        ask!(self, Query::TryLaunch(address.clone()), TryLaunch).copied()
    }

    /// Newest first. Time only orders jobs; labels and ids say whose they are.
    pub(super) fn jobs_named(&self, address: &JobAddress) -> Result<Vec<&Job>, Halt> {
        let mut jobs: Vec<&Job> = ask!(self, Query::JobsNamed(address.clone()), JobsNamed)?
            .iter()
            .collect();
        jobs.sort_by_key(|job| std::cmp::Reverse(job.create_time));
        Ok(jobs)
    }

    pub(super) fn failure(&self, address: &JobAddress, id: &str, secrets: &Option<String>) -> Result<&String, Halt> {
        ask!(
            self,
            Query::Failure {
                address: address.clone(),
                id: id.to_owned(),
                secrets: secrets.clone()
            },
            Failure
        )
    }

    pub(super) fn latest_error(&self, run: &Run) -> Result<Option<&str>, Halt> {
        let (address, id, secrets) = (run.address().clone(), run.id.clone(), run.attempt.secrets.clone());
        ask!(self, Query::LatestError { address, id, secrets }, LatestError).map(Option::as_deref)
    }

    pub(super) fn readings(&self, address: &JobAddress, id: &str) -> Result<Option<&Readings>, Halt> {
        ask!(self, Query::Readings(address.clone(), id.to_owned()), Readings).map(Option::as_ref)
    }

    pub(super) fn launchers(&self) -> Result<&[Launcher], Halt> {
        ask!(self, Query::Launchers, Launchers).map(Vec::as_slice)
    }

    pub(super) fn other_owner(&self, id: &str) -> Result<Option<&str>, Halt> {
        ask!(self, Query::OtherOwner(id.to_owned()), OtherOwner).map(Option::as_deref)
    }

    pub(super) fn peer(&self, name: &str) -> Result<Option<&Peer>, Halt> {
        ask!(self, Query::Peer(name.to_owned()), Peer).map(Option::as_deref)
    }

    pub(super) fn heirs(&self) -> Result<&[String], Halt> {
        ask!(self, Query::Heirs, Heirs).map(Vec::as_slice)
    }

    pub(super) fn details(&self, address: &JobAddress, id: &str) -> Result<&JobDetails, Halt> {
        ask!(self, Query::Details(address.clone(), id.to_owned()), Details).map(Box::as_ref)
    }

    pub(super) fn usage(&self, address: &JobAddress, id: &str) -> Result<Option<&Usage>, Halt> {
        ask!(self, Query::Usage(address.clone(), id.to_owned()), Usage).map(Option::as_ref)
    }

    pub(super) fn parameters(&self) -> Result<&Result<Option<String>, String>, Halt> {
        ask!(self, Query::Parameters, Parameters)
    }

    pub(super) fn ahead_in_queue(&self, limit: usize, waiting_since: Timestamp) -> Result<&[String], Halt> {
        ask!(self, Query::TakeTurn { limit, waiting_since }, AheadInQueue).map(Vec::as_slice)
    }

    /// A Direct run has no project, and makes no call.
    pub(super) fn may_call(&self, address: &JobAddress, limit: RateLimit) -> Result<bool, Halt> {
        Ok(address.project.is_empty() || *ask!(self, Query::MayCall(address.project.clone(), limit), MayCall)?)
    }
}
