//! Running the times of past days, oldest first and a few at once.

use jiff::Timestamp;
use serde::Serialize;

use super::ledger::Ledger;
use super::object::Phase;
use super::requests::{is_new, objection};
use crate::api::*;
use crate::timetable::Timetable;

/// Status lists each time that waits.
const MOST_TIMES: usize = 1000;
/// A project's default quota of jobs.
pub const MOST_PARALLEL: usize = 25;

/// The scheduled times on a request's days.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Selection {
    pub times: Vec<Timestamp>,
    /// Left out, as they are not known to have failed or been missed.
    pub need_rerun: Vec<Timestamp>,
    /// Left out, as they are running, queued or still to come.
    pub not_over: Vec<Timestamp>,
}

/// An error says why the request cannot be carried out.
pub fn select(
    timetable: &Timetable,
    record: &ScheduleRecord,
    request: &BackfillRequest,
    now: Timestamp,
) -> Result<Selection, String> {
    if request.from > request.to {
        return Err("The first day is after the last.".to_owned());
    } else if request.from < timetable.date_of(now).saturating_sub(jiff::Span::new().years(40)) {
        return Err("The first day is more than 40 years ago.".to_owned());
    } else if !(1..=MOST_PARALLEL).contains(&request.parallelism) {
        return Err(format!("The parallelism must be from 1 to {MOST_PARALLEL}."));
    }
    let times = timetable
        .starting_on(request.from)
        .take_while(|time| timetable.date_of(*time) <= request.to);
    let mut selection = Selection::default();
    for (index, time) in times.enumerate() {
        if index == MOST_TIMES {
            return Err(format!(
                "Those days have more than the limit of {MOST_TIMES} times. Ask for fewer days at once."
            ));
        } else if !is_over(record, time, now) {
            selection.not_over.push(time);
        } else if request.rerun || is_in_gap(record, time) {
            selection.times.push(time);
        } else {
            selection.need_rerun.push(time);
        }
    }
    Ok(selection)
}

fn is_over(record: &ScheduleRecord, time: Timestamp, now: Timestamp) -> bool {
    let last_past_time = if record.timing.suspend {
        now
    } else {
        record.handled_until
    };
    time <= last_past_time
        && record
            .active
            .iter()
            .all(|run| run.time != time || run.origin == RunOrigin::Trigger)
}

fn is_in_gap(record: &ScheduleRecord, time: Timestamp) -> bool {
    record.gaps.iter().any(|(first, last)| (first..=last).contains(&&time))
}

pub(super) fn advance(ledger: &mut Ledger) {
    let asked = ledger.inputs.backfill.as_ref();
    let mut current = ledger.status.backfill.take();
    if let Some(backfill) = current
        .as_mut()
        .filter(|backfill| backfill.state == BackfillState::Running)
    {
        if asked == Some(&backfill.request) && !ledger.is_restored {
            go_on(ledger, backfill);
        } else {
            end(ledger, backfill, BackfillState::Cancelled);
        }
    }
    if let Some(text) = asked.filter(|text| current.as_ref().is_none_or(|backfill| backfill.request != **text)) {
        current = Some(begin(ledger, text, current.as_ref()));
    }
    ledger.status.backfill = current;
}

fn read(text: &str) -> Result<BackfillRequest, String> {
    serde_json::from_str(text)
        .map_err(|error| format!("The annotation cannot be read ({error}). Use `kubectl dataflow backfill`."))
}

fn begin(ledger: &mut Ledger, text: &str, last: Option<&BackfillStatus>) -> BackfillStatus {
    let selection = read(text).and_then(|request| {
        let last = last
            .filter(|last| last.state != BackfillState::Refused)
            .and_then(|last| read(&last.request).ok());
        let is_new = is_new(&mut ledger.record.latest_backfill, request.requested_at, ledger.now);
        match (
            objection(ledger, request.requested_at),
            &ledger.inputs.subject.timetable,
        ) {
            _ if !is_new || last.is_some_and(|last| request.requested_at <= last.requested_at) => {
                Err("The request is no later than the last one.".to_owned())
            }
            (None, Some(timetable)) => select(timetable, &ledger.record, &request, ledger.now),
            (objection, _) => Err(objection.unwrap_or_default().to_owned()),
        }
    });
    let mut backfill = BackfillStatus {
        request: text.to_owned(),
        state: BackfillState::Running,
        message: String::new(),
        total: 0,
        succeeded: 0,
        failed: Vec::new(),
        waiting: Vec::new(),
    };
    match selection {
        Ok(selection) => {
            backfill.total = selection.times.len().try_into().unwrap_or_default();
            backfill.waiting = selection.times;
            let left_out = selection.need_rerun.len() + selection.not_over.len();
            ledger.announce(
                false,
                "BackfillStarted",
                format!("{} times are to run, and {left_out} are left out.", backfill.total),
            );
            go_on(ledger, &mut backfill);
        }
        Err(cause) => {
            ledger.announce(true, "BackfillRefused", cause.clone());
            (backfill.state, backfill.message) = (BackfillState::Refused, cause);
        }
    }
    backfill
}

fn go_on(ledger: &mut Ledger, backfill: &mut BackfillStatus) {
    let Ok(request) = read(&backfill.request) else { return };
    let (origin, obstacle) = (RunOrigin::Backfill(request.requested_at), ledger.inputs.obstacle());
    // Those of a cancelled backfill count too, as they take the same quota.
    let runs = ledger
        .record
        .active
        .iter()
        .filter(|run| matches!(run.origin, RunOrigin::Backfill(_)));
    let phases: Vec<Phase> = runs
        .map(|run| ledger.object_of(run).map_or(Phase::Pending, |object| object.phase))
        .collect();
    let is_quota_full = phases.contains(&Phase::WaitingForQuota);
    let mut under_way = phases.iter().filter(|phase| **phase != Phase::Stuck).count();
    while under_way < request.parallelism && !is_quota_full && obstacle.is_none() && !backfill.waiting.is_empty() {
        let time = backfill.waiting.remove(0);
        // A person may have rerun it since the request.
        if is_over(&ledger.record, time, ledger.now) && (request.rerun || is_in_gap(&ledger.record, time)) {
            ledger.start(run_name(&ledger.inputs.subject.name, time), time, origin);
            under_way += 1;
        } else {
            backfill.total -= 1;
        }
    }
    if backfill.waiting.is_empty() && ledger.record.active.iter().all(|run| run.origin != origin) {
        return end(ledger, backfill, BackfillState::Finished);
    }
    let delay = obstacle.or(is_quota_full.then_some("A run waits for the project's quota."));
    backfill.message = [progress(backfill)]
        .into_iter()
        .chain(delay.map(str::to_owned))
        .collect::<Vec<_>>()
        .join(" ");
}

fn end(ledger: &mut Ledger, backfill: &mut BackfillStatus, state: BackfillState) {
    backfill.message = match state {
        BackfillState::Cancelled => format!(
            "{} {} were not started. Runs that are under way go on.",
            progress(backfill),
            backfill.waiting.len()
        ),
        _ => progress(backfill),
    };
    backfill.state = state;
    backfill.waiting.clear();
    ledger.announce(
        !backfill.failed.is_empty(),
        &format!("Backfill{state:?}"),
        backfill.message.clone(),
    );
}

fn progress(backfill: &BackfillStatus) -> String {
    format!(
        "Of {} times, {} have succeeded and {} have failed.",
        backfill.total,
        backfill.succeeded,
        backfill.failed.len()
    )
}
