//! A DataflowJob as the simulated API server holds it.

use jiff::Timestamp;

use super::spec::{Policy, Spec};
use crate::api::{JobAddress, Record};
use crate::lifecycle::{Handover, Inputs, Peer, ReadOnly};

#[derive(Clone, Debug, Default)]
pub struct Object {
    /// Also its owner label.
    pub name: &'static str,
    /// `adoption.from`.
    pub from: Option<&'static str>,
    /// What is to run: after a rollback, the last good spec.
    pub spec: Spec,
    /// The object's own spec, in that case.
    pub written: Option<Spec>,
    pub read_only: Option<ReadOnly>,
    pub is_deleting: bool,
    pub has_finalizer: bool,
    /// The annotation.
    pub addresses: Vec<JobAddress>,
    /// The annotations of a request.
    pub rerun: Option<String>,
    pub answered: Option<String>,
    pub record: Record,
    pub uid: u32,
    pub created: Timestamp,
    pub version: u32,
}

impl Object {
    pub fn is_gone(&self) -> bool {
        self.is_deleting && !self.has_finalizer
    }

    pub fn has_recorded(&self, id: &str) -> bool {
        self.record.runs().any(|run| run.id == id)
    }

    pub fn own_spec(&self) -> Spec {
        self.written.unwrap_or(self.spec)
    }

    pub fn inputs(&self, policy: Policy) -> Inputs {
        self.inputs_of(self.own_spec(), policy)
    }

    pub fn inputs_of(&self, spec: Spec, policy: Policy) -> Inputs {
        let mut inputs = Inputs {
            owner: self.name.to_owned(),
            handover: self.handover(),
            uid: self.uid.to_string(),
            created: self.created,
            is_deleting: self.is_deleting,
            read_only: self.read_only,
            last_addresses: self.addresses.clone(),
            rerun: self.rerun.clone(),
            answered: self.answered.clone(),
            ..spec.inputs(policy)
        };
        inputs.behaviour.adoption.from = self.from.unwrap_or_default().to_owned();
        inputs
    }

    pub fn handover(&self) -> Handover {
        Handover {
            own_name: format!("shop/{}", self.name),
            from: self.from.map(|name| format!("shop/{name}")),
            former_label: self.from.map(str::to_owned),
            to: None,
        }
    }

    pub fn as_peer(&self) -> Peer {
        Peer {
            handover: self.handover(),
            owner: self.name.to_owned(),
            uid: self.uid.to_string(),
            created: self.created,
            is_deleting: self.is_deleting,
            record: self.record.clone(),
        }
    }
}
