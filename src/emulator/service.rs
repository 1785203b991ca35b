//! Dataflow's calls. Jobs move on when someone looks, so nothing runs in the background.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::job::*;
use super::launch::{self, Launch, Route};
use super::{BODY_LIMIT, Refusal, Reply, Request, Settings};

const TEMPLATE_BODY_LIMIT: usize = 1 << 20;

pub struct Service {
    pub settings: Settings,
    /// By project, oldest first.
    projects: BTreeMap<String, Vec<Job>>,
}

pub struct Call<'a> {
    pub project: &'a str,
    pub region: &'a str,
    pub kind: Kind<'a>,
}

#[derive(Clone, Copy)]
pub enum Kind<'a> {
    Launch(Route),
    /// A launch with `validateOnly`.
    Validate(Route),
    List,
    Get(&'a str),
    Update(&'a str),
    Messages(&'a str),
}

impl<'a> Call<'a> {
    pub fn parse(request: &Request<'a>) -> Result<Self, Refusal> {
        let unknown = || {
            Refusal::not_found(format!(
                "The emulator has no {} /{}.",
                request.method,
                request.path.join("/")
            ))
        };
        let (project, region, rest) = match request.path {
            ["v1b3", "projects", project, "locations", region, rest @ ..] => (*project, *region, rest),
            ["v1b3", "projects", project, "jobs:aggregated"] => (*project, "", &request.path[3..]),
            _ => return Err(unknown()),
        };
        let kind = match (request.method, rest) {
            ("POST", ["flexTemplates:launch"]) => Kind::Launch(Route::Flex),
            ("POST", ["templates:launch"]) => Kind::Launch(Route::Classic),
            ("POST", ["templates"]) => Kind::Launch(Route::ClassicCreate),
            ("POST", ["jobs"]) => Kind::Launch(Route::Program),
            ("GET", ["jobs" | "jobs:aggregated"]) => Kind::List,
            ("GET", ["jobs", id]) => Kind::Get(id),
            ("PUT", ["jobs", id]) => Kind::Update(id),
            ("GET", ["jobs", id, "messages"]) => Kind::Messages(id),
            _ => return Err(unknown()),
        };
        let only_validates = || {
            request.parameter("validateOnly").eq_ignore_ascii_case("true")
                || request.json().is_ok_and(|body| body["validateOnly"] == true)
        };
        let kind = match kind {
            Kind::Launch(route @ (Route::Flex | Route::Classic)) if only_validates() => Kind::Validate(route),
            other => other,
        };
        Ok(Self { project, region, kind })
    }

    pub fn job_id(&self) -> Option<&'a str> {
        match self.kind {
            Kind::Get(id) | Kind::Update(id) | Kind::Messages(id) => Some(id),
            Kind::Launch(_) | Kind::Validate(_) | Kind::List => None,
        }
    }

    pub fn name(&self) -> &'static str {
        match self.kind {
            Kind::Launch(_) => "launch",
            Kind::Validate(_) => "validate",
            Kind::List => "list",
            Kind::Get(_) => "get",
            Kind::Update(_) => "update",
            Kind::Messages(_) => "messages",
        }
    }
}

/// Takes every step that is due, in the order of time.
fn advance(jobs: &mut [Job], now: Timestamp) {
    let next = |jobs: &[Job]| {
        jobs.iter()
            .enumerate()
            .filter_map(|(index, job)| Some((job.due().filter(|due| *due <= now)?, index)))
            .min()
    };
    while let Some((at, index)) = next(jobs) {
        let (older, rest) = jobs.split_at_mut(index);
        let job = &mut rest[0];
        let old = older.iter_mut().find(|old| Some(&old.id) == job.replaces.as_ref());
        job.step(at, old);
    }
}

impl Service {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            projects: BTreeMap::new(),
        }
    }

    pub fn all_jobs(&mut self, now: Timestamp) -> impl Iterator<Item = &mut Vec<Job>> {
        self.projects.values_mut().for_each(|jobs| advance(jobs, now));
        self.projects.values_mut()
    }

    pub fn handle(&mut self, call: &Call, request: &Request) -> Reply {
        let jobs = self.projects.entry(call.project.to_owned()).or_default();
        advance(jobs, request.now);
        let (id, missing) = match call.kind {
            Kind::Launch(route) | Kind::Validate(route) => return start(jobs, route, call, request, &self.settings),
            Kind::List => return list(jobs, call, request, &self.settings),
            Kind::Get(id) | Kind::Messages(id) => (id, "could not be found in our system"),
            Kind::Update(id) => (id, "is unknown. Could not cancel workflow"),
        };
        let job = jobs
            .iter_mut()
            .find(|job| job.id == id && job.launch.region == call.region);
        let job = job.ok_or_else(|| Refusal::not_found(format!("Information about job {id} {missing}.")))?;
        match (call.kind, request.parameter("view")) {
            (Kind::Update(_), _) => update(job, request),
            (Kind::Messages(_), _) => messages(job, request, &self.settings),
            (_, "JOB_VIEW_SUMMARY") => Ok(job.summary()),
            (_, "" | "JOB_VIEW_UNKNOWN" | "JOB_VIEW_DESCRIPTION" | "JOB_VIEW_ALL") => Ok(job.description()),
            (_, view) => Err(Refusal::invalid(format!("Invalid value at 'view': {view:?}."))),
        }
    }
}

fn start(jobs: &mut Vec<Job>, route: Route, call: &Call, request: &Request, settings: &Settings) -> Reply {
    let limit = if route == Route::Program {
        BODY_LIMIT
    } else {
        TEMPLATE_BODY_LIMIT
    };
    if request.body.len() > limit {
        return Err(Refusal::invalid(format!(
            "Request payload size exceeds the limit: {limit} bytes."
        )));
    }
    let launch = Launch::read(
        route,
        [call.project, call.region],
        request.json()?,
        request.parameter("gcsPath"),
        settings.step,
    )?;
    let (name, now) = (&launch.name, request.now);
    let mut namesakes = jobs
        .iter()
        .filter(|job| job.is_active() && job.launch.name == *name && job.launch.region == call.region);
    let replaces = if launch.is_update {
        let old = namesakes.find(|job| job.can_be_replaced());
        Some(
            old.ok_or_else(|| {
                Refusal::not_found(format!(
                    "Could not find a job named {name} in RUNNING OR DRAINING state."
                ))
            })?
            .id
            .clone(),
        )
    } else if namesakes.next().is_some() {
        let message =
            format!("The workflow could not be created. Causes: There is already an active job named {name}.");
        return Err(Refusal(409, "ALREADY_EXISTS", message));
    } else {
        None
    };
    if jobs.iter().filter(|job| job.is_active()).count() >= settings.job_quota {
        let message = format!(
            "The workflow could not be created. Causes: Dataflow quota error for jobs-per-project quota. Project {} is running {} jobs. Please check the quota usage via GCP Console.",
            call.project, settings.job_quota
        );
        return Err(Refusal(429, "RESOURCE_EXHAUSTED", message));
    }
    if matches!(call.kind, Kind::Validate(_)) {
        return Ok(json!({}));
    }
    let mut job = Job {
        id: format!("{}-{}", now.strftime("%Y-%m-%d_%H_%M_%S"), fastrand::u64(..)),
        launch,
        state: String::new(),
        created: now,
        since: now,
        has_graph: false,
        requested_state: None,
        replaces,
        replaced_by: None,
        bounds: Map::new(),
        messages: Vec::new(),
    };
    job.enter(if route == Route::Flex { QUEUED } else { PENDING }, now);
    if route == Route::Flex {
        let path = format!(
            "{}/template_launches/{}/console_logs",
            job.launch.staging_location.trim_end_matches('/'),
            job.id
        );
        job.messages.push((
            now,
            "JOB_MESSAGE_BASIC",
            format!("Console log from launcher will be available at {path}."),
        ));
    }
    let reply = match route {
        Route::Flex | Route::Classic => json!({"job": job.receipt()}),
        Route::ClassicCreate => job.receipt(),
        Route::Program => job.description(),
    };
    jobs.push(job);
    Ok(reply)
}

/// The token is the key of the first item still to come, so that paging loses nothing when items come and go.
fn page(name: &str, items: impl Iterator<Item = Value>, key: &str, request: &Request, settings: &Settings) -> Value {
    let asked = request.parameter("pageSize").parse().ok().filter(|size| *size > 0);
    let size = asked.unwrap_or(usize::MAX).min(settings.page_size).max(1);
    let mut items: Vec<Value> = items.take(size.saturating_add(1)).collect();
    let mut reply = json!({});
    if let Some(next) = items.get(size) {
        reply["nextPageToken"] = next[key].clone();
        items.truncate(size);
    }
    if !items.is_empty() {
        reply[name] = json!(items);
    }
    reply
}

fn list(jobs: &[Job], call: &Call, request: &Request, settings: &Settings) -> Reply {
    let wants_active = match request.parameter("filter") {
        "" | "UNKNOWN" | "ALL" => None,
        "ACTIVE" => Some(true),
        "TERMINATED" => Some(false),
        filter => return Err(Refusal::invalid(format!("Invalid value at 'filter': {filter:?}."))),
    };
    let (name, token) = (request.parameter("name"), request.parameter("pageToken"));
    let from_token = jobs.iter().rev().skip_while(|job| !token.is_empty() && job.id != token);
    let shown = from_token.filter(|job| {
        // Whether Dataflow matches the whole name is not known, so clients must not count on it.
        (call.region.is_empty() || (job.launch.region == call.region && job.launch.name.starts_with(name)))
            && wants_active.is_none_or(|wanted| wanted == job.is_active())
            && job
                .created
                .checked_add(settings.list_lag)
                .is_ok_and(|listed| listed <= request.now)
    });
    Ok(page("jobs", shown.map(Job::summary), "id", request, settings))
}

fn messages(job: &Job, request: &Request, settings: &Settings) -> Reply {
    let rank = |name: &str| {
        ["DEBUG", "DETAILED", "BASIC", "WARNING", "ERROR"]
            .iter()
            .position(|level| name.strip_prefix("JOB_MESSAGE_") == Some(level))
    };
    let least = rank(request.parameter("minimumImportance"));
    let start: Option<Timestamp> = request.parameter("startTime").parse().ok();
    let all = job
        .messages
        .iter()
        .enumerate()
        .skip(request.parameter("pageToken").parse().unwrap_or(0));
    let shown = all.filter(|(_, (time, importance, _))| rank(importance) >= least && Some(*time) >= start);
    let shown = shown.map(|(id, (time, importance, text))| json!({"id": id.to_string(), "time": time, "messageImportance": importance, "messageText": text}));
    Ok(page("jobMessages", shown, "id", request, settings))
}

fn update(job: &mut Job, request: &Request) -> Reply {
    let body = launch::checked(&request.json()?, "job", &[launch::JOB])?;
    let mask = request.parameter("updateMask");
    let state = match (&body["requestedState"], mask) {
        (Value::Null, "") => {
            return Err(Refusal::invalid(
                "The request has neither a requested state nor an update mask.",
            ));
        }
        (Value::Null, _) => return scale(job, mask, &body["runtimeUpdatableParams"]),
        (state, "") if *state == CANCELLED || *state == 5 => CANCELLED,
        (state, "") if *state == DRAINED || *state == DRAINING || *state == 8 => DRAINED,
        (state, "") => return Err(Refusal::invalid(format!("The emulator cannot move a job to {state}."))),
        _ => {
            return Err(Refusal::invalid(
                "An update mask cannot be combined with a requested state.",
            ));
        }
    };
    match (state, job.state.as_str()) {
        (DRAINED, _) if !job.launch.is_streaming => {
            return Err(Refusal::invalid(
                "Workflow modification failed: it is not a streaming workflow.",
            ));
        }
        _ if !job.is_active() => {
            return Err(Refusal::precondition(format!(
                "Workflow modification failed: Job has terminated in state {}.",
                job.state
            )));
        }
        (CANCELLED, PENDING) => {
            return Err(Refusal::precondition(
                "Workflow modification failed: the job is not yet ready for canceling.",
            ));
        }
        (DRAINED, QUEUED | PENDING | CANCELLING) => {
            return Err(Refusal::precondition(
                "Workflow modification failed: the job is not yet ready for draining.",
            ));
        }
        (CANCELLED, CANCELLING) | (DRAINED, DRAINING) => {}
        (CANCELLED, QUEUED) => job.enter(CANCELLED, request.now),
        (CANCELLED, _) => job.enter(CANCELLING, request.now),
        _ => job.enter(DRAINING, request.now),
    }
    job.requested_state = Some(state);
    // This is all that Dataflow answers, even for a streaming job.
    Ok(json!({"type": "JOB_TYPE_BATCH"}))
}

fn scale(job: &mut Job, mask: &str, given: &Value) -> Reply {
    const BOUNDS: launch::Fields = &[
        (
            |count| count.as_i64().is_some_and(|count| (1..=4000).contains(&count)),
            "minNumWorkers maxNumWorkers",
        ),
        (
            |hint| hint.as_f64().is_some_and(|hint| (0.1..=0.9).contains(&hint)),
            "workerUtilizationHint",
        ),
    ];
    let given = launch::checked(given, "runtime_updatable_params", &[BOUNDS])?;
    if job.state != RUNNING || !job.launch.is_streaming {
        return Err(Refusal::precondition(
            "Only a running Streaming Engine job can be changed in flight.",
        ));
    }
    let mut bounds = job.bounds.clone();
    for path in mask.split(',').map(launch::camel) {
        let name = path.strip_prefix("runtimeUpdatableParams.").filter(|name| {
            BOUNDS
                .iter()
                .any(|(_, names)| names.split(' ').any(|known| known == *name))
        });
        let name = name.ok_or_else(|| Refusal::invalid(format!("The update mask path {path} is not supported.")))?;
        match given.get(name) {
            Some(value) => bounds.insert(name.to_owned(), value.clone()),
            None => bounds.shift_remove(name),
        };
    }
    let count = |name| bounds.get(name).and_then(Value::as_i64);
    if count("minNumWorkers")
        .zip(count("maxNumWorkers"))
        .is_some_and(|(least, most)| least > most)
    {
        return Err(Refusal::invalid("min_num_workers must not exceed max_num_workers."));
    }
    job.bounds = bounds;
    Ok(job.description())
}
