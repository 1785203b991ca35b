//! A state file, or what `terraform show -json` prints of one.

use serde_json::Value;

use super::{CLASSIC, FLEX, Resource, is_set};
use crate::import::fields::{entries, items};
use crate::import::files::check_size_of_launch;
use crate::import::shell::Unresolved;
use crate::import::{Imported, Input, Level};
use crate::text::plain;

/// The provider writes what Dataflow reports into these, whether or not the configuration sets them.
const READ_BACK: &[&str] = &["service_account_email", "machine_type", "network"];
const READ_BACK_FOR_CLASSIC: &[&str] = &["temp_gcs_location", "template_gcs_path"];
const READ_BACK_FOR_FLEX: &[&str] = &["temp_location", "staging_location", "num_workers", "max_workers"];

const LONGEST_ADDRESS: usize = 1000;

struct Instance<'a> {
    address: String,
    is_flex: bool,
    attributes: &'a Value,
    /// Each as an argument, and a key of it if only that is sensitive.
    sensitive: Vec<(&'a str, Option<&'a str>)>,
}

fn is_job(resource: &&Value) -> bool {
    resource["mode"] == "managed" && (resource["type"] == CLASSIC || resource["type"] == FLEX)
}

pub fn read(input: Input, state: &Value, out: &mut Imported) -> Result<(), String> {
    if state.get("planned_values").is_some() {
        return Err("this is a plan; give the state, as `terraform show -json` prints it with no file name".to_owned());
    }
    let mut instances = of_file(state).chain(of_module(&state["values"]["root_module"]));
    instances.try_for_each(|instance| {
        if instance.address.len() > LONGEST_ADDRESS {
            return Err(format!(
                "a resource's address is longer than the limit of {LONGEST_ADDRESS} bytes"
            ));
        }
        check_size_of_launch(instance.attributes)?;
        resource(input, instance).add_to(input, out)
    })
}

/// One at a time, since each instance repeats the address of its resource.
fn of_file(state: &Value) -> impl Iterator<Item = Instance<'_>> {
    items(&state["resources"]).filter(is_job).flat_map(|resource| {
        let parts = ["module", "type", "name"].map(|part| resource[part].as_str());
        let address = parts.into_iter().flatten().collect::<Vec<_>>().join(".");
        let current = items(&resource["instances"]).filter(|instance| instance["deposed"].is_null());
        current.map(move |instance| Instance {
            address: instance
                .get("index_key")
                .map_or(address.clone(), |key| format!("{address}[{key}]")),
            is_flex: resource["type"] == FLEX,
            attributes: &instance["attributes"],
            sensitive: items(&instance["sensitive_attributes"])
                .filter_map(sensitive_path)
                .collect(),
        })
    })
}

fn sensitive_path(steps: &Value) -> Option<(&str, Option<&str>)> {
    let key = &steps[1]["value"];
    Some((steps[0]["value"].as_str()?, key["value"].as_str().or(key.as_str())))
}

fn of_module(module: &Value) -> Vec<Instance<'_>> {
    let own = items(&module["resources"])
        .filter(is_job)
        .filter(|resource| resource["deposed_key"].is_null());
    let own = own.map(|resource| Instance {
        address: plain(&resource["address"]),
        is_flex: resource["type"] == FLEX,
        attributes: &resource["values"],
        sensitive: entries(&resource["sensitive_values"])
            .flat_map(|(name, marks)| sensitive_paths(name, marks))
            .collect(),
    });
    own.chain(items(&module["child_modules"]).flat_map(of_module)).collect()
}

fn sensitive_paths<'a>(name: &'a str, marks: &'a Value) -> Vec<(&'a str, Option<&'a str>)> {
    let keys = entries(marks)
        .filter(|(_, mark)| **mark == true)
        .map(|(key, _)| Some(key.as_str()));
    let is_whole = *marks == true || items(marks).any(|mark| *mark == true);
    keys.chain(is_whole.then_some(None)).map(|key| (name, key)).collect()
}

fn resource(input: Input, instance: Instance) -> Resource {
    let mut resource = Resource {
        origin: format!("{}:{}", input.source.name, instance.address),
        address: instance.address,
        is_flex: instance.is_flex,
        arguments: instance.attributes.as_object().cloned().unwrap_or_default(),
        ..Resource::default()
    };
    for (name, key) in instance.sensitive {
        withhold(&mut resource, name, key);
    }

    if resource.is_flex && instance.attributes["on_delete"] == "cancel" {
        resource.arguments.shift_remove("on_delete");
        let note = "on_delete is cancel, which the provider fills in by itself, so it is left out and a stream will be drained. \
                    Set spec.stop.mode: Cancel if you want that";
        resource.notes.push((Level::Warning, note.to_owned()));
    }

    let more = if resource.is_flex {
        READ_BACK_FOR_FLEX
    } else {
        READ_BACK_FOR_CLASSIC
    };
    let has = |name: &&str| resource.arguments.get(*name).is_some_and(is_set);
    let read_back: Vec<&str> = READ_BACK.iter().chain(more).copied().filter(has).collect();
    if has(&"sdk_container_image") {
        let advice =
            "Unless the configuration sets it, remove spec.workers.image, or later releases would run on this image";
        resource.notes.push((
            Level::Warning,
            format!("sdk_container_image may have been filled in by Dataflow. {advice}"),
        ));
    }
    if !read_back.is_empty() {
        let advice = "Remove from the spec those that the configuration does not set";
        resource.notes.push((
            Level::Warning,
            format!(
                "these may have been filled in by Dataflow: {}. {advice}",
                read_back.join(", ")
            ),
        ));
    }
    resource
}

/// State holds a sensitive value in clear text, and only marks it.
fn withhold(resource: &mut Resource, name: &str, key: Option<&str>) {
    let Some(value) = resource.arguments.get_mut(name) else {
        return;
    };
    let keys: Vec<String> = match key.filter(|_| value.is_object()) {
        // The others keep their places, and a null is read as unset.
        Some(key) => match value.get_mut(key).map(Value::take) {
            Some(Value::Null) | None => return,
            Some(_) => vec![key.to_owned()],
        },
        None if value.is_null() => return,
        None => entries(&value.take()).map(|(key, _)| key.clone()).collect(),
    };
    match name {
        "parameters" => resource.sensitive_parameters.extend(keys),
        "terraform_labels" | "effective_labels" => {}
        _ => {
            let text = format!(
                "the sensitive {}",
                [Some(name), key].into_iter().flatten().collect::<Vec<_>>().join(".")
            );
            resource.unresolved.push(Unresolved {
                text,
                variable: String::new(),
            });
            // It has a copy of each label.
            if name == "labels" {
                resource.arguments.insert("terraform_labels".to_owned(), Value::Null);
            }
        }
    }
}
