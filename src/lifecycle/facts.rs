//! The questions that a pass can ask about the world, and the answers so far.

use super::Halt;
use crate::api::{Intent, JobState, Place};
use crate::wire::{CallError, Job};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Query {
    /// A job's state in the region's latest shared list of active jobs.
    Polled(Place, String),
    Job(Place, String),
    /// Summaries of all jobs of this name, finished ones included.
    Namesakes(Place),
    /// Why a job failed. `secrets` is what [`Answer::Parameters`] gave for its launch.
    Failure {
        place: Place,
        id: String,
        secrets: Option<String>,
    },
    Launchers,
    /// Which other object has this job in its status.
    Claimant(String),
    /// Whether every Secret and ConfigMap that a launch needs can be read.
    Parameters,
    /// Whether the operator's own rate limit lets a call go now.
    Permit(Place, Budget),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Budget {
    Launches,
    Updates,
}

#[derive(Clone, Debug)]
pub enum Answer {
    Polled(Option<JobState>),
    Job(Box<Job>),
    Namesakes(Vec<Job>),
    Failure(String),
    Launchers(Vec<Launcher>),
    Claimant(Option<String>),
    /// A digest of the Secrets' versions if there are any, or what is missing.
    Parameters(Result<Option<String>, String>),
    Permit(bool),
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

    pub(super) fn wait_message(&self) -> String {
        format!("Waiting for the pod of the launcher {} to end.", self.name)
    }

    /// The attempt that it is named after.
    pub(super) fn number(&self) -> u32 {
        self.name
            .rsplit('-')
            .next()
            .and_then(|number| number.parse().ok())
            .unwrap_or_default()
    }
}

/// The answers of one pass. A pass asks few questions, so a list will do.
#[derive(Debug, Default)]
pub struct Facts(Vec<(Query, Result<Answer, CallError>)>);

/// Takes the answer to a query out of its variant. An answer of another kind is no answer.
macro_rules! ask {
    ($facts:expr, $query:expr, $variant:ident) => {{
        let query = $query;
        match $facts.get(&query) {
            Some(Ok($crate::lifecycle::Answer::$variant(answer))) => Ok(answer),
            Some(Err(error)) => Err($crate::lifecycle::Halt::Failed(error.clone())),
            _ => Err($crate::lifecycle::Halt::Ask(query)),
        }
    }};
}
pub(super) use ask;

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

    pub(super) fn job(&self, place: &Place, id: &str) -> Result<&Job, Halt> {
        ask!(self, Query::Job(place.clone(), id.to_owned()), Job).map(Box::as_ref)
    }

    /// Newest first. Time only orders jobs; labels and ids say whose they are.
    pub(super) fn namesakes(&self, place: &Place) -> Result<Vec<&Job>, Halt> {
        let mut jobs: Vec<&Job> = ask!(self, Query::Namesakes(place.clone()), Namesakes)?.iter().collect();
        jobs.sort_by_key(|job| std::cmp::Reverse(job.create_time));
        Ok(jobs)
    }

    pub(super) fn launchers(&self) -> Result<&[Launcher], Halt> {
        ask!(self, Query::Launchers, Launchers).map(Vec::as_slice)
    }

    /// `since` is its intent's, and tells it from another that got the same number after status was lost.
    pub(super) fn launcher(&self, attempt: u32, since: jiff::Timestamp) -> Result<Option<&Launcher>, Halt> {
        let mut numbered = self.launchers()?.iter().filter(|launcher| launcher.number() == attempt);
        Ok(numbered.find(|launcher| launcher.intent.as_ref().is_none_or(|intent| intent.since == since)))
    }
}
