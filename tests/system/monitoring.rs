use serde_json::{Value, json};

use crate::chart::rendered;
use crate::harness::*;

fn promtool(args: &[&str], input: &str) -> String {
    run(tool("promtool").args(args), input).ok()
}

fn alerts() -> Value {
    rendered("alerts: {enabled: true}", "PrometheusRule")[0]["spec"].take()
}

#[test]
fn promtool_accepts_the_metrics_and_the_chart_uses_only_those() {
    let stage = Stage::new();
    stage.launch("orders", streaming(""), "Running");
    stage.launch(
        "broken",
        streaming("labels: {emulator-fail: start}, restart: {limit: 1}"),
        "JobFailed",
    );
    let operator = stage.operator();
    until("the census", || {
        operator.metric(r#"jobs{state="Failed",reason="JobFailed"}"#) == 1.0
    });
    for (series, expected) in [
        ("jobs", 2.0),
        (r#"actions_total{action="restart"}"#, 1.0),
        (r#"dataflow_calls_total{method="launch",code="200"}"#, 3.0),
    ] {
        assert_eq!(operator.metric(series), expected, "{series}");
    }
    stage.dataflow.inject(json!({"status": 503}));
    until("the last good poll to age", || {
        operator.metric("poll_age_seconds") > 1.0
    });
    let metrics = operator.get("metrics").1;
    promtool(&["check", "metrics"], &metrics);

    let dashboard: Value = serde_json::from_str(
        rendered("dashboard: {enabled: true}", "ConfigMap")[0]["data"]["dataflow-operator.json"]
            .as_str()
            .unwrap(),
    )
    .unwrap();
    let queries: Vec<Value> = dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .map(|panel| json!({"record": "panel", "expr": panel["targets"][0]["expr"]}))
        .collect();
    promtool(
        &[
            "check",
            "rules",
            path(&file(
                &json!({"groups": [{"name": "panels", "rules": queries}]}).to_string(),
            )),
        ],
        "",
    );
    let used = format!("{dashboard}{}", alerts());
    for name in regex::Regex::new(r"dataflow_operator_\w+").unwrap().find_iter(&used) {
        assert!(
            metrics
                .lines()
                .any(|line| line.split(['{', ' ']).next() == Some(name.as_str())),
            "{name:?}"
        );
    }
    let values = "serviceMonitor: {enabled: true}";
    assert_eq!(
        rendered(values, "ServiceMonitor")[0]["spec"]["selector"]["matchLabels"],
        rendered(values, "Service")[0]["metadata"]["labels"]
    );
}

#[test]
fn each_alert_fires_for_its_trouble_and_no_other() {
    let troubles = [
        (
            "DataflowJobFailed",
            r#"jobs{state="Failed",reason="JobFailed"}"#,
            "1+0x70",
        ),
        (
            "DataflowJobFailed",
            r#"jobs{state="Failed",reason="InvalidSpec"}"#,
            "1+0x70",
        ),
        ("", r#"jobs{state="Failed",reason="RestartPending"}"#, "1+0x70"),
        (
            "DataflowUpdateFailed",
            r#"jobs{state="Running",reason="UpdateFailed"}"#,
            "1+0x70",
        ),
        (
            "DataflowLongDrain",
            r#"jobs{state="Draining",reason="Stopping"}"#,
            "1+0x70",
        ),
        (
            "DataflowRestartLoop",
            r#"actions_total{action="restart"}"#,
            "0+0x50 1 1 2 2 3+0x16",
        ),
        ("DataflowUnreachable", "poll_age_seconds", "0+60x70"),
        (
            "DataflowUnreachable",
            r#"jobs{state="None",reason="PermissionDenied"}"#,
            "1+0x70",
        ),
        ("", r#"jobs{state="Running",reason="Running"}"#, "5+0x70"),
        ("", r#"jobs{state="Draining",reason="Stopping"}"#, "_x50 1+0x20"),
    ];
    let tests = troubles.map(|(alert, series, values)| {
        let firing = Vec::from_iter((!alert.is_empty()).then(|| json!({"labels": format!("{{alertname=\"{alert}\"}}"), "value": 1})));
        json!({
            "interval": "1m",
            "input_series": [{"series": format!("dataflow_operator_{series}"), "values": values}],
            "promql_expr_test": [{"expr": "count by (alertname) (ALERTS{alertstate=\"firing\"})", "eval_time": "70m", "exp_samples": firing}],
        })
    });
    let rules = alerts();
    assert!(
        rules["groups"][0]["rules"]
            .as_array()
            .unwrap()
            .iter()
            .all(|rule| troubles.iter().any(|(alert, ..)| rule["alert"] == *alert))
    );
    let rules = file(&rules.to_string());
    promtool(
        &[
            "test",
            "rules",
            path(&file(
                &json!({"rule_files": [path(&rules)], "tests": tests}).to_string(),
            )),
        ],
        "",
    );
}
