//! Brings the record up to date with what Dataflow and the launchers show.

mod claims;
mod ends;
mod finished;
mod good_spec;
mod launch_in_doubt;
mod observed;
mod overlap;
mod runs;
mod search;
mod successors;
mod verdicts;

pub use ends::note_success;
pub use launch_in_doubt::EARLIER_JOBS_KEPT;
pub use observed::Observed;
pub use runs::{found, launched, run_of};
pub use search::addresses_to_remember;
pub use verdicts::{is_monitored, observe_health};

use super::facts::{Halt, Known};
use super::request;
use crate::api::Record;

/// How far an observation goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// The shared poll is trusted, and unrecorded jobs are searched for only if that has not been done yet.
    Poll,
    /// Before an action, each job is read afresh and unrecorded ones are searched for.
    Fresh,
}

pub fn observe<'a>(known: Known<'a>, observed: &mut Observed<'a>, depth: Depth) -> Result<(), Halt> {
    let is_fresh = depth == Depth::Fresh;
    learn(known, observed, |observed| {
        runs::refresh(known, &mut observed.record, is_fresh)
    })?;
    // What one search finds, such as an ended job, can call for a second. That one has its answers already.
    for _ in 0..2 {
        if is_fresh || !known.inputs.is_searched(&observed.record) {
            learn(known, observed, |observed| search::search(known, observed))?;
        }
    }
    observe_health(known, &mut observed.record).map_err(Halt::Ask)?;
    overlap::advance_timers(known, &mut observed.record);
    good_spec::judge_spec(known, &mut observed.record);
    Ok(())
}

/// A dry run follows the jobs that it has recorded. A launch in doubt and the baseline stay as they are.
pub fn observe_recorded_jobs<'a>(known: Known<'a>, observed: &mut Observed<'a>) -> Result<(), Halt> {
    let mut next = observed.clone();
    runs::refresh(known, &mut next.record, false)?;
    follow_ends(known, &observed.record, &mut next)?;
    good_spec::follow_rollback(known, &observed.record, &mut next.record);
    *observed = next;
    Ok(())
}

fn follow_ends(known: Known, before: &Record, observed: &mut Observed) -> Result<(), Halt> {
    successors::follow(known, observed)?;
    overlap::follow_new_job(known, observed)?;
    successors::settle_candidate(known, observed);
    ends::count_new_end(known, before, &mut observed.record);
    Ok(())
}

/// Takes in one source of news, and draws the conclusions. They are kept only if all questions had answers, so that
/// no half-drawn conclusion is stored.
fn learn<'a>(
    known: Known<'a>,
    observed: &mut Observed<'a>,
    read_news: impl FnOnce(&mut Observed<'a>) -> Result<(), Halt>,
) -> Result<(), Halt> {
    let mut next = observed.clone();
    read_news(&mut next)?;
    launch_in_doubt::resolve(known, &mut next)?;
    follow_ends(known, &observed.record, &mut next)?;
    ends::forget_what_edits_undo(known, &mut next.record);
    ends::note_success(&mut next.record);
    good_spec::follow_rollback(known, &observed.record, &mut next.record);
    request::note_launches(&mut next.record);
    if observed.record.intent.is_some() && known.inputs.is_restored(&observed.record) {
        request::refuse_from_backup(&mut next.record);
    }
    *observed = next;
    Ok(())
}
