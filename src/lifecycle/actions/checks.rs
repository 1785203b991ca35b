//! What has to hold just before an action.

use crate::api::JobAddress;
use crate::lifecycle::facts::{Facts, Halt, RateLimit};
use crate::lifecycle::message;
use crate::lifecycle::observe::Observed;
use crate::lifecycle::step::ReadyCondition;

/// Why an action cannot be prepared.
pub enum NotNow {
    Wait(ReadyCondition),
    Halt(Halt),
}

impl From<Halt> for NotNow {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

impl From<ReadyCondition> for NotNow {
    fn from(ready: ReadyCondition) -> Self {
        Self::Wait(ready)
    }
}

pub fn name_is_free(observed: &Observed, address: &JobAddress) -> Result<(), NotNow> {
    match observed.foreign_job_at(address) {
        Some(foreign) => Err(message::name_taken(foreign.job, &address.name, foreign.ownership).into()),
        None => Ok(()),
    }
}

/// Returns a digest of the versions of the Secrets that a launch needs, if it needs any.
pub fn parameters_can_be_read(facts: &Facts) -> Result<Option<String>, NotNow> {
    facts
        .parameters()?
        .clone()
        .map_err(|missing| message::parameters_missing(&missing).into())
}

pub fn within_rate_limit(facts: &Facts, address: &JobAddress, limit: RateLimit) -> Result<(), NotNow> {
    if facts.may_call(address, limit)? {
        Ok(())
    } else {
        Err(message::rate_limited(address).into())
    }
}
