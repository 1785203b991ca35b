//! `import`, on launches in the forms that public scripts use. Beside each gcloud command is the request that gcloud sent.

use serde_json::{Value, json};

use crate::harness::*;

fn cases(folder: &str, prefixes: &[&str]) -> Vec<String> {
    let names = std::fs::read_dir(format!("{ROOT}/tests/cases/{folder}"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut scripts: Vec<_> = names
        .filter(|name| name.ends_with(".sh") && prefixes.iter().any(|prefix| name.starts_with(prefix)))
        .collect();
    scripts.sort();
    assert!(scripts.len() > 5);
    scripts
        .iter()
        .map(|name| format!("{ROOT}/tests/cases/{folder}/{name}"))
        .collect()
}

fn import(script: &str) -> String {
    cli(
        &[
            "import",
            script,
            "--project=larkspur-dev",
            "--region=us-central1",
            "--image=image",
        ],
        "",
    )
    .ok()
}

/// A launch without what differs harmlessly between gcloud and the operator: the classic route, and a stated `false`.
pub fn essence(target: &str, mut body: Value) -> Value {
    let url = reqwest::Url::parse("http://host").unwrap().join(target).unwrap();
    let mut launch = body.get_mut("launchParameter").map(Value::take).unwrap_or(body);
    url.query_pairs()
        .filter(|(name, _)| name == "gcsPath")
        .for_each(|(_, path)| launch["gcsPath"] = json!(path));
    launch["place"] = json!(url.path().rsplit_once('/').unwrap().0);
    launch["environment"]
        .as_object_mut()
        .unwrap()
        .retain(|name, value| name != "enableStreamingEngine" || *value == true);
    merged(launch, json!({"location": null}))
}

pub fn rendered_essence(manifest: &str, is_update: bool) -> Value {
    let args = ["render", "-", "-o", "json", "--update"];
    let ours = cli(&args[..4 + usize::from(is_update)], manifest).json()[0].take();
    essence(ours["url"].as_str().unwrap(), ours["body"].clone())
}

#[test]
fn a_gcloud_command_imports_and_renders_to_the_request_that_gcloud_sent() {
    for script in cases("launch", &["flex", "classic"]) {
        let is_update = std::fs::read_to_string(&script).unwrap().contains("  --update");
        let mut manifest = yaml(&import(&script));
        // What the user is asked to put into the Secret.
        if manifest["spec"]["parametersFrom"][0]["name"] == "password" {
            let filled = json!({"parametersFrom": null, "parameters": {"password": "made-up-not-a-secret"}});
            manifest = merged(manifest, json!({"spec": filled}));
        }
        let ours = rendered_essence(&manifest.to_string(), is_update);
        match std::fs::read_to_string(script.replace(".sh", ".request.json")) {
            Ok(text) => {
                assert_eq!(
                    ours,
                    essence(yaml(&text)["path"].as_str().unwrap(), yaml(&text)["body"].take()),
                    "{script}"
                )
            }
            // gcloud refuses this one, though Google's guide spells it so.
            Err(_) => assert_eq!(
                ours["transformNameMapping"],
                json!({"WindowVisits": "WindowSessions"}),
                "{script}"
            ),
        }
    }
}

#[test]
fn a_beam_command_line_imports_with_no_value_lost() {
    // What is spelled otherwise, or is the operator's to send.
    let respelled = [
        "delta-LOAD",
        "dataflow",
        "false",
        "graph_validate_only",
        "COST_OPTIMIZED",
    ];
    let values = regex::Regex::new(r#"--\w+[= ]["']?([^-\s\\{"'][^\s"']*)"#).unwrap();
    for script in cases("launch", &["beam"]) {
        let (text, flags) = (
            std::fs::read_to_string(&script).unwrap(),
            cli(&["render", "-", "--update"], &import(&script)).ok(),
        );
        let found: Vec<_> = values
            .captures_iter(text.split_once('\n').unwrap().1)
            .map(|found| found[1].to_owned())
            .collect();
        assert!(found.len() > 4, "{script}");
        for value in found
            .iter()
            .flat_map(|value| value.split(','))
            .filter(|value| !respelled.contains(value))
        {
            assert!(flags.contains(value), "{script} lost {value}: {flags}");
        }
    }
    let spec = |name: &str| yaml(&import(&format!("tests/cases/launch/{name}.sh")))["spec"].take();
    assert_eq!(spec("beam-08")["network"]["publicIPs"], false);
    assert_eq!(
        (
            &spec("beam-12")["parameters"]["max_workers"],
            spec("beam-12").get("scaling")
        ),
        (&json!("4"), None)
    );
    assert_eq!(
        spec("beam-03")["labels"],
        json!({"team": "core", "purpose": "heap-probe"})
    );
    assert_eq!(spec("beam-06")["update"]["transformNameMappings"]["LegacyAudit"], "");
    assert!(!import("tests/cases/launch/beam-08.sh").contains("null"));
}

#[test]
fn a_launch_that_failed_for_real_ends_in_an_error_that_names_its_mistake() {
    let mistakes = [
        "[job-name]",
        "[machine-too-small]",
        "[set-twice]",
        "[subnetwork]",
        "[prime]",
        "^~^",
    ];
    for (script, mistake) in cases("bad", &["bad"]).iter().zip(mistakes) {
        let ran = cli(&["import", script], "");
        assert!(
            ran.code == 1
                && ran
                    .stderr
                    .lines()
                    .any(|line| line.starts_with("error") && line.contains(mistake)),
            "{ran:?}"
        );
    }
}

#[test]
fn what_the_input_does_not_say_is_asked_for() {
    let notes = cli(&["import", "tests/cases/launch"], "").stderr;
    for words in [
        "flex-01.sh:2: orders-stream-20260114-093000: the launch names no project",
        "looks timestamped",
        "kubectl create secret generic invoices-from-sqlserver --from-file=password",
        "pass --image",
    ] {
        assert!(notes.contains(words), "{words}");
    }
    assert!(
        !notes.contains("made-up-not-a-secret")
            && !cli(&["import", "tests/cases/launch/flex-01.sh"], "")
                .stdout
                .contains("  project:")
    );
}

#[test]
fn strings_survive_import_and_kubectl_and_adoption_restarts_nothing() {
    let stage = Stage::new();
    let id = stage.foreign_job("orders", false);
    let values = json!({"a": "007", "b": "yes", "c": "off", "d": "1_000", "e": "2026-01-14", "f": "1.10", "g": "12:30", "on": "~", "y": ""});
    let list: Vec<_> = values
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, value)| format!("{name}={}", value.as_str().unwrap()))
        .collect();
    let script = format!(
        "gcloud dataflow flex-template run orders --region europe-west1 --template-file-gcs-location gs://acme/t --parameters {}",
        list.join(",")
    );
    stage
        .kubectl(
            &["apply", "-f", "-"],
            &cli(&["import", "-", "--project=acme-prod", "--adopt"], &script).ok(),
        )
        .ok();
    assert_eq!(
        (
            &stage.get("orders")["spec"]["parameters"],
            &stage.expect("orders", "Running")["jobID"]
        ),
        (&values, &id)
    );
    assert!(stage.writes().is_empty());
}
