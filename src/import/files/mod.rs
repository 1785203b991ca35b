//! A reader for each kind of file. Each finds shell scripts, or else resources.

mod ci;
mod config_connector;
mod makefile;
mod markdown;
mod terraform;

use std::path::Path;

use super::commands::{self, seems_to_launch};
use super::shell::Script;
use super::{Imported, Input, Level};
use crate::manifest::{Source, objects};
use crate::text::regex;

/// How many lines of one file of code are reported.
const MOST_LINES: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Shell,
    Makefile,
    Markdown,
    Terraform,
    /// YAML or JSON, which only its content tells apart.
    Data,
    Code,
}

fn kind_by_name(path: &Path) -> Option<Kind> {
    let name = path.file_name()?.to_str()?.to_lowercase();
    Some(match name.rsplit('.').next()? {
        "sh" | "bash" => Kind::Shell,
        "makefile" | "gnumakefile" | "mk" => Kind::Makefile,
        "md" | "markdown" => Kind::Markdown,
        "tf" | "tofu" | "tfvars" => Kind::Terraform,
        "yaml" | "yml" | "json" | "tfstate" => Kind::Data,
        "py" | "java" | "scala" | "kt" | "go" | "js" | "ts" | "groovy" | "gradle" | "jenkinsfile" | "ipynb" | "ps1"
        | "bat" => Kind::Code,
        _ => return None,
    })
}

/// Which files and folders are read when a folder is given.
pub fn is_worth_reading(path: &Path, is_folder: bool) -> bool {
    match path.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
        ".github" | ".cloudbuild" | ".gitlab-ci.yml" => true,
        name if name.starts_with('.') => false,
        name if is_folder => !["node_modules", "site-packages"].contains(&name),
        _ => kind_by_name(path).is_some(),
    }
}

fn kind(source: &Source) -> Kind {
    kind_by_name(Path::new(&source.name)).unwrap_or(match source.text.as_str() {
        text if regex!(r#"(?m)^(apiVersion|steps|jobs):|\A\s*\{\s*""#).is_match(text) => Kind::Data,
        text if regex!(r#"(?m)^resource\s+"google_dataflow"#).is_match(text) => Kind::Terraform,
        _ => Kind::Shell,
    })
}

pub fn read(input: Input, all: &[Source], out: &mut Imported) -> anyhow::Result<()> {
    let (source, before) = (input.source, (out.drafts.len(), out.notes.len()));
    let result = match kind(source) {
        Kind::Shell => commands::read(
            input,
            &[Script {
                text: source.text.clone(),
                ..Script::default()
            }],
            out,
        ),
        Kind::Makefile => makefile::scripts(input).and_then(|scripts| commands::read(input, &scripts, out)),
        Kind::Markdown => commands::read(input, &markdown::scripts(input), out),
        Kind::Terraform => terraform::read_configuration(input, all, out),
        Kind::Data => return read_data(input, out).map(|()| note_if_missed(source, before, out)),
        Kind::Code => {
            note_code(source, out);
            return Ok(());
        }
    };
    if let Err(error) = result {
        out.notes.push((Level::Error, format!("{}: {error}", source.name)));
    }
    note_if_missed(source, before, out);
    Ok(())
}

fn read_data(input: Input, out: &mut Imported) -> anyhow::Result<()> {
    let source = input.source;
    if source.text.contains("dataflow.cnrm.cloud.google.com") {
        let manifests = objects(std::slice::from_ref(source))?;
        return manifests
            .iter()
            .filter_map(config_connector::read)
            .try_for_each(|draft| out.add(draft))
            .map_err(anyhow::Error::msg);
    }
    let documents = match source.documents() {
        Err(_) if source.is_incidental => return Ok(()),
        documents => documents?,
    };
    for document in &documents {
        let value = &document.value;
        let has = |names: &[&str]| names.iter().any(|name| value.get(name).is_some());
        let result = if has(&["format_version", "terraform_version"]) {
            terraform::read_state(input, value, out)
        } else if has(&["launchParameter", "launch_parameter"])
            || (has(&["jobName", "job_name"]) && has(&["environment", "gcsPath"]))
        {
            let mut draft = commands::draft_of_request("", value);
            draft.origin = format!("{}:{}", source.name, document.mark.line);
            out.add(draft)
        } else {
            ci::scripts(input, document).and_then(|scripts| commands::read(input, &scripts, out))
        };
        out.notes.extend(
            result
                .err()
                .map(|error| (Level::Error, format!("{}: {error}", source.name))),
        );
    }
    Ok(())
}

fn note_if_missed(source: &Source, before: (usize, usize), out: &mut Imported) {
    let has_resource = || regex!(r#"(?m)^\s*resource\s+"google_dataflow_\w*job""#).is_match(&source.text);
    if before == (out.drafts.len(), out.notes.len()) && (seems_to_launch(&source.text) || has_resource()) {
        let line = source.text.lines().position(seems_to_launch).unwrap_or_default() + 1;
        let advice = "this file seems to launch a job, but gave none; copy the launch into a script, and import that";
        out.notes
            .push((Level::Todo, format!("{}:{line}: {advice}", source.name)));
    }
}

/// Code is not parsed: what it launches is known only when it runs.
fn note_code(source: &Source, out: &mut Imported) {
    let call = regex!(
        r"(?x) (?: Dataflow(?:Create|Start|Templated|Template|Java|Python)\w*Operator | BeamRun\w+PipelineOperator ) \s* \(
        | [tT]emplates\(\) | \.templates\.(?:launch|create) | [lL]aunch_?(?:[fF]lex_?)?[tT]emplate\s*\( | \bDataflowRunner\b"
    );
    let is_launch = |line: &str| {
        (call.is_match(line) || seems_to_launch(line)) && !regex!(r"^\s*(import|from|#|//|\*)").is_match(line)
    };
    for (index, _) in source
        .text
        .lines()
        .enumerate()
        .filter(|(_, line)| is_launch(line))
        .take(MOST_LINES)
    {
        let advice = "code that seems to launch a job is not parsed; write its manifest by hand, or use --live";
        out.notes
            .push((Level::Todo, format!("{}:{}: {advice}", source.name, index + 1)));
    }
}

/// What stands in a script for a variable that the file's own tool fills in. A plain value is written out, since it may
/// stand in single quotes. Any other is left to the shell, so that it stays one piece of text.
fn filled(value: Option<&String>, name: &str) -> String {
    let plain = value.filter(|value| regex!(r"^[-\w./:@+,=]*$").is_match(value) && value.len() <= 300);
    plain.cloned().unwrap_or_else(|| format!("${{{name}}}"))
}
