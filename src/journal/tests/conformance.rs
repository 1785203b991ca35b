//! The journal on fake-gcs-server, which shares no code or author with the emulator. `make conformance` runs these.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::*;

struct FakeGcs {
    server: Child,
    endpoint: String,
}

impl FakeGcs {
    async fn start() -> Self {
        let address = std::net::TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let server = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.tools/bin/fake-gcs-server"))
            .args(["-scheme=http", "-backend=memory", "-host=127.0.0.1", "-log-level=error"])
            .arg(format!("-port={}", address.port()))
            .stdout(Stdio::null())
            .spawn()
            .expect("`make conformance` installs fake-gcs-server");
        let endpoint = format!("http://{address}");
        let mut fake = Self { server, endpoint };
        // Before the bucket is made, the journal is missing and not empty.
        let journal = journal_at(&fake.endpoint);
        while !matches!(
            journal.newest::<Value>(&Key::Installation).await.unwrap_err(),
            Error::Unreachable(error) if error.kind == ErrorKind::NotFound
        ) {
            assert!(fake.server.try_wait().unwrap().is_none(), "fake-gcs-server has ended");
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        let make_bucket = reqwest::Client::new().post(format!("{}/storage/v1/b", fake.endpoint));
        let made = make_bucket.json(&json!({"name": "state"})).send().await.unwrap();
        assert!(made.status().is_success());
        fake
    }
}

impl Drop for FakeGcs {
    fn drop(&mut self) {
        self.server.kill().ok();
        self.server.wait().ok();
    }
}

#[tokio::test]
async fn entries_come_back_whole_and_newest_first() {
    let fake = FakeGcs::start().await;
    let journal = journal_at(&fake.endpoint);
    check_order_and_paging(&journal, PAGE_SIZE as u64 + 5).await;
    check_large_entry(&journal).await;
    let page = journal
        .bucket
        .list("prod/jobs/shop/orders/", PAGE_SIZE, "")
        .await
        .unwrap();
    assert!(!page.next_page_token.is_empty(), "the server does not page");
}

#[tokio::test]
async fn of_two_writers_one_wins() {
    let fake = FakeGcs::start().await;
    check_racing_writers(&fake.endpoint).await;
}
