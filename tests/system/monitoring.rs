use serde_json::{Value, json};

use crate::alerts::{alerts, promtool};
use crate::chart::rendered;
use crate::harness::*;
use crate::schedules;

#[test]
fn promtool_accepts_the_metrics_and_the_chart_uses_only_those() {
    let stage = Stage::new();
    stage.launch(
        "orders",
        streaming("health: {maxSystemLag: 1m, maxWatermarkAge: 1m, maxBacklogTime: 1m}"),
        "Running",
    );
    stage.expect_health("orders", "WithinLimits");
    stage.launch("daily", batch(""), "Succeeded");
    stage.launch(
        "broken",
        streaming("labels: {emulator-fail: start}, restart: {limit: 1}"),
        "JobFailed",
    );
    schedules::apply(&stage, &schedules::schedule("yearly", &schedules::far_pattern()));
    until("the schedule", || stage.operator().metric("schedule_info") == 1.0);
    let operator = stage.operator();
    until("the census", || {
        operator.metric(r#"jobs{state="Failed",reason="JobFailed"}"#) == 1.0
    });
    for (series, expected) in [
        ("jobs", 3.0),
        ("job_running", 1.0),
        ("job_restarts", 1.0),
        ("job_system_lag_seconds", 2.0),
        (r#"actions_total{action="restart"}"#, 1.0),
        (r#"dataflow_calls_total{method="launch",code="200"}"#, 4.0),
    ] {
        assert_eq!(operator.metric(series), expected, "{series}");
    }
    stage.dataflow.inject(json!({"call": "list", "status": 503}));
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
fn the_series_of_a_job_go_with_its_object_and_can_be_turned_off() {
    let mut stage = Stage::new();
    stage.launch("orders", streaming(""), "Running");
    stage.launch("clicks", streaming(""), "Running");
    until("both series", || stage.operator().metric("job_info") == 2.0);
    stage.delete("clicks");
    until("one to go", || stage.operator().metric("job_info") == 1.0);
    stage.install("jobMetrics: false");
    until("the census", || stage.operator().metric("jobs") == 1.0);
    assert!(!stage.operator().get("metrics").1.contains("orders"));
}

#[test]
fn a_real_prometheus_that_relabels_the_namespace_alerts_for_the_right_job() {
    let stage = Stage::new();
    let health = "health: {maxSystemLag: 1m, for: 1s}";
    stage.launch(
        "orders",
        streaming(&format!("{health}, labels: {{emulator-lag: 1h}}")),
        "Running",
    );
    stage.launch("clicks", streaming(health), "Running");
    stage.expect_health("clicks", "WithinLimits");

    let (rules, data, address) = (
        file(&alerts().to_string()),
        tempfile::tempdir().unwrap(),
        free_address(),
    );
    let target =
        json!({"targets": [stage.operator().url.trim_start_matches("http://")], "labels": {"namespace": "operators"}});
    let config = file(
        &json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [path(&rules)],
            "scrape_configs": [{"job_name": "operator", "static_configs": [target]}],
        })
        .to_string(),
    );
    let mut prometheus = tool("prometheus");
    prometheus
        .args([
            "--config.file",
            path(&config),
            "--web.listen-address",
            &address,
            "--storage.tsdb.path",
        ])
        .arg(data.path());
    let _running = Background(prometheus.stderr(std::process::Stdio::null()).spawn().unwrap());
    until("Prometheus", || answers(&format!("http://{address}/-/ready")));

    let client = http().build().unwrap();
    let unhealthy = eventually(|| {
        let reply: Value = client
            .get(format!("http://{address}/api/v1/alerts"))
            .send()
            .unwrap()
            .json()
            .unwrap();
        let all = reply["data"]["alerts"].as_array().unwrap().iter();
        let found: Vec<Value> = all
            .filter(|alert| alert["labels"]["alertname"] == "DataflowJobUnhealthy")
            .cloned()
            .collect();
        if found.is_empty() { Err(reply) } else { Ok(found) }
    });
    assert_eq!(unhealthy.len(), 1);
    assert_eq!(unhealthy[0]["labels"]["namespace"], stage.namespace);
    let summary = unhealthy[0]["annotations"]["summary"].as_str().unwrap();
    assert!(
        summary.starts_with(&format!("{}/orders is behind", stage.namespace)),
        "{summary}"
    );
}
