//! The calls that change something.

use crate::api::Bounds;
use crate::api::{JobAddress, StopMode};
use crate::lifecycle::step::ReadyCondition;
use crate::render::Launch;
use crate::wire::CallError;

/// It may be carried out only after the decision's record has been stored by compare-and-swap.
#[derive(Clone, Debug)]
pub enum Action {
    Start(Launch),
    Scale {
        address: JobAddress,
        id: String,
        bounds: Bounds,
        /// Whether the job's bounds were in doubt already, as they stay if this call is refused.
        was_in_doubt: bool,
    },
    Stop {
        address: JobAddress,
        id: String,
        mode: StopMode,
    },
    RemoveLauncher(String),
    /// Remove the finalizer.
    Release,
}

/// A template launch gives the new job's id. Other replies say nothing that can be trusted.
pub type Outcome = Result<Option<String>, CallError>;

pub enum Prepared {
    Act(Action, ReadyCondition),
    Wait(ReadyCondition),
    /// The step changed only the record, and the next one can be chosen at once.
    Recorded,
}
