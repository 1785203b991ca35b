//! What the record remembers of a rollout.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The progress of a job that was started beside the old one. It is kept on that job, so no other attempt inherits it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Overlap {
    pub since_launch: Stopwatch,
    pub running_well: Stopwatch,
    /// The point of no return. From here on the old job is stopped, and the new one is never given up.
    pub is_committed: bool,
}

/// Time that counts only while the operator is watching.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Stopwatch {
    pub counted: Duration,
    /// When it was last added to, if it is going.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub going_since: Option<Timestamp>,
}

/// A running job whose spec is not yet known to be good.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Trial {
    /// A digest of the spec.
    pub spec: String,
    pub since: Timestamp,
    /// Its time is up, and it is not healthy.
    pub has_failed: bool,
}

/// A spec that has been given up for the last good one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RolledBack {
    pub revision: String,
    pub cause: String,
    /// The last attempt before the rollback.
    pub after_attempt: u32,
}

/// An object's place under a policy's `rollout.maxConcurrent`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Turn {
    Waiting {
        since: Timestamp,
    },
    /// `from` is a digest of the release that ran before, by which a revert is known.
    Held {
        from: String,
    },
}
