use serde_json::{Value, json};

use super::world::World;
use crate::api::*;
use crate::schedule::object::Phase;

pub fn started(spec: Value) -> World {
    let mut world = World::with("2026-03-01T12:00:00Z", spec);
    world.catch_up().unwrap();
    world
}

/// The names of the active runs at that time.
pub fn at(world: &mut World, time: &str) -> String {
    world.pass_time(format!("2026-{time}Z").parse().unwrap());
    world.catch_up().unwrap();
    world.stored.status.active.join(" ").replace("nightly-2026", "")
}

pub fn results(world: &World) -> Vec<RunResult> {
    world.stored.status.recent_runs.iter().map(|run| run.result).collect()
}

#[test]
fn each_concurrency_policy_does_what_it_says() {
    for (policy, active, expected) in [
        ("Queue", "0302-0200", vec![]),
        ("Allow", "0302-0200 0303-0200", vec![]),
        ("Forbid", "0302-0200", vec![RunResult::Skipped]),
        ("Replace", "0303-0200", vec![RunResult::Skipped]),
    ] {
        let mut world = started(json!({"concurrencyPolicy": policy}));
        assert_eq!(at(&mut world, "03-02T02:00"), "0302-0200");
        world.set_phase(0, Phase::Running);
        at(&mut world, "03-03T02:00");
        world.runs.retain(|run| !run.is_deleting);
        assert_eq!(
            (at(&mut world, "03-03T02:01").as_str(), results(&world)),
            (active, expected),
            "{policy}"
        );
    }
}

#[test]
fn a_week_away_is_one_gap_and_its_command_fills_just_that() {
    let mut world = started(json!({"schedule": "0 2,14 * * *", "startingDeadline": "1h"}));
    at(&mut world, "03-01T14:00");
    world.set_phase(0, Phase::Succeeded);
    at(&mut world, "03-01T15:00");
    assert_eq!(at(&mut world, "03-08T14:30"), "0308-1400");
    let gap = &world.stored.status.recent_runs[0];
    assert!(
        gap.message
            .ends_with("backfill nightly -n shop --from 2026-03-02 --to 2026-03-08"),
        "{gap:?}"
    );

    let (from, to) = ("2026-03-01".parse().unwrap(), "2026-03-08".parse().unwrap());
    world.stored.backfill = Some(BackfillRequest {
        requested_at: world.now,
        from,
        to,
        parallelism: 2,
        rerun: false,
    });
    assert_eq!(at(&mut world, "03-08T14:31"), "0308-1400 0301-0200 0302-0200");
    assert_eq!(world.stored.status.backfill.as_ref().unwrap().total, 14);

    let [first, second] = [world.runs.len() - 2, world.runs.len() - 1];
    world.set_phase(first, Phase::WaitingForQuota);
    world.set_phase(second, Phase::Succeeded);
    assert_eq!(at(&mut world, "03-08T14:32"), "0308-1400 0301-0200");
}

#[test]
fn a_stalled_run_holds_nobody_up_and_goes_at_its_deadline() {
    let mut world = started(json!({"startingDeadline": "30h"}));
    at(&mut world, "03-02T02:00");
    world.set_phase(0, Phase::HeldBack);
    assert_eq!(at(&mut world, "03-03T02:00"), "0302-0200 0303-0200");
    assert_eq!(at(&mut world, "03-03T08:01"), "0303-0200");
    assert_eq!((results(&world), world.runs.len()), (vec![RunResult::Missed], 1));
}

#[test]
fn an_edit_and_the_end_of_a_suspension_or_a_pause_fire_nothing() {
    let mut world = started(json!({}));
    at(&mut world, "03-01T20:00");
    world.edit("schedule", json!("0 13 * * *"));
    assert_eq!(at(&mut world, "03-01T20:01"), "");
    world.edit("suspend", json!(true));
    at(&mut world, "03-01T20:02");
    at(&mut world, "03-02T14:00");
    world.edit("suspend", json!(false));
    assert_eq!((at(&mut world, "03-02T14:01").as_str(), results(&world)), ("", vec![]));
    world.stored.is_paused = true;
    at(&mut world, "03-03T13:00");
    world.stored.is_paused = false;
    assert_eq!(
        (at(&mut world, "03-03T13:01").as_str(), results(&world)),
        ("", vec![RunResult::Missed])
    );
}
