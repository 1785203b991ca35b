//! Which scheduled times start, wait, are skipped or are missed.

use std::time::Duration;

use jiff::Timestamp;

use super::inputs::timetable_of;
use super::ledger::Ledger;
use crate::api::*;
use crate::lifecycle::later;
use crate::timetable::Timetable;

/// Under `Allow`, further times wait as in a queue. Status lists each active run.
const MOST_ACTIVE: usize = 100;

/// The first and the last time after `start`, up to `end`. The work is the same however many lie between.
fn ends(timetable: &Timetable, start: Timestamp, end: Timestamp) -> Option<(Timestamp, Timestamp)> {
    Some((
        timetable.after(start).next().filter(|first| *first <= end)?,
        timetable.last_until(end)?,
    ))
}

/// Only times after a change of the pattern, the zone or `suspend` run.
pub(super) fn follow_edit(ledger: &mut Ledger) {
    let (inputs, start, now) = (ledger.inputs, ledger.record.handled_until, ledger.now);
    if inputs.timing() == ledger.record.timing {
        return;
    }
    // Nobody knows when an edit was made while the operator was away, so the new times may have been due as well.
    let (old, new) = (
        timetable_of(&ledger.record.timing),
        inputs.timetable_in_force().filter(|_| !inputs.is_watched),
    );
    let stretches = old
        .iter()
        .chain(new)
        .filter_map(|timetable| ends(timetable, start, now));
    if let Some((first, last)) = stretches.reduce(|one, other| (one.0.min(other.0), one.1.max(other.1))) {
        ledger.report_times(
            first,
            last,
            RunResult::Missed,
            "The schedule was changed, suspended or resumed before this could start.",
        );
    }
    ledger.record.timing = inputs.timing();
    ledger.record.handled_until = start.max(now);
}

pub(super) fn start_due_times(ledger: &mut Ledger) {
    let (inputs, now) = (ledger.inputs, ledger.now);
    let Some(timetable) = inputs.timetable_in_force() else {
        return;
    };
    let pass_over = |ledger: &mut Ledger, end, result, cause| {
        if let Some((first, last)) = ends(timetable, ledger.record.handled_until, end) {
            ledger.report_times(first, last, result, cause);
            ledger.record.handled_until = last;
        }
    };
    if let Some(obstacle) = inputs.obstacle() {
        return pass_over(ledger, now, RunResult::Missed, obstacle);
    }
    let too_old = now
        .saturating_sub(inputs.subject.spec.starting_deadline())
        .unwrap_or(Timestamp::MIN)
        .max(Timestamp::UNIX_EPOCH);
    let cause = "It could not start by its startingDeadline: the operator was away, or earlier runs took too long.";
    pass_over(ledger, too_old, RunResult::Missed, cause);

    let Some((_, latest)) = ends(timetable, ledger.record.handled_until, now) else {
        return;
    };
    let before_latest = latest.saturating_sub(Duration::from_secs(1)).unwrap_or(latest);
    let policy = inputs.subject.spec.concurrency_policy;
    let room = match policy {
        ConcurrencyPolicy::Allow => MOST_ACTIVE.saturating_sub(ledger.record.active.len()),
        ConcurrencyPolicy::Queue => usize::from(!is_busy(ledger)),
        ConcurrencyPolicy::Forbid if is_busy(ledger) => {
            return pass_over(
                ledger,
                now,
                RunResult::Skipped,
                "An earlier run was still active, and concurrencyPolicy is Forbid.",
            );
        }
        ConcurrencyPolicy::Forbid | ConcurrencyPolicy::Replace => {
            pass_over(
                ledger,
                before_latest,
                RunResult::Skipped,
                "A later time was due as well, and concurrencyPolicy allows one run.",
            );
            if policy == ConcurrencyPolicy::Replace {
                remove_earlier_runs(ledger);
            }
            usize::from(!is_busy(ledger))
        }
    };
    let due = timetable
        .after(ledger.record.handled_until)
        .take(room)
        .take_while(|time| *time <= now);
    for time in due {
        ledger.start(run_name(&inputs.subject.name, time), time, RunOrigin::Schedule);
        ledger.record.handled_until = time;
        ledger.status.last_schedule_time = Some(time);
    }
}

/// Runs that a person asked for stand outside the concurrency policy, and one that is stalled holds nobody up.
fn is_busy(ledger: &Ledger) -> bool {
    let is_yet_to_be_made = |run: &ActiveRun| run.origin == RunOrigin::Schedule && ledger.object_of(run).is_none();
    // The objects count too, since a record that was lost does not take up a run that is being deleted.
    ledger.record.active.iter().any(is_yet_to_be_made)
        || ledger
            .runs
            .iter()
            .any(|object| object.origin == RunOrigin::Schedule && object.is_under_way())
}

fn remove_earlier_runs(ledger: &mut Ledger) {
    for mut run in std::mem::take(&mut ledger.record.active) {
        match ledger.object_of(&run) {
            _ if run.origin != RunOrigin::Schedule || run.removal.is_some() => {}
            Some(object) if object.is_deleting => {}
            Some(object) => {
                run.removal = Some(Removal::Replaced);
                ledger.delete(object);
            }
            // It may have a job, which only the deletion of its object stops.
            None if run.is_to_make_again => {}
            None => {
                ledger.report_run(
                    &run,
                    RunResult::Skipped,
                    "A later time was due before the run was made.",
                );
                continue;
            }
        }
        ledger.record.active.push(run);
    }
}

pub(super) fn next_time(ledger: &Ledger) -> Option<Timestamp> {
    ledger
        .inputs
        .timetable_in_force()?
        .after(ledger.record.handled_until)
        .next()
}

pub(super) fn next_wake(ledger: &Ledger) -> Option<Timestamp> {
    let is_unlaunched = |run: &&ActiveRun| {
        run.origin == RunOrigin::Schedule && ledger.object_of(run).is_none_or(|object| !object.has_launched())
    };
    let waiting = ledger
        .record
        .active
        .iter()
        .filter(is_unlaunched)
        .map(|run| run.time)
        .chain(next_time(ledger));
    let deadlines = waiting.map(|time| later(ledger.inputs.deadline_of(time), Duration::from_secs(1)));
    let next = ledger
        .inputs
        .timetable_in_force()
        .and_then(|timetable| timetable.after(ledger.now).next());
    deadlines.chain(next).filter(|time| *time > ledger.now).min()
}
