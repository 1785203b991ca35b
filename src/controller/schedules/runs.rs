//! Reading, making and deleting the runs of a schedule.

use std::collections::BTreeSet;

use kube::api::{ApiResource, DeleteParams, DynamicObject, ListParams, PostParams, Preconditions};
use kube::{Api, Resource};

use crate::api::*;
use crate::controller::Context;
use crate::controller::cluster::Error;
use crate::controller::object::{Key, Object};
use crate::schedule::{self, Action, Inputs, RunObject};

/// A live list would make etcd go through every job of the namespace, for each schedule. So the list comes from the API
/// server's cache, and each run that is, or may be, under way is read live.
pub async fn read_runs(context: &Context, key: &Key, status: &ScheduleStatus) -> Result<Vec<RunObject>, Error> {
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
    let read = |job: &Object| RunObject::read(&key.name, job.meta(), &job.status());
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

pub async fn act(context: &Context, inputs: &Inputs<'_>, action: &Action, params: &PostParams) -> Result<(), Error> {
    if !context.leadership.is_held() {
        return Err(Error::Stale("the lease"));
    } else if !context.claim.may_act() {
        return Err(Error::Stale("the claim"));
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
            context.deletions.note_own(Key {
                namespace: inputs.namespace.clone(),
                name: name.clone(),
            });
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
