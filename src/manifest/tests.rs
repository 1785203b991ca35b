use serde_json::{Value, json};

use super::*;

const JOB: &str = "apiVersion: dataflow-operator.dev/v1alpha1\nkind: DataflowJob\nmetadata:\n  name: a\nspec:\n  labels:\n    one: x\n";

fn values(text: &str) -> Result<Vec<Value>, String> {
    let sources = [Source::new("f", text)];
    objects(&sources)
        .map(|all| all.iter().map(|manifest| manifest.json().clone()).collect())
        .map_err(|error| error.to_string())
}

fn flaws(text: &str) -> Vec<String> {
    let sources = [Source::new("f", text)];
    let all = objects(&sources).unwrap();
    all.iter()
        .filter_map(|manifest| Some(manifest.flaws(manifest.kind()?)))
        .flatten()
        .map(|finding| format!("{} {}", finding.field, finding.message))
        .collect()
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let clean = values(JOB).unwrap();
    let indented = JOB.replace('\n', "\n  ");
    for text in [
        format!("\u{feff}{JOB}"),
        JOB.replace('\n', "\r\n"),
        JOB.trim_end().to_owned(),
        format!("# note\n---\n---\n{JOB}...\n---\n# nothing\n"),
        JOB.replace("one: x", "<<: [&m {one: x}, *m] # merged"),
        JOB.replace("one: x", "<<: {one: other}\n    one: x"),
        format!("apiVersion: v1\nkind: List\nitems:\n- {indented}"),
        serde_json::to_string_pretty(&clean[0]).unwrap().replace("  ", "\t"),
        json!(clean).to_string(),
    ] {
        assert_eq!(
            (values(&text).unwrap(), flaws(&text)),
            (clean.clone(), vec![]),
            "{text}"
        );
    }
}

#[test]
fn what_readers_would_take_differently_is_named() {
    for (from, to, expected) in [
        ("one: x", "one: x\n    one: z", "spec.labels.one is written twice"),
        ("one: x", "on: x", "spec.labels.true is what kubectl makes"),
        (
            "one: x",
            "one: x\n    <<: {one: z}",
            "spec.labels.one stands before a <<",
        ),
        ("v1alpha1", "v1", "apiVersion is"),
        ("dataflow-operator.dev", "dataflow-operator.io", "apiVersion is"),
        ("DataflowJob", "DataFlowJob", "kind is"),
        ("name: a", "name: A_b", "metadata.name \"A_b\" is not"),
        (
            "name: a",
            "name: a\n  labels: {version: 1.10}",
            "metadata.labels.version must be a string",
        ),
        (
            "name: a",
            "name: a\n  annotations: {dataflow-operator.dev/pause: 'true'}",
            "metadata.annotations",
        ),
        ("spec:", "specs:", "specs is not a known field"),
    ] {
        let found = flaws(&JOB.replace(from, to));
        assert!(found.len() == 1 && found[0].starts_with(expected), "{to}: {found:?}");
    }
    assert!(
        flaws(&JOB.replace(
            "dataflow-operator.dev/v1alpha1",
            "dataflow.cnrm.cloud.google.com/v1beta1"
        ))
        .is_empty()
    );
}

#[test]
fn a_field_is_located_on_its_line_or_its_parents() {
    let documents = Source::new("f", &JOB.replace("one: x", "é.b: [p, q]"))
        .documents(&mut Budget::of_mebibytes(BUDGET_MEBIBYTES))
        .unwrap();
    let place = |field| (documents[0].locate(field).line, documents[0].locate(field).column);
    assert_eq!(
        [
            place("spec.labels[\"é.b\"][1]"),
            place("spec.labels.absent"),
            place("spec.label"),
            place("kind")
        ],
        [(7, 14), (6, 3), (5, 1), (2, 1)]
    );
}

#[test]
fn input_past_a_limit_is_refused_with_the_limit() {
    let bomb: String = (1..30)
        .map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1))
        .collect();
    let chain: String = (1..200)
        .map(|level| format!("a{level}: &a{level} [*a{}]\n", level - 1))
        .collect();
    for text in [
        format!("a0: &a0 x\n{bomb}"),
        format!("a0: &a0 x\n{chain}"),
        "[".repeat(100_000),
        "- ".repeat(100_000),
        "a: &a [*a]".to_owned(),
    ] {
        let error = values(&text).unwrap_err();
        assert!(error.contains("limit") || error.contains("own anchor"), "{error}");
    }
}

#[test]
fn written_strings_are_read_back_as_strings() {
    let mut rng = fastrand::Rng::with_seed(1);
    let letters: Vec<char> = "0178_.:-+eExob~#'\" \n\t\\yYnN<{[&*!%@`,é\u{85}\u{2028}"
        .chars()
        .collect();
    let random = (0..3000).map(|_| {
        (0..rng.usize(..6))
            .map(|_| *rng.choice(&letters).unwrap())
            .collect::<String>()
    });
    for text in [
        "007",
        "yes",
        "off",
        "1_000",
        "2026-01-14",
        "1e3",
        "0o7",
        ".inf",
        "<<",
        "null",
    ]
    .map(String::from)
    .into_iter()
    .chain(random)
    {
        let value = json!({"kind": "Namespace", "key": text, "map": {&text: "value"}, "list": [text]});
        assert_eq!(values(&to_yaml(&value).unwrap()), Ok(vec![value]), "{text:?}");
    }
}

#[test]
fn every_annotation_that_a_person_may_write_is_known() {
    let annotated = |pairs: &str| flaws(&JOB.replace("name: a", &format!("name: a\n  annotations: {{{pairs}}}")));
    for (name, right, wrong) in [
        ("paused", "'true'", "always"),
        ("rerun", "'2026-01-31T12:00:00Z'", "now"),
        ("trigger", "'2026-01-31T12:00:00Z'", "now"),
        ("hand-over-to", "shop/orders", "orders"),
    ] {
        let count = |value| annotated(&format!("dataflow-operator.dev/{name}: {value}")).len();
        assert_eq!([count(right), count(wrong)], [0, 1], "{name}");
    }
}

#[test]
fn the_budget_has_room_for_ten_thousand_jobs_that_set_many_fields() {
    let job = "---
apiVersion: dataflow-operator.dev/v1alpha1
kind: DataflowJob
metadata: {name: job-1000}
spec:
  project: acme-001
  region: europe-west1
  type: Streaming
  pipeline: {language: Java, flexTemplate: {path: gs://acme-templates/orders/1.4.0.json}}
  parameters:
    inputSubscription: projects/acme-001/subscriptions/orders-1000
    outputTable: acme-001:shop.orders_1000
    deadLetterTable: acme-001:shop.orders_1000_errors
    query: SELECT id, customer, total, currency, placed_at FROM orders WHERE placed_at > @since
    release: a
  tempLocation: gs://acme-dataflow/tmp
  serviceAccountEmail: worker@acme-001.iam.gserviceaccount.com
  kmsKey: projects/acme-keys/locations/europe-west1/keyRings/dataflow/cryptoKeys/orders
  labels: {team: shop, tier: gold}
  network: {subnetwork: regions/europe-west1/subnetworks/data, publicIPs: false}
  scaling: {initialWorkers: 2, maxWorkers: 20}
  workers: {machineType: n2-standard-4, disk: {sizeGB: 50}}
  streaming: {engine: true}
  experiments: [use_runner_v2]
  restart: {policy: Never}
";
    // One mebibyte's share of them, which is quicker.
    let count = 10_000_usize.div_ceil(super::BUDGET_MEBIBYTES);
    let read = crate::yaml::parse(&job.repeat(count), &mut crate::yaml::Budget::of_mebibytes(1));
    assert_eq!(read.map(|documents| documents.len()), Ok(count));
}
