//! The two commands that keep running.

use std::io::IsTerminal;
use std::net::SocketAddr;

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::Output;
use crate::{controller, emulator};

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    config: controller::Config,
    #[command(flatten)]
    logs: Logs,
}

#[derive(clap::Args)]
pub struct EmulatorArgs {
    /// Where to serve. The emulator checks no credentials
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8085")]
    listen: SocketAddr,
    #[command(flatten)]
    settings: emulator::Settings,
    #[command(flatten)]
    logs: Logs,
}

#[derive(clap::Args)]
struct Logs {
    /// error, warn, info, debug or trace
    #[arg(
        long,
        env = "DATAFLOW_OPERATOR_LOG_LEVEL",
        value_name = "LEVEL",
        default_value = "info"
    )]
    log_level: LevelFilter,
    /// How log lines are written
    #[arg(
        long,
        env = "DATAFLOW_OPERATOR_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "json"
    )]
    log_format: LogFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Json,
    Text,
}

impl Logs {
    fn start(&self) {
        // Libraries stay at errors: at other levels they may log a body, and a body may be a Secret.
        let filter = Targets::new()
            .with_default(self.log_level.min(LevelFilter::ERROR))
            .with_target(env!("CARGO_CRATE_NAME"), self.log_level);
        let filter = filter.with_target("kube_client", LevelFilter::OFF);
        let lines = tracing_subscriber::fmt::layer()
            .with_writer(std::io::stderr)
            .with_target(false);
        let lines = match self.log_format {
            LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
            LogFormat::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
        };
        tracing_subscriber::registry().with(lines.with_filter(filter)).init();
    }
}

/// One thread does, since the API server is the limit. More would only take memory and CPU.
fn serve<F: Future<Output = anyhow::Result<()>>>(
    logs: &Logs,
    work: impl FnOnce(futures::future::BoxFuture<'static, ()>) -> F,
) -> anyhow::Result<Output> {
    logs.start();
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(async {
            let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
            work(Box::pin(async move {
                drop(futures::future::select(Box::pin(terminate.recv()), Box::pin(interrupt.recv())).await)
            }))
            .await
        })?;
    Ok(Output::default())
}

pub fn run(args: RunArgs) -> anyhow::Result<Output> {
    serve(&args.logs, |shutdown| controller::run(args.config, shutdown))
}

pub fn emulator(args: EmulatorArgs) -> anyhow::Result<Output> {
    serve(&args.logs, async |shutdown| {
        let listener = tokio::net::TcpListener::bind(args.listen)
            .await
            .with_context(|| format!("cannot listen on {}", args.listen))?;
        tracing::info!(listen = %listener.local_addr()?, "started");
        tokio::select! {
            served = axum::serve(listener, emulator::router(args.settings)) => Ok(served?),
            () = shutdown => Ok(()),
        }
    })
}
