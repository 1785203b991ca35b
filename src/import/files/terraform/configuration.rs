//! `.tf` files, as far as literals, locals, variable defaults and `--var` settle their values.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use hcl::{Block, Body};

use super::scope::{Scope, blocks, label};
use super::{CLASSIC, FLEX, Resource, USE_STATE};
use crate::import::Input;
use crate::manifest::Source;
use crate::text::regex;

/// The parser recurses and has no limits, so these count whatever could add a level, quoted or not.
const MOST_OPENERS: usize = 2500;
const MOST_OPERATORS: usize = 8000;
const MOST_BYTES: usize = 512 << 10;
const MOST_BYTES_IN_FOLDER: usize = 1 << 20;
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

fn parse(text: &str) -> Result<Body, String> {
    let count = |letters: &[u8]| text.bytes().filter(|byte| letters.contains(byte)).count();
    if text.len() > MOST_BYTES || count(b"([{!?") > MOST_OPENERS || count(b"-+*/%&|<>=:") > MOST_OPERATORS {
        let size = MOST_BYTES >> 10;
        return Err(format!(
            "larger than the limit of {size} KiB, {MOST_OPENERS} brackets or {MOST_OPERATORS} operators. {USE_STATE}"
        ));
    }
    hcl::parse(text).map_err(|error| match error {
        // Its own text repeats the line, which may hold a secret.
        hcl::Error::Parse(error) => format!("line {} is not HCL: {}", error.location().line(), error.message()),
        other => other.to_string(),
    })
}

fn body_of_json(text: &str) -> Option<Body> {
    let values: BTreeMap<String, hcl::Value> = serde_json::from_str(text).ok()?;
    Some(
        values
            .into_iter()
            .map(|(name, value)| hcl::Attribute::new(name, value))
            .collect(),
    )
}

/// The jobs of each of one folder's files. They share their variables, so they are read together.
pub fn read(files: &[Input]) -> Vec<Result<Vec<Resource>, String>> {
    let has_jobs = |input: &Input| input.source.text.contains("google_dataflow_");
    let Some(first) = files.iter().copied().find(has_jobs) else {
        return files.iter().map(|_| Ok(Vec::new())).collect();
    };
    let parsed = parse_folder(files, first);
    let bodies = parsed.iter().flatten().filter_map(|(_, body)| body.as_ref().ok());
    let scope = Scope::new(bodies.collect(), first.variables);
    let jobs_of = |input: &Input| {
        let mut folder = parsed.as_ref().map_err(String::clone)?.iter();
        match folder.find(|(name, _)| *name == file_name(input.source)) {
            Some((_, body)) => resources(input.source, body.as_ref().map_err(String::clone)?, &scope),
            None => Ok(Vec::new()),
        }
    };
    let result = |input| {
        if has_jobs(input) {
            jobs_of(input)
        } else {
            Ok(Vec::new())
        }
    };
    files.iter().map(result).collect()
}

fn file_name(source: &Source) -> &str {
    source.name.rsplit('/').next().unwrap_or_default()
}

/// A file's name, and what it holds.
type Parsed<'a> = (&'a str, Result<Body, String>);

/// The files that have jobs or values, in the order in which Terraform reads them. The last value counts.
fn parse_folder<'a>(files: &[Input<'a>], first: Input) -> Result<Vec<Parsed<'a>>, String> {
    let mut texts: BTreeMap<&str, Cow<str>> = BTreeMap::new();
    if first.source.name != "<stdin>" {
        let usual = USUAL_FILES.iter();
        texts.extend(usual.filter_map(|name| Some((*name, first.file_beside(name)?.into()))));
    }
    for Input { source, .. } in files {
        let is_read_by_itself = regex!(r"\.(tf|tofu|auto\.tfvars(\.json)?)$").is_match(&source.name);
        if is_read_by_itself || source.text.contains("google_dataflow_") {
            texts.insert(file_name(source), source.text.as_str().into());
        }
    }
    texts.retain(|name, text| {
        name.contains(".tfvars") || regex!("google_dataflow_|variable|locals|provider").is_match(text)
    });
    if texts.values().map(|text| text.len()).sum::<usize>() > MOST_BYTES_IN_FOLDER {
        let size = MOST_BYTES_IN_FOLDER >> 20;
        return Err(format!(
            "the files of its folder are larger than the limit of {size} MiB. {USE_STATE}"
        ));
    }
    let body_of = |(name, text): (&'a str, Cow<str>)| match name.ends_with(".json") {
        true => (name, body_of_json(&text).ok_or_else(|| "not JSON".to_owned())),
        false => (name, parse(&text)),
    };
    let mut parsed: Vec<Parsed> = texts.into_iter().map(body_of).collect();
    parsed.sort_by_key(|(name, _)| name.contains(".auto."));
    Ok(parsed)
}

fn resources(source: &Source, body: &Body, scope: &Scope) -> Result<Vec<Resource>, String> {
    let mut lines = HashMap::new();
    for (number, line) in (1..).zip(source.text.lines()) {
        if let Some(found) = regex!(r#"(google_dataflow_\w*job)"\s*"([^"]*)""#).captures(line) {
            lines.entry(found.extract::<2>().1).or_insert(number);
        }
    }
    let resource = |block: &Block| {
        let (kind, name) = (label(block, 0), label(block, 1));
        let mut resource = Resource {
            address: format!("{kind}.{name}"),
            origin: format!("{}:{}", source.name, lines.get(&[kind, name]).unwrap_or(&1)),
            is_flex: kind == FLEX,
            ..Resource::default()
        };
        scope.add_arguments(&mut resource, block.body());
        scope.add_from_provider(&mut resource);
        scope.check_limit().map(|()| resource)
    };
    let jobs = blocks(body, "resource").filter(|block| [CLASSIC, FLEX].contains(&label(block, 0)));
    jobs.map(resource).collect()
}
