use std::path::{Path, PathBuf};

use super::{Output, json_text, tell};
use crate::import::{self, Draft, Imported, Level};
use crate::manifest::{self, Source};

#[derive(clap::Args)]
pub struct Args {
    /// A script, a Config Connector manifest, a folder or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    options: import::Options,
    #[arg(long, short, default_value = "yaml")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Yaml,
    Json,
}

/// What a launch can carry.
const LARGEST_PIPELINE: u64 = 1 << 20;

/// Only what is a Beam pipeline, so that a script cannot have any other file copied into a manifest.
fn read_pipeline(script: &Source, path: &str) -> Option<String> {
    let beside_script = Path::new(&script.name).with_file_name(path);
    let file = [beside_script.as_path(), Path::new(path)].into_iter().find(|file| {
        file.metadata()
            .is_ok_and(|about| about.is_file() && about.len() <= LARGEST_PIPELINE)
    })?;
    Some(Source::read(file).ok()?.text).filter(|text| crate::text::regex!("(?m)^pipeline:").is_match(text))
}

pub fn run(args: &Args) -> anyhow::Result<Output> {
    let Imported { drafts, unread, .. } = import::import(
        &manifest::sources(&args.paths, import::EXTENSIONS, tell)?,
        &args.options,
        &read_pipeline,
    )?;
    unread.iter().for_each(|message| tell(format!("error: {message}")));
    anyhow::ensure!(!drafts.is_empty() || unread.is_empty(), "nothing was imported");
    anyhow::ensure!(
        !drafts.is_empty(),
        "found no gcloud launch, Beam command line or Config Connector job in the input"
    );
    for draft in &drafts {
        for (level, note) in &draft.notes {
            tell(format!(
                "{}: {}: {}: {note}",
                format!("{level:?}").to_lowercase(),
                draft.origin,
                draft.name
            ));
        }
    }
    let manifests: Vec<_> = drafts.iter().map(Draft::manifest).collect();
    let stdout = match args.output {
        Format::Json => json_text(&manifests)?,
        Format::Yaml => manifests
            .iter()
            .map(super::escape::yaml_text)
            .collect::<Result<Vec<_>, _>>()?
            .join("---\n"),
    };
    Ok(Output {
        stdout,
        has_failed: !unread.is_empty()
            || drafts
                .iter()
                .flat_map(|draft| &draft.notes)
                .any(|(level, _)| *level == Level::Error),
    })
}
