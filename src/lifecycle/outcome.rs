//! What the result of an action means for the record.

use jiff::Timestamp;

use super::intent::failure_reason;
use super::{Action, Decision, Desired, Facts, Pass, Role, Step, Verdict, later};
use crate::api::*;
use crate::wire::{CallError, ErrorKind};

/// A template launch gives the new job's id. Other replies say nothing that can be trusted.
pub type Outcome = Result<Option<String>, CallError>;

pub fn after(desired: &Desired, decision: Decision, outcome: Outcome, now: Timestamp) -> Decision {
    let facts = Facts::default();
    let mut pass = Pass::new(desired, decision.record, &facts, now);
    let trouble = match &decision.action {
        Some(Action::Start(_)) => pass.after_start(&outcome),
        Some(Action::Scale { was_in_doubt, .. }) => pass.after_scale(&outcome, *was_in_doubt),
        Some(Action::Stop { id, .. } | Action::RemoveLauncher(id)) => pass.after_stop(id, &outcome),
        Some(Action::Release) | None => None,
    };
    let (verdict, has_more) = match (trouble, pass.choose()) {
        (Some(verdict), _) => (verdict, true),
        (None, Step::Stay(verdict)) => (verdict, false),
        (None, _) => (decision.verdict, true),
    };
    let mut next = pass.finish(verdict, None);
    let asked_for = outcome.err().and_then(|error| error.retry_after);
    if let (Some(wait), Some(retry_at)) = (
        asked_for,
        next.record
            .setback
            .as_mut()
            .and_then(|setback| setback.retry_at.as_mut()),
    ) {
        *retry_at = later(now, wait).max(*retry_at);
    }
    if has_more || asked_for.is_some() {
        next.wake = Some(later(now, asked_for.unwrap_or_default().max(desired.timing.poll)));
    }
    next
}

impl Pass<'_> {
    fn after_start(&mut self, outcome: &Outcome) -> Option<Verdict> {
        let intent = self.record.intent.clone()?;
        let (revision, purpose) = (intent.attempt.revision.clone(), intent.attempt.purpose);
        let error = match outcome {
            // The API may answer with a job that was there before.
            Ok(Some(id)) if !id.is_empty() && !intent.namesakes.contains(id) => {
                let run = Run {
                    id: id.clone(),
                    attempt: intent.attempt,
                    state: JobState::Queued,
                    since: self.now,
                    ..Run::default()
                };
                self.track(self.launched(run));
                return None;
            }
            Ok(_) => return None,
            Err(error) => error,
        };
        match error.kind {
            ErrorKind::Doubt => {
                let Verdict { reason, message } = self.intent_verdict(&intent, None);
                return Some(Verdict::new(
                    reason,
                    format!("The launch got no clear answer ({error}). {message}"),
                ));
            }
            ErrorKind::Quota => self.wait_after_refusal(Reason::WaitingForQuota, &error.message, revision),
            ErrorKind::Denied => self.wait_after_refusal(Reason::PermissionDenied, &error.message, revision),
            // The job ended or was replaced since the look, and the next look will show how.
            _ if error.says_nothing_to_update() => self.wait_after_refusal(Reason::Updating, &error.message, revision),
            ErrorKind::NotFound | ErrorKind::Rejected => {
                self.hold_back(
                    failure_reason(purpose),
                    &format!("The launch was refused: {}.", error.message.trim_end_matches('.')),
                    revision,
                );
            }
        }
        self.record.intent = None;
        None
    }

    fn after_scale(&mut self, outcome: &Outcome, was_in_doubt: bool) -> Option<Verdict> {
        let (job, wanted) = (self.record.job.as_mut()?, self.desired.wanted.as_ref().ok()?);
        match outcome {
            Ok(_) => {
                job.attempt.fingerprints.scale.clone_from(&wanted.fingerprints.scale);
                job.rescale = false;
            }
            Err(error) if error.kind == ErrorKind::Rejected => {
                let cause = format!(
                    "Dataflow refused the worker bounds: {}.",
                    error.message.trim_end_matches('.')
                );
                // A refusal changed nothing, so a revert has no more to undo than before.
                job.rescale = was_in_doubt;
                self.hold_back(Reason::UpdateFailed, &cause, wanted.revision.clone());
            }
            Err(error) => return Some(Verdict::of_error("change the worker bounds", error)),
        }
        None
    }

    fn after_stop(&mut self, id: &str, outcome: &Outcome) -> Option<Verdict> {
        let role = if self.record.candidate.as_ref().is_some_and(|run| run.id == id) {
            Role::Candidate
        } else {
            Role::Job
        };
        let run = role.of(&mut self.record).as_mut().filter(|run| run.id == id);
        match (outcome, run) {
            (Ok(_), run) => run?.stop.as_mut()?.accepted_at = Some(self.now),
            (Err(error), Some(run)) if error.kind != ErrorKind::Doubt => {
                // After a clear refusal, a stop that shows later is someone else's.
                run.stop
                    .take_if(|_| !run.state.is_stopping() && !error.says_job_ended());
                if error.says_not_streaming() {
                    run.job_type = Some(JobType::Batch);
                } else if error.says_not_ready() || error.says_job_ended() {
                    return Some(Verdict::new(
                        Reason::Stopping,
                        format!("Waiting to stop job {id}: {error}"),
                    ));
                } else {
                    return Some(Verdict::of_error(&format!("stop job {id}"), error));
                }
            }
            (Err(error), _) => return Some(Verdict::of_error(&format!("stop job {id}"), error)),
        }
        None
    }
}
