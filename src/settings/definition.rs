//! A Beam YAML definition, and the pipeline options that it gives.

use serde_json::Value;

use crate::text::{plain, regex, value_at};
use crate::yaml::{self, Budget, Document, Quirk};

const BUDGET_MEBIBYTES: usize = 8;
/// Twice what a launch can carry.
const LONGEST_TEXT: usize = 2 << 20;
/// Stands for a Jinja value that is not known before the launch.
const UNKNOWN: &str = "UNKNOWN_JINJA_VALUE";

/// What the template's Jinja fills in.
pub enum Variables {
    Given(Value),
    /// They come from a Secret, a ConfigMap or other flags.
    Hidden,
}

#[derive(Debug)]
pub enum Fault {
    TooLarge(String),
    NotYaml(String),
}

#[derive(Debug)]
pub struct Definition {
    pub field: String,
    /// The template runs Jinja over the text first, so text with Jinja in it need not be YAML yet.
    pub has_jinja: bool,
    /// Whether it has a `pipeline`.
    pub outline: Result<bool, Fault>,
    /// As `name=value`.
    pub options: Vec<String>,
    /// Why it may give other options than those.
    pub doubt: Option<&'static str>,
}

impl Definition {
    pub fn read(text: &str, variables: &Variables, field: &str) -> Self {
        let (filled, mut doubt) = fill_in(text, variables);
        let document = parse(&filled);
        let mut options = Vec::new();
        match &document {
            Ok(Document { value, mark }) => {
                let given = value["options"]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .filter(|(_, value)| !value.is_null());
                let (unknown, known) = given
                    .map(|(name, value)| format!("{name}={}", plain(value)))
                    .partition::<Vec<_>, _>(|option| option.contains(UNKNOWN));
                options = known;
                let has_unknown_key = value
                    .as_object()
                    .is_some_and(|top| top.keys().any(|key| key.contains(UNKNOWN)));
                let is_mapping = value["options"].is_object() || value["options"].is_null();
                let top = || mark.children(value, "");
                let of_options = top()
                    .filter(|(path, ..)| path == "options")
                    .flat_map(|(.., mark)| mark.children.iter().chain([mark]));
                if !unknown.is_empty() || has_unknown_key || !is_mapping {
                    doubt = Some("its options are not known before the launch");
                } else if { of_options }.any(|mark| mark.quirk == Some(Quirk::RepeatedKey)) {
                    doubt = Some("it gives an option, or `options`, twice");
                }
            }
            Err(_) => doubt = Some("it cannot be read as YAML"),
        }
        Self {
            field: field.to_owned(),
            has_jinja: regex!(r"\{[{%#]").is_match(text),
            outline: document.map(|document| !document.value["pipeline"].is_null()),
            options,
            doubt,
        }
    }
}

fn parse(text: &str) -> Result<Document, Fault> {
    if text.len() > LONGEST_TEXT {
        return Err(Fault::TooLarge(format!(
            "it is longer than the limit of {} MiB",
            LONGEST_TEXT >> 20
        )));
    }
    let mut documents = yaml::parse(text, &mut Budget::of_mebibytes(BUDGET_MEBIBYTES)).map_err(|error| {
        if error.contains(" the limit of ") {
            Fault::TooLarge(error)
        } else {
            Fault::NotYaml(error)
        }
    })?;
    match documents.pop() {
        Some(document) if documents.is_empty() && document.value.is_object() => Ok(document),
        _ => Err(Fault::NotYaml("it has to be one mapping".to_owned())),
    }
}

/// Does the part of Jinja's work that needs no Jinja: plain variables get their values, and the text of every branch
/// and loop stands once. Anything else could write options of its own, and the second result says so.
fn fill_in(text: &str, variables: &Variables) -> (String, Option<&'static str>) {
    // Without an escape, a value cannot hold a line break, and so cannot start a key.
    let are_harmless = matches!(variables, Variables::Given(given) if !given.to_string().contains('\\'));
    let (mut doubt, mut added) = (None, 0);
    let tags = regex!(r"(?s)\{\{(?<value>.*?)\}\}|\{%(?<block>.*?)%\}|\{#.*?#\}");
    let filled = tags.replace_all(text, |tag: &regex::Captures| {
        if let Some(block) = tag.name("block") {
            let is_plain =
                regex!(r#"^[-+]?\s*(if|elif|else|endif|for|endfor)\b[-\w\s.,=!<>\[\]'"]*$"#).is_match(block.as_str());
            doubt = doubt.or((!is_plain).then_some("it has a Jinja statement other than a plain `if` or `for`"));
            return String::new();
        }
        let Some(expression) = tag.name("value").map(|value| value.as_str().trim()) else {
            return String::new();
        };
        let known = match variables {
            Variables::Given(given) => {
                value_at(given, expression).filter(|value| !value.is_array() && !value.is_object())
            }
            Variables::Hidden => None,
        };
        if let Some(value) = known.filter(|_| added <= LONGEST_TEXT).map(plain) {
            added += value.len();
            return value;
        }
        let is_plain = regex!(r"^[\w.]+(\s*\|\s*(lower|upper|int|trim|tojson))*$").is_match(expression);
        doubt = doubt.or((!is_plain || !are_harmless).then_some("it has a Jinja value that could hold options"));
        UNKNOWN.to_owned()
    });
    (filled.into_owned(), doubt)
}
