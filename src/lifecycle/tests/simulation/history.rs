//! One random history: edits and faults, then calm, in which the object has to end up where its spec says.

use std::time::Duration;

use fastrand::Rng;

use super::account::Excuse;
use super::cloud::{HAND_SET_MAXIMUM, Submission};
use super::judge::Kept;
use super::moves;
use super::object::Object;
use super::settling::{check_plan, settle};
use super::spec::*;
use super::world::World;
use crate::api::{JobState, Purpose, Record, StopMode};
use crate::lifecycle::{Query, ReadOnly};

const EVENTS: u32 = 40;

pub fn world_of(seed: u64) -> World {
    use Pipeline::{Direct, Program, Template};
    let mut rng = Rng::with_seed(seed);
    let pipeline = rng
        .choice([Template, Template, Template, Template, Program, Program, Direct])
        .unwrap();
    let mut spec = Spec::new(pipeline, rng.u8(..3) > 0);
    spec.restarts = rng.choice([Restarts::Unset, Restarts::Never, Restarts::Once]).unwrap();
    if rng.bool() {
        spec.strategy = rng
            .choice([Strategy::Parallel, Strategy::Parallel, Strategy::Recreate])
            .unwrap();
    }
    (spec.rolls_back, spec.has_health) = (rng.u8(..3) == 0, rng.u8(..3) == 0);
    let mut world = World::new(rng.u64(..), spec.normalized());
    world.trouble = rng.choice([0.0, 0.05, 0.15, 0.3]).unwrap();
    world.cloud.switches = super::switches::draw(&mut rng.fork());
    if pipeline != Direct && rng.u8(..4) == 0 {
        // The job runs already, under the spec's name or another.
        let name = rng.u8(..2);
        launch_by_hand(
            &mut world,
            Submission {
                name: format!("name-{name}"),
                ..Submission::default()
            },
        );
        world.objects[0].spec.adoption = if name == 0 { Adoption::ByName } else { Adoption::ById(0) };
    }
    world
}

pub fn run(world: &mut World) -> Kept {
    // A history with few kinds of event gets further into each.
    let loses_status = world.rng.bool();
    for _ in 0..EVENTS {
        random_event(world, loses_status)?;
        if world.judge.excuses.contains(&Excuse::UpdateByName) {
            return Ok(());
        }
    }
    world.note(|_| "faults end".to_owned());
    (world.trouble, world.is_down, world.cloud.is_monitoring_down) = (0.0, false, false);
    world.is_turn_taken = false;
    world.edit(0, |object| object.read_only = None)?;
    settle(world, true)?;
    if world.rng.u8(..4) == 0 {
        // The judge takes no default for a reason to act.
        world.note(|_| "a policy gives bold defaults".to_owned());
        for has_bold_defaults in [true, false] {
            world.set_policy(Policy {
                has_bold_defaults,
                ..world.policy
            })?;
            settle(world, true)?;
        }
    }

    world.note(|_| "every obstacle goes".to_owned());
    if world.objects.len() > 1 {
        world.edit(1, |rival| rival.is_deleting = true)?;
        settle(world, true)?;
    }
    for index in 0..world.cloud.jobs.len() {
        if world.judge.owners[index] != Some(0) && world.cloud.jobs[index].is_active() {
            world.cloud.jobs[index].is_stopped_by_hand = true;
            world.cloud.enter(index, JobState::Cancelled);
        }
    }
    settle(world, true)?;
    world.set_policy(Policy {
        forbids_all: false,
        ..world.policy
    })?;
    world.edit(0, |Object { spec, .. }| {
        let (strategy, adoption) = (Strategy::UpdateOrRecreate, Adoption::Never);
        *spec = Spec {
            code: 3,
            strategy,
            adoption,
            is_invalid: false,
            is_stopped: false,
            ..*spec
        };
    })?;
    if world.objects[0].record.job.is_none() {
        world.edit(0, |object| object.from = None)?;
    }
    let lost = world.judge.accounts[0]
        .latest
        .as_ref()
        .filter(|latest| latest.is_lost.is_some());
    if lost.is_some_and(|lost| !world.objects[0].has_recorded(&world.cloud.jobs[lost.job].id)) {
        // If the operator finds a person's stop only now, it cannot know that the edit came after that.
        settle(world, true)?;
        world.edit(0, |object| object.spec.code = 4)?;
    }
    settle(world, false)?;
    let mut rng = world.rng.fork();
    check_plan(world, |spec| (0..2).for_each(|_| random_edit(spec, &mut rng, 0)))?;
    world.edit(0, |object| object.is_deleting = true)?;
    settle(world, false)
}

fn random_edit(spec: &mut Spec, rng: &mut Rng, jobs: usize) {
    match rng.u8(..26) {
        25 => spec.rolls_back = rng.u8(..3) > 0,
        24 => spec.has_health ^= true,
        0..5 => spec.code = rng.u8(..3),
        5 if jobs > 0 => spec.code = REFUSED_CODE,
        5..9 => spec.workers = rng.u8(..2),
        9..11 => spec.network = rng.u8(..3),
        11 => spec.name = rng.u8(..2),
        12 => spec.region = u8::from(rng.u8(..3) == 0),
        13..15 => spec.labels ^= 1,
        15..17 => {
            spec.strategy = rng
                .choice([
                    Strategy::Update,
                    Strategy::UpdateOrRecreate,
                    Strategy::Recreate,
                    Strategy::Parallel,
                ])
                .unwrap()
        }
        17 => spec.checks_graph ^= true,
        18 => spec.mappings = rng.u8(..2),
        19 => spec.is_invalid = rng.u8(..3) == 0,
        20 => spec.restarts = rng.choice([Restarts::Unset, Restarts::Never, Restarts::Once]).unwrap(),
        21 if jobs > 0 => spec.adoption = random_adoption(rng, jobs),
        _ => spec.is_stopped = rng.u8(..4) == 0,
    }
}

fn random_adoption(rng: &mut Rng, jobs: usize) -> Adoption {
    let latest = Adoption::ById(jobs.saturating_sub(1));
    rng.choice([Adoption::Never, Adoption::ByName, latest]).unwrap()
}

fn random_event(world: &mut World, loses_status: bool) -> Kept {
    let mut rng = world.rng.fork();
    let jobs = world.cloud.jobs.len();
    if world.judge.accounts[0]
        .latest
        .as_ref()
        .is_some_and(|latest| latest.is_lost == Some(Excuse::AdoptedJobForgotten))
    {
        // The judge has let go of that job, and could not tell a backup that brings it back from a theft.
        world.tracking[0].past.retain(|object| object.record.job.is_none());
    }
    let earlier = rng.choice(&world.tracking[0].past).unwrap_or(&world.objects[0]).clone();
    let active = world
        .cloud
        .jobs
        .iter()
        .enumerate()
        .filter(|(_, job)| job.is_active() && !job.is_direct);
    let active = rng.choice(active.map(|(index, _)| index).collect::<Vec<_>>());
    let is_direct = world.objects[0].spec.is_direct();
    let may_lose_status = loses_status && !world.objects[0].is_deleting && !moves::has_old_name_again(world);
    let event = match (rng.u8(..65), active) {
        (0..16, _) => world
            .edit(0, |object| random_edit(&mut object.spec, &mut rng, jobs))
            .map(|()| "edit"),
        (16..19, _) => world
            .edit(0, |object| object.spec = earlier.own_spec())
            .map(|()| "revert"),
        (19..22, _) if may_lose_status => lose_status(world, earlier.record),
        (22..24, _) => {
            let read_only = rng
                .choice([None, None, None, Some(ReadOnly::Paused), Some(ReadOnly::DryRun)])
                .unwrap();
            world
                .edit(0, |object| object.read_only = read_only)
                .map(|()| "pause or dry run")
        }
        (24..26, _) => {
            world.is_down = rng.u8(..4) == 0;
            Ok("outage starts or ends")
        }
        (26..28, _) => {
            let policy = Policy {
                network: rng.u8(..3),
                forbids_all: rng.u8(..5) == 0,
                limits_rollouts: rng.bool(),
                has_bold_defaults: false,
            };
            world.set_policy(policy).map(|()| "policy")
        }
        (28, _) if !is_direct => {
            let name = format!("name-{}", rng.u8(..2));
            launch_by_hand(
                world,
                Submission {
                    name,
                    labels: foreign_labels(&mut rng, 2),
                    ..Submission::default()
                },
            );
            Ok("foreign job")
        }
        (29, _) if !is_direct => rival_event(world, &mut rng),
        (30..38, Some(job)) => Ok(event_by_hand(world, job, &mut rng)),
        (38, _) if rng.u8(..4) == 0 => world.edit(0, |object| object.is_deleting = true).map(|()| "deleted"),
        (39..50, _) if world.objects[0].record.parallel_job().is_some() => {
            edit_while_stops_are_refused(world, &mut rng)
        }
        (39, Some(_)) if may_lose_status && world.objects[0].spec.strategy == Strategy::Update => {
            // Or few histories would have a job that only the search under other names can find.
            world.edit(0, |object| object.spec.name ^= 1)?;
            world.note(|world| super::story::event(world, "a new name"));
            lose_status(world, earlier.record)
        }
        (50..56, _) if world.judge.accounts[0].failed_update.is_some() => world
            .edit(0, |object| object.spec.workers ^= 1)
            .map(|()| "other bounds, after a failed update"),
        (56..59, _) => world.request().map(|()| "a request for a rerun"),
        (59..61, Some(job)) => {
            world.cloud.jobs[job].is_behind ^= true;
            Ok("falls behind, or catches up")
        }
        (63.., _) => moves::event(world, &mut rng),
        (62, _) => {
            world.is_turn_taken ^= true;
            Ok("a neighbour takes the turn, or gives it up")
        }
        (61, _) => {
            world.cloud.is_monitoring_down = rng.bool();
            Ok("Cloud Monitoring's outage starts or ends")
        }
        _ => Ok(""),
    }?;
    if !event.is_empty() {
        world.note(|world| super::story::event(world, event));
    }
    world.watch()?;
    world.run_for(rng.u32(..6))
}

/// Then nothing but the stored point of no return says that the old job has been given up.
fn edit_while_stops_are_refused(world: &mut World, rng: &mut Rng) -> Kept<&'static str> {
    world.refuses_stops = true;
    world.run_for(rng.u32(6..14))?;
    world.edit(0, |object| object.spec.code = rng.u8(..3))?;
    world.run_for(rng.u32(..16))?;
    world.refuses_stops = false;
    Ok("an edit, while stops were refused")
}

fn foreign_labels(rng: &mut Rng, one_in: u8) -> std::collections::BTreeMap<String, String> {
    [("dfo-owner".to_owned(), "another".to_owned())]
        .into_iter()
        .filter(|_| rng.u8(..one_in) == 0)
        .collect()
}

fn launch_by_hand(world: &mut World, launch: Submission) {
    world.cloud.submit(launch, Duration::ZERO).ok();
}

fn lose_status(world: &mut World, backup: Record) -> Kept<&'static str> {
    // Nothing can find a job that no list shows yet. A restore takes longer than that lasts.
    (0..6).try_for_each(|_| world.tick())?;
    let (uid, created) = (world.objects[0].version + 1, world.cloud.now + Duration::from_millis(1));
    let restored = |object: &mut Object, record| (object.record, object.uid, object.created) = (record, uid, created);
    match world.rng.u8(..13) {
        0..3 => world
            .restore(|object| object.record = Record::default())
            .map(|()| "status lost"),
        3..6 => world
            .restore(|object| restored(object, Record::default()))
            .map(|()| "restored without status"),
        6..9 => world
            .restore(|object| restored(object, backup))
            .map(|()| "restored with an old status"),
        9..12 => {
            world.restore(|object| {
                restored(object, Record::default());
                (object.addresses, object.has_finalizer, object.answered) = (Vec::new(), false, None);
            })?;
            Ok("restored from Git")
        }
        _ if world.cloud.jobs.iter().any(|job| job.listed > world.cloud.now) => Ok(""),
        _ if world.objects.len() > 1 || world.cloud.live_pods().next().is_some() => Ok(""),
        _ => {
            world.cloud.forget_ended_jobs();
            world.restore(|object| restored(object, Record::default()))?;
            world.tracking[0].past.clear();
            Ok("restored a month later")
        }
    }
}

fn rival_event(world: &mut World, rng: &mut Rng) -> Kept<&'static str> {
    let first = world.objects[0].own_spec();
    let adoption = random_adoption(rng, world.cloud.jobs.len());
    if world.objects.len() == 1 {
        world.create(Spec {
            name: first.name,
            region: first.region,
            adoption,
            ..Spec::new(Pipeline::Template, first.is_streaming)
        });
        return Ok("a second object");
    }
    world.edit(1, |rival| rival.spec.adoption = adoption)?;
    Ok("the second object is edited")
}

/// A person, or Dataflow itself, does something to an active job.
fn event_by_hand(world: &mut World, index: usize, rng: &mut Rng) -> &'static str {
    let cloud = &mut world.cloud;
    let is_running = cloud.jobs[index].state == JobState::Running;
    match rng.u8(..8) {
        0..2 => {
            let mode = if rng.bool() { StopMode::Drain } else { StopMode::Cancel };
            let was_stopping = cloud.jobs[index].state.is_stopping();
            let before = cloud.jobs[index].state.clone();
            cloud.stop(index, mode).ok();
            cloud.jobs[index].is_stopped_by_hand |= cloud.jobs[index].state != before && !was_stopping;
            "stopped by hand"
        }
        2..4 if is_running => {
            cloud.enter(index, JobState::Failed);
            "fails"
        }
        4..6 if (is_running || cloud.jobs[index].state == JobState::Draining) && cloud.is_streaming => {
            let labels = foreign_labels(rng, 6);
            let update = Submission {
                purpose: Purpose::Update,
                labels,
                source: None,
                ..cloud.jobs[index].launch.clone()
            };
            launch_by_hand(world, update);
            "updated by hand"
        }
        6 if is_running && cloud.is_streaming => {
            cloud.jobs[index].bounds.max_num_workers = Some(HAND_SET_MAXIMUM);
            "scaled by hand"
        }
        4..7 if is_running => {
            cloud.enter(index, JobState::Paused);
            "paused by Dataflow"
        }
        7 if is_running => {
            cloud.enter(index, JobState::Other("Hibernating".to_owned()));
            "enters a new state"
        }
        _ => "",
    }
}

/// A list that is refused, in a region that the spec has left, is taken to mean that nothing runs there.
pub fn note_refused_query(world: &mut World, index: usize, query: &Query, code: u16) {
    let (Query::JobsNamed(address)
    | Query::JobNamesOf { region: address, .. }
    | Query::Job(address, _)
    | Query::Failure { address, .. }) = query
    else {
        return;
    };
    let (object, account) = (&world.objects[index], &mut world.judge.accounts[index]);
    let has_left = address.region != REGIONS[usize::from(object.spec.region)];
    if let Some(latest) = account
        .latest
        .as_mut()
        .filter(|_| has_left && account.has_lost_status && code < 429)
    {
        let job = &world.cloud.jobs[latest.job];
        if job.is_in_region_of(address) && !object.has_recorded(&job.id) {
            latest.is_lost.get_or_insert(Excuse::OldRegionDenied);
        }
    }
}
