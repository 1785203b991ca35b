//! State and edit in, step out.

use super::simulation::spec::{Pipeline, Spec, Strategy};
use super::simulation::world::World;
use crate::api::JobState::{self, *};
use crate::lifecycle::next_step::next_step;
use crate::lifecycle::step::{Step, StepContext};

const STREAMING: bool = true;
const BATCH: bool = false;

/// The job reaches `state` under its first spec, and some minutes later the spec is edited.
fn step(is_streaming: bool, state: JobState, edit: Edit) -> String {
    let mut world = World::settled(Pipeline::Template, true);
    if !is_streaming {
        world = World::new(1, Spec::new(Pipeline::Template, false));
        world.reconcile().unwrap();
        world.cloud.enter(0, Running);
    }
    world.cloud.enter(0, state);
    world.poll();
    let record = world.decide(&world.inputs(), &world.record().clone()).draft;
    world.cloud.now += std::time::Duration::from_mins(1);
    edit(&mut world.objects[0].spec);
    let paused = crate::lifecycle::Inputs {
        read_only: Some(crate::lifecycle::ReadOnly::Paused),
        ..world.inputs()
    };
    let (decision, inputs) = (world.decide(&paused, &record), world.inputs());
    match next_step(StepContext::new(
        &inputs,
        &decision.draft,
        &decision.targets,
        world.cloud.now,
    )) {
        Step::Wait(hold) => format!("wait: {}", <&str>::from(hold)),
        Step::Start(purpose, cause, _) => format!("{purpose} for {cause}"),
        Step::Stop(_, mode, cause) => format!("{mode:?} for {cause:?}"),
        Step::Scale(_) => "scale".to_owned(),
        other => format!("{other:?}"),
    }
}

type Edit = fn(&mut Spec);

#[test]
fn each_state_and_edit_has_its_step() {
    let nothing: Edit = |_| {};
    let code: Edit = |spec| spec.code = 1;
    let labels: Edit = |spec| spec.labels = 1;
    let bounds: Edit = |spec| spec.workers = 1;
    let network: Edit = |spec| spec.network = 1;
    let stopped: Edit = |spec| spec.is_stopped = true;
    let invalid: Edit = |spec| spec.is_invalid = true;
    #[rustfmt::skip]
    let table: &[(bool, JobState, Edit, &str)] = &[
        (STREAMING, Running, nothing, "wait: Running"),
        (STREAMING, Running, bounds, "scale"),
        (STREAMING, Running, code, "update for Edit"),
        (STREAMING, Running, |spec| (spec.code, spec.checks_graph) = (1, true), "check for Edit"),
        (STREAMING, Running, network, "wait: RecreateRequired"),
        (STREAMING, Running, |spec| (spec.network, spec.workers) = (1, 1), "scale"),
        (STREAMING, Running, |spec| (spec.network, spec.strategy) = (1, Strategy::UpdateOrRecreate), "Drain for Recreate"),
        (STREAMING, Running, |spec| (spec.code, spec.strategy) = (1, Strategy::Recreate), "Drain for Recreate"),
        (STREAMING, Running, |spec| (spec.code, spec.strategy) = (1, Strategy::Parallel), "parallel for Edit"),
        (STREAMING, Running, |spec| spec.strategy = Strategy::Recreate, "wait: Running"),
        (STREAMING, Running, stopped, "Drain for DesiredState"),
        (STREAMING, Running, invalid, "wait: Refused"),
        (STREAMING, Pending, code, "wait: Starting"),
        (STREAMING, Paused, code, "wait: JobPaused"),
        (STREAMING, ResourceCleaningUp, code, "wait: ChangeWaitsForState"),
        (STREAMING, Draining, nothing, "wait: StoppedByOthers"),
        (STREAMING, Draining, code, "wait: LaunchWaitsForEnd"),
        (STREAMING, Failed, nothing, "launch for Restart"),
        (STREAMING, Failed, invalid, "launch for Restart"),
        (STREAMING, Failed, code, "launch for Edit"),
        (STREAMING, Failed, stopped, "wait: Stopped"),
        (STREAMING, Cancelled, labels, "wait: StoppedByOthers"),
        (STREAMING, Cancelled, bounds, "wait: StoppedByOthers"),
        (STREAMING, Cancelled, code, "launch for Edit"),
        (BATCH, Running, code, "wait: ChangeWaitsForEnd"),
        (BATCH, Running, stopped, "Cancel for DesiredState"),
        (BATCH, Done, network, "wait: Succeeded"),
        (BATCH, Done, code, "launch for Edit"),
        (BATCH, Failed, nothing, "wait: Failed"),
        (BATCH, Failed, labels, "wait: Failed"),
        (BATCH, Failed, bounds, "launch for Edit"),
    ];
    for (row, (is_streaming, state, edit, expected)) in table.iter().enumerate() {
        assert_eq!(
            step(*is_streaming, state.clone(), *edit),
            *expected,
            "row {row}, {state}"
        );
    }
}
