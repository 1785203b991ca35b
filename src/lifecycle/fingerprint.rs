//! Digests of the user's own spec, and what the difference between two of them costs.
//!
//! They are stored on Dataflow jobs and in status, so what goes into version `v1` is fixed for ever. That is why the
//! lists here are written out rather than taken from the settings table, which grows.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Wanted;
use crate::api::{Attempt, Fingerprints, JobType, Language, Vehicle};
use crate::settings::table::{ENGINE, NETWORK, PORTABLE_RUNNER, PROJECT, RUNNER_V2, SUBNETWORK};
use crate::settings::{Cost, Given, Settings, Target, split_option};
use crate::text::{digest, leaves, plain};

const VERSION: &str = "v1-";
const NOT_RUN: &[&str] = &[
    "dryRun",
    "desiredState",
    "update",
    "stop",
    "restart",
    "deletionPolicy",
    "adoption",
    "ignoreRules",
];
const PLACE: &[&str] = &["project", "region", "jobName"];
const CODE: &[&str] = &[
    "pipeline.flexTemplate.path",
    "pipeline.classicTemplate.path",
    "pipeline.yaml",
    "pipeline.program.image",
    "pipeline.program.command",
    "parameters",
    "parametersFrom",
    "runToken",
];
/// Each setting that changes in flight: its field under `scaling`, and its names in parameters and pass-throughs.
const IN_FLIGHT: &[(&str, &[&str])] = &[
    ("minWorkers", &["min_num_workers"]),
    ("maxWorkers", &["max_num_workers", "maxNumWorkers"]),
    ("utilizationHint", &["worker_utilization_hint"]),
];

type Fields = BTreeMap<String, Value>;

/// A spec's values by path, in the groups that are fingerprinted.
struct Parts {
    run: Fields,
    scale: Fields,
    place: Fields,
}

fn is_under(path: &str, parents: &[&str]) -> bool {
    parents
        .iter()
        .filter_map(|parent| path.strip_prefix(parent))
        .any(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

fn in_flight(name: &str) -> Option<String> {
    IN_FLIGHT
        .iter()
        .find(|(_, names)| names.contains(&name))
        .map(|(field, _)| format!("scaling.{field}"))
}

fn parts(spec: &Value) -> Parts {
    let mut parts = Parts {
        run: Fields::new(),
        scale: Fields::new(),
        place: Fields::new(),
    };
    let is_program = spec["pipeline"].get("program").is_some();
    for (path, value) in leaves("", spec) {
        let mut value = value.clone();
        value.sort_all_objects();
        if let (Value::Array(items), true) = (
            &mut value,
            is_under(&path, &["serviceOptions", "experiments", "pipelineOptions"]),
        ) {
            items.retain(|item| match split_option(item.as_str().unwrap_or_default()) {
                (name, Some(text)) if !text.contains(',') => in_flight(name)
                    .map(|field| parts.scale.insert(field, json!(text)))
                    .is_none(),
                _ => true,
            });
        }
        if let (Value::Array(items), true) = (
            &mut value,
            is_under(&path, &["serviceOptions", "experiments", "parametersFrom"]),
        ) {
            items.sort_by_key(Value::to_string);
        }
        let says_nothing = match path.as_str() {
            "pipeline.program.launchTimeout" | "pipeline.program.createFromSnapshot" => true,
            "pipeline.program.runner" => value == "Dataflow",
            "type" => !is_program,
            _ => {
                is_under(&path, NOT_RUN)
                    || value == json!([])
                    || (value == "" && !is_under(&path, &["parameters", "labels"]))
            }
        };
        let is_bound = IN_FLIGHT
            .iter()
            .any(|(field, _)| path.strip_prefix("scaling.") == Some(field));
        let bound = path
            .strip_prefix("parameters.")
            .and_then(in_flight)
            .or_else(|| is_bound.then(|| path.clone()));
        match bound {
            _ if says_nothing => None,
            Some(field) => parts.scale.insert(field, json!(plain(&value))),
            None if is_under(&path, PLACE) => parts.place.insert(path, value),
            None => parts.run.insert(path, value),
        };
    }
    parts
}

fn print(fields: &Fields) -> String {
    format!("{VERSION}{}", digest(&json!(fields).to_string(), 20))
}

pub(super) fn of(spec: &Value, settings: &Settings) -> Fingerprints {
    let Parts { run, scale, place } = parts(spec);
    let code = run
        .iter()
        .filter(|(path, _)| is_under(path, CODE))
        .map(|(path, value)| (path.clone(), value.clone()));
    Fingerprints {
        run: print(&run),
        fixed: print(&fixed(settings)),
        code: print(&code.collect()),
        scale: print(&scale),
        place: print(&place),
    }
}

/// What an update cannot change. It may follow the table, since it only prices a change that `run` has shown.
fn fixed(settings: &Settings) -> Fields {
    let own = settings.given.iter().filter(|given| settings.is_own(given));
    // Switching off what was unset changes nothing; nor does spelling out what applied anyway.
    let costly = own.filter(|given| given.setting.cost == Cost::Recreate && given.is_on() && given.value != 0);
    let is_always_on = matches!(settings.target, Target::Program(Language::Python | Language::Go));
    let own_project = format!("projects/{}/", settings.text(&PROJECT).unwrap_or_default());
    let meaning = |given: &Given| match given.value.as_str() {
        _ if is_always_on && [&ENGINE, &RUNNER_V2, &PORTABLE_RUNNER].contains(&given.setting) => None,
        Some("default") if given.setting == &NETWORK => None,
        Some(path) if given.setting == &SUBNETWORK => Some(json!(
            path.trim_start_matches("https://www.googleapis.com/compute/v1/")
                .trim_start_matches(&own_project)
        )),
        _ => Some(given.value.clone()),
    };
    costly
        .filter_map(|given| Some((given.setting.title(), meaning(given)?)))
        .collect()
}

/// The fields in which two specs differ, among those that decide what runs, where, and on how many workers.
pub fn changed_fields(old: &Value, new: &Value) -> Vec<String> {
    let all = |spec| {
        let Parts { run, scale, place } = parts(spec);
        run.into_iter().chain(scale).chain(place).collect::<Fields>()
    };
    let (old, new) = (all(old), all(new));
    let paths: std::collections::BTreeSet<_> = old.keys().chain(new.keys()).collect();
    paths
        .into_iter()
        .filter(|path| old.get(*path) != new.get(*path))
        .map(|path| format!("spec.{path}"))
        .collect()
}

/// A fingerprint of another version, or a missing one, counts as unchanged.
pub(super) fn differs(stored: &str, wanted: &str) -> bool {
    stored.starts_with(VERSION) && stored != wanted
}

/// The cheapest way from a running streaming job to the spec.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Change {
    None,
    Scale,
    Update,
    /// Says what an update cannot do.
    Recreate(&'static str),
}

pub(super) fn change(from: &Attempt, to: &Wanted) -> Change {
    let (old, new) = (&from.fingerprints, &to.fingerprints);
    let runs_otherwise = differs(&old.run, &new.run);
    if differs(&old.place, &new.place) && !from.place.same_as(&to.place) {
        Change::Recreate("an update cannot change a job's project, region or name")
    } else if !runs_otherwise && !differs(&old.scale, &new.scale) {
        Change::None
    } else if from.vehicle == Vehicle::Direct || to.vehicle == Vehicle::Direct {
        Change::Recreate("the Direct runner has no updates")
    } else if !runs_otherwise && to.engine == Some(true) {
        Change::Scale
    } else if !from.place.same_region(&to.place) {
        // The request was judged for the new place, so it may not be sent to the old one.
        Change::Recreate("the job is in another project or region than the defaults now give")
    } else if to.job_type == Some(JobType::Batch) {
        Change::Recreate("an update cannot turn a streaming job into a batch job")
    } else if runs_otherwise && differs(&old.fixed, &new.fixed) {
        Change::Recreate(
            "an update cannot change Streaming Engine, Prime, the runner, network, worker zone, disks or KMS key",
        )
    } else {
        Change::Update
    }
}

/// Takes the spec's fingerprint wherever the stored one says nothing else, so that the next edit is seen as one.
pub(super) fn rebase(attempt: &mut Attempt, wanted: &Wanted) {
    let (old, new) = (&mut attempt.fingerprints, &wanted.fingerprints);
    if attempt.place.same_as(&wanted.place) {
        old.place.clone_from(&new.place);
    }
    if !differs(&old.run, &new.run) {
        old.fixed.clone_from(&new.fixed);
    }
    for (old, new) in [
        (&mut old.run, &new.run),
        (&mut old.code, &new.code),
        (&mut old.scale, &new.scale),
        (&mut old.place, &new.place),
    ] {
        if !differs(old, new) {
            old.clone_from(new);
        }
    }
}
