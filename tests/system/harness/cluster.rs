//! A real API server, from `hack/cluster.sh`. It ends when this process does.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use serde_json::{Value, json};

use super::process::*;

pub const API: &str = "apis/dataflow-operator.dev/v1alpha1";

pub struct Cluster {
    script: Mutex<Child>,
    pub kubeconfig: String,
    pub server: String,
    client: reqwest::blocking::Client,
}

impl Cluster {
    pub fn without_crds() -> Self {
        let dir = tempfile::tempdir().unwrap().keep();
        let mut script = tool(&format!("{ROOT}/hack/cluster.sh"))
            .arg(&dir)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        await_ready(&mut script);
        let kubeconfig = dir.join("kubeconfig").display().to_string();
        let config = yaml(&std::fs::read_to_string(&kubeconfig).unwrap());
        let token = format!("Bearer {}", config["users"][0]["user"]["token"].as_str().unwrap());
        let authority =
            reqwest::Certificate::from_pem_bundle(&std::fs::read(dir.join("apiserver.crt")).unwrap()).unwrap();
        let headers = [(reqwest::header::AUTHORIZATION, token.parse().unwrap())]
            .into_iter()
            .collect();
        let client = http()
            .tls_certs_only(authority)
            .default_headers(headers)
            .build()
            .unwrap();
        Self {
            script: Mutex::new(script),
            server: config["clusters"][0]["cluster"]["server"].as_str().unwrap().to_owned(),
            kubeconfig,
            client,
        }
    }

    pub fn start() -> Self {
        let cluster = Self::without_crds();
        cluster.kubectl(&["apply", "--server-side", "-f", "crds"], "").ok();
        cluster
            .kubectl(&["wait", "--for=condition=Established", "crd", "--all"], "")
            .ok();
        cluster
    }

    /// `stop`, `start`, `restart`, `controllers`, `snapshot` or `restore`.
    pub fn order(&self, command: &str) {
        let mut script = self.script.lock().unwrap();
        writeln!(script.stdin.as_mut().unwrap(), "{command}").unwrap();
        await_ready(&mut script);
    }

    pub fn tool(&self, name: &str) -> Command {
        let mut command = tool(name);
        command.env("KUBECONFIG", &self.kubeconfig);
        command
    }

    pub fn kubectl(&self, args: &[&str], input: &str) -> Ran {
        run(self.tool("kubectl").args(args), input)
    }

    /// The status is 0 if there was no answer. `PATCH` is a merge patch.
    pub fn try_call(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let kind = if method == "PATCH" {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let request = self
            .client
            .request(method.parse().unwrap(), format!("{}/{path}", self.server))
            .header("content-type", kind);
        let reply = if body.is_null() {
            request
        } else {
            request.body(body.to_string())
        }
        .send();
        reply.map_or((0, Value::Null), |reply| {
            (reply.status().as_u16(), reply.json().unwrap_or_default())
        })
    }

    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Value {
        let (code, reply) = self.try_call(method, path, body);
        assert!((200..300).contains(&code), "{method} {path}: {code} {reply}");
        reply
    }

    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.call("GET", path, &Value::Null)["items"].take()).unwrap()
    }

    /// What identifies the cluster in the journal.
    pub fn uid(&self) -> String {
        let namespace = self.call("GET", "api/v1/namespaces/kube-system", &Value::Null);
        namespace["metadata"]["uid"].as_str().unwrap().to_owned()
    }

    pub fn create_namespace(&self, name: &str, labels: Value) {
        self.call(
            "POST",
            "api/v1/namespaces",
            &json!({"metadata": {"name": name, "labels": labels}}),
        );
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.script.get_mut().unwrap().wait().ok();
    }
}

fn await_ready(script: &mut Child) {
    let mut line = String::new();
    BufReader::new(script.stdout.as_mut().unwrap())
        .read_line(&mut line)
        .unwrap();
    assert_eq!(
        line, "ready\n",
        "the cluster did not start; `make test` installs etcd and kube-apiserver"
    );
}

pub fn manifest(name: &str, spec: &Value) -> Value {
    json!({"apiVersion": "dataflow-operator.dev/v1alpha1", "kind": "DataflowJob", "metadata": {"name": name}, "spec": spec})
}

pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|condition| condition["type"] == kind)
        .unwrap_or(&Value::Null)
}

/// The reason on Ready, if status describes the latest spec.
pub fn reason(object: &Value) -> &str {
    let is_current = object["status"]["observedGeneration"] == object["metadata"]["generation"];
    condition(object, "Ready")["reason"]
        .as_str()
        .filter(|_| is_current)
        .unwrap_or_default()
}
