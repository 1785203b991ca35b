//! `doctor`, against the emulator.

use serde_json::json;

use crate::harness::*;

fn doctor(google: &Emulator, more: &str) -> Ran {
    let spec = streaming(&format!(
        "serviceAccountEmail: worker@acme-prod.iam.gserviceaccount.com, parameters: {{input: a}}, {more}"
    ));
    cli(
        &["doctor", "-", "--anonymous", "--dataflow-endpoint", &google.0.url],
        &manifest("orders", &spec).to_string(),
    )
}

fn google_with_a_template() -> Emulator {
    let google = Emulator::start("100ms");
    let template = json!({"image": "example/orders", "sdkInfo": {"language": "JAVA"}, "metadata": {"name": "orders", "parameters": [{"name": "input"}]}});
    google.call(
        "POST",
        "upload/storage/v1/b/acme/o?uploadType=media&name=t.json",
        template,
    );
    google
}

#[test]
fn doctor_names_each_fault_with_the_command_that_fixes_it_and_starts_nothing() {
    let google = google_with_a_template();
    doctor(&google, "").ok();
    for (settings, spec, rule, command) in [
        (
            "disabledServices: [dataflow.googleapis.com]",
            "",
            "api-disabled",
            "gcloud services enable dataflow.googleapis.com --project acme-prod",
        ),
        (
            "deniedPermissions: [dataflow.jobs.create]",
            "",
            "permission-missing",
            "gcloud projects add-iam-policy-binding acme-prod",
        ),
        (
            "deniedPermissions: [monitoring.timeSeries.list]",
            "health: {maxSystemLag: 1m}",
            "permission-missing",
            "--role roles/monitoring.viewer",
        ),
        (
            "deniedPermissions: [iam.serviceAccounts.actAs]",
            "",
            "act-as",
            "--role roles/iam.serviceAccountUser",
        ),
        (
            "",
            "pipeline: {flexTemplate: {path: gs://acme/none.json}}",
            "template-missing",
            "gcloud storage ls gs://acme/",
        ),
    ] {
        let settings = merged(
            json!({"disabledServices": [], "deniedPermissions": []}),
            yaml(&format!("{{{settings}}}")),
        );
        google.call("PATCH", "emulator/settings", settings);
        let ran = doctor(&google, spec);
        assert!(
            ran.code == 1 && ran.stdout.contains(rule) && ran.stdout.contains(command),
            "{ran:?}"
        );
    }
    let misspelt = manifest("orders", &streaming("parameters: {inptu: a}")).to_string();
    let ran = cli(
        &["doctor", "-", "--anonymous", "--dataflow-endpoint", &google.0.url],
        &misspelt,
    );
    assert!(
        ran.code == 1 && ran.stdout.contains("inptu") && ran.stdout.contains("gcloud storage cat gs://acme/t.json"),
        "{ran:?}"
    );
    assert!(google.jobs().is_empty());
}

#[test]
fn what_could_not_be_checked_does_not_pass_for_fine() {
    let google = google_with_a_template();
    google.inject(json!({"call": "validate", "status": 503}));
    let ran = doctor(&google, "");
    assert!(
        ran.code == 1 && ran.stdout.contains("the launch could not be checked"),
        "{ran:?}"
    );
}
