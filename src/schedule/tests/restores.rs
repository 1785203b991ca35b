//! A schedule whose status, annotations or runs are not what the journal last saw.

use serde_json::json;

use super::scenarios::{at, results, started};
use super::world::World;
use crate::api::*;
use crate::schedule::object::Phase;

/// As in another cluster, or after a deletion.
fn apply_from_git(world: &mut World, time: &str) {
    world.pass_time(format!("2026-{time}Z").parse().unwrap());
    (world.uid, world.created) = ("second".to_owned(), world.now);
    world.stored.status = ScheduleStatus::default();
    world.runs.clear();
}

fn after_one_night() -> World {
    let mut world = started(json!({"historyLimit": {"succeeded": 0}}));
    at(&mut world, "03-02T02:00");
    world.set_phase(0, Phase::Succeeded);
    at(&mut world, "03-02T03:00");
    world
}

#[test]
fn another_cluster_runs_only_the_times_that_passed_since_and_are_within_the_deadline() {
    let mut world = after_one_night();
    apply_from_git(&mut world, "03-04T12:00");
    assert_eq!(at(&mut world, "03-04T12:00"), "0304-0200");
    assert_eq!(results(&world), [RunResult::Missed, RunResult::Succeeded]);
}

#[test]
fn the_times_after_a_deletion_were_never_scheduled() {
    let mut world = after_one_night();
    world.journal.last_mut().unwrap().deleted = true;
    apply_from_git(&mut world, "03-04T12:00");
    assert_eq!(at(&mut world, "03-04T12:00"), "");
    assert_eq!(results(&world), [RunResult::Succeeded]);
    assert_eq!(at(&mut world, "03-05T02:00"), "0305-0200");
}

#[test]
fn a_lost_run_is_made_again_only_with_the_spec_that_it_had() {
    for is_edited in [false, true] {
        let mut world = started(json!({"startingDeadline": "1h"}));
        at(&mut world, "03-02T02:00");
        world.set_phase(0, Phase::Running);
        apply_from_git(&mut world, "03-02T09:00");
        if is_edited {
            world.stored.spec["jobTemplate"]["spec"]["parameters"] = json!({"new": "yes"});
        }
        let active = at(&mut world, "03-02T09:00");
        if is_edited {
            assert_eq!((active.as_str(), world.runs.len()), ("", 0));
            assert_eq!(results(&world), [RunResult::Unknown]);
        } else {
            assert_eq!((active.as_str(), results(&world)), ("0302-0200", vec![]));
            assert!(world.runs.len() == 1 && !world.runs[0].is_deleting);
        }
    }
}

#[test]
fn a_cancelled_backfill_does_not_go_on_from_a_snapshot() {
    let mut world = started(json!({}));
    world.stored.backfill = Some(BackfillRequest {
        requested_at: world.now,
        from: "2026-02-01".parse().unwrap(),
        to: "2026-02-05".parse().unwrap(),
        parallelism: 1,
        rerun: false,
    });
    assert_eq!(at(&mut world, "03-01T12:01"), "0201-0200");
    let snapshot = world.stored.clone();
    world.stored.backfill = None;
    world.set_phase(0, Phase::Succeeded);
    at(&mut world, "03-01T12:02");
    world.stored = snapshot;
    assert_eq!(at(&mut world, "03-01T12:03"), "");
    assert_eq!(world.stored.status.backfill.unwrap().state, BackfillState::Cancelled);
}

#[test]
fn no_trigger_is_carried_out_again_in_whatever_order_snapshots_come_back() {
    let mut world = started(json!({"historyLimit": {"succeeded": 0}}));
    let mut snapshots = Vec::new();
    for time in ["03-01T12:01", "03-01T12:02"] {
        at(&mut world, time);
        world.stored.trigger = Some(world.now);
        snapshots.push(world.stored.clone());
        assert!(at(&mut world, time).contains("now"));
        world.set_phase(0, Phase::Succeeded);
    }
    for snapshot in snapshots {
        world.stored = snapshot;
        assert_eq!(at(&mut world, "03-01T12:03"), "");
    }
}

#[test]
fn a_status_that_the_journal_lacks_starts_no_earlier_time_and_says_so() {
    for entries_left in [0, 1] {
        let mut world = after_one_night();
        world.journal.truncate(entries_left);
        assert_eq!(at(&mut world, "03-03T03:00"), "");
        let latest = &world.stored.status.recent_runs[0];
        assert!(latest.message.contains("journal has lost entries"), "{latest:?}");
        assert_eq!(at(&mut world, "03-04T02:00"), "0304-0200");
    }
}

#[test]
fn a_status_from_a_release_without_a_journal_goes_on() {
    let mut world = after_one_night();
    world.journal.clear();
    world.stored.status.record.as_mut().unwrap().source = RecordSource::default();
    assert_eq!(at(&mut world, "03-03T03:00"), "0303-0200");
    assert_eq!(results(&world), [RunResult::Succeeded]);
}

#[test]
fn the_results_of_a_rehearsal_count_for_nothing() {
    let mut world = after_one_night();
    world.journal.clear();
    world.stored.status.record.as_mut().unwrap().source.dataflow = "emulator-0123456789abcdef".to_owned();
    assert_eq!(at(&mut world, "03-02T04:00"), "");
    assert_eq!(results(&world), [RunResult::Unknown]);
    assert_eq!(world.stored.status.last_successful_time, None);
}
