//! From the record and the spec to the next step, one function per situation.

use jiff::Timestamp;

use super::fingerprint::{Change, change, differs};
use super::{Pass, Role, Verdict, Wanted, later};
use crate::api::Reason::*;
use crate::api::*;
use crate::wire::{CallError, console_url};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Stay(Verdict),
    Launch(Cause),
    Adopt,
    CheckGraph,
    Update,
    Scale,
    Stop(Role, StopMode, Cause),
    RemoveLauncher(String),
    Release,
}

/// Why a job is launched or stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// `desiredState` or deletion asks for it.
    Wish,
    Change,
    Failure,
}

pub(super) fn stay(reason: Reason, message: impl Into<String>) -> Step {
    Step::Stay(Verdict::new(reason, message))
}

impl Pass<'_> {
    pub(super) fn choose(&self) -> Step {
        if let Some(intent) = &self.record.intent {
            return self.during_intent(intent);
        }
        if self.desired.wants_no_job() {
            return self.wind_down();
        }
        let wanted = match &self.desired.wanted {
            Ok(wanted) => wanted,
            Err(refusal) => return Step::Stay(refusal.clone()),
        };
        if let Some(candidate) = &self.record.candidate {
            let what = if candidate.attempt.purpose == Purpose::Check {
                "graph check"
            } else {
                "replacement"
            };
            return stay(Updating, format!("The {what} {} is {}.", candidate.id, candidate.state));
        }
        match &self.record.job {
            None if self.desired.behaviour.adoption.policy == AdoptionPolicy::Required => Step::Adopt,
            None => self.unless_held_back(Step::Launch(Cause::Wish)),
            Some(job) if job.is_active() => self.while_active(job, wanted),
            Some(job) => self.after_end(job, wanted),
        }
    }

    fn unless_held_back(&self, step: Step) -> Step {
        match &self.record.setback {
            Some(setback)
                if setback.revision == self.desired.revision && setback.retry_at.is_none_or(|time| time > self.now) =>
            {
                stay(setback.reason, &setback.message)
            }
            _ => step,
        }
    }

    pub(super) fn job_type(&self, job: Option<&Run>) -> Option<JobType> {
        job.and_then(|job| job.job_type)
            .or_else(|| self.desired.wanted.as_ref().ok()?.job_type)
    }

    fn while_active(&self, job: &Run, wanted: &Wanted) -> Step {
        let (id, state) = (&job.id, &job.state);
        if let Some(stop) = &job.stop {
            let is_recreating = matches!(self.while_streaming(job, wanted), Step::Stop(..));
            return match is_recreating || state.is_stopping() || stop.accepted_at.is_some() {
                true => self.stop(Role::Job, job, Cause::Change),
                false => stay(
                    WaitingForPreviousRun,
                    format!("A request to stop job {id} may still take effect."),
                ),
            };
        }
        match state {
            _ if state.is_stopping() => match self.after_end(job, wanted) {
                Step::Launch(_) => stay(
                    WaitingForPreviousRun,
                    format!("Job {id} is {state}. The next one starts when it has ended."),
                ),
                step => step,
            },
            _ if state.is_starting() => stay(
                Launching,
                format!(
                    "Job {id} is {}.",
                    if *state == JobState::Unknown {
                        &JobState::Queued
                    } else {
                        state
                    }
                ),
            ),
            JobState::Pausing | JobState::Paused => stay(
                JobPaused,
                format!("Job {id} is {state}. Resume or cancel it in Dataflow.{}", link(job)),
            ),
            JobState::Running if self.job_type(Some(job)) == Some(JobType::Streaming) => {
                self.while_streaming(job, wanted)
            }
            _ if differs(&job.attempt.fingerprints.code, &wanted.fingerprints.code) => stay(
                WaitingForPreviousRun,
                format!("Job {id} is {state} on an earlier spec. The change applies when it has ended."),
            ),
            _ => running(job),
        }
    }

    fn while_streaming(&self, job: &Run, wanted: &Wanted) -> Step {
        let update = &self.desired.behaviour.update;
        let step = match (change(&job.attempt, wanted), update.strategy) {
            (Change::None, _) if job.rescale && wanted.engine == Some(true) => Step::Scale,
            (Change::None, _) => return running(job),
            (Change::Scale, _) => Step::Scale,
            (Change::Recreate(why), UpdateStrategy::Update) => {
                let next = "Revert it, or set spec.update.strategy to UpdateOrRecreate, which loses the job's state";
                return stay(
                    RecreateRequired,
                    format!("The job runs on without the change, since {why}. {next}."),
                );
            }
            (Change::Recreate(_), _) | (Change::Update, UpdateStrategy::Recreate) => {
                self.stop(Role::Job, job, Cause::Change)
            }
            (Change::Update, _)
                if update.validate_graph && self.record.checked_revision.as_ref() != Some(&wanted.revision) =>
            {
                Step::CheckGraph
            }
            (Change::Update, _) => Step::Update,
        };
        self.unless_held_back(step)
    }

    fn after_end(&self, job: &Run, wanted: &Wanted) -> Step {
        let (id, is_batch) = (&job.id, self.job_type(Some(job)) != Some(JobType::Streaming));
        let has_other_snapshot = !job.has_run() && job.attempt.spends.snapshot != wanted.one_shots.snapshot;
        let has_changed = change(&job.attempt, wanted) != Change::None || has_other_snapshot;
        let again = "To run it again, change spec.runToken.";
        let launch = |cause| self.unless_held_back(Step::Launch(cause));
        match (&job.state, &job.stopped_at_revision) {
            (JobState::Done, _) if differs(&job.attempt.fingerprints.code, &wanted.fingerprints.code) => {
                launch(Cause::Change)
            }
            (JobState::Done, _) if has_changed && !is_batch => launch(Cause::Change),
            (JobState::Done, _) => stay(Succeeded, format!("Job {id} is done. {again}")),
            _ if job.stop.is_some() => launch(Cause::Wish),
            (_, Some(revision)) if *revision != wanted.revision && (has_changed || !is_batch) => launch(Cause::Change),
            (JobState::Updated, _) => stay(
                StoppedExternally,
                format!("Job {id} was replaced by one that is not this object's. {again}"),
            ),
            (state, Some(_)) => stay(
                StoppedExternally,
                format!(
                    "Job {id} is {state}, and the operator did not ask for that. {again}{}",
                    link(job)
                ),
            ),
            _ if has_changed => launch(Cause::Change),
            _ if job.out_of_time => stay(
                DeadlineExceeded,
                format!(
                    "Job {id} ran past spec.batch.maxRuntime. Raise that, or change spec.runToken.{}",
                    link(job)
                ),
            ),
            _ => self.after_failure(job),
        }
    }

    fn after_failure(&self, job: &Run) -> Step {
        let cause = job.failure.as_deref().unwrap_or_default();
        let failed = format!("Job {} failed: {}.", job.id, cause.trim_end_matches('.'));
        let (failures, limit) = (self.record.failures, self.restart_limit(Some(job)));
        if !job.has_run() && CallError::is_job_quota(cause) {
            return self.unless_held_back(Step::Launch(Cause::Failure));
        }
        match self.restart_time(job) {
            _ if failures > limit || limit == 0 => {
                let tried = if limit == 0 {
                    String::new()
                } else {
                    format!(" It has used its {limit} restarts.")
                };
                stay(
                    JobFailed,
                    format!(
                        "{failed}{tried} Fix the cause, then change the spec or spec.runToken.{}",
                        link(job)
                    ),
                )
            }
            Some(time) if time > self.now => stay(
                RestartPending,
                format!("{failed} Restart {failures} of {limit} is at {time:.0}.{}", link(job)),
            ),
            _ => self.unless_held_back(Step::Launch(Cause::Failure)),
        }
    }

    pub(super) fn restart_time(&self, job: &Run) -> Option<Timestamp> {
        Some(later(job.ended_at?, self.desired.timing.backoff(self.record.failures)))
    }

    pub(super) fn restart_limit(&self, job: Option<&Run>) -> u32 {
        let restart = &self.desired.behaviour.restart;
        // A restart that failed in its launcher shows no type.
        let is_streaming = self
            .job_type(job)
            .map_or(self.record.failures > 1, |job_type| job_type == JobType::Streaming);
        match restart.policy {
            Some(Restart::Never) => 0,
            None if !is_streaming => 0,
            _ => restart.limit.map_or(3, i32::unsigned_abs),
        }
    }
}

fn running(job: &Run) -> Step {
    let how = match job.provenance {
        Provenance::Launched | Provenance::Found => "",
        Provenance::Adopted => " It was adopted, and the spec of that time is taken to describe it.",
        Provenance::UpdatedExternally => {
            " It comes from an update that the operator did not make, and may differ from the spec."
        }
    };
    stay(Running, format!("Job {} is {}.{how}", job.id, job.state))
}

pub(super) fn link(job: &Run) -> String {
    match job.is_direct() {
        true => format!(" See `kubectl logs job/{}`.", job.id),
        false => format!(" {}", console_url(job.place(), &job.id)),
    }
}
