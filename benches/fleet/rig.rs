//! Fleets of objects, and readings from the operator's process and the API server.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::*;

/// About 1 KB of spec.
pub fn spec(number: usize, projects: usize) -> Value {
    let project = format!("acme-{:03}", number % projects);
    json!({
        "project": project, "region": "europe-west1", "type": "Streaming",
        "pipeline": {"language": "Java", "flexTemplate": {"path": "gs://acme-templates/orders/1.4.0.json"}},
        "parameters": {
            "inputSubscription": format!("projects/{project}/subscriptions/orders-{number}"),
            "outputTable": format!("{project}:shop.orders_{number}"),
            "deadLetterTable": format!("{project}:shop.orders_{number}_errors"),
            "query": "SELECT id, customer, total, currency, placed_at FROM orders WHERE placed_at > @since",
        },
        "tempLocation": "gs://acme-dataflow/tmp", "serviceAccountEmail": format!("worker@{project}.iam.gserviceaccount.com"),
        "kmsKey": "projects/acme-keys/locations/europe-west1/keyRings/dataflow/cryptoKeys/orders",
        "labels": {"team": "shop", "tier": "gold"},
        "network": {"subnetwork": "regions/europe-west1/subnetworks/data", "publicIPs": false},
        "scaling": {"initialWorkers": 2, "maxWorkers": 20}, "workers": {"machineType": "n2-standard-4", "disk": {"sizeGB": 50}},
        "streaming": {"engine": true}, "experiments": ["use_runner_v2"], "restart": {"policy": "Never"},
    })
}

pub fn jobs_url(namespace: &str) -> String {
    format!("{API}/namespaces/{namespace}/dataflowjobs")
}

/// As many calls at once as the operator makes.
pub fn in_parallel(count: usize, work: impl Fn(usize) + Sync) {
    let next = AtomicUsize::new(0);
    let numbers =
        || std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|number| *number < count);
    std::thread::scope(|scope| (0..32).for_each(|_| drop(scope.spawn(|| numbers().for_each(&work)))));
}

pub fn create_fleet(cluster: &Cluster, namespace: &str, count: usize, projects: usize) {
    cluster.create_namespace(namespace, json!({}));
    in_parallel(count, |number| {
        drop(cluster.call(
            "POST",
            &jobs_url(namespace),
            &manifest(&format!("job-{number}"), &spec(number, projects)),
        ))
    });
}

pub fn operator(cluster: &Cluster, flags: &str) -> Server {
    Server::start(cluster.tool(BINARY).arg("run").args(flags.split(' ')))
}

pub fn live_flags(dataflow: &Emulator) -> String {
    format!(
        "--installation-id=bench --anonymous --leader-elect --dataflow-endpoint={}",
        dataflow.0.url
    )
}

/// Waits for as long as the count keeps moving.
pub fn await_jobs(operator: &Server, series: &str, count: usize) {
    let mut seen = 0.0;
    while seen < count as f64 {
        std::thread::sleep(Duration::from_millis(50));
        seen = eventually(|| Some(operator.metric(series)).filter(|now| *now != seen).ok_or(seen));
    }
}

/// `VmRSS` now, or `VmHWM` at the peak.
pub fn mebibytes(server: &Server, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    status
        .lines()
        .find(|line| line.starts_with(field))
        .unwrap()
        .split_whitespace()
        .nth(1)
        .unwrap()
        .parse::<f64>()
        .unwrap()
        / 1024.0
}

pub fn cpu_seconds(server: &Server) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{}/task", server.child.id())).unwrap();
    let on_cpu = |thread: std::fs::DirEntry| {
        std::fs::read_to_string(thread.path().join("schedstat"))
            .ok()?
            .split(' ')
            .next()?
            .parse::<f64>()
            .ok()
    };
    threads.flatten().filter_map(on_cpu).sum::<f64>() / 1e9
}

/// The API server's own count of the requests whose labels match.
pub fn requests(cluster: &Cluster, labels: &str) -> f64 {
    let pattern = regex::Regex::new(&format!(r"(?m)^apiserver_request_total\{{.*{labels}.*\}} (\S+)$")).unwrap();
    pattern
        .captures_iter(&cluster.kubectl(&["get", "--raw", "/metrics"], "").ok())
        .map(|found| found[1].parse::<f64>().unwrap())
        .sum()
}

/// Everything that the operator can write, but the Lease.
pub fn writes(cluster: &Cluster) -> f64 {
    requests(
        cluster,
        r#"resource="(?:dataflowjobs|dataflowpolicies|events|jobs)".*verb="(?:POST|PUT|PATCH|APPLY|DELETE)""#,
    )
}

pub struct Spread {
    pub lowest: f64,
    pub median: f64,
    pub highest: f64,
}

pub fn spread(readings: impl Iterator<Item = f64>) -> Spread {
    let mut sorted: Vec<f64> = readings.collect();
    sorted.sort_by(f64::total_cmp);
    Spread {
        lowest: sorted[0],
        median: sorted[sorted.len() / 2],
        highest: sorted[sorted.len() - 1],
    }
}
