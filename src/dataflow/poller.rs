//! One list of active jobs for each project and region, for as long as someone has a job there.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;

use super::Client;
use crate::api::{JobAddress, JobState};
use crate::wire::CallError;

/// Failed polls in a row that are kept quiet, so that a blip does not turn every job's condition to Unknown.
const FAILURES_TO_HIDE: u32 = 2;

/// `None` before the first poll.
type Latest = Option<Result<HashMap<String, JobState>, CallError>>;

struct Region {
    latest: watch::Sender<Latest>,
    last_good: Instant,
}

pub struct Poller {
    client: Arc<Client>,
    interval: Duration,
    regions: Mutex<HashMap<JobAddress, Region>>,
}

/// Keeps a region polled.
pub struct Subscription {
    latest: watch::Receiver<Latest>,
    has_seen_failure: bool,
}

impl Poller {
    pub fn new(client: Arc<Client>, interval: Duration) -> Arc<Self> {
        Arc::new(Self {
            client,
            interval,
            regions: Mutex::default(),
        })
    }

    pub fn subscribe(self: &Arc<Self>, address: &JobAddress) -> Subscription {
        let address = JobAddress {
            name: String::new(),
            ..address.clone()
        };
        let mut regions = self.regions.lock();
        let region = regions.entry(address.clone()).or_insert_with(|| {
            tokio::spawn(self.clone().poll(address));
            Region {
                latest: watch::Sender::new(None),
                last_good: Instant::now(),
            }
        });
        Subscription {
            latest: region.latest.subscribe(),
            has_seen_failure: false,
        }
    }

    /// The time since the last good poll of the region that has waited longest.
    pub fn oldest_age(&self) -> Duration {
        self.regions
            .lock()
            .values()
            .map(|region| region.last_good.elapsed())
            .max()
            .unwrap_or_default()
    }

    async fn poll(self: Arc<Self>, address: JobAddress) {
        let longest = self.interval.saturating_mul(6);
        let backoff = ExponentialBuilder::new()
            .with_min_delay(self.interval)
            .with_max_delay(longest)
            .without_max_times()
            .with_jitter();
        let (mut waits, mut failures) = (backoff.build(), 0);
        loop {
            let started = Instant::now();
            let listed = self.client.list(&address, &[("filter", "ACTIVE")]).await;
            let wait = match &listed {
                Ok(_) => {
                    (waits, failures) = (backoff.build(), 0);
                    self.interval
                }
                Err(error) => {
                    tracing::warn!(project = address.project, region = address.region, %error, "cannot list jobs");
                    failures += 1;
                    waits
                        .next()
                        .unwrap_or(longest)
                        .max(started.elapsed() + error.retry_after.unwrap_or_default())
                }
            };
            if let Some(region) = self.regions.lock().get_mut(&address) {
                region.last_good = if listed.is_ok() { started } else { region.last_good };
                if listed.is_ok() || failures > FAILURES_TO_HIDE || region.latest.borrow().is_none() {
                    region.latest.send_replace(Some(
                        listed.map(|jobs| jobs.into_iter().map(|job| (job.id, job.state)).collect()),
                    ));
                }
            }
            tokio::time::sleep_until(started + wait).await;
            let mut regions = self.regions.lock();
            if regions.get(&address).is_none_or(|region| region.latest.is_closed()) {
                regions.remove(&address);
                return;
            }
        }
    }
}

impl Subscription {
    /// The job's state in the latest list; `None` if it is not among the active jobs.
    pub async fn state(&mut self, id: &str) -> Result<Option<JobState>, CallError> {
        let state = match self.latest.wait_for(Option::is_some).await.as_deref() {
            Ok(Some(Ok(states))) => Ok(states.get(id).cloned()),
            Ok(Some(Err(error))) => Err(error.clone()),
            _ => Ok(None),
        };
        self.has_seen_failure = state.is_err();
        state
    }

    /// Ends when a new poll disagrees with `known`, or polls start or stop failing.
    pub async fn news(&mut self, id: &str, known: &JobState) {
        while self.latest.changed().await.is_ok() {
            let failed_before = self.has_seen_failure;
            match self.state(id).await {
                Ok(state) if !failed_before && state.as_ref() == Some(known) => {}
                Err(_) if failed_before => {}
                _ => return,
            }
        }
        std::future::pending().await
    }
}
