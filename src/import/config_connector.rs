//! Config Connector's `DataflowJob` and `DataflowFlexTemplateJob`.

use serde_json::{Value, json};

use super::{Draft, Level};
use crate::manifest::Manifest;
use crate::settings::table::{self, *};
use crate::settings::{Rest, Route, Setting, region_of_zone};
use crate::text::{plain, quoted};

const ANNOTATIONS: &str = "cnrm.cloud.google.com/";

/// Most fields have the name that they have in the REST API. These do not.
static RENAMED: &[(&str, &Setting)] = &[
    ("region", &REGION),
    ("resourceID", &JOB_NAME),
    ("tempGcsLocation", &TEMP_LOCATION),
    ("zone", &WORKER_ZONE),
    ("kmsKey", &KMS_KEY),
    ("serviceAccount", &SERVICE_ACCOUNT),
    ("project", &PROJECT),
];

pub fn read(manifest: &Manifest) -> Option<Draft> {
    if !manifest.api_version().starts_with("dataflow.cnrm.cloud.google.com/") {
        return None;
    }
    let mut draft = Draft::new(&manifest.name());
    draft.origin = format!("{}:{}", manifest.source.name, manifest.document.mark.line);
    draft.namespace = manifest.namespace().map(str::to_owned);
    draft.spec["pipeline"] = json!({});
    let (metadata, spec) = (&manifest.json()["metadata"], &manifest.json()["spec"]);
    entries(spec).for_each(|(name, value)| field(&mut draft, name, value));
    if draft.get(&JOB_NAME).is_none() {
        draft.set(&JOB_NAME, json!(manifest.name()));
    }
    if let (None, Some(zone)) = (draft.get(&REGION), spec["zone"].as_str()) {
        draft.set(&REGION, json!(region_of_zone(zone)));
    }
    for (key, value) in entries(&metadata["annotations"])
        .filter_map(|(key, value)| Some((key.strip_prefix(ANNOTATIONS)?, plain(value))))
    {
        match (key, value.as_str()) {
            ("project-id", _) => draft.set(&PROJECT, json!(value)),
            ("on-delete", "cancel") => draft.put("stop.mode", json!("Cancel")),
            ("on-delete", "drain") => {}
            ("deletion-policy", "abandon") => draft.note(
                Level::Note,
                "deletion-policy: abandon is left out; set spec.deletionPolicy: Orphan if you want that here too",
            ),
            _ => draft.note(Level::Note, format!("the annotation {ANNOTATIONS}{key} is left out")),
        }
    }
    // Config Connector puts an object's labels on its job, but for those with a prefix.
    for (key, value) in entries(&metadata["labels"]) {
        match key.contains('/') {
            true => draft.note(Level::Note, format!("the label {key} is left out")),
            false => draft.put_entry("labels", key, &plain(value)),
        }
    }
    Some(draft)
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null())
}

fn field(draft: &mut Draft, name: &str, value: &Value) {
    match name {
        "templateGcsPath" => draft.put("pipeline.classicTemplate.path", value.clone()),
        "containerSpecGcsPath" => draft.put("pipeline.flexTemplate.path", value.clone()),
        "additionalExperiments" if value.is_array() => value
            .as_array()
            .into_iter()
            .flatten()
            .for_each(|item| draft.add_service_item(Route::Experiment, &plain(item))),
        "parameters" | "transformNameMapping" if value.is_object() => {
            let path = if name == "parameters" {
                name
            } else {
                "update.transformNameMappings"
            };
            for (key, value) in entries(value) {
                if !value.is_string() {
                    draft.note(
                        Level::Warning,
                        format!(
                            "spec.{name}.{key} is not quoted, so the cluster has it as {value}; that is what is written"
                        ),
                    );
                }
                draft.put_entry(path, key, &plain(value));
            }
        }
        _ => match (name.strip_suffix("Ref"), value.get("external")) {
            (Some(stem), Some(external)) => setting(draft, stem, external),
            (Some(stem), None) => {
                let target = setting_named(stem).map_or("the matching field".to_owned(), Setting::title);
                draft.note(
                    Level::Error,
                    format!(
                        "spec.{name} is not resolved: it names the object {}. Set {target}",
                        quoted(&plain(&value["name"]))
                    ),
                );
            }
            (None, _) => setting(draft, name, value),
        },
    }
}

fn setting_named(name: &str) -> Option<&'static Setting> {
    let renamed = RENAMED
        .iter()
        .find(|(known, _)| *known == name)
        .map(|(_, setting)| *setting);
    renamed.or_else(|| {
        table::ALL
            .iter()
            .copied()
            .find(|setting| setting.path.is_some() && matches!(setting.flex, Rest::Environment(known) if known == name))
    })
}

fn setting(draft: &mut Draft, name: &str, value: &Value) {
    let text = plain(value);
    match setting_named(name).map(|setting| (setting, setting.kind.parse(Some(&text)))) {
        _ if text.ends_with("_UNSPECIFIED") || text.ends_with("_UNKNOWN") => {
            draft.note(Level::Note, format!("spec.{name} is {text}, and is left out"))
        }
        Some((setting, Ok(value))) => draft.set(setting, value),
        Some((_, Err(expected))) => draft.note(
            Level::Error,
            format!("spec.{name} is {}, but takes {expected}", quoted(&text)),
        ),
        None => draft.note(
            Level::Error,
            format!("spec.{name} is not a field that import knows, and is left out"),
        ),
    }
}
