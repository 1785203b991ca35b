//! Brings the recorded jobs up to date with what Dataflow shows.

use std::time::Duration;

use super::facts::ask;
use super::fingerprint::{Change, change};
use super::labels::{self, Ownership};
use super::{Halt, Pass, Phase, Query, Role, fingerprint, later};
use crate::api::*;
use crate::wire::{CallError, ErrorKind, Job};

/// After running this long, a streaming job's failure is not held against the next one.
const HEALTHY_RUN: Duration = Duration::from_hours(1);

impl Pass<'_> {
    pub(super) fn observe(&mut self) -> Result<(), Halt> {
        self.atomically(|pass| pass.learn(Self::refresh_runs))?;
        // What one look finds, such as an ended job, can call for a second. That one has its answers already.
        for _ in 0..2 {
            if self.is_thorough || !self.is_verified() {
                self.atomically(|pass| pass.learn(Self::look))?;
            }
        }
        Ok(())
    }

    /// Runs one source of news, and draws the conclusions.
    fn learn(&mut self, source: fn(&mut Self) -> Result<(), Halt>) -> Result<(), Halt> {
        let ended_before = self
            .record
            .job
            .as_ref()
            .filter(|job| !job.is_active())
            .map(|job| job.id.clone());
        source(self)?;
        self.resolve_intent()?;
        self.follow_successors()?;
        self.settle_candidate();
        if let Some(job) = self
            .record
            .job
            .clone()
            .filter(|job| !job.is_active() && Some(&job.id) != ended_before.as_ref())
        {
            self.count_end(&job);
        }
        self.follow_spec();
        if let Some(job) = self.record.job.as_ref().filter(|job| job.has_run()) {
            self.record.spent = job.attempt.spends.clone();
            self.record.refusals *= u32::from(self.record.setback.is_some() || self.record.candidate.is_some());
        }
        Ok(())
    }

    /// The candidate comes first, so that the job's state is no older than its replacement's.
    pub(super) fn refresh_runs(&mut self) -> Result<(), Halt> {
        for role in [Role::Candidate, Role::Job] {
            if let Some(run) = role.of(&mut self.record).take() {
                *role.of(&mut self.record) = self.refreshed(run)?;
            }
        }
        Ok(())
    }

    /// `None` for a job that is labelled for another owner, whatever status says.
    fn refreshed(&self, run: Run) -> Result<Option<Run>, Halt> {
        if !run.is_active() {
            return Ok(Some(run));
        }
        if run.is_direct() {
            return Ok(Some(self.without_vain_stop(self.with_launcher_state(run)?)));
        }
        let awaits_stop = run.stop.is_some() && !run.state.is_stopping();
        if !self.is_thorough && !awaits_stop && self.record.candidate.is_none() {
            let polled = ask!(self.facts, Query::Polled(run.place().clone(), run.id.clone()), Polled)?;
            if polled.as_ref() == Some(&run.state) {
                return Ok(Some(run));
            }
        }
        let job = self.facts.job(run.place(), &run.id)?;
        if labels::ownership(job, &self.desired.owner) == Ownership::Theirs {
            return Ok(None);
        }
        Ok(Some(self.without_vain_stop(self.with_state(run, job)?)))
    }

    /// A request that has shown no effect is forgotten. If the spec still asks for it, it is sent again.
    fn without_vain_stop(&self, mut run: Run) -> Run {
        let is_overdue = |stop: &mut StopRequest| {
            later(stop.accepted_at.unwrap_or(stop.since), self.desired.timing.grace) <= self.now
        };
        if run.is_active() && !run.state.is_stopping() {
            run.stop.take_if(is_overdue);
        }
        run
    }

    pub(super) fn with_state(&self, mut run: Run, job: &Job) -> Result<Run, Halt> {
        run.job_type = job.job_type.or(run.job_type);
        // Jobs are ordered by Dataflow's clock, not the operator's.
        run.since = job.create_time.unwrap_or(run.since);
        let since = job
            .current_state_time
            .filter(|time| *time >= run.since)
            .unwrap_or(self.now);
        self.enter(&mut run, job.state.clone(), since);
        if run.state == JobState::Failed && run.failure.is_none() {
            let query = Query::Failure {
                place: run.place().clone(),
                id: run.id.clone(),
                secrets: run.attempt.secrets.clone(),
            };
            run.failure = Some(match ask!(self.facts, query, Failure) {
                Ok(text) => text.clone(),
                Err(Halt::Failed(error)) if !error.is_transient() => format!("its messages cannot be read ({error})"),
                Err(halt) => return Err(halt),
            });
        }
        Ok(run)
    }

    pub(super) fn with_launcher_state(&self, mut run: Run) -> Result<Run, Halt> {
        let state = match self
            .facts
            .launcher(run.attempt.number, run.since)?
            .map(|launcher| (&launcher.phase, launcher.intent.is_some()))
        {
            Some((Phase::Succeeded, _)) => JobState::Done,
            Some((Phase::Failed(cause), true)) => {
                run.failure = Some(cause.clone());
                JobState::Failed
            }
            Some((Phase::Waiting(_) | Phase::Running, true)) => JobState::Running,
            Some((Phase::Waiting(_) | Phase::Running, false)) => JobState::Cancelling,
            Some((Phase::Failed(_), false)) | None => JobState::Cancelled,
        };
        self.enter(&mut run, state, self.now);
        Ok(run)
    }

    fn enter(&self, run: &mut Run, state: JobState, since: jiff::Timestamp) {
        use JobState::*;
        if state.implies_running() {
            run.running_since.get_or_insert(since);
        }
        // Whoever drained it has updated it after all, and the successor has to be followed.
        run.stopped_at_revision.take_if(|_| state == Updated);
        if state.is_terminal() {
            run.ended_at.get_or_insert(since);
        }
        if run.stop.is_none() && run.stopped_at_revision.is_none() && !run.out_of_time {
            let limit = run
                .attempt
                .max_runtime_seconds
                .map(|seconds| later(run.since, Duration::from_secs(seconds)));
            if matches!(state, Cancelling | Cancelled | Failed)
                && run.has_run()
                && limit.is_some_and(|limit| limit <= since)
            {
                run.out_of_time = true;
            } else if state.is_stopping() || matches!(state, Cancelled | Drained) {
                run.stopped_at_revision = Some(self.desired.revision.clone());
            }
        }
        run.state = state;
    }

    /// A run for a job that is new to the record.
    pub(super) fn run_of(&self, job: &Job, attempt: Attempt, provenance: Provenance) -> Result<Run, Halt> {
        self.with_state(
            Run {
                id: job.id.clone(),
                attempt,
                provenance,
                since: self.now,
                ..Run::default()
            },
            job,
        )
    }

    /// Gives a run its place in the record. Of two active jobs, the later attempt is the replacement.
    pub(super) fn track(&mut self, mut run: Run) {
        let record = &mut self.record;
        record.attempt = record.attempt.max(run.attempt.number);
        record
            .intent
            .take_if(|intent| intent.attempt.number == run.attempt.number && run.provenance == Provenance::Launched);
        let displaced = match &record.job {
            _ if run.attempt.purpose == Purpose::Check => record.candidate.replace(run),
            Some(job) if job.is_active() && run.attempt.number < job.attempt.number => {
                let newer = record.job.replace(run);
                std::mem::replace(&mut record.candidate, newer)
            }
            // Neither replaces the ended job any more: one has taken over since, and the other replaces that.
            Some(job)
                if !job.is_active() && run.is_active() && record.candidate.as_ref().is_some_and(Run::is_active) =>
            {
                let is_earlier = |other: &&mut Run| {
                    other.attempt.purpose != Purpose::Check && other.attempt.number < run.attempt.number
                };
                if let Some(earlier) = record.candidate.as_mut().filter(is_earlier) {
                    std::mem::swap(earlier, &mut run);
                }
                record.job.replace(run)
            }
            Some(job) if job.is_active() || run.attempt.purpose == Purpose::Update => record.candidate.replace(run),
            _ => record.job.replace(run),
        };
        self.retired.extend(displaced);
    }

    /// A job that ends UPDATED lives on in another, whoever asked for that.
    fn follow_successors(&mut self) -> Result<(), Halt> {
        while let Some(mut old) = self
            .record
            .job
            .clone()
            .filter(|job| job.state == JobState::Updated && job.stopped_at_revision.is_none())
        {
            let successor = match &self.facts.job(old.place(), &old.id)?.replaced_by_job_id {
                Some(id) if !self.retired.iter().any(|run| run.id == *id) => self.successor(&old, id)?,
                _ if self.record.candidate.is_some() => return Ok(()),
                _ if self.now < later(old.ended_at.unwrap_or(self.now), self.desired.timing.grace) => {
                    return Err(Halt::Failed(CallError::new(
                        ErrorKind::Doubt,
                        format!("job {} was updated, but names no successor yet", old.id),
                    )));
                }
                _ => None,
            };
            match successor {
                Some(successor) => self.promote(successor),
                None => {
                    (old.stopped_at_revision, old.stop) = (Some(self.desired.revision.clone()), None);
                    self.record.job = Some(old);
                }
            }
        }
        Ok(())
    }

    fn successor(&mut self, old: &Run, id: &str) -> Result<Option<Run>, Halt> {
        let job = self.facts.job(old.place(), id)?;
        if let Some(candidate) = self.record.candidate.take_if(|candidate| candidate.id == id) {
            return self.with_state(candidate, job).map(Some);
        }
        match labels::ownership(job, &self.desired.owner) {
            Ownership::Theirs => Ok(None),
            // Someone who updates the job by hand may copy its labels, but would not count up.
            Ownership::Ours if labels::read(job, old.place()).number > old.attempt.number => {
                self.found(job, old.place()).map(Some)
            }
            _ => self
                .run_of(job, old.attempt.clone(), Provenance::UpdatedExternally)
                .map(Some),
        }
    }

    fn promote(&mut self, mut successor: Run) {
        // A replacement inherits the overrides of the job before it.
        let inherits = self
            .record
            .job
            .as_ref()
            .is_some_and(|old| old.rescale || old.was_scaled);
        if successor.provenance != Provenance::UpdatedExternally {
            successor.rescale |= inherits;
            self.record.setback = None;
        }
        successor.was_scaled |= inherits;
        successor.running_since.get_or_insert(self.now);
        self.retired.extend(self.record.job.take());
        self.track(successor);
    }

    fn settle_candidate(&mut self) {
        let job_is_active = self.record.job.as_ref().is_some_and(Run::is_active);
        let takes_over =
            |candidate: &mut Run| candidate.attempt.purpose != Purpose::Check && candidate.has_run() && !job_is_active;
        if let Some(candidate) = self.record.candidate.take_if(takes_over) {
            return self.promote(candidate);
        }
        let Some(ended) = self.record.candidate.take_if(|candidate| !candidate.is_active()) else {
            return;
        };
        let revision = ended.attempt.revision.clone();
        let what = if ended.attempt.purpose == Purpose::Check {
            "The graph check"
        } else {
            "The replacement"
        };
        match (&ended.state, &ended.failure) {
            (JobState::Done, _) if ended.attempt.purpose == Purpose::Check => {
                self.record.checked_revision = Some(revision)
            }
            _ if ended.stop.is_some() => {}
            (_, Some(cause)) if CallError::is_job_quota(cause) => {
                self.wait_after_refusal(Reason::WaitingForQuota, cause, revision)
            }
            (state, cause) => {
                let end = cause.as_ref().map_or(format!("ended {state}"), |cause| {
                    format!("failed: {}", cause.trim_end_matches('.'))
                });
                let message = format!(
                    "{what} {} {end}. {}",
                    ended.id,
                    crate::wire::console_url(ended.place(), &ended.id)
                );
                self.hold_back(Reason::UpdateFailed, &message, revision);
            }
        }
        self.retired.push(ended);
    }

    fn count_end(&mut self, job: &Run) {
        // Status may have missed a later launch, so the end of a job is checked against the list once.
        // Another uid stays, as the sign of a restore.
        self.record.verified_for.take_if(|uid| *uid == self.desired.uid);
        // Bounds that were refused are no reason to keep a job down. A failed replacement is.
        if self
            .desired
            .wanted
            .as_ref()
            .is_ok_and(|wanted| matches!(change(&job.attempt, wanted), Change::None | Change::Scale))
        {
            self.record
                .setback
                .take_if(|setback| setback.reason == Reason::UpdateFailed);
        }
        match &job.failure {
            Some(cause) if !job.has_run() && CallError::is_job_quota(cause) => {
                self.wait_after_refusal(Reason::WaitingForQuota, cause, job.attempt.revision.clone());
            }
            Some(_) => {
                let was_healthy = job.job_type == Some(JobType::Streaming)
                    && job
                        .running_since
                        .zip(job.ended_at)
                        .is_some_and(|(start, end)| later(start, HEALTHY_RUN) <= end);
                self.record.failures = if was_healthy { 1 } else { self.record.failures + 1 };
            }
            None => {}
        }
    }

    /// Forgets what an edit has made irrelevant.
    fn follow_spec(&mut self) {
        let (desired, record) = (self.desired, &mut self.record);
        if desired.behaviour.desired_state == DesiredState::Stopped {
            record.setback = None;
            // Going from Stopped to Running starts a streaming job afresh, however it had ended.
            if let Some(job) = record
                .job
                .as_mut()
                .filter(|job| !job.is_active() && job.job_type != Some(JobType::Batch))
            {
                job.stop.get_or_insert(StopRequest {
                    since: self.now,
                    ..StopRequest::default()
                });
            }
        }
        let Ok(wanted) = &desired.wanted else { return };
        record.setback.take_if(|setback| setback.revision != wanted.revision);
        if let Some(job) = &mut record.job {
            fingerprint::rebase(&mut job.attempt, wanted);
        }
    }

    /// Nothing more is tried for this revision of the spec.
    pub(super) fn hold_back(&mut self, reason: Reason, cause: &str, revision: String) {
        let next = match reason {
            Reason::UpdateFailed => {
                "The job is left as it is. Fix or revert the spec, or change spec.runToken to try again."
            }
            _ => "Fix the cause, then change the spec or spec.runToken to try again.",
        };
        self.record.setback = Some(Setback {
            reason,
            message: format!("{cause} {next}"),
            revision,
            retry_at: None,
        });
    }

    pub(super) fn wait_after_refusal(&mut self, reason: Reason, cause: &str, revision: String) {
        self.record.refusals = self.record.refusals.saturating_add(1);
        let retry_at = Some(later(self.now, self.desired.timing.backoff(self.record.refusals)));
        let message = format!(
            "The job could not be started: {}. The operator keeps trying.",
            cause.trim_end_matches('.')
        );
        self.record.setback = Some(Setback {
            reason,
            message,
            revision,
            retry_at,
        });
    }
}
