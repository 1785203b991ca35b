//! The cluster, the cloud and the judge, and the passing of time.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use jiff::Timestamp;

use super::cloud::{Cloud, MOST_LIST_LAG, Submission};
use super::judge::{Judge, Kept, Truth};
use super::object::Object;
use super::sabotage::Sabotage;
use super::spec::{Pipeline, Policy, Spec};
use super::tally::Tally;
use crate::api::{JobState, Reason, Record, Run};
use crate::lifecycle::step::ReadyCondition;
use crate::lifecycle::tests::TIMING;
use crate::lifecycle::{Action, Decision, Inputs};

/// What the controller keeps in memory about an object, and what a test may want to know of it.
#[derive(Default)]
pub struct Tracking {
    pub wake: Option<Timestamp>,
    pub ready: Option<ReadyCondition>,
    pub actions: Vec<Action>,
    /// Earlier versions, for stale reads and old backups.
    pub past: Vec<Object>,
}

#[derive(Default)]
pub struct World {
    pub rng: Rng,
    pub cloud: Cloud,
    /// The first is the one under test. A second may compete for its jobs.
    pub objects: Vec<Object>,
    pub tracking: [Tracking; 2],
    pub policy: Policy,
    pub judge: Judge,
    /// The chance of a fault at each step.
    pub trouble: f32,
    pub is_down: bool,
    pub refuses_stops: bool,
    /// A job name whose list is denied.
    pub denied_name: Option<&'static str>,
    /// A neighbour has the namespace's one turn for a rollout.
    pub is_turn_taken: bool,
    pub revisions: BTreeMap<String, Spec>,
    pub sabotage: Option<Sabotage>,
    /// Launches that outlived the call that sent them.
    pub in_flight: Vec<Submission>,
    pub polled: BTreeMap<String, JobState>,
    pub queries: usize,
    pub tally: Tally,
    /// Kept only when a history is told again.
    pub log: Option<Vec<String>>,
}

impl World {
    pub fn new(seed: u64, spec: Spec) -> Self {
        let cloud = Cloud {
            is_streaming: spec.is_streaming,
            ..Cloud::default()
        };
        let mut world = Self {
            rng: Rng::with_seed(seed),
            cloud,
            ..Self::default()
        };
        world.create(spec);
        world
    }

    /// After a launch without trouble, with no action on record.
    pub fn settled(pipeline: Pipeline, is_streaming: bool) -> Self {
        Self::settled_on(Spec::new(pipeline, is_streaming))
    }

    pub fn settled_on(spec: Spec) -> Self {
        let mut world = Self::new(1, spec);
        world.run_for(40).unwrap();
        assert_eq!(
            world.reason(),
            if spec.is_streaming {
                Reason::Running
            } else {
                Reason::Succeeded
            }
        );
        world.tracking[0].actions.clear();
        world
    }

    pub fn create(&mut self, spec: Spec) {
        self.tracking[self.objects.len()].wake = Some(self.cloud.now);
        self.objects.push(Object {
            name: if self.objects.is_empty() { "orders" } else { "rival" },
            spec,
            created: self.cloud.now,
            ..Object::default()
        });
    }

    pub fn reason(&self) -> Reason {
        self.tracking[0].ready.as_ref().unwrap().reason
    }

    pub fn note(&mut self, line: impl FnOnce(&Self) -> String) {
        if let Some(mut log) = self.log.take() {
            log.push(format!("{:>5} {}", self.cloud.now.as_second(), line(self)));
            self.log = Some(log);
        }
    }

    pub fn is_unlucky(&mut self) -> bool {
        self.rng.f32() < self.trouble
    }

    /// Lets the judge catch up, and then asks it something.
    pub fn ask_judge<T>(&mut self, question: impl FnOnce(&mut Judge, Truth) -> Kept<T>) -> Kept<T> {
        let truth = Truth {
            cloud: &self.cloud,
            objects: &self.objects,
            policy: self.policy,
        };
        self.judge.watch(truth)?;
        question(&mut self.judge, truth)
    }

    pub fn let_judge_catch_up(&mut self) -> Kept {
        self.ask_judge(|_, _| Ok(()))
    }

    pub fn watch(&mut self) -> Kept {
        self.let_judge_catch_up()?;
        for job in std::mem::take(&mut self.judge.abandoned) {
            self.stop_by_hand(job, JobState::Cancelled);
        }
        Ok(())
    }

    pub fn write(&mut self, index: usize, change: impl FnOnce(&mut Object)) {
        self.tracking[index].past.push(self.objects[index].clone());
        change(&mut self.objects[index]);
        self.objects[index].version += 1;
    }

    /// A change by anyone but the controller.
    pub fn edit(&mut self, index: usize, change: impl FnOnce(&mut Object)) -> Kept {
        self.watch()?;
        let (old, old_own) = (self.objects[index].spec, self.objects[index].own_spec());
        let was_rolled_back = self.objects[index].written.is_some();
        self.write(index, |object| {
            (object.spec, object.written) = (old_own, None);
            change(object);
        });
        let object = &mut self.objects[index];
        object.spec = object.spec.normalized();
        if object.spec.as_tried() != old_own.as_tried() || object.is_deleting {
            self.judge.accounts[index].rollback = None;
        } else if was_rolled_back {
            (object.spec, object.written) = (object.spec.with_kept_part(old), Some(object.spec));
        }
        self.judge.accounts[index].note_edit(&old, &object.spec);
        self.tracking[index].wake = Some(self.cloud.now);
        self.watch()
    }

    /// For the judge, a rollback is a revert, and its end is the edit again.
    pub fn set_last_good(&mut self, index: usize, good: Option<Spec>) -> Kept {
        let (old, own) = (self.objects[index].spec, self.objects[index].own_spec());
        if old == good.unwrap_or(own) && good.is_some() == self.objects[index].written.is_some() {
            return Ok(());
        }
        self.watch()?;
        (self.objects[index].spec, self.objects[index].written) = (good.unwrap_or(own), good.map(|_| own));
        self.judge.accounts[index].note_edit(&old, &self.objects[index].spec);
        self.watch()
    }

    /// Status is lost, or set back.
    pub fn restore(&mut self, change: impl FnOnce(&mut Object)) -> Kept {
        self.watch()?;
        let account = &mut self.judge.accounts[0];
        (
            account.has_lost_status,
            account.has_lost_count,
            account.has_ever_lost_status,
        ) = (true, true, true);
        super::rollouts::note_lost_status(account, &self.cloud);
        self.edit(0, change)
    }

    /// A person asks for a rerun.
    pub fn request(&mut self) -> Kept {
        // No two requests have the same time.
        let time = self.cloud.now + Duration::from_millis(2 + u64::from(self.objects[0].version));
        self.edit(0, |object| object.rerun = Some(time.to_string()))?;
        self.judge.accounts[0].requests.push(time);
        Ok(())
    }

    pub fn set_policy(&mut self, policy: Policy) -> Kept {
        self.watch()?;
        self.policy = policy;
        self.tracking
            .iter_mut()
            .for_each(|tracking| tracking.wake = Some(self.cloud.now));
        self.watch()
    }

    pub fn advance_cloud(&mut self) -> Kept {
        self.cloud.advance(&mut self.rng, self.trouble / 3.0);
        self.watch()
    }

    /// One poll interval passes.
    pub fn tick(&mut self) -> Kept {
        self.cloud.now += TIMING.poll;
        for launch in std::mem::take(&mut self.in_flight) {
            self.cloud.has_seen_failure |= self.cloud.submit(launch, MOST_LIST_LAG).is_err();
        }
        self.advance_cloud()?;
        self.poll();
        Ok(())
    }

    pub fn poll(&mut self) {
        let active = || self.cloud.listed().filter(|job| job.is_active());
        let is_current =
            active().count() == self.polled.len() && active().all(|job| self.polled.get(&job.id) == Some(&job.state));
        if !is_current {
            self.polled = active().map(|job| (job.id.clone(), job.state.clone())).collect();
        }
    }

    /// Whether the real scheduler would reconcile now. So a missing timer shows as a job that never settles.
    pub fn is_due(&self, index: usize) -> bool {
        let object = &self.objects[index];
        let mut polled_runs = object.record.active_runs().filter(|run| !run.is_direct());
        let has_other_health = |run: &Run| {
            let job = || &self.cloud.jobs[self.cloud.index_of(&run.id).unwrap()];
            run.health
                .as_ref()
                .is_some_and(|verdict| verdict.reason != self.cloud.health_of(job()))
        };
        let has_news = polled_runs.any(|run| self.polled.get(&run.id) != Some(&run.state) || has_other_health(run));
        !object.is_gone() && (has_news || self.tracking[index].wake.is_some_and(|wake| wake <= self.cloud.now))
    }

    pub fn run_for(&mut self, ticks: u32) -> Kept {
        for _ in 0..ticks {
            for index in 0..self.objects.len() {
                if self.is_due(index) {
                    super::operator::reconcile_once(self, index)?;
                }
            }
            self.tick()?;
        }
        Ok(())
    }
}

/// Shorthands for tests of single situations, which have one object.
impl World {
    pub fn object(&self) -> &Object {
        &self.objects[0]
    }

    pub fn actions(&self) -> &[Action] {
        &self.tracking[0].actions
    }

    pub fn inputs(&self) -> Inputs {
        self.object().inputs(self.policy)
    }

    pub fn decide(&mut self, inputs: &Inputs, record: &Record) -> Decision {
        super::operator::decide_once(self, inputs, record)
    }

    pub fn reconcile(&mut self) -> Kept {
        super::operator::reconcile_once(self, 0)
    }

    /// Edits the spec, and lets the object settle.
    pub fn change(&mut self, edit: impl FnOnce(&mut Spec)) {
        self.edit(0, |object| edit(&mut object.spec)).unwrap();
        self.run_for(40).unwrap();
    }

    pub fn stop_by_hand(&mut self, job: usize, state: JobState) {
        self.cloud.jobs[job].is_stopped_by_hand = true;
        self.cloud.enter(job, state);
        self.poll();
    }
}
