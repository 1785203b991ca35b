use std::time::Duration;

use crate::api::{JobState, Reason};
use crate::dataflow::Subscription;
use crate::lifecycle::RateLimit;

/// What a reconcile leaves for the scheduler.
#[derive(Default)]
pub struct Plans {
    pub wait: Option<Duration>,
    /// Whether trouble makes the wait grow.
    pub backs_off: bool,
    /// Each active job, with the state that status has for it.
    pub polls: Vec<(Subscription, String, JobState)>,
    pub wants_permit: Option<(String, RateLimit)>,
    /// A turn at the rate limit that was waited for.
    pub permit: Option<(String, RateLimit)>,
    pub standing: Option<(Reason, Option<JobState>)>,
    pub job_id: Option<String>,
}

impl Plans {
    pub fn is_idle(&self) -> bool {
        self.wait.is_none() && self.polls.is_empty() && self.wants_permit.is_none()
    }
}
