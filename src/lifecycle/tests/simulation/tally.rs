//! How many histories reached each state, end, step and excuse. One that none reaches is not being tested.

use std::collections::BTreeMap;

use super::account::Excuse;
use crate::api::{Cause, JobOrigin, Purpose, Record, Run, Turn};
use crate::lifecycle::Action;
use crate::lifecycle::state::{End, State, classify};

#[rustfmt::skip]
pub const EXPECTED: &[&str] = &[
    "state NoJob", "state LaunchInDoubt", "state Starting", "state Running", "state Replacing", "state Stopping",
    "state Paused", "state Busy", "state Ended",
    "end Succeeded", "end Failed", "end OverQuota", "end OutOfTime", "end StoppedByUs", "end StoppedByOthers",
    "end ReplacedByOthers",
    "step Launch", "step Adopt", "step CheckGraph", "step Update", "step Scale", "step Stop", "step RemoveLauncher",
    "step Release",
    "cause Request", "an unhealthy job",
    "state Overlapping", "step StartParallel", "a point of no return", "a new job timed out", "cause Rollback",
    "a rollback of an unhealthy job", "a wait for a turn", "a rename", "the old name again",
];

#[derive(Default)]
pub struct Tally {
    pub reached: BTreeMap<&'static str, u64>,
    pub excuses: [u64; Excuse::ALL.len()],
}

impl Tally {
    pub fn count(&mut self, name: &'static str) {
        self.reached.insert(name, 1);
    }

    pub fn count_record(&mut self, record: &Record) {
        let state = classify(record);
        self.count(match state {
            State::NoJob => "state NoJob",
            State::LaunchInDoubt(_) => "state LaunchInDoubt",
            State::Starting(_) => "state Starting",
            State::Running(_) => "state Running",
            State::Replacing { .. } => "state Replacing",
            State::Overlapping { .. } => "state Overlapping",
            State::Stopping(..) => "state Stopping",
            State::Paused(_) => "state Paused",
            State::Busy(_) => "state Busy",
            State::Ended(..) => "state Ended",
        });
        if let State::Ended(_, end) = state {
            self.count(match end {
                End::Succeeded => "end Succeeded",
                End::Failed => "end Failed",
                End::OverQuota => "end OverQuota",
                End::OutOfTime => "end OutOfTime",
                End::StoppedByUs => "end StoppedByUs",
                End::StoppedByOthers => "end StoppedByOthers",
                End::ReplacedByOthers => "end ReplacedByOthers",
            });
        }
        if record
            .runs()
            .flat_map(|run| &run.health)
            .any(|verdict| verdict.reason.is_healthy() == Some(false))
        {
            self.count("an unhealthy job");
        }
        let is_rollback = |run: &Run| run.attempt.cause == Some(Cause::Rollback);
        for (name, is_reached) in [
            (
                "a point of no return",
                record.parallel_job().is_some_and(|new| new.overlap.is_committed),
            ),
            (
                "a new job timed out",
                record
                    .last_failure
                    .as_ref()
                    .is_some_and(|failure| failure.message.contains("was given up")),
            ),
            ("cause Rollback", record.runs().any(is_rollback)),
            (
                "a rollback of an unhealthy job",
                record
                    .rolled_back
                    .as_ref()
                    .is_some_and(|back| back.cause.contains("not healthy")),
            ),
            ("a wait for a turn", matches!(record.turn, Some(Turn::Waiting { .. }))),
        ] {
            if is_reached {
                self.count(name);
            }
        }
        if record.job.as_ref().is_some_and(|job| job.origin == JobOrigin::Adopted) {
            self.count("step Adopt");
        }
    }

    pub fn count_action(&mut self, action: &Action) {
        self.count(step_of(action));
    }

    /// Adds a finished history, or several.
    pub fn add(&mut self, other: &Self) {
        other
            .reached
            .iter()
            .for_each(|(name, count)| *self.reached.entry(name).or_default() += count);
        self.excuses
            .iter_mut()
            .zip(other.excuses)
            .for_each(|(total, count)| *total += count);
    }

    pub fn report(&self) -> String {
        let reached = EXPECTED
            .iter()
            .map(|name| ((*name).to_owned(), self.reached.get(name).copied().unwrap_or(0)));
        let excuses = Excuse::ALL
            .iter()
            .zip(self.excuses)
            .map(|(excuse, count)| (format!("excuse {excuse:?}"), count));
        reached
            .chain(excuses)
            .map(|(name, count)| format!("{count:>9}  {name}\n"))
            .collect()
    }
}

pub fn step_of(action: &Action) -> &'static str {
    match action {
        Action::Start(launch) => match launch.purpose {
            Purpose::Launch => "step Launch",
            Purpose::Update => "step Update",
            Purpose::Check => "step CheckGraph",
            Purpose::Parallel => "step StartParallel",
        },
        Action::Scale { .. } => "step Scale",
        Action::Stop { .. } => "step Stop",
        Action::RemoveLauncher(_) => "step RemoveLauncher",
        Action::Release => "step Release",
    }
}

pub fn describe(action: &Action) -> String {
    match action {
        Action::Start(launch) => format!("{:?} at {}", launch.purpose, launch.address),
        Action::Scale { id, bounds, .. } => format!("Scale {id} to {:?}", bounds.max_num_workers),
        Action::Stop { id, mode, .. } => format!("{mode:?} {id}"),
        other => format!("{other:?}"),
    }
}

/// A record in one line, for the story of a history.
pub fn outline(record: &Record) -> String {
    let run = |run: &Run| {
        let stop = if run.stop.is_some() {
            " stop"
        } else if run.overlap.is_committed {
            " committed"
        } else {
            ""
        };
        format!(
            "[{} #{} {} {:?}{stop}]",
            run.id, run.attempt.number, run.state, run.origin
        )
    };
    let intent = record
        .intent
        .iter()
        .map(|intent| format!("intent #{}", intent.attempt.number));
    let failure = record
        .last_failure
        .iter()
        .map(|failure| format!("{:?}", failure.reason));
    let parts: Vec<String> = record
        .runs()
        .map(run)
        .chain(intent)
        .chain(failure)
        .chain(record.rolled_back.iter().map(|_| "rolled back".to_owned()))
        .collect();
    format!(
        "{} failures={} searched={:?}",
        parts.join(" "),
        record.failures,
        record.searched_for
    )
}
