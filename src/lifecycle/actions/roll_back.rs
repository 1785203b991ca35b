//! Giving up a spec. It changes only the record: the next reconcile runs the last good spec.

use super::action::Prepared;
use crate::api::{Record, RolledBack};
use crate::lifecycle::inputs::DesiredJob;
use crate::lifecycle::message;

pub fn prepare(record: &mut Record, spec: &DesiredJob, cause: String) -> Prepared {
    let rolled_back = RolledBack {
        revision: spec.revision.clone(),
        cause,
        after_attempt: record.attempt,
    };
    let ready = message::rolled_back(&rolled_back, None);
    record.rolled_back = Some(rolled_back);
    record.last_failure = None;
    Prepared::Wait(ready)
}
