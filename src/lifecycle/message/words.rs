//! What the sentences are made of.

use std::borrow::Cow;

use crate::api::{Reason, Run};
use crate::lifecycle::step::ReadyCondition;
use crate::text::cut;
use crate::wire::console_url;

/// Leaves room in a condition for what to do next, and keeps the record small.
const FOREIGN_BYTES: usize = 3000;
pub const RUN_AGAIN: &str = "To run it again, change spec.runToken, or use `kubectl dataflow rerun`.";

pub fn ready(reason: Reason, message: impl Into<String>) -> ReadyCondition {
    ReadyCondition {
        reason,
        message: message.into(),
    }
}

/// Someone else's sentence, to be used inside one of ours.
pub fn foreign(text: &str) -> Cow<'_, str> {
    cut(text.trim_end_matches('.'), FOREIGN_BYTES)
}

pub fn link(job: &Run) -> String {
    if job.is_direct() {
        format!("See `kubectl logs job/{}`.", job.id)
    } else {
        console_url(job.address(), &job.id)
    }
}
