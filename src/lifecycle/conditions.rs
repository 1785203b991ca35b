//! The conditions that users and their tools read.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::decide::Decision;
use super::inputs::Inputs;
use super::message;
use crate::api::*;
use crate::text::cut;

const MESSAGE_BYTES: usize = 4096;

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

fn word(is_true: bool) -> &'static str {
    if is_true { "True" } else { "False" }
}

pub fn conditions(
    old: &[Condition],
    generation: i64,
    inputs: &Inputs,
    decision: &Decision,
    now: Timestamp,
) -> Vec<Condition> {
    let (record, job) = (&decision.record, decision.record.job.as_ref());
    let mut conditions = Vec::new();
    let mut add = |row: [&str; 4]| conditions.push(condition(old, generation, now, row));

    let (health, reason, text) = (
        decision.ready.reason.health(),
        decision.ready.reason.as_str(),
        &decision.ready.message,
    );
    add([
        "Ready",
        if health == Health::Unknown {
            "Unknown"
        } else {
            word(health == Health::Ready)
        },
        reason,
        text,
    ]);
    match health {
        Health::Ready => {}
        Health::Reconciling | Health::Unknown => add(["Reconciling", "True", reason, text]),
        Health::Stalled => add(["Stalled", "True", reason, text]),
    }
    match inputs.spec.refusal().map(message::refused) {
        None => add(["Valid", "True", "Valid", ""]),
        Some(refused) => add(["Valid", "False", refused.reason.as_str(), &refused.message]),
    }
    let state = state_as_reason(job);
    add(["Running", word(record.active_runs().next().is_some()), &state, ""]);
    if let Some(job) = job.filter(|job| job.job_type == Some(JobType::Batch) || job.state == JobState::Done) {
        let is_outdated = record.intent.is_some() || health == Health::Reconciling;
        add([
            "Complete",
            word(job.state == JobState::Done && !is_outdated),
            &state,
            "",
        ]);
    }
    conditions
}

/// A reason has to be a plain word, which a state that Google adds later may not be.
fn state_as_reason(job: Option<&Run>) -> String {
    let state = job.map_or("NoJob".to_owned(), |job| job.state.to_string());
    let is_word = !state.is_empty() && state.bytes().all(|byte| byte.is_ascii_alphabetic());
    if is_word { state } else { "Unknown".to_owned() }
}
