//! What an object asks for, reduced to what the lifecycle looks at.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::fingerprint;
use crate::api::*;
use crate::cost::{LIST_PRICES, Rates};
use crate::rules::{Assessment, Declared, Subject};
use crate::settings::table::{MAX_RUNTIME, SNAPSHOT};
use crate::settings::{Settings, Target};
use crate::text::{cut, digest, leaves};

#[derive(Clone, Debug)]
pub struct Inputs {
    pub behaviour: Behaviour,
    pub spec: Spec,
    /// The value of the owner label.
    pub owner: String,
    pub uid: String,
    pub created: Timestamp,
    pub is_deleting: bool,
    pub read_only: Option<ReadOnly>,
    /// Where the object last had or launched a job, by its annotation.
    pub last_addresses: Vec<JobAddress>,
    /// The annotations of a request for a rerun, and of the last one that was answered.
    pub rerun: Option<String>,
    pub answered: Option<String>,
    /// For a schedule's run, the time after which its first job is not launched.
    pub launch_by: Option<Timestamp>,
    pub handover: Handover,
    pub timing: Timing,
    pub defaults: Defaults,
    pub max_concurrent: Option<usize>,
    pub last_good: LastGood,
}

/// The objects between which a job may move, each as `namespace/name`.
#[derive(Clone, Debug, Default)]
pub struct Handover {
    pub own_name: String,
    pub from: Option<String>,
    /// The owner label of `from`, if that is in this namespace. Another namespace's labels prove no consent.
    pub former_label: Option<String>,
    /// From the annotation.
    pub to: Option<String>,
}

/// What policies add to `behaviour`.
#[derive(Clone, Debug, Default)]
pub struct Defaults {
    pub in_force: BehaviourDefaults,
    /// Whether policies give others by now, which wait for the object to settle.
    pub are_outdated: bool,
    /// The paths that the spec sets itself.
    pub own: Vec<String>,
}

/// What has come of looking for the last good spec.
#[derive(Clone, Debug)]
pub enum LastGood {
    NotSought,
    Missing,
    /// `spec` is the last good one, and this is the object's own.
    InForce {
        written: Box<Spec>,
    },
}

#[derive(Clone, Debug)]
pub enum Spec {
    Valid(DesiredJob),
    /// The job is `None` if the spec cannot even be parsed. Otherwise it serves to notice edits, and is never launched.
    Refused(Refusal, Option<DesiredJob>),
}

/// Why a spec may not be launched.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub reason: Reason,
    pub first_error: String,
    pub errors: usize,
}

/// The job that a spec describes.
#[derive(Clone, Debug)]
pub struct DesiredJob {
    pub address: JobAddress,
    pub method: LaunchMethod,
    /// The template or image, for people.
    pub source: String,
    pub fingerprints: Fingerprints,
    /// Changes with any edit that bears on a launch. Records store it, so what goes into it is fixed.
    pub revision: String,
    pub single_use: SingleUse,
    pub job_type: Option<JobType>,
    pub engine: Option<bool>,
    pub scales_in_flight: bool,
    pub bounds: Bounds,
    /// The same, without those that a policy gives.
    pub own_bounds: Bounds,
    pub max_runtime: Option<Duration>,
    pub launch_timeout: Option<Duration>,
    /// What a batch run is billed at, if that is known.
    pub rates: Option<Rates>,
    /// Only for a spec that adopts.
    pub declared: Option<Box<Declared>>,
}

/// Why nothing may be changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadOnly {
    Paused,
    DryRun,
    /// A dry run that may not call Google either.
    Offline,
}

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub poll: Duration,
    /// How long a launch or a stop may take to show.
    pub grace: Duration,
}

impl Inputs {
    /// An object that has no past, and is neither read-only nor being deleted.
    pub fn new(subject: &Subject, assessment: &Assessment, identity: Option<String>, timing: Timing) -> Self {
        let job = assessment
            .settings
            .as_ref()
            .map(|settings| DesiredJob::new(subject, settings, identity));
        let spec = match (job, assessment.errors().count()) {
            (Some(job), 0) => Spec::Valid(job),
            (job, errors) => {
                let reason = if assessment.violates_policy() {
                    Reason::PolicyViolation
                } else {
                    Reason::InvalidSpec
                };
                let first_error = assessment.errors().next().map(Finding::to_string).unwrap_or_default();
                Spec::Refused(
                    Refusal {
                        reason,
                        first_error,
                        errors,
                    },
                    job,
                )
            }
        };
        Self {
            behaviour: assessment.behaviour.clone(),
            spec,
            owner: String::new(),
            uid: String::new(),
            created: Timestamp::UNIX_EPOCH,
            is_deleting: false,
            read_only: None,
            last_addresses: Vec::new(),
            rerun: None,
            answered: None,
            launch_by: None,
            handover: Handover::default(),
            timing,
            defaults: Defaults {
                in_force: assessment.behaviour_defaults.clone(),
                are_outdated: false,
                own: ["update", "stop", "restart", "deletionPolicy", "health"]
                    .iter()
                    .flat_map(|field| leaves(field, &subject.json[field]))
                    .map(|(path, _)| path)
                    .collect(),
            },
            max_concurrent: assessment.max_concurrent,
            last_good: LastGood::NotSought,
        }
    }

    /// The object's own spec, even while the last good one runs in its place.
    pub(super) fn written(&self) -> &Spec {
        match &self.last_good {
            LastGood::InForce { written } => written,
            LastGood::NotSought | LastGood::Missing => &self.spec,
        }
    }

    pub(super) fn unanswered_request(&self, record: &Record) -> Option<&str> {
        let text = self.rerun.as_deref()?;
        record
            .rerun
            .as_ref()
            .is_none_or(|answer| answer.requested_at != text)
            .then_some(text)
    }

    pub fn runs_last_good(&self) -> bool {
        matches!(self.last_good, LastGood::InForce { .. })
    }

    pub fn is_orphaning(&self) -> bool {
        self.is_deleting && self.behaviour.deletion_policy == DeletionPolicy::Orphan
    }

    pub(super) fn wants_no_job(&self) -> bool {
        self.is_deleting || self.behaviour.desired_state == DesiredState::Stopped
    }

    /// Whether the record is blank or from a backup, and has yet to be compared with Dataflow's lists.
    pub(super) fn is_restored(&self, record: &Record) -> bool {
        record.searched_for.as_ref() != Some(&self.uid)
    }

    pub(super) fn is_searched(&self, record: &Record) -> bool {
        !self.is_restored(record) && !record.needs_search
    }

    /// The type that Dataflow reports for the job, or else the spec's.
    pub(super) fn job_type(&self, job: Option<&Run>) -> Option<JobType> {
        job.and_then(|job| job.job_type).or_else(|| self.spec.valid()?.job_type)
    }
}

impl Spec {
    pub fn valid(&self) -> Option<&DesiredJob> {
        match self {
            Self::Valid(job) => Some(job),
            Self::Refused(..) => None,
        }
    }

    /// The job that the spec describes, valid or not.
    pub(super) fn as_written(&self) -> Option<&DesiredJob> {
        match self {
            Self::Valid(job) => Some(job),
            Self::Refused(_, job) => job.as_ref(),
        }
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        match self {
            Self::Valid(_) => None,
            Self::Refused(refusal, _) => Some(refusal),
        }
    }

    pub(super) fn revision(&self) -> &str {
        self.as_written().map_or("", |job| &job.revision)
    }
}

impl DesiredJob {
    fn new(subject: &Subject, settings: &Settings, identity: Option<String>) -> Self {
        let (program, update) = (settings.spec.pipeline.program.as_ref(), &settings.spec.behaviour.update);
        let method = match settings.target {
            Target::Flex | Target::Classic => LaunchMethod::Template,
            Target::Program(_) => LaunchMethod::Program,
            Target::Direct(_) => LaunchMethod::Direct,
        };
        let address = match method {
            LaunchMethod::Direct => JobAddress {
                name: settings.address().name,
                ..JobAddress::default()
            },
            _ => JobAddress {
                identity,
                ..settings.address()
            },
        };
        let (fingerprints, written_bounds) = fingerprint::of(&subject.json, settings);
        let mappings = Some(&update.transform_name_mappings).filter(|mappings| !mappings.is_empty());
        let single_use = SingleUse {
            mappings: mappings.map(|mappings| digest(&json!(mappings).to_string(), 16)),
            snapshot: settings.text(&SNAPSHOT).map(|snapshot| digest(snapshot, 16)),
        };
        let revision = json!([
            fingerprints.run,
            fingerprints.scale,
            fingerprints.address,
            single_use,
            update.strategy,
            update.validate_graph,
            program.and_then(|program| program.launch_timeout.as_ref()),
        ]);
        Self {
            address,
            method,
            revision: digest(&revision.to_string(), 16),
            source: source(settings),
            fingerprints,
            single_use,
            job_type: settings.job_type,
            engine: settings.engine(),
            scales_in_flight: settings.engine() == Some(true) && written_bounds.is_some(),
            bounds: written_bounds.clone().unwrap_or_default().or(&settings.bounds()),
            own_bounds: written_bounds.unwrap_or_default(),
            max_runtime: settings.duration(&MAX_RUNTIME),
            launch_timeout: program.map(Program::launch_timeout),
            rates: LIST_PRICES.batch_rates(settings),
            declared: (settings.spec.behaviour.adoption.policy == AdoptionPolicy::Required)
                .then(|| Declared::of(settings).into()),
        }
    }

    /// This spec, to be compared with a later one.
    pub(super) fn to_past_spec(&self) -> Box<PastSpec> {
        Box::new(PastSpec {
            fingerprints: self.fingerprints.clone(),
            address: self.address.clone(),
            single_use: self.single_use.clone(),
            launch_timeout_seconds: None,
        })
    }

    /// An attempt to run this job.
    pub(super) fn attempt(&self, number: u32, purpose: Purpose, address: JobAddress) -> Attempt {
        Attempt {
            number,
            purpose,
            method: self.method,
            address,
            fingerprints: self.fingerprints.clone(),
            revision: self.revision.clone(),
            max_runtime_seconds: self.max_runtime.map(|limit| limit.as_secs()),
            launch_timeout_seconds: self.launch_timeout.map(|timeout| timeout.as_secs()),
            uses: self.single_use.clone(),
            source: Some(self.source.clone()),
            ..Attempt::default()
        }
    }
}

fn source(settings: &Settings) -> String {
    let source = match settings.spec.pipeline.kind() {
        Some(PipelineKind::Program(program)) => program.image.clone(),
        Some(PipelineKind::Yaml(yaml)) => format!("Beam YAML {}", digest(&yaml.definition, 8)),
        _ => settings.template().map(|(path, _)| path).unwrap_or_default(),
    };
    cut(&source, 300).into_owned()
}

impl ReadOnly {
    /// What an object's own spec and paused annotation ask for.
    pub fn of(behaviour: &Behaviour, paused: Option<&str>) -> Option<Self> {
        if behaviour.dry_run {
            Some(Self::DryRun)
        } else if paused.is_some_and(|value| value.eq_ignore_ascii_case("true")) {
            Some(Self::Paused)
        } else {
            None
        }
    }
}

impl Timing {
    /// How often a rollout's timers are stored. No longer a gap counts, as the operator may have been down.
    pub(super) fn timer_step(&self) -> Duration {
        self.poll.saturating_mul(6)
    }

    /// The wait after `count` failures or refusals in a row.
    pub(super) fn backoff(&self, count: u32) -> Duration {
        self.poll
            .saturating_mul(3 << count.saturating_sub(1).min(16))
            .min(Duration::from_mins(10))
    }
}

pub fn later(time: Timestamp, wait: Duration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}
