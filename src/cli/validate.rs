use std::path::{Path, PathBuf};

use anyhow::Context;

use super::findings::{Format, Located, format};
use super::input::{self, Claims, Cluster, ClusterArgs};
use super::{Output, counted, tell};
use crate::api::{self, Finding, Kind};
use crate::manifest::{self, Manifest, Source};
use crate::rules::{KnownTemplate, flaw_finding};
use crate::wire::TemplateMetadata;

#[derive(clap::Args)]
pub struct Args {
    /// A file, a folder or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Succeed when there is no DataflowJob to check
    #[arg(long)]
    allow_empty: bool,
    /// Check parameters against a template's metadata or spec file: for the template at GCS_PATH, or for all
    #[arg(long, value_name = "[GCS_PATH=]FILE")]
    template_metadata: Vec<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
    /// The format of the output
    #[arg(long, short, default_value = "text")]
    output: Format,
}

const MOST_LISTED: usize = 5000;

#[derive(Default)]
struct Report<'a> {
    listed: Vec<Located<'a>>,
    errors: usize,
    warnings: usize,
}

impl<'a> Report<'a> {
    fn add(&mut self, finding: Finding, object: &str, manifest: &'a Manifest) {
        let count = if finding.is_error() {
            &mut self.errors
        } else {
            &mut self.warnings
        };
        *count += 1;
        if *count <= MOST_LISTED {
            self.listed.push(Located::new(finding, object, manifest));
        }
    }
}

fn template(argument: &str) -> anyhow::Result<KnownTemplate> {
    let (path, file) = match argument.split_once('=').filter(|_| argument.starts_with("gs://")) {
        Some((path, file)) => (Some(path.to_owned()), file),
        None => (None, argument),
    };
    let document = Source::read(Path::new(file))?
        .documents()?
        .pop()
        .with_context(|| format!("{file} is empty"))?;
    let metadata = TemplateMetadata::from_document(&document.value)
        .with_context(|| format!("{file} is not a template's metadata"))?;
    Ok(KnownTemplate::new(path, metadata))
}

pub fn run(args: &Args) -> anyhow::Result<Output> {
    let sources = input::read(&args.paths)?;
    let manifests = manifest::objects(&sources)?;
    let mut cluster = Cluster::read(&args.cluster, &manifests)?;
    cluster.templates = args
        .template_metadata
        .iter()
        .map(|argument| template(argument))
        .collect::<Result<_, _>>()?;
    anyhow::ensure!(
        cluster
            .templates
            .iter()
            .filter(|template| template.path().is_none())
            .count()
            <= 1,
        "with several --template-metadata, say which template each is for: GCS_PATH=FILE"
    );

    let (mut found, mut claims, mut jobs) = (Report::default(), Claims::default(), 0);
    let mut schedules = 0;
    let mut unused: Vec<&str> = cluster.templates.iter().filter_map(KnownTemplate::path).collect();
    for job in cluster.jobs(&manifests) {
        let assessment = cluster.assess(&job);
        if let Some((path, _)) = assessment.settings.as_ref().and_then(|settings| settings.template()) {
            unused.retain(|known| *known != path);
        }
        let duplicate = claims.add(&job, &assessment);
        for finding in assessment.findings.into_iter().chain(duplicate) {
            found.add(finding, &job.object, job.manifest);
        }
        if job.schedule.is_some() {
            schedules += 1
        } else {
            jobs += 1
        }
    }
    let policies: Vec<_> = manifests
        .iter()
        .filter(|manifest| manifest.kind() == Some(Kind::Policy))
        .collect();
    for policy in &policies {
        let of_spec = api::admit(Kind::Policy, &mut policy.json()["spec"].clone())
            .into_iter()
            .map(flaw_finding);
        for finding in policy.flaws(Kind::Policy).into_iter().chain(of_spec) {
            found.add(finding, &policy.name(), policy);
        }
    }
    if jobs + schedules == 0 && policies.is_empty() && !args.allow_empty {
        return Err(input::nothing_in(&sources, &args.paths));
    }
    unused
        .iter()
        .for_each(|path| tell(format!("note: no job uses the template {path}")));
    let Report {
        listed,
        errors,
        warnings,
    } = found;
    if listed.len() < errors + warnings {
        tell(format!(
            "note: only the first {MOST_LISTED} errors and {MOST_LISTED} warnings are listed"
        ));
    }
    tell(format!(
        "{} checked: {}, {}",
        match schedules {
            0 => counted(jobs, "DataflowJob"),
            _ => format!(
                "{} and {}",
                counted(jobs, "DataflowJob"),
                counted(schedules, "DataflowSchedule")
            ),
        },
        counted(errors, "error"),
        counted(warnings, "warning")
    ));
    Ok(Output {
        stdout: format(&listed, args.output)?,
        has_failed: errors > 0 || (args.strict && warnings > 0),
    })
}
