//! The emulator, through its control routes.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use serde_json::{Value, json};

use super::process::*;

pub struct Emulator(pub Server);

impl Emulator {
    pub fn start(step: &str) -> Self {
        Self::start_at("127.0.0.1:0", step)
    }

    fn start_at(address: &str, step: &str) -> Self {
        let args = ["emulator", "--step", step, "--job-quota=100000"];
        Self(Server::start_at(address, tool(BINARY).args(args)))
    }

    /// It comes back at the same address, without its jobs and its buckets.
    pub fn restart(&mut self, step: &str) {
        self.0.child.kill().unwrap();
        self.0.child.wait().unwrap();
        *self = Self::start_at(self.0.url.trim_start_matches("http://"), step);
    }

    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: Value) -> Value {
        let (code, text) = self.0.call(method, path, &body);
        assert_eq!(code, 200, "{text}");
        serde_json::from_str(&text).unwrap()
    }

    /// Each has `job`, `labels` and `request`, oldest first within a project.
    pub fn jobs(&self) -> Vec<Value> {
        serde_json::from_value(self.call("GET", "emulator/jobs", Value::Null)).unwrap()
    }

    pub fn calls(&self, kinds: &[&str]) -> Vec<Value> {
        let calls: Vec<Value> = serde_json::from_value(self.call("GET", "emulator/calls", Value::Null)).unwrap();
        calls
            .into_iter()
            .filter(|call| kinds.iter().any(|kind| call["call"] == *kind))
            .collect()
    }

    pub fn forget_calls(&self) {
        self.call("DELETE", "emulator/calls", Value::Null);
    }

    pub fn inject(&self, fault: Value) {
        self.call("POST", "emulator/faults", fault);
    }

    pub fn heal(&self) {
        self.call("DELETE", "emulator/faults", Value::Null);
    }

    pub fn fail(&self, id: &Value, message: &str) {
        let path = format!("emulator/jobs/{}", id.as_str().unwrap());
        self.call("PATCH", &path, json!({"state": "JOB_STATE_FAILED", "message": message}));
    }

    /// As Dataflow does after 30 days.
    pub fn forget_job(&self, id: &Value) {
        self.call(
            "DELETE",
            &format!("emulator/jobs/{}", id.as_str().unwrap()),
            Value::Null,
        );
    }

    /// `change` is YAML, such as `readings: {lag: 1h}`.
    pub fn steer(&self, id: &Value, change: &str) {
        self.call(
            "PATCH",
            &format!("emulator/jobs/{}", id.as_str().unwrap()),
            yaml(&format!("{{{change}}}")),
        );
    }

    pub fn set_state(&self, id: &Value, state: &str) {
        self.call(
            "PATCH",
            &format!("emulator/jobs/{}", id.as_str().unwrap()),
            json!({"state": format!("JOB_STATE_{state}")}),
        );
    }
}

/// For the stages of two clusters. Only a stage that has it alone can restart or replace it.
#[derive(Clone)]
pub struct SharedEmulator {
    shared: Arc<Emulator>,
}

impl From<Emulator> for SharedEmulator {
    fn from(emulator: Emulator) -> Self {
        Self {
            shared: Arc::new(emulator),
        }
    }
}

impl Deref for SharedEmulator {
    type Target = Emulator;

    fn deref(&self) -> &Emulator {
        &self.shared
    }
}

impl DerefMut for SharedEmulator {
    fn deref_mut(&mut self) -> &mut Emulator {
        Arc::get_mut(&mut self.shared).expect("another stage uses this emulator")
    }
}

pub fn state(job: &Value) -> &str {
    job["job"]["currentState"]
        .as_str()
        .unwrap()
        .trim_start_matches("JOB_STATE_")
}
