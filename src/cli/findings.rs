//! Findings with their place in a file, for people, programs and code review tools.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Output, counted, is_coloured, json_text, one_line, tell};
use crate::api::Finding;
use crate::manifest::Manifest;
use crate::rules::{all_rules, holds_credential};
use crate::text::{cut, plain, url_part};

/// A longer line is minified JSON, or a value that would drown the finding.
const LONGEST_LINE: usize = 400;
const MOST_LISTED: usize = 5000;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    /// For code scanning
    Sarif,
    /// GitHub Actions annotations
    Github,
}

/// What a command has found in all its objects.
#[derive(Default)]
pub struct Report<'a> {
    listed: Vec<Located<'a>>,
    errors: usize,
    warnings: usize,
}

impl<'a> Report<'a> {
    pub fn add(&mut self, finding: Finding, object: &str, manifest: &Manifest<'a>) {
        self.add_in(finding, object, Some(manifest));
    }

    /// For a finding about something that is in no file, such as a flag.
    pub fn add_unlocated(&mut self, finding: Finding, object: &str) {
        self.add_in(finding, object, None);
    }

    fn add_in(&mut self, finding: Finding, object: &str, manifest: Option<&Manifest<'a>>) {
        let count = if finding.is_error() {
            &mut self.errors
        } else {
            &mut self.warnings
        };
        *count += 1;
        if *count <= MOST_LISTED {
            self.listed.push(Located {
                place: manifest.map(|manifest| Place::of(&finding.field, manifest)),
                finding,
                object: cut(object, 320).into_owned(),
            });
        }
    }

    /// Also tells the totals. `checked` is a count of objects, such as "2 DataflowJobs".
    pub fn into_output(self, checked: &str, output: Format, is_strict: bool) -> anyhow::Result<Output> {
        if self.listed.len() < self.errors + self.warnings {
            tell(format!(
                "note: only the first {MOST_LISTED} errors and {MOST_LISTED} warnings are listed"
            ));
        }
        let (errors, warnings) = (counted(self.errors, "error"), counted(self.warnings, "warning"));
        tell(format!("{checked} checked: {errors}, {warnings}"));
        Ok(Output {
            stdout: format(&self.listed, output)?,
            has_failed: self.errors > 0 || (is_strict && self.warnings > 0),
        })
    }
}

#[derive(Serialize)]
struct Located<'a> {
    #[serde(flatten)]
    finding: Finding,
    object: String,
    #[serde(flatten)]
    place: Option<Place<'a>>,
}

#[derive(Serialize)]
struct Place<'a> {
    file: &'a str,
    line: usize,
    column: usize,
    /// The line's text, and the part of it to mark.
    #[serde(skip)]
    snippet: Option<(&'a str, Range<usize>)>,
}

impl<'a> Place<'a> {
    fn of(field: &str, manifest: &Manifest<'a>) -> Self {
        let (mark, text) = (manifest.document.locate(field), manifest.source.text.as_str());
        let snippet = || {
            let (before, after) = text.split_at_checked(mark.bytes.start)?;
            let start = before.len()
                - before
                    .bytes()
                    .rev()
                    .take(LONGEST_LINE)
                    .take_while(|byte| *byte != b'\n')
                    .count();
            let end = before.len()
                + after
                    .bytes()
                    .take(LONGEST_LINE)
                    .take_while(|byte| *byte != b'\n')
                    .count();
            let line = text
                .get(start..end)
                .filter(|line| line.len() < LONGEST_LINE && !shows_secret(line, manifest.json()))?;
            Some((line, before.len() - start..mark.bytes.end.min(end) - start))
        };
        Self {
            snippet: snippet(),
            file: &manifest.source.name,
            line: mark.line,
            column: mark.column,
        }
    }
}

impl Located<'_> {
    fn sentence(&self) -> String {
        format!(
            "{}: {}: {}. Fix: {}",
            self.object, self.finding.field, self.finding.message, self.finding.hint
        )
    }

    fn level(&self) -> &'static str {
        if self.finding.is_error() { "error" } else { "warning" }
    }
}

fn shows_secret(line: &str, object: &Value) -> bool {
    let specs = [&object["spec"], &object["spec"]["jobTemplate"]["spec"]];
    let parameters = specs.into_iter().filter_map(|spec| spec["parameters"].as_object());
    let parameters = parameters.flatten().map(|(name, value)| (name.as_str(), value));
    let env = specs
        .into_iter()
        .filter_map(|spec| spec["pipeline"]["program"]["env"].as_array());
    let env = env
        .flatten()
        .filter_map(|variable| Some((variable["name"].as_str()?, variable.get("value")?)));
    // A value can stand on another line than its name.
    let is_shown = |(name, value): (&str, &Value)| {
        let value = plain(value);
        (line.contains(name) || line.contains(&value)) && holds_credential(name, &value)
    };
    holds_credential("", line) || parameters.chain(env).any(is_shown)
}

fn format(found: &[Located], format: Format) -> anyhow::Result<String> {
    match format {
        Format::Text => {
            let renderer = if is_coloured() {
                Renderer::styled()
            } else {
                Renderer::plain()
            };
            Ok(found.iter().map(|located| text(located, &renderer)).collect())
        }
        Format::Json => json_text(&found),
        Format::Sarif => json_text(&sarif(found)),
        Format::Github => Ok(found.iter().map(annotation).collect()),
    }
}

fn text(located: &Located, renderer: &Renderer) -> String {
    let finding = &located.finding;
    let level = if finding.is_error() {
        Level::ERROR
    } else {
        Level::WARNING
    };
    let title = level
        .primary_title(one_line(&format!(
            "{}: {}: {}",
            located.object, finding.field, finding.message
        )))
        .id(&finding.rule);
    let group = match &located.place {
        Some(place) => match &place.snippet {
            Some((line, range)) if !line.contains("##[") => title.element(
                Snippet::source(*line)
                    .line_start(place.line)
                    .path(one_line(place.file))
                    .annotation(AnnotationKind::Primary.span(range.clone())),
            ),
            _ => Group::with_title(title).element(
                Origin::path(one_line(place.file))
                    .line(place.line)
                    .char_column(place.column),
            ),
        },
        None => Group::with_title(title),
    };
    renderer.render(&[group.element(Level::HELP.message(one_line(&finding.hint)))]) + "\n\n"
}

fn annotation(located: &Located) -> String {
    let data = |text: &str| one_line(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A"));
    let place = located.place.as_ref().map(|Place { file, line, column, .. }| {
        let file = data(file.trim_start_matches("./"))
            .replace(':', "%3A")
            .replace(',', "%2C");
        format!("file={file},line={line},col={column},")
    });
    format!(
        "::{} {}title={}::{}\n",
        located.level(),
        place.unwrap_or_default(),
        located.finding.rule,
        data(&located.sentence())
    )
}

fn sarif(found: &[Located]) -> Value {
    let rules: Vec<Value> = all_rules()
        .map(|rule| json!({"id": rule.id, "shortDescription": {"text": rule.summary}}))
        .collect();
    let location = |place: &Place| {
        let segments: Vec<String> = place
            .file
            .trim_start_matches("./")
            .split('/')
            .map(|part| {
                if part == ".." {
                    part.into()
                } else {
                    url_part(part).replace(':', "%3A")
                }
            })
            .collect();
        json!({"physicalLocation": {
            "artifactLocation": {"uri": segments.join("/")},
            "region": {"startLine": place.line, "startColumn": place.column},
        }})
    };
    let result = |located: &Located| {
        json!({
            "ruleId": located.finding.rule,
            "level": located.level(),
            "message": {"text": located.sentence()},
            "locations": located.place.iter().map(location).collect::<Vec<_>>(),
        })
    };
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "columnKind": "unicodeCodePoints",
            "results": found.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}
