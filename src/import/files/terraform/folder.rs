//! Which of a folder's Terraform files are parsed, and the bounds on what the parser is given. It has none of its own.

use std::borrow::Cow;
use std::collections::BTreeMap;

use hcl::Body;

use super::USE_STATE;
use crate::import::Input;
use crate::manifest::Source;
use crate::text::regex;

/// The parser recurses, so these two count whatever could add a level, quoted or not.
const MOST_OPENERS: usize = 2500;
const MOST_OPERATORS: usize = 8000;
/// The parser compares each key of an object with every other.
const MOST_COLONS: usize = 15_000;
const MOST_BYTES: usize = 512 << 10;
const MOST_BYTES_IN_FOLDER: usize = 1 << 20;
/// Each can start a value, which takes a few hundred bytes.
const MOST_SEPARATORS_IN_FOLDER: usize = 100_000;
/// The stack for a file with no brackets or operators, and for one with the most.
const LEAST_STACK: usize = 16 << 20;
const MOST_STACK: usize = 192 << 20;
/// Read even if only a file beside them is given.
const USUAL_FILES: &[&str] = &[
    "main.tf",
    "variables.tf",
    "locals.tf",
    "provider.tf",
    "providers.tf",
    "terraform.tfvars",
    "terraform.tfvars.json",
];

/// By the file's name.
pub type Bodies<'a> = BTreeMap<&'a str, Result<Body, String>>;

pub fn file_name(source: &Source) -> &str {
    source.name.rsplit('/').next().unwrap_or_default()
}

pub fn has_jobs(text: &str) -> bool {
    text.contains("google_dataflow_")
}

fn count(text: &str, letters: &[u8]) -> usize {
    text.bytes().filter(|byte| letters.contains(byte)).count()
}

fn openers_and_operators(text: &str) -> (usize, usize) {
    (count(text, b"([{!?"), count(text, b"-+*/%&|<>="))
}

/// The files that have jobs or values, by name. There are none if no file has a job.
fn texts<'a>(files: &[Input<'a>]) -> BTreeMap<&'a str, Cow<'a, str>> {
    let mut texts: BTreeMap<&str, Cow<str>> = BTreeMap::new();
    let Some(first) = files.iter().find(|input| has_jobs(&input.source.text)) else {
        return texts;
    };
    if first.source.name != "<stdin>" {
        let usual = USUAL_FILES.iter();
        texts.extend(usual.filter_map(|name| Some((*name, first.file_beside(name)?.into()))));
    }
    for Input { source, .. } in files {
        let is_read_by_terraform = regex!(r"\.(tf|tofu|auto\.tfvars(\.json)?)$").is_match(&source.name);
        if is_read_by_terraform || has_jobs(&source.text) {
            texts.insert(file_name(source), source.text.as_str().into());
        }
    }
    texts.retain(|name, text| {
        name.contains(".tfvars") || has_jobs(text) || regex!("variable|locals|provider").is_match(text)
    });
    texts
}

/// No more than these files can need, since a stack counts against a limit on memory even while it is not used.
pub fn stack_bytes(files: &[Input]) -> usize {
    let needed = |text: &Cow<str>| {
        let (openers, operators) = openers_and_operators(text);
        openers * (MOST_STACK / MOST_OPENERS) + operators * (MOST_STACK / MOST_OPERATORS)
    };
    let most = texts(files).values().map(needed).max().unwrap_or(0);
    MOST_STACK.min(LEAST_STACK + most)
}

pub fn parse<'a>(files: &[Input<'a>]) -> Result<Bodies<'a>, String> {
    let texts = texts(files);
    let bytes: usize = texts.values().map(|text| text.len()).sum();
    let separators: usize = texts.values().map(|text| count(text, b",.")).sum();
    if bytes > MOST_BYTES_IN_FOLDER || separators > MOST_SEPARATORS_IN_FOLDER {
        let size = MOST_BYTES_IN_FOLDER >> 20;
        return Err(format!(
            "its folder has more than the limit of {size} MiB, or {MOST_SEPARATORS_IN_FOLDER} commas and dots. {USE_STATE}"
        ));
    }
    let body_of = |(name, text): (&'a str, Cow<str>)| match name.ends_with(".json") {
        true => (name, parse_json(&text)),
        false => (name, parse_hcl(&text)),
    };
    Ok(texts.into_iter().map(body_of).collect())
}

fn parse_hcl(text: &str) -> Result<Body, String> {
    let (openers, operators) = openers_and_operators(text);
    if text.len() > MOST_BYTES
        || openers > MOST_OPENERS
        || operators > MOST_OPERATORS
        || count(text, b":") > MOST_COLONS
    {
        let size = MOST_BYTES >> 10;
        return Err(format!(
            "larger than the limit of {size} KiB, {MOST_OPENERS} brackets, {MOST_OPERATORS} operators or {MOST_COLONS} colons. {USE_STATE}"
        ));
    }
    hcl::parse(text).map_err(|error| match error {
        // Its own text repeats the line, which may hold a secret.
        hcl::Error::Parse(error) => format!("line {} is not HCL: {}", error.location().line(), error.message()),
        other => other.to_string(),
    })
}

fn parse_json(text: &str) -> Result<Body, String> {
    if count(text, b":") > MOST_COLONS {
        return Err(format!("larger than the limit of {MOST_COLONS} colons. {USE_STATE}"));
    }
    let values: BTreeMap<String, hcl::Value> =
        serde_json::from_str(text).map_err(|error| format!("line {} is not part of a JSON object", error.line()))?;
    Ok(values
        .into_iter()
        .map(|(name, value)| hcl::Attribute::new(name, value))
        .collect())
}
