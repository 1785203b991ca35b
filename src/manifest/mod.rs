//! Reading users' manifests as kubectl would, and remembering where each field is.

mod objects;
mod scalar;
#[cfg(test)]
mod tests;
mod yaml;

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
pub use objects::{Manifest, objects};
pub use yaml::{Document, Mark};

/// The largest file that is read.
pub const MOST_BYTES: u64 = 32 << 20;

/// The text of one file, or of standard input.
pub struct Source {
    pub name: String,
    pub text: String,
    /// Found in a folder, rather than named by the user.
    pub is_incidental: bool,
}

impl Source {
    pub fn new(name: &str, text: &str) -> Self {
        Self {
            name: name.to_owned(),
            text: text.trim_start_matches('\u{feff}').replace("\r\n", "\n"),
            is_incidental: false,
        }
    }

    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let name = if path == "-" {
            "<stdin>".to_owned()
        } else {
            path.display().to_string()
        };
        let (reader, size): (Box<dyn Read>, u64) = match path == "-" {
            true => (Box::new(std::io::stdin()), 0),
            false => {
                let file = std::fs::File::open(path).with_context(|| format!("cannot open {name}"))?;
                let size = file.metadata()?.len();
                (Box::new(file), size)
            }
        };
        let mut bytes = Vec::new();
        if size > MOST_BYTES
            || reader
                .take(MOST_BYTES + 1)
                .read_to_end(&mut bytes)
                .with_context(|| format!("cannot read {name}"))? as u64
                > MOST_BYTES
        {
            bail!("{name} is larger than the limit of {} MiB; split it", MOST_BYTES >> 20);
        }
        Ok(Self::new(
            &name,
            &String::from_utf8(bytes).with_context(|| format!("{name} is not UTF-8; save it as that"))?,
        ))
    }

    pub fn documents(&self) -> anyhow::Result<Vec<Document>> {
        match yaml::parse(&self.text) {
            // A folder may hold Helm templates and other files that are not YAML yet.
            Err(_) if self.is_incidental && !self.text.contains("Dataflow") => Ok(Vec::new()),
            parsed => parsed.map_err(|error| anyhow::anyhow!("{}:{error}", self.name)),
        }
    }
}

/// YAML that kubectl reads back as it is: `007`, `off` and their like are quoted.
pub fn to_yaml(value: &serde_json::Value) -> anyhow::Result<String> {
    let mut options = serde_saphyr::SerializerOptions::default();
    // Long values stay on one line, where a search finds them.
    options.folded_wrap_chars = usize::MAX;
    Ok(serde_saphyr::to_string_with_options(value, options)?)
}

/// Each path is a file, `-`, or a folder, of which the files with these extensions are read. None is read twice.
pub fn sources(paths: &[PathBuf], extensions: &[&str]) -> anyhow::Result<Vec<Source>> {
    let (mut sources, mut seen) = (Vec::new(), std::collections::HashSet::new());
    let mut is_new = |path: &Path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned()));
    for path in paths {
        if !path.is_dir() {
            sources.extend(is_new(path).then(|| Source::read(path)).transpose()?);
            continue;
        }
        let is_visible =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        for entry in walkdir::WalkDir::new(path)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_visible)
        {
            let entry = entry?;
            let is_wanted = entry
                .path()
                .extension()
                .is_some_and(|found| extensions.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)));
            if entry.file_type().is_file() && is_wanted && is_new(entry.path()) {
                sources.push(Source {
                    is_incidental: true,
                    ..Source::read(entry.path())?
                });
            }
        }
    }
    Ok(sources)
}
