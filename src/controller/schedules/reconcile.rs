//! One reconcile of a schedule: read it and its runs, decide, write to the journal, store the status, and then act.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams, PostParams};
use kube::{Api, Resource, ResourceExt};
use serde::Deserialize;
use serde_json::json;

use super::journal::{Compared, Recovered, note_deletion, recover};
use super::metrics::Standing;
use super::runs::{act, read_runs};
use crate::api::*;
use crate::controller::claim::Role;
use crate::controller::cluster::{Error, MANAGER};
use crate::controller::object::Key;
use crate::controller::{Context, events};
use crate::journal::{self, Appended};
use crate::lifecycle::ReadOnly;
use crate::rules::{Checks, ScheduleSubject, Surroundings, assess};
use crate::schedule::{self, Action, Decision, Hold, Inputs};
use crate::text::cut;

/// More than any request takes. Status repeats it.
const REQUEST_BYTES: usize = 256;

/// What a schedule's task carries from one reconcile to the next.
#[derive(Default)]
pub struct Carried {
    pub is_watched: bool,
    /// Whether the watch has shown its deletion. One that is merely gone may have been lost in a restore.
    pub is_deleted: bool,
    pub compared: Option<Compared>,
    refused_runs: BTreeMap<String, String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    /// The journal needs no new entry.
    Decided,
    Journalled,
    /// A new role wakes every schedule.
    HeldByRole,
    HeldByFailure,
}

pub struct Done {
    pub version: Option<String>,
    pub standing: Standing,
    pub wake: Option<Timestamp>,
    /// Whether it has taken in no time, edit or request.
    pub is_held: bool,
    /// Whether an action, or a call to the bucket, did not go through.
    pub is_to_retry: bool,
}

/// `None` once the schedule is gone or going. Kubernetes then deletes its runs, as their owner is gone.
pub async fn reconcile(context: &Context, key: &Key, carried: &mut Carried) -> Result<Option<Done>, Error> {
    let (cluster, config) = (&context.schedules.cluster, &context.config);
    let resource = ApiResource::erase::<DataflowSchedule>(&());
    let api: Api<DynamicObject> = Api::namespaced_with(cluster.client.clone(), &key.namespace, &resource);
    let object = cluster.call(api.get_opt(&key.name)).await?;
    let is_deleted = object.is_some() || carried.is_deleted;
    let Some(mut object) = object.filter(|object| object.metadata.deletion_timestamp.is_none()) else {
        if is_deleted && let Err(error) = note_deletion(context, key).await {
            tracing::warn!(%error, "cannot write a schedule's deletion to the journal");
        }
        return Ok(None);
    };
    let old = ScheduleStatus::deserialize(&object.data["status"]).unwrap_or_default();

    let team = context.teams.of(&key.namespace)?;
    let surroundings = Surroundings {
        policies: team.policies(&key.namespace, config.requires_policy()),
        programs_disabled: !config.enable_programs,
        templates: &[],
    };
    // Or each time would be reported as missed at once, for a cause that is about to pass.
    if surroundings.policies.unavailable.is_some() {
        return Err(Error::Stale("the policies"));
    }
    let now = Timestamp::now();
    let subject = ScheduleSubject::read(&key.name, object.data["spec"].clone(), Checks::Shape);
    let next_run = subject.next_run(now, Checks::Shape);
    let assessment = subject.judge(assess(&next_run, &surroundings));
    let annotation = |name: &str| {
        object
            .annotations()
            .get(name)
            .map(|text| cut(text, REQUEST_BYTES).into_owned())
    };
    let mut inputs = Inputs {
        namespace: key.namespace.clone(),
        uid: object.uid().unwrap_or_default(),
        generation: object.metadata.generation.unwrap_or_default(),
        created: object.creation_timestamp().map_or(now, |time| time.0),
        read_only: config.read_only(ReadOnly::of(
            &assessment.behaviour,
            annotation(PAUSED_ANNOTATION).as_deref(),
        )),
        has_started: annotation(STARTED_ANNOTATION).is_some(),
        is_watched: carried.is_watched,
        backfill: annotation(BACKFILL_ANNOTATION),
        trigger: annotation(TRIGGER_ANNOTATION),
        refused_runs: carried.refused_runs.clone(),
        ..Inputs::new(&subject, &assessment)
    };

    let (decision, outcome) = decide(context, key, &mut inputs, &old, &mut carried.compared).await?;
    let is_held = matches!(outcome, Outcome::HeldByRole | Outcome::HeldByFailure);

    let params = PostParams {
        field_manager: Some(MANAGER.to_owned()),
        ..PostParams::default()
    };
    let regarding = object.object_ref(&resource);
    let announce = async || {
        for event in &decision.events {
            tracing::info!(reason = event.reason, "{}", event.message);
            events::record_on(
                context,
                cluster,
                regarding.clone(),
                event.is_warning,
                &event.reason,
                &event.message,
            )
            .await;
        }
    };
    if decision.status != old || !decision.actions.is_empty() {
        object.data["status"] = json!(decision.status);
        let stored = cluster.call(api.replace_status(&key.name, &params, &object)).await;
        // What is in the journal is not decided again, so this is the only chance for its events.
        if stored.is_err() && outcome == Outcome::Journalled {
            announce().await;
        }
        object = stored?;
    }
    announce().await;
    if !inputs.has_started && !is_held {
        let metadata = json!({"resourceVersion": object.resource_version(), "annotations": {STARTED_ANNOTATION: format!("{now:.0}")}});
        let params = PatchParams {
            field_manager: Some(MANAGER.to_owned()),
            ..PatchParams::default()
        };
        object = cluster
            .call(api.patch(&key.name, &params, &Patch::Merge(json!({"metadata": metadata}))))
            .await?;
    }

    let mut is_to_retry = outcome == Outcome::HeldByFailure;
    carried.refused_runs.clear();
    for action in &decision.actions {
        match (act(context, &inputs, action, &params).await, action) {
            (Ok(()), _) => continue,
            (Err(Error::Kube(kube::Error::Api(refusal))), Action::Create(run))
                if (400..429).contains(&refusal.code) =>
            {
                if !inputs.refused_runs.contains_key(&run.name) {
                    events::record_on(
                        context,
                        cluster,
                        regarding.clone(),
                        true,
                        "CreateFailed",
                        &refusal.message,
                    )
                    .await;
                }
                carried.refused_runs.insert(run.name.clone(), refusal.message);
            }
            (Err(error), _) if error.is_stale() => {}
            (Err(error), _) => return Err(error),
        }
        is_to_retry = true;
    }
    Ok(Some(Done {
        version: object.resource_version(),
        standing: Standing::of(&decision.status),
        wake: decision.wake,
        is_held,
        is_to_retry,
    }))
}

/// The result's status is in the journal, or differs from `old` in nothing that a later decision rests on.
async fn decide(
    context: &Context,
    key: &Key,
    inputs: &mut Inputs<'_>,
    old: &ScheduleStatus,
    compared: &mut Option<Compared>,
) -> Result<(Decision, Outcome), Error> {
    let Some(journal) = &context.journal else {
        return Ok((decide_from(context, key, inputs, old).await?, Outcome::Decided));
    };
    let hold = |inputs: &Inputs, hold| schedule::hold(inputs, old, &hold, Timestamp::now());
    let (cause, outcome) = match context.claim.role().await {
        Role::Standby(sentence) => return Ok((hold(inputs, Hold::Standby(sentence)), Outcome::HeldByRole)),
        Role::Unreachable(cause) => (cause, Outcome::HeldByRole),
        Role::Acts(claimed) => match recover(journal, claimed, key, inputs, old, compared.take().as_ref()).await {
            Ok(Recovered { status, past, writer }) => {
                inputs.past = past;
                let mut decision = decide_from(context, key, inputs, &status).await?;
                let outcome = if !writer.is_news(&status, &decision.status) {
                    Outcome::Decided
                } else if !context.leadership.is_held() || !context.claim.may_act() {
                    return Err(Error::Stale("the right to act"));
                } else {
                    match writer.append(&mut decision.status).await {
                        Ok(Appended::Written) => Outcome::Journalled,
                        Ok(Appended::Taken) => return Err(Error::Stale("the journal")),
                        Err(error) => {
                            return Ok((
                                hold(inputs, Hold::StateUnreachable(error.to_string())),
                                Outcome::HeldByFailure,
                            ));
                        }
                    }
                };
                *compared = writer.compared(&inputs.uid, &decision.status);
                return Ok((decision, outcome));
            }
            Err(error @ journal::Error::Unreadable { .. }) => {
                return Ok((
                    hold(inputs, Hold::StateUnreachable(error.to_string())),
                    Outcome::HeldByFailure,
                ));
            }
            Err(error) => (error.to_string(), Outcome::HeldByFailure),
        },
    };
    // An outage is no news for a schedule that has nothing to do.
    let decision = decide_from(context, key, inputs, old).await?;
    if decision.actions.is_empty() && !schedule::is_news(old, &decision.status) {
        return Ok((decision, outcome));
    }
    Ok((hold(inputs, Hold::StateUnreachable(cause)), outcome))
}

async fn decide_from(
    context: &Context,
    key: &Key,
    inputs: &Inputs<'_>,
    status: &ScheduleStatus,
) -> Result<Decision, Error> {
    let runs = read_runs(context, key, status).await?;
    Ok(schedule::decide(inputs, status, &runs, Timestamp::now()))
}
