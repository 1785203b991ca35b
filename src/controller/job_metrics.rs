//! The series of each job. They are worked out at each scrape, so they go when the object goes.

use std::collections::HashMap;
use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;

use super::plans::Standing;
use super::scheduler::Standings;
use crate::api::Metric;

#[derive(Debug)]
pub struct JobMetrics {
    pub jobs: Standings,
    /// By job id, in the order of [`Metric::ALL`].
    pub readings: HashMap<String, [Option<f32>; 3]>,
}

impl JobMetrics {
    fn gauge(
        &self,
        encoder: &mut DescriptorEncoder,
        name: &str,
        help: &str,
        value: impl Fn(&Standing) -> Option<f64>,
    ) -> fmt::Result {
        let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
        for (key, value) in self
            .jobs
            .iter()
            .filter_map(|(key, standing)| Some((key, value(standing)?)))
        {
            family
                .encode_family(&[("namespace", &key.namespace), ("name", &key.name)])?
                .encode_gauge(&value)?;
        }
        Ok(())
    }

    fn info(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let mut family = encoder.encode_descriptor(
            "job_info",
            "Each DataflowJob, with its current job and the reason on Ready",
            None,
            MetricType::Gauge,
        )?;
        for (key, job) in &self.jobs {
            let labels = [
                ("namespace", key.namespace.as_str()),
                ("name", &key.name),
                ("project", &job.project),
                ("region", &job.region),
                ("job_id", &job.job_id),
                ("state", job.state_label()),
                ("reason", job.reason.as_str()),
                ("schedule", &job.schedule),
            ];
            family.encode_family(&labels)?.encode_gauge(&1_i64)?;
        }
        Ok(())
    }
}

impl Collector for JobMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let encoder = &mut encoder;
        self.info(encoder)?;
        self.gauge(encoder, "job_running", "1 if a job has started and not ended", |job| {
            Some(job.is_running.into())
        })?;
        self.gauge(encoder, "job_healthy", "1 or 0 as Healthy is True or False", |job| {
            job.is_healthy.map(f64::from)
        })?;
        self.gauge(encoder, "job_restarts", "Restarts in a row", |job| {
            Some(job.restarts.into())
        })?;
        self.gauge(
            encoder,
            "job_last_success_timestamp_seconds",
            "When a job was last done",
            |job| Some(job.last_success?.as_second() as f64),
        )?;
        for (index, metric) in Metric::ALL.into_iter().enumerate() {
            let (name, help) = match metric {
                Metric::WatermarkAge => ("job_watermark_age_seconds", "The age of the data watermark"),
                Metric::SystemLag => (
                    "job_system_lag_seconds",
                    "The longest that an item has waited or been worked on",
                ),
                Metric::BacklogTime => (
                    "job_backlog_seconds",
                    "The time that the slowest stage needs for its backlog",
                ),
            };
            self.gauge(encoder, name, help, |job| {
                self.readings.get(&*job.job_id)?[index].map(f64::from)
            })?;
        }
        Ok(())
    }
}
