//! The assumptions about Dataflow, each of which is wrong in some histories.

use clap::ValueEnum;
use fastrand::Rng;

use crate::emulator::Switch;

/// Under these the operator may hold where it would otherwise go on. It may not act unasked under any switch.
pub const MAY_HOLD: &[Switch] = &[Switch::NoSuccessorIds, Switch::InheritedLabels];

pub fn draw(rng: &mut Rng) -> Vec<Switch> {
    Switch::value_variants()
        .iter()
        .copied()
        .filter(|_| rng.u8(..8) == 0)
        .collect()
}

#[test]
fn the_manual_has_each_switch_and_says_under_which_the_operator_may_hold() {
    let manual = include_str!("../../../../docs/emulator.md");
    for switch in Switch::value_variants() {
        let name = format!("`{}`", switch.to_possible_value().unwrap().get_name());
        let row = manual
            .lines()
            .find(|line| line.starts_with('|') && line.contains(&name));
        assert_eq!(
            row.expect(&name).contains("**Holds.**"),
            MAY_HOLD.contains(switch),
            "{name}"
        );
    }
}
