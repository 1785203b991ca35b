//! Leader election with a Lease.

use std::convert::Infallible;
use std::sync::atomic::Ordering;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;
use kube_lease_manager::{LeaseManager, LeaseManagerBuilder};
use tokio::sync::{OnceCell, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{Config, Context};

pub struct Leadership {
    pub identity: String,
    is_elected: bool,
    /// Until when no other replica can take the Lease, by the last reading of it.
    held_until: watch::Sender<Instant>,
    manager: OnceCell<LeaseManager>,
}

impl Leadership {
    pub fn new(config: &Config) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_default();
        let identity = format!("{}_{:08x}", crate::text::cut(&host, 100), fastrand::u32(..));
        Self {
            identity,
            is_elected: config.leader_elect,
            held_until: watch::Sender::new(Instant::now()),
            manager: OnceCell::new(),
        }
    }

    pub fn is_held(&self) -> bool {
        !self.is_elected || *self.held_until.borrow() > Instant::now()
    }

    pub async fn until(&self, is_held: bool) {
        let mut readings = self.held_until.subscribe();
        while self.is_held() != is_held {
            let expiry = *readings.borrow_and_update();
            if expiry > Instant::now() {
                timeout_at(expiry, readings.changed()).await.ok();
            } else if self.is_held() != is_held {
                readings.changed().await.ok();
            }
        }
    }

    pub async fn campaign(&self, context: &Context) -> Infallible {
        if !self.is_elected {
            return std::future::pending().await;
        }
        tokio::join!(self.renew(context), self.verify(context)).0
    }

    async fn renew(&self, context: &Context) -> Infallible {
        let (config, client) = (&context.config, &context.cluster.client);
        let build = || {
            let builder =
                LeaseManagerBuilder::new(client.clone(), &config.lease_name).with_namespace(client.default_namespace());
            builder
                .with_identity(&self.identity)
                .with_duration(config.lease_seconds)
                .with_grace(config.lease_seconds * 2 / 3)
                .build()
        };
        loop {
            // The deadline frees a call that hangs; starting over is harmless.
            let step = async { self.manager.get_or_try_init(build).await?.changed().await };
            match timeout(Duration::from_secs(config.lease_seconds * 4), step).await {
                Ok(Ok(is_leader)) => tracing::info!(is_leader, "the lease changed hands"),
                Ok(Err(error)) => {
                    tracing::warn!(%error, "cannot take or renew the lease");
                    sleep(Duration::from_secs(1)).await;
                }
                Err(_) => {}
            }
        }
    }

    /// The library goes on believing that it leads while it cannot reach the API server. So the right to act comes
    /// from reading the Lease, and runs out by itself.
    async fn verify(&self, context: &Context) -> Infallible {
        let leases: Api<Lease> = Api::default_namespaced(context.cluster.client.clone());
        let term = Duration::from_secs(context.config.lease_seconds);
        loop {
            let (asked, clock) = (Instant::now(), jiff::Timestamp::now());
            if let Ok(Ok(Lease { spec: Some(lease), .. })) =
                timeout(term / 3, leases.get(&context.config.lease_name)).await
            {
                let is_ours = lease.holder_identity.as_ref() == Some(&self.identity);
                let age = lease.renew_time.filter(|_| is_ours).map_or(term, |renewed| {
                    clock.duration_since(renewed.0).try_into().unwrap_or_default()
                });
                self.held_until
                    .send_replace(asked + (term * 9 / 10).saturating_sub(age));
                // A replica that stands by is ready, or a rolling update would never end.
                context
                    .is_ready
                    .fetch_or(!is_ours && lease.holder_identity.is_some(), Ordering::Relaxed);
            }
            sleep(term / 10).await;
        }
    }

    /// Lets another replica take over without waiting out the term.
    pub async fn resign(&self) {
        if let Some(manager) = self.manager.get() {
            timeout(Duration::from_secs(3), manager.release()).await.ok();
        }
    }
}
