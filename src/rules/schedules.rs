//! Reading and judging a DataflowSchedule. Its template is judged as the job that a run would be.

use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, Zoned};
use serde::Deserialize;
use serde_json::{Value, json};

use super::schema::SCHEMA;
use super::{Assessment, Checks, Findings, Subject, flaw_finding};
use crate::api::*;
use crate::text::{child_path, did_you_mean, quoted};
use crate::timetable::{self, Timetable};

rules! {
    PATTERN = guard("schedule-pattern", "The pattern has five fields, and some day matches it.");
    ZONE = guard("time-zone", "The time zone is an IANA name.");
    NAME = guard("schedule-name", "A schedule's name has at most 49 characters, so that its runs' names have at most 63.");
    TIME_PARAMETER = guard("time-parameter", "A time parameter has a valid format and offset, and a name that no other parameter has.");
    DEADLINE = guard("starting-deadline", "`startingDeadline` leaves at least ten seconds for a launch.");
    TEMPLATE = guard("job-template", "The template is a batch job that is to run, without `jobName` and `adoption`.");
}

const TEMPLATE_FIELD: &str = "spec.jobTemplate.spec";
const LONGEST_NAME: usize = 63 - "-YYYYMMDD-HHMM".len();

/// A DataflowSchedule's spec, read as far as it can be.
#[derive(Debug)]
pub struct ScheduleSubject {
    pub name: String,
    /// The spec, with only the fields that the schema knows.
    pub json: Value,
    pub spec: ScheduleSpec,
    /// `None` if the pattern or the zone cannot be read.
    pub timetable: Option<Timetable>,
    pub flaws: Vec<Finding>,
}

impl ScheduleSubject {
    pub fn read(name: &str, mut json: Value, checks: Checks) -> Self {
        let template = json
            .pointer("/jobTemplate/spec")
            .filter(|spec| spec.is_object())
            .cloned();
        let flaws = match checks {
            Checks::Admission => admit(Kind::Schedule, &mut json),
            Checks::Shape => check_shape(Kind::Schedule, &mut json),
        };
        // The template's own flaws are found when it is read as a job.
        let is_own = |flaw: &Flaw| template.is_none() || !flaw.field.starts_with(TEMPLATE_FIELD);
        let mut out = Findings(flaws.into_iter().filter(is_own).map(flaw_finding).collect());
        let mut spec = ScheduleSpec::deserialize(&json).unwrap_or_else(|error| {
            if out.0.is_empty() {
                out.add(
                    SCHEMA,
                    "spec",
                    error.to_string(),
                    "see `kubectl explain dataflowschedule.spec`",
                );
            }
            ScheduleSpec {
                schedule: json["schedule"].as_str().unwrap_or_default().to_owned(),
                time_zone: json["timeZone"].as_str().map(str::to_owned),
                ..ScheduleSpec::default()
            }
        });
        spec.job_template.spec = template.unwrap_or_else(|| json!({}));
        let timetable = read_timetable(&spec, &mut out);
        check_limits(name, &spec, &mut out);
        check_time_parameters(&spec, &mut out);
        Self {
            name: name.to_owned(),
            json,
            spec,
            timetable,
            flaws: out.0,
        }
    }

    pub fn zone(&self) -> TimeZone {
        self.timetable
            .as_ref()
            .map_or(TimeZone::UTC, |timetable| timetable.zone.clone())
    }

    /// The template, with the time parameters for this time.
    pub fn spec_of_run(&self, time: Timestamp) -> Value {
        let (mut spec, time) = (self.spec.job_template.spec.clone(), time.to_zoned(self.zone()));
        for parameter in &self.spec.time_parameters {
            if let (Ok(value), true) = (
                value_of(parameter, &time),
                spec["parameters"].is_object() || spec["parameters"].is_null(),
            ) {
                spec["parameters"][&parameter.name] = json!(value);
            }
        }
        spec
    }

    pub fn run_at(&self, time: Timestamp, checks: Checks) -> Subject {
        Subject::read(&run_name(&self.name, time), self.spec_of_run(time), checks)
    }

    /// The run that stands for all when the template is judged.
    pub fn next_run(&self, now: Timestamp, checks: Checks) -> Subject {
        let next = self
            .timetable
            .as_ref()
            .and_then(|timetable| timetable.after(now).next());
        self.run_at(next.unwrap_or(now), checks)
    }

    /// Makes the assessment of a run that of the schedule.
    pub fn judge<'a>(&self, mut run: Assessment<'a>) -> Assessment<'a> {
        for finding in &mut run.findings {
            finding.field = self.field_for(&finding.field);
        }
        let mut out = Findings(self.flaws.clone());
        self.check_template(&run, &mut out);
        run.findings.splice(0..0, out.0);
        run.findings.sort_by_key(|finding| finding.severity);
        run
    }

    /// Where a run's field is written in the schedule.
    pub fn field_for(&self, field: &str) -> String {
        let is_it = |parameter: &TimeParameter| child_path("spec.parameters", &parameter.name) == field;
        match (
            self.spec.time_parameters.iter().position(is_it),
            field.strip_prefix("spec"),
        ) {
            (Some(index), _) => format!("spec.timeParameters[{index}]"),
            (None, Some(rest)) => format!("{TEMPLATE_FIELD}{rest}"),
            (None, None) => field.to_owned(),
        }
    }

    fn check_template(&self, run: &Assessment, out: &mut Findings) {
        let mut refuse = |field: &str, message: &str, hint: &str| {
            out.add(TEMPLATE, format!("{TEMPLATE_FIELD}{field}"), message, hint)
        };
        let template = &self.spec.job_template.spec;
        if !template["jobName"].is_null() {
            refuse(
                ".jobName",
                "each run needs a name of its own",
                "remove it; a run is named after the schedule and its time",
            );
        }
        if !template["adoption"].is_null() {
            refuse(".adoption", "each run launches a job of its own", "remove it");
        }
        if run.behaviour.desired_state == DesiredState::Stopped {
            refuse(
                ".desiredState",
                "no run would ever launch",
                "remove it, and set spec.suspend",
            );
        }
        if run
            .settings
            .as_ref()
            .is_some_and(|settings| settings.job_type == Some(JobType::Streaming))
        {
            refuse(
                "",
                "this is a streaming job, which never ends",
                "remove the streaming settings, or make it a DataflowJob",
            );
        }
    }
}

fn read_timetable(spec: &ScheduleSpec, out: &mut Findings) -> Option<Timetable> {
    let zone = timetable::zone(spec.time_zone.as_deref());
    if let (None, Some(name)) = (&zone, &spec.time_zone) {
        let known: Vec<String> = jiff::tz::db().available().map(|name| name.to_string()).collect();
        let hint = did_you_mean(name, known.iter().map(String::as_str));
        let hint = hint.unwrap_or_else(|| "write a name such as Europe/Amsterdam or UTC".to_owned());
        out.add(
            ZONE,
            "spec.timeZone",
            format!("{} is not a known time zone", quoted(name)),
            hint,
        );
    }
    let (field, pattern) = ("spec.schedule", quoted(&spec.schedule));
    match Timetable::new(&spec.schedule, zone.clone().unwrap_or(TimeZone::UTC)) {
        Ok(timetable) if timetable.after(Timestamp::UNIX_EPOCH).next().is_some() => return zone.map(|_| timetable),
        Ok(_) => out.add(
            PATTERN,
            field,
            format!("{pattern} never fires"),
            "name a day that exists, or set spec.suspend",
        ),
        Err(_) if out.0.iter().any(|flaw| flaw.field == field) => {}
        Err(cause) => out.add(
            PATTERN,
            field,
            format!("{pattern} is not a cron pattern: {}", cause.trim_end_matches('.')),
            "write MINUTE HOUR DAY MONTH WEEKDAY, as in \"0 2 * * *\", and any zone in spec.timeZone",
        ),
    }
    None
}

fn check_limits(name: &str, spec: &ScheduleSpec, out: &mut Findings) {
    if name.len() > LONGEST_NAME {
        let message = format!("has {} characters, and each run adds its date and time", name.len());
        out.add(NAME, "metadata.name", message, format!("use at most {LONGEST_NAME}"));
    }
    if spec.starting_deadline() < Duration::from_secs(10) {
        out.add(
            DEADLINE,
            "spec.startingDeadline",
            "is so short that times would be missed",
            "use 10s or more",
        );
    }
}

fn check_time_parameters(spec: &ScheduleSpec, out: &mut Findings) {
    let (template, sample) = (&spec.job_template.spec, Timestamp::UNIX_EPOCH.to_zoned(TimeZone::UTC));
    for (index, parameter) in spec.time_parameters.iter().enumerate() {
        let (field, name) = (
            |part: &str| format!("spec.timeParameters[{index}].{part}"),
            &parameter.name,
        );
        let mut sourced = template["parametersFrom"].as_array().into_iter().flatten();
        if !template["parameters"][name].is_null()
            || sourced.any(|source| source["name"] == *name)
            || spec.time_parameters[..index]
                .iter()
                .any(|earlier| earlier.name == *name)
        {
            out.add(
                TIME_PARAMETER,
                field("name"),
                format!("another parameter is named {} too", quoted(name)),
                "remove one of them",
            );
        }
        match value_of(parameter, &sample) {
            Ok(_) => {}
            Err(Unusable::Offset) => out.add(
                TIME_PARAMETER,
                field("offset"),
                "is not a length of time",
                "write one such as -1d, -2h, -30m or -1mo",
            ),
            Err(Unusable::Format(cause)) => out.add(
                TIME_PARAMETER,
                field("format"),
                cause,
                "use fields such as %Y, %m, %d and %H, and %% for a percent sign",
            ),
        }
    }
}

enum Unusable {
    Offset,
    Format(String),
}

fn value_of(parameter: &TimeParameter, time: &Zoned) -> Result<String, Unusable> {
    let offset = parameter.offset.as_deref().map_or(Ok(Span::new()), str::parse);
    let shifted = offset
        .and_then(|offset| time.checked_add(offset))
        .map_err(|_| Unusable::Offset)?;
    // Then an offset that works for the time that it is tried on works for every run.
    if shifted.year().abs_diff(time.year()) > 1000 {
        return Err(Unusable::Offset);
    }
    jiff::fmt::strtime::format(&parameter.format, &shifted).map_err(|error| Unusable::Format(error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::{Surroundings, assess};

    fn schedule(name: &str, outer: Value, inner: Value) -> ScheduleSubject {
        let mut spec = json!({"schedule": "0 2 * * *", "jobTemplate": {"spec": {
            "project": "acme-prod", "region": "europe-west1", "pipeline": {"flexTemplate": {"path": "gs://acme/t.json"}},
        }}});
        spec.as_object_mut().unwrap().extend(outer.as_object().unwrap().clone());
        spec["jobTemplate"]["spec"]
            .as_object_mut()
            .unwrap()
            .extend(inner.as_object().unwrap().clone());
        ScheduleSubject::read(name, spec, Checks::Admission)
    }

    fn errors(schedule: &ScheduleSubject) -> String {
        let run = schedule.next_run(Timestamp::UNIX_EPOCH, Checks::Admission);
        let judged = schedule.judge(assess(&run, &Surroundings::default()));
        judged
            .errors()
            .map(|error| format!("{} {}", error.rule, error.field))
            .collect::<Vec<_>>()
            .join(", ")
    }

    #[test]
    fn each_mistake_is_found_at_its_field() {
        let day = |format, offset| json!({"timeParameters": [{"name": "day", "format": format, "offset": offset}]});
        for (outer, inner, expected) in [
            (day("%F", "-1mo"), json!({}), ""),
            (
                json!({"schedule": "0/10 * * * *", "timeZone": "Asia/Kolkata", "startingDeadline": "10s"}),
                json!({}),
                "",
            ),
            (
                json!({"schedule": "0 0 2 * * *"}),
                json!({}),
                "schedule-pattern spec.schedule",
            ),
            (
                json!({"schedule": "59 23 31 2 *"}),
                json!({}),
                "schedule-pattern spec.schedule",
            ),
            (json!({"schedule": null}), json!({}), "missing-field spec.schedule"),
            (
                json!({"timeZone": "Europe/Amsterdm"}),
                json!({}),
                "time-zone spec.timeZone",
            ),
            (
                json!({"startingDeadline": "0s"}),
                json!({}),
                "starting-deadline spec.startingDeadline",
            ),
            (
                day("%Y-%K", "-1d"),
                json!({}),
                "time-parameter spec.timeParameters[0].format",
            ),
            (
                day("%F", "yesterday"),
                json!({}),
                "time-parameter spec.timeParameters[0].offset",
            ),
            (
                day("%F", "-1d"),
                json!({"parameters": {"day": "x"}}),
                "time-parameter spec.timeParameters[0].name",
            ),
            (
                json!({}),
                json!({"streaming": {"engine": true}}),
                "job-template spec.jobTemplate.spec",
            ),
            (
                json!({}),
                json!({"jobName": "a"}),
                "job-template spec.jobTemplate.spec.jobName",
            ),
            (
                json!({}),
                json!({"adoption": {}}),
                "job-template spec.jobTemplate.spec.adoption",
            ),
            (
                json!({}),
                json!({"wrokers": {}}),
                "unknown-field spec.jobTemplate.spec.wrokers",
            ),
        ] {
            assert_eq!(errors(&schedule("nightly", outer, inner)), expected);
        }
        assert_eq!(errors(&schedule(&"a".repeat(49), json!({}), json!({}))), "");
        assert_eq!(
            errors(&schedule(&"a".repeat(50), json!({}), json!({}))),
            "schedule-name metadata.name"
        );
    }

    #[test]
    fn offsets_are_calendar_ones_in_the_zone() {
        let parameters = json!([
            {"name": "day", "format": "%F %H:%M", "offset": "-1d"},
            {"name": "hours", "format": "%F %H:%M", "offset": "-24h"},
            {"name": "month", "format": "%F", "offset": "-1mo"},
        ]);
        let nightly = schedule(
            "nightly",
            json!({"timeZone": "Europe/Amsterdam", "timeParameters": parameters}),
            json!({}),
        );
        assert_eq!(
            nightly.spec_of_run("2026-03-29T22:30Z".parse().unwrap())["parameters"],
            json!({"day": "2026-03-29 00:30", "hours": "2026-03-28 23:30", "month": "2026-02-28"})
        );
    }
}
