//! Safeguards to take away, and faults to put back, to show that the simulation notices.
//!
//! Each spoils what the lifecycle is given or what it stores, so that it decides as it would without the safeguard.

use super::world::World;
use crate::api::Record;
use crate::lifecycle::{Answer, Inputs};
use crate::wire::CallError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    ForgetIntent,
    SkipSearch,
    IgnoreConflict,
}

pub fn spoil_inputs(_: Option<Sabotage>, _: &mut Inputs) {}

pub fn spoil_record(sabotage: Option<Sabotage>, record: &mut Record) {
    if sabotage == Some(Sabotage::ForgetIntent) {
        record.intent = None;
    }
}

pub fn spoil_answer(world: &World, index: usize, answer: &mut Result<Answer, CallError>) {
    if let (Some(Sabotage::SkipSearch), Ok(Answer::JobsNamed(jobs))) = (world.sabotage, answer)
        && world.objects[index].record.intent.is_none()
    {
        jobs.clear();
    }
}
