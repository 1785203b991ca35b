//! Going back to the last good spec.
//!
//! A rollback is a note in the record. While it stands, whoever reconciles puts the last good spec in the place of the
//! object's own, and everything else works as after a revert.

use super::fingerprint::spec_digest;
use super::inputs::{DesiredJob, Inputs, LastGood};
use super::message;
use super::state::{End, State, classify};
use super::step::{ReadyCondition, Situation, Step};
use crate::api::*;
use crate::text::digest;

/// Names the revision of a spec. A restore changes the UID, and loses the revisions that the object owned.
pub fn revision_name(inputs: &Inputs, spec: &str) -> String {
    format!("{spec}-{}", digest(&inputs.uid, 6))
}

/// The revision that has to be loaded, and given to [`with_last_good`].
pub fn last_good_to_run<'a>(inputs: &Inputs, record: &'a Record) -> Option<&'a str> {
    record.kept_spec.as_deref().filter(|_| holds(inputs, record))
}

/// A request is for the object's own spec.
pub fn holds(inputs: &Inputs, record: &Record) -> bool {
    let has_request = inputs.unanswered_request(record).is_some() || record.open_request().is_some();
    let is_this_spec = |rolled_back: &RolledBack| rolled_back.revision == inputs.written().revision();
    record.rolled_back.as_ref().is_some_and(is_this_spec) && !inputs.wants_no_job() && !has_request
}

/// `good` are the inputs of the kept spec, if its revision could be read. Whoever can write revisions cannot choose
/// what runs: the record has the digest.
pub fn with_last_good(inputs: Inputs, good: Option<Inputs>, record: &Record) -> Inputs {
    let is_the_kept_one = |good: &Inputs| {
        let name = good
            .spec
            .as_written()
            .map(|spec| revision_name(&inputs, &spec_digest(&spec.fingerprints)));
        name == record.kept_spec
    };
    match good.filter(is_the_kept_one) {
        Some(good) => Inputs {
            last_good: LastGood::InForce {
                written: Box::new(inputs.spec),
            },
            ..good
        },
        None => Inputs {
            last_good: LastGood::Missing,
            ..inputs
        },
    }
}

/// Whether the rollback has yet to start a job in the place of this one.
pub fn is_to_replace(inputs: &Inputs, record: &Record, job: &Run) -> bool {
    inputs.runs_last_good()
        && record
            .rolled_back
            .as_ref()
            .is_some_and(|back| job.attempt.number <= back.after_attempt)
}

/// Turns a dead end into a rollback, and keeps a spec that was rolled back from being tried again.
pub fn review(step: Step, situation: Situation, spec: &DesiredJob) -> Step {
    let (inputs, record) = (situation.inputs, situation.record);
    match (&record.rolled_back, step, classify(record)) {
        (_, step, State::LaunchInDoubt(_)) => step,
        (_, step, _) if record.open_request().is_some() => step,
        (Some(rolled_back), ..) if !inputs.runs_last_good() => Step::Wait(message::rolled_back(
            rolled_back,
            is_revision_missing(inputs, record).then_some(message::NO_REVISION),
        )),
        // The change of spec that a rollback makes is no edit, so it undoes no person's stop.
        (Some(_), Step::Launch(_), State::Ended(job, End::StoppedByOthers | End::ReplacedByOthers)) => {
            Step::Wait(message::stopped_by_others(job))
        }
        (None, Step::Wait(ready), state) if may_roll_back(situation, spec) => match cause(&ready, state) {
            Some(cause) if record.kept_spec.is_some() => Step::RollBack(cause),
            Some(_) => Step::Wait(message::nothing_to_roll_back_to(ready)),
            None => Step::Wait(ready),
        },
        (_, step, _) => step,
    }
}

/// Whether the running job has yet to show that its spec is good.
pub fn is_on_trial(record: &Record) -> bool {
    let on_trial = record.job.as_ref().filter(|job| job.is_active() && job.trial.is_some());
    record.rolled_back.is_none()
        && on_trial.is_some_and(|job| record.good_spec != Some(spec_digest(&job.attempt.fingerprints)))
}

pub fn is_revision_missing(inputs: &Inputs, record: &Record) -> bool {
    record.kept_spec.is_none() || matches!(inputs.last_good, LastGood::Missing)
}

fn may_roll_back(Situation { inputs, record, .. }: Situation, spec: &DesiredJob) -> bool {
    inputs.behaviour.update.rolls_back()
        && inputs.job_type(record.job.as_ref()) != Some(JobType::Batch)
        && record.good_spec != Some(spec_digest(&spec.fingerprints))
}

fn cause(ready: &ReadyCondition, state: State) -> Option<String> {
    use Reason::*;
    match (ready.reason, state) {
        (
            LaunchRejected | JobFailed | UpdateFailed | RecreateRequired,
            State::Ended(_, End::Failed | End::OverQuota | End::StoppedByUs),
        ) => Some(message::cause_of_rollback(ready)),
        (Running, State::Running(job)) if job.trial.as_ref()?.has_failed => {
            Some(message::failed_trial(job.health.as_ref()?))
        }
        _ => None,
    }
}

/// Whatever the last good spec is doing, the object's own does not run.
pub fn report(inputs: &Inputs, record: &Record, ready: ReadyCondition) -> ReadyCondition {
    let is_said = ready.reason == Reason::RolledBack || ready.reason.health() == Health::Unknown;
    match record
        .rolled_back
        .as_ref()
        .filter(|_| inputs.runs_last_good() && !is_said)
    {
        Some(rolled_back) => message::running_last_good(rolled_back, &ready),
        None => ready,
    }
}
