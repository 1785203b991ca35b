//! What the journal holds of a schedule, and whether it or the status knows more.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::inputs::{Inputs, Past};
use crate::api::*;
use crate::lifecycle::later;

/// The body of a schedule's entry: every part of status that does not follow from the spec and the clock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Memory {
    pub journal: String,
    pub dataflow: String,
    /// Whether the schedule has been deleted.
    pub deleted: bool,
    record: ScheduleRecord,
    recent_runs: Vec<RecentRun>,
    backfill: Option<BackfillStatus>,
    trigger: Option<RequestAnswer>,
    last_schedule_time: Option<Timestamp>,
    last_successful_time: Option<Timestamp>,
}

/// The journal that this cluster has claimed.
#[derive(Clone, Copy, Default)]
pub struct JournalIds<'a> {
    pub journal: &'a str,
    pub dataflow: &'a str,
    /// Those whose statuses a take-over started it from.
    pub earlier: &'a [String],
}

impl Memory {
    pub fn of(status: &ScheduleStatus, ids: JournalIds) -> Self {
        Self {
            journal: ids.journal.to_owned(),
            dataflow: ids.dataflow.to_owned(),
            deleted: false,
            record: ScheduleRecord {
                source: RecordSource::default(),
                ..status.record.clone().unwrap_or_default()
            },
            recent_runs: status.recent_runs.clone(),
            backfill: status.backfill.clone(),
            trigger: status.trigger.clone(),
            last_schedule_time: status.last_schedule_time,
            last_successful_time: status.last_successful_time,
        }
    }

    pub fn source(&self, entry: u64) -> RecordSource {
        RecordSource {
            journal: self.journal.clone(),
            dataflow: self.dataflow.clone(),
            entry,
        }
    }
}

/// Whether the two differ in anything that the journal holds.
pub fn is_news(old: &ScheduleStatus, new: &ScheduleStatus) -> bool {
    Memory::of(old, JournalIds::default()) != Memory::of(new, JournalIds::default())
}

/// The status to decide from. `newest` is the journal's newest entry, with its number.
pub fn recover(
    inputs: &Inputs,
    stored: &ScheduleStatus,
    newest: Option<(u64, &Memory)>,
    ids: JournalIds,
    now: Timestamp,
) -> (ScheduleStatus, Past) {
    // What happened on another Dataflow service, as in a rehearsal, says nothing about this one.
    let newest = newest.filter(|(_, memory)| memory.dataflow == ids.dataflow);
    let record = stored.record.as_ref();
    let record = record.filter(|record| ["", ids.dataflow].contains(&record.source.dataflow.as_str()));
    let past = match (record, newest) {
        (None, None) if stored.record.is_some() => {
            let blank = ScheduleStatus {
                conditions: stored.conditions.clone(),
                ..ScheduleStatus::default()
            };
            return (blank, Past::AsStored);
        }
        (None, None) => Past::AsStored,
        (None, Some(_)) => Past::FromJournal,
        (Some(ScheduleRecord { source, .. }), None) => {
            if source.journal.is_empty() || ids.earlier.contains(&source.journal) {
                Past::AsStored
            } else {
                Past::EntriesLost
            }
        }
        (Some(record), Some((number, memory))) => {
            let (source, is_same_object) = (&record.source, record.uid == inputs.uid);
            let is_ahead = if source.journal.is_empty() {
                // A release without a journal has run the schedule since.
                is_same_object && record.handled_until > memory.record.handled_until
            } else {
                [ids.journal, &memory.journal].contains(&source.journal.as_str()) && source.entry > number
            };
            if is_ahead {
                Past::EntriesLost
            } else if is_same_object && *source == memory.source(number) {
                Past::AsStored
            } else {
                Past::FromJournal
            }
        }
    };
    match (past, newest) {
        (Past::FromJournal, Some((number, memory))) => (copy(inputs, stored, number, memory.clone(), now), past),
        _ => (stored.clone(), past),
    }
}

fn copy(inputs: &Inputs, stored: &ScheduleStatus, number: u64, memory: Memory, now: Timestamp) -> ScheduleStatus {
    let source = memory.source(number);
    let mut record = memory.record;
    if memory.deleted {
        // No time was scheduled while there was no schedule. With its old UID, it is back from a snapshot of etcd.
        let is_new = record.uid != inputs.uid;
        let back_since = if is_new { inputs.created } else { now };
        let first_unscheduled = later(record.handled_until, Duration::from_secs(1));
        if first_unscheduled <= back_since {
            record.gaps.push((first_unscheduled, back_since));
            record.handled_until = back_since;
        }
        record.timing = inputs.first_timing();
        // Its runs were deleted with it.
        record.active.clear();
    }
    ScheduleStatus {
        record: Some(ScheduleRecord {
            uid: inputs.uid.clone(),
            source,
            ..record
        }),
        recent_runs: memory.recent_runs,
        backfill: memory.backfill,
        trigger: memory.trigger,
        last_schedule_time: memory.last_schedule_time,
        last_successful_time: memory.last_successful_time,
        ..stored.clone()
    }
}
