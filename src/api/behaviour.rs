//! How the operator treats a job. None of this is part of what Dataflow runs.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DurationText, HealthPolicy};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Behaviour {
    /// Validate, default and render, and say what would happen, but change nothing in Dataflow.
    pub dry_run: bool,
    /// Running (the default) or Stopped.
    pub desired_state: DesiredState,
    /// Any text. Change it to run or roll the job again with nothing else changed.
    pub run_token: String,
    /// How a running streaming job takes a change.
    pub update: UpdatePolicy,
    /// How a streaming job is stopped. A batch job is always cancelled.
    pub stop: StopPolicy,
    /// What happens when the job fails.
    pub restart: RestartPolicy,
    /// Whether deleting the object stops its job (Stop, the default) or leaves it running (Orphan).
    pub deletion_policy: DeletionPolicy,
    /// Take over a job that runs already. It matters only until the object has a job.
    pub adoption: Adoption,
    /// How far a streaming job may fall behind before the Healthy condition is False. It needs Cloud Monitoring.
    pub health: HealthPolicy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DesiredState {
    #[default]
    Running,
    Stopped,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct UpdatePolicy {
    /// Update (the default) keeps the job's state, and holds back what an update cannot change. Recreate stops the job
    /// and launches a new one, without its state. UpdateOrRecreate recreates only for what an update cannot change.
    pub strategy: UpdateStrategy,
    /// Old step names and their new ones; "" for a removed step. Sent with updates until one succeeds.
    /// Google: transformNameMappings.
    pub transform_name_mappings: BTreeMap<String, String>,
    /// Before an update, run a job that only checks the new graph. Google: graph_validate_only.
    pub validate_graph: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum UpdateStrategy {
    #[default]
    Update,
    Recreate,
    UpdateOrRecreate,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct StopPolicy {
    /// Drain (the default) finishes the data in flight. Cancel drops it.
    pub mode: StopMode,
    /// How long a drain may take. No limit by default.
    pub drain_timeout: Option<DurationText>,
    /// After drainTimeout, Wait (the default) reports DrainTimedOut, and Cancel cancels the job.
    pub on_drain_timeout: OnDrainTimeout,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum StopMode {
    #[default]
    Drain,
    Cancel,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnDrainTimeout {
    #[default]
    Wait,
    Cancel,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct RestartPolicy {
    /// Defaults to OnFailure for a job known to be streaming, else Never.
    pub policy: Option<Restart>,
    /// How many restarts in a row to try. Defaults to 3. An hour of running resets the count.
    #[schemars(range(min = 0))]
    pub limit: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Restart {
    OnFailure,
    Never,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    Stop,
    Orphan,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Adoption {
    /// Required takes over the running job of this name, and never launches a first one. Defaults to Never.
    pub policy: AdoptionPolicy,
    /// Take over the job with this id, whatever its name.
    #[serde(rename = "jobID")]
    #[schemars(pattern("^[-_a-zA-Z0-9]*$"))]
    pub job_id: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AdoptionPolicy {
    #[default]
    Never,
    Required,
}
