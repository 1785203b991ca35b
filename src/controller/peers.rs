//! The other objects that take part in a handover.

use super::Context;
use super::object::{Key, Object};
use crate::api::HAND_OVER_ANNOTATION;
use crate::lifecycle::{Handover, Peer, Record, Stored};
use crate::wire::{CallError, ErrorKind};

pub fn handover_of(object: &Object) -> Handover {
    Handover {
        own_name: object.key().to_string(),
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
    let record = object.status().record;
    Stored::read(&record).map_err(unreadable)?;
    Ok(Some(Peer {
        handover: handover_of(&object),
        is_deleting: object.is_deleting(),
        record: Record::of_status(&record),
    }))
}
