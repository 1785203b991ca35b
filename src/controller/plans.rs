use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::standing::Standing;
use crate::api::{HealthReason, JobState, Reason, Turn};
use crate::dataflow::{Subscription, Watch};
use crate::lifecycle::RateLimit;

/// What a reconcile leaves for the scheduler.
#[derive(Default)]
pub struct Plans {
    pub wait: Option<Duration>,
    /// Whether trouble makes the wait grow.
    pub backs_off: bool,
    /// Each active job, with the state that status has for it.
    pub polls: Vec<(Subscription, String, JobState)>,
    /// Each job with limits, with the health that status has for it.
    pub watches: Vec<(Watch, Option<HealthReason>)>,
    pub wants_permit: Option<(String, RateLimit)>,
    /// A turn at the rate limit that was waited for.
    pub permit: Option<(String, RateLimit)>,
    pub standing: Option<Arc<Standing>>,
    /// The jobs that no other object may take.
    pub job_ids: Vec<Box<str>>,
    pub place: Option<QueuePlace>,
}

/// Where an object stands in its namespace's queue of rollouts. The first in this order go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum QueuePlace {
    HasTurn,
    WaitsSince(Timestamp),
}

impl QueuePlace {
    /// One that cannot reach Dataflow holds nobody up.
    pub fn of(turn: Option<&Turn>, reason: &str) -> Option<Self> {
        match turn? {
            Turn::Held { .. } => Some(Self::HasTurn),
            Turn::Waiting { since } => (reason == Reason::WaitingForTurn.as_str()).then_some(Self::WaitsSince(*since)),
        }
    }
}

impl Plans {
    pub fn is_idle(&self) -> bool {
        self.wait.is_none() && self.polls.is_empty() && self.wants_permit.is_none()
    }
}
