//! A model of Dataflow and of launcher pods, which knows the truth about every job.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use jiff::Timestamp;

use super::world::Spec;
use crate::api::JobState::{self, *};
use crate::api::{Intent, JobType, Place, Purpose, StopMode};
use crate::lifecycle::{Launcher, Phase};
use crate::wire::{self, Bounds, CallError};

pub const MOST_LIST_LAG: Duration = Duration::from_secs(40);

#[derive(Clone, Debug)]
pub struct Job {
    pub id: String,
    pub name: String,
    /// What it was launched from; `None` for someone else's job.
    pub spec: Option<Spec>,
    pub purpose: Purpose,
    pub labels: BTreeMap<String, String>,
    pub state: JobState,
    pub has_graph: bool,
    pub bounds: Bounds,
    pub replaces: Option<usize>,
    pub replaced_by: Option<usize>,
    pub created: Timestamp,
    pub listed: Timestamp,
}

/// A launch on its way to Dataflow.
#[derive(Clone, Debug)]
pub struct Submission {
    pub name: String,
    pub spec: Option<Spec>,
    pub purpose: Purpose,
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
pub struct Pod {
    pub launcher: Launcher,
    pub spec: Spec,
    /// Until it is sent. A Direct run has none.
    pub submission: Option<Submission>,
}

#[derive(Default)]
pub struct Cloud {
    pub is_streaming: bool,
    pub jobs: Vec<Job>,
    pub pods: Vec<Pod>,
    pub has_seen_failure: bool,
    /// The code of the latest Direct run to succeed, even as its pod was being removed.
    pub direct_success: Option<u8>,
    /// Other people's failed jobs that were taken for a launch in doubt, which nothing tells them from.
    pub mistaken: BTreeSet<String>,
}

pub fn error(code: u16, message: &str) -> CallError {
    CallError::from_reply(code, &serde_json::json!({"error": {"message": message}}).to_string())
}

impl Job {
    pub fn is_active(&self) -> bool {
        !self.state.is_terminal()
    }
}

impl Cloud {
    pub fn ours(&self) -> impl DoubleEndedIterator<Item = &Job> {
        self.jobs.iter().filter(|job| job.spec.is_some())
    }

    pub fn live_pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods.iter().filter(|pod| pod.launcher.can_submit())
    }

    fn shown(&self, job: &Job, with_labels: bool) -> wire::Job {
        wire::Job {
            id: job.id.clone(),
            name: job.name.clone(),
            state: job.state.clone(),
            job_type: job.has_graph.then_some(if self.is_streaming {
                JobType::Streaming
            } else {
                JobType::Batch
            }),
            labels: if with_labels && job.has_graph {
                job.labels.clone()
            } else {
                BTreeMap::new()
            },
            create_time: Some(job.created),
            current_state_time: None,
            replace_job_id: job.replaces.map(|index| self.jobs[index].id.clone()),
            replaced_by_job_id: job.replaced_by.map(|index| self.jobs[index].id.clone()),
            bounds: job.bounds.clone(),
        }
    }

    pub fn find(&self, id: &str) -> Result<usize, CallError> {
        self.jobs
            .iter()
            .position(|job| job.id == id)
            .ok_or_else(|| error(404, "could not be found"))
    }

    pub fn get(&self, id: &str) -> Result<wire::Job, CallError> {
        Ok(self.shown(&self.jobs[self.find(id)?], true))
    }

    pub fn namesakes(&self, place: &Place, now: Timestamp) -> Vec<wire::Job> {
        self.jobs
            .iter()
            .rev()
            .filter(|job| job.name == place.name && job.listed <= now)
            .map(|job| self.shown(job, false))
            .collect()
    }

    pub fn poll(&self, now: Timestamp) -> BTreeMap<String, JobState> {
        self.jobs
            .iter()
            .filter(|job| job.is_active() && job.listed <= now)
            .map(|job| (job.id.clone(), job.state.clone()))
            .collect()
    }

    /// An inner error is Dataflow's refusal. An outer one is a broken promise.
    pub fn submit(
        &mut self,
        submission: Submission,
        now: Timestamp,
        lag: Duration,
    ) -> Result<Result<String, CallError>, String> {
        let Submission {
            name,
            spec,
            purpose,
            labels,
        } = submission;
        let mut namesakes = self
            .jobs
            .iter()
            .enumerate()
            .filter(|(_, job)| job.name == name && job.is_active());
        let replaces = match (
            purpose,
            namesakes
                .clone()
                .find(|(_, job)| matches!(job.state, Running | Draining)),
        ) {
            (Purpose::Launch, _) if namesakes.next().is_some() => {
                return Ok(Err(error(409, "There is already an active job")));
            }
            (Purpose::Launch, _) => None,
            (_, None) => return Ok(Err(error(404, "no job in RUNNING OR DRAINING state"))),
            (_, Some((_, old))) if old.spec.is_none() => return Err(format!("updated the foreign job {}", old.id)),
            (_, Some((index, _))) => Some(index),
        };
        if let Some(spec) = spec {
            let rivals = self
                .ours()
                .filter(|job| job.is_active() && job.purpose != Purpose::Check);
            if rivals.count() > usize::from(replaces.is_some()) {
                return Err("duplicate: launched beside an active job".to_owned());
            }
            let last = self
                .jobs
                .iter()
                .rfind(|job| job.spec.is_some() || self.mistaken.contains(&job.id));
            if last.is_some_and(|last| {
                last.state == Done && !self.is_streaming && last.spec.is_some_and(|old| old.code == spec.code)
            }) {
                return Err("duplicate: ran a finished batch job again".to_owned());
            }
        }
        let id = format!("job-{}", self.jobs.len());
        let (state, has_graph, bounds, replaced_by) = (Queued, false, Bounds::default(), None);
        // The order of launches shows in their times, as it does at Google.
        let created = now + Duration::from_micros(self.jobs.len() as u64);
        self.jobs.push(Job {
            id: id.clone(),
            name,
            spec,
            purpose,
            labels,
            state,
            has_graph,
            bounds,
            replaces,
            replaced_by,
            created,
            listed: now + lag,
        });
        Ok(Ok(id))
    }

    pub fn stop(&mut self, index: usize, mode: StopMode) -> Result<(), CallError> {
        let job = &mut self.jobs[index];
        job.state = match (mode, &job.state) {
            (StopMode::Drain, _) if !self.is_streaming => return Err(error(400, "not a streaming workflow")),
            _ if !job.is_active() => return Err(error(400, "Job has terminated")),
            (_, Pending) | (StopMode::Drain, Queued | Cancelling) => return Err(error(400, "not yet ready")),
            (_, Queued) => Cancelled,
            (StopMode::Drain, _) => Draining,
            (StopMode::Cancel, _) => Cancelling,
        };
        Ok(())
    }

    pub fn create_pod(
        &mut self,
        intent: &Intent,
        spec: Spec,
        submission: Option<Submission>,
    ) -> Result<Result<(), CallError>, String> {
        let name = format!("launcher-{}", intent.attempt.number);
        if self.pods.iter().any(|pod| pod.launcher.name == name) {
            return Err(format!("duplicate: a second {name}"));
        } else if self
            .live_pods()
            .any(|pod| pod.submission.is_some() || pod.spec.is_direct())
        {
            return Err("duplicate: a launcher beside one that can still submit".to_owned());
        }
        let launcher = Launcher {
            name,
            intent: Some(intent.clone()),
            phase: Phase::Waiting("pending".to_owned()),
        };
        self.pods.push(Pod {
            launcher,
            spec,
            submission,
        });
        Ok(Ok(()))
    }

    /// Moves some jobs and pods on. `trouble` is the chance that one fails instead.
    pub fn advance(&mut self, rng: &mut Rng, now: Timestamp, trouble: f32) -> Result<(), String> {
        for index in 0..self.jobs.len() {
            if self.jobs[index].is_active() && rng.bool() {
                self.advance_job(index, rng.f32() < trouble);
            }
        }
        for index in 0..self.pods.len() {
            let (pod, fails) = (&mut self.pods[index], rng.f32() < trouble);
            self.has_seen_failure |= fails;
            match (&pod.launcher.phase, pod.submission.is_some()) {
                _ if rng.bool() => {}
                (Phase::Waiting(_) | Phase::Running, _) if fails => {
                    pod.launcher.phase = Phase::Failed("exit code 1".to_owned())
                }
                (Phase::Waiting(_), _) => pod.launcher.phase = Phase::Running,
                (Phase::Running, true) => {
                    let submission = pod.submission.take().unwrap();
                    if self
                        .submit(submission, now, MOST_LIST_LAG.mul_f32(rng.f32() * trouble.ceil()))?
                        .is_err()
                    {
                        self.pods[index].launcher.phase = Phase::Failed("exit code 1".to_owned());
                        self.has_seen_failure = true;
                    }
                }
                // Some programs block for as long as their job runs, and a streaming Direct run never ends.
                (Phase::Running, false) if self.is_streaming && (pod.spec.is_direct() || pod.spec.code % 2 == 0) => {}
                (Phase::Running, false) => {
                    (pod.launcher.phase, self.direct_success) = (Phase::Succeeded, Some(pod.spec.code));
                }
                _ => {}
            }
        }
        self.pods.retain(|pod| pod.launcher.intent.is_some() || rng.bool());
        Ok(())
    }

    fn advance_job(&mut self, index: usize, fails: bool) {
        let old = self.jobs[index]
            .replaces
            .map(|old| (old, matches!(self.jobs[old].state, Running | Draining)));
        let next = match (&self.jobs[index].state, old) {
            (Queued | Pending | Running, _) if fails => Failed,
            (Queued, _) => Pending,
            (Pending, Some((_, false))) => Failed,
            (Pending, Some(_)) if self.jobs[index].purpose == Purpose::Check => Done,
            (Pending, Some((old, true))) => {
                (self.jobs[old].state, self.jobs[old].replaced_by) = (Updated, Some(index));
                self.jobs[index].bounds = self.jobs[old].bounds.clone();
                Running
            }
            (Running, _) if !self.is_streaming => Done,
            (Pending | Running, _) => Running,
            (Draining, _) => Drained,
            _ => Cancelled,
        };
        self.has_seen_failure |= next == Failed;
        self.jobs[index].has_graph |= next == Pending;
        self.jobs[index].state = next;
    }
}
