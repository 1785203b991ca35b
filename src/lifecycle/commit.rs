//! From a step to an action: the last checks, and the note in the record that has to be stored first.

use super::facts::ask;
use super::labels::{self, Ownership};
use super::stop::stopping;
use super::{Action, Budget, Cause, Halt, Hold, Pass, Query, Role, Step, Verdict, Wanted, later};
use crate::api::Reason::*;
use crate::api::*;
use crate::render::Launch;
use crate::wire::{ErrorKind, Job};

type Committed = Result<(Verdict, Option<Action>), Halt>;

/// Leaves the function with the verdict, if there is one.
macro_rules! unless {
    ($obstacle:expr) => {
        if let Some(verdict) = $obstacle {
            return Ok((verdict, None));
        }
    };
}

impl Pass<'_> {
    pub(super) fn commit(&mut self, step: Step) -> Committed {
        match (step, &self.desired.wanted) {
            (Step::Stay(verdict), _) => Ok((verdict, None)),
            (Step::Release, _) => Ok((
                Verdict::new(Stopped, "Nothing holds up the deletion."),
                Some(Action::Release),
            )),
            (Step::Stop(role, mode, cause), _) => self.commit_stop(role, mode, cause),
            (Step::RemoveLauncher(name), _) => {
                let verdict = self
                    .record
                    .intent
                    .as_ref()
                    .map(|intent| self.intent_verdict(intent, None));
                Ok((
                    verdict.unwrap_or_else(|| Verdict::new(Stopping, format!("Removing the launcher {name}."))),
                    Some(Action::RemoveLauncher(name)),
                ))
            }
            (_, Err(refusal)) => Ok((refusal.clone(), None)),
            (Step::Launch(cause), Ok(wanted)) => self.commit_start(wanted, Purpose::Launch, cause),
            (Step::Update, Ok(wanted)) => self.commit_start(wanted, Purpose::Update, Cause::Change),
            (Step::CheckGraph, Ok(wanted)) => self.commit_start(wanted, Purpose::Check, Cause::Change),
            (Step::Scale, Ok(wanted)) => self.commit_scale(wanted),
            (Step::Adopt, Ok(wanted)) => self.adopt(wanted),
        }
    }

    /// Says what would happen, and lets only a deletion with nothing to stop go ahead.
    pub(super) fn commit_held(&mut self, hold: Hold, step: Step) -> Committed {
        let lift = match hold {
            Hold::Paused => format!("Remove the annotation {PAUSED_ANNOTATION}, or the operator's --paused"),
            Hold::DryRun => "Remove spec.dryRun".to_owned(),
            Hold::Offline => "Run the operator without --dry-run".to_owned(),
        };
        // Offline, only the record can say that the job for which the finalizer was added has ended.
        let is_unknown = hold == Hold::Offline && self.record.is_blank();
        let would = match &step {
            Step::Release if !is_unknown => return self.commit(step),
            _ if self.desired.is_deleting => {
                let message = format!(
                    "A job may be running, and nothing may be changed. {lift} to stop it, or set spec.deletionPolicy to Orphan."
                );
                return Ok((Verdict::new(DeletionBlocked, message), None));
            }
            Step::Stay(_) if hold == Hold::Paused => return self.commit(step),
            Step::Stay(verdict) if verdict.reason.health() == Health::Ready => {
                format!("change nothing. {}", verdict.message.trim_end_matches('.'))
            }
            Step::Stay(verdict) => {
                format!(
                    "report {}. {}",
                    verdict.reason.as_str(),
                    verdict.message.trim_end_matches('.')
                )
            }
            Step::Launch(_) => "launch a job".to_owned(),
            Step::Adopt => "adopt the running job".to_owned(),
            Step::CheckGraph => "check the new graph, then update the job".to_owned(),
            Step::Update => "update the job, which keeps its state".to_owned(),
            Step::Scale => "change the worker bounds in flight".to_owned(),
            Step::Stop(_, mode, Cause::Wish) => format!("{mode:?} the job").to_lowercase(),
            Step::Stop(_, mode, _) => {
                format!("{mode:?} the job and launch a new one, without its state").to_lowercase()
            }
            Step::RemoveLauncher(_) | Step::Release => "remove the launcher".to_owned(),
        };
        let verdict = match (hold, &self.desired.wanted) {
            (Hold::Paused, _) => Verdict::new(Paused, format!("Paused. {lift} to {would}.")),
            (_, Ok(_)) => Verdict::new(
                DryRun,
                format!("Dry run: the spec is valid, and the operator would {would}."),
            ),
            (_, Err(refusal)) => refusal.clone(),
        };
        Ok((verdict, None))
    }

    fn name_taken(&self, place: &Place) -> Option<Verdict> {
        let (_, job) = self.strangers.iter().find(|(found, _)| found.same_as(place))?;
        let (id, name) = (&job.id, &place.name);
        Some(match labels::ownership(job, &self.desired.owner) {
            Ownership::TooEarly => Verdict::new(
                WaitingForPreviousRun,
                format!("Job {id} has the name {name}, and shows no labels yet to say whose it is."),
            ),
            Ownership::Theirs => Verdict::new(
                NameConflict,
                format!(
                    "Job {id} has the name {name}, and belongs to another DataflowJob or installation. Set another spec.jobName."
                ),
            ),
            _ => Verdict::new(
                NameConflict,
                format!(
                    "Job {id} has the name {name}, and is not this object's. Set another spec.jobName, or take it over with spec.adoption.policy: Required."
                ),
            ),
        })
    }

    /// The pod of a removed launcher can submit a job, or be a Direct run, until it has ended.
    fn lingering_pod(&self) -> Result<Option<Verdict>, Halt> {
        let launcher = self
            .facts
            .launchers()?
            .iter()
            .find(|launcher| launcher.intent.is_none() && launcher.can_submit());
        Ok(launcher.map(|launcher| Verdict::new(WaitingForPreviousRun, launcher.wait_message())))
    }

    fn secret_versions(&self) -> Result<Result<Option<String>, Verdict>, Halt> {
        let answer = ask!(self.facts, Query::Parameters, Parameters)?.clone();
        Ok(answer.map_err(|missing| {
            Verdict::new(
                WaitingForParameters,
                format!("{missing}. The launch follows by itself once it can be read."),
            )
        }))
    }

    fn rate_limit(&self, place: &Place, budget: Budget) -> Result<Option<Verdict>, Halt> {
        let may_go = place.project.is_empty() || *ask!(self.facts, Query::Permit(place.clone(), budget), Permit)?;
        let message = || {
            format!(
                "Waiting for a turn, to stay under Dataflow's limit on calls a minute in {}.",
                place.project
            )
        };
        Ok((!may_go).then(|| Verdict::new(WaitingForQuota, message())))
    }

    fn commit_start(&mut self, wanted: &Wanted, purpose: Purpose, cause: Cause) -> Committed {
        // An update goes to the job's own name, which an adopted job need not share with the spec.
        let place = match (&self.record.job, purpose) {
            (Some(job), Purpose::Update | Purpose::Check) => Place {
                name: job.place().name.clone(),
                ..wanted.place.clone()
            },
            _ => wanted.place.clone(),
        };
        // A namesake that may be ours counts wherever it is.
        let unsure = self
            .undetermined()
            .and_then(|job| self.strangers.iter().find(|(_, other)| other.id == job.id));
        unless!(self.name_taken(&place).or_else(|| self.name_taken(&unsure?.0)));
        if purpose == Purpose::Launch {
            unless!(self.lingering_pod()?);
        }
        let secrets = match self.secret_versions()? {
            Ok(secrets) => secrets,
            Err(verdict) => return Ok((verdict, None)),
        };
        unless!(self.rate_limit(&place, Budget::Launches)?);
        let namesakes = match wanted.vehicle {
            Vehicle::Direct => Vec::new(),
            _ => self.namesake_ids(&place)?,
        };

        let (spent, offered, is_fresh) = (&self.record.spent, &wanted.one_shots, purpose == Purpose::Launch);
        let spends = match is_fresh {
            true => OneShots {
                snapshot: offered.snapshot.clone(),
                ..spent.clone()
            },
            false => OneShots {
                mappings: offered.mappings.clone(),
                ..spent.clone()
            },
        };
        let attempt = Attempt {
            spends,
            secrets,
            ..wanted.attempt(self.record.attempt.saturating_add(1), purpose, place.clone())
        };
        let launch = Launch {
            purpose,
            place,
            labels: labels::write(&self.desired.owner, &attempt),
            with_mappings: !is_fresh && offered.mappings != spent.mappings,
            with_snapshot: is_fresh && offered.snapshot != spent.snapshot,
            sourced: Vec::new(),
        };
        let is_retry = cause == Cause::Failure || self.record.setback.is_some();
        let record = &mut self.record;
        record.failures *= u32::from(is_retry);
        (record.attempt, record.setback) = (attempt.number, None);
        let deadline = wanted.launch_timeout.map(|timeout| later(self.now, timeout));
        record.intent = Some(Intent {
            attempt,
            since: self.now,
            job_type: wanted.job_type,
            deadline,
            namesakes,
            ..Intent::default()
        });
        let verdict = match purpose {
            Purpose::Launch => Verdict::new(Launching, "Launching a job."),
            Purpose::Update => Verdict::new(Updating, "Launching a replacement."),
            Purpose::Check => Verdict::new(Updating, "Launching a check of the new graph."),
        };
        Ok((verdict, Some(Action::Start(launch))))
    }

    /// From the list that the look went through: a fresh one could hold a job that nobody has looked at.
    fn namesake_ids(&self, place: &Place) -> Result<Vec<String>, Halt> {
        let recorded = self
            .record
            .job
            .iter()
            .map(Run::place)
            .chain(&self.desired.last_places)
            .find(|known| known.same_as(place));
        Ok(self
            .facts
            .namesakes(recorded.unwrap_or(place))?
            .iter()
            .map(|job| job.id.clone())
            .collect())
    }

    fn commit_scale(&mut self, wanted: &Wanted) -> Committed {
        let Some(mut job) = self.record.job.clone() else {
            return self.commit(self.choose());
        };
        unless!(self.rate_limit(job.place(), Budget::Updates)?);
        let was_in_doubt = job.rescale;
        // If the reply is lost and the spec reverted, the bounds still have to be set back.
        (job.rescale, job.was_scaled) = (true, true);
        let verdict = Verdict::new(
            Updating,
            format!("Changing the worker bounds of job {} in flight.", job.id),
        );
        let (place, id, bounds) = (job.place().clone(), job.id.clone(), wanted.bounds.clone());
        let action = Action::Scale {
            place,
            id,
            bounds,
            was_in_doubt,
        };
        self.record.job = Some(job);
        Ok((verdict, Some(action)))
    }

    fn commit_stop(&mut self, role: Role, mode: StopMode, cause: Cause) -> Committed {
        let Some(mut run) = role.of(&mut self.record).clone() else {
            return self.commit(self.choose());
        };
        // A job is given up for another only if that one can be launched.
        if let (Cause::Change, Ok(wanted), false) = (cause, &self.desired.wanted, run.state.is_stopping()) {
            unless!(self.name_taken(&wanted.place));
            unless!(self.secret_versions()?.err());
        }
        unless!(self.rate_limit(run.place(), Budget::Updates)?);
        let drain_began = run
            .stop
            .as_ref()
            .filter(|_| run.state == JobState::Draining)
            .map(|stop| stop.since);
        run.stop = Some(StopRequest {
            mode,
            since: drain_began.unwrap_or(self.now),
            accepted_at: None,
        });
        let action = match run.is_direct() {
            true => Action::RemoveLauncher(run.id.clone()),
            false => Action::Stop {
                place: run.place().clone(),
                id: run.id.clone(),
                mode,
            },
        };
        let verdict = stopping(&run, mode, cause);
        *role.of(&mut self.record) = Some(run);
        Ok((verdict, Some(action)))
    }

    /// A job that was updated by hand has no labels, but belongs to whoever had the job before it.
    fn heir_of_another(&self, job: &Job, place: &Place) -> Result<Option<Verdict>, Halt> {
        let Some(id) = &job.replace_job_id else { return Ok(None) };
        let is_taken = match self.facts.job(place, id) {
            Err(Halt::Failed(error)) if error.kind == ErrorKind::NotFound => false,
            before => labels::ownership(before?, &self.desired.owner) == Ownership::Theirs,
        } || ask!(self.facts, Query::Claimant(id.clone()), Claimant)?.is_some();
        Ok(is_taken.then(|| {
            Verdict::new(
                NameConflict,
                format!(
                    "Job {} replaced one of another DataflowJob, and cannot be adopted.",
                    job.id
                ),
            )
        }))
    }

    fn adopt(&mut self, wanted: &Wanted) -> Committed {
        let (place, id) = (&wanted.place, &self.desired.behaviour.adoption.job_id);
        let job: Option<&Job> = match id.as_str() {
            "" => self
                .strangers
                .iter()
                .find(|(found, job)| found.same_as(place) && !job.state.is_terminal())
                .map(|(_, job)| *job),
            _ => match self.facts.job(place, id) {
                Err(Halt::Failed(error)) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Rejected) => None,
                job => Some(job?).filter(|job| !job.state.is_terminal()),
            },
        };
        let Some(job) = job else {
            let sought = if id.is_empty() {
                format!("is named {}", place.name)
            } else {
                format!("has the id {id}")
            };
            let message = format!(
                "No active job in {}/{} {sought}. Correct the spec, or remove spec.adoption to launch one.",
                place.project, place.region
            );
            return Ok((Verdict::new(NothingToAdopt, message), None));
        };
        let place = Place {
            name: job.name.clone(),
            ..place.clone()
        };
        let run =
            match labels::ownership(job, &self.desired.owner) {
                Ownership::Ours => self.found(job, &place)?,
                Ownership::TooEarly => {
                    return Ok((
                        Verdict::new(
                            WaitingForPreviousRun,
                            format!("Job {} shows no labels yet to say whose it is.", job.id),
                        ),
                        None,
                    ));
                }
                Ownership::Theirs => {
                    return Ok((
                        Verdict::new(
                            NameConflict,
                            format!(
                                "Job {} belongs to another DataflowJob or installation, and cannot be adopted.",
                                job.id
                            ),
                        ),
                        None,
                    ));
                }
                Ownership::Nobodys => {
                    unless!(self.heir_of_another(job, &place)?);
                    let claimant = ask!(self.facts, Query::Claimant(job.id.clone()), Claimant)?;
                    unless!(claimant.as_ref().map(|other| Verdict::new(
                        NameConflict,
                        format!("Job {} has been adopted by {other}.", job.id)
                    )));
                    let attempt = Attempt {
                        spends: wanted.one_shots.clone(),
                        ..wanted.attempt(self.record.attempt, Purpose::Launch, place)
                    };
                    // Whoever ran it before may have set bounds in flight, which a replacement would inherit.
                    Run {
                        was_scaled: true,
                        ..self.run_of(job, attempt, Provenance::Adopted)?
                    }
                }
            };
        self.strangers.retain(|(_, other)| other.id != run.id);
        self.track(run);
        self.commit(self.choose())
    }
}
