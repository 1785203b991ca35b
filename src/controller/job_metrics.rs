//! The series of each job. They are worked out at each scrape, so they go when the object goes.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;

use super::object::Key;
use super::plans::{Figures, Standing};
use crate::api::{Metric, Reason};

/// A copy of what one scrape needs, side by side in memory.
///
/// A scrape goes through the jobs once for each metric. The scheduler's own texts are scattered over the heap, and with
/// thousands of jobs it would spend half of its time waiting for them to load.
#[derive(Debug, Default)]
pub struct JobMetrics {
    texts: String,
    jobs: Vec<Job>,
    /// By job id, in the order of [`Metric::ALL`].
    readings: HashMap<String, [Option<f32>; 3]>,
}

/// Each range is a part of `texts`.
#[derive(Debug)]
struct Job {
    namespace: Range<u32>,
    name: Range<u32>,
    project: Range<u32>,
    region: Range<u32>,
    id: Range<u32>,
    schedule: Range<u32>,
    state: &'static str,
    reason: Reason,
    figures: Figures,
}

impl JobMetrics {
    pub fn new(readings: HashMap<String, [Option<f32>; 3]>) -> Self {
        Self {
            readings,
            ..Self::default()
        }
    }

    pub fn add(&mut self, key: &Key, standing: &Standing) {
        let mut copy = |text: &str| {
            let start = self.texts.len() as u32;
            self.texts += text;
            start..self.texts.len() as u32
        };
        self.jobs.push(Job {
            namespace: copy(&key.namespace),
            name: copy(&key.name),
            project: copy(&standing.project),
            region: copy(&standing.region),
            id: copy(&standing.job_id),
            schedule: copy(&standing.schedule),
            state: standing.state_label(),
            reason: standing.reason,
            figures: standing.figures,
        });
    }

    fn text(&self, part: &Range<u32>) -> &str {
        &self.texts[part.start as usize..part.end as usize]
    }

    fn gauge(
        &self,
        encoder: &mut DescriptorEncoder,
        name: &str,
        help: &str,
        value: impl Fn(&Job) -> Option<f64>,
    ) -> fmt::Result {
        let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
        for (job, value) in self.jobs.iter().filter_map(|job| Some((job, value(job)?))) {
            family
                .encode_family(&[("namespace", self.text(&job.namespace)), ("name", self.text(&job.name))])?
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
        for job in &self.jobs {
            let labels = [
                ("namespace", self.text(&job.namespace)),
                ("name", self.text(&job.name)),
                ("project", self.text(&job.project)),
                ("region", self.text(&job.region)),
                ("job_id", self.text(&job.id)),
                ("state", job.state),
                ("reason", job.reason.as_str()),
                ("schedule", self.text(&job.schedule)),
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
            Some(job.figures.is_running.into())
        })?;
        self.gauge(encoder, "job_healthy", "1 or 0 as Healthy is True or False", |job| {
            job.figures.is_healthy.map(f64::from)
        })?;
        self.gauge(encoder, "job_restarts", "Restarts in a row", |job| {
            Some(job.figures.restarts.into())
        })?;
        self.gauge(
            encoder,
            "job_last_success_timestamp_seconds",
            "When a job was last done",
            |job| Some(job.figures.last_success?.as_second() as f64),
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
                self.readings.get(self.text(&job.id))?[index].map(f64::from)
            })?;
        }
        Ok(())
    }
}
