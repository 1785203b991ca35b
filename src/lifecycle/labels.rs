//! The labels by which a Dataflow job says whose it is, and what it was launched from.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::api::{Attempt, Fingerprints, JobAddress, LABEL_PREFIX, Purpose, Run, SingleUse};
use crate::text::digest;
use crate::wire::Job;

const LONGEST_VALUE: usize = 63;
const ROLLS_BACK: &str = "_back-";

/// Never from the UID, which a restore changes.
pub fn owner_label(installation: &str, namespace: &str, name: &str) -> String {
    digest(&format!("{installation}/{namespace}/{name}"), 32)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    Ours,
    Theirs,
    Nobodys,
    /// Dataflow shows no labels until the job has a graph.
    TooEarly,
}

fn label<'a>(job: &'a Job, name: &str) -> Option<&'a String> {
    job.labels.get(&format!("{LABEL_PREFIX}{name}"))
}

pub fn owner_of(job: &Job) -> Option<&str> {
    label(job, "owner").map(String::as_str)
}

pub(super) fn ownership(job: &Job, owner: &str) -> Ownership {
    match owner_of(job) {
        Some(label) if label == owner => Ownership::Ours,
        Some(_) => Ownership::Theirs,
        None if job.state.is_starting() => Ownership::TooEarly,
        None => Ownership::Nobodys,
    }
}

/// Whether the job carries the label of the object from which this run was taken over.
pub(super) fn is_inherited(job: &Job, run: &Run) -> bool {
    run.former_owner.is_some() && owner_of(job) == run.former_owner.as_deref()
}

pub(super) fn write(owner: &str, attempt: &Attempt) -> BTreeMap<String, String> {
    let Fingerprints {
        run,
        fixed,
        code,
        scale,
        address,
        work,
        fixed_with_defaults,
    } = &attempt.fingerprints;
    // These share a label, since a job has room for 64 and users may have taken the rest.
    let mut more = format!("work-{work}_sent-{fixed_with_defaults}");
    if let Some(time) = attempt.request {
        more += &format!("_r-{}", time.as_millisecond());
    }
    let mut number = format!("{}-{:?}", attempt.number, attempt.purpose).to_lowercase();
    if let Some(revision) = &attempt.rolls_back {
        number += &format!("{ROLLS_BACK}{revision}");
    }
    let beside = attempt
        .beside
        .as_ref()
        .map(region_label)
        .filter(|label| label.len() <= LONGEST_VALUE);
    let always = [
        ("owner", owner),
        ("attempt", &number),
        ("run", run),
        ("fixed", fixed),
        ("code", code),
        ("scale", scale),
        ("place", address),
        ("more", &more),
    ];
    let sometimes = [
        ("mappings", &attempt.uses.mappings),
        ("snapshot", &attempt.uses.snapshot),
        ("secrets", &attempt.secrets),
        ("beside", &beside),
    ];
    let sometimes = sometimes
        .into_iter()
        .filter_map(|(name, value)| Some((name, value.as_deref()?)));
    always
        .into_iter()
        .chain(sometimes)
        .map(|(name, value)| (format!("{LABEL_PREFIX}{name}"), value.to_owned()))
        .collect()
}

/// An old project id can have a domain in front, whose dots and colon no label may hold.
fn region_label(region: &JobAddress) -> String {
    format!(
        "{}__{}",
        region.project.replace('.', "_d").replace(':', "_c"),
        region.region
    )
}

fn read_region(label: &str, near: &JobAddress) -> Option<JobAddress> {
    let (project, region) = label.split_once("__")?;
    Some(JobAddress {
        project: project.replace("_d", ".").replace("_c", ":"),
        region: region.to_owned(),
        ..near.region_only()
    })
}

/// The number alone would not do: one can be used again after status was lost.
pub(super) fn are_of(job: &Job, attempt: &Attempt) -> bool {
    let labelled = read(job, &attempt.address);
    (labelled.number, labelled.purpose, &labelled.fingerprints)
        == (attempt.number, attempt.purpose, &attempt.fingerprints)
}

/// The attempt that launched a job of ours, as far as its labels say.
pub(super) fn read(job: &Job, address: &JobAddress) -> Attempt {
    let maybe = |name| label(job, name).cloned();
    let text = |name| maybe(name).unwrap_or_default();
    let attempt = text("attempt");
    let more = text("more");
    let part = |prefix| {
        more.split('_')
            .find_map(|part| part.strip_prefix(prefix))
            .unwrap_or_default()
            .to_owned()
    };
    let (attempt, rolls_back) = attempt.split_once(ROLLS_BACK).unwrap_or((&attempt, ""));
    let (number, purpose) = attempt.split_once('-').unwrap_or((attempt, ""));
    Attempt {
        number: number.parse().unwrap_or_default(),
        purpose: match purpose {
            "update" => Purpose::Update,
            "check" => Purpose::Check,
            "parallel" => Purpose::Parallel,
            _ => Purpose::Launch,
        },
        address: address.clone(),
        fingerprints: Fingerprints {
            run: text("run"),
            fixed: text("fixed"),
            code: text("code"),
            scale: text("scale"),
            address: text("place"),
            work: part("work-"),
            fixed_with_defaults: part("sent-"),
        },
        uses: SingleUse {
            mappings: maybe("mappings"),
            snapshot: maybe("snapshot"),
        },
        secrets: maybe("secrets"),
        rolls_back: (!rolls_back.is_empty()).then(|| rolls_back.to_owned()),
        beside: read_region(&text("beside"), address),
        request: part("r-")
            .parse()
            .ok()
            .and_then(|time| Timestamp::from_millisecond(time).ok()),
        ..Attempt::default()
    }
}
