//! Stopping: for deletion, for `desiredState: Stopped`, and before a recreate.

use jiff::Timestamp;

use super::choose::{link, stay};
use super::{Cause, Pass, Role, Step, later};
use crate::api::*;

impl Pass<'_> {
    /// The step towards having no job at all.
    pub(super) fn wind_down(&self) -> Step {
        let launchers = self.facts.launchers().unwrap_or_default();
        let is_run = |name: &str| self.record.active_runs().any(|run| run.id == name);
        let mut launchers = launchers
            .iter()
            .filter(|launcher| self.desired.is_deleting && !is_run(&launcher.name));
        if let Some(launcher) = launchers
            .clone()
            .find(|launcher| launcher.intent.is_some() && launcher.can_submit())
        {
            return Step::RemoveLauncher(launcher.name.clone());
        }
        let runs = [(Role::Candidate, &self.record.candidate), (Role::Job, &self.record.job)];
        let active = runs
            .into_iter()
            .filter_map(|(role, run)| Some((role, run.as_ref().filter(|run| run.is_active())?)));
        let steps: Vec<Step> = active.map(|(role, run)| self.stop(role, run, Cause::Wish)).collect();
        if let Some(step) = steps
            .iter()
            .find(|step| !matches!(step, Step::Stay(_)))
            .or(steps.last())
        {
            return step.clone();
        }
        if self.undetermined().is_some() {
            return stay(
                Reason::Stopping,
                "Waiting for a job of this name to show its labels, as it may be this object's.",
            );
        }
        match (launchers.find(|launcher| launcher.can_submit()), &self.desired.wanted) {
            (Some(launcher), _) => stay(Reason::Stopping, launcher.wait_message()),
            _ if self.desired.is_deleting => Step::Release,
            (_, Err(refusal)) => Step::Stay(refusal.clone()),
            (_, Ok(_)) => stay(Reason::Stopped, "No job runs, as spec.desiredState asks."),
        }
    }

    pub(super) fn stop(&self, role: Role, run: &Run, cause: Cause) -> Step {
        let policy = &self.desired.behaviour.stop;
        let is_overdue = self.drain_deadline(run).is_some_and(|deadline| deadline <= self.now);
        let cannot_drain = !run.has_run() || run.is_direct() || run.job_type == Some(JobType::Batch);
        let must_cancel = cannot_drain || (is_overdue && policy.on_drain_timeout == OnDrainTimeout::Cancel);
        let mode = if must_cancel { StopMode::Cancel } else { policy.mode };
        let is_under_way = run.state == JobState::Cancelling
            || run.stop.as_ref().is_some_and(|stop| match stop.mode {
                StopMode::Cancel => stop.accepted_at.is_some(),
                StopMode::Drain => {
                    mode == StopMode::Drain && (stop.accepted_at.is_some() || run.state == JobState::Draining)
                }
            });
        if !is_under_way {
            Step::Stop(role, mode, cause)
        } else if is_overdue && !must_cancel {
            let next = "Wait, or set spec.stop.onDrainTimeout to Cancel, which drops the data in flight";
            stay(
                Reason::DrainTimedOut,
                format!(
                    "Job {} has been draining for longer than spec.stop.drainTimeout. {next}.{}",
                    run.id,
                    link(run)
                ),
            )
        } else {
            Step::Stay(stopping(run, mode, cause))
        }
    }

    pub(super) fn drain_deadline(&self, run: &Run) -> Option<Timestamp> {
        let stop = run.stop.as_ref().filter(|_| run.state == JobState::Draining)?;
        Some(later(
            stop.since,
            self.desired.behaviour.stop.drain_timeout.as_ref()?.value,
        ))
    }
}

pub(super) fn stopping(run: &Run, mode: StopMode, cause: Cause) -> super::Verdict {
    let doing = if mode == StopMode::Drain {
        "Draining"
    } else {
        "Cancelling"
    };
    let then = if cause == Cause::Wish {
        ""
    } else {
        " The next one starts when it has ended."
    };
    super::Verdict::new(Reason::Stopping, format!("{doing} job {}.{then}", run.id))
}
