//! `backfill`: asks the operator to run a schedule's times on past days, and follows them.

use std::time::Instant;

use anyhow::{Context, ensure};
use clap_complete::ArgValueCandidates;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;
use jiff::civil::Date;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::Deserialize;
use serde_json::{Value, json};

use super::connection::{Connection, ConnectionArgs, LOOK_AGAIN, in_words, object_names};
use super::requests::WAIT_FOR_ANSWER;
use super::table::Format;
use crate::api::*;
use crate::cli::{Output, counted, json_text, one_line, tell};
use crate::rules::{Checks, ScheduleSubject};
use crate::schedule::{self, MOST_PARALLEL};

#[derive(clap::Args)]
pub struct Args {
    /// The DataflowSchedule
    #[arg(add = ArgValueCandidates::new(object_names))]
    name: String,
    /// The first day on which times were scheduled, in the schedule's zone, such as 2026-03-01
    #[arg(long, value_name = "DATE", required_unless_present = "cancel")]
    from: Option<Date>,
    /// The last such day
    #[arg(long, value_name = "DATE", required_unless_present = "cancel")]
    to: Option<Date>,
    /// How many run at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..=MOST_PARALLEL as u64))]
    parallelism: usize,
    /// Also run the times that are not known to have failed or been missed
    #[arg(long)]
    rerun: bool,
    /// List the runs and their time parameters, and ask for nothing
    #[arg(long)]
    dry_run: bool,
    /// Exit once the operator has accepted the request
    #[arg(long)]
    no_wait: bool,
    /// Start no more runs of the backfill that is under way
    #[arg(long, conflicts_with_all = ["from", "to", "rerun", "dry_run", "parallelism"])]
    cancel: bool,
    /// The format of the output
    #[arg(long, short, default_value = "text")]
    output: Format,
    #[command(flatten)]
    connection: ConnectionArgs,
}

fn status_of(object: &DynamicObject) -> ScheduleStatus {
    ScheduleStatus::deserialize(&object.data["status"]).unwrap_or_default()
}

pub async fn run(args: &Args) -> anyhow::Result<Output> {
    let connection = args.connection.connect().await?;
    let object = connection.get(Kind::Schedule, &args.name).await?;
    let (name, status) = (object.name_any(), status_of(&object));
    let schedule = ScheduleSubject::read(&name, object.data["spec"].clone(), Checks::Shape);
    let asked = object.annotations().get(BACKFILL_ANNOTATION);
    let is_under_way = asked.is_some()
        && status
            .backfill
            .as_ref()
            .is_none_or(|last| last.state == BackfillState::Running || Some(&last.request) != asked);
    let Some((from, to)) = args.from.zip(args.to) else {
        connection
            .annotate(Kind::Schedule, &name, BACKFILL_ANNOTATION, Value::Null)
            .await?;
        return Ok(match args.output {
            Format::Json => json_text(&json!({"name": name, "wasUnderWay": is_under_way}))?,
            Format::Text if is_under_way => {
                format!("The backfill of {name} is cancelled. Runs that are under way go on.\n")
            }
            Format::Text => format!("No backfill of {name} is under way.\n"),
        }
        .into());
    };

    let request = BackfillRequest {
        requested_at: Timestamp::now(),
        from,
        to,
        parallelism: args.parallelism,
        rerun: args.rerun,
    };
    let timetable = schedule
        .timetable
        .as_ref()
        .with_context(|| format!("the pattern or the zone has an error; see `status dfs/{name}`"))?;
    let record = status
        .record
        .as_ref()
        .context("the operator has not seen this schedule yet")?;
    let selection = schedule::select(timetable, record, &request, request.requested_at).map_err(anyhow::Error::msg)?;
    for (times, why) in [
        (
            &selection.need_rerun,
            "not known to have failed or been missed; --rerun runs them",
        ),
        (&selection.not_over, "running, queued or still to come"),
    ] {
        if !times.is_empty() {
            tell(format!(
                "note: {} left out, as {why}: {}",
                counted(times.len(), "time"),
                local_times(&schedule, times)
            ));
        }
    }
    if args.dry_run || selection.times.is_empty() {
        return Ok(match args.output {
            Format::Json => json_text(&selection)?,
            Format::Text => preview(&schedule, &selection.times),
        }
        .into());
    }
    ensure!(
        !is_under_way,
        "another backfill of {name} is under way; wait for it, or end it with --cancel"
    );

    let text = json!(request).to_string();
    connection
        .annotate(Kind::Schedule, &name, BACKFILL_ANNOTATION, json!(text))
        .await?;
    let backfill = follow(&connection, &name, &text, args.no_wait).await?;
    let mut summary = one_line(&format!("{name}: {:?}. {}", backfill.state, backfill.message)) + "\n";
    if !backfill.failed.is_empty() {
        summary += &format!(
            "Failed: {}\nRemove the cause. A backfill of the same days then runs only those, unless you give --rerun.\n",
            local_times(&schedule, &backfill.failed)
        );
    }
    Ok(Output {
        has_failed: !backfill.failed.is_empty()
            || matches!(backfill.state, BackfillState::Refused | BackfillState::Cancelled),
        stdout: if args.output == Format::Json {
            json_text(&backfill)?
        } else {
            summary
        },
    })
}

fn local_times(schedule: &ScheduleSubject, times: &[Timestamp]) -> String {
    let mut local: Vec<String> = times
        .iter()
        .map(|time| time.to_zoned(schedule.zone()).strftime("%F %R").to_string())
        .collect();
    local.sort();
    local.join(", ")
}

fn preview(schedule: &ScheduleSubject, times: &[Timestamp]) -> String {
    let line = |time: &Timestamp| {
        let spec = schedule.spec_of_run(*time);
        let names = schedule.spec.time_parameters.iter().map(|parameter| &parameter.name);
        let values: String = names
            .map(|name| format!("  {name}={}", crate::text::plain(&spec["parameters"][name])))
            .collect();
        one_line(&format!("{}{values}", run_name(&schedule.name, *time))) + "\n"
    };
    times.iter().map(line).collect::<String>() + &format!("{} to run.\n", counted(times.len(), "time"))
}

async fn follow(
    connection: &Connection,
    name: &str,
    request: &str,
    only_until_accepted: bool,
) -> anyhow::Result<BackfillStatus> {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {wide_msg}")?;
    let (bar, started, mut shown) = (
        ProgressBar::no_length().with_style(style),
        Instant::now(),
        String::new(),
    );
    loop {
        let backfill = match connection.api(Kind::Schedule).get(name).await {
            Ok(object) => Some(
                status_of(&object)
                    .backfill
                    .filter(|backfill| backfill.request == request),
            ),
            Err(kube::Error::Api(status)) if status.code < 429 => return Err(in_words(kube::Error::Api(status))),
            // A backfill of hours has to outlast a restart of the API server.
            Err(_) => None,
        };
        match backfill {
            Some(Some(backfill)) if backfill.state != BackfillState::Running || only_until_accepted => {
                bar.finish_and_clear();
                return Ok(backfill);
            }
            Some(Some(backfill)) => {
                bar.set_length(backfill.total.unsigned_abs());
                bar.set_position(backfill.succeeded.unsigned_abs() + backfill.failed.len() as u64);
                bar.set_message(one_line(&backfill.message));
                if bar.is_hidden() && backfill.message != shown {
                    tell(format!("{:>5}s  {}", started.elapsed().as_secs(), backfill.message));
                }
                shown = backfill.message;
            }
            Some(None) if !shown.is_empty() => anyhow::bail!("another request has taken the place of this one"),
            Some(None) => ensure!(
                started.elapsed() < WAIT_FOR_ANSWER,
                "the operator has not answered yet. The request stands for an hour, and `status dfs/{name}` will show the answer"
            ),
            None => {}
        }
        tokio::time::sleep(LOOK_AGAIN).await;
    }
}
