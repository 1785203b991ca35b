//! The journal's entries in the emulator's bucket, as an administrator sees them.

use serde_json::Value;

use super::*;

/// That of an operator on an emulator which has been given no `stateURL`, with the prefix `journal/`.
const OBJECTS: &str = "storage/v1/b/rehearsal/o";

impl Emulator {
    /// The names of the objects that start with `prefix`. Within a folder, the newest entry is first.
    pub fn entries(&self, prefix: &str) -> Vec<String> {
        let (mut names, mut token) = (Vec::new(), String::new());
        loop {
            let page = self.call(
                "GET",
                &format!("{OBJECTS}?prefix={prefix}&pageToken={token}"),
                Value::Null,
            );
            let items = page["items"].as_array().into_iter().flatten();
            names.extend(items.map(|item| item["name"].as_str().unwrap().to_owned()));
            match page["nextPageToken"].as_str() {
                Some(next) => token = next.to_owned(),
                None => return names,
            }
        }
    }

    pub fn entry(&self, name: &str) -> Value {
        self.call("GET", &format!("{OBJECTS}/{name}?alt=media"), Value::Null)
    }

    /// Adds an edited copy of the folder's newest entry, and returns its name.
    pub fn append_entry(&self, folder: &str, patch: Value) -> String {
        let mut entry = self.entry(&self.entries(folder)[0]);
        let number = entry["number"].as_u64().unwrap() + 1;
        entry["number"] = number.into();
        let name = format!("{folder}{:012}.json", 1_000_000_000_000 - number);
        let upload = format!("upload/{OBJECTS}?uploadType=media&ifGenerationMatch=0&name={name}");
        self.call("POST", &upload, merged(entry, patch));
        name
    }

    pub fn delete_entry(&self, name: &str) {
        assert_eq!(self.0.call("DELETE", &format!("{OBJECTS}/{name}"), &Value::Null).0, 204);
    }
}

impl Stage<'_> {
    /// Where the entries of a DataflowJob are.
    pub fn folder(&self, name: &str) -> String {
        format!("journal/jobs/{}/{name}/", self.namespace)
    }
}
