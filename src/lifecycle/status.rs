//! From a decision to the status that users and their tools read.

use jiff::Timestamp;
use serde_json::Value;

use super::conditions::conditions;
use super::decide::Decision;
use super::inputs::Inputs;
use crate::api::*;
use crate::render::{Launch, shown};
use crate::rules::Assessment;
use crate::text::cut;
use crate::wire::console_url;

const HISTORY: usize = 10;
/// Bounds that keep a status well under what etcd stores, whatever the spec holds.
const FINDINGS: usize = 100;
const VALUE_BYTES: usize = 1024;

/// What status says about the spec itself.
pub struct Report<'a> {
    pub generation: i64,
    pub assessment: &'a Assessment<'a>,
    pub endpoint: &'a str,
}

pub fn status(old: &JobStatus, report: &Report, inputs: &Inputs, decision: &Decision, now: Timestamp) -> JobStatus {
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
        conditions: conditions(&old.conditions, report.generation, inputs, decision, now),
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
            .map(|job| console_url(job.address(), &job.id)),
        history: history(&old.history, decision),
        record: decision.record.clone(),
    }
}

fn history(old: &[PastJob], decision: &Decision) -> Vec<PastJob> {
    let mut history = old.to_vec();
    let mut runs: Vec<&Run> = decision.past_runs.iter().chain(decision.record.runs()).collect();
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
