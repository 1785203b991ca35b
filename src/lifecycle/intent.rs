//! A launch that may have happened: finding its job, or becoming sure that there is none.

use super::labels::{self, Ownership};
use super::{Halt, Launcher, Pass, Phase, Step, Verdict, later};
use crate::api::*;

enum Search {
    Found(Box<Run>),
    /// A new namesake has no labels yet.
    TooEarly,
    Nothing,
}

impl Pass<'_> {
    pub(super) fn resolve_intent(&mut self) -> Result<(), Halt> {
        let Some(mut intent) = self.record.intent.clone() else {
            return Ok(());
        };
        // Before the list: a launcher that has ended by now cannot submit after it.
        let launcher = match intent.attempt.vehicle {
            Vehicle::Template => None,
            _ => self.facts.launcher(intent.attempt.number, intent.since)?,
        };
        let search = match intent.attempt.vehicle {
            Vehicle::Direct => self.search_pod(&intent, launcher)?,
            _ => self.search_dataflow(&intent)?,
        };
        let is_possible = match search {
            Search::Found(run) => {
                self.record.intent = None;
                self.track(*run);
                return Ok(());
            }
            Search::TooEarly => true,
            Search::Nothing => launcher.is_some_and(Launcher::can_submit),
        };
        if let (None, Some(launcher)) = (&intent.failure, launcher.filter(|launcher| launcher.intent.is_some())) {
            intent.failure = self.launcher_fault(&intent, launcher);
        }
        intent.missing_since = (!is_possible).then(|| intent.missing_since.unwrap_or(self.now));
        if intent
            .missing_since
            .is_some_and(|since| later(since, self.desired.timing.grace) <= self.now)
        {
            self.record.intent = None;
            self.give_up(&intent, launcher);
        } else {
            self.record.intent = Some(intent);
        }
        Ok(())
    }

    fn search_dataflow(&self, intent: &Intent) -> Result<Search, Halt> {
        let place = &intent.attempt.place;
        let mut search = Search::Nothing;
        for summary in self.facts.namesakes(place)?.into_iter().rev() {
            if intent.namesakes.contains(&summary.id) || self.is_recorded(&summary.id) {
                continue;
            }
            let job = self.facts.job(place, &summary.id)?;
            let never_had_labels =
                job.state == JobState::Failed || (job.state == JobState::Cancelled && job.job_type.is_none());
            match labels::ownership(job, &self.desired.owner) {
                Ownership::Ours if !labels::are_of(job, &intent.attempt) => {}
                Ownership::Nobodys if !never_had_labels => {}
                Ownership::Theirs => {}
                Ownership::TooEarly => search = Search::TooEarly,
                ownership @ (Ownership::Ours | Ownership::Nobodys) => {
                    let run = self.launched(self.run_of(job, intent.attempt.clone(), Provenance::Launched)?);
                    search = Search::Found(Box::new(self.with_bounds(run, job)));
                    // An unlabelled failure is only a guess, which a later namesake may still correct.
                    if ownership == Ownership::Ours {
                        break;
                    }
                }
            }
        }
        Ok(search)
    }

    fn search_pod(&self, intent: &Intent, launcher: Option<&Launcher>) -> Result<Search, Halt> {
        let Some(launcher) =
            launcher.filter(|launcher| launcher.intent.is_some() && !matches!(launcher.phase, Phase::Waiting(_)))
        else {
            return Ok(Search::Nothing);
        };
        let job_type = intent.job_type.or(Some(JobType::Batch));
        let run = Run {
            id: launcher.name.clone(),
            attempt: intent.attempt.clone(),
            job_type,
            since: intent.since,
            ..Run::default()
        };
        Ok(Search::Found(Box::new(self.with_launcher_state(run)?)))
    }

    /// Google's pages disagree on whether a template takes the utilization hint at launch, so it is set again.
    pub(super) fn launched(&self, mut run: Run) -> Run {
        let wanted = self
            .desired
            .wanted
            .as_ref()
            .ok()
            .filter(|wanted| wanted.engine == Some(true));
        run.rescale = run.attempt.vehicle == Vehicle::Template
            && wanted.is_some_and(|wanted| wanted.bounds.worker_utilization_hint.is_some());
        run
    }

    fn launcher_fault(&self, intent: &Intent, launcher: &Launcher) -> Option<String> {
        let is_late = intent.deadline.is_some_and(|deadline| deadline <= self.now);
        let fault = match &launcher.phase {
            Phase::Failed(cause) => format!("failed: {cause}"),
            Phase::Waiting(cause) if is_late => format!("did not start within launchTimeout: {cause}"),
            Phase::Running if is_late => "submitted no job within launchTimeout".to_owned(),
            _ => return None,
        };
        Some(format!(
            "The launcher {} {}.",
            launcher.name,
            fault.trim_end_matches('.')
        ))
    }

    /// No job came of the attempt. Unless its launcher is to blame, the next one may simply follow.
    fn give_up(&mut self, intent: &Intent, launcher: Option<&Launcher>) {
        let silent = launcher
            .filter(|launcher| launcher.phase == Phase::Succeeded)
            .map(|launcher| {
                let hint = "It has to pass its arguments to Beam, and keep their job name and labels";
                format!(
                    "The launcher {} exited with code 0 without submitting a job. {hint}.",
                    launcher.name
                )
            });
        let Some(cause) = intent.failure.clone().or(silent) else {
            return;
        };
        let revision = intent.attempt.revision.clone();
        let is_restarting =
            self.record.failures > 0 || self.desired.behaviour.restart.policy == Some(Restart::OnFailure);
        if intent.attempt.purpose == Purpose::Launch
            && is_restarting
            && self.record.failures < self.restart_limit(self.record.job.as_ref())
        {
            self.record.failures += 1;
            let retry_at = Some(later(self.now, self.desired.timing.backoff(self.record.failures)));
            self.record.setback = Some(Setback {
                reason: Reason::RestartPending,
                message: cause,
                revision,
                retry_at,
            });
        } else {
            self.hold_back(failure_reason(intent.attempt.purpose), &cause, revision);
        }
    }

    /// An open intent blocks everything but the removal of its own launcher.
    pub(super) fn during_intent(&self, intent: &Intent) -> Step {
        let launcher = self
            .facts
            .launcher(intent.attempt.number, intent.since)
            .ok()
            .flatten()
            .filter(|_| intent.attempt.vehicle != Vehicle::Template);
        if let Some(launcher) = launcher.filter(|launcher| launcher.can_submit() && launcher.intent.is_some()) {
            let is_outdated = matches!(launcher.phase, Phase::Waiting(_))
                && self
                    .desired
                    .wanted
                    .as_ref()
                    .is_ok_and(|wanted| wanted.revision != intent.attempt.revision);
            if intent.failure.is_some() || is_outdated || self.desired.wants_no_job() {
                return Step::RemoveLauncher(launcher.name.clone());
            }
        }
        Step::Stay(self.intent_verdict(intent, launcher))
    }

    pub(super) fn intent_verdict(&self, intent: &Intent, launcher: Option<&Launcher>) -> Verdict {
        let reason = match intent.attempt.purpose {
            _ if self.desired.wants_no_job() => Reason::Stopping,
            Purpose::Launch => Reason::Launching,
            Purpose::Update | Purpose::Check => Reason::Updating,
        };
        let is_current = reason != Reason::Stopping && intent.attempt.revision == self.desired.revision;
        match (
            &intent.failure,
            launcher.map(|launcher| (&launcher.name, &launcher.phase)),
        ) {
            (Some(cause), _)
                if is_current
                    && self.record.failures == 0
                    && self.desired.behaviour.restart.policy != Some(Restart::OnFailure) =>
            {
                Verdict::new(failure_reason(intent.attempt.purpose), cause)
            }
            (Some(cause), _) => Verdict::new(reason, format!("{cause} Making sure that it submitted no job.")),
            (None, Some((name, Phase::Waiting(cause)))) => {
                Verdict::new(reason, format!("The launcher {name} has not started: {cause}"))
            }
            (None, Some((name, Phase::Running))) => {
                Verdict::new(reason, format!("Waiting for the launcher {name} to submit its job."))
            }
            (None, _) => Verdict::new(
                reason,
                format!(
                    "Attempt {} may have started a job. Waiting to see it, or to be sure that it did not.",
                    intent.attempt.number
                ),
            ),
        }
    }

    /// Finished launchers whose attempt is over. The last one stays if it is a Direct run or has a log worth reading.
    pub(super) fn litter(&self) -> Vec<String> {
        let launchers = self
            .facts
            .launchers()
            .ok()
            .filter(|_| self.desired.hold.is_none() && self.record.intent.is_none());
        let is_litter = |launcher: &&Launcher| match &launcher.intent {
            Some(_) if launcher.can_submit() || self.record.job.as_ref().is_some_and(|job| job.id == launcher.name) => {
                false
            }
            Some(intent) if intent.attempt.number == self.record.attempt => {
                launcher.phase == Phase::Succeeded && self.record.setback.is_none()
            }
            Some(intent) => intent.attempt.number < self.record.attempt,
            None => false,
        };
        launchers
            .into_iter()
            .flatten()
            .filter(is_litter)
            .map(|launcher| launcher.name.clone())
            .collect()
    }
}

pub(super) fn failure_reason(purpose: Purpose) -> Reason {
    if purpose == Purpose::Launch {
        Reason::LaunchRejected
    } else {
        Reason::UpdateFailed
    }
}
