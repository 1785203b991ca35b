//! The real reconcile loop, in an environment that can fail at every step and asks the judge about each action.

use futures::FutureExt;
use jiff::Timestamp;

use super::account::Latest;
use super::cloud::error;
use super::judge::Kept;
use super::object::Object;
use super::sabotage::{self, Sabotage};
use super::spec::Spec;
use super::world::World;
use super::{answers, effects, moves, rollouts, statements};
use crate::api::*;
use crate::lifecycle::reconcile::decide_with_facts;
use crate::lifecycle::*;
use crate::wire::CallError;

/// Why a reconcile ends early.
pub enum Interruption {
    Crash,
    Conflict,
    BrokenPromise(String),
}

impl From<String> for Interruption {
    fn from(fault: String) -> Self {
        Self::BrokenPromise(fault)
    }
}

struct Operator<'a> {
    world: &'a mut World,
    index: usize,
    /// The version of the object that was last read or written.
    version: u32,
    own_spec: Spec,
    /// A promise that was broken while a question was answered.
    fault: Kept,
    has_had_error: bool,
}

pub fn reconcile_once(world: &mut World, index: usize) -> Kept {
    let now = world.cloud.now;
    // After any interruption, the controller tries again.
    world.tracking[index].wake = Some(now);
    let object = read(world, index);
    let mut inputs = object.inputs(world.policy);
    let mut object = object;
    sabotage::spoil_inputs(world.sabotage, &mut inputs, &mut object.record);
    let mut good = None;
    if let Some(name) = last_good_to_run(&inputs, &object.record) {
        good = world
            .revisions
            .get(name)
            .map(|kept| object.own_spec().with_kept_part(*kept));
        inputs = with_last_good(
            inputs,
            good.map(|good| object.inputs_of(good, world.policy)),
            &object.record,
        );
    }
    let inputs = with_remembered_defaults(inputs, &object.record);
    if object.version == world.objects[index].version {
        world.set_last_good(index, good)?;
    }
    let unreported_end = statements::end_to_report(world, &object);
    let mut operator = Operator {
        world,
        index,
        version: object.version,
        own_spec: object.own_spec(),
        fault: Ok(()),
        has_had_error: false,
    };
    let result = reconcile(&mut operator, &inputs, &object.record)
        .now_or_never()
        .unwrap();
    let Operator {
        fault, has_had_error, ..
    } = operator;
    fault?;
    let decision = match result {
        Ok(Some(decision)) => decision,
        Ok(None) | Err(Interruption::Crash | Interruption::Conflict) => return Ok(()),
        Err(Interruption::BrokenPromise(fault)) => return Err(fault),
    };
    if world.tracking[index].ready.as_ref() != Some(&decision.ready) {
        world.note(|_| format!("{} {:?}", object.name, decision.ready));
    }
    statements::check(
        world,
        index,
        &inputs,
        &decision,
        unreported_end.filter(|_| !has_had_error),
    )?;
    let tracking = &mut world.tracking[index];
    tracking.wake = if decision.backs_off { Some(now) } else { decision.wake };
    tracking.ready = Some(decision.ready);
    Ok(())
}

/// One decision, which is neither stored nor carried out.
pub fn decide_once(world: &mut World, inputs: &Inputs, record: &Record) -> Decision {
    let mut operator = Operator {
        world,
        index: 0,
        version: 0,
        own_spec: Spec::default(),
        fault: Ok(()),
        has_had_error: false,
    };
    decide_with_facts(&mut operator, inputs, record).now_or_never().unwrap()
}

/// The object, or now and then a version from just before.
fn read(world: &mut World, index: usize) -> Object {
    let age = world.rng.usize(..3);
    let is_stale = world.is_unlucky();
    let stale = world.tracking[index].past.iter().rev().nth(age).filter(|_| is_stale);
    stale.unwrap_or(&world.objects[index]).clone()
}

impl Operator<'_> {
    fn object(&self) -> &Object {
        &self.world.objects[self.index]
    }

    fn may_crash(&mut self) -> Result<(), Interruption> {
        if self.world.is_unlucky() {
            Err(Interruption::Crash)
        } else {
            Ok(())
        }
    }

    fn check_version(&self) -> Result<(), Interruption> {
        let is_current = self.version == self.object().version || self.world.sabotage == Some(Sabotage::IgnoreConflict);
        if is_current {
            Ok(())
        } else {
            Err(Interruption::Conflict)
        }
    }

    fn write(&mut self, change: impl FnOnce(&mut Object)) {
        self.world.write(self.index, change);
        self.version = self.object().version;
    }

    /// Shows the judge each job that is new to the status.
    fn check_claims(&mut self, record: &Record) -> Kept {
        let (index, before) = (self.index, self.object().record.clone());
        for run in record.runs() {
            let Some(job) = self.world.cloud.index_of(&run.id).filter(|_| !run.is_direct()) else {
                continue;
            };
            let known = before
                .runs()
                .chain(before.previous_job.as_deref())
                .find(|old| old.id == run.id);
            if known.is_some_and(|old| (old.is_active(), old.origin) == (run.is_active(), run.origin)) {
                continue;
            }
            let is_adoption = known.is_none_or(|old| old.origin != run.origin)
                && run.origin == JobOrigin::Adopted
                && run.former_owner.is_none();
            let spec = self.object().spec;
            let sent = Latest::new(job, spec, spec.network_under(self.world.policy));
            let sent = (run.origin == JobOrigin::Launched).then_some(sent);
            self.world
                .ask_judge(|judge, truth| judge.check_claim(truth, index, job, is_adoption, sent))?;
            if is_adoption {
                // A backup from before would bring back another spec as the one that the job runs, and none can say which is true.
                self.world.tracking[index].past.clear();
            }
        }
        Ok(())
    }

    /// Returns a launch's serial number.
    fn check_action(&mut self, action: &Action, record: &Record) -> Kept<usize> {
        let index = self.index;
        self.world.ask_judge(|judge, truth| {
            let job = |id: &str| truth.cloud.index_of(id).ok_or_else(|| format!("there is no job {id}"));
            match action {
                Action::Start(launch) => return judge.check_start(truth, index, launch.purpose),
                Action::Scale { id, bounds, .. } => {
                    judge.check_scale(truth, index, job(id)?, bounds.max_num_workers)?
                }
                Action::Stop { id, .. } => judge.check_stop(truth, index, job(id)?)?,
                Action::RemoveLauncher(name) => {
                    let pod = truth
                        .cloud
                        .pods
                        .iter()
                        .find(|pod| pod.object == index && pod.launcher.name == *name);
                    // A launcher may start its Direct run between the operator's last read and this call.
                    if let Some(run) = pod.and_then(|pod| pod.run).filter(|_| record.intent.is_none()) {
                        judge.check_stop(truth, index, run)?;
                    }
                }
                Action::Release => {}
            }
            Ok(0)
        })
    }
}

impl Environment for Operator<'_> {
    type Error = Interruption;

    fn now(&self) -> Timestamp {
        self.world.cloud.now
    }

    async fn answer(&mut self, query: &Query, _: &Record) -> Result<Answer, CallError> {
        self.world.queries += 1;
        let mut answer = answers::look_up(self.world, self.index, query);
        self.has_had_error |= answer.is_err();
        sabotage::spoil_answer(self.world, self.index, query, &mut answer);
        // Jobs do not hold still between two calls.
        if self.world.is_unlucky() && self.fault.is_ok() {
            self.fault = self.world.advance_cloud();
        }
        answer
    }

    async fn confirm_policies(&mut self) -> Result<(), Interruption> {
        Ok(())
    }

    async fn add_finalizer(&mut self, addresses: &[JobAddress]) -> Result<(), Interruption> {
        self.check_version()?;
        if !self.object().has_finalizer || self.object().addresses != addresses {
            self.may_crash()?;
            self.write(|object| (object.has_finalizer, object.addresses) = (true, addresses.to_vec()));
        }
        Ok(())
    }

    async fn remove_finalizer(&mut self, _: &Record) -> Result<(), Interruption> {
        self.check_version()?;
        self.may_crash()?;
        self.world.tally.count("step Release");
        self.write(|object| object.has_finalizer = false);
        Ok(())
    }

    async fn note_answered(&mut self, request: &str) -> Result<(), Interruption> {
        self.check_version()?;
        self.may_crash()?;
        self.write(|object| object.answered = Some(request.to_owned()));
        self.world.judge.accounts[self.index].note_answer(request);
        Ok(())
    }

    async fn store(&mut self, decision: &Decision, _: Write) -> Result<(), Interruption> {
        self.check_version()?;
        self.may_crash()?;
        let mut record = decision.record.clone();
        sabotage::spoil_record(self.world.sabotage, &mut record);
        if record != self.object().record {
            self.world.let_judge_catch_up()?;
            self.check_claims(&record)?;
            let (index, world) = (self.index, &mut *self.world);
            rollouts::check_record(
                &mut world.judge.accounts[index],
                &world.cloud,
                &world.objects[index],
                &record,
            )?;
            statements::check_turn(self.world, index, decision)?;
            self.world.tally.count_record(&record);
            self.world.note(|world| {
                format!(
                    "{} stores {}",
                    world.objects[index].name,
                    super::tally::outline(&record)
                )
            });
            self.write(|object| object.record = record);
            moves::check_one_owner(&self.world.objects)?;
            self.world.watch()?;
        }
        Ok(())
    }

    async fn catch_up(&mut self, failure: &Interruption) -> Result<bool, Interruption> {
        self.version = self.object().version;
        Ok(matches!(failure, Interruption::Conflict))
    }

    async fn act(&mut self, action: &Action, record: &Record) -> Result<Outcome, Interruption> {
        let index = self.index;
        self.world
            .note(|world| format!("{} {}", world.objects[index].name, super::tally::describe(action)));
        let serial = self.check_action(action, record)?;
        statements::check_has_turn(self.world, index, action, record)?;
        self.may_crash()?;
        self.world.tally.count_action(action);
        if record
            .intent
            .as_ref()
            .is_some_and(|intent| intent.attempt.cause == Some(Cause::Request))
        {
            self.world.tally.count("cause Request");
        }
        self.world.tracking[index].actions.push(action.clone());
        let is_refused_stop = self.world.refuses_stops && matches!(action, Action::Stop { .. });
        let mut outcome = if is_refused_stop {
            Err(error(403, "no"))
        } else if self.world.is_down {
            Err(error(503, "down"))
        } else if self.world.is_unlucky() {
            let refusals = [
                (403, "no"),
                (429, "slow down"),
                (503, "down"),
                (400, "wrong"),
                (400, self.world.cloud.quota_refusal()),
            ];
            let (code, text) = self.world.rng.choice(refusals).unwrap();
            self.world.cloud.has_seen_failure |= code == 400;
            Err(error(code, text))
        } else {
            effects::take_effect(self.world, index, action, record, serial)?
        };
        self.world.watch()?;
        if self.world.is_unlucky() {
            outcome = Err(error(504, "the reply is lost"));
        }
        self.world.note(|_| format!("  -> {outcome:?}"));
        if self.world.rng.f32() < self.world.trouble / 2.0 {
            // Someone labels the object during the call.
            self.world.write(index, |_| {});
        }
        Ok(outcome)
    }

    async fn keep_revision(&mut self, name: &str) -> bool {
        let is_kept = !self.world.is_unlucky();
        if is_kept {
            self.world.revisions.insert(name.to_owned(), self.own_spec);
        }
        is_kept
    }

    async fn drop_revision(&mut self, name: &str) {
        self.world.revisions.remove(name);
    }

    async fn remove_launcher(&mut self, name: &str) -> Result<(), Interruption> {
        self.world
            .cloud
            .pods
            .retain(|pod| pod.object != self.index || pod.launcher.name != name);
        Ok(())
    }
}
