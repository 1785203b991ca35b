//! A launch that may have happened: finding its job, or becoming sure that there is none.

use super::observed::Observed;
use super::runs;
use crate::api::*;
use crate::lifecycle::facts::{Halt, Known, Launcher, Phase};
use crate::lifecycle::inputs::later;
use crate::lifecycle::labels::{self, Ownership};
use crate::lifecycle::{last_failure, message, restart};
use crate::wire::mentions_job_quota;

/// How many earlier jobs an intent names. A job that runs every few minutes has thousands.
pub const EARLIER_JOBS_KEPT: usize = 50;

enum Search {
    Found(Box<Run>),
    /// A job of that name has ended, and may be ours though it shows no labels.
    Guess(Box<Run>),
    /// A new job of that name has no labels yet.
    TooEarly,
    Nothing,
}

pub fn resolve(known: Known, observed: &mut Observed) -> Result<(), Halt> {
    let Some(mut intent) = observed.record.intent.clone() else {
        return Ok(());
    };
    // Before the list: a launcher that has ended by now cannot submit after it.
    let launcher = match intent.attempt.method {
        LaunchMethod::Template => None,
        _ => Launcher::find(known.facts.launchers()?, intent.attempt.number, intent.since),
    };
    let search = match intent.attempt.method {
        LaunchMethod::Direct => search_pod(known, &intent, launcher)?,
        _ => search_dataflow(known, observed, &intent)?,
    };
    let mut guess = None;
    let may_still_come = match search {
        Search::Found(run) => {
            observed.record.intent = None;
            observed.track(*run);
            return Ok(());
        }
        Search::TooEarly => true,
        Search::Guess(run) => {
            guess = Some(run);
            launcher.is_some_and(Launcher::can_submit)
        }
        Search::Nothing => launcher.is_some_and(Launcher::can_submit),
    };
    if let (None, Some(launcher)) = (&intent.failure, launcher.filter(|launcher| !launcher.is_removed())) {
        intent.failure = launcher_fault(known, &intent, launcher);
    }
    intent.missing_since = if may_still_come {
        None
    } else {
        Some(intent.missing_since.unwrap_or(known.now))
    };
    let is_sure = intent
        .missing_since
        .is_some_and(|since| later(since, known.inputs.timing.grace) <= known.now);
    match guess {
        _ if !is_sure => observed.record.intent = Some(intent),
        Some(run) => {
            observed.record.intent = None;
            observed.track(*run);
        }
        None => give_up(known, &mut observed.record, &intent, launcher),
    }
    Ok(())
}

fn search_dataflow(known: Known, observed: &Observed, intent: &Intent) -> Result<Search, Halt> {
    let address = &intent.attempt.address;
    let (mut search, mut has_later_attempt) = (Search::Nothing, false);
    let mut jobs = known.facts.jobs_named(address)?;
    if intent.earlier_jobs.len() >= EARLIER_JOBS_KEPT
        && let Some(oldest_named) = jobs.iter().rposition(|job| intent.earlier_jobs.contains(&job.id))
    {
        jobs.truncate(oldest_named);
    }
    for summary in jobs.into_iter().rev() {
        if intent.earlier_jobs.contains(&summary.id) || observed.is_recorded(&summary.id) {
            continue;
        }
        let job = known.facts.job(address, &summary.id)?;
        let may_never_have_had_labels = matches!(job.state, JobState::Failed | JobState::Cancelled);
        match labels::ownership(job, &known.inputs.owner) {
            Ownership::Ours if labels::are_of(job, &intent.attempt) => {
                return Ok(Search::Found(Box::new(runs::awaited(
                    known,
                    &observed.record,
                    job,
                    intent,
                )?)));
            }

            Ownership::Nobodys if may_never_have_had_labels => {
                search = Search::Guess(Box::new(runs::awaited(known, &observed.record, job, intent)?));
            }
            Ownership::TooEarly => search = Search::TooEarly,
            // The intent is from a backup, and what came of it no longer matters.
            Ownership::Ours if labels::read(job, address).number > intent.attempt.number => has_later_attempt = true,
            Ownership::Ours | Ownership::Theirs | Ownership::Nobodys => {}
        }
    }
    Ok(if has_later_attempt && matches!(search, Search::Guess(_)) {
        Search::Nothing
    } else {
        search
    })
}

fn search_pod(known: Known, intent: &Intent, launcher: Option<&Launcher>) -> Result<Search, Halt> {
    let has_started = |launcher: &&Launcher| !launcher.is_removed() && !matches!(launcher.phase, Phase::Waiting(_));
    let Some(launcher) = launcher.filter(has_started) else {
        return Ok(Search::Nothing);
    };
    let run = Run {
        id: launcher.name.clone(),
        attempt: intent.attempt.clone(),
        job_type: intent.job_type.or(Some(JobType::Batch)),
        since: intent.since,
        ..Run::default()
    };
    Ok(Search::Found(Box::new(runs::with_launcher_state(known, run)?)))
}

fn launcher_fault(known: Known, intent: &Intent, Launcher { name, phase, .. }: &Launcher) -> Option<String> {
    let is_late = intent.deadline.is_some_and(|deadline| deadline <= known.now);
    match phase {
        Phase::Failed(cause) => Some(message::launcher_failed(name, cause)),
        Phase::Waiting(cause) if is_late => Some(message::launcher_did_not_start(name, cause)),
        Phase::Running if is_late => Some(message::launcher_timed_out(name)),
        Phase::Waiting(_) | Phase::Running | Phase::Succeeded => None,
    }
}

/// No job came of the attempt. Unless its launcher is to blame, the next one may simply follow.
fn give_up(known: Known, record: &mut Record, intent: &Intent, launcher: Option<&Launcher>) {
    let (inputs, attempt) = (known.inputs, &intent.attempt);
    record.intent = None;
    let silent = launcher.filter(|launcher| launcher.phase == Phase::Succeeded);
    let silent = silent.map(|launcher| message::launcher_submitted_nothing(&launcher.name));
    let Some(cause) = intent.failure.clone().or(silent) else {
        return;
    };
    let is_restarting = record.failures > 0 || inputs.behaviour.restart.policy == Some(Restart::OnFailure);
    if mentions_job_quota(&cause) {
        last_failure::retry_later(
            record,
            attempt,
            Reason::WaitingForQuota,
            &cause,
            inputs.timing,
            known.now,
        );
    } else if attempt.purpose == Purpose::Launch && is_restarting && record.failures < restart::limit(inputs, record) {
        record.failures += 1;
        let retry_at = later(known.now, inputs.timing.backoff(record.failures));
        last_failure::store(record, attempt, Reason::RestartPending, cause, Some(retry_at));
    } else {
        last_failure::block(record, attempt, message::failure_reason(attempt.purpose), &cause);
    }
}
