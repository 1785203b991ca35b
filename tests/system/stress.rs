//! The controller when the cluster, the network or a spec is at its worst. Its timers have tests on paused time.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::harness::*;

#[test]
fn a_region_that_hangs_delays_no_other_region_of_its_project() {
    let stage = Stage::new();
    stage.dataflow.inject(json!({"region": "us-east1", "delay": "1h"}));
    (0..50).for_each(|number| stage.create(&format!("slow-{number}"), streaming("region: us-east1")));
    stage.launch("orders", streaming(""), "Running");
    assert_eq!(
        reason(&stage.get("slow-0")),
        "",
        "a call to the slow region has timed out already"
    );
}

#[test]
fn a_lease_that_is_deleted_is_made_again_and_a_process_that_cannot_hold_it_fails_its_probes() {
    let mut stage = Stage::with("leaderElect: true, leaseSeconds: 3");
    stage.kubectl(&["delete", "lease/dataflow-operator"], "").ok();
    until("a new lease", || {
        stage.kubectl(&["get", "lease/dataflow-operator"], "").code == 0
    });
    stage.launch("orders", streaming(""), "Running");

    stage
        .kubectl(
            &["delete", &format!("role/dataflow-operator:{}:lease", stage.namespace)],
            "",
        )
        .ok();
    until("both probes to fail", || {
        ["healthz", "readyz"]
            .iter()
            .all(|probe| stage.operator().get(probe).0 == 503)
    });
    stage.operator = None;
}

#[test]
fn a_job_whose_spec_has_grown_huge_can_be_stopped_and_deleted() {
    let stage = Stage::new();
    for (name, count) in [("many", 800), ("at-the-limit", 1480)] {
        stage.launch(name, streaming("update: {strategy: Update}"), "Running");
        let parameters: Value = (0..count)
            .map(|number| (format!("p{number}"), "x".repeat(1000)))
            .collect();
        let spec = json!({"spec": {"parameters": parameters, "desiredState": "Stopped"}});
        stage.cluster.call("PATCH", &stage.url(name), &spec);
        until("the drain", || stage.get(name)["status"]["jobState"] == "Drained");
        assert!(stage.get(name)["status"].to_string().len() < 100 << 10);
        stage.delete(name);
        stage.await_gone(name);
    }
}

#[test]
fn a_very_long_refusal_is_cut() {
    let stage = Stage::new();
    stage
        .dataflow
        .inject(json!({"call": "launch", "status": 400, "message": "x".repeat(300_000)}));
    let status = stage.launch("orders", streaming(""), "LaunchRejected: Fix the cause");
    assert!(status["record"].to_string().len() < 8000);
}

#[test]
fn a_refused_cancel_backs_off_and_a_repeated_page_token_ends_the_list() {
    let stage = Stage::new();
    stage.launch(
        "pending",
        streaming("labels: {emulator-start: never}"),
        "Launching: is Pending",
    );
    stage.delete("pending");
    until("eight tries", || stage.dataflow.calls(&["update"]).len() >= 8);
    let time = |index: usize| {
        stage.dataflow.calls(&["update"])[index]["time"]
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
    };
    assert!(time(7).unwrap().duration_since(time(6).unwrap()).as_millis() >= 600);

    stage
        .dataflow
        .inject(json!({"call": "list", "project": "acme-loops", "reply": {"nextPageToken": "again"}}));
    stage.launch(
        "loops",
        streaming("project: acme-loops"),
        "DataflowUnreachable: incomplete",
    );
    assert!(
        stage
            .dataflow
            .calls(&["list"])
            .iter()
            .filter(|call| call["project"] == "acme-loops")
            .count()
            < 100
    );
}

/// An HTTP proxy for one loopback address, and the targets that it has been asked to connect to.
fn proxy_to(server: String) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (sender, targets)) = (format!("http://{}", listener.local_addr().unwrap()), mpsc::channel());
    std::thread::spawn(move || {
        for mut client in listener.incoming().map(Result::unwrap) {
            let head: Vec<String> = BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            sender.send(head.first().cloned().unwrap_or_default()).ok();
            let upstream = TcpStream::connect(&server).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok();
            for (from, to) in [(&client, &upstream), (&upstream, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    (url, targets)
}

#[test]
fn the_operator_works_through_a_proxy_and_around_it() {
    let mut stage = Stage::new();
    let server = stage.cluster.server.trim_start_matches("https://").to_owned();
    for (name, no_proxy, is_proxied) in [("through", "", true), ("around", "127.0.0.1", false)] {
        let (proxy, targets) = proxy_to(server.clone());
        stage.env = vec![("HTTPS_PROXY", proxy), ("NO_PROXY", no_proxy.to_owned())];
        stage.restart();
        stage.launch(name, streaming(""), "Running");
        assert_eq!(
            targets
                .try_iter()
                .any(|line| line.starts_with(&format!("CONNECT {server}"))),
            is_proxied
        );
    }
}

#[test]
fn the_operator_goes_on_after_an_outage_of_the_api_server_without_long_waits() {
    let cluster = Cluster::start();
    let mut stage = Stage::on(&cluster, "");
    stage.launch("orders", streaming(""), "Running");
    cluster.order("stop");
    // With the library's own waits, so many tries would take a quarter of an hour.
    until("many tries", || {
        stage.operator().log().matches("cannot watch DataflowJobs").count() > 30
    });
    cluster.order("start");
    stage.edit("orders", "scaling: {maxWorkers: 3}", "Running");
    // For a moment after it starts, the API server knows no roles.
    stage.operator = None;
}
