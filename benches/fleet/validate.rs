//! `validate` against asking the API server.

use std::time::Instant;

use crate::harness::*;
use crate::{report, rig};

fn seconds(work: impl FnOnce() -> Ran) -> f64 {
    let started = Instant::now();
    work().ok();
    started.elapsed().as_secs_f64()
}

fn median(mut work: impl FnMut() -> Ran, runs: usize) -> f64 {
    rig::spread((0..runs).map(|_| seconds(&mut work))).median
}

pub fn run() {
    let [small, large] = [1_000, 10_000].map(|count| {
        let document =
            |number| serde_saphyr::to_string(&manifest(&format!("job-{number}"), &rig::spec(number, 40))).unwrap();
        file(&(0..count).map(document).collect::<Vec<_>>().join("---\n"))
    });
    let [ours, tenfold] = [&small, &large].map(|file| median(|| cli(&["validate", "--strict", path(file)], ""), 5));
    let cluster = Cluster::start();
    let theirs = median(
        || cluster.kubectl(&["apply", "--dry-run=server", "-f", path(&small)], ""),
        3,
    );
    let figure = format!("{:.0} times ({ours:.2} s against {theirs:.1} s)", theirs / ours);
    report(
        "`validate` on 1,000 manifests, against `kubectl apply --dry-run=server`",
        figure,
        "50 times",
        Some(theirs / ours >= 50.0),
    );
    report(
        "`validate` on 10,000",
        format!("{:.1} times as long ({tenfold:.2} s)", tenfold / ours),
        "linear",
        Some(tenfold / ours <= 12.0),
    );
}
