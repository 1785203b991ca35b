//! One reconcile of a schedule: read it and its runs, decide, store the status, and then act.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use kube::api::{ApiResource, DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::{Api, Resource, ResourceExt};
use serde::Deserialize;
use serde_json::json;

use super::metrics::Standing;
use crate::api::*;
use crate::controller::cluster::{Error, MANAGER};
use crate::controller::object::{Key, Object};
use crate::controller::{Context, events};
use crate::lifecycle::ReadOnly;
use crate::rules::{Checks, ScheduleSubject, Surroundings, assess};
use crate::schedule::{self, Action, Inputs, RunObject};
use crate::text::cut;

/// More than any request takes. Status repeats it.
const REQUEST_BYTES: usize = 256;

pub struct Done {
    pub version: Option<String>,
    pub standing: Standing,
    pub wake: Option<Timestamp>,
    /// Whether an action did not go through.
    pub is_to_retry: bool,
}

/// `None` once the schedule is gone or going. Kubernetes then deletes its runs, as their owner is gone.
pub async fn reconcile(
    context: &Context,
    key: &Key,
    is_watched: bool,
    refused_runs: &mut BTreeMap<String, String>,
) -> Result<Option<Done>, Error> {
    let (cluster, config) = (&context.schedules.cluster, &context.config);
    let resource = ApiResource::erase::<DataflowSchedule>(&());
    let api: Api<DynamicObject> = Api::namespaced_with(cluster.client.clone(), &key.namespace, &resource);
    let object = cluster.call(api.get_opt(&key.name)).await?;
    let Some(mut object) = object.filter(|object| object.metadata.deletion_timestamp.is_none()) else {
        return Ok(None);
    };
    let old = ScheduleStatus::deserialize(&object.data["status"]).unwrap_or_default();
    let runs = read_runs(context, key, &old).await?;

    let team = context.teams.of(&key.namespace)?;
    let surroundings = Surroundings {
        policies: team.policies(config.require_policy),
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
    let inputs = Inputs {
        namespace: key.namespace.clone(),
        uid: object.uid().unwrap_or_default(),
        generation: object.metadata.generation.unwrap_or_default(),
        created: object.creation_timestamp().map_or(now, |time| time.0),
        read_only: config.read_only(ReadOnly::of(
            &assessment.behaviour,
            annotation(PAUSED_ANNOTATION).as_deref(),
        )),
        has_started: annotation(STARTED_ANNOTATION).is_some(),
        is_watched,
        backfill: annotation(BACKFILL_ANNOTATION),
        trigger: annotation(TRIGGER_ANNOTATION),
        refused_runs: refused_runs.clone(),
        ..Inputs::new(&subject, &assessment)
    };

    let decision = schedule::decide(&inputs, &old, &runs, now);

    let params = PostParams {
        field_manager: Some(MANAGER.to_owned()),
        ..PostParams::default()
    };
    if decision.status != old || !decision.actions.is_empty() {
        object.data["status"] = json!(decision.status);
        object = cluster.call(api.replace_status(&key.name, &params, &object)).await?;
    }
    let regarding = object.object_ref(&resource);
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
    if !inputs.has_started {
        let metadata = json!({"resourceVersion": object.resource_version(), "annotations": {STARTED_ANNOTATION: format!("{now:.0}")}});
        let params = PatchParams {
            field_manager: Some(MANAGER.to_owned()),
            ..PatchParams::default()
        };
        object = cluster
            .call(api.patch(&key.name, &params, &Patch::Merge(json!({"metadata": metadata}))))
            .await?;
    }

    let mut is_to_retry = false;
    refused_runs.clear();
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
                refused_runs.insert(run.name.clone(), refusal.message);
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
        is_to_retry,
    }))
}

/// A live list would make etcd go through every job of the namespace, for each schedule. So the list comes from the API
/// server's cache, and each run that is, or may be, under way is read live.
async fn read_runs(context: &Context, key: &Key, status: &ScheduleStatus) -> Result<Vec<RunObject>, Error> {
    // The API server refuses such a label in a selector. A schedule with so long a name is invalid, and has no runs.
    if key.name.len() > 63 {
        return Ok(Vec::new());
    }
    let cluster = &context.schedules.cluster;
    let params = ListParams::default()
        .labels(&format!("{SCHEDULE_LABEL}={}", key.name))
        .match_any();
    let jobs = cluster
        .call(cluster.api::<Object>(&key.namespace).list(&params))
        .await?;
    let read = |job: &Object| {
        let status = job.status().unwrap_or_else(|unreadable| JobStatus {
            conditions: Vec::deserialize(&unreadable.status["conditions"]).unwrap_or_default(),
            ..JobStatus::default()
        });
        RunObject::read(&key.name, job.meta(), &status)
    };
    let active: BTreeSet<&String> = status
        .record
        .iter()
        .flat_map(|record| &record.active)
        .map(|run| &run.name)
        .collect();
    let (mut runs, unsure): (Vec<_>, Vec<_>) = jobs
        .iter()
        .filter_map(read)
        .partition(|run| run.has_ended() && !run.is_deleting && !active.contains(&run.name));
    let names: BTreeSet<&String> = unsure.iter().map(|run| &run.name).chain(active).collect();
    let read_live = |name: &String| {
        let run = Key {
            name: name.clone(),
            ..key.clone()
        };
        async move { cluster.get(&run).await }
    };
    let live = futures::future::try_join_all(names.into_iter().map(read_live)).await?;
    let own = live.iter().flatten().filter(|job| job.schedule() == Some(&key.name));
    runs.extend(own.filter_map(read));
    Ok(runs)
}

async fn act(context: &Context, inputs: &Inputs<'_>, action: &Action, params: &PostParams) -> Result<(), Error> {
    if !context.leadership.is_held() {
        return Err(Error::Stale("the lease"));
    }
    let cluster = &context.schedules.cluster;
    let api: Api<DynamicObject> = Api::namespaced_with(
        cluster.client.clone(),
        &inputs.namespace,
        &ApiResource::erase::<DataflowJob>(&()),
    );
    match action {
        Action::Create(run) => {
            let job = serde_json::from_value(schedule::manifest_of(inputs, run))
                .map_err(|error| Error::Kube(kube::Error::SerdeError(error)))?;
            cluster.call(api.create(params, &job)).await.map(drop)
        }
        Action::Delete { name, version } => {
            let preconditions = Preconditions {
                resource_version: Some(version.clone()),
                uid: None,
            };
            cluster
                .call(api.delete(name, &DeleteParams::background().preconditions(preconditions)))
                .await
                .map(drop)
        }
    }
}
