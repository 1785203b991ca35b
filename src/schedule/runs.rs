//! The runs that exist or are about to: their results, their deadline, and how many finished ones are kept.

use super::inputs::Past;
use super::ledger::{Action, Ledger};
use super::object::{RunObject, spec_digest};
use crate::api::*;

/// Brings the record up to date with the objects.
pub(super) fn follow(ledger: &mut Ledger) {
    let mut active = std::mem::take(&mut ledger.record.active);
    for object in ledger.runs {
        let is_known = active.iter().any(|run| run.name == object.name);
        // A person can rerun one that has failed, and it can end again between two decisions.
        let has_recovered = object.result() == Some(RunResult::Succeeded)
            && object.origin != RunOrigin::Trigger
            && ledger.record.gaps.contains(&(object.time, object.time));
        if !is_known && !object.is_deleting && (object.result().is_none() || has_recovered || ledger.is_restored) {
            active.push(ActiveRun::new(object.name.clone(), object.time, object.origin));
        }
    }
    for mut run in active {
        let end = match ledger.object_of(&run) {
            Some(object) => follow_object(ledger, &mut run, object),
            None => {
                // Runs are not in Git, so a restore can lose them.
                run.is_to_make_again |=
                    ledger.inputs.past == Past::FromJournal && run.was_seen && run.removal.is_none();
                end_without_object(ledger, &run)
            }
        };
        match end {
            Some((result, cause)) => {
                ledger.report_run(&run, result, &cause);
                count_for_backfill(ledger, &run, result);
            }
            None => ledger.track(run),
        }
    }
}

fn follow_object(ledger: &mut Ledger, run: &mut ActiveRun, object: &RunObject) -> Option<(RunResult, String)> {
    (run.was_seen, run.is_to_make_again) = (true, false);
    if object.is_deleting {
        return (object.result() == Some(RunResult::Succeeded)).then(|| (RunResult::Succeeded, object.message.clone()));
    }
    let is_overdue = run.origin == RunOrigin::Schedule && ledger.inputs.deadline_of(run.time) < ledger.now;
    // A deletion that was decided on has not happened if the run changed meanwhile.
    run.removal = (is_overdue && !object.has_launched()).then_some(Removal::PastDeadline);
    if run.removal.is_some() {
        ledger.delete(object);
    }
    Some((object.result()?, object.message.clone()))
}

fn end_without_object(ledger: &Ledger, run: &ActiveRun) -> Option<(RunResult, String)> {
    let inputs = ledger.inputs;
    let refusal = inputs
        .refused_runs
        .get(&run.name)
        .map(|cause| format!("The run could not be created: {cause}."));
    let missed = |cause: &str| Some((RunResult::Missed, cause.to_owned()));
    match (run.removal, run.origin) {
        (Some(Removal::PastDeadline), _) => {
            missed("The run had not launched by its startingDeadline, and was deleted.")
        }
        (Some(Removal::Replaced), _) => Some((
            RunResult::Skipped,
            "A later run replaced it, as concurrencyPolicy says.".to_owned(),
        )),
        // The new object takes up the run's job from the journal, and launches no other.
        _ if run.is_to_make_again => {
            let cause = if run.spec_digest == Some(spec_digest(inputs, run)) {
                refusal?
            } else {
                "It is not made again, because jobTemplate has changed.".to_owned()
            };
            Some((
                RunResult::Unknown,
                format!("A restore lost the run, and its job is not followed. {cause}"),
            ))
        }
        _ if run.was_seen => Some((
            RunResult::Failed,
            "The run was deleted before it was seen to end.".to_owned(),
        )),
        (None, RunOrigin::Backfill(_)) => refusal.map(|cause| (RunResult::Failed, cause)),
        (None, RunOrigin::Trigger) if refusal.is_some() => refusal.map(|cause| (RunResult::Failed, cause)),
        _ if inputs.timing() != ledger.record.timing => {
            missed("The schedule was changed or suspended before the run was made.")
        }
        _ if inputs.deadline_of(run.time) < ledger.now => missed(
            refusal
                .as_deref()
                .unwrap_or("The run could not be made by its startingDeadline."),
        ),
        _ => missed(inputs.obstacle()?),
    }
}

fn count_for_backfill(ledger: &mut Ledger, run: &ActiveRun, result: RunResult) {
    let is_its_run = |backfill: &&mut BackfillStatus| {
        serde_json::from_str::<BackfillRequest>(&backfill.request)
            .is_ok_and(|request| run.origin == RunOrigin::Backfill(request.requested_at))
    };
    let Some(backfill) = ledger
        .status
        .backfill
        .as_mut()
        .filter(is_its_run)
        .filter(|_| !ledger.is_restored)
    else {
        return;
    };
    backfill.failed.retain(|time| *time != run.time);
    match result {
        RunResult::Succeeded => backfill.succeeded = backfill.total.min(backfill.succeeded + 1),
        _ => backfill.failed.push(run.time),
    }
}

/// A backfill's run first needs the name of the finished one that it repeats.
pub(super) fn create_missing(ledger: &mut Ledger) {
    if ledger.inputs.obstacle().is_some() {
        return;
    }
    for index in 0..ledger.record.active.len() {
        let run = &mut ledger.record.active[index];
        if run.was_seen && !run.is_to_make_again {
            continue;
        }
        match ledger.runs.iter().find(|object| object.name == run.name) {
            None => {
                run.spec_digest = Some(spec_digest(ledger.inputs, run));
                ledger.actions.push(Action::Create(run.clone()));
            }
            Some(earlier) if earlier.result().is_some() || !earlier.has_launched() => ledger.delete(earlier),
            Some(_) => {}
        }
    }
}

pub(super) fn trim_history(ledger: &mut Ledger) {
    // A spec with an error may not say what its owner wants kept.
    if ledger.inputs.obstacle().is_some() {
        return;
    }
    let limit = &ledger.inputs.subject.spec.history_limit;
    for (result, kept) in [
        (RunResult::Succeeded, limit.succeeded()),
        (RunResult::Failed, limit.failed()),
    ] {
        let is_finished = |object: &&RunObject| {
            object.result() == Some(result)
                && !object.is_deleting
                && ledger.record.active.iter().all(|run| run.name != object.name)
        };
        let mut finished: Vec<&RunObject> = ledger.runs.iter().filter(is_finished).collect();
        finished.sort_by_key(|object| std::cmp::Reverse((object.created, object.time)));
        finished.into_iter().skip(kept).for_each(|object| ledger.delete(object));
    }
}
