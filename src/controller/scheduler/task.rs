//! One object's task: it reconciles the object, waits for a reason to do so again, and ends when there can be none but
//! an event.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use futures::FutureExt;
use futures::future::{BoxFuture, select_all};
use tokio::sync::Notify;
use tracing::Instrument;

use super::Worker;
use crate::controller::cluster::{PRIORITY, Priority};
use crate::controller::object::Key;
use crate::controller::plans::Plans;
use crate::panics;

/// How one turn went.
enum Turn {
    Fine,
    Trouble,
    /// The API server cannot be reached.
    Outage,
    ObjectIsGone,
}

pub async fn tend(worker: Arc<impl Worker>, key: Arc<Key>, notify: Arc<Notify>) {
    let scheduler = worker.scheduler();
    let (mut waits, mut plans) = (growing_waits(scheduler.poll), Plans::default());
    loop {
        // Boxed, so that a waiting task is small.
        let turn = Box::pin(queue_and_take_turn(&*worker, &key, &notify, &mut plans)).await;
        match turn {
            Some(Turn::ObjectIsGone) => return,
            Some(Turn::Fine) => waits = growing_waits(scheduler.poll),
            Some(Turn::Trouble) | None => plans.wait = plans.wait.max(waits.next()),
            // These waits do not grow, or work would go on long after the API server is back.
            Some(Turn::Outage) => plans.wait = Some(scheduler.poll.mul_f32(0.5 + fastrand::f32() / 2.0)),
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
        wait(&*worker, &mut plans, news.boxed()).await;
    }
}

/// `None` if the reconcile panicked.
async fn queue_and_take_turn(worker: &impl Worker, key: &Key, notify: &Notify, plans: &mut Plans) -> Option<Turn> {
    let scheduler = worker.scheduler();
    let queue = |priority| async move {
        let lane = scheduler.lane(key, priority).acquire_owned().await;
        (priority, lane, scheduler.turns[priority as usize].acquire().await)
    };
    // An edit can come while the object waits in another queue.
    let edited = async {
        while scheduler.priority(key) != Priority::Edit {
            notify.notified().await;
        }
    };
    let admitted = tokio::select! {
        biased;
        () = edited => None,
        admitted = queue(scheduler.priority(key)) => Some(admitted),
    };
    let (priority, _lane, _turn) = match admitted {
        Some(admitted) => admitted,
        None => queue(Priority::Edit).await,
    };
    let span = tracing::info_span!("reconcile", namespace = key.namespace, name = key.name);
    // Boxed again, as thousands may wait in the queue.
    let turn = Box::pin(PRIORITY.scope(priority, take_turn(worker, key, plans)));
    panics::caught("reconcile", turn).instrument(span).await
}

pub fn growing_waits(poll: Duration) -> ExponentialBackoff {
    let longest = poll.saturating_mul(12).min(Duration::from_mins(5));
    ExponentialBuilder::new()
        .with_min_delay(poll / 10)
        .with_max_delay(longest)
        .without_max_times()
        .with_jitter()
        .build()
}

async fn take_turn(worker: &impl Worker, key: &Key, plans: &mut Plans) -> Turn {
    let scheduler = worker.scheduler();
    let read = match scheduler.take(key) {
        Some(object) => Ok(Some(object)),
        None => worker.read(key).await,
    };
    let result = match read {
        Ok(Some(mut object)) => worker
            .reconcile(&mut object, plans)
            .await
            .map(|()| scheduler.note(key, &object, plans)),
        Ok(None) if scheduler.forget_unless_due(key) => return Turn::ObjectIsGone,
        Ok(None) => return Turn::Fine,
        Err(error) => Err(error),
    };
    let Err(error) = result else {
        return if plans.backs_off { Turn::Trouble } else { Turn::Fine };
    };
    if error.is_stale() {
        tracing::debug!(%error, "will try again");
    } else {
        tracing::warn!(%error, "cannot reconcile");
    }
    plans.wait = None;
    if error.is_outage() { Turn::Outage } else { Turn::Trouble }
}

async fn wait<'a>(worker: &'a impl Worker, plans: &'a mut Plans, news: BoxFuture<'a, ()>) {
    let mut reasons = vec![news];
    reasons.extend(plans.wait.map(|wait| tokio::time::sleep(wait).boxed()));
    reasons.extend(
        plans
            .polls
            .iter_mut()
            .map(|(subscription, id, state)| subscription.news(id, state).boxed()),
    );
    reasons.extend(
        plans
            .watches
            .iter_mut()
            .map(|(watch, known)| watch.news(*known).boxed()),
    );
    if let Some(wanted) = plans.wants_permit.take() {
        let permit = &mut plans.permit;
        reasons.push(Box::pin(async move {
            worker.await_permit(&wanted).await;
            *permit = Some(wanted);
        }));
    }
    select_all(reasons).await;
}
