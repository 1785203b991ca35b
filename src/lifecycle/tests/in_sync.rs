//! What `InSync` reports, and what follows for an adopted job that differs from its spec.

use std::time::Duration;

use super::simulation::cloud::{HAND_SET_MAXIMUM, Submission};
use super::simulation::spec::{Adoption, Pipeline, Policy, Spec};
use super::simulation::world::World;
use crate::api::{JobState, Purpose, Reason};
use crate::lifecycle::{Action, Inputs};

fn drift(world: &mut World) -> Vec<(&'static str, String)> {
    let inputs = Inputs {
        looks_for_drift: true,
        ..world.inputs()
    };
    world.decide(&inputs, &world.record().clone()).drift().unwrap()
}

#[test]
fn bounds_that_were_set_by_hand_are_reported_and_stay_until_a_rerun() {
    let mut world = World::settled(Pipeline::Template, true);
    assert_eq!(drift(&mut world), []);
    world.cloud.jobs[0].bounds.max_num_workers = Some(HAND_SET_MAXIMUM);
    world.run_for(40).unwrap();
    let [(reason, message)] = &drift(&mut world)[..] else {
        panic!()
    };
    assert_eq!(
        (*reason, world.reason(), world.actions().len()),
        ("ChangedInDataflow", Reason::Running, 0)
    );
    assert!(
        message.contains(r#"spec.scaling.maxWorkers was "5", and the job has "40""#),
        "{message}"
    );
    world.request(false).unwrap();
    world.run_for(40).unwrap();
    assert_eq!(drift(&mut world), []);
}

#[test]
fn a_default_that_an_update_cannot_change_is_reported_until_a_person_asks_for_a_recreate() {
    let mut world = World::settled(Pipeline::Template, true);
    world
        .set_policy(Policy {
            network: 1,
            ..world.policy
        })
        .unwrap();
    world.change(|spec| spec.code = 1);
    assert!(matches!(world.actions(), [Action::Start(launch, _)] if launch.purpose == Purpose::Update));
    let [(reason, message)] = &drift(&mut world)[..] else {
        panic!()
    };
    assert!(
        *reason == "DefaultsChanged" && message.contains("spec.network.name") && message.contains("--recreate"),
        "{message}"
    );
    world.request(true).unwrap();
    world.run_for(60).unwrap();
    assert_eq!(drift(&mut world), []);
}

fn adopted_with_a_network() -> World {
    let mut world = World::new(
        1,
        Spec {
            adoption: Adoption::ByName,
            ..Spec::new(Pipeline::Template, true)
        },
    );
    let by_hand = Submission {
        name: "name-0".to_owned(),
        ..Submission::default()
    };
    world.cloud.submit(by_hand, Duration::ZERO).unwrap();
    world.cloud.jobs[0].network = Some("net-0");
    world.run_for(40).unwrap();
    assert_eq!(
        (world.reason(), drift(&mut world)[0].0),
        (Reason::Running, "AdoptedJobDiffers")
    );
    world
}

#[test]
fn writing_down_what_an_adopted_job_has_replaces_nothing() {
    let mut world = adopted_with_a_network();
    world.change(|spec| spec.network = 1);
    assert_eq!(
        (world.reason(), world.actions().len(), drift(&mut world).len()),
        (Reason::Running, 0, 0)
    );
}

#[test]
fn an_adopted_job_is_neither_updated_nor_restarted_while_it_differs() {
    for (fails, expected) in [(false, Purpose::Update), (true, Purpose::Launch)] {
        let mut world = adopted_with_a_network();
        if fails {
            world.cloud.enter(0, JobState::Failed);
        }
        world.change(|spec| spec.code = u8::from(!fails));
        assert_eq!((world.reason(), world.actions().len()), (Reason::AdoptedJobDiffers, 0));
        world.change(|spec| spec.network = 1);
        assert!(matches!(world.actions(), [Action::Start(launch, _), ..] if launch.purpose == expected));
        assert_eq!(world.cloud.jobs[1].launch.source.unwrap().spec.network, 1);
    }
}
