//! Taking over a job, and how that job differs from the spec.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Findings;
use crate::api::{AdoptionPolicy, Finding};
use crate::settings::Settings;
use crate::settings::table::ALL;
use crate::text::{child_path, cut, plain, quoted};
use crate::wire::JobDetails;

rules! {
    ID = error("adoption-id", "`adoption.jobID` comes with `adoption.policy: Required`.");
    FROM = guard("adoption-from", "`adoption.from` names another object, and comes without `adoption.jobID`.");
    DIFFERS = warning("adopted-job-differs", "What an adopted job shows of itself is what the spec says. Only the controller can check this.");
}

/// The record stores them.
const MOST_DIFFERENCES: usize = 20;

pub(super) fn check(name: &str, settings: &Settings, out: &mut Findings) {
    let adoption = &settings.spec.behaviour.adoption;
    if adoption.from == name && !name.is_empty() {
        out.add(
            FROM,
            "spec.adoption.from",
            "names this very object",
            "name the object that has the job now",
        );
    } else if !adoption.job_id.is_empty() && !adoption.from.is_empty() {
        out.add(
            FROM,
            "spec.adoption.jobID",
            "is set beside spec.adoption.from",
            "remove one of them",
        );
    } else if !adoption.job_id.is_empty() && adoption.policy != AdoptionPolicy::Required {
        let message = "is ignored without policy Required, so a new job would be launched";
        out.add(
            ID,
            "spec.adoption.jobID",
            message,
            "set spec.adoption.policy: Required, or remove the id",
        );
    }
}

/// What a spec says, to be compared with what a job shows.
#[derive(Clone, Debug)]
pub struct Declared {
    settings: BTreeMap<&'static str, Value>,
    labels: BTreeMap<String, String>,
    parameters: BTreeMap<String, String>,
}

impl Declared {
    pub fn of(settings: &Settings) -> Self {
        Self {
            settings: ALL
                .iter()
                .filter_map(|setting| Some((setting.path?, settings.get(setting)?.value.clone())))
                .collect(),
            labels: settings.labels.clone(),
            parameters: settings.spec.parameters.clone(),
        }
    }

    pub fn differences(&self, job: &JobDetails) -> Vec<Finding> {
        let mut found = Vec::new();
        let mut add = |field: String, message: String| {
            found.push(DIFFERS.finding(
                field,
                message,
                "expect this change when the job is next replaced. An edit can replace it at once, so to correct the spec, delete this object with deletionPolicy: Orphan and apply it again",
            ));
        };
        let has = |value: &str| format!("the adopted job has {}", quoted(&cut(value, 120)));
        for (path, shown) in &job.settings {
            match self.settings.get(path) {
                Some(declared) if short_name(declared) != short_name(shown) => {
                    add(format!("spec.{path}"), has(&plain(shown)))
                }
                None if !is_dataflows_default(path, shown) => add(
                    format!("spec.{path}"),
                    format!("is not set, but {}", has(&plain(shown))),
                ),
                Some(_) | None => {}
            }
        }
        for (key, shown) in job
            .labels
            .iter()
            .filter(|(key, shown)| self.labels.get(*key) != Some(shown))
        {
            add(child_path("spec.labels", key), has(shown));
        }
        for key in self
            .labels
            .keys()
            .filter(|key| !job.labels.contains_key(*key) && !key.starts_with("goog-"))
        {
            add(
                child_path("spec.labels", key),
                "the adopted job has no such label".to_owned(),
            );
        }
        for (name, declared) in &self.parameters {
            // The job's value is not repeated, as it may be a password.
            if job.parameters.get(name).is_some_and(|shown| shown != declared) {
                add(
                    child_path("spec.parameters", name),
                    "the adopted job has another value".to_owned(),
                );
            }
        }
        found.truncate(MOST_DIFFERENCES);
        found
    }
}

/// A network or a machine type can be written as a name, a path or a URL.
fn short_name(value: &Value) -> String {
    plain(value).rsplit('/').next().unwrap_or_default().to_owned()
}

pub fn is_dataflows_default(path: &str, shown: &Value) -> bool {
    let name = short_name(shown);
    match path {
        "serviceAccountEmail" => name.ends_with("-compute@developer.gserviceaccount.com"),
        "network.name" | "network.subnetwork" => name == "default",
        "network.publicIPs" => *shown == true,
        "workers.machineType" => ["n1-standard-1", "n1-standard-2", "n1-standard-4"].contains(&name.as_str()),
        "scaling.maxWorkers" => ["100", "1000", "2000"].contains(&name.as_str()),
        _ => false,
    }
}
