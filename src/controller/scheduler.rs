//! Which object is reconciled when.
//!
//! There is no cache of objects. One is held only from its watch event until its reconcile; a later wake-up reads it
//! live. An object with something to wait for has a small task, and a settled one only its entry.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::FutureExt;
use futures::future::{BoxFuture, select_all};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, watch};
use tokio::task::AbortHandle;
use tracing::Instrument;

use super::Context;
use super::object::{Key, Object};
use super::plans::Plans;
use super::reconcile::reconcile;
use crate::api::{JobState, Reason};

/// Reconciles at once for one project, so that a slow project uses up only its own.
const LANE_WIDTH: usize = 8;
const DRY_RUN_WIDTH: usize = 32;
/// For all lanes together, which bounds the memory that reconciles take.
pub const RECONCILES_AT_ONCE: u32 = 256;

#[derive(Default)]
pub struct Scheduler {
    entries: Mutex<HashMap<Key, Entry>>,
    lanes: Mutex<HashMap<String, Arc<Semaphore>>>,
    lists_to_come: watch::Sender<usize>,
}

#[derive(Default)]
struct Entry {
    /// The last version that a reconcile read or wrote. Events up to it hold no news.
    version: Option<u64>,
    due: Due,
    task: Option<(AbortHandle, Arc<Notify>)>,
    /// The project as the spec names it. Namespaces stand in for the ones that policies give.
    project: Option<Box<str>>,
    job_id: Option<Box<str>>,
    standing: Option<(Reason, Option<JobState>)>,
    is_unlisted: bool,
}

#[derive(Default)]
enum Due {
    #[default]
    No,
    Changed(Object),
    /// Something besides the object has changed.
    Poked,
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.task.iter().for_each(|(task, _)| task.abort());
    }
}

impl Entry {
    fn wake(&mut self, context: &Arc<Context>, key: &Key, due: Due) {
        self.due = due;
        match &self.task {
            Some((task, notify)) if !task.is_finished() => notify.notify_one(),
            _ => {
                let notify = Arc::new(Notify::new());
                self.task = Some((
                    tokio::spawn(tend(context.clone(), key.clone(), notify.clone())).abort_handle(),
                    notify,
                ));
            }
        }
    }

    fn has_seen(&self, object: &Object) -> bool {
        object.version().is_some() && object.version() <= self.version
    }
}

impl Scheduler {
    pub fn offer(&self, context: &Arc<Context>, object: Object, is_listed: bool) {
        let key = object.key();
        let mut entries = self.entries.lock();
        let entry = entries.entry(key.clone()).or_default();
        entry.is_unlisted = false;
        if entry.has_seen(&object) {
            // A list can be behind our last write, but so is everything after etcd has been restored.
            if is_listed && object.version() != entry.version {
                entry.wake(context, &key, Due::Poked);
            }
            return;
        }
        entry.project = object.project().map(Into::into);
        // An event from before an adoption was stored must not undo its claim. Only a reconcile lets go of a job.
        entry.job_id = object.job_id().map(Into::into).or(entry.job_id.take());
        // A poke must not be lost to an event that turns out to be the echo of a write.
        let due = if matches!(entry.due, Due::Poked) {
            Due::Poked
        } else {
            Due::Changed(object)
        };
        entry.wake(context, &key, due);
    }

    pub fn poke(&self, context: &Arc<Context>, is_affected: impl Fn(&str) -> bool) {
        let mut answers = HashMap::new();
        for (key, entry) in self.entries.lock().iter_mut() {
            if *answers
                .entry(key.namespace.as_str())
                .or_insert_with(|| is_affected(&key.namespace))
            {
                entry.wake(context, key, Due::Poked);
            }
        }
    }

    pub fn forget(&self, key: &Key) {
        self.entries.lock().remove(key);
    }

    pub fn clear(&self) {
        self.entries.lock().clear();
    }

    pub fn expect_lists(&self, count: usize) {
        self.lists_to_come.send_replace(count);
    }

    pub fn begin_list(&self, namespace: Option<&str>) {
        for (key, entry) in self.entries.lock().iter_mut() {
            entry.is_unlisted |= namespace.is_none_or(|namespace| key.namespace == namespace);
        }
    }

    /// Objects that the list lacks were deleted while nobody watched; their reconcile finds that out.
    pub fn end_list(&self, context: &Arc<Context>, namespace: Option<&str>, is_first: bool) {
        let is_missing = |key: &Key, entry: &Entry| {
            entry.is_unlisted && namespace.is_none_or(|namespace| key.namespace == namespace)
        };
        for (key, entry) in self
            .entries
            .lock()
            .iter_mut()
            .filter(|(key, entry)| is_missing(key, entry))
        {
            entry.wake(context, key, Due::Poked);
        }
        self.lists_to_come.send_modify(|count| *count -= usize::from(is_first));
    }

    pub async fn until_listed(&self) {
        self.lists_to_come.subscribe().wait_for(|count| *count == 0).await.ok();
    }

    /// Reserves a job for an object that is about to adopt it, or names the object that has it.
    pub fn claim(&self, key: &Key, id: &str) -> Option<Key> {
        let mut entries = self.entries.lock();
        let other = entries
            .iter()
            .find(|(other, entry)| *other != key && entry.job_id.as_deref() == Some(id))
            .map(|(other, _)| other.clone());
        if let (None, Some(entry)) = (&other, entries.get_mut(key)) {
            entry.job_id = Some(id.into());
        }
        other
    }

    /// Jobs by reason and state, and how many wait for their reconcile.
    pub fn census(&self) -> (HashMap<(Reason, Option<JobState>), i64>, usize) {
        let (entries, mut counts) = (self.entries.lock(), HashMap::new());
        entries
            .values()
            .filter_map(|entry| entry.standing.clone())
            .for_each(|standing| *counts.entry(standing).or_default() += 1);
        (
            counts,
            entries.values().filter(|entry| !matches!(entry.due, Due::No)).count(),
        )
    }

    fn lane(&self, context: &Context, key: &Key) -> Arc<Semaphore> {
        let project = self
            .entries
            .lock()
            .get(key)
            .and_then(|entry| entry.project.as_deref().map(str::to_owned));
        let (name, width) = match context.config.dry_run {
            true => (String::new(), DRY_RUN_WIDTH),
            false => (project.unwrap_or_else(|| format!("/{}", key.namespace)), LANE_WIDTH),
        };
        self.lanes
            .lock()
            .entry(name)
            .or_insert_with(|| Arc::new(Semaphore::new(width)))
            .clone()
    }

    /// The object, if its latest event is still worth using.
    fn take(&self, key: &Key) -> Option<Object> {
        match std::mem::take(&mut self.entries.lock().get_mut(key)?.due) {
            Due::Changed(object) => Some(object),
            Due::No | Due::Poked => None,
        }
    }

    fn note(&self, key: &Key, object: &Object, plans: &Plans) {
        if let Some(entry) = self.entries.lock().get_mut(key) {
            (entry.version, entry.job_id) = (object.version(), plans.job_id.as_deref().map(Into::into));
            entry.standing.clone_from(&plans.standing);
        }
    }

    /// Whether there is news. If not, and `may_end`, the task is taken off its entry.
    fn is_due(&self, key: &Key, may_end: bool) -> bool {
        let mut entries = self.entries.lock();
        let Some(entry) = entries.get_mut(key) else {
            return false;
        };
        if matches!(&entry.due, Due::Changed(object) if entry.has_seen(object)) {
            entry.due = Due::No;
        }
        let is_due = !matches!(entry.due, Due::No);
        entry.task.take_if(|_| may_end && !is_due);
        is_due
    }
}

/// One object's task: reconciles it, waits for a reason to do so again, and ends when there can be none but an event.
async fn tend(context: Arc<Context>, key: Key, notify: Arc<Notify>) {
    let (scheduler, poll) = (&context.scheduler, context.config.poll_interval);
    let longest = poll.saturating_mul(12).min(Duration::from_mins(5));
    let backoff = ExponentialBuilder::new()
        .with_min_delay(poll / 10)
        .with_max_delay(longest)
        .without_max_times()
        .with_jitter();
    let (mut waits, mut plans) = (backoff.build(), Plans::default());
    loop {
        let has_failed = {
            let _lane = scheduler.lane(&context, &key).acquire_owned().await;
            let _turn = context.turns.acquire().await;
            // Boxed, so that a waiting task is small.
            let span = tracing::info_span!("reconcile", namespace = key.namespace, name = key.name);
            match Box::pin(turn(&context, &key, &mut plans).instrument(span)).await {
                Some(has_failed) => has_failed,
                None => return,
            }
        };
        if has_failed {
            plans.wait = plans.wait.max(waits.next());
        } else {
            waits = backoff.build();
        }
        if scheduler.is_due(&key, plans.is_idle()) {
            continue;
        } else if plans.is_idle() {
            return;
        }
        let news = async {
            while !scheduler.is_due(&key, false) {
                notify.notified().await
            }
        };
        wait(&context, &mut plans, news.boxed()).await;
    }
}

/// Returns whether to back off, or `None` if the object is gone.
async fn turn(context: &Context, key: &Key, plans: &mut Plans) -> Option<bool> {
    let scheduler = &context.scheduler;
    let read = match scheduler.take(key) {
        Some(object) => Ok(Some(object)),
        None => context.cluster.get(key).await,
    };
    let started = std::time::Instant::now();
    let result = match read {
        Ok(Some(mut object)) => reconcile(context, &mut object, plans)
            .await
            .map(|()| scheduler.note(key, &object, plans)),
        Ok(None) => {
            let mut entries = scheduler.entries.lock();
            // Unless a new object of that name has come meanwhile.
            if entries.get(key).is_some_and(|entry| !matches!(entry.due, Due::No)) {
                return Some(false);
            }
            entries.remove(key);
            return None;
        }
        Err(error) => Err(error),
    };
    context.metrics.count_reconcile(&result, started.elapsed());
    match &result {
        Err(error) if error.is_stale() => tracing::debug!(%error, "will try again"),
        Err(error) => tracing::warn!(%error, "cannot reconcile"),
        Ok(()) => {}
    }
    plans.wait.take_if(|_| result.is_err());
    Some(result.is_err() || plans.backs_off)
}

async fn wait<'a>(context: &'a Context, plans: &'a mut Plans, news: BoxFuture<'a, ()>) {
    let mut reasons = vec![news];
    reasons.extend(plans.wait.map(|wait| tokio::time::sleep(wait).boxed()));
    reasons.extend(
        plans
            .polls
            .iter_mut()
            .map(|(subscription, id, state)| subscription.news(id, state).boxed()),
    );
    if let Some(wanted) = plans.wants_permit.take() {
        let permit = &mut plans.permit;
        reasons.push(Box::pin(async move {
            context.limits.take(&wanted).await;
            *permit = Some(wanted);
        }));
    }
    select_all(reasons).await;
}
