//! Convergence, memory and CPU in dry-run mode.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::*;
use crate::report;
use crate::rig::*;

const FLAGS: &str = "--dry-run --namespace=operator";

/// One cluster's readings.
struct Round {
    rate: f64,
    bare_rate: f64,
    writes_each: f64,
    cpu_milliseconds_each: f64,
    idle_memory: f64,
    /// Only at 10,000 objects.
    peak_memory: Option<f64>,
}

pub fn run() {
    // The API server's own speed drifts by a quarter from one minute to the next, so one round decides nothing.
    let [small, large] = [(1_000, 5), (10_000, 3)].map(|(count, rounds)| {
        let rounds: Vec<Round> = (0..rounds).map(|_| round(count)).collect();
        report_convergence(count, &rounds);
        rounds
    });
    let peak = spread(large.iter().filter_map(|round| round.peak_memory)).highest;
    report(
        "Dry run: peak memory at 10,000: start, relist, restart",
        format!("{peak:.0} MiB"),
        "100 MiB",
        Some(peak <= 100.0),
    );
    let idle = spread(small.iter().chain(&large).map(|round| round.idle_memory)).highest;
    report(
        "Dry run: memory, idle with no objects",
        format!("{idle:.1} MiB"),
        "20 MiB",
        Some(idle <= 20.0),
    );
    let [small, large] =
        [small, large].map(|rounds| spread(rounds.iter().map(|round| round.cpu_milliseconds_each)).median);
    let growth = (large / small - 1.0) * 100.0;
    report(
        "Dry run: CPU per object, 1,000 to 10,000",
        format!("{small:.2} to {large:.2} ms ({growth:+.0}%)"),
        "at most +20%",
        Some(growth <= 20.0),
    );
}

fn report_convergence(count: usize, rounds: &[Round]) {
    let Spread {
        lowest,
        median,
        highest,
    } = spread(rounds.iter().map(|round| round.rate / round.bare_rate));
    let rate = spread(rounds.iter().map(|round| round.rate)).median;
    let writes = spread(rounds.iter().map(|round| round.writes_each)).highest;
    report(
        &format!("Dry run: convergence, {count} objects"),
        format!("{median:.2} ({lowest:.2} to {highest:.2}) at {rate:.0}/s; {writes:.2} writes each"),
        "0.8; one write",
        Some(median >= 0.8 && writes == 1.0),
    );
}

fn round(count: usize) -> Round {
    let cluster = Cluster::start();
    ["operator", "baseline"]
        .into_iter()
        .for_each(|namespace| create_fleet(&cluster, namespace, count, 40));
    warm_up(&cluster);
    let idle = operator(&cluster, "--dry-run --namespace=default");
    until("readiness", || idle.get("readyz").0 == 200);
    let (idle_memory, start_up) = (mebibytes(&idle, "VmRSS"), cpu_seconds(&idle));
    drop(idle);

    let (before, started) = (writes(&cluster), Instant::now());
    let first = operator(&cluster, FLAGS);
    await_jobs(&first, "jobs", count);
    let (rate, cpu) = (
        count as f64 / started.elapsed().as_secs_f64(),
        cpu_seconds(&first) - start_up,
    );
    let writes_each = (writes(&cluster) - before) / count as f64;
    let bare_rate = bare_rate(&cluster);

    let peak_memory = (count == 10_000).then(|| {
        relist(&cluster, count);
        let first_peak = mebibytes(&first, "VmHWM");
        drop(first);
        let second = operator(&cluster, FLAGS);
        await_jobs(&second, "jobs", count);
        first_peak.max(mebibytes(&second, "VmHWM"))
    });
    Round {
        rate,
        bare_rate,
        writes_each,
        cpu_milliseconds_each: cpu * 1000.0 / count as f64,
        idle_memory,
        peak_memory,
    }
}

/// A fresh API server takes its first status writes more slowly, which would count against whoever went first.
fn warm_up(cluster: &Cluster) {
    create_fleet(cluster, "warm-up", 1_000, 40);
    await_jobs(&operator(cluster, "--dry-run --namespace=warm-up"), "jobs", 1_000);
}

/// Writes the statuses that the operator wrote to an equal set of objects, with nothing to read or work out.
fn bare_rate(cluster: &Cluster) -> f64 {
    let written: HashMap<String, Value> = cluster
        .list(&jobs_url("operator"))
        .into_iter()
        .map(|mut object| (object["metadata"]["name"].to_string(), object["status"].take()))
        .collect();
    let body_of = |object: Value| {
        let (name, version) = (&object["metadata"]["name"], &object["metadata"]["resourceVersion"]);
        let metadata = json!({"name": name, "resourceVersion": version});
        let body = json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata, "status": written[&name.to_string()]});
        (
            format!("{}/{}/status", jobs_url("baseline"), name.as_str().unwrap()),
            body,
        )
    };
    let bodies: Vec<_> = cluster.list(&jobs_url("baseline")).into_iter().map(body_of).collect();
    let started = Instant::now();
    in_parallel(bodies.len(), |index| {
        drop(cluster.call("PUT", &bodies[index].0, &bodies[index].1))
    });
    bodies.len() as f64 / started.elapsed().as_secs_f64()
}

/// After a restart the API server cannot resume a watch from before the last write, so the operator has to list.
fn relist(cluster: &Cluster, count: usize) {
    cluster.order("restart");
    let pages = || {
        requests(
            cluster,
            r#"code="200".*resource="dataflowjobs",scope="namespace".*verb="LIST""#,
        )
    };
    until("the relist", || {
        std::thread::sleep(Duration::from_secs(2));
        pages() >= (count / 250) as f64
    });
    std::thread::sleep(Duration::from_secs(3));
}
