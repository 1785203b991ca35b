//! The values that differ between two specs, fit to be shown in a pull request.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use crate::lifecycle::ChangedDefault;
use crate::rules::holds_credential;
use crate::text::{cut, leaves, plain};

const VALUE_BYTES: usize = 200;
const MOST_ITEMS: usize = 20;
const HIDDEN: &str = "(hidden)";

#[derive(Serialize)]
pub struct Change {
    pub field: String,
    /// Null where the field is not set.
    pub from: Value,
    pub to: Value,
}

pub fn between(old: &Value, new: &Value) -> Vec<Change> {
    if old == new {
        return Vec::new();
    }
    let [old, new] = [old, new].map(|spec| BTreeMap::from_iter(leaves("spec", spec)));
    let fields: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    let change = |field: &String| {
        let name = name_in(field);
        let [from, to] = [&old, &new].map(|side| side.get(field).map_or(Value::Null, |value| shown(name, value)));
        Change {
            field: field.clone(),
            from,
            to,
        }
    };
    fields
        .into_iter()
        .filter(|field| old.get(*field) != new.get(*field))
        .map(change)
        .collect()
}

pub fn make_fit_to_show(default: &mut ChangedDefault) {
    for value in [&mut default.from, &mut default.to] {
        if !value.is_null() {
            *value = shown(name_in(&default.field), value);
        }
    }
}

/// A path can end in a quoted key.
fn name_in(field: &str) -> &str {
    field.trim_end_matches(['"', ']'])
}

/// `name` says whether the value may be a secret.
fn shown(name: &str, value: &Value) -> Value {
    match value {
        Value::Array(items) => {
            // In a command, a flag's value can be the next word.
            let names = std::iter::once(String::new()).chain(items.iter().map(plain));
            let kept = names
                .zip(items)
                .take(MOST_ITEMS)
                .map(|(before, item)| shown(&before, item));
            kept.chain((items.len() > MOST_ITEMS).then(|| json!("…"))).collect()
        }
        Value::Object(fields) => {
            let variable = value["name"].as_str().unwrap_or_default();
            let field =
                |(key, value): (&String, _)| (key.clone(), shown(if key == "value" { variable } else { "" }, value));
            fields.iter().map(field).collect()
        }
        _ if holds_credential(name, &plain(value)) => json!(HIDDEN),
        Value::String(text) => json!(cut(text, VALUE_BYTES)),
        other => other.clone(),
    }
}
