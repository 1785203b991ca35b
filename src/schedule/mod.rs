//! What to do next about one DataflowSchedule. Nothing here does I/O or reads a clock.
//!
//! A decision's status goes to the journal, and is then stored by compare-and-swap, before its actions are taken. So a
//! stale read makes no run, and after a crash or a restore the record says which run was about to be made.

mod backfill;
mod due;
mod inputs;
mod ledger;
mod object;
mod recover;
mod requests;
mod runs;
mod status;
#[cfg(test)]
mod tests;

pub use backfill::{MOST_PARALLEL, select};
pub use inputs::{Inputs, Past};
use jiff::Timestamp;
use ledger::Ledger;
pub use ledger::{Action, Event};
pub use object::{RunObject, manifest_of};
pub use recover::{JournalIds, Memory, is_news, recover};
pub use status::Hold;

use crate::api::ScheduleStatus;

#[derive(Debug)]
pub struct Decision {
    pub status: ScheduleStatus,
    /// To be recorded once the status has been stored.
    pub events: Vec<Event>,
    pub actions: Vec<Action>,
    /// When to decide again, if neither the schedule nor one of its runs changes before.
    pub wake: Option<Timestamp>,
}

/// Changes only the conditions, so that no time or request is used up.
pub fn hold(inputs: &Inputs, old: &ScheduleStatus, hold: &Hold, now: Timestamp) -> Decision {
    let (status, event) = status::held(inputs, old, hold, now);
    Decision {
        status,
        events: Vec::from_iter(event),
        actions: Vec::new(),
        wake: None,
    }
}

/// `runs` have to be read after `old`, and after the last decision's actions.
pub fn decide(inputs: &Inputs, old: &ScheduleStatus, runs: &[RunObject], now: Timestamp) -> Decision {
    let mut ledger = Ledger::open(inputs, old, runs, now);
    runs::follow(&mut ledger);
    due::follow_edit(&mut ledger);
    due::start_due_times(&mut ledger);
    requests::answer_trigger(&mut ledger);
    backfill::advance(&mut ledger);
    runs::create_missing(&mut ledger);
    runs::trim_history(&mut ledger);

    let wake = due::next_wake(&ledger);
    status::summarize(&mut ledger, old);
    let Ledger {
        status,
        record,
        events,
        actions,
        ..
    } = ledger;
    Decision {
        status: ScheduleStatus {
            record: Some(record),
            ..status
        },
        events,
        actions,
        wake,
    }
}
