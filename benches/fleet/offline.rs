//! `validate` against asking the API server, and `plan`.

use crate::harness::*;
use crate::report;
use crate::rig::{self, median_seconds, report_linear};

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

pub fn run() {
    let fleets = [1_000, 10_000].map(|count| [manifests(count, "a"), manifests(count, "b")]);
    let planning = fleets
        .each_ref()
        .map(|[old, new]| median_seconds(3, || cli(&["plan", path(old), path(new)], "").ok()));
    report_linear("Offline: `plan` with every object changed", planning);
    let validating = fleets
        .each_ref()
        .map(|[old, _]| median_seconds(5, || cli(&["validate", "--strict", path(old)], "").ok()));
    report_linear("Offline: `validate`", validating);
    let [old, new] = fleets[1].each_ref().map(path);
    for args in [&["validate", old][..], &["render", old], &["plan", old, new]] {
        let capped = ["-c", "ulimit -d 262144 && exec \"$0\" \"$@\"", BINARY];
        let code = crate::harness::run(tool("bash").args(capped).args(args), "").code;
        let measure = format!("Offline: `{}` of 10,000 under a cap of 256 MiB", args[0]);
        report(&measure, format!("exit status {code}"), "0", Some(code == 0));
    }

    let (cluster, ours) = (Cluster::start(), validating[0]);
    let theirs = median_seconds(3, || {
        cluster
            .kubectl(&["apply", "--dry-run=server", "-f", path(&fleets[0][0])], "")
            .ok()
    });
    report(
        "Offline: `validate` on 1,000 manifests, against `kubectl apply --dry-run=server`",
        format!("{:.0} times ({ours:.2} s against {theirs:.1} s)", theirs / ours),
        "50 times",
        Some(theirs / ours >= 50.0),
    );
}
