//! `plan` of an edit that lets through what the old object held back.

use serde_json::{Value, json};

use crate::harness::*;

/// What `plan` says could happen instead of nothing.
fn otherwise(old: &Value, new: &Value) -> Value {
    let old = file(&old.to_string());
    let plan = |args: &[&str]| cli(&[&["plan", path(&old), "-"], args].concat(), &new.to_string());
    let row = &plan(&["-o", "json"]).json()[0];
    assert_eq!(row["action"], "None", "{row}");
    for action in row["otherwise"].as_array().unwrap() {
        let ran = plan(&["--fail-on", action.as_str().unwrap()]);
        assert!(ran.code == 1 && ran.stdout.contains("held back"), "{ran:?}");
    }
    row["otherwise"].clone()
}

#[test]
fn a_strategy_that_can_release_a_held_change_counts_as_that_change() {
    let with = |strategy| manifest("orders", &streaming(&format!("update: {{strategy: {strategy}}}")));
    for (old, new, expected) in [
        ("Update", "UpdateOrRecreate", json!(["Recreate"])),
        ("Update", "Recreate", json!(["Recreate"])),
        ("Update", "Parallel", json!(["Parallel"])),
        ("UpdateOrRecreate", "Recreate", json!(["Recreate"])),
        ("UpdateOrRecreate", "Parallel", json!(["Parallel"])),
        ("Parallel", "Recreate", json!(["Recreate"])),
        ("UpdateOrRecreate", "Update", json!([])),
        ("Parallel", "UpdateOrRecreate", json!([])),
        ("Recreate", "Parallel", json!([])),
        ("Recreate", "Recreate", json!([])),
    ] {
        assert_eq!(otherwise(&with(old), &with(new)), expected, "{old} to {new}");
    }
    let [old, new] = ["", "update: {strategy: Recreate}"].map(|more| manifest("orders", &batch(more)));
    assert_eq!(otherwise(&old, &new), json!([]));
}

#[test]
fn the_end_of_a_pause_counts_as_any_edit_that_was_made_during_it() {
    let pause = json!({"metadata": {"annotations": {"dataflow-operator.dev/paused": "true"}}});
    for (spec, expected) in [
        (streaming(""), json!(["Update"])),
        (streaming("update: {strategy: Recreate}"), json!(["Recreate"])),
        (streaming("desiredState: Stopped"), json!(["Stop"])),
        (batch(""), json!(["Rerun"])),
    ] {
        let resumed = manifest("orders", &spec);
        let paused = merged(resumed.clone(), pause.clone());
        assert_eq!(otherwise(&paused, &resumed), expected, "{spec}");
        assert_eq!(otherwise(&paused, &paused), json!([]), "{spec}");
    }
}
