//! One side of a plan: its objects, judged by its own policies and namespaces.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use crate::api::{DesiredState, HAND_OVER_ANNOTATION, Kind, PAUSED_ANNOTATION};
use crate::cli::input::{self, Claims, Cluster, ClusterArgs, Job};
use crate::cost::{Estimate, Prices};
use crate::lifecycle::{Handover, Inputs, ReadOnly, Side, Timing};
use crate::manifest;
use crate::rules::{Assessment, ScheduleSubject};

const TIMES_SHOWN: usize = 3;

/// By `namespace/name` and kind.
pub type Objects = BTreeMap<(String, &'static str), Object>;

pub struct Object {
    /// For a schedule, this is its next run.
    pub side: Side,
    pub schedule: Option<Schedule>,
    /// `None` if it runs no job. An error says why there is no estimate.
    pub cost: Option<Result<Estimate, &'static str>>,
}

pub struct Schedule {
    pub spec: Value,
    pub next_times: Vec<String>,
}

impl Object {
    pub fn spec(&self) -> &Value {
        self.schedule
            .as_ref()
            .map_or(&self.side.spec, |schedule| &schedule.spec)
    }
}

pub fn read(path: &PathBuf, args: &ClusterArgs, prices: &Prices, now: Timestamp) -> anyhow::Result<Objects> {
    let sources = input::read(std::slice::from_ref(path))?;
    let manifests = manifest::objects(&sources)?;
    let (cluster, mut claims, mut objects) = (Cluster::read(args, &manifests)?, Claims::default(), Objects::new());
    for job in cluster.jobs(&manifests) {
        let mut assessment = cluster.assess(&job);
        let duplicate = claims.add(&job, &assessment);
        assessment.findings.extend(duplicate);
        let runs = assessment.behaviour.desired_state == DesiredState::Running && !assessment.behaviour.dry_run;
        let estimate = || {
            prices.hourly(
                assessment.settings.as_ref().ok_or("its spec cannot be read")?,
                job.schedule.is_some(),
            )
        };
        let object = Object {
            side: side(&job, &assessment),
            schedule: job.schedule.as_ref().map(|schedule| Schedule {
                spec: job.manifest.json()["spec"].clone(),
                next_times: next_times(schedule, now),
            }),
            cost: runs.then(estimate),
        };
        let kind = if job.schedule.is_some() {
            Kind::Schedule
        } else {
            Kind::Job
        };
        anyhow::ensure!(
            objects.insert((job.object.clone(), kind.name()), object).is_none(),
            "{} is in {} twice; plan one cluster's manifests at a time",
            job.object,
            path.display()
        );
    }
    Ok(objects)
}

fn side(job: &Job, assessment: &Assessment) -> Side {
    let inputs = Inputs::new(
        &job.subject,
        assessment,
        None,
        Timing {
            poll: Duration::ZERO,
            grace: Duration::ZERO,
        },
    );
    let handover = Handover {
        own_name: job.object.clone(),
        from: job.former_owner(assessment),
        former_label: None,
        to: job.manifest.annotation(HAND_OVER_ANNOTATION).map(str::to_owned),
    };
    Side {
        inputs: Inputs {
            read_only: ReadOnly::of(&inputs.behaviour, job.manifest.annotation(PAUSED_ANNOTATION)),
            handover,
            ..inputs
        },
        spec: job.subject.json.clone(),
        faulty_fields: assessment.errors().map(|finding| finding.field.clone()).collect(),
    }
}

fn next_times(schedule: &ScheduleSubject, now: Timestamp) -> Vec<String> {
    let times = schedule
        .timetable
        .iter()
        .filter(|_| !schedule.spec.suspend)
        .flat_map(|timetable| timetable.after(now));
    times
        .take(TIMES_SHOWN)
        .map(|time| time.to_zoned(schedule.zone()).strftime("%FT%T%:z").to_string())
        .collect()
}
