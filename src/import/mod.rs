//! Existing launches as DataflowJobs. Nothing that is read is ever executed.

mod config_connector;
mod draft;
mod gcloud;
mod program;
mod shell;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

pub use draft::{Draft, Level};

use crate::manifest::{Source, objects};
use crate::text::regex;

pub const EXTENSIONS: &[&str] = &["sh", "bash", "yaml", "yml", "json"];

const MOST_LAUNCHES: usize = 2000;
/// For the text of all manifests together.
const MOST_BYTES: usize = 8 << 20;
/// For one command. A spec may not have more options either.
const MOST_WORDS: usize = crate::api::MOST_ITEMS;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Options {
    /// The project, where a launch names none
    #[arg(long)]
    pub project: Option<String>,
    /// The region, where a launch names none
    #[arg(long)]
    pub region: Option<String>,
    /// The namespace to write into each manifest
    #[arg(long, short, value_name = "NS")]
    pub namespace: Option<String>,
    /// The container image of programs
    #[arg(long)]
    pub image: Option<String>,
    /// Write manifests that take over the running jobs, and launch none
    #[arg(long)]
    pub adopt: bool,
}

/// Reads a file that a command names, such as a Beam YAML pipeline.
pub type ReadFile<'a> = &'a dyn Fn(&Source, &str) -> Option<String>;

#[derive(Debug, Default)]
pub struct Imported {
    pub drafts: Vec<Draft>,
    /// Scripts that could not be read, and commands that look like a launch but were not understood.
    pub unread: Vec<String>,
    /// The size of the drafts so far.
    bytes: usize,
}

pub fn import(sources: &[Source], options: &Options, read_file: ReadFile) -> anyhow::Result<Imported> {
    let mut imported = Imported::default();
    for source in sources {
        let is_named_manifest = [".yaml", ".yml", ".json"]
            .iter()
            .any(|extension| source.name.ends_with(extension));
        let has_api_version = regex!(r#"(?m)^(apiVersion:|\s*\{?\s*"apiVersion")"#).is_match(&source.text);
        if is_named_manifest || (has_api_version && !source.name.ends_with("sh")) {
            for draft in objects(std::slice::from_ref(source))?
                .iter()
                .filter_map(config_connector::read)
            {
                imported.add(draft).map_err(anyhow::Error::msg)?;
            }
        } else if let Err(error) = imported.add_script(source, read_file) {
            imported.unread.push(format!("{}: {error}", source.name));
        }
    }
    let (mut names, mut places) = (HashMap::new(), HashSet::new());
    imported
        .drafts
        .iter_mut()
        .for_each(|draft| draft.finish(options, &mut names, &mut places));
    Ok(imported)
}

impl Imported {
    fn add(&mut self, draft: Draft) -> Result<(), String> {
        self.bytes += draft.spec.to_string().len();
        if self.drafts.len() == MOST_LAUNCHES || self.bytes > MOST_BYTES {
            let size = MOST_BYTES >> 20;
            return Err(format!(
                "more than the limit of {MOST_LAUNCHES} launches or {size} MiB of manifests; import fewer at a time"
            ));
        }
        self.drafts.push(draft);
        Ok(())
    }

    fn add_script(&mut self, source: &Source, read_file: ReadFile) -> Result<(), String> {
        let mut configured = gcloud::Configured::default();
        let only_shows_text = |command: &shell::Command| ["echo", "printf", "cat"].contains(&command.texts()[0]);
        for command in shell::commands(&source.text)?
            .iter()
            .filter(|command| !only_shows_text(command))
        {
            if command.words.len() + command.environment.len() > MOST_WORDS {
                return Err(format!(
                    "line {} has more words than the limit of {MOST_WORDS}",
                    command.line
                ));
            }
            let text = || command.texts().join(" ") + command.here_document.as_deref().unwrap_or_default();
            match gcloud::read(command, &mut configured, &|path| read_file(source, path))
                .or_else(|| program::read(command))
            {
                Some(draft) => self.add(draft.found_in(&source.name, command))?,
                None if regex!(r"(?i-u)dataflow (flex-template|jobs|yaml) run |-runner[= ]dataflow")
                    .is_match(&text()) =>
                {
                    let advice = "this looks like a launch, but is wrapped in a way that import does not follow; import the inner command";
                    self.unread.push(format!("{}:{}: {advice}", source.name, command.line));
                }
                None => {}
            }
        }
        Ok(())
    }
}
