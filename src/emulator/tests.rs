use super::service::{Call, Service};
use super::*;

struct Bench {
    service: Service,
    now: Timestamp,
}

impl Bench {
    fn new() -> Self {
        let settings = Settings {
            step: Duration::from_secs(1),
            job_quota: 3,
            page_size: 2,
            list_lag: Duration::ZERO,
        };
        Self {
            service: Service::new(settings),
            now: Timestamp::UNIX_EPOCH,
        }
    }

    fn call(&mut self, method: &str, target: &str, body: Value) -> Reply {
        let url = reqwest::Url::parse(&format!("http://localhost/v1b3/projects/p/locations/r/{target}")).unwrap();
        let path: Vec<&str> = url.path_segments().unwrap().collect();
        let (query, body) = (url.query_pairs().into_owned().collect(), body.to_string());
        let request = Request {
            method,
            path: &path,
            query: &query,
            body: body.as_bytes(),
            now: self.now,
        };
        self.service.handle(&Call::parse(&request)?, &request)
    }

    fn launch(&mut self, name: &str, labels: Value, update: bool) -> Result<String, Refusal> {
        let launch = json!({"jobName": name, "containerSpecGcsPath": "gs://b/t", "update": update, "environment": {"additionalUserLabels": labels}});
        let reply = self.call("POST", "flexTemplates:launch", json!({"launchParameter": launch}))?;
        assert!(reply["job"].get("currentState").is_none());
        Ok(reply["job"]["id"].as_str().unwrap().to_owned())
    }

    fn after(&mut self, seconds: u64, id: &str) -> Value {
        self.now += Duration::from_secs(seconds);
        self.call("GET", &format!("jobs/{id}"), Value::Null).unwrap()
    }

    fn request(&mut self, id: &str, state: &str) -> Reply {
        self.call("PUT", &format!("jobs/{id}"), json!({"requestedState": state}))
    }
}

fn streaming() -> Value {
    json!({"emulator-type": "streaming"})
}

#[test]
fn a_queued_job_shows_neither_type_nor_labels_and_lists_never_show_labels() {
    let mut bench = Bench::new();
    let id = bench.launch("a", streaming(), false).unwrap();
    let queued = bench.after(0, &id);
    assert_eq!((queued.get("type"), queued.get("labels")), (None, None));
    assert_eq!(bench.after(2, &id)["labels"]["emulator-type"], "streaming");
    assert_eq!(
        bench.call("GET", "jobs", Value::Null).unwrap()["jobs"][0].get("labels"),
        None
    );
}

#[test]
fn wrong_requests_are_refused() {
    let launch = |extra: Value| {
        let mut parameter = json!({"jobName": "a", "containerSpecGcsPath": "gs://b/t"});
        parameter
            .as_object_mut()
            .unwrap()
            .extend(extra.as_object().unwrap().clone());
        Bench::new()
            .call("POST", "flexTemplates:launch", json!({"launchParameter": parameter}))
            .unwrap_err()
            .2
    };
    for (extra, words) in [
        (
            json!({"environment": {"maxNumWorkers": 3}}),
            "Unknown name \"maxNumWorkers\"",
        ),
        (
            json!({"environment": {"bypassTempDirValidation": true}}),
            "Unknown name",
        ),
        (json!({"environment": {"ipConfiguration": "PRIVATE"}}), "Invalid value"),
        (json!({"parameters": {"n": 1}}), "Invalid value"),
        (json!({"jobName": "a_b"}), "JobName invalid"),
        (
            json!({"environment": {"maxWorkers": 3}, "parameters": {"maxNumWorkers": "3"}}),
            "in both",
        ),
        (
            json!({"environment": {"additionalUserLabels": {"emulator-fial": "run"}}}),
            "emulator-fial",
        ),
        (json!({"transformNameMappings": {"a": "b"}}), "only valid for an update"),
        (json!({"update": true}), "RUNNING OR DRAINING"),
    ] {
        assert!(launch(extra.clone()).contains(words), "{extra}");
    }
}

#[test]
fn names_and_quota_are_free_again_once_a_job_ends() {
    let mut bench = Bench::new();
    let id = bench.launch("a", json!({}), false).unwrap();
    assert_eq!(bench.launch("a", json!({}), false).unwrap_err().0, 409);
    bench.launch("b", json!({}), false).unwrap();
    bench.launch("c", json!({}), false).unwrap();
    assert_eq!(bench.launch("d", json!({}), false).unwrap_err().0, 429);
    assert_eq!(bench.after(5, &id)["currentState"], "JOB_STATE_DONE");
    bench.launch("a", json!({}), false).unwrap();
}

#[test]
fn lists_come_in_pages_and_an_empty_one_has_no_fields() {
    let mut bench = Bench::new();
    assert_eq!(bench.call("GET", "jobs", Value::Null).unwrap(), json!({}));
    let ids = ["a", "b", "c"].map(|name| bench.launch(name, json!({}), false).unwrap());
    let first = bench.call("GET", "jobs?filter=ACTIVE", Value::Null).unwrap();
    let second = bench
        .call(
            "GET",
            &format!("jobs?pageToken={}", first["nextPageToken"].as_str().unwrap()),
            Value::Null,
        )
        .unwrap();
    assert_eq!(
        (
            &first["jobs"][0]["id"],
            &second["jobs"][0]["id"],
            second.get("nextPageToken")
        ),
        (&json!(ids[2]), &json!(ids[0]), None)
    );
}

#[test]
fn stops_are_refused_and_answered_as_recorded() {
    let mut bench = Bench::new();
    let (stream, batch) = (
        bench.launch("a", streaming(), false).unwrap(),
        bench.launch("b", json!({}), false).unwrap(),
    );
    bench.after(1, &stream);
    assert!(
        bench
            .request(&stream, "JOB_STATE_CANCELLED")
            .unwrap_err()
            .2
            .contains("not yet ready for canceling")
    );
    bench.after(1, &stream);
    assert!(
        bench
            .request(&batch, "JOB_STATE_DRAINED")
            .unwrap_err()
            .2
            .contains("not a streaming workflow")
    );
    assert_eq!(
        bench.request(&stream, "JOB_STATE_DRAINING").unwrap(),
        json!({"type": "JOB_TYPE_BATCH"})
    );
    assert_eq!(bench.after(2, &stream)["currentState"], "JOB_STATE_DRAINED");
    assert!(
        bench
            .request(&stream, "JOB_STATE_CANCELLED")
            .unwrap_err()
            .2
            .contains("Job has terminated")
    );
}

#[test]
fn a_failed_update_leaves_the_old_job_and_a_good_one_inherits_its_bounds() {
    let mut bench = Bench::new();
    let old = bench.launch("a", streaming(), false).unwrap();
    bench.after(2, &old);
    let mask = "updateMask=runtime_updatable_params.max_num_workers";
    bench
        .call(
            "PUT",
            &format!("jobs/{old}?{mask}"),
            json!({"runtime_updatable_params": {"max_num_workers": 7}}),
        )
        .unwrap();
    let bad = bench.launch("a", json!({"emulator-fail": "update"}), true).unwrap();
    assert_eq!(bench.after(2, &bad)["currentState"], "JOB_STATE_FAILED");
    assert_eq!(bench.after(0, &old)["currentState"], "JOB_STATE_RUNNING");
    let good = bench.launch("a", streaming(), true).unwrap();
    assert_eq!(
        bench.after(2, &good)["runtimeUpdatableParams"],
        json!({"maxNumWorkers": 7})
    );
    assert_eq!(bench.after(0, &old)["replacedByJobId"], good);
}
