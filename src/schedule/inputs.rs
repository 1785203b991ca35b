//! What a schedule asks for, and what the operator knows about it besides.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::api::{Finding, Reason, ScheduleTiming};
use crate::lifecycle::{ReadOnly, findings_that_fit, later};
use crate::rules::{Assessment, ScheduleSubject};
use crate::timetable::{self, Timetable};

pub struct Inputs<'a> {
    pub subject: &'a ScheduleSubject,
    pub findings: Vec<Finding>,
    /// The reason and the first error, if the spec may not run.
    pub refusal: Option<(Reason, String)>,
    pub namespace: String,
    pub uid: String,
    pub generation: i64,
    pub created: Timestamp,
    pub read_only: Option<ReadOnly>,
    pub past: Past,
    /// Whether it has had a status before, by its annotation.
    pub has_started: bool,
    /// Whether the operator has been watching, so that an edit which is new to it has only just been made.
    pub is_watched: bool,
    /// The annotations of the two requests.
    pub backfill: Option<String>,
    pub trigger: Option<String>,
    /// What the API server said of the runs that it has refused to create, by name.
    pub refused_runs: BTreeMap<String, String>,
}

/// Where the status to decide from has come from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Past {
    AsStored,
    /// The stored one was lost or old, and the runs' objects may be too.
    FromJournal,
    /// It is the stored one, but the journal lacks its entry, so nothing shows that it is the latest.
    EntriesLost,
}

impl<'a> Inputs<'a> {
    /// A new object that is neither paused nor asked for anything.
    pub fn new(subject: &'a ScheduleSubject, assessment: &Assessment) -> Self {
        let reason = if assessment.violates_policy() {
            Reason::PolicyViolation
        } else {
            Reason::InvalidSpec
        };
        Self {
            subject,
            findings: findings_that_fit(assessment),
            refusal: assessment.errors().next().map(|error| (reason, error.to_string())),
            namespace: String::new(),
            uid: String::new(),
            generation: 1,
            created: Timestamp::UNIX_EPOCH,
            read_only: None,
            past: Past::AsStored,
            has_started: false,
            is_watched: false,
            backfill: None,
            trigger: None,
            refused_runs: BTreeMap::new(),
        }
    }

    pub(super) fn timing(&self) -> ScheduleTiming {
        let spec = &self.subject.spec;
        ScheduleTiming {
            schedule: spec.schedule.clone(),
            time_zone: spec.time_zone.clone().unwrap_or_else(|| "UTC".to_owned()),
            suspend: spec.suspend,
        }
    }

    /// A spec that was edited before the operator first saw it may have had other times.
    pub(super) fn first_timing(&self) -> ScheduleTiming {
        if self.generation > 1 {
            ScheduleTiming::default()
        } else {
            self.timing()
        }
    }

    /// `None` while no time is scheduled.
    pub(super) fn timetable_in_force(&self) -> Option<&'a Timetable> {
        self.subject.timetable.as_ref().filter(|_| !self.subject.spec.suspend)
    }

    /// Why no run may be made now.
    pub(super) fn obstacle(&self) -> Option<&'static str> {
        match (self.read_only, &self.refusal) {
            (Some(ReadOnly::Paused), _) => Some("No run is made under a pause."),
            (Some(ReadOnly::DryRun | ReadOnly::Offline), _) => Some("No run is made in a dry run."),
            (None, Some(_)) => Some("No run is made while the spec has an error, or is against a policy."),
            (None, None) => None,
        }
    }

    pub(super) fn deadline_of(&self, time: Timestamp) -> Timestamp {
        later(time, self.subject.spec.starting_deadline())
    }
}

pub(super) fn timetable_of(timing: &ScheduleTiming) -> Option<Timetable> {
    Timetable::new(&timing.schedule, timetable::zone(Some(&timing.time_zone))?)
        .ok()
        .filter(|_| !timing.suspend)
}
