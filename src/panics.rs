//! What happens when a background task panics: it is logged and counted, and its caller starts it again.

use std::panic::AssertUnwindSafe;
use std::sync::LazyLock;

use futures::FutureExt;
use prometheus_client::metrics::counter::Counter;

pub static COUNT: LazyLock<Counter> = LazyLock::new(Counter::default);

/// `None` if the work panicked. Whatever it shares is behind locks that do not poison, or is read afresh next time.
pub async fn caught<T>(task: &str, work: impl Future<Output = T>) -> Option<T> {
    let result = AssertUnwindSafe(work).catch_unwind().await;
    if result.is_err() {
        tracing::error!(task, "a task panicked, and will be started again");
        COUNT.inc();
    }
    result.ok()
}
