//! The assumptions about Dataflow, each of which is wrong in some histories.

use clap::ValueEnum;
use fastrand::Rng;

use crate::emulator::Switch;

/// Under these the operator can do what nobody asked for, or miss what the spec asks for. The manual says how.
pub const LIMITS: &[Switch] = &[
    Switch::SlowLists,
    Switch::NameOmitsEnded,
    Switch::LateLabels,
    Switch::NoSuccessorIds,
    Switch::InheritedLabels,
    Switch::SilentScaling,
    Switch::DrainedWhenReplaced,
];

/// A history under a limit proves little, so those are drawn seldom.
pub fn draw(rng: &mut Rng) -> Vec<Switch> {
    let is_drawn = |switch: &Switch| rng.u8(..if LIMITS.contains(switch) { 128 } else { 6 }) == 0;
    Switch::value_variants().iter().copied().filter(is_drawn).collect()
}

fn breaks_a_promise(switch: Switch, seed: u64) -> bool {
    let mut world = super::history::world_of(seed);
    world.cloud.switches = vec![switch];
    super::history::run(&mut world).is_err()
}

#[test]
fn each_limit_breaks_a_promise_by_itself_and_is_in_the_manual() {
    let manual = include_str!("../../../../docs/emulator.md");
    for switch in Switch::value_variants() {
        let name = format!("`{}`", switch.to_possible_value().unwrap().get_name());
        let row = manual
            .lines()
            .find(|line| line.starts_with('|') && line.contains(&name));
        assert_eq!(
            row.expect(&name).contains("**Limit.**"),
            LIMITS.contains(switch),
            "{name}"
        );
    }
    for &switch in LIMITS {
        assert!(
            (0..super::HISTORIES_IN_CI).any(|seed| breaks_a_promise(switch, seed)),
            "{switch:?}"
        );
    }
}
