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

/// For a library that is known to panic on some input. `None` if it did, and nothing is printed.
pub fn expected<T>(work: impl FnOnce() -> T) -> Option<T> {
    thread_local!(static IS_EXPECTED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    static QUIET_HOOK: std::sync::Once = std::sync::Once::new();
    QUIET_HOOK.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |info| {
            if !IS_EXPECTED.get() {
                report(info);
            }
        }));
    });
    IS_EXPECTED.set(true);
    let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    IS_EXPECTED.set(false);
    result.ok()
}
