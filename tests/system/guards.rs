//! Bad input, under a cap of 256 MiB of memory and 10 seconds of CPU time.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::*;
use crate::teams::{apply, policy};

#[track_caller]
pub fn capped(args: &[&str], input: &str) -> Ran {
    let ran = run(limited(&format!("{MEMORY_CAP} -t 10")).args(args), input);
    assert!(
        (0..=2).contains(&ran.code),
        "{args:?} of {:.80}: {:.400}",
        input,
        ran.stderr
    );
    ran
}

#[track_caller]
fn is_refused_with_its_limit(command: &str, input: &str) {
    let ran = capped(&[command, "-"], input);
    let said = ran.stdout + &ran.stderr;
    assert!(ran.code > 0 && said.contains("limit"), "{input:.80}: {said:.400}");
}

fn with_definition(definition: &str) -> Value {
    merged(
        streaming("pipeline: {flexTemplate: null}"),
        json!({"pipeline": {"yaml": {"definition": definition}}}),
    )
}

/// Small texts that expand, and large ones.
fn worst_specs() -> Vec<Value> {
    let levels: String = (1..5)
        .map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(7)))
        .collect();
    let bomb = format!(
        "a0: &a0 {}\n{levels}options: {{experiments: *a4}}\npipeline: {{}}\n",
        "x,".repeat(600)
    );
    vec![
        with_definition(&bomb),
        with_definition(&format!("pipeline: [{}]", "[],".repeat(300_000))),
        merged(
            with_definition(&"{{ a }}".repeat(50_000)),
            json!({"parameters": {"jinja_variables": json!({"a": "x".repeat(300_000)}).to_string()}}),
        ),
        merged(
            streaming(""),
            json!({"pipelineOptions": [format!("experiments={}", "x,".repeat(450_000))]}),
        ),
        merged(streaming(""), json!({"experiments": vec!["-"; 30_000]})),
    ]
}

#[test]
fn a_spec_that_expands_is_a_finding() {
    for spec in worst_specs() {
        is_refused_with_its_limit("validate", &manifest("a", &spec).to_string());
    }
}

#[test]
fn a_live_operator_serves_its_other_objects_while_the_worst_specs_are_applied() {
    let mut stage = Stage::new();
    let folder = TempDir::new().unwrap();
    stage.binary = format!("{}/capped", folder.path().display());
    let script =
        format!("printf '#!/bin/bash\\nulimit {MEMORY_CAP} && exec {BINARY} \"$@\"\\n' >\"$0\" && chmod +x \"$0\"");
    run(tool("bash").args(["-c", &script, &stage.binary]), "").ok();
    // Each thread's stack counts towards the cap, and a pod has few.
    stage.env.push(("TOKIO_WORKER_THREADS", "2".to_owned()));
    stage.restart();
    let specs: Vec<_> = worst_specs().into_iter().cycle().take(15).collect();
    for (number, spec) in specs.iter().enumerate() {
        stage.create(&format!("bad-{number}"), spec.clone());
    }
    stage.launch("orders", streaming(""), "Running");
    for number in 0..specs.len() {
        stage.expect(&format!("bad-{number}"), "InvalidSpec: limit");
    }
    stage.restart();
    stage.edit("orders", "desiredState: Stopped", "Stopped");
    assert!(stage.operator.as_mut().unwrap().child.try_wait().unwrap().is_none());
    (0..specs.len()).for_each(|number| stage.delete(&format!("bad-{number}")));
}

#[test]
fn huge_manifests_are_refused_or_cut_short() {
    for input in [
        "a: 1\n---\n".repeat(3_000_000),
        "kind: DataflowJob\n---\n".repeat(1_400_000),
        format!("[{}]", "1,".repeat(15_000_000)),
        (0..800_000).map(|key| format!("k{key}: 1\n")).collect(),
    ] {
        is_refused_with_its_limit("validate", &input);
    }
    let labels: Value = (0..30_000).map(|number| (format!("bad key {number}"), "")).collect();
    let object = merged(manifest("a", &streaming("")), json!({"metadata": {"labels": labels}}));
    assert!(
        capped(&["validate", "-"], &serde_json::to_string_pretty(&object).unwrap())
            .stdout
            .len()
            < 1 << 20
    );
    let spec = merged(streaming(""), json!({"experiments": vec!["not one"; 4900]}));
    let ran = capped(&["validate", "-", "-o", "json"], &manifest("a", &spec).to_string());
    assert_eq!((ran.code, ran.json().as_array().unwrap().len()), (1, 100));
}

#[test]
fn scripts_that_expand_or_nest_are_refused() {
    let launch = "gcloud dataflow jobs run a --gcs-location=gs://acme/t --region=us-east1";
    for script in [
        format!(
            "for a in {}; do cat <<E\n{}\nE\ndone\n",
            "1 ".repeat(9000),
            "x".repeat(300_000)
        ),
        format!("echo {}", "$(: \")\" ".repeat(27_000)),
        format!("echo {}{}", "$(: \")\" ".repeat(999), ")".repeat(999)),
        format!("echo {}{}", "${a:-\"}\"".repeat(30), "}".repeat(30)),
        format!("echo {}", "$\\\n(".repeat(100_000)),
        ";".repeat(1_000_000),
        format!("for a in {}; do {launch}; done", "1 ".repeat(9000)),
        format!("A='a a'\n{}{launch} $A", "A=\"$A $A\"\n".repeat(22)),
        format!("{}{launch} $A", "A=$A$A;".repeat(40)),
        format!("{launch} {}", "''".repeat(500_000)),
    ] {
        is_refused_with_its_limit("import", &script);
    }
    let body = r#"\"a\":[\"b\"],"#.repeat(20);
    capped(
        &["import", "-"],
        &format!("R=$(curl -H \"Bearer $(token)\" -d \"{{{body}}}\")\n{launch}"),
    )
    .ok();
}

#[test]
fn a_ci_file_of_a_mebibyte_is_imported() {
    let launch = "dataflow, jobs, run, a, --project=acme-prod, --region=us-east1, --gcs-location=gs://acme/t";
    let other = "a, ".repeat(330_000);
    let build = format!("steps:\n- name: gcr.io/cloud-builders/gcloud\n  args: [{launch}]\n  waitFor: [{other}]\n");
    assert!(capped(&["import", "-"], &build).ok().contains("gs://acme/t"));
}

#[test]
fn a_workflow_of_many_steps_is_imported() {
    let launch = "gcloud dataflow jobs run a --project=acme-prod --region=us-east1 --gcs-location=gs://acme/t";
    let others = "    - run: ''\n".repeat(30_000);
    let workflow = format!("jobs:\n  a:\n    steps:\n{others}    - run: {launch}\n");
    assert!(capped(&["import", "-"], &workflow).ok().contains("gs://acme/t"));
}

#[test]
fn the_long_words_of_one_script_take_no_memory_while_the_next_is_read() {
    let folder = TempDir::new().unwrap();
    for number in 0..40 {
        let script = format!("echo {number}{}", r"a\b".repeat(25_000));
        std::fs::write(folder.path().join(format!("{number}.sh")), script).unwrap();
    }
    let launch =
        "gcloud dataflow flex-template run a --project=acme-prod --template-file-gcs-location=gs://acme/t.json";
    std::fs::write(folder.path().join("launch.sh"), launch).unwrap();
    let manifests = capped(&["import", folder.path().to_str().unwrap()], "").ok();
    assert!(manifests.contains("gs://acme/t.json"));
}

#[test]
fn folders_that_link_to_each_other_are_read_once_and_a_dangling_link_is_a_warning() {
    let root = TempDir::new().unwrap();
    let folder = |number: u32| root.path().join(number.to_string());
    for number in 0..30 {
        std::fs::create_dir(folder(number)).unwrap();
        (0..30).for_each(|other| symlink(folder(other), folder(number).join(format!("to-{other}"))).unwrap());
    }
    std::fs::write(folder(7).join("job.yaml"), manifest("a", &streaming("")).to_string()).unwrap();
    for name in ["gone.yaml", "gone.txt"] {
        symlink(root.path().join("nothing"), root.path().join(name)).unwrap();
    }
    let ran = capped(&["validate", root.path().to_str().unwrap()], "");
    assert!(ran.code == 0 && ran.stderr.contains("1 DataflowJob checked"), "{ran:?}");
    assert!(
        ran.stderr.contains("gone.yaml is a link to nothing") && !ran.stderr.contains("gone.txt"),
        "{ran:?}"
    );
}

#[test]
fn a_parameter_stays_text_in_what_render_and_import_print() {
    let value = "a'\\\u{1b}[2J\u{9b}\n::error::b ##[error]";
    let is_text = |text: &str| {
        let is_command = |line: &str| line.trim_start().starts_with("::") || line.contains("##[");
        !text.contains(|letter: char| letter.is_control() && letter != '\n') && !text.lines().any(is_command)
    };
    let job = manifest("a", &merged(streaming(""), json!({"parameters": {"p": value}})))
        .to_string()
        .replace('\u{9b}', "\\u009b");
    let flags = cli(&["render", "-", "--as", "java"], &job).ok();
    let json = cli(&["render", "-", "-o", "json"], &job);
    assert!(
        is_text(&flags) && is_text(&json.stdout) && is_text(&cli(&["render", "-"], &job).ok()),
        "{flags}"
    );
    assert_eq!(json.json()[0]["body"]["launchParameter"]["parameters"]["p"], value);
    let echoed = run(
        tool("bash").args(["-c", &format!("printf %s {}", flags.split_once('\n').unwrap().1)]),
        "",
    );
    assert!(echoed.ok().ends_with(&format!("--p={value}")));
    let script =
        "gcloud dataflow jobs run a --gcs-location=gs://acme/t --region=us-east1 --parameters='p=a\n::error::b'";
    let imported = cli(&["import", "-"], script).stdout;
    assert!(
        is_text(&imported) && yaml(&imported)["spec"]["parameters"]["p"] == "a\n::error::b",
        "{imported}"
    );
}

#[test]
fn an_illegal_name_is_the_one_error_and_a_generated_one_is_none() {
    let job = |metadata: Value| merged(manifest("a", &streaming("")), json!({"metadata": metadata})).to_string();
    let found = cli(&["validate", "-", "-o", "json"], &job(json!({"name": "Bad_Name"}))).json();
    assert_eq!((&found[0]["field"], found.get(1)), (&json!("metadata.name"), None));
    let generated = job(json!({"name": null, "generateName": "nightly-"}));
    cli(
        &["validate", "--strict", "-"],
        &format!("{generated}\n---\n{generated}"),
    )
    .ok();
    shared_cluster()
        .kubectl(&["create", "--dry-run=server", "-f", "-"], &generated)
        .ok();
    assert_eq!(
        cli(
            &["validate", "-"],
            &job(json!({"name": null, "generateName": "Nightly-"}))
        )
        .code,
        1
    );
}

#[test]
fn validate_and_render_apply_the_policies_in_their_own_input_where_they_are_known_to_apply() {
    let objects = format!(
        "{}\n---\n{}\n---\n",
        manifest("a", &streaming("")),
        policy("a", "limits: {projects: [other]}")
    );
    let namespace = |team: &str| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default", "labels": {"team": team}}});
    let validate = |more: &str| cli(&["validate", "-"], &format!("{objects}{more}"));
    assert!(validate(&namespace("a").to_string()).stdout.contains("policy-limit"));
    validate(&namespace("b").to_string()).ok();
    let rendered = cli(&["render", "-"], &format!("{objects}{}", namespace("a")));
    assert!(
        rendered.code == 1 && rendered.stderr.contains("policy-limit"),
        "{rendered:?}"
    );
    let unknown = validate("");
    assert!(
        unknown.code == 0 && unknown.stderr.contains("is not applied to default"),
        "{unknown:?}"
    );
}

#[test]
fn what_import_could_not_work_out_is_an_error_in_its_manifest() {
    let script = "gcloud dataflow jobs run a --project=acme-prod --gcs-location=gs://acme/t --region=us-east1 --parameters=day=$day";
    let found = cli(&["validate", "-", "-o", "json"], &cli(&["import", "-"], script).stdout);
    assert_eq!((found.code, &found.json()[0]["rule"]), (1, &json!("unresolved")));
}

#[test]
fn the_places_annotation_opens_no_project_that_the_policy_forbids() {
    shared_cluster().create_namespace("curious", json!({"team": "curious"}));
    apply(&policy("curious", "limits: {projects: [acme-prod]}"));
    let stage = Stage::with("namespaces: [curious]");
    let metadata = json!({"annotations": {"dataflow-operator.dev/places": r#"["forbidden/us-east1/a"]"#}, "finalizers": ["dataflow-operator.dev/stop-job"]});
    let object = merged(manifest("a", &streaming("")), json!({"metadata": metadata}));
    stage
        .cluster
        .call("POST", &format!("{API}/namespaces/curious/dataflowjobs"), &object);
    stage.expect("curious/a", "Running");
    assert!(
        stage
            .dataflow
            .calls(&["list"])
            .iter()
            .all(|call| call["project"] == "acme-prod")
    );
}

#[test]
fn input_on_which_a_library_panics_gets_a_plain_error() {
    let script = "$(a <<E ${A}\nE\n";
    let spec = streaming("stop: {drainTimeout: 18446744073709551615s500ms500ms}");
    for ran in [
        capped(&["import", "-"], script),
        capped(&["validate", "-"], &manifest("a", &spec).to_string()),
    ] {
        assert!(ran.code > 0 && !ran.stderr.contains("panicked"), "{ran:?}");
    }
}
