use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use super::input::{self, Claims, Cluster, ClusterArgs};
use super::{Output, json_text, one_line};
use crate::api::PAUSED_ANNOTATION;
use crate::lifecycle::{Effect, Forecast, Inputs, ReadOnly, Side, Timing, forecast};
use crate::manifest;

#[derive(clap::Args)]
pub struct Args {
    /// The manifests as they are: a file, a folder or -
    old: PathBuf,
    /// The manifests as they would be
    new: PathBuf,
    /// Exit with 1 if any job would, or might, get one of these actions
    #[arg(long, value_name = "ACTION", value_delimiter = ',', value_parser = effect)]
    fail_on: Vec<Effect>,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[arg(long, short, default_value = "text")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    /// For a pull request comment
    Markdown,
}

fn effect(name: &str) -> Result<Effect, String> {
    let found = Effect::ALL
        .into_iter()
        .find(|effect| format!("{effect:?}").eq_ignore_ascii_case(name));
    found.ok_or_else(|| format!("the actions are {:?}", Effect::ALL))
}

#[derive(serde::Serialize)]
struct Row<'a> {
    object: &'a str,
    #[serde(flatten)]
    forecast: Forecast,
}

/// Each job by its object. A namespace's labels may differ between the two sides, so each has its own cluster.
fn side(path: &PathBuf, args: &ClusterArgs) -> anyhow::Result<BTreeMap<String, Side>> {
    let sources = input::read(std::slice::from_ref(path))?;
    let manifests = manifest::objects(&sources)?;
    let (cluster, mut claims, mut sides) = (Cluster::read(args, &manifests)?, Claims::default(), BTreeMap::new());
    for job in cluster.jobs(&manifests) {
        let mut assessment = cluster.assess(&job);
        let duplicate = claims.add(&job, &assessment);
        assessment.findings.extend(duplicate);
        let inputs = Inputs::new(
            &job.subject,
            &assessment,
            None,
            Timing {
                poll: Duration::ZERO,
                grace: Duration::ZERO,
            },
        );
        let read_only = ReadOnly::of(&inputs.behaviour, job.manifest.annotation(PAUSED_ANNOTATION));
        let faulty_fields = assessment.errors().map(|finding| finding.field.clone()).collect();
        let side = Side {
            inputs: Inputs { read_only, ..inputs },
            spec: job.subject.json.clone(),
            faulty_fields,
        };
        anyhow::ensure!(
            sides.insert(job.object.clone(), side).is_none(),
            "{} is in {} twice; plan one cluster's manifests at a time",
            job.object,
            path.display()
        );
    }
    Ok(sides)
}

pub fn run(args: &Args) -> anyhow::Result<Output> {
    anyhow::ensure!(
        args.old != *"-" || args.new != *"-",
        "only one of OLD and NEW can be standard input"
    );
    let (old, new) = (side(&args.old, &args.cluster)?, side(&args.new, &args.cluster)?);
    anyhow::ensure!(
        !old.is_empty() || !new.is_empty(),
        "no DataflowJob in {} or {}",
        args.old.display(),
        args.new.display()
    );
    let objects: std::collections::BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    let leaving = old.iter().filter(|(object, _)| !new.contains_key(*object));
    let vacated: HashMap<_, _> = leaving
        .filter_map(|(object, side)| Some((side.address()?, (object, side))))
        .collect();
    let row = |object: &'_ String| {
        let mut forecast = forecast(old.get(object), new.get(object));
        if let Some(side) = new.get(object).filter(|_| !old.contains_key(object))
            && let Some((other, gone)) = side.address().and_then(|address| vacated.get(address))
        {
            forecast.follow(side, other, gone);
        }
        forecast
    };
    let rows: Vec<Row> = objects
        .into_iter()
        .map(|object| Row {
            object,
            forecast: row(object),
        })
        .collect();
    let is_unwanted = |row: &Row| {
        std::iter::once(&row.forecast.action)
            .chain(&row.forecast.otherwise)
            .any(|action| args.fail_on.contains(action))
    };
    let has_failed = rows.iter().any(is_unwanted) || new.values().any(|side| side.inputs.spec.valid().is_none());
    let stdout = match args.output {
        Format::Json => json_text(&rows)?,
        Format::Text => text(&rows)?,
        Format::Markdown => markdown(&rows)?,
    };
    Ok(Output { stdout, has_failed })
}

fn is_worth_showing(row: &&Row) -> bool {
    row.forecast.action != Effect::None || !row.forecast.notes.is_empty()
}

fn summary(rows: &[Row]) -> String {
    let counts = Effect::ALL.map(|effect| (rows.iter().filter(|row| row.forecast.action == effect).count(), effect));
    let parts: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, effect)| format!("{count} {effect:?}"))
        .collect();
    format!("Plan: {}.\n", parts.join(", "))
}

fn text(rows: &[Row]) -> Result<String, std::fmt::Error> {
    let mut text = String::new();
    for Row { object, forecast } in rows.iter().filter(is_worth_showing) {
        writeln!(text, "{:<9} {}", format!("{:?}", forecast.action), one_line(object))?;
        let fields = (!forecast.fields.is_empty()).then(|| format!("fields: {}", forecast.fields.join(", ")));
        for line in fields
            .into_iter()
            .chain(forecast.notes.iter().map(|note| format!("note: {note}")))
        {
            writeln!(text, "          {}", one_line(&line))?;
        }
    }
    Ok(text + &summary(rows))
}

fn markdown(rows: &[Row]) -> Result<String, std::fmt::Error> {
    // Entities keep users' text from being markup; inside <code> it cannot be a mention or a link either.
    let escape = |text: &str| -> String {
        one_line(text)
            .chars()
            .map(|letter| {
                if "\\`*_[]<>&|~$@#!".contains(letter) {
                    format!("&#{};", u32::from(letter))
                } else {
                    letter.into()
                }
            })
            .collect()
    };
    let code = |text: &str| format!("<code>{}</code>", escape(text));
    let mut text = format!("### Dataflow jobs\n\n{}", summary(rows));
    for (index, Row { object, forecast }) in rows.iter().filter(is_worth_showing).enumerate() {
        if index == 0 {
            text += "\n| Job | Action | Fields | Notes |\n|---|---|---|---|\n";
        }
        let alarm = if forecast.loses_state || forecast.action == Effect::Rerun {
            " ⚠️"
        } else {
            ""
        };
        let fields: Vec<_> = forecast.fields.iter().map(|field| code(field)).collect();
        let notes: Vec<_> = forecast
            .notes
            .iter()
            .map(|note| {
                if forecast.action == Effect::Blocked {
                    code(note)
                } else {
                    escape(note)
                }
            })
            .collect();
        writeln!(
            text,
            "| {} | **{:?}**{alarm} | {} | {} |",
            code(object),
            forecast.action,
            fields.join("<br>"),
            notes.join("<br>")
        )?;
    }
    Ok(text)
}
