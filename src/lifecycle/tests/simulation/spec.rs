//! The specs and policies of the simulated world: one small number for each kind of edit.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use serde_json::{Value, json};

use crate::api::{AdoptionPolicy, DesiredState, DurationText, Rollback};
use crate::lifecycle::Inputs;
use crate::lifecycle::tests::inputs_under;
use crate::rules;

pub const OVERLAP: Duration = Duration::from_secs(30);
pub const TIMEOUT: Duration = Duration::from_mins(3);
pub const STABLE_AFTER: Duration = Duration::from_secs(40);

pub const REGIONS: [&str; 2] = ["us-central1", "europe-west1"];
/// Dataflow refuses every request with this code.
pub const REFUSED_CODE: u8 = 9;
/// A request for a rerun allows what an edit to this code would.
pub const RERUN_CODE: u8 = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Pipeline {
    #[default]
    Template,
    Program,
    Direct,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Strategy {
    #[default]
    Update,
    UpdateOrRecreate,
    Recreate,
    Parallel,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Restarts {
    #[default]
    Unset,
    Never,
    Once,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Adoption {
    #[default]
    Never,
    ByName,
    /// The index of a job in the cloud.
    ById(usize),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Spec {
    pub pipeline: Pipeline,
    pub is_streaming: bool,
    pub code: u8,
    pub labels: u8,
    pub workers: u8,
    /// 0 leaves it to the policy.
    pub network: u8,
    pub name: u8,
    pub region: u8,
    pub is_invalid: bool,
    pub strategy: Strategy,
    pub checks_graph: bool,
    pub mappings: u8,
    pub restarts: Restarts,
    pub adoption: Adoption,
    pub is_stopped: bool,
    pub has_health: bool,
    pub rolls_back: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Policy {
    /// 0 gives no default.
    pub network: u8,
    pub forbids_all: bool,
    pub limits_rollouts: bool,
    /// Its defaults ask for a recreate, a restart and a cancel wherever there could be one.
    pub has_bold_defaults: bool,
}

impl Spec {
    pub fn new(pipeline: Pipeline, is_streaming: bool) -> Self {
        Self {
            pipeline,
            is_streaming,
            ..Self::default()
        }
    }

    pub fn is_direct(&self) -> bool {
        self.pipeline == Pipeline::Direct
    }

    /// Drops what this kind of pipeline cannot say.
    pub fn normalized(mut self) -> Self {
        if !self.is_streaming {
            (self.checks_graph, self.mappings, self.has_health) = (false, 0, false);
        }
        if !self.is_streaming || self.is_direct() {
            self.rolls_back = false;
            if self.strategy == Strategy::Parallel {
                self.strategy = Strategy::Recreate;
            }
        }
        if self.is_direct() {
            (self.labels, self.workers, self.network, self.region) = (0, 0, 0, 0);
            (self.adoption, self.has_health) = (Adoption::Never, false);
        }
        self
    }

    pub fn job_name(&self) -> String {
        format!("name-{}", self.name)
    }

    pub fn may_name(&self, job: &str) -> bool {
        job.trim_end_matches("-alt") == self.job_name()
    }

    /// What a rollback to `kept` runs.
    pub fn with_kept_part(self, kept: Self) -> Self {
        let Self {
            code,
            labels,
            workers,
            network,
            name,
            region,
            is_invalid,
            ..
        } = kept;
        Self {
            code,
            labels,
            workers,
            network,
            name,
            region,
            is_invalid,
            mappings: 0,
            ..self
        }
    }

    /// A rollback stands for as long as this stays the same.
    pub fn as_tried(self) -> impl PartialEq + use<> {
        (
            Self::default().with_kept_part(self),
            self.mappings,
            self.strategy,
            self.checks_graph,
            self.is_stopped,
        )
    }

    pub fn max_workers(&self) -> i64 {
        5 + i64::from(self.workers)
    }

    pub fn network_under(&self, policy: Policy) -> u8 {
        if self.network == 0 && !self.is_direct() {
            policy.network
        } else {
            self.network
        }
    }

    pub fn json(&self) -> Value {
        let runner = if self.is_direct() { "Direct" } else { "Dataflow" };
        let mut spec = json!({
            "jobName": self.job_name(),
            "type": if self.is_streaming { "Streaming" } else { "Batch" },
            "parameters": {"code": self.code.to_string()},
            "experiments": if self.is_invalid { vec!["create_or_update_job"] } else { vec![] },
            "update": {"validateGraph": self.checks_graph},
            "pipeline": match self.pipeline {
                Pipeline::Template => json!({"flexTemplate": {"path": "gs://acme/orders.json"}}),
                _ => json!({"language": "Java", "program": {"image": "orders:1", "runner": runner}}),
            },
        });
        if self.strategy != Strategy::Update {
            spec["update"]["strategy"] = json!(format!("{:?}", self.strategy));
        }
        if self.mappings > 0 {
            spec["update"]["transformNameMappings"] = json!({"Old": format!("New{}", self.mappings)});
        }
        if self.is_direct() {
            return spec;
        }
        spec["project"] = json!("acme-prod");
        spec["streaming"] = json!({"engine": self.is_streaming});
        spec["scaling"] = json!({"maxWorkers": self.max_workers()});
        if self.region > 0 {
            spec["region"] = json!(REGIONS[usize::from(self.region)]);
        }
        if self.network > 0 {
            spec["network"] = json!({"name": format!("net-{}", self.network - 1)});
        }
        if self.labels > 0 {
            spec["labels"] = json!({"team": "shop"});
        }
        if !self.is_streaming {
            spec["batch"] = json!({"maxRuntime": "2m"});
        }
        spec
    }

    /// Judging a spec takes far longer than a reconcile, so each is judged once.
    pub fn inputs(self, policy: Policy) -> Inputs {
        thread_local!(static KNOWN: RefCell<HashMap<(Spec, Policy), Inputs>> = RefCell::default());
        let judged = Self {
            restarts: if policy.has_bold_defaults {
                self.restarts
            } else {
                Restarts::Unset
            },
            rolls_back: false,
            adoption: Adoption::Never,
            is_stopped: false,
            has_health: false,
            ..self
        };
        let judged_under = Policy {
            limits_rollouts: false,
            ..policy
        };
        let judge = || {
            let mut spec = judged.json();
            spec["restart"] = judged.restarts.json();
            let mut inputs = inputs_under(spec, &[policy.read()]);
            let update = &mut inputs.behaviour.update;
            (update.parallel.overlap, update.parallel.timeout) = (duration("30s"), duration("3m"));
            update.stable_after = duration("40s");
            inputs
        };
        let mut inputs =
            KNOWN.with_borrow_mut(|known| known.entry((judged, judged_under)).or_insert_with(judge).clone());
        inputs.max_concurrent = policy.limits_rollouts.then_some(1);
        let behaviour = &mut inputs.behaviour;
        if self.restarts != judged.restarts {
            behaviour.restart = serde_json::from_value(self.restarts.json()).unwrap();
        }
        if self.rolls_back {
            behaviour.update.rollback = Rollback::OnFailure;
        }
        if self.adoption != Adoption::Never {
            behaviour.adoption.policy = AdoptionPolicy::Required;
        }
        if let Adoption::ById(index) = self.adoption {
            behaviour.adoption.job_id = format!("job-{index}");
        }
        if self.has_health {
            behaviour.health.max_system_lag = duration("1m");
            behaviour.health.hold = duration("0s");
        }
        if self.is_stopped {
            behaviour.desired_state = DesiredState::Stopped;
        }
        inputs
    }
}

impl Restarts {
    fn json(self) -> Value {
        match self {
            Self::Unset => json!({}),
            Self::Never => json!({"policy": "Never"}),
            Self::Once => json!({"policy": "OnFailure", "limit": 1}),
        }
    }
}

fn duration(text: &str) -> Option<DurationText> {
    text.to_owned().try_into().ok()
}

impl Policy {
    fn read(self) -> rules::Policy {
        let mut policy = json!({"namespaceSelector": {}});
        if self.network > 0 {
            policy["defaults"] = json!({"network": {"name": format!("net-{}", self.network - 1)}});
        }
        if self.has_bold_defaults {
            policy["defaults"]["update"] = json!({"strategy": "Recreate"});
            policy["defaults"]["restart"] = json!({"policy": "OnFailure", "limit": 100});
            policy["defaults"]["stop"] = json!({"mode": "Cancel"});
        }
        if self.forbids_all {
            policy["limits"] = json!({"templates": ["gs://other/*"]});
        }
        rules::Policy::read("team", policy)
    }
}
