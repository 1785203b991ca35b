//! `validate`, `render` and the generated artefacts.

use serde_json::{Value, json};

use crate::harness::*;

fn job(name: &str, spec: &str) -> String {
    manifest(name, &streaming(spec)).to_string()
}

fn rules_of(ran: &Ran) -> Vec<String> {
    ran.json()
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["rule"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn validate_marks_the_line_in_every_format() {
    let validate = |format| cli(&["validate", "examples/wrong.yaml", "-o", format], "");
    let text = validate("text");
    assert_eq!(text.code, 1);
    assert!(
        text.stdout.contains("examples/wrong.yaml:13:5")
            && text
                .stdout
                .contains("13 |     machineType: n2-custom-6-3000\n   |     ^^^"),
        "{text:?}"
    );
    assert!(
        !text.stdout.contains('\x1b')
            && run(
                tool(BINARY)
                    .args(["validate", "examples/wrong.yaml"])
                    .env("CLICOLOR_FORCE", "1"),
                ""
            )
            .stdout
            .contains('\x1b')
    );
    let expected = json!({
        "rule": "custom-machine", "severity": "Error", "field": "spec.workers.machineType",
        "message": "memory is in MB and must be a multiple of 256, which 3000 is not",
        "hint": "use 3072", "object": "default/wrong", "file": "examples/wrong.yaml", "line": 13, "column": 5,
    });
    assert_eq!(validate("json").json(), json!([expected]));
    let location =
        json!({"artifactLocation": {"uri": "examples/wrong.yaml"}, "region": {"startLine": 13, "startColumn": 5}});
    assert_eq!(
        validate("sarif").json()["runs"][0]["results"][0]["locations"][0]["physicalLocation"],
        location
    );
    assert!(
        validate("github")
            .stdout
            .starts_with("::error file=examples/wrong.yaml,line=13,col=5,title=custom-machine::default/wrong: ")
    );
}

#[test]
fn users_text_cannot_become_a_command_and_a_password_is_not_repeated() {
    let odd = merged(
        streaming(""),
        json!({"\n::add-mask::x %0A \u{1b}[2J": 1, "parameters": {"password": "hunter2-hunter2"}}),
    );
    let nightly = json!({"schedule": "0 2 * * *", "jobTemplate": {"spec": merged(batch(""), json!({"parameters": odd["parameters"]}))}});
    let (job, schedule) = (
        manifest("a", &odd),
        merged(manifest("a", &nightly), json!({"kind": "DataflowSchedule"})),
    );
    for (format, object) in [("github", &job), ("text", &job), ("text", &schedule)] {
        let output = cli(
            &["validate", "-", "-o", format],
            &serde_json::to_string_pretty(object).unwrap(),
        )
        .stdout;
        assert!(
            output.contains("inline-secret") && !output.contains("hunter2") && !output.contains('\x1b'),
            "{output}"
        );
        assert!(
            !output.lines().any(|line| line.trim_start().starts_with("::add-mask")),
            "{output}"
        );
    }
}

#[test]
fn the_exit_status_tells_findings_from_unreadable_input() {
    let warned = job("a", "region: null");
    for (args, input, code, words) in [
        (&["validate", "-"][..], &*warned, 0, "0 errors, 1 warning"),
        (&["validate", "-", "--strict"], &warned, 1, "1 warning"),
        (&["validate", "-"], "", 2, "the input is empty"),
        (&["render", "-"], "kind: ConfigMap", 2, "no DataflowJob"),
        (
            &["validate", "-", "--allow-empty"],
            "kind: ConfigMap",
            0,
            "0 DataflowJobs",
        ),
        (&["validate", "-"], "a:\n\tb: [", 2, "<stdin>:2:"),
        (&["validate", "absent.yaml"], "", 2, "cannot open absent.yaml"),
        (&["render", "examples/wrong.yaml"], "", 1, "custom-machine"),
        (&["import", "-"], "ls -l", 2, "found no gcloud launch"),
    ] {
        let ran = cli(args, input);
        assert!(ran.code == code && ran.stderr.contains(words), "{args:?}: {ran:?}");
    }
}

#[test]
fn hostile_files_are_refused_under_a_memory_cap() {
    let bomb: String = (1..40)
        .map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}, *a{0}]\n", level - 1))
        .collect();
    let wide = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(10_000));
    for text in [
        "#".repeat(33 << 20),
        "{a: ".repeat(1 << 20),
        format!("a0: &a0 x\n{bomb}"),
        wide,
    ] {
        let ran = run(limited("-v 400000").args(["validate", "-"]), &text);
        assert!(ran.code == 2 && ran.stderr.contains("limit"), "{ran:?}");
    }
}

#[test]
fn two_objects_cannot_claim_one_job() {
    let validate = |other: &str| {
        rules_of(&cli(
            &["validate", "-", "-o", "json"],
            &format!("{}\n---\n{}", job("a", ""), job("b", other)),
        ))
    };
    assert_eq!(validate("jobName: a"), ["duplicate-job"]);
    assert!(validate("jobName: a, region: us-east1").is_empty());
}

#[test]
fn parameters_are_checked_against_their_own_templates_metadata() {
    let bare = file(
        r#"{"name": "t", "parameters": [{"name": "topic", "helpText": "The topic.", "regexes": ["^projects/.+$"]}]}"#,
    );
    let spec = file(&format!(
        "\u{feff}{}",
        json!({"image": "i", "metadata": {"name": "u", "parameters": [{"name": "table", "is_optional": false}]}})
    ));
    let input = format!(
        "{}\n---\n{}",
        job("a", "parameters: {topic: x, tpoic: x}"),
        job("b", "pipeline: {flexTemplate: {path: gs://acme/u}}")
    );
    let ran = cli(
        &[
            "validate",
            "-",
            "-o",
            "json",
            "--template-metadata",
            path(&bare),
            "--template-metadata",
            &format!("gs://acme/u={}", path(&spec)),
        ],
        &input,
    );
    assert_eq!(
        rules_of(&ran),
        ["parameter-undeclared", "parameter-pattern", "parameter-missing"]
    );
    assert_eq!(ran.json()[0]["hint"], "did you mean topic?");
}

#[test]
fn the_output_of_helm_kustomize_and_kubectl_is_read_from_standard_input() {
    let chart = tempfile::tempdir().unwrap();
    std::fs::create_dir(chart.path().join("templates")).unwrap();
    std::fs::write(
        chart.path().join("Chart.yaml"),
        "{apiVersion: v2, name: jobs, version: 1.0.0}",
    )
    .unwrap();
    std::fs::copy(
        format!("{ROOT}/examples/gpu.yaml"),
        chart.path().join("templates/job.yaml"),
    )
    .unwrap();
    let of_helm = run(tool("helm").arg("template").arg(chart.path()), "").ok()
        + &run(tool("helm").args(["template", "charts/dataflow-operator"]), "").ok();
    let kubectl = |args: &[&str]| shared_cluster().kubectl(args, "").ok();
    kubectl(&["apply", "-f", "examples/gpu.yaml"]);
    let of_kubectl = kubectl(&[
        "get",
        "dfj",
        "-o",
        "yaml",
        "--show-managed-fields",
        "--field-selector=metadata.name=summarise-tickets",
    ]);
    for text in [of_helm, of_kubectl] {
        assert_eq!(cli(&["validate", "-", "--strict"], &text).ok(), "");
        assert_eq!(
            cli(&["render", "-"], &text).ok(),
            cli(&["render", "examples/gpu.yaml"], "").ok()
        );
    }
    let of_kustomize = run(tool("kustomize").args(["build", "examples/gitops/production"]), "").ok();
    assert_eq!(cli(&["validate", "-", "--strict"], &of_kustomize).ok(), "");
    assert_eq!(
        cli(&["render", "-", "-o", "json"], &of_kustomize).json()[0]["object"],
        "pipelines/returns"
    );
}

#[test]
fn a_policy_applies_by_the_labels_of_a_namespace_that_is_given() {
    let args = ["render", "examples/teams/job.yaml", "--as", "defaults", "--policy"];
    assert!(
        cli(&[&args[..], &["examples/teams/policy.yaml"]].concat(), "")
            .ok()
            .contains("spec.project: acme-shop (Policy)")
    );
    let relabelled = std::fs::read_to_string(format!("{ROOT}/examples/teams/policy.yaml"))
        .unwrap()
        .replace("  labels: {team: shop}", "");
    assert!(
        cli(&[&args[..], &["-"]].concat(), &relabelled)
            .stderr
            .contains("project-required")
    );
}

#[test]
fn the_same_settings_render_for_each_language() {
    let input = job(
        "a",
        "tempLocation: gs://acme/tmp, labels: {team: shop}, network: {publicIPs: false}, streaming: {mode: AtLeastOnce}, parameters: {q: a $b}",
    );
    for (language, expected) in [
        (
            "java",
            "--jobName=a --tempLocation=gs://acme/tmp --gcpTempLocation=gs://acme/tmp --stagingLocation=gs://acme/tmp --usePublicIps=false --enableStreamingEngine=true --maxNumWorkers=10 --labels={\"team\":\"shop\"} --dataflowServiceOptions",
        ),
        (
            "python",
            "--job_name=a --temp_location=gs://acme/tmp --staging_location=gs://acme/tmp/staging --no_use_public_ips --enable_streaming_engine --max_num_workers=10 --labels=team=shop --dataflow_service_options",
        ),
        (
            "go",
            "--job_name=a --temp_location=gs://acme/tmp --staging_location=gs://acme/tmp/staging --no_use_public_ips --max_num_workers=10 --labels={\"team\":\"shop\"} --dataflow_service_options",
        ),
    ] {
        // Through a real shell, as someone who pastes them would.
        let text = cli(&["render", "-", "--as", language], &input).ok();
        let words = run(
            tool("bash").args(["-c", &format!("echo {}", text.split_once('\n').unwrap().1)]),
            "",
        )
        .ok();
        assert_eq!(
            words,
            format!(
                "--runner=DataflowRunner --project=acme-prod --region=europe-west1 {expected}=streaming_mode_at_least_once --q=a $b\n"
            )
        );
    }
}

#[test]
fn the_artefacts_are_usable() {
    let schema = cli(&["schema"], "").json();
    let workers = &schema["properties"]["spec"]["properties"]["workers"];
    assert_eq!(
        (&workers["additionalProperties"], &workers["type"]),
        (&json!(false), &json!(["object", "null"]))
    );
    assert!(
        cli(&["rules", "-o", "json"], "")
            .json()
            .as_array()
            .unwrap()
            .iter()
            .any(|rule: &Value| rule["rule"] == "disk-too-small")
    );
    run(tool("bash").arg("-n"), &cli(&["completions", "bash"], "").ok()).ok();
    assert!(
        ["zsh", "fish", "powershell"]
            .iter()
            .all(|shell| cli(&["completions", shell], "").ok().contains("template-metadata"))
    );
}

/// Helm stands in for an editor: it checks a chart's values against a JSON Schema.
#[test]
fn the_json_schema_takes_an_empty_map_and_refuses_what_the_cluster_does() {
    let chart = tempfile::tempdir().unwrap();
    let write = |name, text: &str| std::fs::write(chart.path().join(name), text).unwrap();
    write("Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}");
    // Helm drops nulls from values, except inside a list.
    let schema = json!({"properties": {"jobs": {"items": cli(&["schema"], "").json()}}});
    write("values.schema.json", &schema.to_string());
    for (field, value, is_valid) in [
        ("parameters", json!({"a": "b"}), true),
        ("parameters", json!(null), true),
        ("parameters", json!({"$serde_json::private::RawValue": "b"}), false),
        ("wrokers", json!({}), false),
    ] {
        let mut job = manifest("a", &streaming(""));
        job["spec"][field] = value;
        write("values.yaml", &json!({"jobs": [job]}).to_string());
        let ran = run(tool("helm").arg("template").arg(chart.path()), "");
        assert_eq!(ran.code == 0, is_valid, "{job}: {ran:?}");
    }
}
