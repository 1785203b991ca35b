//! What a kubelet would do for a launcher's pod, as none runs here: its command becomes a local process.

use std::process::Command;

use serde_json::{Value, json};

use super::*;

/// Kubernetes replaces `$(NAME)` if the variable is known, and `$$` with `$`.
pub fn expand(text: &str, env: &[(String, String)]) -> String {
    let references = regex::Regex::new(r"\$\$|\$\(([^)]*)\)").unwrap();
    let replace = |found: &regex::Captures| match found.get(1) {
        None => "$".to_owned(),
        Some(name) => env
            .iter()
            .find(|(known, _)| known == name.as_str())
            .map_or(&found[0], |(_, value)| value)
            .to_owned(),
    };
    references.replace_all(text, replace).into_owned()
}

pub struct Pod<'a> {
    stage: &'a Stage<'a>,
    pub object: Value,
}

impl<'a> Pod<'a> {
    /// Waits for the pod that the Job controller makes for an attempt.
    pub fn of_attempt(stage: &'a Stage, name: &str, attempt: u32) -> Self {
        let is_it = |pod: &Value| {
            let job = pod["metadata"]["labels"]["job-name"].as_str().unwrap();
            job.starts_with(name) && job.ends_with(&format!("-{attempt}"))
        };
        Self {
            stage,
            object: eventually(|| {
                stage
                    .cluster
                    .list(&stage.core("pods"))
                    .into_iter()
                    .find(is_it)
                    .ok_or_else(|| stage.get(name)["status"].to_string())
            }),
        }
    }

    fn env(&self) -> Vec<(String, String)> {
        let mut env = Vec::new();
        for var in self.object["spec"]["containers"][0]["env"]
            .as_array()
            .into_iter()
            .flatten()
        {
            let read = |resource: &str, reference: &Value| {
                let object = self.stage.cluster.call(
                    "GET",
                    &self.stage.core(&format!("{resource}/{}", reference["name"].as_str()?)),
                    &Value::Null,
                );
                object["data"][reference["key"].as_str()?].as_str().map(str::to_owned)
            };
            let secret = read("secrets", &var["valueFrom"]["secretKeyRef"]);
            let secret =
                secret.map(|text| String::from_utf8(data_encoding::BASE64.decode(text.as_bytes()).unwrap()).unwrap());
            let value = secret.or_else(|| read("configmaps", &var["valueFrom"]["configMapKeyRef"]));
            env.push((
                var["name"].as_str().unwrap().to_owned(),
                value.unwrap_or_else(|| expand(var["value"].as_str().unwrap_or_default(), &env)),
            ));
        }
        env
    }

    /// The command and its arguments, as the program gets them.
    pub fn words(&self) -> Vec<String> {
        let (container, env) = (&self.object["spec"]["containers"][0], self.env());
        ["command", "args"]
            .iter()
            .filter_map(|list| container[list].as_array())
            .flatten()
            .map(|word| expand(word.as_str().unwrap(), &env))
            .collect()
    }

    pub fn command(&self) -> Command {
        let words = self.words();
        let mut command = tool(&words[0]);
        command.args(&words[1..]).envs(self.env());
        command
    }

    pub fn report(&self, phase: &str, state: Value) {
        let container = json!({"name": "program", "image": "image", "imageID": "", "ready": false, "restartCount": 0, "state": state});
        let url = self.stage.core(&format!(
            "pods/{}/status",
            self.object["metadata"]["name"].as_str().unwrap()
        ));
        self.stage.cluster.call(
            "PATCH",
            &url,
            &json!({"status": {"phase": phase, "containerStatuses": [container]}}),
        );
    }

    pub fn start(&self) {
        self.report("Running", json!({"running": {}}));
    }

    pub fn exit(&self, code: i32, output: &str) {
        let tail = &output[output.ceil_char_boundary(output.len().saturating_sub(2048))..];
        self.report(
            if code == 0 { "Succeeded" } else { "Failed" },
            json!({"terminated": {"exitCode": code, "message": if code == 0 { "" } else { tail }}}),
        );
    }

    pub fn run(&self) -> Ran {
        self.start();
        let ran = run(&mut self.command(), "");
        self.exit(ran.code, &format!("{}{}", ran.stdout, ran.stderr));
        ran
    }
}
