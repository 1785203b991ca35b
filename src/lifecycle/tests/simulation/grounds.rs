//! When the manual allows a launch, an update or a recreate.

use super::account::{Account, Excuse, Grounds, Latest, work};
use super::cloud::{Job, MAX_RUNTIME, QUOTA_REFUSAL};
use super::judge::{Kept, Truth};
use super::object::Object;
use super::spec::*;
use crate::api::{JobState, Purpose};

pub fn grounds_for_launch(truth: Truth, account: &Account, spec: &Spec) -> Result<Grounds, &'static str> {
    let Some(latest) = &account.latest else {
        let has_tried = !account.launches.is_empty();
        return if spec.adoption == Adoption::Never || has_tried {
            Ok(Grounds::Spec)
        } else {
            Err("it is to adopt")
        };
    };
    let job = &truth.cloud.jobs[latest.job];
    let Some(ending) = latest
        .ending
        .filter(|ending| ending.is_over && account.beside.is_none())
    else {
        return Err("duplicate");
    };
    // A Direct run that is removed just as it succeeds leaves no trace of that.
    if job.state == JobState::Done && !(job.is_direct && latest.was_asked_to_stop) {
        return if (spec.pipeline, spec.code) == (latest.spec.pipeline, latest.spec.code) {
            Err("duplicate of a finished batch")
        } else {
            Ok(Grounds::Spec)
        };
    }
    if latest.was_asked_to_stop
        || account
            .rollback
            .is_some_and(|rollback| rollback.may_launch && !job.is_stopped_by_hand)
    {
        return Ok(Grounds::Spec);
    }
    if ending.holds_change {
        return Err("the change is held");
    }
    let is_rerun = spec.code == RERUN_CODE;
    if account.failed_update.is_some()
        && !is_rerun
        && latest.has_other_release(spec)
        && spec.strategy != Strategy::Recreate
        && (spec.strategy != Strategy::Parallel || account.has_failed_in_parallel)
        && !latest.cannot_be_updated(spec, truth.policy)
    {
        return Err("this release failed as an update");
    }
    let is_past_limit = !spec.is_streaming && job.created + MAX_RUNTIME <= job.since;
    let differs = if spec.is_streaming {
        let has_unsent_bounds = !latest.was_shown_running && spec.workers != latest.spec.workers;
        latest.has_other_release(spec)
            || Latest::may_have_moved(job, spec)
            || has_unsent_bounds
            || ending.is_edited_since
    } else {
        work(spec) != work(&latest.spec) || (ending.is_edited_since && Latest::may_have_moved(job, spec))
    };
    if (job.is_stopped_by_hand || job.state == JobState::Updated) && !is_past_limit {
        return if is_rerun || (differs && ending.is_edited_since) {
            Ok(Grounds::Spec)
        } else {
            Err("a person stopped the job")
        };
    }
    match job.state {
        _ if differs => Ok(Grounds::Spec),
        JobState::Failed if job.failure == QUOTA_REFUSAL => Ok(Grounds::QuotaWait),
        JobState::Failed if account.restarts < restart_limit(spec) => Ok(Grounds::Restart),
        _ => Err("no edit, and no restart left"),
    }
}

/// What every launch, update and scaling needs.
pub fn may_act(object: &Object, policy: Policy) -> Kept {
    let spec = &object.spec;
    if object.read_only.is_some() || object.is_deleting || spec.is_stopped || spec.is_invalid || policy.forbids_all {
        return Err("nobody asked for an action on a spec that may not run".to_owned());
    }
    Ok(())
}

fn restart_limit(spec: &Spec) -> u32 {
    match spec.restarts {
        Restarts::Once => 1,
        Restarts::Unset if spec.is_streaming => 3,
        Restarts::Unset | Restarts::Never => 0,
    }
}

pub fn needs_recreate(latest: &Latest, job: &Job, spec: &Spec, policy: Policy) -> bool {
    Latest::may_have_moved(job, spec) || latest.cannot_be_updated(spec, policy)
}

pub fn may_recreate(latest: &Latest, job: &Job, spec: &Spec, policy: Policy) -> bool {
    let is_allowed = match spec.strategy {
        Strategy::Update | Strategy::Parallel => false,
        Strategy::UpdateOrRecreate => needs_recreate(latest, job, spec, policy),
        Strategy::Recreate => needs_recreate(latest, job, spec, policy) || latest.has_other_release(spec),
    };
    // Only a template can be tried without being launched.
    let would_be_refused = spec.code == REFUSED_CODE && spec.pipeline == Pipeline::Template;
    is_allowed && spec.is_streaming && !spec.is_invalid && !policy.forbids_all && !would_be_refused
}

pub fn grounds_for_update(truth: Truth, account: &Account, spec: &Spec) -> Result<Grounds, &'static str> {
    let latest = account.latest.as_ref().ok_or("there is no job")?;
    if !spec.is_streaming
        || matches!(spec.strategy, Strategy::Recreate | Strategy::Parallel)
        || !latest.has_other_release(spec)
    {
        Err("the job runs this release, or is not to be updated")
    } else if latest.has_moved(&truth.cloud.jobs[latest.job], spec) || latest.cannot_be_updated(spec, truth.policy) {
        Err("an update cannot make this change")
    } else if account.failed_update.is_some() && spec.code != RERUN_CODE {
        Err("this release has failed before")
    } else {
        Ok(Grounds::Spec)
    }
}

/// The limit of the manual that explains a launch for which there are no grounds.
pub fn excuse(truth: Truth, account: &Account, object: &Object, purpose: Purpose) -> Option<Excuse> {
    let latest = account.latest.as_ref()?;
    let job = &truth.cloud.jobs[latest.job];
    if let Some(failed) = account
        .failed_update
        .map(|index| &truth.cloud.jobs[index])
        .filter(|_| account.has_lost_status)
    {
        if !failed.shows_labels() {
            return Some(Excuse::UnlabelledJobForgotten);
        } else if failed.is_forgotten {
            return Some(Excuse::HistoryExpired);
        } else if failed.launch.name.ends_with("-alt") && account.has_left_parallel {
            return Some(Excuse::JobOutOfSight);
        }
    }
    let last_try = truth.cloud.jobs.iter().rfind(|job| {
        job.launch
            .labels
            .get("dfo-owner")
            .is_some_and(|owner| owner == object.name)
    });
    let is_request_open = object.rerun.is_some() && object.answered != object.rerun;
    if account.has_lost_status && is_request_open && last_try.is_some_and(|job| !job.is_active() && !job.shows_labels())
    {
        return Some(Excuse::UnlabelledJobForgotten);
    }
    if purpose != Purpose::Launch {
        return None;
    }
    let spec = &object.spec;
    let is_restart = job.state == JobState::Failed && restart_limit(spec) > 0 && account.failed_update.is_none();
    if latest.is_lost.is_some() {
        latest.is_lost
    } else if !spec.is_streaming
        && job.is_stopped_by_hand
        && account.has_lost_status
        && work(spec) != work(&latest.spec)
    {
        Some(Excuse::EndForgotten)
    } else if is_restart && account.has_lost_count && latest.ending.is_some_and(|ending| !ending.holds_change) {
        Some(Excuse::RestartCountForgotten)
    } else {
        None
    }
}
