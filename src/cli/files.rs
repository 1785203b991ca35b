//! The files of manifests that an offline command is given.

use std::path::PathBuf;

use super::tell;
use crate::manifest::{self, Source};

pub fn read(paths: &[PathBuf]) -> anyhow::Result<Vec<Source>> {
    manifest::sources(paths, manifest::is_manifest_or_folder, tell)
}

pub fn nothing_in(sources: &[Source], paths: &[PathBuf]) -> anyhow::Error {
    let paths: Vec<_> = paths
        .iter()
        .map(|path| {
            if path == "-" {
                "standard input".into()
            } else {
                path.display().to_string()
            }
        })
        .collect();
    match sources.iter().all(|source| source.text.trim().is_empty()) {
        true => anyhow::anyhow!("no DataflowJob in {}: the input is empty", paths.join(", ")),
        false => anyhow::anyhow!("no DataflowJob of {} in {}", crate::api::API_VERSION, paths.join(", ")),
    }
}
