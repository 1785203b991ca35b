//! Watches the cluster, carries out the lifecycle's steps, and reports on them.

mod cluster;
mod config;
mod events;
mod facts;
mod launchers;
mod leader;
mod metrics;
mod object;
mod plans;
mod reconcile;
mod scheduler;
mod secrets;
mod status_writer;
mod teams;
mod watch;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context as _;
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::routing::get;
pub use config::Config;
use scheduler::RECONCILES_AT_ONCE;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use crate::dataflow::{Client, Credentials, Limits, Poller};

/// How long a shutdown waits for calls under way, so that their replies are recorded.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(20);

/// What every reconcile shares.
struct Context {
    config: Config,
    cluster: cluster::Cluster,
    dataflow: Arc<Client>,
    poller: Arc<Poller>,
    limits: Limits,
    teams: teams::Teams,
    scheduler: scheduler::Scheduler,
    leadership: leader::Leadership,
    metrics: metrics::Metrics,
    /// Each reconcile takes one, and a shutdown takes them all.
    turns: Semaphore,
    is_ready: AtomicBool,
}

pub async fn run(config: Config, shutdown: impl Future<Output = ()>) -> anyhow::Result<()> {
    anyhow::ensure!(
        config.dry_run || config.installation_id.is_some(),
        "--installation-id is required except with --dry-run: it marks this cluster's jobs, so that no other cluster stops them"
    );
    let listener = TcpListener::bind(config.listen)
        .await
        .with_context(|| format!("cannot listen on {}", config.listen))?;
    let cluster = cluster::Cluster::connect()
        .await
        .context("cannot find a cluster: set KUBECONFIG, or run in a pod")?;
    let credentials = if config.anonymous {
        Credentials::anonymous()
    } else {
        Credentials::application_default(&config.iam_endpoint)
    };
    let dataflow = Arc::new(Client::new(&config.dataflow_endpoint, credentials)?);
    let context = Arc::new(Context {
        poller: Poller::new(dataflow.clone(), config.poll_interval),
        limits: Limits::new(config.calls_per_minute),
        metrics: metrics::Metrics::new(&dataflow),
        leadership: leader::Leadership::new(&config),
        teams: Default::default(),
        scheduler: Default::default(),
        turns: Semaphore::new(RECONCILES_AT_ONCE as usize),
        is_ready: AtomicBool::new(false),
        config,
        cluster,
        dataflow,
    });
    tracing::info!(listen = %listener.local_addr()?, dry_run = context.config.dry_run, version = env!("CARGO_PKG_VERSION"), "started");

    let finish = async {
        shutdown.await;
        tracing::info!("shutting down");
        tokio::time::timeout(SHUTDOWN_GRACE, context.turns.acquire_many(RECONCILES_AT_ONCE)).await
    };
    let closed = tokio::select! {
        closed = finish => closed,
        served = axum::serve(listener, probes(context.clone())) => return Ok(served?),
        never = context.leadership.campaign(&context) => match never {},
        never = lead(&context) => match never {},
    };
    context.scheduler.clear();
    drop(closed);
    context.leadership.resign().await;
    Ok(())
}

/// A replica that loses the Lease drops all its work at once, and stands by.
async fn lead(context: &Arc<Context>) -> std::convert::Infallible {
    loop {
        context.leadership.until(true).await;
        tokio::select! {
            () = watch::everything(context) => {}
            () = context.leadership.until(false) => tracing::warn!("lost the lease; standing by"),
        }
        context.scheduler.clear();
    }
}

fn probes(context: Arc<Context>) -> Router {
    let ready = async |State(context): State<Arc<Context>>| match context.is_ready.load(Ordering::Relaxed) {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "the cluster has not been read yet\n"),
    };
    let metrics = async |State(context): State<Arc<Context>>| {
        (
            [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
            context.metrics.scrape(&context),
        )
    };
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .with_state(context)
}
