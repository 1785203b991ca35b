//! The ControllerRevision that holds an object's last good spec. A spec names its Secrets, and holds no value of theirs.

use k8s_openapi::api::apps::v1::ControllerRevision;
use k8s_openapi::apimachinery::pkg::runtime::RawExtension;
use kube::api::{DeleteParams, ObjectMeta, PostParams};
use kube::{Api, Resource};
use serde_json::Value;

use super::cluster::{Cluster, Error};
use super::object::{Key, Object};
use crate::lifecycle::part_to_keep;

fn full_name(key: &Key, name: &str) -> String {
    format!(
        "{}-{name}",
        key.name[..key.name.floor_char_boundary(200)].trim_end_matches('.')
    )
}

fn api(cluster: &Cluster, key: &Key) -> Api<ControllerRevision> {
    cluster.api(&key.namespace)
}

pub async fn load(cluster: &Cluster, key: &Key, name: &str) -> Result<Option<Value>, Error> {
    match cluster.call(api(cluster, key).get(&full_name(key, name))).await {
        Ok(revision) => Ok(revision.data.map(|data| data.0)),
        Err(error) if matches!(error.code(), Some(403 | 404)) => Ok(None),
        Err(error) => Err(error),
    }
}

pub async fn keep(cluster: &Cluster, object: &Object, name: &str) -> bool {
    let key = object.key();
    let revision = ControllerRevision {
        metadata: ObjectMeta {
            name: Some(full_name(&key, name)),
            owner_references: object.controller_owner_ref(&()).map(|owner| vec![owner]),
            ..ObjectMeta::default()
        },
        data: Some(RawExtension(part_to_keep(&object.spec()))),
        revision: object.meta().generation.unwrap_or_default(),
    };
    match cluster
        .call(api(cluster, &key).create(&PostParams::default(), &revision))
        .await
    {
        Err(error) if error.code() != Some(409) => {
            tracing::warn!(%error, "cannot keep the last good spec");
            false
        }
        _ => true,
    }
}

pub async fn remove(cluster: &Cluster, key: &Key, name: &str) {
    if let Err(error) = cluster
        .call(api(cluster, key).delete(&full_name(key, name), &DeleteParams::default()))
        .await
    {
        tracing::debug!(%error, "cannot remove an old revision");
    }
}
