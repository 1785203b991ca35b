//! The series of each job. They are worked out at each scrape, so they go when the object goes.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;

use super::standing::{Figures, Label, Standing};
use crate::api::Metric;

/// A scrape goes through the jobs once for each metric, so it first copies them into one stretch of memory.
#[derive(Debug)]
pub struct JobMetrics {
    labels: String,
    jobs: Vec<Job>,
    /// By job id, in the order of [`Metric::ALL`].
    readings: HashMap<String, [Option<f32>; 3]>,
}

#[derive(Debug)]
struct Job {
    labels_start: usize,
    figures: Figures,
}

impl JobMetrics {
    pub fn new(standings: &[Arc<Standing>], readings: HashMap<String, [Option<f32>; 3]>) -> Self {
        let mut labels = String::with_capacity(standings.iter().map(|standing| standing.labels.len()).sum());
        let copy = |standing: &Arc<Standing>| {
            let labels_start = labels.len();
            labels += &standing.labels;
            Job {
                labels_start,
                figures: standing.figures,
            }
        };
        let jobs = standings.iter().map(copy).collect();
        Self { labels, jobs, readings }
    }

    fn label(&self, job: &Job, label: Label) -> &str {
        job.figures.label(&self.labels[job.labels_start..], label)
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
                .encode_family(&[
                    ("namespace", self.label(job, Label::Namespace)),
                    ("name", self.label(job, Label::Name)),
                ])?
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
                ("namespace", self.label(job, Label::Namespace)),
                ("name", self.label(job, Label::Name)),
                ("project", self.label(job, Label::Project)),
                ("region", self.label(job, Label::Region)),
                ("job_id", self.label(job, Label::JobId)),
                ("state", job.figures.state),
                ("reason", job.figures.reason.as_str()),
                ("schedule", self.label(job, Label::Schedule)),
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
        self.gauge(encoder, "job_in_sync", "1 or 0 as InSync is True or False", |job| {
            job.figures.is_in_sync.map(f64::from)
        })?;
        self.gauge(
            encoder,
            "job_can_restart",
            "0 if a running job that is meant to be restarted could not be",
            |job| job.figures.can_restart.map(f64::from),
        )?;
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
                self.readings.get(self.label(job, Label::JobId))?[index].map(f64::from)
            })?;
        }
        Ok(())
    }
}
