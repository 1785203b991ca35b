//! A DataflowSchedule's status. Like a job's record, it only ever gains fields.

use jiff::Timestamp;
use jiff::civil::Date;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::status::AnyObject;
use super::{Finding, RequestAnswer};

/// What has become of each scheduled time. It is written only when it changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ScheduleStatus {
    /// The generation that this status describes; -1 until the operator has seen the object.
    pub observed_generation: i64,
    /// Ready and Stalled are about the schedule, and LastRunSucceeded is about its runs.
    pub conditions: Vec<Condition>,
    /// Everything that the rules found in the spec.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// The last scheduled time that got a run.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub last_schedule_time: Option<Timestamp>,
    /// When a run was last seen to succeed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub last_successful_time: Option<Timestamp>,
    /// The next time to run. It is in the past while that time waits in the queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub next_schedule_time: Option<Timestamp>,
    /// The names of the runs that have not ended.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub active: Vec<String>,
    /// What became of the last times, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recent_runs: Vec<RecentRun>,
    /// The last backfill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backfill: Option<BackfillStatus>,
    /// The answer to the last request in the annotation dataflow-operator.dev/trigger.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trigger: Option<RequestAnswer>,
    /// What the operator needs to carry on after a crash. Not for other programs to read or write.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<AnyObject>")]
    pub record: Option<ScheduleRecord>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecentRun {
    /// The time, or the first of several in a row that fared alike.
    #[schemars(with = "String")]
    pub scheduled_time: Timestamp,
    /// The last of those times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub until: Option<Timestamp>,
    /// The run, if there was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Unknown is for the times from before a lost status.
    pub result: RunResult,
    /// Why, and what to do.
    pub message: String,
}

impl RecentRun {
    pub fn last_time(&self) -> Timestamp {
        self.until.unwrap_or(self.scheduled_time)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RunResult {
    Succeeded,
    Failed,
    Skipped,
    Missed,
    Unknown,
}

/// The annotation by which a person asks for a backfill.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BackfillRequest {
    pub requested_at: Timestamp,
    pub from: Date,
    pub to: Date,
    pub parallelism: usize,
    #[serde(default)]
    pub rerun: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackfillStatus {
    /// The annotation's value.
    pub request: String,
    /// Finished means that each time has had its run, whatever came of that.
    pub state: BackfillState,
    /// How far it has got, or why it was refused.
    pub message: String,
    /// How many times it runs.
    pub total: i64,
    /// How many of them have succeeded.
    pub succeeded: i64,
    /// Those that have failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub failed: Vec<Timestamp>,
    /// Those that have not started, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub waiting: Vec<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum BackfillState {
    Running,
    Finished,
    Cancelled,
    Refused,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ScheduleRecord {
    #[serde(flatten)]
    pub source: RecordSource,
    /// A restore changes the UID, and makes the record an old one.
    pub uid: String,
    pub timing: ScheduleTiming,
    /// No time up to this one is started any more, unless a backfill asks for it.
    pub handled_until: Timestamp,
    pub active: Vec<ActiveRun>,
    /// The stretches, both ends included, whose times are known to have had no success. Oldest first.
    pub gaps: Vec<(Timestamp, Timestamp)>,
    /// The latest time that succeeded, failed or was missed.
    pub last_result: Option<RecentRun>,
    /// When a time was last reported as missed.
    pub last_miss: Option<Timestamp>,
    /// The times of the latest requests that have been answered. A restore can bring back the annotation of any of them.
    pub latest_trigger: Option<Timestamp>,
    pub latest_backfill: Option<Timestamp>,
}

/// The entry of the journal that a status is a copy of. It is empty for a status that has never been in one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordSource {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub journal: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub dataflow: String,
    #[serde(skip_serializing_if = "is_zero")]
    pub entry: u64,
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

/// The part of a spec that says which times there are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ScheduleTiming {
    pub schedule: String,
    pub time_zone: String,
    pub suspend: bool,
}

/// A run that has been decided on. It is stored before the object is made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ActiveRun {
    pub name: String,
    pub time: Timestamp,
    pub origin: RunOrigin,
    /// Once the object has been seen, it is made again only if a restore loses it.
    #[serde(default)]
    pub was_seen: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_to_make_again: bool,
    /// Of the spec that it was made with. An object with another spec would launch a second job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spec_digest: Option<String>,
    /// Why the operator is deleting it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub removal: Option<Removal>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RunOrigin {
    Schedule,
    Trigger,
    /// With the time of the request.
    Backfill(Timestamp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Removal {
    PastDeadline,
    Replaced,
}

impl ActiveRun {
    pub fn new(name: String, time: Timestamp, origin: RunOrigin) -> Self {
        Self {
            name,
            time,
            origin,
            was_seen: false,
            is_to_make_again: false,
            spec_digest: None,
            removal: None,
        }
    }
}
