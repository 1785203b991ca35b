//! One object, and a controller that does what the real one does, but can be made to fail at every step.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use fastrand::Rng;
use jiff::Timestamp;
use serde_json::json;

use super::cloud::{Cloud, Job, MOST_LIST_LAG, Submission, error};
use super::{TIMING, desired};
use crate::api::*;
use crate::lifecycle::*;
use crate::wire::CallError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pipeline {
    Template,
    Program,
    Direct,
}

/// One number for each price that a change can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Spec {
    pub pipeline: Pipeline,
    pub is_streaming: bool,
    pub code: u8,
    pub workers: u8,
    pub network: u8,
    pub name: u8,
    pub strategy: u8,
    pub checks_graph: bool,
    pub is_invalid: bool,
}

impl Spec {
    pub fn new(pipeline: Pipeline, is_streaming: bool) -> Self {
        Self {
            pipeline,
            is_streaming,
            code: 0,
            workers: 0,
            network: 0,
            name: 0,
            strategy: 0,
            checks_graph: false,
            is_invalid: false,
        }
    }

    pub fn is_direct(&self) -> bool {
        self.pipeline == Pipeline::Direct
    }

    /// What a job keeps until it is replaced.
    pub fn content(&self) -> (u8, u8, u8) {
        (self.code, self.network * u8::from(!self.is_direct()), self.name)
    }

    fn desired(self) -> Desired {
        thread_local!(static KNOWN: RefCell<HashMap<Spec, Desired>> = RefCell::default());
        KNOWN.with_borrow_mut(|known| known.entry(self).or_insert_with(|| desired(self.json())).clone())
    }

    pub fn json(&self) -> serde_json::Value {
        let mut spec = json!({
            "jobName": format!("name-{}", self.name),
            "type": if self.is_streaming { "Streaming" } else { "Batch" },
            "parameters": {"code": self.code.to_string()},
            "experiments": if self.is_invalid { vec!["create_or_update_job"] } else { vec![] },
            "update": {"strategy": (["Update", "UpdateOrRecreate", "Recreate"][usize::from(self.strategy)]), "validateGraph": self.checks_graph && self.is_streaming},
            "pipeline": match self.pipeline {
                Pipeline::Template => json!({"flexTemplate": {"path": "gs://acme/orders.json"}}),
                _ => json!({"language": "Java", "program": {"image": "orders", "runner": if self.is_direct() { "Direct" } else { "Dataflow" }}}),
            },
        });
        if !self.is_direct() {
            (spec["project"], spec["streaming"]) = (json!("acme-prod"), json!({"engine": self.is_streaming}));
            (spec["scaling"], spec["network"]) = (
                json!({"maxWorkers": 5 + self.workers}),
                json!({"name": format!("net-{}", self.network)}),
            );
        }
        spec
    }
}

#[derive(Clone, Debug)]
pub struct Object {
    pub spec: Spec,
    pub is_stopped: bool,
    pub hold: Option<Hold>,
    pub is_deleting: bool,
    pub has_finalizer: bool,
    pub last_places: Vec<Place>,
    pub record: Record,
    pub uid: u32,
    pub version: u32,
}

/// A safeguard to take away, to show that the simulation notices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    ForgetIntent,
    SkipLook,
    IgnoreConflict,
}

pub struct World {
    pub rng: Rng,
    pub now: Timestamp,
    pub cloud: Cloud,
    pub object: Object,
    /// Earlier versions, for stale reads and old backups.
    pub past: Vec<Object>,
    /// The chance of a fault at each step.
    pub trouble: f32,
    pub is_down: bool,
    /// A job name whose list is denied.
    pub denied_name: Option<&'static str>,
    pub sabotage: Option<Sabotage>,
    /// A launch that outlived the call that sent it.
    pub in_flight: Option<Submission>,
    pub verdict: Option<Verdict>,
    pub actions: Vec<Action>,
    pub queries: usize,
    pub log: Vec<String>,
    polled: BTreeMap<String, JobState>,
    pub wake: Option<Timestamp>,
}

pub type Kept = Result<(), String>;

impl World {
    pub fn new(seed: u64, spec: Spec) -> Self {
        let (now, record) = (Timestamp::UNIX_EPOCH, Record::default());
        Self {
            rng: Rng::with_seed(seed),
            now,
            cloud: Cloud {
                is_streaming: spec.is_streaming,
                ..Cloud::default()
            },
            object: Object {
                spec,
                is_stopped: false,
                hold: None,
                is_deleting: false,
                has_finalizer: false,
                last_places: Vec::new(),
                record,
                uid: 0,
                version: 0,
            },
            past: Vec::new(),
            trouble: 0.0,
            is_down: false,
            denied_name: None,
            sabotage: None,
            in_flight: None,
            verdict: None,
            actions: Vec::new(),
            queries: 0,
            log: Vec::new(),
            polled: BTreeMap::new(),
            wake: Some(now),
        }
    }

    /// After a launch without trouble, with no action on record.
    pub fn settled(pipeline: Pipeline, is_streaming: bool) -> Self {
        let mut world = Self::new(1, Spec::new(pipeline, is_streaming));
        world.run_for(40).unwrap();
        assert_eq!(
            world.verdict.as_ref().unwrap().reason,
            if is_streaming {
                Reason::Running
            } else {
                Reason::Succeeded
            }
        );
        world.actions.clear();
        world
    }

    fn is_unlucky(&mut self) -> bool {
        self.rng.f32() < self.trouble
    }

    fn write(&mut self, change: impl FnOnce(&mut Object)) {
        self.past.push(self.object.clone());
        change(&mut self.object);
        self.object.version += 1;
    }

    /// A change by anyone but the controller.
    pub fn edit(&mut self, change: impl FnOnce(&mut Object)) {
        self.write(change);
        self.wake = Some(self.now);
    }

    pub fn is_gone(&self) -> bool {
        self.object.is_deleting && !self.object.has_finalizer
    }

    /// One poll interval passes.
    pub fn tick(&mut self) -> Kept {
        self.now += TIMING.poll;
        if let Some(submission) = self.in_flight.take() {
            self.cloud.submit(submission, self.now, MOST_LIST_LAG)?.ok();
        }
        self.cloud.advance(&mut self.rng, self.now, self.trouble / 3.0)?;
        self.poll();
        Ok(())
    }

    pub fn poll(&mut self) {
        self.polled = self.cloud.poll(self.now);
    }

    /// Reconciles only when the real scheduler would, so a missing timer shows as a job that never settles.
    pub fn run_for(&mut self, ticks: u32) -> Kept {
        for _ in 0..ticks {
            let has_news = self
                .object
                .record
                .active_runs()
                .any(|run| !run.is_direct() && self.polled.get(&run.id) != Some(&run.state));
            if has_news || self.wake.is_some_and(|wake| wake <= self.now) {
                self.reconcile()?;
            }
            self.tick()?;
        }
        Ok(())
    }

    fn answer(&mut self, query: &Query) -> Result<Answer, CallError> {
        self.queries += 1;
        if self.is_down || self.rng.f32() < self.trouble / 3.0 {
            let code = self.rng.choice([403, 404, 429, 503]).unwrap();
            return Err(error(if self.is_down { 503 } else { code }, "trouble"));
        }
        Ok(match query {
            Query::Polled(_, id) => Answer::Polled(self.polled.get(id).cloned()),
            Query::Job(_, id) => Answer::Job(self.cloud.get(id)?.into()),
            Query::Namesakes(_) if self.sabotage == Some(Sabotage::SkipLook) && self.object.record.intent.is_none() => {
                Answer::Namesakes(Vec::new())
            }
            Query::Namesakes(place) if self.denied_name == Some(&place.name) => return Err(error(403, "no")),
            Query::Namesakes(place) => Answer::Namesakes(self.cloud.namesakes(place, self.now)),
            Query::Failure { .. } => Answer::Failure("it broke".to_owned()),
            Query::Launchers => Answer::Launchers(self.cloud.pods.iter().map(|pod| pod.launcher.clone()).collect()),
            Query::Claimant(_) => Answer::Claimant(None),
            Query::Parameters => Answer::Parameters(if self.is_unlucky() {
                Err("no Secret".to_owned())
            } else {
                Ok(None)
            }),
            Query::Permit(..) => Answer::Permit(true),
        })
    }

    pub fn decide(&mut self, desired: &Desired, record: &Record) -> Result<Decision, String> {
        let (mut facts, now) = (Facts::default(), self.now);
        loop {
            match decide(desired, record, &facts, now) {
                Ok(decision) => return Ok(decision),
                Err(query) => {
                    let answer = self.answer(&query);
                    facts.add(query, answer);
                }
            }
            // Jobs do not hold still between two calls.
            if self.is_unlucky() {
                self.cloud.advance(&mut self.rng, self.now, self.trouble / 3.0)?;
            }
        }
    }

    pub fn desired(&self, object: &Object) -> Desired {
        let mut desired = Desired {
            uid: object.uid.to_string(),
            is_deleting: object.is_deleting,
            hold: object.hold,
            last_places: object.last_places.clone(),
            ..object.spec.desired()
        };
        desired.behaviour.desired_state = if object.is_stopped {
            DesiredState::Stopped
        } else {
            DesiredState::Running
        };
        desired
    }

    pub fn reconcile(&mut self) -> Kept {
        // Any early return is a crash or a conflict, after which the controller tries again.
        self.wake = Some(self.now);
        let stale = self.past.iter().rev().take(3).nth(self.rng.usize(..3)).cloned();
        let read = stale
            .filter(|_| self.is_unlucky())
            .unwrap_or_else(|| self.object.clone());
        if self.is_gone() {
            return Ok(());
        }
        let desired = self.desired(&read);
        let mut decision = self.decide(&desired, &read.record)?;
        let is_stale = read.version != self.object.version && self.sabotage != Some(Sabotage::IgnoreConflict);
        if is_stale || self.is_unlucky() {
            return Ok(());
        }
        if decision.record.is_live() && !read.is_deleting && read.hold != Some(Hold::DryRun) {
            (self.object.has_finalizer, self.object.last_places) = (true, decision.places.clone());
        }
        let mut stored = decision.record.clone();
        stored.intent.take_if(|_| self.sabotage == Some(Sabotage::ForgetIntent));
        self.store(stored);
        let litter = std::mem::take(&mut decision.litter);
        if let Some(action) = decision.action.clone() {
            if self.is_unlucky() {
                return Ok(());
            }
            let outcome = self.act(&action, &decision.record)?;
            self.log.push(format!("{} {action:?} -> {outcome:?}", self.now));
            self.actions.push(action);
            if self.is_unlucky() {
                return Ok(());
            }
            decision = after(&desired, decision, outcome, self.now);
            decision
                .record
                .intent
                .take_if(|_| self.sabotage == Some(Sabotage::ForgetIntent));
            self.store(decision.record.clone());
        }
        self.cloud.pods.retain(|pod| !litter.contains(&pod.launcher.name));
        if self.verdict.as_ref() != Some(&decision.verdict) {
            self.log.push(format!("{} {:?}", self.now, decision.verdict));
        }
        self.wake = if decision.verdict.reason.health() == Health::Unknown {
            Some(self.now)
        } else {
            decision.wake
        };
        self.verdict = Some(decision.verdict);
        Ok(())
    }

    fn store(&mut self, record: Record) {
        let is_foreign_failure = |job: &&Job| job.spec.is_none() && job.state == JobState::Failed;
        let claimed = self
            .cloud
            .jobs
            .iter()
            .find(|job| record.job.as_ref().is_some_and(|run| run.id == job.id));
        self.cloud
            .mistaken
            .extend(claimed.filter(is_foreign_failure).map(|job| job.id.clone()));
        if record != self.object.record {
            self.write(|object| object.record = record);
        }
    }

    /// Checks that the object as it is now asks for the action, and carries it out.
    fn act(&mut self, action: &Action, record: &Record) -> Result<Outcome, String> {
        let Object {
            spec,
            is_deleting,
            is_stopped,
            hold,
            ..
        } = self.object;
        let may_recreate = |old: Spec| spec.strategy > 0 && !spec.is_invalid && old.content() != spec.content();
        let is_asked_for = match action {
            Action::Release => is_deleting,
            _ if hold.is_some() => false,
            Action::Start(_) | Action::Scale { .. } if is_deleting || is_stopped || spec.is_invalid => false,
            Action::Start(launch) => {
                launch.purpose == Purpose::Launch
                    || self
                        .cloud
                        .ours()
                        .any(|job| job.id == record.job.as_ref().unwrap().id && job.spec.unwrap().code != spec.code)
            }
            Action::Scale { id, .. } => self.cloud.ours().any(|job| job.id == *id),
            Action::Stop { id, .. } => self.cloud.ours().any(|job| {
                job.id == *id
                    && (is_deleting
                        || is_stopped
                        || may_recreate(job.spec.unwrap())
                        || !matches!(job.state, JobState::Running | JobState::Pending | JobState::Queued))
            }),
            Action::RemoveLauncher(name) => {
                is_deleting
                    || is_stopped
                    || record.intent.is_some()
                    || self
                        .cloud
                        .pods
                        .iter()
                        .all(|pod| pod.launcher.name != *name || may_recreate(pod.spec))
            }
        };
        if !is_asked_for {
            return Err(format!("nobody asked for {action:?}"));
        }
        if !matches!(action, Action::Release) && (self.is_down || self.is_unlucky()) {
            let code = self.rng.choice([403, 429, 503, 400]).unwrap();
            self.cloud.has_seen_failure |= code == 400;
            return Ok(Err(error(if self.is_down { 503 } else { code }, "trouble")));
        }
        let outcome = self.take_effect(action, record)?;
        Ok(if self.is_unlucky() {
            Err(error(504, "the reply is lost"))
        } else {
            outcome
        })
    }

    fn take_effect(&mut self, action: &Action, record: &Record) -> Result<Outcome, String> {
        let (spec, is_slow) = (self.object.spec, self.is_unlucky());
        Ok(match action {
            Action::Start(launch) => {
                let submission = Submission {
                    name: launch.place.name.clone(),
                    spec: Some(spec),
                    purpose: launch.purpose,
                    labels: launch.labels.clone(),
                };
                match spec.pipeline {
                    Pipeline::Template if is_slow && self.rng.bool() => {
                        self.in_flight = Some(submission);
                        Err(error(504, "timed out"))
                    }
                    Pipeline::Template => self
                        .cloud
                        .submit(
                            submission,
                            self.now,
                            if is_slow { MOST_LIST_LAG } else { Duration::ZERO },
                        )?
                        .map(Some),
                    _ => self
                        .cloud
                        .create_pod(
                            record.intent.as_ref().unwrap(),
                            spec,
                            (!spec.is_direct()).then_some(submission),
                        )?
                        .map(|()| None),
                }
            }
            Action::Scale { id, bounds, .. } => {
                self.cloud.find(id).and_then(|index| match &mut self.cloud.jobs[index] {
                    job if job.state == JobState::Running => {
                        job.bounds = bounds.clone();
                        Ok(None)
                    }
                    _ => Err(error(400, "not running")),
                })
            }
            Action::Stop { id, mode, .. } => self
                .cloud
                .find(id)
                .and_then(|index| self.cloud.stop(index, *mode))
                .map(|()| None),
            Action::RemoveLauncher(name) => {
                self.cloud
                    .pods
                    .iter_mut()
                    .filter(|pod| pod.launcher.name == *name)
                    .for_each(|pod| pod.launcher.intent = None);
                Ok(None)
            }
            Action::Release => {
                self.write(|object| object.has_finalizer = false);
                Ok(None)
            }
        })
    }
}
