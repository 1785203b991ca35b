//! What the journal needs of its bucket.

use serde::Deserialize;

use super::{Grant, JOURNAL_BUCKET, JOURNAL_SHARED, NOT_CHECKED, Resource, gcloud, of_grant, split_path, warning};
use crate::api::Finding;
use crate::settings::Settings;
use crate::settings::table::{GCP_TEMP_LOCATION, STAGING_LOCATION, TEMP_LOCATION};
use crate::wire::{CallError, ErrorKind};

pub const FIELD: &str = "--state-url";

const CREATE: &str = "storage.objects.create";
const GET: &str = "storage.objects.get";
const LIST: &str = "storage.objects.list";
/// To overwrite an object takes this one too.
const DELETE: &str = "storage.objects.delete";
pub const PERMISSIONS: &[&str] = &[CREATE, GET, LIST, DELETE];

/// The parts of Cloud Storage's description of a bucket that matter here.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Description {
    iam_configuration: IamConfiguration,
    lifecycle: Lifecycle,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct IamConfiguration {
    uniform_bucket_level_access: UniformAccess,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct UniformAccess {
    enabled: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lifecycle {
    rule: Vec<LifecycleRule>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LifecycleRule {
    action: Action,
    condition: Condition,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Action {
    r#type: String,
}

/// A rule applies if all its conditions hold. Those that are not here, such as `age`, will hold some day.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Condition {
    is_live: Option<bool>,
    num_newer_versions: u64,
    days_since_noncurrent_time: Option<u64>,
    noncurrent_time_before: Option<String>,
    days_since_custom_time: Option<u64>,
    custom_time_before: Option<String>,
    matches_prefix: Vec<String>,
    matches_suffix: Vec<String>,
}

impl Condition {
    /// An entry has one version, and no custom time. `folder` is empty, or has a closing `/`.
    fn can_match_an_entry(&self, folder: &str) -> bool {
        let needs_old_version = self.is_live == Some(false)
            || self.num_newer_versions > 0
            || self.days_since_noncurrent_time.is_some()
            || self.noncurrent_time_before.is_some();
        let needs_custom_time = self.days_since_custom_time.is_some() || self.custom_time_before.is_some();
        let folders = ["installation", "jobs", "schedules"].map(|kind| format!("{folder}{kind}/"));
        let fits_start = |start: &String| {
            folders
                .iter()
                .any(|own| own.starts_with(start) || start.starts_with(own))
        };
        let fits_end = |end: &String| ".json".ends_with(end) || end.ends_with(".json");
        !needs_old_version
            && !needs_custom_time
            && (self.matches_prefix.is_empty() || self.matches_prefix.iter().any(fits_start))
            && (self.matches_suffix.is_empty() || self.matches_suffix.iter().any(fits_end))
    }
}

pub fn missing(bucket: &str) -> Finding {
    let create = ["storage", "buckets", "create", &format!("gs://{bucket}")];
    let create = gcloud(&[&create[..], &["--location", "NAM4", "--uniform-bucket-level-access"]].concat());
    JOURNAL_BUCKET.finding(
        FIELD,
        format!("the bucket {bucket} does not exist"),
        format!("make it in a dual-region, such as NAM4, EUR4 or ASIA1: {create}"),
    )
}

/// `held` are those of [`PERMISSIONS`] that Google says the caller has.
pub fn of_permissions(bucket: &str, held: &[String], identity: Option<&str>) -> Vec<Finding> {
    let lack = |role, permissions| {
        let grant = Grant {
            resource: Resource::Bucket(bucket.to_owned()),
            permissions,
            role,
            field: FIELD.to_owned(),
        };
        of_grant(&grant, held, identity)
    };
    let mut found = Vec::new();
    found.extend(lack("roles/storage.objectCreator", &[CREATE][..]));
    found.extend(lack("roles/storage.objectViewer", &[GET, LIST]));
    if held.iter().any(|name| name == DELETE) {
        let policy = gcloud(&["storage", "buckets", "get-iam-policy", &format!("gs://{bucket}")]);
        found.push(warning(JOURNAL_BUCKET.finding(
            FIELD,
            format!("the caller may also delete and overwrite entries, as it has {DELETE}"),
            format!(
                "give the operator only roles/storage.objectCreator and roles/storage.objectViewer. \
                 See the project's roles, and: {policy}"
            ),
        )));
    }
    found
}

pub fn of_description(bucket: &str, folder: &str, description: &Description) -> Vec<Finding> {
    let update = |flag| gcloud(&["storage", "buckets", "update", &format!("gs://{bucket}"), flag]);
    let mut found = Vec::new();
    if !description.iam_configuration.uniform_bucket_level_access.enabled {
        found.push(JOURNAL_BUCKET.finding(
            FIELD,
            "the bucket lacks uniform access, so it refuses a Workload Identity principal",
            update("--uniform-bucket-level-access"),
        ));
    }
    for (number, rule) in (1..).zip(&description.lifecycle.rule) {
        if rule.action.r#type == "Delete" && rule.condition.can_match_an_entry(folder) {
            found.push(JOURNAL_BUCKET.finding(
                FIELD,
                format!("the bucket's lifecycle rule {number} would delete entries of the journal"),
                format!("remove that rule, or all of them: {}", update("--clear-lifecycle")),
            ));
        }
    }
    found
}

pub fn undescribed(bucket: &str, error: &CallError) -> Finding {
    let what = "uniform access and the lifecycle rules";
    if error.kind != ErrorKind::Denied {
        return failed_check(what, error);
    }
    let describe = gcloud(&["storage", "buckets", "describe", &format!("gs://{bucket}")]);
    warning(NOT_CHECKED.finding(
        FIELD,
        format!("{what} were not checked: that takes storage.buckets.get, which the operator does not need"),
        format!("run doctor as an administrator of the bucket, or have one look at: {describe}"),
    ))
}

pub fn failed_check(what: &str, error: &CallError) -> Finding {
    Finding {
        field: FIELD.to_owned(),
        ..super::failed_check(what, error)
    }
}

/// Dataflow makes such a bucket for the jobs that name no location.
pub fn of_name(bucket: &str) -> Option<Finding> {
    bucket.starts_with("dataflow-staging-").then(|| {
        JOURNAL_SHARED.finding(
            FIELD,
            format!("{bucket} has the name of a staging bucket of Dataflow's own, in which workers can delete"),
            "give the journal a bucket of its own",
        )
    })
}

pub fn of_job(bucket: &str, settings: &Settings) -> Vec<Finding> {
    [&TEMP_LOCATION, &GCP_TEMP_LOCATION, &STAGING_LOCATION]
        .into_iter()
        .filter(|setting| {
            settings
                .text(setting)
                .and_then(split_path)
                .is_some_and(|path| path.0 == bucket)
        })
        .map(|setting| {
            JOURNAL_SHARED.finding(
                setting.title(),
                format!("{bucket} is the journal's bucket, so this job's workers could read and delete its entries"),
                "use another bucket",
            )
        })
        .collect()
}
