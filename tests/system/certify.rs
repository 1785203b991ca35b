//! `make certify`, against the emulator.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::*;

/// The two halves. Each switch is on in one run, and off in the other and in a third.
#[rustfmt::skip]
const HALVES: [&[&str]; 2] = [
    &["slow-lists", "duplicate-names", "labelled-failures", "inherited-labels", "launch-bounds-win", "drained-when-replaced"],
    &["name-omits-ended", "late-labels", "dropped-stops", "no-successor-ids", "mask-resets-to-default", "silent-scaling", "max-runtime-ignored"],
];

fn certify(dataflow: &Emulator, out: &TempDir) -> Command {
    let mut command = tool("python3");
    command.args([
        "-B",
        "-m",
        "hack.certify",
        "--project=hidden-project",
        "--bucket=gs://hidden-bucket",
    ]);
    command.args([
        "--poll=0.1",
        "--grace=8",
        "--patience=180",
        "--operator",
        BINARY,
        "--endpoint",
        &dataflow.0.url,
    ]);
    command.arg("--out").arg(out.path());
    command
}

fn active_jobs(dataflow: &Emulator) -> usize {
    dataflow
        .jobs()
        .iter()
        .filter(|job| !["DONE", "FAILED", "CANCELLED", "DRAINED", "UPDATED"].contains(&state(job)))
        .count()
}

fn report_with(switches: &[&str], more: &[&str]) -> Value {
    let (dataflow, out) = (Emulator::start("200ms"), TempDir::new().unwrap());
    dataflow.call("PATCH", "emulator/settings", json!({"switches": switches}));
    run(certify(&dataflow, &out).args(more), "yes\n").ok();
    assert_eq!(active_jobs(&dataflow), 0);
    let read = |name| std::fs::read_to_string(out.path().join(name)).unwrap();
    assert!(read("replies.jsonl").contains("\"projectId\": \"PROJECT\""));
    assert!(!(read("replies.jsonl") + &read("report.md")).contains("hidden-"));
    let report: Value = serde_json::from_str(&read("report.json")).unwrap();
    assert_eq!(report["switches"].as_object().unwrap().len(), HALVES.concat().len());
    for name in HALVES.concat() {
        let expected = match name {
            _ if switches.contains(&name) => "on",
            // A job that never shows its maximum at launch cannot show a return to it.
            "mask-resets-to-default" if switches.contains(&"launch-bounds-win") => "unsettled",
            _ => "off",
        };
        assert_eq!(report["switches"][name]["setting"], expected, "{name}: {report:#}");
    }
    report
}

#[test]
fn each_switch_is_reported_both_ways_and_the_operator_is_taken_through_a_jobs_life() {
    std::thread::scope(|scope| {
        for half in HALVES {
            scope.spawn(move || report_with(half, &["--only=experiments"]));
        }
        let steps = json!({"launch": "passed", "scale": "passed", "update": "passed", "drain": "passed"});
        let report = report_with(&[], &[]);
        assert_eq!(
            (&report["operator"], &report["bucket"]["race"]),
            (&steps, &json!("passed"))
        );
    });
}

#[test]
fn a_bucket_that_the_journal_could_not_rely_on_fails_the_race() {
    for (fault, code, words) in [
        (
            json!({"call": "bucketUpload", "status": 429, "times": 1}),
            0,
            "| race | passed |",
        ),
        (
            json!({"call": "bucketUpload", "reply": {"name": "a"}}),
            1,
            "answered [200, 200]",
        ),
        (
            json!({"call": "bucketGet", "reply": {"writer": 7}}),
            1,
            "does not hold what its winner wrote",
        ),
        (
            json!({"call": "bucketList", "reply": {}}),
            1,
            "was not first in the list",
        ),
    ] {
        let (dataflow, out) = (Emulator::start("1s"), TempDir::new().unwrap());
        dataflow.inject(fault);
        let ran = run(certify(&dataflow, &out).arg("--only=bucket"), "yes\n");
        assert!(ran.code == code && ran.stdout.contains(words), "{ran:?}");
    }
}

#[test]
fn nothing_starts_without_a_yes_and_nothing_is_left_after_an_interrupt() {
    let (dataflow, out) = (Emulator::start("1s"), TempDir::new().unwrap());
    let refused = run(&mut certify(&dataflow, &out), "\n");
    assert!(
        refused.code == 2 && refused.stdout.contains("US dollars") && dataflow.jobs().is_empty(),
        "{refused:?}"
    );
    for part in ["--only=experiments", "--only=operator"] {
        let mut child = certify(&dataflow, &out)
            .arg(part)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(b"yes\n").unwrap();
        until("a job", || active_jobs(&dataflow) > 0);
        run(tool("bash").args(["-c", &format!("kill -INT {}", child.id())]), "").ok();
        assert_eq!((child.wait().unwrap().code(), active_jobs(&dataflow)), (Some(130), 0));
    }
}
