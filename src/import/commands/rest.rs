//! A template launch through the REST API, as `curl` or Cloud Scheduler sends it.

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::import::shell::{Command, Unresolved};
use crate::import::{Draft, Input, Level, fields};
use crate::settings::table::{PROJECT, REGION};
use crate::text::regex;
use crate::yaml::{self, Budget};

fn launch_url() -> &'static regex::Regex {
    regex!(
        r"/v1b3/projects/([^/]+)/(?:locations/([^/]+)/)?(?:flexTemplates:launch|templates:launch|templates)(?:\?(.*))?$"
    )
}

pub fn is_launch_url(text: &str) -> bool {
    launch_url().is_match(text)
}

pub fn read(command: &Command, input: Input) -> Option<Draft> {
    let words = command.texts();
    let url = words.iter().find(|word| is_launch_url(word))?;
    let values = words.iter().map(|word| {
        regex!("^(--[-a-z]+=|-d)")
            .find(word)
            .map_or(*word, |flag| &word[flag.end()..])
            .trim()
    });
    let text_of = |value: &str| match value.strip_prefix('@') {
        _ if value.starts_with('{') => Some(value.to_owned()),
        None if value.ends_with(".json") && !value.contains(' ') => input.file_beside(value),
        Some("-") | None => None,
        Some(file) => input.file_beside(file),
    };
    let document = command.here_document.as_ref().map(|document| document.text.clone());
    let text = document.or_else(|| values.filter_map(text_of).next())?;
    // Google reads a body with bare keys or single quotes too, as YAML does.
    let body = yaml::parse(&text.replace('\t', " "), &mut Budget::of_mebibytes(8))
        .ok()?
        .pop()?
        .value;

    let mut draft = draft_of_request(url, body.is_object().then_some(&body)?, input);
    if words.contains(&"scheduler") {
        draft.note(
            Level::Todo,
            "Cloud Scheduler sends this on a schedule; make the spec, without spec.adoption, the jobTemplate of a DataflowSchedule",
        );
    }
    Some(draft)
}

/// `url` is empty for a body that stands alone.
pub fn draft_of_request(url: &str, body: &Value, input: Input) -> Draft {
    let mut draft = Draft::new("");
    draft.spec["pipeline"] = json!({});
    if let Some(parts) = launch_url().captures(url) {
        draft.set(&PROJECT, json!(parts[1]));
        // The URL without a location is that of Dataflow's first region.
        let region = parts.get(2).map(|region| region.as_str()).or(body["location"].as_str());
        draft.set(&REGION, json!(region.unwrap_or("us-central1")));
        for (name, value) in parts
            .get(3)
            .into_iter()
            .flat_map(|query| query.as_str().split('&'))
            .filter_map(|pair| pair.split_once('='))
        {
            fields::add(&mut draft, name, &json!(percent_decode_str(value).decode_utf8_lossy()));
        }
    }
    // A body in a file is usually passed through envsubst first.
    let mut missing = Vec::new();
    let fill = |found: &regex::Captures| match input.variables.get(&found[1]) {
        Some(value) => json!(value).to_string().trim_matches('"').to_owned(),
        None => {
            missing.push(Unresolved {
                text: found[0].to_owned(),
                variable: found[1].to_owned(),
            });
            found[0].to_owned()
        }
    };
    let filled = regex!(r"\$\{(\w+)\}").replace_all(&body.to_string(), fill).into_owned();
    fields::add_all(
        &mut draft,
        &serde_json::from_str(&filled).unwrap_or_else(|_| body.clone()),
    );
    draft.settle(&missing);
    if draft.spec["pipeline"] == json!({}) {
        draft.note(
            Level::Todo,
            "the body does not name its template; set spec.pipeline.classicTemplate.path to the gcsPath of the URL",
        );
    }
    draft
}
