use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::api::{HealthReason, JobState, Reason, Record, Turn};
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

/// What the metrics say of an object.
#[derive(Debug)]
pub struct Standing {
    pub reason: Reason,
    pub state: Option<JobState>,
    pub job_id: Box<str>,
    pub project: Box<str>,
    pub region: Box<str>,
    /// Empty unless the job is a run.
    pub schedule: Box<str>,
    pub figures: Figures,
}

/// The values of an object's gauges.
#[derive(Clone, Copy, Debug)]
pub struct Figures {
    pub is_running: bool,
    pub is_healthy: Option<bool>,
    pub restarts: u32,
    pub last_success: Option<Timestamp>,
}

impl Standing {
    pub fn new(reason: Reason, record: &Record, schedule: Option<&str>) -> Arc<Self> {
        let job = record.job.as_ref();
        let address = job.map(|job| job.address().clone()).unwrap_or_default();
        // The last failure has had no restart yet.
        let has_failed = job.is_some_and(|job| job.state == JobState::Failed) && record.intent.is_none();
        Arc::new(Self {
            reason,
            state: job.map(|job| job.state.clone()),
            job_id: job.map_or("", |job| &job.id).into(),
            project: address.project.into(),
            region: address.region.into(),
            schedule: schedule.unwrap_or_default().into(),
            figures: Figures {
                is_running: record.active_runs().any(|run| run.has_run()),
                is_healthy: job.and_then(|job| job.health.as_ref()?.reason.is_healthy()),
                restarts: record.failures.saturating_sub(has_failed.into()),
                last_success: record.last_success(),
            },
        })
    }

    /// A label has few values, so a state that Google adds later is `Unknown`.
    pub fn state_label(&self) -> &'static str {
        self.state.as_ref().map_or("None", JobState::known_name)
    }
}
