//! From a decision to the status that users and their tools read.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde_json::Value;

use super::{Decision, desired};
use crate::api::*;
use crate::render::{Launch, shown};
use crate::rules::Assessment;
use crate::text::cut;
use crate::wire::console_url;

const HISTORY: usize = 10;
/// Bounds that keep a status well under what etcd stores, whatever the spec holds.
const FINDINGS: usize = 100;
const VALUE_BYTES: usize = 1024;
const MESSAGE_BYTES: usize = 4096;

/// What status says about the spec itself.
pub struct Report<'a> {
    pub generation: i64,
    pub assessment: &'a Assessment<'a>,
    pub endpoint: &'a str,
}

/// A condition that keeps its transition time for as long as its status stays the same.
pub fn condition(
    old: &[Condition],
    generation: i64,
    now: Timestamp,
    [kind, status, reason, message]: [&str; 4],
) -> Condition {
    let kept = old
        .iter()
        .find(|condition| condition.type_ == kind && condition.status == status);
    let whole_second = || Time(Timestamp::from_second(now.as_second()).unwrap_or(now));
    Condition {
        type_: kind.to_owned(),
        status: status.to_owned(),
        reason: reason.to_owned(),
        message: cut(message, MESSAGE_BYTES).into_owned(),
        observed_generation: Some(generation),
        last_transition_time: kept.map_or_else(whole_second, |kept| kept.last_transition_time.clone()),
    }
}

pub fn ready(status: &JobStatus) -> Option<&Condition> {
    status.conditions.iter().find(|condition| condition.type_ == "Ready")
}

pub fn status(old: &JobStatus, report: &Report, decision: &Decision, now: Timestamp) -> JobStatus {
    let (assessment, job) = (report.assessment, decision.record.job.as_ref());
    let request = assessment.valid_settings().map(|settings| {
        let attempts = decision.record.intent.iter().map(|intent| &intent.attempt);
        let mut attempts = attempts.chain(decision.record.candidate.iter().map(|run| &run.attempt));
        let mut request = shown(
            settings,
            &Launch::shown(
                settings,
                attempts.next().map_or(Purpose::Launch, |attempt| attempt.purpose),
            ),
            report.endpoint,
        );
        shorten(&mut request);
        request
    });
    JobStatus {
        observed_generation: report.generation,
        conditions: conditions(old, report, decision, now),
        findings: assessment.findings.iter().take(FINDINGS).cloned().collect(),
        defaults: assessment
            .settings
            .iter()
            .flat_map(|settings| settings.defaults.clone())
            .collect(),
        request,
        job_id: job.map(|job| job.id.clone()),
        job_state: job.map(|job| job.state.to_string()),
        console_url: job
            .filter(|job| !job.is_direct())
            .map(|job| console_url(job.place(), &job.id)),
        history: history(&old.history, decision),
        record: decision.record.clone(),
    }
}

fn conditions(old: &JobStatus, report: &Report, decision: &Decision, now: Timestamp) -> Vec<Condition> {
    let word = |is_true| if is_true { "True" } else { "False" };
    let (health, reason, message) = (
        decision.verdict.reason.health(),
        decision.verdict.reason.as_str(),
        decision.verdict.message.as_str(),
    );
    let refusal = desired::refusal(report.assessment);
    let job = decision.record.job.as_ref();
    let state = job.map_or("NoJob".to_owned(), |job| job.state.to_string());
    // A reason has to be a plain word, which a state that Google adds later may not be.
    let state = if state.bytes().all(|byte| byte.is_ascii_alphabetic()) && !state.is_empty() {
        &state
    } else {
        "Unknown"
    };

    let mut rows = vec![[
        "Ready",
        if health == Health::Unknown {
            "Unknown"
        } else {
            word(health == Health::Ready)
        },
        reason,
        message,
    ]];
    match health {
        Health::Ready => {}
        Health::Reconciling | Health::Unknown => rows.push(["Reconciling", "True", reason, message]),
        Health::Stalled => rows.push(["Stalled", "True", reason, message]),
    }
    rows.push(match report.assessment.valid_settings() {
        Some(_) => ["Valid", "True", "Valid", ""],
        None => ["Valid", "False", refusal.reason.as_str(), &refusal.message],
    });
    rows.push([
        "Running",
        word(decision.record.active_runs().next().is_some()),
        state,
        "",
    ]);
    if let Some(job) = job.filter(|job| job.job_type == Some(JobType::Batch) || job.state == JobState::Done) {
        // `kubectl wait --for=condition=Complete` must not take the last run for the one that an edit asks for.
        let is_outdated = decision.record.intent.is_some() || health == Health::Reconciling;
        rows.push(["Complete", word(job.state == JobState::Done && !is_outdated), state, ""]);
    }
    rows.into_iter()
        .map(|row| condition(&old.conditions, report.generation, now, row))
        .collect()
}

fn history(old: &[PastJob], decision: &Decision) -> Vec<PastJob> {
    let mut history = old.to_vec();
    let mut runs: Vec<&Run> = decision.retired.iter().chain(decision.record.runs()).collect();
    runs.sort_by_key(|run| run.attempt.number);
    for run in runs {
        let ended_at = run.ended_at.map(|time| format!("{time:.0}"));
        let past = PastJob {
            job_id: run.id.clone(),
            state: run.state.to_string(),
            started_at: format!("{:.0}", run.since),
            ended_at,
        };
        match history.iter_mut().find(|known| known.job_id == run.id) {
            Some(known) => *known = past,
            None => history.insert(0, past),
        }
    }
    // The current job stays, however many failed updates came after it.
    while history.len() > HISTORY {
        let is_current = |past: &PastJob| decision.record.job.as_ref().is_some_and(|job| job.id == past.job_id);
        history.remove(history.iter().rposition(|past| !is_current(past)).unwrap_or_default());
    }
    history
}

fn shorten(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > VALUE_BYTES => *text = cut(text, VALUE_BYTES).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(shorten),
        Value::Object(fields) => fields.values_mut().for_each(shorten),
        _ => {}
    }
}
