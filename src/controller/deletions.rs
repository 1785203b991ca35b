//! What is known of deletions beyond the object itself: what else is being deleted, and who asked.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, CustomResourceExt, Resource};
use parking_lot::Mutex;

use super::Context;
use super::cluster::Error;
use super::object::{Key, Object};
use crate::api::{CONFIRM_DELETION_ANNOTATION, DataflowJob};
use crate::lifecycle::{DELETION_WINDOW, Deletion, RecentDeletions, later};

/// A restart empties it. Each deletion that is still pending is then seen, and waits, once more.
#[derive(Default)]
pub struct Deletions {
    /// When each was first seen, by namespace and UID.
    guarded: Mutex<HashMap<String, HashMap<String, Timestamp>>>,
    by_operator: Mutex<HashSet<Key>>,
    /// The garbage collector soon removes the finalizer that shows it.
    orphaning_dependents: Mutex<HashSet<String>>,
}

impl Deletions {
    pub fn count(&self, namespace: &str, uid: &str, grace: std::time::Duration) -> RecentDeletions {
        let (now, mut guarded) = (Timestamp::now(), self.guarded.lock());
        guarded.retain(|_, seen| {
            seen.retain(|_, time| now < later(*time, DELETION_WINDOW + grace.saturating_mul(2)));
            !seen.is_empty()
        });
        let seen = guarded.entry(namespace.to_owned()).or_default();
        let first_seen = *seen.entry(uid.to_owned()).or_insert(now);
        let count = seen
            .values()
            .filter(|time| first_seen < later(**time, DELETION_WINDOW))
            .count();
        RecentDeletions { first_seen, count }
    }

    pub fn note_own(&self, key: Key) {
        self.by_operator.lock().insert(key);
    }

    pub fn note_event(&self, object: &Object) {
        if object.is_deleting() && object.has_finalizer() && object.other_finalizers().contains(&"orphan") {
            self.orphaning_dependents.lock().insert(object.uid().to_owned());
        }
    }

    pub fn forget(&self, object: &Object) {
        self.by_operator.lock().remove(&object.key());
        self.orphaning_dependents.lock().remove(object.uid());
    }
}

/// Of an object that is being deleted.
pub async fn read(context: &Context, object: &Object) -> Result<Deletion, Error> {
    let (deletions, cluster, key) = (&context.deletions, &context.cluster, object.key());
    deletions.note_event(object);
    let answer = object.annotation(CONFIRM_DELETION_ANNOTATION);
    let is_own = deletions.by_operator.lock().contains(&key);
    let orphans_dependents = deletions.orphaning_dependents.lock().contains(object.uid());
    let mut deletion = Deletion {
        grace: context.config.deletion_grace,
        most: context.config.max_deletions,
        is_stop_confirmed: is_own || answer == Some("stop"),
        keeps_job: orphans_dependents || answer == Some("keep-jobs"),
        is_of_namespace: false,
    };
    if !context.config.dry_run && !is_own {
        let (definitions, namespaces) = (
            Api::<CustomResourceDefinition>::all(cluster.client.clone()),
            Api::<Namespace>::all(cluster.client.clone()),
        );
        deletion.keeps_job |= is_being_deleted(cluster.call(definitions.get_metadata(DataflowJob::crd_name())).await)?;
        deletion.is_of_namespace = is_being_deleted(cluster.call(namespaces.get_metadata(&key.namespace)).await)?;
    }
    Ok(deletion)
}

/// With roles that do not allow the question, the count of deletions is the guard that remains.
fn is_being_deleted(read: Result<impl Resource, Error>) -> Result<bool, Error> {
    match read {
        Err(error) if error.code() == Some(403) => Ok(false),
        read => Ok(read?.meta().deletion_timestamp.is_some()),
    }
}
