//! Renames. The new object takes the old one's place as the object under test, so the judge holds it to the whole past.

use std::time::Duration;

use fastrand::Rng;

use super::judge::Kept;
use super::object::Object;
use super::spec::{Adoption, Pipeline, Spec};
use super::world::{Tracking, World};

/// Enough for a launch in doubt to be settled first, however often the operator crashes.
const MOST_TICKS: u32 = 2000;
const OLD_UID: u32 = u32::MAX;

pub fn event(world: &mut World, rng: &mut Rng) -> Kept<&'static str> {
    match world.objects.get(1) {
        None if can_be_renamed(world) => rename(world, rng),
        Some(old) if old.is_gone() && old.uid == OLD_UID && knows_its_job(world) => create_old_name(world, rng),
        _ => Ok(""),
    }
}

/// An heir that has lost track of its job would then take the new object's, as its `from` asks.
pub fn has_old_name_again(world: &World) -> bool {
    world.objects[0].from.is_some() && world.objects[1].uid != OLD_UID
}

fn knows_its_job(world: &World) -> bool {
    let (object, latest) = (&world.objects[0], &world.judge.accounts[0].latest);
    object.record.job.is_some()
        && object.record.searched_for == Some(object.uid.to_string())
        && latest.as_ref().is_some_and(|latest| latest.is_lost.is_none())
}

fn can_be_renamed(world: &World) -> bool {
    let (object, account) = (&world.objects[0], &world.judge.accounts[0]);
    let may_run = object.read_only.is_none() && !object.spec.is_invalid && !world.policy.forbids_all && !world.is_down;
    // A request and a kept spec stay behind with the old object.
    let is_plain = account.requests.is_empty() && account.rollback.is_none() && object.record.rolled_back.is_none();
    let has_job = object.has_finalizer
        && object
            .record
            .job
            .as_ref()
            .is_some_and(|job| world.cloud.index_of(&job.id).is_some());
    !account.has_lost_status
        && may_run
        && is_plain
        && has_job
        && knows_its_job(world)
        && !object.is_deleting
        && !object.spec.is_direct()
        && object.record.intent.is_none()
}

fn rename(world: &mut World, rng: &mut Rng) -> Kept<&'static str> {
    let mut old = world.objects[0].clone();
    world.objects[0] = Object {
        name: "renamed",
        from: Some(old.name),
        spec: Spec {
            adoption: Adoption::Never,
            ..old.spec
        },
        created: world.cloud.now + Duration::from_millis(1),
        uid: old.version + 1,
        version: old.version + 1,
        ..Object::default()
    };
    (old.is_deleting, old.uid, old.record.searched_for) = (true, OLD_UID, Some(OLD_UID.to_string()));
    world.objects.push(old);
    world.cloud.pods.iter_mut().for_each(|pod| pod.object = 1);
    let awake = || Tracking {
        wake: Some(world.cloud.now),
        ..Tracking::default()
    };
    world.tracking = [awake(), awake()];
    world.note(|_| "renamed".to_owned());

    for _ in 0..MOST_TICKS {
        if world.objects[1].is_gone() {
            break;
        }
        // Either may be seen first.
        let index = rng.usize(..2);
        super::operator::reconcile_once(world, index)?;
        if index == 0 {
            world.tick()?;
        }
    }
    if !world.tracking[1].actions.is_empty() || !world.objects[1].is_gone() || world.objects[0].record.job.is_none() {
        return Err("a job was not handed over as it was".to_owned());
    }
    world.tally.count("a rename");
    world.cloud.pods.retain(|pod| pod.object == 0);
    // A backup from before the move would be one of an object that never had the job.
    world.tracking[0].past.retain(|object| object.record.job.is_some());
    Ok("the old object is gone")
}

fn create_old_name(world: &mut World, rng: &mut Rng) -> Kept<&'static str> {
    let heir = world.objects[0].own_spec();
    world.objects[1] = Object {
        name: world.objects[1].name,
        spec: Spec {
            name: rng.u8(..2),
            region: heir.region,
            ..Spec::new(Pipeline::Template, heir.is_streaming)
        },
        created: world.cloud.now + Duration::from_millis(1),
        ..Object::default()
    };
    world.tracking[1] = Tracking {
        wake: Some(world.cloud.now),
        ..Tracking::default()
    };
    world.judge.accounts[1] = Default::default();
    world.tally.count("the old name again");
    Ok("the old name is created again")
}

/// Two objects may have one job in their status only while the one is handing it to the other.
pub fn check_one_owner(objects: &[Object]) -> Kept {
    let [heir, other] = objects else { return Ok(()) };
    let shared = heir
        .record
        .active_runs()
        .find(|run| run.former_owner.is_some() && other.has_recorded(&run.id));
    match shared
        .filter(|_| !other.is_deleting && !heir.is_gone() && heir.record.searched_for == Some(heir.uid.to_string()))
    {
        Some(run) => Err(format!("two owners of {}", run.id)),
        None => Ok(()),
    }
}
