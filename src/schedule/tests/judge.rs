//! What may and must become of each time, from what really happened and not from the operator's record.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::api::*;
use crate::schedule::RunObject;

pub type Tally = BTreeMap<String, usize>;

#[derive(Default)]
pub struct Judge {
    pub tally: Tally,
    /// Times that came while their pattern was in force, and that nobody has accounted for.
    pub open: BTreeSet<Timestamp>,
    /// Times since the last change of the pattern, the zone or `suspend`.
    pub scheduled: BTreeSet<Timestamp>,
    pub succeeded: BTreeSet<Timestamp>,
    made: BTreeSet<String>,
    given_up: BTreeSet<Timestamp>,
}

impl Judge {
    pub fn count(&mut self, what: &str, count: usize) {
        *self.tally.entry(what.to_owned()).or_default() += count;
    }

    pub fn note_status(&mut self, old: &ScheduleStatus, new: &ScheduleStatus) {
        for entry in new.recent_runs.iter().filter(|entry| !old.recent_runs.contains(entry)) {
            self.count(&format!("{:?}", entry.result), 1);
            if entry.name == Some(triggered_run_name("nightly", entry.scheduled_time)) {
                continue;
            }
            let times: Vec<_> = self
                .open
                .range(entry.scheduled_time..=entry.last_time())
                .copied()
                .collect();
            for time in times {
                self.open.remove(&time);
                self.given_up.insert(time);
            }
        }
    }

    pub fn allow(
        &mut self,
        run: &ActiveRun,
        spec: &ScheduleSpec,
        request: Option<&BackfillRequest>,
        others: &[RunObject],
        now: Timestamp,
    ) -> Result<(), String> {
        let check = |holds: bool, harm: &str| {
            if holds {
                Ok(())
            } else {
                Err(format!("{} {harm}, at {now}", run.name))
            }
        };
        check(self.made.insert(format!("{} {:?}", run.name, run.origin)), "runs twice")?;
        let under_way = |is_alike: fn(RunOrigin) -> bool| {
            others
                .iter()
                .filter(|other| is_alike(other.origin) && other.is_under_way())
                .count()
        };
        match run.origin {
            RunOrigin::Schedule => {
                self.count("Schedule", 1);
                check(self.scheduled.contains(&run.time), "was not scheduled")?;
                check(!self.given_up.contains(&run.time), "runs after it was given up")?;
                check(now <= run.time + spec.starting_deadline(), "is past its deadline")?;
                let is_alone = under_way(|origin| origin == RunOrigin::Schedule) == 0;
                check(
                    is_alone || spec.concurrency_policy == ConcurrencyPolicy::Allow,
                    "overlaps",
                )?;
                self.open.remove(&run.time);
            }
            RunOrigin::Backfill(_) => {
                self.count("Backfill", 1);
                let request = request.ok_or("nobody asked for a backfill")?;
                check(
                    request.rerun || !self.succeeded.contains(&run.time),
                    "is repeated without --rerun",
                )?;
                check(
                    under_way(|origin| matches!(origin, RunOrigin::Backfill(_))) < 3,
                    "is one too many",
                )?;
                self.succeeded.remove(&run.time);
            }
            RunOrigin::Trigger => self.count("Trigger", 1),
        }
        Ok(())
    }
}
