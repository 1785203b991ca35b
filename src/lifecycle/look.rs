//! The search for jobs of ours that status does not record, since status can be lost or old.

use super::fingerprint::differs;
use super::labels::{self, Ownership};
use super::{Halt, Pass};
use crate::api::*;
use crate::wire::{ErrorKind, Job};

/// How many finished namesakes are opened in search of one of ours. Each costs a call.
const FINISHED_TO_OPEN: usize = 20;

/// A Direct run has no place.
fn distinct<'a>(places: impl Iterator<Item = &'a Place>) -> Vec<Place> {
    let mut kept: Vec<Place> = Vec::new();
    for place in places.filter(|place| !place.project.is_empty()) {
        if !kept.iter().any(|known| known.same_as(place)) {
            kept.push(place.clone());
        }
    }
    kept
}

/// Whether a finished job of ours says more about the present than the recorded one does.
fn outranks(job: &Job, attempt: &Attempt, recorded: &Run) -> bool {
    // Attempts are counted afresh when all memory of a place is lost, so their numbers are second best.
    let is_later = job
        .create_time
        .map_or(attempt.number > recorded.attempt.number, |time| time > recorded.since);
    // A recorded job that never ran may be a guess, which a labelled success of the same attempt corrects.
    is_later || (!recorded.has_run() && job.state == JobState::Done && attempt.number >= recorded.attempt.number)
}

impl<'a> Pass<'a> {
    pub(super) fn look(&mut self) -> Result<(), Halt> {
        self.strangers.clear();
        let known = self.record.attempt;
        self.look_for_launchers()?;
        // An open intent has its own search, and blocks every action until that is over.
        if self.record.intent.is_some() {
            return Ok(());
        }
        if let Some(job) = self
            .record
            .job
            .clone()
            .filter(|job| job.is_active() && !job.is_direct() && !self.is_verified())
        {
            let shown = self.facts.job(job.place(), &job.id)?;
            self.record.job = Some(self.with_bounds(job, shown));
        }
        let places = self.places();
        let knows_where = !places.is_empty() || self.desired.wanted.is_ok();
        for place in places {
            match self.look_at(&place, known) {
                Err(Halt::Failed(error))
                    if matches!(error.kind, ErrorKind::Denied | ErrorKind::NotFound) && self.has_left(&place) => {}
                result => result?,
            }
        }
        let is_sure = knows_where && self.undetermined().is_none();
        self.record.verified_for = is_sure.then(|| self.desired.uid.clone());
        Ok(())
    }

    fn look_for_launchers(&mut self) -> Result<(), Halt> {
        let Some(newest) = self.facts.launchers()?.iter().max_by_key(|launcher| launcher.number()) else {
            return Ok(());
        };
        // A number is used again if status was lost in between, so an old record cannot go by numbers alone.
        let is_restored = self.record.verified_for.is_some() && !self.is_verified();
        let is_later_run = |intent: &Intent| {
            let mut runs = self.record.runs();
            match intent.attempt.vehicle {
                Vehicle::Direct => runs.all(|run| run.since < intent.since),
                _ => is_restored && runs.all(|run| run.since < intent.since && run.attempt.number != newest.number()),
            }
        };
        if self.record.intent.is_none()
            && (newest.number() > self.record.attempt || newest.intent.as_ref().is_some_and(is_later_run))
        {
            self.record.attempt = self.record.attempt.max(newest.number());
            self.record.intent.clone_from(&newest.intent);
            // Or the same intent would be taken up again once it is given up.
            self.record.verified_for.take_if(|_| is_restored);
            self.resolve_intent()?;
        }
        Ok(())
    }

    /// Wherever a job of ours could be. A spec that is invalid or on its way out opens no new project.
    fn places(&self) -> Vec<Place> {
        let desired = self.desired;
        let recorded = self.record.job.iter().map(Run::place).chain(&desired.last_places);
        let wanted = desired
            .wanted
            .iter()
            .filter(|_| !desired.is_deleting || desired.last_places.is_empty());
        distinct(recorded.chain(wanted.map(|wanted| &wanted.place)))
    }

    /// Where a later look has to go if status is lost. Until one has been made, no place is given up.
    pub(super) fn places_to_remember(&self) -> Vec<Place> {
        let record = &self.record;
        let recorded = record
            .runs()
            .map(Run::place)
            .chain(record.intent.iter().map(|intent| &intent.attempt.place));
        distinct(
            self.desired
                .last_places
                .iter()
                .filter(|_| !self.is_verified())
                .chain(recorded),
        )
    }

    /// Whether the record has been compared with Dataflow's list since the object was made or restored.
    pub(super) fn is_verified(&self) -> bool {
        self.record.verified_for.as_ref() == Some(&self.desired.uid)
    }

    /// Whether nothing of ours runs there, or is to. The project, or our access to it, may well be gone.
    fn has_left(&self, place: &Place) -> bool {
        let (job, is_wanted) = (
            self.record.job.as_ref(),
            self.desired
                .wanted
                .as_ref()
                .map(|wanted| wanted.place.same_region(place)),
        );
        let is_over = match job.filter(|job| job.place().same_as(place)) {
            // An old record's word is taken only if the spec has moved on as well.
            Some(job) => !job.is_active() && (self.is_verified() || is_wanted == Ok(false)),
            None => self.is_verified(),
        };
        is_over && (self.desired.wants_no_job() || is_wanted != Ok(true))
    }

    pub(super) fn is_recorded(&self, id: &str) -> bool {
        self.record.runs().chain(&self.retired).any(|run| run.id == id)
    }

    /// An active namesake that may yet turn out to be ours.
    pub(super) fn undetermined(&self) -> Option<&'a Job> {
        self.strangers
            .iter()
            .map(|(_, job)| *job)
            .find(|job| labels::ownership(job, &self.desired.owner) == Ownership::TooEarly)
    }

    fn look_at(&mut self, place: &Place, known: u32) -> Result<(), Halt> {
        let namesakes = self.facts.namesakes(place)?;
        let mut finished = Vec::new();
        for summary in namesakes.iter().rev() {
            if self.is_recorded(&summary.id) {
                // Whatever ended before a recorded job began is no news.
                finished.clear();
            } else if summary.state.is_terminal() {
                finished.push(&summary.id);
            } else {
                let job = self.facts.job(place, &summary.id)?;
                match labels::ownership(job, &self.desired.owner) {
                    Ownership::Ours => self.track(self.found(job, place)?),
                    _ if job.state.is_terminal() => {}
                    _ => self.strangers.push((place.clone(), job)),
                }
            }
        }
        for id in finished.into_iter().rev().take(FINISHED_TO_OPEN) {
            let job = self.facts.job(place, id)?;
            if labels::ownership(job, &self.desired.owner) == Ownership::Ours
                && self.weigh_finished(job, place, known)?
            {
                break;
            }
        }
        Ok(())
    }

    /// Records what a finished job of ours means for the next step. Returns whether older ones no longer matter.
    fn weigh_finished(&mut self, job: &Job, place: &Place, known: u32) -> Result<bool, Halt> {
        let attempt = labels::read(job, place);
        let has_active_job = self.record.active_runs().next().is_some();
        let is_news = self
            .record
            .job
            .as_ref()
            .is_none_or(|recorded| outranks(job, &attempt, recorded));
        self.record.attempt = self.record.attempt.max(attempt.number);
        // A job that was updated by hand has no labels, but its predecessor has.
        let may_have_heir = !has_active_job
            && self
                .strangers
                .iter()
                .any(|(_, job)| labels::ownership(job, &self.desired.owner) == Ownership::Nobodys);
        let is_worth_recording = match (attempt.purpose, &job.state) {
            (_, JobState::Updated) => is_news && may_have_heir,
            (Purpose::Launch, _) => is_news && !has_active_job && job.job_type == Some(JobType::Batch),
            (_, JobState::Failed) => {
                is_news && attempt.number > known && has_active_job && self.record.candidate.is_none()
            }
            _ => false,
        };
        if is_worth_recording {
            let run = self.found(job, place)?;
            match run.state {
                JobState::Updated => self.retired.extend(self.record.job.replace(run)),
                _ => self.track(run),
            }
        }
        Ok(is_worth_recording || !may_have_heir)
    }

    /// Labels and old records know the bounds of their time. Those that were set in flight show only on the job.
    pub(super) fn with_bounds(&self, mut run: Run, job: &Job) -> Run {
        if job.bounds.is_empty() || run.provenance == Provenance::Adopted {
            return run;
        }
        (run.rescale, run.was_scaled) = (true, true);
        if let Some(wanted) = self
            .desired
            .wanted
            .as_ref()
            .ok()
            .filter(|wanted| wanted.engine == Some(true) && wanted.bounds == job.bounds)
        {
            run.attempt.fingerprints.scale.clone_from(&wanted.fingerprints.scale);
            run.rescale = false;
        }
        run
    }

    /// A run for a job that only its labels show to be ours.
    pub(super) fn found(&self, job: &Job, place: &Place) -> Result<Run, Halt> {
        let mut attempt = labels::read(job, place);
        if let Some(intent) = self
            .record
            .intent
            .as_ref()
            .filter(|intent| labels::are_of(job, &intent.attempt))
        {
            return Ok(self.with_bounds(
                self.launched(self.run_of(job, intent.attempt.clone(), Provenance::Launched)?),
                job,
            ));
        }
        if let Some(wanted) = self
            .desired
            .wanted
            .as_ref()
            .ok()
            .filter(|wanted| !differs(&attempt.fingerprints.run, &wanted.fingerprints.run))
        {
            attempt.max_runtime_seconds = wanted.max_runtime.map(|limit| limit.as_secs());
            if attempt.purpose == Purpose::Launch || attempt.spends.mappings == wanted.one_shots.mappings {
                attempt.revision.clone_from(&wanted.revision);
            }
        }
        let mut run = self.with_bounds(self.run_of(job, attempt, Provenance::Found)?, job);
        // Who stopped it is not known. The spec decides what follows, as it would had the job ended already.
        if run.job_type != Some(JobType::Batch) && run.stopped_at_revision.take().is_some() {
            let mode = if run.state == JobState::Draining {
                StopMode::Drain
            } else {
                StopMode::Cancel
            };
            run.stop = Some(StopRequest {
                mode,
                since: self.now,
                accepted_at: Some(self.now),
            });
        }
        Ok(run)
    }
}
