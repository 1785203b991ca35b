//! The other objects that take part in a handover.

use super::Context;
use super::object::{Key, Object};
use crate::api::HAND_OVER_ANNOTATION;
use crate::lifecycle::{Handover, Peer, owner_label};
use crate::wire::{CallError, ErrorKind};

pub fn label_of(context: &Context, key: &Key) -> String {
    owner_label(
        context.config.installation_id.as_deref().unwrap_or_default(),
        &key.namespace,
        &key.name,
    )
}

pub fn handover_of(context: &Context, object: &Object) -> Handover {
    Handover {
        own_name: object.key().to_string(),
        former_label: object.former_owner_in_namespace().map(|old| label_of(context, &old)),
        from: object.former_owner(),
        to: object.annotation(HAND_OVER_ANNOTATION).map(str::to_owned),
    }
}

/// Read live, since a job is stopped or taken on its word.
pub async fn read(context: &Context, name: &str) -> Result<Option<Peer>, CallError> {
    let watched = &context.config.namespaces;
    let Some(key) = Key::parse(name).filter(|key| watched.is_empty() || watched.contains(&key.namespace)) else {
        return Ok(None);
    };
    let object = context.cluster.get(&key).await?;
    let Some(object) = object.filter(|object| !object.is_deleting() || object.has_finalizer()) else {
        return Ok(None);
    };
    let unreadable = |_| CallError::new(ErrorKind::Doubt, format!("the status of {key} cannot be read"));
    Ok(Some(Peer {
        handover: handover_of(context, &object),
        owner: label_of(context, &key),
        uid: object.uid().to_owned(),
        created: object.created(),
        is_deleting: object.is_deleting(),
        record: object.status().map_err(unreadable)?.record,
    }))
}
