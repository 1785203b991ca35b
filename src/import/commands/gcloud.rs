//! `gcloud dataflow flex-template run`, `jobs run` and `yaml run`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::import::shell::{Command, Word};
use crate::import::{Draft, Level};
use crate::settings::table::{
    self, JOB_NAME, LEGACY_ZONE, PUBLIC_IPS, REGION, STAGING_LOCATION, TEMP_LOCATION, WORKER_ZONE,
};
use crate::settings::{Route, Setting};
use crate::text::{did_you_mean, quoted, regex};
use crate::yaml::{self, Budget};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Flex,
    Classic,
    Yaml,
}

/// Flags of gcloud itself, which say nothing about the job.
const OWN_SWITCHES: &[&str] = &["quiet", "q", "log-http", "user-output-enabled", "async"];
const OWN_FLAGS: &[&str] = &[
    "format",
    "flatten",
    "verbosity",
    "account",
    "configuration",
    "billing-project",
    "impersonate-service-account",
    "access-token-file",
    "trace-token",
];
#[rustfmt::skip]
const JOB_FLAGS: &[&str] = &[
    "template-file-gcs-location", "gcs-location", "parameters", "pipeline-options", "additional-experiments",
    "additional-pipeline-options", "additional-user-labels", "transform-name-mappings", "yaml-pipeline",
    "yaml-pipeline-file", "jinja-variables", "update",
];

/// Properties of gcloud, and the flag that each stands in for.
const PROPERTIES: &[(&str, &str)] = &[
    ("core/project", "project"),
    ("dataflow/disable_public_ips", "disable-public-ips"),
    ("dataflow/enable_streaming_engine", "enable-streaming-engine"),
];

/// What `gcloud config set` has settled earlier in the script.
#[derive(Default)]
pub struct Configured(BTreeMap<&'static str, Word>);

fn setting_of(flag: &str) -> Option<&'static Setting> {
    table::ALL.iter().copied().find(|setting| setting.gcloud == Some(flag))
}

fn is_switch(flag: &str) -> bool {
    let flag = flag.strip_prefix("no-").unwrap_or(flag);
    ["update", "enable-turnkey-alerts"].contains(&flag)
        || OWN_SWITCHES.contains(&flag)
        || setting_of(flag).is_some_and(|setting| setting.kind.is_switch())
}

/// The positional words, and each flag with its value.
fn split<'a>(words: &[&'a str]) -> (Vec<&'a str>, Vec<(&'a str, Option<&'a str>)>) {
    let (mut positional, mut flags, mut words) = (Vec::new(), Vec::new(), words.iter().copied().peekable());
    while let Some(word) = words.next() {
        let flag = word.trim_start_matches('-');
        match flag.split_once('=') {
            _ if flag == word => positional.push(word),
            Some((name, value)) => flags.push((name, Some(value))),
            None => flags.push((flag, words.next_if(|next| !is_switch(flag) && !next.starts_with("--")))),
        }
    }
    (positional, flags)
}

pub fn read(
    command: &Command,
    configured: &mut Configured,
    read_file: &dyn Fn(&str) -> Option<String>,
) -> Option<Draft> {
    let words = command.texts();
    // Wrappers such as sudo, timeout or a script's own `retry` may stand in front.
    let start = words
        .iter()
        .position(|word| word.rsplit('/').next() == Some("gcloud") || regex!(r"(?i-u)^\$\{?gcloud").is_match(word));
    let (positional, flags) = split(&words[start? + 1..]);
    let (kind, rest) = match positional
        .strip_prefix(&["beta"])
        .or(positional.strip_prefix(&["alpha"]))
        .unwrap_or(&positional)
    {
        ["dataflow", "flex-template", "run", rest @ ..] => (Kind::Flex, rest),
        ["dataflow", "jobs", "run", rest @ ..] => (Kind::Classic, rest),
        ["dataflow", "yaml", "run", rest @ ..] => (Kind::Yaml, rest),
        ["config", "set", property, value] => {
            let property = if *property == "project" {
                "core/project"
            } else {
                property
            };
            let (_, flag) = PROPERTIES.iter().find(|(known, _)| *known == property)?;
            configured
                .0
                .insert(flag, command.words.iter().rfind(|word| word.text == *value)?.clone());
            return None;
        }
        _ => return None,
    };
    let mut reader = Reader {
        draft: Draft::new(""),
        kind,
        read_file,
    };
    match rest.first() {
        Some(name) => reader.draft.set(&JOB_NAME, json!(name)),
        None => reader.draft.note(Level::Error, "the command names no job"),
    }
    if rest.len() > 1 {
        // They are not repeated, as one may be the second half of a password.
        reader.draft.note(
            Level::Error,
            "some words belong to no flag. Look for a space in an unquoted value or after a comma, or a dash that is not -",
        );
    }
    // The environment outranks the configuration.
    let mut properties = configured.0.clone();
    for (name, value) in &command.environment {
        let found = PROPERTIES
            .iter()
            .find(|(property, _)| *name == format!("CLOUDSDK_{}", property.to_uppercase().replace('/', "_")));
        properties.extend(found.map(|(_, flag)| (*flag, value.clone())));
    }
    for (flag, word) in properties
        .iter()
        .filter(|(flag, _)| flags.iter().all(|(given, _)| given.trim_start_matches("no-") != **flag))
    {
        word.unresolved
            .iter()
            .for_each(|part| reader.draft.mark_unresolved(part));
        reader.flag(flag, Some(&word.text));
    }
    if command.here_document.is_some() {
        let advice = "the shell takes << as a redirection, so gcloud never sees the lines after it";
        flags
            .iter()
            .filter(|(_, value)| value.is_none_or(str::is_empty))
            .filter(|(flag, _)| !is_switch(flag))
            .for_each(|(flag, _)| {
                reader
                    .draft
                    .note(Level::Warning, format!("--{flag} is empty: {advice}"))
            });
    }
    flags.into_iter().for_each(|(flag, value)| reader.flag(flag, value));
    Some(reader.finish())
}

/// gcloud's lists are split at commas, or at the delimiter in a leading `^D^`.
fn items(list: &str) -> Vec<&str> {
    let custom = list
        .strip_prefix('^')
        .and_then(|rest| rest.split_once('^'))
        .filter(|(delimiter, _)| !delimiter.is_empty());
    let (delimiter, list) = custom.unwrap_or((",", list));
    list.split(delimiter).filter(|item| !item.is_empty()).collect()
}

struct Reader<'a> {
    draft: Draft,
    kind: Kind,
    read_file: &'a dyn Fn(&str) -> Option<String>,
}

impl Reader<'_> {
    fn flag(&mut self, flag: &str, value: Option<&str>) {
        let (draft, positive) = (&mut self.draft, flag.strip_prefix("no-").filter(|flag| is_switch(flag)));
        match (positive.unwrap_or(flag), value) {
            ("update", _) => draft.drop_update(&format!("--{flag}")),
            ("enable-turnkey-alerts", _) => {
                draft.put_entry("labels", "goog-turnkey-alerts", &positive.is_none().to_string())
            }
            (own, _) if OWN_SWITCHES.contains(&own) || OWN_FLAGS.contains(&own) => draft.note(
                Level::Note,
                format!("--{flag} is left out: it is gcloud's own, not the job's"),
            ),
            (name, _) if is_switch(name) => self.setting(name, if positive.is_some() { Some("false") } else { value }),
            (name, None) if JOB_FLAGS.contains(&name) || setting_of(name).is_some() => {
                draft.note(Level::Error, format!("--{flag} has no value"))
            }
            ("gcs-location", Some(path)) if self.kind == Kind::Classic => {
                draft.put("pipeline.classicTemplate.path", json!(path))
            }
            ("template-file-gcs-location", Some(path)) if self.kind == Kind::Flex => {
                draft.put("pipeline.flexTemplate.path", json!(path))
            }
            ("template-file-gcs-location", Some(path)) if self.kind == Kind::Yaml => {
                draft.put("pipeline.yaml.templatePath", json!(path))
            }
            ("yaml-pipeline", Some(text)) if self.kind == Kind::Yaml => {
                draft.put("pipeline.yaml.definition", json!(text))
            }
            ("yaml-pipeline-file", Some(path)) if self.kind == Kind::Yaml => match (self.read_file)(path) {
                Some(text) => draft.put("pipeline.yaml.definition", json!(text)),
                None if path.starts_with("gs://") => draft.put_entry("parameters", "yaml_pipeline_file", path),
                None => draft.note(
                    Level::Error,
                    format!(
                        "{} cannot be read; put its text in spec.pipeline.yaml.definition",
                        quoted(path)
                    ),
                ),
            },
            ("jinja-variables", Some(text)) => draft.put_entry("parameters", "jinja_variables", text),
            ("parameters" | "pipeline-options", Some(list)) => self.dictionary(flag, "parameters", list),
            ("additional-user-labels", Some(list)) => self.dictionary(flag, "labels", list),
            ("transform-name-mappings", Some(list)) => match serde_json::from_str::<BTreeMap<String, String>>(list) {
                Ok(mappings) => mappings
                    .iter()
                    .for_each(|(old, new)| draft.put_entry("update.transformNameMappings", old, new)),
                Err(_) => self.dictionary(flag, "update.transformNameMappings", list),
            },
            ("additional-experiments", Some(list)) => items(list)
                .into_iter()
                .for_each(|item| draft.add_service_item(Route::Experiment, item)),
            // Their typed fields would need the template's language, which the command does not say.
            ("additional-pipeline-options", Some(list)) => items(list)
                .into_iter()
                .for_each(|item| draft.push("pipelineOptions", item.trim_start_matches('-'))),
            (name, _) => self.setting(name, value),
        }
    }

    fn setting(&mut self, flag: &str, value: Option<&str>) {
        let setting = match setting_of(flag) {
            Some(setting) if setting == &STAGING_LOCATION && self.kind == Kind::Classic => &TEMP_LOCATION,
            Some(setting) if setting == &LEGACY_ZONE => &WORKER_ZONE,
            Some(setting) => setting,
            None => {
                let known = table::ALL
                    .iter()
                    .filter_map(|setting| setting.gcloud)
                    .chain(JOB_FLAGS.iter().copied())
                    .filter(|known| *known != flag);
                let hint = did_you_mean(flag, known).unwrap_or_else(|| "add what it says to the manifest".to_owned());
                return self.draft.note(
                    Level::Error,
                    format!("--{flag} is not a flag of this command, and is left out; {hint}"),
                );
            }
        };
        let parsed = setting.kind.parse(value).or_else(|expected| match value {
            Some(text) if text.contains(['$', '`']) => Ok(json!(text)),
            _ => Err(expected),
        });
        match parsed {
            // The flag says what to disable. Left off, gcloud sends nothing.
            Ok(Value::Bool(false)) => self
                .draft
                .note(Level::Note, format!("--{flag} is off, which is the default")),
            Ok(Value::Bool(true)) if setting == &PUBLIC_IPS => self.draft.set(setting, json!(false)),
            Ok(value) => self.draft.set(setting, value),
            Err(_) if value == Some("") => self
                .draft
                .note(Level::Note, format!("--{flag} is empty, and is left out")),
            Err(expected) => self.draft.note(
                Level::Error,
                format!(
                    "--{flag} is {}, but takes {expected}",
                    quoted(value.unwrap_or_default())
                ),
            ),
        }
    }

    fn dictionary(&mut self, flag: &str, path: &str, list: &str) {
        let mut last_key = "";
        if list.is_empty() {
            self.draft
                .note(Level::Note, format!("--{flag} is empty, and is left out"));
        }
        for item in items(list) {
            match item.split_once('=') {
                Some((key, value)) => {
                    last_key = key;
                    self.draft.put_entry(path, key, value);
                }
                None => {
                    let fix = "If its value holds a comma, start the list with ^~^ and put ~ between the items";
                    self.draft.note(
                        Level::Error,
                        format!(
                            "--{flag} has an item without = after {}, which gcloud refuses. {fix}",
                            quoted(last_key)
                        ),
                    );
                }
            }
        }
    }

    fn finish(mut self) -> Draft {
        let draft = &mut self.draft;
        if self.kind == Kind::Yaml {
            let definition = draft.spec["pipeline"]["yaml"]["definition"].as_str().map(str::to_owned);
            let parsed: Value = definition
                .as_deref()
                .and_then(|text| yaml::parse(text, &mut Budget::of_mebibytes(8)).ok()?.pop())
                .map(|document| document.value)
                .unwrap_or_default();
            if let (None, Some(region)) = (draft.get(&REGION), parsed["options"].get("region")) {
                draft.set(&REGION, region.clone());
            }
            // The `yaml` kind has neither a file in Cloud Storage nor a launcher machine, but the template behind it has.
            if draft.spec["parameters"].get("yaml_pipeline_file").is_some()
                || draft.spec["pipeline"].get("flexTemplate").is_some()
            {
                let yaml = draft.spec["pipeline"]
                    .as_object_mut()
                    .and_then(|pipeline| pipeline.shift_remove("yaml"))
                    .unwrap_or_default();
                let region = draft.get(&REGION).and_then(Value::as_str).unwrap_or("us-central1");
                let googles = json!(format!("gs://dataflow-templates-{region}/latest/flex/Yaml_Template"));
                draft.put(
                    "pipeline.flexTemplate.path",
                    yaml.get("templatePath").cloned().unwrap_or(googles),
                );
                definition
                    .iter()
                    .for_each(|text| draft.put_entry("parameters", "yaml_pipeline", text));
            }
        }
        if draft.spec["pipeline"].is_null() {
            draft.spec["pipeline"] = json!({});
        }
        self.draft
    }
}
