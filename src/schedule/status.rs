//! The conditions, and the fields of status that follow from the record.

use jiff::Timestamp;

use super::due::next_time;
use super::inputs::Inputs;
use super::ledger::{Event, Ledger};
use crate::api::{RunResult, ScheduleStatus};
use crate::lifecycle::condition;

/// Why a schedule may not write to the journal, and so does nothing.
#[derive(Debug)]
pub enum Hold {
    /// With the sentence that says which cluster acts.
    Standby(String),
    /// With the cause.
    StateUnreachable(String),
}

pub(super) fn held(
    inputs: &Inputs,
    old: &ScheduleStatus,
    hold: &Hold,
    now: Timestamp,
) -> (ScheduleStatus, Option<Event>) {
    let (reason, ready, other, message) = match hold {
        Hold::Standby(sentence) => ("Standby", "False", "Stalled", sentence.clone()),
        Hold::StateUnreachable(cause) => (
            "StateUnreachable",
            "Unknown",
            "Reconciling",
            format!(
                "No run is made or deleted, and times that are due wait until their startingDeadline, because {cause}"
            ),
        ),
    };
    let row = |kind, status| {
        condition(
            &old.conditions,
            inputs.generation,
            now,
            [kind, status, reason, &message],
        )
    };
    let last_run = old.conditions.iter().find(|kept| kept.type_ == "LastRunSucceeded");
    let status = ScheduleStatus {
        observed_generation: inputs.generation,
        conditions: [row("Ready", ready), row(other, "True")]
            .into_iter()
            .chain(last_run.cloned())
            .collect(),
        findings: inputs.findings.clone(),
        ..old.clone()
    };
    let is_news = old.conditions.first().is_none_or(|ready| ready.reason != reason);
    let event = is_news.then(|| Event {
        is_warning: true,
        reason: reason.to_owned(),
        message,
    });
    (status, event)
}

pub(super) fn summarize(ledger: &mut Ledger, old: &ScheduleStatus) {
    let (inputs, next) = (ledger.inputs, next_time(ledger));
    let (reason, message) = match (&inputs.refusal, next) {
        (Some((reason, error)), _) => (reason.as_str(), error.clone()),
        (None, None) => (
            "Suspended",
            "No time is scheduled. Remove spec.suspend to go on.".to_owned(),
        ),
        (None, Some(next)) => match inputs.obstacle() {
            Some(obstacle) => (
                "Scheduled",
                format!("The next time is {next}, and will be missed. {obstacle}"),
            ),
            None if next <= ledger.now => ("Scheduled", format!("The time {next} waits for an earlier run.")),
            None => ("Scheduled", format!("The next time is {next}.")),
        },
    };
    let is_stalled = inputs.refusal.is_some();
    let row = |row: [&str; 4]| condition(&old.conditions, inputs.generation, ledger.now, row);
    let mut conditions = vec![row([
        "Ready",
        if is_stalled { "False" } else { "True" },
        reason,
        &message,
    ])];
    if is_stalled {
        conditions.push(row(["Stalled", "True", reason, &message]));
    }
    conditions.push(match &ledger.record.last_result {
        None => row(["LastRunSucceeded", "Unknown", "NoRun", "No run has ended yet."]),
        Some(last) => {
            let status = if last.result == RunResult::Succeeded {
                "True"
            } else {
                "False"
            };
            let message = format!("For {}: {}", last.last_time(), last.message);
            row(["LastRunSucceeded", status, &format!("{:?}", last.result), &message])
        }
    });
    if old.conditions.first().is_none_or(|ready| ready.reason != reason) {
        ledger.announce(is_stalled, reason, message);
    }

    let status = &mut ledger.status;
    status.observed_generation = inputs.generation;
    status.conditions = conditions;
    status.findings.clone_from(&inputs.findings);
    status.next_schedule_time = next;
    status.active = ledger.record.active.iter().map(|run| run.name.clone()).collect();
}
