//! The record while it is brought up to date, and the other jobs that came up on the way.

use crate::api::{JobAddress, JobOrigin, JobState, Purpose, Record, Run};
use crate::lifecycle::labels::Ownership;
use crate::wire::Job;

#[derive(Clone)]
pub struct Observed<'a> {
    pub record: Record,
    /// Jobs that have left the record, for the history.
    pub past_runs: Vec<Run>,
    pub foreign_jobs: Vec<ForeignJob<'a>>,
}

/// An active job that has a name of ours, and is not known to be ours.
#[derive(Clone)]
pub struct ForeignJob<'a> {
    pub address: JobAddress,
    pub job: &'a Job,
    pub ownership: Ownership,
}

impl<'a> Observed<'a> {
    pub fn new(record: Record) -> Self {
        Self {
            record,
            past_runs: Vec::new(),
            foreign_jobs: Vec::new(),
        }
    }

    pub fn is_recorded(&self, id: &str) -> bool {
        self.record.runs().chain(&self.past_runs).any(|run| run.id == id)
    }

    /// Whether the job is the object's or has been, so that no earlier try matters. A replacement that has yet to take
    /// over does not count, and nor does an update by hand.
    pub fn has_taken_over(&self, id: &str) -> bool {
        let is_current = self.record.job.as_ref().is_some_and(|job| job.id == id);
        self.record.runs().chain(&self.past_runs).any(|run| {
            let has_run = run.has_run() && run.attempt.purpose != Purpose::Check;
            run.id == id && (is_current || has_run) && run.origin != JobOrigin::UpdatedExternally
        })
    }

    pub fn foreign_job_at(&self, address: &JobAddress) -> Option<&ForeignJob<'a>> {
        self.foreign_jobs
            .iter()
            .find(|foreign| foreign.address.same_as(address))
    }

    /// A job that may yet turn out to be ours.
    pub fn unlabelled_job(&self) -> Option<&ForeignJob<'a>> {
        self.foreign_jobs
            .iter()
            .find(|foreign| foreign.ownership == Ownership::TooEarly)
    }

    /// Gives a run its place in the record. Of two active jobs, the later attempt is the replacement.
    pub fn track(&mut self, mut run: Run) {
        let record = &mut self.record;
        record.attempt = record.attempt.max(run.attempt.number);
        record.last_request = record.last_request.max(run.attempt.request);
        let is_awaited = record
            .intent
            .as_ref()
            .is_some_and(|intent| intent.attempt.number == run.attempt.number);
        if is_awaited && run.origin == JobOrigin::Launched {
            record.intent = None;
        }
        if run.origin == JobOrigin::Launched {
            record.launch_error = None;
        }
        let is_beside_run = |other: &Run| {
            other.is_active() || other.state == JobState::Updated || other.attempt.number > run.attempt.number
        };
        let displaced = match &record.job {
            _ if run.attempt.purpose == Purpose::Check => record.candidate.replace(run),
            Some(job)
                if run.attempt.number < job.attempt.number
                    && (job.is_active() || (run.is_active() && job.attempt.purpose == Purpose::Parallel)) =>
            {
                let newer = record.job.replace(run);
                // A rollout that was given up is older news than one that is under way.
                let is_outdated = !newer.as_ref().is_some_and(Run::is_active)
                    && record.candidate.as_ref().is_some_and(Run::is_active);
                if is_outdated {
                    newer
                } else {
                    std::mem::replace(&mut record.candidate, newer)
                }
            }
            // Neither replaces the ended job any more: one has taken over since, and the other replaces that.
            Some(job)
                if !job.is_active() && run.is_active() && record.candidate.as_ref().is_some_and(is_beside_run) =>
            {
                if let Some(candidate) = &mut record.candidate
                    && candidate.attempt.purpose != Purpose::Check
                    && candidate.attempt.number < run.attempt.number
                {
                    std::mem::swap(candidate, &mut run);
                }
                record.job.replace(run)
            }
            job if job.as_ref().is_some_and(Run::is_active) || is_waiting_replacement(&run, job) => {
                record.candidate.replace(run)
            }
            _ => record.job.replace(run),
        };
        self.past_runs.extend(displaced);
    }
}

fn is_waiting_replacement(run: &Run, job: &Option<Run>) -> bool {
    match run.attempt.purpose {
        Purpose::Update => job.is_some() || !run.has_run(),
        Purpose::Parallel => job.is_some(),
        Purpose::Launch | Purpose::Check => false,
    }
}
