//! What the metrics say of an object.
//!
//! A scrape of thousands of jobs spends much of its time waiting for memory. So an object's labels are kept in one text,
//! and everything else in a value that can be copied.

use std::sync::Arc;

use jiff::Timestamp;

use super::object::Key;
use crate::api::{JobState, Reason};
use crate::lifecycle::{Decision, Record};

#[derive(Debug)]
pub struct Standing {
    /// The value of each [`Label`], one after the other.
    pub labels: Box<str>,
    pub figures: Figures,
}

#[derive(Clone, Copy)]
pub enum Label {
    Namespace,
    Name,
    Project,
    Region,
    JobId,
    /// Empty unless the job is a run.
    Schedule,
}

#[derive(Clone, Copy, Debug)]
pub struct Figures {
    pub reason: Reason,
    /// A label has few values, so a state that Google adds later is `Unknown`.
    pub state: &'static str,
    pub is_running: bool,
    pub is_healthy: Option<bool>,
    pub is_in_sync: Option<bool>,
    pub can_restart: Option<bool>,
    pub restarts: u32,
    pub last_success: Option<Timestamp>,
    /// Where each [`Label`] starts, and where the last ends.
    label_bounds: [u32; 7],
}

impl Standing {
    pub fn new(key: &Key, reason: Reason, decision: Option<&Decision>, schedule: Option<&str>) -> Arc<Self> {
        let nothing = Record::default();
        let record = decision.map_or(&nothing, |decision| &decision.draft);
        let job = record.job();
        let labels = [
            key.namespace.as_str(),
            &key.name,
            job.map_or("", |job| &job.address().project),
            job.map_or("", |job| &job.address().region),
            job.map_or("", |job| &job.id),
            schedule.unwrap_or_default(),
        ];
        let length_of_first = |count| labels[..count].iter().map(|label| label.len() as u32).sum();
        // The last failure has had no restart yet.
        let has_failed = job.is_some_and(|job| *job.state() == JobState::Failed) && record.intent().is_none();
        Arc::new(Self {
            labels: labels.concat().into(),
            figures: Figures {
                reason,
                state: job.map_or("None", |job| job.state().known_name()),
                is_running: record.active_jobs().any(|job| job.has_run()),
                is_healthy: job.and_then(|job| job.health()?.reason.is_healthy()),
                is_in_sync: decision.and_then(Decision::drift).map(|drift| drift.is_empty()),
                can_restart: decision.and_then(Decision::can_restart),
                restarts: record.failures().saturating_sub(has_failed.into()),
                last_success: record.last_success(),
                label_bounds: std::array::from_fn(length_of_first),
            },
        })
    }
}

impl Figures {
    /// `labels` is a text that starts with this object's labels.
    pub fn label<'a>(&self, labels: &'a str, label: Label) -> &'a str {
        let index = label as usize;
        &labels[self.label_bounds[index] as usize..self.label_bounds[index + 1] as usize]
    }
}
