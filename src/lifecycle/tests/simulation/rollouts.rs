//! What the manual promises of a Parallel rollout and of a rollback.

use super::account::{Account, Excuse, Grounds, Latest, release, why_lost};
use super::cloud::{Cloud, Job, QUOTA_REFUSAL};
use super::judge::{Kept, Truth};
use super::object::Object;
use super::spec::*;
use crate::api::{JobState, Purpose, Record};

/// The new job of a Parallel rollout.
#[derive(Clone, Debug)]
pub struct Beside {
    pub new: Latest,
    pub is_committed: bool,
    pub has_timed_out: bool,
}

/// A rollback that stands.
#[derive(Clone, Copy, Debug)]
pub struct Rollback {
    pub may_launch: bool,
    /// Status was lost while no running job showed it.
    pub is_forgotten: bool,
}

fn is_ending(job: &Job) -> bool {
    !job.is_active() || job.state.is_stopping()
}

fn is_labelled_as_rollback(job: &Job) -> bool {
    job.launch
        .labels
        .get("dfo-attempt")
        .is_some_and(|label| label.contains("back"))
}

impl Beside {
    fn is_outdated(&self, job: &Job, spec: &Spec) -> bool {
        self.new.has_other_release(spec) || Latest::may_have_moved(job, spec)
    }
}

/// Ends the rollout once one of its jobs is the only one.
pub fn follow(account: &mut Account, cloud: &Cloud, Object { spec, record, .. }: &Object) {
    let (Some(beside), Some(old)) = (&account.beside, &account.latest) else {
        return;
    };
    let (new_job, old_job) = (&cloud.jobs[beside.new.job], &cloud.jobs[old.job]);
    // If the operator's own request was refused, the stop is a person's.
    let is_stopped_by_operator =
        !new_job.is_stopped_by_hand || record.parallel_job().is_some_and(|new| new.stop.is_some());
    let is_new_given_up = beside.new.was_asked_to_stop && is_ending(new_job) && is_stopped_by_operator;
    let is_old_given_up = is_ending(old_job) && (old.was_asked_to_stop || (beside.is_committed && old_job.is_active()));
    let has_outlived_old = !old_job.is_active() && old_job.since < new_job.since;
    if !new_job.is_active() && (is_new_given_up || !(is_old_given_up || has_outlived_old)) {
        let has_failed = beside.has_timed_out
            || (new_job.state == JobState::Failed && new_job.failure != QUOTA_REFUSAL && !beside.new.was_asked_to_stop);
        let is_current =
            !beside.is_outdated(new_job, spec) && spec.workers == beside.new.spec.workers && !spec.is_stopped;
        account.failed_update = (has_failed && is_current).then_some(beside.new.job);
        account.has_failed_in_parallel = true;
        account.beside = None;
        account.rollout_ended_at = Some(cloud.now);
    } else if !old_job.is_active() && !is_new_given_up {
        account.latest = account.beside.take().map(|beside| beside.new);
        account.restarts = 0;
        account.rollout_ended_at = Some(cloud.now);
    }
}

pub fn grounds_for_parallel(truth: Truth, account: &Account, spec: &Spec) -> Result<Grounds, &'static str> {
    let latest = account.latest.as_ref().ok_or("there is no job")?;
    let differs = latest.has_other_release(spec) || Latest::may_have_moved(&truth.cloud.jobs[latest.job], spec);
    if account.beside.is_some() {
        Err("that would be more than two jobs")
    } else if spec.strategy != Strategy::Parallel || !differs {
        Err("the job runs this release, or is not to have another beside it")
    } else if account.failed_update.is_some() && account.has_failed_in_parallel && spec.code != RERUN_CODE {
        Err("this release has been given up before")
    } else {
        Ok(Grounds::Spec)
    }
}

/// A stop of either job of a rollout, which neither a deletion nor `desiredState` asks for.
pub fn check_stop(account: &mut Account, cloud: &Cloud, spec: &Spec, index: usize) -> Kept {
    let (Some(beside), Some(old)) = (&mut account.beside, &account.latest) else {
        return Ok(());
    };
    let new_job = &cloud.jobs[beside.new.job];
    let other = if index == old.job {
        new_job
    } else {
        &cloud.jobs[old.job]
    };
    // It may have died between the operator's last read and this call.
    if (is_ending(other) || other.started.is_none()) && other.since < cloud.now {
        return Err(format!("the stop of {} leaves no job running", cloud.jobs[index].id));
    }
    if index == old.job {
        let was_committed = std::mem::replace(&mut beside.is_committed, true);
        return if was_committed {
            Ok(())
        } else {
            has_proved_itself(beside, cloud, spec)
        };
    } else if beside.is_committed {
        return Err("a rollout went back after the point of no return".to_owned());
    }
    beside.has_timed_out = !beside.is_outdated(new_job, spec);
    let launched = cloud
        .lineage(beside.new.job)
        .last()
        .map_or(new_job.created, |first| cloud.jobs[first].created);
    if beside.has_timed_out && cloud.now.as_second() < (launched + TIMEOUT).as_second() {
        return Err("a new job was given up before its time".to_owned());
    }
    Ok(())
}

fn has_proved_itself(beside: &Beside, cloud: &Cloud, spec: &Spec) -> Kept {
    let job = &cloud.jobs[beside.new.job];
    // Someone may have updated it by hand between the operator's last read and its write.
    let has_overlapped =
        job.started.is_some_and(|started| started + OVERLAP <= cloud.now) || job.launch.source.is_none();
    let is_unwell = spec.has_health && (job.is_behind || cloud.is_monitoring_down);
    if has_overlapped && !is_unwell && !beside.is_outdated(job, spec) {
        Ok(())
    } else {
        Err(format!(
            "the old job is given up, though {} has not proved itself",
            job.id
        ))
    }
}

/// A record is about to be stored.
pub fn check_record(account: &mut Account, cloud: &Cloud, object: &Object, record: &Record) -> Kept {
    let is_committed = |record: &Record| record.parallel_job().is_some_and(|new| new.overlap.is_committed);
    if let (Some(beside), Some(old)) = (&mut account.beside, &account.latest)
        && is_committed(record)
    {
        if !beside.is_committed && !is_committed(&object.record) && !is_ending(&cloud.jobs[old.job]) {
            has_proved_itself(beside, cloud, &object.spec)?;
        }
        beside.is_committed = true;
    }
    let has_run_long = |job: &Job| {
        job.started.is_some_and(|started| started + STABLE_AFTER <= cloud.now)
            && job
                .launch
                .source
                .is_none_or(|source| release(&source.spec) == release(&object.spec))
    };
    if record.kept_spec.is_some() && record.kept_spec != object.record.kept_spec && !cloud.jobs.iter().any(has_run_long)
    {
        return Err("a spec is kept as good that has not run for long enough".to_owned());
    }
    let is_from_labels = object.record.searched_for != Some(object.uid.to_string())
        && record.runs().any(|run| {
            // A job that was updated by hand has no labels, but the search reads those of the jobs before it.
            let mut lineage = cloud.index_of(&run.id).into_iter().flat_map(|job| cloud.lineage(job));
            let launched = lineage.find(|&job| cloud.jobs[job].launch.source.is_some());
            launched.is_some_and(|job| is_labelled_as_rollback(&cloud.jobs[job]))
        });
    let rolled_back = |record: &Record| record.rolled_back.as_ref().map(|back| back.revision.clone());
    if record.rolled_back.is_some() && rolled_back(record) != rolled_back(&object.record) && !is_from_labels {
        may_roll_back(account, cloud, object)?;
        // From now on it is the rollback that holds the spec back, until any edit.
        account.failed_update = None;
        account.rollback = Some(Rollback {
            may_launch: true,
            is_forgotten: false,
        });
    }
    Ok(())
}

fn may_roll_back(account: &Account, cloud: &Cloud, object: &Object) -> Kept {
    let (spec, latest) = (&object.spec, account.latest.as_ref().ok_or("a rollback with no job")?);
    let job = &cloud.jobs[latest.job];
    let is_own_and_unwell = spec.has_health
        && !latest.has_other_release(spec)
        && cloud.lineage(latest.job).any(|job| cloud.jobs[job].is_behind);
    let was_stopped = job.is_stopped_by_hand && !latest.was_asked_to_stop && latest.is_lost.is_none();
    if !spec.rolls_back || object.read_only.is_some() || account.rollback.is_some_and(|earlier| !earlier.is_forgotten) {
        Err("nobody asked for this rollback, or it loops".to_owned())
    } else if was_stopped || (job.is_active() && !is_own_and_unwell) {
        Err("a rollback over a job that runs, or that a person stopped".to_owned())
    } else {
        Ok(())
    }
}

/// The object's own spec is about to be launched, though it was rolled back.
pub fn excuse_for_another_try(account: &Account, rollback: Rollback) -> Kept<Excuse> {
    let is_lost = account.latest.as_ref().and_then(|latest| latest.is_lost);
    let excuse = is_lost.or(rollback.is_forgotten.then_some(Excuse::RollbackForgotten));
    excuse.ok_or_else(|| "a spec that was rolled back is tried again".to_owned())
}

pub fn note_lost_status(account: &mut Account, cloud: &Cloud) {
    account.beside.iter_mut().for_each(|beside| beside.is_committed = false);
    let newest = account
        .beside
        .as_ref()
        .map(|beside| &beside.new)
        .or(account.latest.as_ref());
    let is_shown = newest
        .map(|latest| &cloud.jobs[latest.job])
        .is_some_and(|job| job.state == JobState::Running && account.beside.is_none() && is_labelled_as_rollback(job));
    if let Some(rollback) = &mut account.rollback {
        rollback.is_forgotten |= !is_shown || rollback.may_launch;
    }
}

/// The jobs of a rollout that the search after a restore has missed, each with the limit that explains it.
pub fn lost_jobs(account: &mut Account, truth: Truth, object: &Object) -> Vec<(usize, Excuse)> {
    let has_searched = object.record.searched_for == Some(object.uid.to_string());
    let (Some(beside), Some(old)) = (&mut account.beside, &mut account.latest) else {
        return Vec::new();
    };
    let (cloud, mut lost) = (truth.cloud, Vec::new());
    let new_job = &cloud.jobs[beside.new.job];
    let points_to_old =
        object.has_recorded(&new_job.id) && new_job.launch.purpose == Purpose::Parallel && new_job.shows_labels();
    let is_denied = old.is_lost == Some(Excuse::OldRegionDenied);
    for (run, is_pointed_to) in [(old, points_to_old && !is_denied), (&mut beside.new, false)] {
        let excuse = why_lost(run.job, cloud, object, truth.policy)
            .filter(|_| has_searched && account.has_lost_status && cloud.jobs[run.job].is_active());
        if let Some(excuse) = excuse.filter(|excuse| !(is_pointed_to && *excuse == Excuse::JobOutOfSight)) {
            run.is_lost = Some(excuse);
            lost.push((run.job, excuse));
        }
    }
    lost
}
