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

fn rows(old: &[Value], new: &[Value], args: &[&str]) -> Ran {
    let [old, new] =
        [old, new].map(|objects| file(&json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()));
    cli(&[&["plan", path(&old), path(&new)], args].concat(), "")
}

fn actions(old: &[Value], new: &[Value]) -> String {
    let rows = rows(old, new, &["-o", "json"]).json();
    let actions: Vec<_> = rows
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["action"].as_str().unwrap())
        .collect();
    actions.join(" ")
}

#[test]
fn changes_show_their_values_cut_and_without_secrets() {
    let old = streaming("scaling: {maxWorkers: 5}, parameters: {dbPassword: hunter2}");
    let new = streaming(&format!(
        "scaling: {{maxWorkers: 9}}, runToken: two, pipelineOptions: [apiKey=hunter4], experiments: ['x --password hunter7'],
         parameters: {{dbPassword: hunter3, db_pass: hunter8, cache: 'redis://:hunter9@h', db: 'jdbc:oracle:thin:a/hunter1@h', url: 'jdbc:x://db?user=a&password=hunter5', json: '{{\"token\": \"hunter6\"}}', query: {}}}",
        "x".repeat(5000)
    ));
    for format in ["text", "markdown", "json"] {
        let text = plan(Some(&old), Some(&new), &["-o", format]).stdout;
        assert!(
            !text.contains("hunter") && text.contains("two") && text.len() < 4000,
            "{text}"
        );
    }
    let changes = plan(Some(&old), Some(&new), &["-o", "json"]).json()[0]["changes"].take();
    assert!(
        changes
            .as_array()
            .unwrap()
            .contains(&json!({"field": "spec.scaling.maxWorkers", "from": 5, "to": 9})),
        "{changes}"
    );
}

#[test]
fn a_rename_is_a_move_only_with_from_and_across_namespaces_only_with_consent() {
    let old = manifest("old", &streaming("jobName: x"));
    let heir = |more: &str| {
        manifest(
            "new",
            &streaming(&format!("jobName: x, adoption: {{from: default/old}}, {more}")),
        )
    };
    let (old_side, abroad) = (
        std::slice::from_ref(&old),
        merged(heir(""), json!({"metadata": {"namespace": "b"}})),
    );
    assert_eq!(actions(old_side, &[heir("")]), "Move None");
    assert_eq!(actions(old_side, &[heir(""), old.clone()]), "None None");
    assert_eq!(actions(&[heir(""), old.clone()], &[heir("")]), "Move None");
    assert_eq!(actions(old_side, std::slice::from_ref(&abroad)), "Blocked Stop");
    let consenting = merged(
        old.clone(),
        json!({"metadata": {"annotations": {"dataflow-operator.dev/hand-over-to": "b/new"}}}),
    );
    assert_eq!(actions(&[consenting], &[abroad]), "Move None");

    let own_job = manifest("new", &streaming(""));
    assert_eq!(
        actions(
            &[own_job, old.clone()],
            &[manifest("new", &streaming("adoption: {from: old}"))]
        ),
        "None Stop"
    );
    let recreated = [heir("update: {strategy: Recreate}, runToken: x")];
    assert_eq!(rows(old_side, &recreated, &["--fail-on", "Recreate"]).code, 1);
    let text = rows(old_side, &[manifest("new", &streaming("jobName: x"))], &[]).ok();
    assert!(text.contains("set spec.adoption.from to default/old"), "{text}");
}

#[test]
fn a_policy_change_shows_who_it_blocks() {
    let policy = |most: u32| {
        let spec = json!({"namespaceSelector": {}, "limits": {"maxWorkers": most}});
        merged(manifest("team", &spec), json!({"kind": "DataflowPolicy"}))
    };
    let side = |most| {
        [
            manifest("large", &streaming("scaling: {maxWorkers: 50}")),
            manifest("small", &streaming("scaling: {maxWorkers: 5}")),
            policy(most),
        ]
    };
    assert_eq!(actions(&side(100), &side(10)), "Blocked None");
}

#[test]
fn two_hundred_jobs_fit_in_one_comment_and_a_mass_stop_fails_the_example_workflow() {
    let fleet = |count, release: &str| -> Vec<Value> {
        let spec = streaming(&format!("parameters: {{a: {release}, b: {release}, c: {release}}}"));
        (0..count)
            .map(|number| manifest(&format!("orders-from-the-shop-{number}"), &spec))
            .collect()
    };
    let text = rows(
        &fleet(200, &"a".repeat(150)),
        &fleet(199, &"b".repeat(150)),
        &["-o", "markdown"],
    )
    .ok();
    assert!(
        text.len() < 65_536 && text.matches("**Update**").count() == 199,
        "{}",
        text.len()
    );
    assert!(text.find("**Stop**").unwrap() < text.find("<details>").unwrap());

    let workflow = std::fs::read_to_string(format!("{ROOT}/examples/gitops/pull-request.yaml")).unwrap();
    let flags = workflow
        .split("plan old.yaml new.yaml ")
        .nth(1)
        .unwrap()
        .split(" >")
        .next()
        .unwrap();
    let flags: Vec<&str> = flags.split(' ').collect();
    assert_eq!(
        [199, 1].map(|left| rows(&fleet(200, "a"), &fleet(left, "a"), &flags).code),
        [0, 1]
    );
}

#[test]
fn cost_is_an_estimate_that_follows_the_price_list_and_is_null_when_unknown() {
    let sized = |most| {
        streaming(&format!(
            "workers: {{machineType: n2-standard-2}}, scaling: {{maxWorkers: {most}}}"
        ))
    };
    let cost = |new: &Value, args: &[&str]| {
        plan(Some(&sized(5)), Some(new), &[&["-o", "json"], args].concat()).json()[0]["cost"].take()
    };
    // 2 × 0.069 + 8 × 0.003557 + 30 × 0.000054
    let listed = cost(&sized(10), &[]);
    assert_eq!(
        [
            &listed["before"]["min"],
            &listed["before"]["max"],
            &listed["after"]["max"]
        ],
        [0.168076, 0.84038, 1.68076]
    );
    assert_eq!(cost(&streaming("prime: true"), &[])["after"], Value::Null);

    let prices = file(
        &std::fs::read_to_string(format!("{ROOT}/src/cost/prices.json"))
            .unwrap()
            .replace("0.069", "1.069"),
    );
    assert_eq!(
        cost(&sized(10), &["--prices", path(&prices)])["before"]["min"],
        2.168076
    );
    let text = plan(Some(&sized(5)), Some(&sized(10)), &[]).ok();
    assert!(
        text.contains("Estimated cost for each hour that all jobs run: $0.17 to $0.84 → $0.17 to $1.68"),
        "{text}"
    );
}

#[test]
fn policies_from_a_pipe_apply_to_both_sides() {
    let side = |most| {
        let spec = streaming(&format!("project: null, scaling: {{maxWorkers: {most}}}"));
        file(&manifest("a", &spec).to_string())
    };
    let (old, new) = (side(10), side(20));
    let policy = json!({
        "apiVersion": "dataflow-operator.dev/v1alpha1", "kind": "DataflowPolicy", "metadata": {"name": "all"},
        "spec": {"namespaceSelector": {}, "defaults": {"project": "acme-prod"}},
    });
    let args = ["plan", path(&old), path(&new), "--policy", "-", "-o", "json"];
    assert_eq!(cli(&args, &policy.to_string()).json()[0]["action"], "Scale");
}
