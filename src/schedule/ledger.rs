//! A decision while it is being made. Every time's result passes through here, into status and an event.

use jiff::{SignedDuration, Timestamp};

use super::inputs::{Inputs, Past};
use super::object::RunObject;
use crate::api::*;
use crate::text::cut;

const RECENT_RUNS: usize = 20;
const MOST_GAPS: usize = 200;
const CAUSE_BYTES: usize = 600;
const SECOND: SignedDuration = SignedDuration::from_secs(1);

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Create(ActiveRun),
    Delete { name: String, version: String },
}

#[derive(Clone, Debug)]
pub struct Event {
    pub is_warning: bool,
    pub reason: String,
    pub message: String,
}

pub(super) struct Ledger<'a> {
    pub inputs: &'a Inputs<'a>,
    pub runs: &'a [RunObject],
    pub now: Timestamp,
    pub status: ScheduleStatus,
    pub record: ScheduleRecord,
    /// Whether the status was lost or may be old, and the journal cannot make up for that.
    pub is_restored: bool,
    pub events: Vec<Event>,
    pub actions: Vec<Action>,
}

impl<'a> Ledger<'a> {
    pub fn open(inputs: &'a Inputs, old: &ScheduleStatus, runs: &'a [RunObject], now: Timestamp) -> Self {
        let mut status = old.clone();
        let stored = status.record.take();
        let are_entries_lost = inputs.past == Past::EntriesLost;
        let is_restored = are_entries_lost
            || stored
                .as_ref()
                .map_or(inputs.has_started, |record| record.uid != inputs.uid);
        let blank = ScheduleRecord {
            uid: inputs.uid.clone(),
            timing: inputs.timing(),
            ..ScheduleRecord::default()
        };
        let unknown_since = stored.as_ref().map_or(inputs.created, |record| record.handled_until);
        let record = match stored {
            // Any time so far may have run, and have been dropped from the history since.
            _ if is_restored => ScheduleRecord {
                handled_until: now,
                ..blank
            },
            Some(record) => record,
            None => ScheduleRecord {
                timing: inputs.first_timing(),
                handled_until: inputs.created,
                gaps: vec![(Timestamp::UNIX_EPOCH, inputs.created)],
                ..blank
            },
        };
        let mut ledger = Self {
            inputs,
            runs,
            now,
            status,
            record,
            is_restored,
            events: Vec::new(),
            actions: Vec::new(),
        };
        if is_restored {
            let loss = if are_entries_lost {
                "The journal has lost entries of this schedule"
            } else {
                "The status was lost or restored"
            };
            let cause = format!(
                "{loss}, so no time until now is started. Those that have a run are listed; of the others nothing is known."
            );
            ledger.report_times(unknown_since.min(now), now, RunResult::Unknown, &cause);
        }
        ledger
    }

    pub fn object_of(&self, run: &ActiveRun) -> Option<&'a RunObject> {
        self.runs
            .iter()
            .find(|object| object.name == run.name && object.origin == run.origin)
    }

    pub fn announce(&mut self, is_warning: bool, reason: &str, message: String) {
        self.events.push(Event {
            is_warning,
            reason: reason.to_owned(),
            message,
        });
    }

    pub fn start(&mut self, name: String, time: Timestamp, origin: RunOrigin) {
        self.announce(false, "RunStarted", format!("The run for {time} is {name}."));
        self.track(ActiveRun::new(name, time, origin));
    }

    /// A time with an active run may yet succeed, so it leaves the gaps.
    pub fn track(&mut self, run: ActiveRun) {
        if run.origin != RunOrigin::Trigger {
            self.fill_gap(run.time);
        }
        self.record.active.push(run);
    }

    pub fn delete(&mut self, object: &RunObject) {
        if !object.is_deleting && self.inputs.read_only.is_none() {
            self.actions.push(Action::Delete {
                name: object.name.clone(),
                version: object.version.clone(),
            });
        }
    }

    /// Reports the times from `first` to `last`, which get no run.
    pub fn report_times(&mut self, first: Timestamp, last: Timestamp, result: RunResult, cause: &str) {
        let handled_until = self.record.handled_until;
        let is_continued = |entry: &RecentRun| {
            entry.name.is_none()
                && entry.last_time() == handled_until
                && entry.result == result
                && entry.message.starts_with(cause)
        };
        let mut start = first;
        if self.status.recent_runs.first().is_some_and(is_continued) {
            start = self.status.recent_runs.remove(0).scheduled_time;
        }
        if result == RunResult::Missed {
            self.add_gap(first, last, start < first);
        }
        let message = format!("{cause}{}", self.how_to_run(start, last, result));
        let entry = RecentRun {
            scheduled_time: start,
            until: (last > start).then_some(last),
            name: None,
            result,
            message,
        };
        self.note_result(&entry);
        self.status.recent_runs.insert(0, entry);
        self.status.recent_runs.truncate(RECENT_RUNS);
    }

    pub fn report_run(&mut self, run: &ActiveRun, result: RunResult, cause: &str) {
        let mut message = cut(cause, CAUSE_BYTES).into_owned();
        if run.origin != RunOrigin::Trigger {
            message += &self.how_to_run(run.time, run.time, result);
            match result {
                RunResult::Failed | RunResult::Missed => self.add_gap(run.time, run.time, false),
                RunResult::Succeeded => self.fill_gap(run.time),
                RunResult::Skipped | RunResult::Unknown => {}
            }
        }
        if result == RunResult::Succeeded && (!self.is_restored || self.status.last_successful_time.is_none()) {
            self.status.last_successful_time = Timestamp::from_second(self.now.as_second()).ok();
        }
        let entry = RecentRun {
            scheduled_time: run.time,
            until: None,
            name: Some(run.name.clone()),
            result,
            message,
        };
        self.note_result(&entry);
        // A person can trigger a run in the very second of a scheduled one.
        let triggered = triggered_run_name(&self.inputs.subject.name, run.time);
        let is_same_time = |known: &&mut RecentRun| {
            known.scheduled_time == run.time
                && known.until.is_none()
                && (known.name.as_ref() == Some(&triggered)) == (run.origin == RunOrigin::Trigger)
        };
        let recent = &mut self.status.recent_runs;
        match recent.iter_mut().find(is_same_time) {
            Some(known) => *known = entry,
            // A backfill has its own summary, and would push all else off the list.
            None if matches!(run.origin, RunOrigin::Backfill(_)) => {}
            None => recent.insert(0, entry),
        }
        recent.truncate(RECENT_RUNS);
    }

    fn note_result(&mut self, entry: &RecentRun) {
        let subject = match (&entry.name, entry.until) {
            (Some(name), _) => name.clone(),
            (None, None) => entry.scheduled_time.to_string(),
            (None, Some(last)) => format!("{} to {last}", entry.scheduled_time),
        };
        let is_warning = !matches!(entry.result, RunResult::Succeeded | RunResult::Skipped);
        self.announce(
            is_warning,
            &format!("Run{:?}", entry.result),
            format!("{subject}: {}", entry.message),
        );
        if entry.result == RunResult::Missed {
            self.record.last_miss = Some(self.now);
        }
        let is_latest = self
            .record
            .last_result
            .as_ref()
            .is_none_or(|last| last.last_time() <= entry.last_time());
        if is_latest && !matches!(entry.result, RunResult::Skipped | RunResult::Unknown) {
            self.record.last_result = Some(entry.clone());
        }
    }

    fn how_to_run(&self, first: Timestamp, last: Timestamp, result: RunResult) -> String {
        if !matches!(result, RunResult::Failed | RunResult::Missed) {
            return String::new();
        }
        let (schedule, namespace) = (self.inputs.subject, &self.inputs.namespace);
        let [from, to] = [first, last].map(|time| schedule.zone().to_datetime(time).date());
        format!(
            " To fill the gap: kubectl dataflow backfill {} -n {namespace} --from {from} --to {to}",
            schedule.name
        )
    }

    /// `is_continued` says that no time lies between these and the last that were reported.
    fn add_gap(&mut self, first: Timestamp, last: Timestamp, is_continued: bool) {
        let gaps = &mut self.record.gaps;
        match gaps
            .last_mut()
            .filter(|_| is_continued)
            .filter(|gap| gap.1 == self.record.handled_until)
        {
            Some(gap) => gap.1 = last,
            None => gaps.push((first, last)),
        }
        gaps.sort();
        gaps.dedup();
        // A gap that is forgotten only makes a backfill ask for --rerun. The first is the time before the schedule.
        if gaps.len() > MOST_GAPS {
            gaps.remove(1);
        }
    }

    fn fill_gap(&mut self, time: Timestamp) {
        let timetable = self.inputs.subject.timetable.as_ref();
        let has_time = |(first, last): &(Timestamp, Timestamp)| {
            first <= last
                && timetable.is_none_or(|timetable| timetable.last_until(*last).is_some_and(|time| time >= *first))
        };
        let (before, after) = (
            time.saturating_sub(SECOND).unwrap_or(time),
            time.saturating_add(SECOND).unwrap_or(time),
        );
        let split = |(first, last)| match (first..=last).contains(&time) {
            true => [(first, before), (after, last)].into_iter().filter(has_time).collect(),
            false => vec![(first, last)],
        };
        self.record.gaps = std::mem::take(&mut self.record.gaps)
            .into_iter()
            .flat_map(split)
            .collect();
    }
}
