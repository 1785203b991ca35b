//! A manifest in the making, and what its reader has to be told.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::Options;
use super::shell::Command;
use crate::api::{API_VERSION, Kind, MOST_FLAWS, Severity};
use crate::rules::{Checks, PROGRAM_IMAGE_FIELD, Subject, Surroundings, assess};
use crate::settings::table::{JOB_NAME, PROJECT, REGION};
use crate::settings::{Entry, Meaning, Route, Setting, legal_job_name};
use crate::text::{cut, regex, set_at, value_at};

#[rustfmt::skip]
const FIELD_ORDER: &[&str] = &[
    "project", "region", "jobName", "type", "pipeline", "parameters", "tempLocation", "stagingLocation",
    "serviceAccountEmail", "kmsKey", "labels", "network", "scaling", "workers", "streaming", "batch", "prime",
    "preflightValidation", "diagnostics", "serviceOptions", "experiments", "pipelineOptions",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// The manifest would not do what the launch did, or the launch itself is wrong.
    Error,
    /// The input did not say, and the manifest needs it.
    Todo,
    Warning,
    Note,
}

/// Each object's namespace and name, and the last number that was put after that name.
type Names = HashMap<(Option<String>, String), u32>;

#[derive(Debug)]
pub struct Draft {
    /// `file:line`.
    pub origin: String,
    pub name: String,
    pub namespace: Option<String>,
    pub spec: Value,
    pub notes: Vec<(Level, String)>,
}

impl Draft {
    /// `name` is used if the launch gives its job none.
    pub(super) fn new(name: &str) -> Self {
        Self {
            origin: String::new(),
            name: name.to_owned(),
            namespace: None,
            spec: json!({}),
            notes: Vec::new(),
        }
    }

    pub(super) fn note(&mut self, level: Level, message: impl Into<String>) {
        let note = (level, message.into());
        let alike = || self.notes.iter().filter(|(other, _)| *other == level);
        if alike().count() < MOST_FLAWS && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub(super) fn get(&self, setting: &Setting) -> Option<&Value> {
        value_at(&self.spec, setting.path?)
    }

    pub(super) fn put(&mut self, path: &str, value: Value) {
        if value_at(&self.spec, path).is_some_and(|old| *old != value) {
            self.note(
                Level::Warning,
                format!("spec.{path} is given twice; the last value is kept"),
            );
        }
        set_at(&mut self.spec, path, value);
    }

    pub(super) fn set(&mut self, setting: &Setting, value: Value) {
        setting.path.into_iter().for_each(|path| self.put(path, value.clone()));
    }

    /// Adds to a mapping whose keys are the user's own.
    pub(super) fn put_entry(&mut self, path: &str, key: &str, value: &str) {
        let map = path.split('.').fold(&mut self.spec, |parent, key| &mut parent[key]);
        if std::mem::replace(&mut map[key], json!(value))
            .as_str()
            .is_some_and(|old| old != value)
        {
            self.note(
                Level::Warning,
                format!("{key} is given twice in spec.{path}; the last value is kept"),
            );
        }
    }

    pub(super) fn push(&mut self, list: &str, item: &str) {
        match &mut self.spec[list] {
            Value::Array(items) => items.push(json!(item)),
            missing => *missing = json!([item]),
        }
    }

    /// A service option or an experiment: in its own field if it has one, and passed through otherwise.
    pub(super) fn add_service_item(&mut self, route: Route, item: &str) {
        let entry = Entry::new(route, item, "", None);
        let typed = match entry.meaning {
            Meaning::Setting(setting) if setting.path.is_some() && self.get(setting).is_none() => {
                entry.read_as(setting).ok().map(|value| (setting, value))
            }
            _ => None,
        };
        match (typed, item) {
            (Some((setting, value)), _) => self.set(setting, value),
            (_, "graph_validate_only") => {
                self.put("update.validateGraph", json!(true));
                self.note(Level::Note, "graph_validate_only became spec.update.validateGraph: the operator checks the graph, then also updates");
            }
            (_, "create_or_update_job") => self.drop_update(item),
            _ => self.push(
                if route == Route::ServiceOption {
                    "serviceOptions"
                } else {
                    "experiments"
                },
                item,
            ),
        }
    }

    pub(super) fn drop_update(&mut self, flag: &str) {
        self.note(Level::Note, format!("{flag} is left out: the operator updates the job when its spec changes. To take over the running job, use --adopt"));
    }

    pub(super) fn found_in(mut self, file: &str, command: &Command) -> Self {
        self.origin = format!("{file}:{}", command.line);
        let in_manifest = command
            .environment
            .iter()
            .map(|(_, value)| value)
            .filter(|_| self.spec["pipeline"].get("program").is_some());
        let unresolved = command
            .words
            .iter()
            .chain(in_manifest)
            .flat_map(|word| &word.unresolved);
        let unresolved: Vec<_> = unresolved.take(MOST_FLAWS).map(|text| cut(text, 120)).collect();
        for text in unresolved {
            self.note(
                Level::Error,
                format!("{text} is not resolved; replace it with its value"),
            );
            // So that the manifest is refused too, should nobody read the note.
            if !self.spec["unresolved"]
                .as_array()
                .is_some_and(|listed| listed.iter().any(|item| *item == *text))
            {
                self.push("unresolved", &text);
            }
        }
        self
    }

    /// Applies the options, names the object, and has the rules look at it.
    pub(super) fn finish(&mut self, options: &Options, names: &mut Names, places: &mut HashSet<String>) {
        for (setting, given) in [(&PROJECT, &options.project), (&REGION, &options.region)] {
            if let (None, Some(given), false) = (
                self.get(setting),
                given,
                self.spec["pipeline"]["program"]["runner"] == "Direct",
            ) {
                self.set(setting, json!(given));
            }
        }
        self.namespace = options.namespace.clone().or(self.namespace.take());
        let job_name = self.get(&JOB_NAME).and_then(Value::as_str).map(str::to_owned);
        match &job_name {
            Some(name)
                if regex!(r"(20[0-9]{2}[-_]?[01][0-9][-_]?[0-3][0-9]|[0-9]{10}|\$\(date|`date)").is_match(name) =>
            {
                let advice = "The operator finds a job by its name, so give it a lasting one, and use spec.runToken to run it again";
                self.note(
                    Level::Warning,
                    format!("the job name {name} looks timestamped. {advice}"),
                );
            }
            None if options.adopt => self.note(
                Level::Error,
                "the launch gives no job name to adopt by; set spec.adoption.jobID",
            ),
            _ => {}
        }
        if options.adopt {
            self.put("adoption.policy", json!("Required"));
        }
        self.name_object(job_name.as_deref(), names);
        if let (Some(image), true) = (&options.image, self.spec["pipeline"].get("program").is_some()) {
            self.put("pipeline.program.image", json!(image));
        }
        self.tidy();
        self.check(places);
    }

    fn name_object(&mut self, job_name: Option<&str>, names: &mut Names) {
        let stem = legal_job_name(job_name.filter(|_| self.name.is_empty()).unwrap_or(&self.name));
        let stem = stem[..stem.len().min(240)].trim_end_matches('-');
        let key = |name: &str| (self.namespace.clone(), name.to_owned());
        let mut name = stem.to_owned();
        while names.contains_key(&key(&name)) {
            let number = names.entry(key(stem)).or_default();
            *number += 1;
            name = format!("{stem}-{number}");
        }
        names.insert(key(&name), 1);
        self.name = name;
        if let (true, Some(spec)) = (job_name == Some(&self.name), self.spec.as_object_mut()) {
            spec.shift_remove("jobName");
        }
    }

    fn tidy(&mut self) {
        let mut fields: Vec<_> = self
            .spec
            .as_object_mut()
            .map(std::mem::take)
            .into_iter()
            .flatten()
            .collect();
        fields.sort_by_key(|(name, _)| FIELD_ORDER.iter().position(|known| known == name).unwrap_or(usize::MAX));
        self.spec = Value::Object(fields.into_iter().collect());
    }

    fn check(&mut self, places: &mut HashSet<String>) {
        let mut spec = self.spec.clone();
        if spec["pipeline"]
            .get("program")
            .is_some_and(|program| program.get("image").is_none())
        {
            self.note(
                Level::Todo,
                format!("set {PROGRAM_IMAGE_FIELD} to an image in which the command runs, or pass --image"),
            );
            // Only so that the rest can be judged.
            spec["pipeline"]["program"]["image"] = json!("image:1");
        }
        let subject = Subject::read(&self.name, spec, Checks::Admission);
        let assessment = assess(&subject, &Surroundings::default());
        let has_unresolved = self.notes.iter().any(|(_, note)| note.contains("is not resolved"));
        for finding in assessment.findings.iter().filter(|finding| {
            !(has_unresolved
                && (finding.message.contains(['$', '`'])
                    || ["unresolved", "unfilled-variable"].contains(&finding.rule.as_str())))
        }) {
            match (finding.rule.as_str(), finding.severity) {
                ("project-required", _) => self.note(
                    Level::Todo,
                    "the launch names no project; set spec.project, or pass --project",
                ),
                (_, Severity::Error) => self.note(Level::Error, finding.to_string()),
                (_, Severity::Warning) => self.note(Level::Warning, finding.to_string()),
            }
        }
        if let Some(place) = assessment
            .settings
            .map(|settings| settings.address())
            .filter(|place| !places.insert(place.to_string()))
        {
            self.note(
                Level::Warning,
                format!(
                    "an earlier launch has the job name {} too; keep one manifest for each job",
                    place.name
                ),
            );
        }
        self.notes.sort_by_key(|(level, _)| *level);
    }

    pub fn manifest(&self) -> Value {
        let mut metadata = json!({"name": self.name});
        self.namespace
            .iter()
            .for_each(|namespace| metadata["namespace"] = json!(namespace));
        json!({"apiVersion": API_VERSION, "kind": Kind::Job.name(), "metadata": metadata, "spec": self.spec})
    }
}
