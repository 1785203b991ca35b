//! In calm, an object has to end up where its spec says, or say truly why not. And `plan` has to foresee how.

use super::account::Latest;
use super::cloud::{HAND_SET_MAXIMUM, Job, MAX_RUNTIME};
use super::grounds::needs_recreate;
use super::judge::Kept;
use super::operator::reconcile_once;
use super::spec::{Adoption, STABLE_AFTER, Spec, Strategy};
use super::tally::step_of;
use super::world::World;
use crate::api::{JobState, Reason};
use crate::lifecycle::{Effect, Side, forecast};

/// Enough for an intent to expire, a restart to be due and a recreate to finish, one after another.
const MOST_TICKS: u32 = 400;
/// Longer than a list lags, and than the operator waits between two looks at a name that is taken.
const QUIET_TICKS: u32 = 6;

pub fn settle(world: &mut World, may_stall: bool) -> Kept {
    run_until_quiet(world)?;
    if clear_lost_jobs(world)? {
        run_until_quiet(world)?;
    }
    for index in 0..world.objects.len() {
        let progress = |world: &World| (world.tracking[index].actions.len(), world.objects[index].version);
        let before = progress(world);
        if !world.objects[index].is_gone() {
            reconcile_once(world, index)?;
        }
        if progress(world) != before || !is_where_it_should_be(world, index, may_stall) {
            return Err(format!(
                "settled wrongly, or left an orphan: {:?}",
                world.tracking[index].ready
            ));
        }
    }
    Ok(())
}

fn run_until_quiet(world: &mut World) -> Kept {
    let mut quiet = 0;
    for _ in 0..MOST_TICKS {
        let versions = |world: &World| world.objects.iter().map(|object| object.version).sum::<u32>();
        let before = versions(world);
        world.run_for(1)?;
        quiet = if versions(world) == before && is_at_rest(world) {
            quiet + 1
        } else {
            0
        };
        if quiet == QUIET_TICKS {
            break;
        }
    }
    Ok(())
}

fn is_at_rest(world: &World) -> bool {
    let cloud = &world.cloud;
    let waits_for_others = |index: usize| {
        let tracking = &world.tracking[index];
        let reason = tracking.ready.as_ref().map(|ready| ready.reason);
        let record = &world.objects[index].record;
        let is_on_trial = record
            .job
            .iter()
            .flat_map(|job| &job.trial)
            .any(|trial| cloud.now <= trial.since + STABLE_AFTER * 2);
        if (is_on_trial || reason == Some(Reason::RolledBack))
            && tracking.wake.is_some()
            && !world.objects[index].is_gone()
        {
            return false;
        }
        world.objects[index].is_gone()
            || tracking.wake.is_none()
            || matches!(
                reason,
                Some(Reason::NameConflict | Reason::NothingToAdopt | Reason::Running)
            )
            || reason.is_some_and(|reason| reason.health() == crate::api::Health::Stalled)
                && world.objects[index].record.intent.is_none()
    };
    cloud
        .jobs
        .iter()
        .all(|job| !job.is_active() || (job.state == JobState::Running && cloud.is_streaming))
        && cloud
            .live_pods()
            .all(|pod| pod.submission.is_none() && pod.launcher.intent.is_some())
        && (0..world.objects.len()).all(waits_for_others)
}

/// A person cancels the jobs that a stated limit has left without an owner. Returns whether there were any.
pub fn clear_lost_jobs(world: &mut World) -> Kept<bool> {
    world.watch()?;
    let (object, latest) = (&world.objects[0], world.judge.accounts[0].latest.as_ref());
    // Deleted before the operator first saw it, a restored object stops nothing.
    let was_never_seen = object.is_gone() && world.judge.accounts[0].has_lost_status && object.addresses.is_empty();
    let is_lost = was_never_seen || latest.is_some_and(|latest| latest.is_lost.is_some());
    let lost: Vec<usize> = (world.judge.active_jobs(&world.cloud, 0))
        .filter(|&job| is_lost && !object.has_recorded(&world.cloud.jobs[job].id))
        .collect();
    world
        .judge
        .excuses
        .extend(latest.and_then(|latest| latest.is_lost).filter(|_| !lost.is_empty()));
    for &job in &lost {
        world.cloud.jobs[job].is_stopped_by_hand = true;
        world.cloud.enter(job, JobState::Cancelled);
    }
    if was_never_seen {
        world.cloud.pods.clear();
    }
    world.watch()?;
    Ok(!lost.is_empty())
}

fn is_where_it_should_be(world: &World, index: usize, may_stall: bool) -> bool {
    let (object, cloud, account) = (&world.objects[index], &world.cloud, &world.judge.accounts[index]);
    let spec = &object.spec;
    let has_nothing_running = world.judge.active_jobs(cloud, index).next().is_none()
        && cloud
            .live_pods()
            .all(|pod| pod.object != index || pod.submission.is_none());
    let latest = account.latest.as_ref().map(|latest| (latest, &cloud.jobs[latest.job]));
    let is_lost = latest.is_some_and(|(latest, _)| latest.is_lost.is_some());
    let was_stopped_by_hand = cloud
        .jobs
        .iter()
        .any(|job| job.is_stopped_by_hand || job.launch.source.is_none());
    let mut foreign_jobs = (0..cloud.jobs.len()).filter(|&job| world.judge.owners[job] != Some(index));
    match world.tracking[index].ready.as_ref().map(|ready| ready.reason) {
        _ if object.is_deleting => object.is_gone() && has_nothing_running,
        _ if spec.is_stopped => has_nothing_running,
        // Like any object that is created again, it takes a batch run of its name that nobody has as its own.
        Some(Reason::Succeeded | Reason::StoppedExternally)
            if index == 1 && !spec.is_streaming && super::moves::has_old_name_again(world) =>
        {
            true
        }
        Some(Reason::Running | Reason::Succeeded) => {
            is_lost || latest.is_some_and(|(latest, _)| has_converged(world, index, latest))
        }
        Some(Reason::InvalidSpec) => spec.is_invalid,
        Some(Reason::PolicyViolation) => world.policy.forbids_all,
        _ if !may_stall => false,
        Some(Reason::RecreateRequired) => {
            let is_needed = latest.is_some_and(|(latest, job)| needs_recreate(latest, job, spec, world.policy));
            // After a lost status, an earlier job counts again if it has outlived the new job of a rollout, or if the
            // later one was a Direct run that has been removed.
            let recorded = object.record.job.as_ref().and_then(|run| cloud.index_of(&run.id));
            let is_needed_for_old = recorded.filter(|_| account.has_ever_lost_status).is_some_and(|old| {
                let source = cloud.lineage(old).find_map(|job| cloud.jobs[job].launch.source);
                let counts_again = latest.is_some_and(|(latest, new)| {
                    !new.is_active()
                        && (new.since < cloud.jobs[old].since || (new.is_direct && latest.was_asked_to_stop))
                });
                source.filter(|_| counts_again).is_some_and(|source| {
                    needs_recreate(
                        &Latest::new(old, source.spec, source.network),
                        &cloud.jobs[old],
                        spec,
                        world.policy,
                    )
                })
            });
            spec.strategy == Strategy::Update && (is_needed || is_needed_for_old || is_lost)
        }
        Some(Reason::RolledBack) => {
            let says_it_runs = world.tracking[index]
                .ready
                .as_ref()
                .is_some_and(|ready| ready.message.contains("last good spec is Running"));
            let has_come_back = is_lost || latest.is_some_and(|(latest, _)| has_converged(world, index, latest));
            has_come_back || !says_it_runs
        }
        Some(Reason::NameConflict) => foreign_jobs.any(|job| cloud.jobs[job].is_active()),
        Some(Reason::NothingToAdopt) => {
            (spec.adoption != Adoption::Never || object.from.is_some()) && has_nothing_running
        }
        Some(Reason::JobFailed | Reason::LaunchRejected) => {
            cloud.has_seen_failure || spec.code == super::spec::REFUSED_CODE
        }
        // A stop of the operator's own looks like someone else's once its record is lost.
        Some(Reason::UpdateFailed) => {
            account.has_failed_in_parallel
                || cloud.has_seen_failure
                || was_stopped_by_hand
                || account.has_ever_lost_status
        }
        Some(Reason::StoppedExternally) => {
            has_nothing_running && (was_stopped_by_hand || account.has_ever_lost_status || is_lost)
        }
        Some(Reason::DeadlineExceeded) => cloud.jobs.iter().any(|job| job.created + MAX_RUNTIME <= job.since),
        _ => false,
    }
}

/// Whether the object's one job is what its spec asks for.
fn has_converged(world: &World, index: usize, latest: &Latest) -> bool {
    let (spec, job) = (&world.objects[index].spec, &world.cloud.jobs[latest.job]);
    let active: Vec<usize> = world.judge.active_jobs(&world.cloud, index).collect();
    if !spec.is_streaming {
        // After a launch that never ran, a revert goes back to the success before it.
        let is_success = |job: &Job| {
            job.state == JobState::Done
                && job
                    .launch
                    .source
                    .is_some_and(|it| (it.object, it.spec.code) == (index, spec.code))
        };
        let is_reverted = (job.started.is_none() || (job.is_direct && latest.was_asked_to_stop))
            && world.cloud.jobs.iter().any(is_success);
        return active.is_empty() && (is_reverted || (job.state == JobState::Done && latest.spec.code == spec.code));
    }
    // Bounds are the operator's business only on a job that it launched, and that nobody has scaled by hand.
    let has_its_bounds = job.launch.source.is_none()
        || job.is_direct
        || [Some(spec.max_workers()), Some(HAND_SET_MAXIMUM)].contains(&job.max_workers());
    active == [latest.job] && !latest.has_other_release(spec) && !latest.has_moved(job, spec) && has_its_bounds
}

/// Makes an edit to a settled object, and compares what happens with what `plan` foretold.
pub fn check_plan(world: &mut World, edit: impl FnOnce(&mut Spec)) -> Kept {
    let old = world.objects[0].spec;
    // `plan` cannot know that an adopted job has another name than its spec gives.
    let mut jobs = world
        .judge
        .active_jobs(&world.cloud, 0)
        .map(|job| &world.cloud.jobs[job]);
    if world.objects[0].is_deleting || jobs.any(|job| !old.may_name(&job.launch.name)) {
        return Ok(());
    }
    drop(jobs);
    world.edit(0, |object| edit(&mut object.spec))?;
    world.note(|world| super::story::event(world, "edit, as planned"));
    let specs = [old, world.objects[0].spec];
    let inputs = specs.map(|spec| spec.inputs(world.policy).for_forecast());
    let [before, after] = [0, 1].map(|index| {
        let mut json = specs[index].json();
        json["desiredState"] = serde_json::json!(specs[index].is_stopped);
        Side {
            inputs: &inputs[index],
            spec: json,
            faulty_fields: &[],
        }
    });
    let foretold = forecast(Some(&before), Some(&after)).action;
    world.tracking[0].actions.clear();
    settle(world, true)?;
    let took = |step: &str| world.tracking[0].actions.iter().any(|action| step_of(action) == step);
    let stopped = took("step Stop") || took("step RemoveLauncher");
    let happened = match (stopped, took("step Launch")) {
        _ if took("step StartParallel") => Effect::Parallel,
        (true, true) => Effect::Recreate,
        (true, false) => Effect::Stop,
        (false, true) => Effect::Rerun,
        _ if took("step Update") => Effect::Update,
        _ if took("step Scale") => Effect::Scale,
        _ => Effect::None,
    };
    // `plan` cannot know that a batch run has ended already.
    let has_no_effect = foretold == Effect::Blocked || (foretold == Effect::Stop && !old.is_streaming);
    if happened == if has_no_effect { Effect::None } else { foretold } {
        Ok(())
    } else {
        Err(format!("plan said {foretold:?}, but {happened:?} happened"))
    }
}
