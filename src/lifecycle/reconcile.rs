//! The order of a reconcile: decide, add the finalizer, store, act, store again.
//!
//! The controller and the simulation both run this, each with an [`Environment`] of its own.

use jiff::Timestamp;

use super::actions::{Action, Outcome};
use super::decide::{Decision, after, decide};
use super::facts::{Answer, Facts, Query};
use super::inputs::{Inputs, ReadOnly};
use super::request;
use crate::api::{JobAddress, Record};
use crate::wire::CallError;

/// The cluster and Dataflow, as one reconcile of one object sees them. Each write to the object is a compare-and-swap
/// on the version that was last read or written.
pub trait Environment {
    /// Ends the reconcile. The next one starts from what was stored.
    type Error;

    fn now(&self) -> Timestamp;
    async fn answer(&mut self, query: &Query, record: &Record) -> Result<Answer, CallError>;
    /// Fails if the policies that the decision went by are out of date.
    async fn confirm_policies(&mut self) -> Result<(), Self::Error>;
    /// Makes sure that the object has the finalizer, and these addresses in its annotation.
    async fn add_finalizer(&mut self, addresses: &[JobAddress]) -> Result<(), Self::Error>;
    async fn remove_finalizer(&mut self, record: &Record) -> Result<(), Self::Error>;
    /// Writes the annotation that says that this request has been answered.
    async fn note_answered(&mut self, request: &str) -> Result<(), Self::Error>;
    async fn store(&mut self, decision: &Decision, write: Write) -> Result<(), Self::Error>;
    /// After a failed write: whether only the spec or metadata changed meanwhile. If so, the next write goes on top.
    async fn catch_up(&mut self, failure: &Self::Error) -> Result<bool, Self::Error>;
    async fn act(&mut self, action: &Action, record: &Record) -> Result<Outcome, Self::Error>;
    async fn remove_launcher(&mut self, name: &str) -> Result<(), Self::Error>;

    /// Stores what Dataflow runs of the spec as a revision. Returns whether that worked.
    async fn keep_revision(&mut self, name: &str) -> bool;

    /// One that is left behind does no harm, and goes with the object.
    async fn drop_revision(&mut self, name: &str);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    IfChanged,
    /// Made even if nothing changes, as it proves that the decision is current.
    BeforeAction,
}

/// Returns the decision that status now shows, or `None` once the object has been released.
pub async fn reconcile<E: Environment>(
    environment: &mut E,
    inputs: &Inputs,
    record: &Record,
) -> Result<Option<Decision>, E::Error> {
    let mut decision = decide_with_facts(environment, inputs, record).await;
    let finished_launchers = std::mem::take(&mut decision.finished_launchers);
    if let Some(name) = decision
        .record
        .kept_spec
        .as_ref()
        .filter(|_| decision.record.kept_spec != record.kept_spec)
        && !environment.keep_revision(name).await
    {
        // The job has to be looked after all the same.
        decision.record.kept_spec.clone_from(&record.kept_spec);
        decision.backs_off = true;
    }
    match decision.action.clone() {
        None => {
            protect(environment, inputs, &decision).await?;
            environment.store(&decision, Write::IfChanged).await?;
        }
        Some(Action::Release) => {
            environment.remove_finalizer(&decision.record).await?;
            return Ok(None);
        }
        Some(action) => {
            let gives_up_job = matches!(action, Action::Stop { .. }) && !inputs.is_deleting;
            if gives_up_job || matches!(action, Action::Start(_)) {
                environment.confirm_policies().await?;
            }
            protect(environment, inputs, &decision).await?;
            environment.store(&decision, Write::BeforeAction).await?;
            let outcome = environment.act(&action, &decision.record).await?;
            decision = after(inputs, decision, &outcome, environment.now());
            store_outcome(environment, &decision).await?;
        }
    }
    if let Some(text) = request::answered(inputs, &decision.record) {
        environment.note_answered(text).await?;
    }
    if let Some(name) = record
        .kept_spec
        .as_ref()
        .filter(|_| decision.record.kept_spec != record.kept_spec)
    {
        environment.drop_revision(name).await;
    }
    for name in finished_launchers {
        environment.remove_launcher(&name).await?;
    }
    Ok(Some(decision))
}

pub async fn decide_with_facts(environment: &mut impl Environment, inputs: &Inputs, record: &Record) -> Decision {
    // One time for the whole decision, from before its first question: a slow list proves nothing about later.
    let (mut facts, now) = (Facts::default(), environment.now());
    loop {
        match decide(inputs, record, &facts, now) {
            Ok(decision) => return decision,
            Err(query) => {
                let answer = environment.answer(&query, record).await;
                facts.add(query, answer);
            }
        }
    }
}

/// Before status says that a job may run, the object gets the finalizer, and the address for when status is lost.
async fn protect<E: Environment>(environment: &mut E, inputs: &Inputs, decision: &Decision) -> Result<(), E::Error> {
    let is_dry_run = matches!(inputs.read_only, Some(ReadOnly::DryRun | ReadOnly::Offline));
    if decision.record.is_live() && !inputs.is_deleting && !is_dry_run {
        environment.add_finalizer(&decision.addresses).await?;
    }
    Ok(())
}

/// A reply cannot be asked for again, so it is worth storing even if the spec was edited during the call.
async fn store_outcome<E: Environment>(environment: &mut E, decision: &Decision) -> Result<(), E::Error> {
    let Err(failure) = environment.store(decision, Write::IfChanged).await else {
        return Ok(());
    };
    if environment.catch_up(&failure).await? {
        environment.store(decision, Write::IfChanged).await?;
    }
    // The edit still needs its own reconcile.
    Err(failure)
}
