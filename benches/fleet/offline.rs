//! `validate` against asking the API server, and `plan`.

use crate::harness::*;
use crate::report;
use crate::rig::{self, median_seconds, report_linear, spread};

fn manifests(count: usize, release: &str) -> tempfile::NamedTempFile {
    let spec = |number| {
        merged(
            rig::spec(number, 40),
            serde_json::json!({"parameters": {"release": release}}),
        )
    };
    let document = |number| serde_saphyr::to_string(&manifest(&format!("job-{number}"), &spec(number))).unwrap();
    file(&(0..count).map(document).collect::<Vec<_>>().join("---\n"))
}

/// The median seconds of five runs of each. They take turns, since a shared machine's speed drifts from minute to minute.
fn medians_in_turns<C, T>(cases: &[C; 2], work: impl Fn(&C) -> T) -> [f64; 2] {
    let round = |_| cases.each_ref().map(|case| median_seconds(1, || work(case)));
    let rounds: Vec<[f64; 2]> = (0..5).map(round).collect();
    [0, 1].map(|case| spread(rounds.iter().map(|round| round[case])).median)
}

pub fn run() {
    let fleets = [1_000, 10_000].map(|count| [manifests(count, "a"), manifests(count, "b")]);
    let planning = medians_in_turns(&fleets, |[old, new]| cli(&["plan", path(old), path(new)], "").ok());
    report_linear("Offline: `plan` with every object changed", planning);
    let validating = medians_in_turns(&fleets, |[old, _]| cli(&["validate", "--strict", path(old)], "").ok());
    report_linear("Offline: `validate`", validating);
    let [old, new] = fleets[1].each_ref().map(path);
    for args in [&["validate", old][..], &["render", old], &["plan", old, new]] {
        let code = crate::harness::run(limited(MEMORY_CAP).args(args), "").code;
        let measure = format!("Offline: `{}` of 10,000 under a cap of 256 MiB", args[0]);
        report(&measure, format!("exit status {code}"), "0", Some(code == 0));
    }

    let (cluster, small) = (Cluster::start(), path(&fleets[0][0]));
    let validate = || cli(&["validate", "--strict", small], "").ok();
    let apply = || cluster.kubectl(&["apply", "--dry-run=server", "-f", small], "").ok();
    let [ours, theirs] = medians_in_turns::<&dyn Fn() -> String, _>(&[&validate, &apply], |command| command());
    report(
        "Offline: `validate` on 1,000 manifests, against `kubectl apply --dry-run=server`",
        format!("{:.0} times ({ours:.2} s against {theirs:.1} s)", theirs / ours),
        "50 times",
        Some(theirs / ours >= 50.0),
    );
}
