use serde_json::{Value, json};

use crate::harness::*;

fn plan(old: Option<&Value>, new: Option<&Value>, args: &[&str]) -> Ran {
    let [old, new] = [old, new].map(|spec| {
        file(
            &spec
                .map(|spec| manifest("orders", spec).to_string())
                .unwrap_or_default(),
        )
    });
    cli(&[&["plan", path(&old), path(&new)], args].concat(), "")
}

#[test]
fn the_controller_does_what_plan_said() {
    let stage = Stage::new();
    let recreating = streaming("update: {strategy: UpdateOrRecreate}");
    let cases = [
        (None, Some(""), "Launch", "", "Running", "launch"),
        (
            Some(streaming("")),
            Some("stop: {mode: Cancel}"),
            "None",
            "",
            "Running",
            "",
        ),
        (
            Some(streaming("")),
            Some("scaling: {maxWorkers: 20}"),
            "Scale",
            "spec.scaling.maxWorkers",
            "Running",
            "scale",
        ),
        (
            Some(streaming("")),
            Some("parameters: {a: b}"),
            "Update",
            "spec.parameters.a",
            "Running",
            "launch",
        ),
        (
            Some(recreating),
            Some("region: us-east1"),
            "Recreate",
            "spec.region",
            "Running",
            "drain launch",
        ),
        (
            Some(streaming("")),
            Some("network: {name: vpc}"),
            "Blocked",
            "spec.network.name",
            "RecreateRequired",
            "",
        ),
        (
            Some(streaming("")),
            Some("workers: {machineType: large}"),
            "Blocked",
            "spec.workers.machineType",
            "InvalidSpec",
            "",
        ),
        (
            Some(batch("")),
            Some("runToken: x"),
            "Rerun",
            "spec.runToken",
            "Succeeded",
            "launch",
        ),
        (
            Some(batch("")),
            Some("labels: {a: b}"),
            "None",
            "spec.labels.a",
            "Succeeded",
            "",
        ),
        (
            Some(streaming("")),
            Some("desiredState: Stopped"),
            "Stop",
            "spec.desiredState",
            "Stopped",
            "drain",
        ),
        (Some(streaming("")), None, "Stop", "", "", "drain"),
        (Some(streaming("deletionPolicy: Orphan")), None, "Orphan", "", "", ""),
    ];
    for (index, (old, edit, action, fields, reason, calls)) in cases.into_iter().enumerate() {
        let new = edit.map(|edit| merged(old.clone().unwrap_or(streaming("")), yaml(&format!("{{{edit}}}"))));
        let said = &plan(old.as_ref(), new.as_ref(), &["-o", "json"]).json()[0];
        assert_eq!(
            (&said["action"], &said["fields"]),
            (&json!(action), &fields.split_whitespace().collect()),
            "{edit:?}"
        );
        assert_eq!(said["losesState"], ["Recreate", "Stop"].contains(&action));

        let name = format!("job-{index}");
        old.iter().for_each(|old| {
            drop(stage.launch(
                &name,
                old.clone(),
                if old["type"] == "Batch" { "Succeeded" } else { "Running" },
            ))
        });
        stage.dataflow.forget_calls();
        match (old, edit) {
            (None, _) => drop(stage.launch(&name, new.unwrap(), reason)),
            (_, Some(edit)) => drop(stage.edit(&name, edit, reason)),
            (_, None) => {
                stage.delete(&name);
                stage.await_gone(&name);
            }
        }
        assert_eq!(stage.writes().join(" "), calls, "{edit:?}");
    }
}

#[test]
fn an_answer_that_depends_on_the_live_job_says_so_and_counts_for_fail_on() {
    let (old, new) = (streaming("streaming: null"), streaming("streaming: null, runToken: x"));
    let text = plan(Some(&old), Some(&new), &[]).ok();
    assert!(
        text.starts_with("Update    default/orders") && text.contains("If it is a batch job: Rerun"),
        "{text}"
    );
    assert_eq!(
        ["stop,recreate", "Rerun", "reboot"].map(|actions| plan(Some(&old), Some(&new), &["--fail-on", actions]).code),
        [0, 1, 2]
    );
}

#[test]
fn markdown_keeps_users_text_as_text() {
    let new = merged(
        batch(""),
        json!({"update": {"strategy": "Recreate"}, "parameters": {"a|b\n<img> @all `x`": "1"}}),
    );
    let text = plan(Some(&batch("")), Some(&new), &["-o", "markdown"]).stdout;
    let row = text.lines().last().unwrap();
    assert!(
        row.starts_with("| <code>default/orders</code> | **Blocked**") && row.matches('|').count() == 5,
        "{text}"
    );
    assert!(!row.contains(['@', '`']) && !row.contains("<img"), "{text}");
}

#[test]
fn a_change_that_was_merged_as_a_dry_run_or_a_rename_is_not_passed_off_as_harmless() {
    let (rehearsed, real) = (
        streaming("dryRun: true, update: {strategy: Recreate}"),
        streaming("update: {strategy: Recreate}"),
    );
    assert_eq!(plan(Some(&rehearsed), Some(&real), &["--fail-on", "Recreate"]).code, 1);
    let old = file(&manifest("old", &streaming("jobName: x, deletionPolicy: Orphan")).to_string());
    let renamed = manifest("new", &streaming("jobName: x, adoption: {policy: Required}")).to_string();
    let rows = cli(&["plan", path(&old), "-", "-o", "json"], &renamed).json();
    assert_eq!([&rows[0]["action"], &rows[1]["action"]], ["Blocked", "Orphan"]);
}

#[test]
fn spelling_out_what_applied_anyway_needs_no_recreate() {
    let program = crate::programs::program(
        "streaming: null, tempLocation: gs://acme/t, pipeline: {language: Python}, network: {subnetwork: regions/europe-west1/subnetworks/a}",
    );
    let edit = "{streaming: {engine: true}, experiments: [use_runner_v2], network: {name: default, subnetwork: projects/acme-prod/regions/europe-west1/subnetworks/a}}";
    assert_eq!(
        plan(
            Some(&program),
            Some(&merged(program.clone(), yaml(edit))),
            &["-o", "json"]
        )
        .json()[0]["action"],
        "Update"
    );
}
