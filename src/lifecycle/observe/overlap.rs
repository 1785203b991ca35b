//! How far a Parallel rollout has come: its timers, the point of no return, and its end.

use std::time::Duration;

use jiff::Timestamp;

use super::observed::Observed;
use super::runs;
use super::verdicts::fresh_health;
use crate::api::*;
use crate::lifecycle::change::needs_another_job;
use crate::lifecycle::facts::{Halt, Known};
use crate::lifecycle::labels::{self, Ownership};

pub fn advance_timers(known: Known, record: &mut Record) {
    let Record {
        job: Some(old),
        candidate: Some(new),
        ..
    } = record
    else {
        return;
    };
    if new.attempt.purpose != Purpose::Parallel || new.overlap.is_committed {
        return;
    }
    let (inputs, times) = (known.inputs, &known.inputs.behaviour.update.parallel);
    let is_wanted = inputs
        .spec
        .valid()
        .is_some_and(|spec| !needs_another_job(&new.attempt, spec));
    let is_under_way = is_wanted
        && inputs.read_only.is_none()
        && !inputs.wants_no_job()
        && new.stop.is_none()
        && !new.state.is_stopping();
    let (is_running, health) = (new.state == JobState::Running, fresh_health(known, new));
    let is_well = is_under_way && is_running && health == Some(true);

    let overlap = &mut new.overlap;
    let had_time_left = overlap.since_launch.counted < times.timeout();
    advance(
        known,
        &mut overlap.since_launch,
        is_under_way && (!is_running || health.is_some()),
        times.timeout(),
    );
    advance(known, &mut overlap.running_well, is_well, times.overlap());
    if health == Some(false) {
        overlap.running_well = Stopwatch::default();
    }
    let has_proved_itself = is_well && had_time_left && overlap.running_well.counted >= times.overlap();
    overlap.is_committed = has_proved_itself || (is_under_way && old.state.is_stopping());
}

/// It is added to only now and then, since each change is a write.
fn advance(known: Known, stopwatch: &mut Stopwatch, goes_on: bool, limit: Duration) {
    let step = known.inputs.timing.timer_step();
    if let Some(since) = stopwatch.going_since {
        let gap = known
            .now
            .duration_since(since)
            .try_into()
            .unwrap_or(Duration::ZERO)
            .min(step);
        let counted = stopwatch.counted.saturating_add(gap);
        if goes_on && gap < step && counted < limit {
            return;
        }
        stopwatch.counted = counted;
    }
    stopwatch.going_since = (goes_on && stopwatch.counted < limit).then_some(known.now);
}

/// Someone may update the new job by hand, too. Its successor has to prove itself afresh.
pub fn follow_new_job(known: Known, observed: &mut Observed) -> Result<(), Halt> {
    while let Some(new) = observed
        .record
        .parallel_job()
        .filter(|new| new.state == JobState::Updated)
        .cloned()
    {
        let next = known.facts.job(new.address(), &new.id)?.replaced_by_job_id.as_ref();
        let Some(id) = next.filter(|id| !observed.is_recorded(id)) else {
            break;
        };
        let job = known.facts.job(new.address(), id)?;
        match labels::ownership(job, &known.inputs.owner) {
            Ownership::Theirs if !labels::is_inherited(job, &new) => break,
            // The record is from a backup. The rollout is long over, and the operator has updated its job since.
            Ownership::Ours | Ownership::Theirs if labels::read(job, new.address()).number > new.attempt.number => {
                observed.record.candidate = Some(runs::found(known, &observed.record, job, new.address())?);
                observed.past_runs.push(new);
                break;
            }
            _ => {}
        }
        let attempt = Attempt {
            source: None,
            ..new.attempt.clone()
        };
        let overlap = Overlap {
            running_well: Stopwatch::default(),
            ..new.overlap.clone()
        };
        observed.record.candidate = Some(Run {
            overlap,
            former_owner: new.former_owner.clone(),
            ..runs::run_of(known, job, attempt, JobOrigin::UpdatedExternally)?
        });
        observed.past_runs.push(new);
    }
    Ok(())
}

pub enum Outcome {
    UnderWay,
    TakesOver,
    CameToNothing,
}

pub fn outcome(old: Option<&Run>, new: &Run) -> Outcome {
    let Some(old) = old else { return Outcome::TakesOver };
    let end = |run: &Run| run.ended_at.unwrap_or(Timestamp::MAX);
    let is_old_given_up = old.stop.is_some() || (new.overlap.is_committed && old.state.is_stopping());
    match (old.is_active(), new.is_active()) {
        _ if new.stop.is_some() => {
            if new.is_active() {
                Outcome::UnderWay
            } else {
                Outcome::CameToNothing
            }
        }
        (true, true) => Outcome::UnderWay,
        // Its failure counts once the old job has ended, as that of any job that runs alone.
        (true, false) if is_old_given_up => Outcome::UnderWay,
        (false, _) if is_old_given_up || end(old) < end(new) => Outcome::TakesOver,
        (true | false, _) => Outcome::CameToNothing,
    }
}
