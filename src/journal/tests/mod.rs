//! The journal, over HTTP to the emulator.

mod claim;
mod conformance;

use clap::{Args, FromArgMatches};
use serde_json::{Value, json};

use super::*;
use crate::dataflow::{Client, Credentials, is_emulator};
use crate::emulator;

fn job(name: &str) -> Key {
    Key::Job {
        namespace: "shop".to_owned(),
        name: name.to_owned(),
    }
}

fn client(endpoint: &str) -> Client {
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    Client::new(endpoint, Credentials::anonymous()).unwrap()
}

fn journal_at(endpoint: &str) -> Journal {
    Journal {
        bucket: Bucket::new(client(endpoint).into(), endpoint, "state", None),
        url: "gs://state/prod".parse().unwrap(),
    }
}

struct Bench {
    endpoint: String,
    journal: Journal,
}

impl Bench {
    async fn new() -> Self {
        let flags = emulator::Settings::augment_args(clap::Command::new("emulator"));
        let settings = emulator::Settings::from_arg_matches(&flags.get_matches_from(["", "--page-size=3"])).unwrap();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, emulator::router(settings)).into_future());
        let journal = journal_at(&endpoint);
        Self { endpoint, journal }
    }

    async fn call(&self, method: &str, path: &str, body: impl ToString) -> (u16, Value) {
        let request = reqwest::Client::new().request(method.parse().unwrap(), format!("{}/{path}", self.endpoint));
        let reply = request.body(body.to_string()).send().await.unwrap();
        (reply.status().as_u16(), reply.json().await.unwrap_or_default())
    }

    async fn inject(&self, fault: Value) {
        assert_eq!(self.call("POST", "emulator/faults", fault).await.0, 200);
    }

    async fn upload(&self, name: &str, contents: impl ToString) {
        let path = format!("upload/storage/v1/b/state/o?uploadType=media&name=prod/{name}");
        assert_eq!(self.call("POST", &path, contents).await.0, 200);
    }

    /// Since the last time that this was asked.
    async fn calls(&self) -> Vec<String> {
        let calls = self.call("GET", "emulator/calls", "").await.1;
        self.call("DELETE", "emulator/calls", "").await;
        let words = |call: &Value| format!("{} {}", call["call"].as_str().unwrap(), call["status"]);
        calls.as_array().unwrap().iter().map(words).collect()
    }
}

async fn append(journal: &Journal, key: &Key, number: u64) -> Result<Appended, Error> {
    journal.append(key, number, &json!({"said": number})).await
}

/// `count` is more than a page holds.
async fn check_order_and_paging(journal: &Journal, count: u64) {
    assert_eq!(journal.newest::<Value>(&job("orders")).await, Ok(None));
    assert!(!journal.has_objects().await.unwrap());
    // Each has a name that begins as "orders" does.
    let mut keys: Vec<Key> = (0..count).map(|index| job(&format!("orders-{index}"))).collect();
    for (number, key) in (1..).zip(&keys) {
        assert_eq!(append(journal, &job("orders"), number).await, Ok(Appended::Written));
        assert_eq!(append(journal, key, 1).await, Ok(Appended::Written));
    }
    let newest = journal.newest::<Value>(&job("orders")).await.unwrap().unwrap();
    assert_eq!((newest.number, newest.body), (count, json!({"said": count})));
    let all = journal.all::<Value>(&job("orders")).await.unwrap();
    assert!(all.iter().map(|entry| entry.number).eq((1..=count).rev()));

    let (namespace, name) = ("bank".to_owned(), "a.b".to_owned());
    keys.extend([job("orders"), Key::Job { namespace, name }]);
    assert_eq!(append(journal, keys.last().unwrap(), 1).await, Ok(Appended::Written));
    assert_eq!(append(journal, &Key::Installation, 1).await, Ok(Appended::Written));
    let mut listed = journal.job_keys().await.unwrap();
    listed.sort();
    keys.sort();
    assert!(listed == keys && journal.has_objects().await.unwrap());
}

async fn check_racing_writers(endpoint: &str) {
    let (one, other, key) = (journal_at(endpoint), journal_at(endpoint), job("raced"));
    let bodies = [json!({"by": "one"}), json!({"by": "other"})];
    for number in 1..=50 {
        let results = tokio::join!(
            one.append(&key, number, &bodies[0]),
            other.append(&key, number, &bodies[1])
        );
        let winner = match results {
            (Ok(Appended::Written), Ok(Appended::Taken)) => &bodies[0],
            (Ok(Appended::Taken), Ok(Appended::Written)) => &bodies[1],
            results => panic!("{results:?}"),
        };
        assert_eq!(&one.newest::<Value>(&key).await.unwrap().unwrap().body, winner);
        // The same words from another writer are another entry.
        assert_eq!(other.append(&key, number, winner).await, Ok(Appended::Taken));
    }
}

async fn check_large_entry(journal: &Journal) {
    let body = json!({"spec": "é\"".repeat(600_000), "at": jiff::Timestamp::now(), "hint": 0.8});
    assert_eq!(journal.append(&job("large"), 1, &body).await, Ok(Appended::Written));
    assert!(journal.newest::<Value>(&job("large")).await.unwrap().unwrap().body == body);
}

#[tokio::test]
async fn entries_come_back_whole_and_newest_first() {
    let bench = Bench::new().await;
    check_order_and_paging(&bench.journal, 11).await;
    check_large_entry(&bench.journal).await;
    bench.calls().await;
    bench.journal.newest::<Value>(&job("orders")).await.unwrap();
    assert_eq!(bench.calls().await, ["bucketList 200", "bucketGet 200"]);
}

#[tokio::test]
async fn of_two_writers_one_wins() {
    check_racing_writers(&Bench::new().await.endpoint).await;
}

#[tokio::test]
async fn a_lost_reply_is_told_from_a_rival() {
    let (bench, key) = (Bench::new().await, job("orders"));
    let lose = |times: u32| bench.inject(json!({"call": "bucketUpload", "loseReply": true, "times": times}));
    lose(1).await;
    assert_eq!(append(&bench.journal, &key, 1).await, Ok(Appended::Written));
    assert_eq!(
        bench.calls().await,
        ["bucketUpload 200", "bucketUpload 412", "bucketGet 200"]
    );
    lose(1).await;
    assert_eq!(append(&bench.journal, &key, 1).await, Ok(Appended::Taken));
    lose(100).await;
    assert_eq!(append(&bench.journal, &key, 2).await, Ok(Appended::Written));
    bench.inject(json!({"call": "bucketGet", "status": 503})).await;
    assert!(matches!(
        append(&bench.journal, &key, 3).await,
        Err(Error::Unreachable(_))
    ));
}

#[tokio::test]
async fn an_outage_or_a_missing_bucket_is_never_an_empty_journal() {
    for status in [403, 404, 503] {
        let bench = Bench::new().await;
        bench
            .inject(json!({"call": "bucket", "object": "/orders/", "status": status}))
            .await;
        let newest = bench.journal.newest::<Value>(&job("orders")).await;
        assert!(matches!(newest, Err(Error::Unreachable(_))), "{newest:?}");
        assert!(matches!(
            append(&bench.journal, &job("orders"), 1).await,
            Err(Error::Unreachable(_))
        ));
        assert_eq!(append(&bench.journal, &job("other"), 1).await, Ok(Appended::Written));
    }
}

#[tokio::test]
async fn an_entry_that_cannot_be_read_is_never_skipped() {
    #[derive(Debug, serde::Deserialize)]
    struct Body {
        said: u64,
    }
    let (bench, key) = (Bench::new().await, job("orders"));
    assert_eq!(append(&bench.journal, &key, 1).await, Ok(Appended::Written));
    let second = "jobs/shop/orders/999999999998.json";
    let whole = r#"{"format":1,"number":2,"time":"2026-03-01T12:00:00Z","nonce":"ab","said":7}"#;
    for (contents, words) in [
        (String::new(), "damaged"),
        (whole[..40].to_owned(), "damaged"),
        (whole.replace(":7", ":[]"), "damaged"),
        (whole.replace("2026", "then"), "time is missing or wrong"),
        (whole.replace(":2,", ":1,"), "is entry 1"),
        (r#"{"format":2}"#.to_owned(), "Upgrade"),
    ] {
        bench.upload(second, contents).await;
        let error = bench.journal.newest::<Body>(&key).await.unwrap_err();
        let Error::Unreadable { name, cause } = &error else {
            panic!("{error}")
        };
        assert!(
            *name == format!("gs://state/prod/{second}") && cause.contains(words),
            "{error}"
        );
        assert_eq!(bench.journal.all::<Body>(&key).await.unwrap_err(), error);
    }
    bench.upload(second, whole).await;
    // The console's mark of a folder is no entry.
    bench.upload("jobs/shop/orders/", "").await;
    assert_eq!(bench.journal.newest::<Body>(&key).await.unwrap().unwrap().body.said, 7);
    bench.upload("jobs/shop/orders/3.json", whole).await;
    assert!(matches!(
        bench.journal.newest::<Body>(&key).await,
        Err(Error::Unreadable { .. })
    ));
}

#[tokio::test]
async fn nothing_is_written_that_could_not_be_read() {
    let bench = Bench::new().await;
    for (number, body) in [
        (0, json!({})),
        (u64::MAX, json!({})),
        (1, json!("text")),
        (1, json!({"time": 1})),
    ] {
        let result = bench.journal.append(&job("orders"), number, &body).await;
        assert!(matches!(result, Err(Error::Unreadable { .. })), "{result:?}");
    }
    assert!(bench.calls().await.is_empty());
}

#[tokio::test]
async fn the_emulator_loses_objects_describes_buckets_and_keeps_their_faults_apart() {
    let bench = Bench::new().await;
    bench.inject(json!({"status": 503})).await;
    assert_eq!(
        append(&bench.journal, &Key::Installation, 1).await,
        Ok(Appended::Written)
    );
    let entry = "storage/v1/b/state/o/prod%2Finstallation%2F999999999999.json";
    assert_eq!(bench.call("DELETE", entry, "").await.0, 204);
    assert_eq!(bench.journal.newest::<Value>(&Key::Installation).await, Ok(None));

    let rules = json!({"lifecycle": {"rule": [{"action": {"type": "Delete"}, "condition": {"age": 30}}]}});
    bench.call("PATCH", "storage/v1/b/state", &rules).await;
    assert_eq!(
        bench.call("GET", "storage/v1/b/state", "").await.1["lifecycle"],
        rules["lifecycle"]
    );
    assert!(bench.call("GET", "storage/v1/b/other", "").await.1["lifecycle"].is_null());
    for fault in [json!({"call": "bucket", "project": "p"}), json!({"object": "jobs/"})] {
        assert_eq!(bench.call("POST", "emulator/faults", fault).await.0, 400);
    }
}

#[tokio::test]
async fn each_run_of_the_emulator_is_a_service_of_its_own() {
    let (one, other) = (Bench::new().await.endpoint, Bench::new().await.endpoint);
    let service = async |endpoint: &str| client(endpoint).service().await.unwrap();
    assert!(is_emulator(&service(&one).await));
    assert_eq!(service(&one).await, service(&one).await);
    assert_ne!(service(&one).await, service(&other).await);
    assert_eq!(service(&format!("{one}/proxy/")).await, format!("{one}/proxy"));
}

#[test]
fn a_state_url_has_one_spelling() {
    let read = |text: &str| text.parse::<StateUrl>().map(|url| url.to_string()).ok();
    assert_eq!(read("gs://state/").as_deref(), Some("gs://state"));
    assert_eq!(read("gs://state/a/b.c/").as_deref(), Some("gs://state/a/b.c"));
    for wrong in [
        "state",
        "gs://",
        "gs://State",
        "gs://state//a",
        "gs://state/../a",
        "gs://state/a b",
    ] {
        assert_eq!(read(wrong), None, "{wrong}");
    }
}
