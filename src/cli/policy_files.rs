//! The policies and namespaces that an offline command is given, with `--policy` or among its jobs.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use anyhow::ensure;
use serde::Deserialize;

use super::files;
use crate::api::Kind;
use crate::manifest::{self, Manifest};
use crate::rules::Policy;

pub const NAME_LABEL: &str = "kubernetes.io/metadata.name";
const MOST_POLICIES: usize = 1000;
/// For policies and namespaces together, since each is held a second time, in the form that the rules use.
const MOST_BYTES: usize = 16 << 20;

/// The labels of each namespace.
pub type Namespaces = HashMap<String, BTreeMap<String, String>>;

#[derive(Default)]
pub struct PolicyFiles {
    pub policies: Vec<Policy>,
    pub namespaces: Namespaces,
}

impl PolicyFiles {
    /// Call this before the jobs are read, so that the two inputs are never in memory together.
    pub fn read(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let sources = files::read(paths)?;
        let found = Self::among(&manifest::objects(&sources)?)?;
        ensure!(
            paths.is_empty() || !found.policies.is_empty(),
            "--policy holds no DataflowPolicy"
        );
        Ok(found)
    }

    pub fn among(manifests: &[Manifest]) -> anyhow::Result<Self> {
        let (mut found, mut bytes) = (Self::default(), 0);
        for manifest in manifests {
            if manifest.kind_name() == "Namespace" {
                let name = manifest.name().into_owned();
                let mut labels = BTreeMap::deserialize(&manifest.json()["metadata"]["labels"]).unwrap_or_default();
                labels.insert(NAME_LABEL.to_owned(), name.clone());
                found.namespaces.insert(name, labels);
            } else if manifest.kind() == Some(Kind::Policy) {
                let policy = Policy::read(&manifest.name(), manifest.json()["spec"].clone());
                found.policies.push(policy);
            } else {
                continue;
            }
            bytes += manifest.size;
            ensure!(
                found.policies.len() <= MOST_POLICIES,
                "there are more than the limit of {MOST_POLICIES} policies"
            );
            ensure!(
                bytes <= MOST_BYTES,
                "the policies and namespaces take more than the limit of {} MiB of memory; give only those that the jobs need",
                MOST_BYTES >> 20
            );
        }
        Ok(found)
    }
}
