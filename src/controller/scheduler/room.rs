//! How many objects are kept in memory while they wait for their reconcile. Any other is read again when its turn comes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::controller::object::Object;

const PLACES: usize = 400;
const LONGEST_WAIT: Duration = Duration::from_millis(500);

pub struct Held {
    pub object: Object,
    _place: OwnedSemaphorePermit,
}

/// Objects with a job have places of their own. Their reconcile is quick, while one that launches a job is slow.
pub struct Room {
    with_job: Arc<Semaphore>,
    without_job: Arc<Semaphore>,
    is_stuck: AtomicBool,
}

impl Room {
    /// In a dry run an object costs one write, so a second read would halve the speed. All are held.
    pub fn new(is_dry_run: bool) -> Self {
        let places = || Arc::new(Semaphore::new(if is_dry_run { Semaphore::MAX_PERMITS } else { PLACES }));
        Self {
            with_job: places(),
            without_job: places(),
            is_stuck: AtomicBool::new(false),
        }
    }

    pub(super) fn hold(&self, object: Object, has_job: bool) -> Option<Box<Held>> {
        let places = if has_job { &self.with_job } else { &self.without_job };
        let place = places.clone().try_acquire_owned().ok().filter(|_| !object.is_large())?;
        Some(Box::new(Held { object, _place: place }))
    }

    /// Slows a list of running jobs to the pace of their reconciles, unless those have come to a halt.
    pub async fn await_place_for_job(&self) {
        if !self.is_stuck.load(Ordering::Relaxed) || self.with_job.available_permits() > PLACES / 2 {
            let waited = tokio::time::timeout(LONGEST_WAIT, self.with_job.acquire()).await;
            self.is_stuck.store(waited.is_err(), Ordering::Relaxed);
        }
    }
}
