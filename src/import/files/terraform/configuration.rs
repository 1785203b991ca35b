//! `.tf` files, as far as literals, locals, variable defaults and `--var` settle their values.

use std::collections::HashMap;

use hcl::{Block, Body};

use super::folder::{self, Bodies, file_name, has_jobs};
use super::scope::{Scope, blocks, label};
use super::{CLASSIC, FLEX, Resource};
use crate::import::{Input, Level};
use crate::manifest::Source;
use crate::text::regex;

/// Of files that cannot be read, for one job.
const MOST_NOTES: usize = 10;

/// The jobs of each of one folder's files. They share their variables, so they are read together.
pub fn read(files: &[Input]) -> Vec<Result<Vec<Resource>, String>> {
    let (bodies, refusal) = match folder::parse(files) {
        Ok(bodies) => (bodies, None),
        Err(refusal) => (Bodies::new(), Some(refusal)),
    };
    // The order in which Terraform reads their values, of which the last counts.
    let mut in_order = Vec::from_iter(&bodies);
    in_order.sort_by_key(|(name, _)| name.contains(".auto."));
    let readable = in_order.into_iter().filter_map(|(_, body)| body.as_ref().ok());
    let (scope, notes) = (
        Scope::new(readable.collect(), files[0].variables),
        notes_on_unread(&bodies),
    );
    let jobs_of = |Input { source, .. }: &Input| match (&refusal, bodies.get(file_name(source))) {
        _ if !has_jobs(&source.text) => Ok(Vec::new()),
        (Some(error), _) | (_, Some(Err(error))) => Err(error.clone()),
        (None, Some(Ok(body))) => resources(source, body, &scope, &notes),
        (None, None) => Ok(Vec::new()),
    };
    files.iter().map(jobs_of).collect()
}

/// A value that a `.tf` file lacks shows as unresolved. But without a `.tfvars` file, a default passes for the value.
fn notes_on_unread(bodies: &Bodies) -> Vec<(Level, String)> {
    let note = |(name, body): (&&str, &Result<Body, String>)| {
        let level = if name.contains(".tfvars") {
            Level::Error
        } else {
            Level::Warning
        };
        Some((
            level,
            format!("the values in {name} are not used: {}", body.as_ref().err()?),
        ))
    };
    let mut notes: Vec<_> = bodies.iter().filter_map(note).collect();
    notes.sort();
    notes.truncate(MOST_NOTES);
    notes
}

fn resources(source: &Source, body: &Body, scope: &Scope, notes: &[(Level, String)]) -> Result<Vec<Resource>, String> {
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
            notes: notes.to_vec(),
            ..Resource::default()
        };
        scope.add_arguments(&mut resource, block.body());
        scope.add_from_provider(&mut resource);
        scope.check_limit().map(|()| resource)
    };
    let jobs = blocks(body, "resource").filter(|block| [CLASSIC, FLEX].contains(&label(block, 0)));
    jobs.map(resource).collect()
}
