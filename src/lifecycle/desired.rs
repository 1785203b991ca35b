//! What an object asks for, reduced to what the lifecycle looks at.

use std::time::Duration;

use serde_json::json;

use super::{Verdict, fingerprint};
use crate::api::*;
use crate::rules::{Assessment, Subject};
use crate::settings::table::{MAX_RUNTIME, SNAPSHOT};
use crate::settings::{Settings, Target};
use crate::text::{cut, digest};
use crate::wire::Bounds;

#[derive(Clone, Debug)]
pub struct Desired {
    pub behaviour: Behaviour,
    /// An error says what is wrong with the spec.
    pub wanted: Result<Wanted, Verdict>,
    /// Changes with anything that could make another try end differently. Whether the spec is valid plays no part.
    pub revision: String,
    /// The value of the owner label.
    pub owner: String,
    pub uid: String,
    pub is_deleting: bool,
    pub hold: Option<Hold>,
    /// Where the object last had or launched a job, by its annotation.
    pub last_places: Vec<Place>,
    pub timing: Timing,
}

/// Why nothing may be changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    Paused,
    DryRun,
    /// A dry run that may not call Google either.
    Offline,
}

impl Hold {
    /// What an object's own spec and paused annotation ask for.
    pub fn of(behaviour: &Behaviour, paused: Option<&str>) -> Option<Self> {
        let is_paused = paused.is_some_and(|value| value.eq_ignore_ascii_case("true"));
        behaviour
            .dry_run
            .then_some(Self::DryRun)
            .or(is_paused.then_some(Self::Paused))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub poll: Duration,
    /// How long a launch or a stop may take to show.
    pub grace: Duration,
}

impl Timing {
    /// The wait after `count` failures or refusals in a row.
    pub(super) fn backoff(&self, count: u32) -> Duration {
        self.poll
            .saturating_mul(3 << count.saturating_sub(1).min(16))
            .min(Duration::from_mins(10))
    }
}

/// The job that a valid spec describes.
#[derive(Clone, Debug)]
pub struct Wanted {
    pub place: Place,
    pub vehicle: Vehicle,
    pub fingerprints: Fingerprints,
    pub revision: String,
    pub one_shots: OneShots,
    pub job_type: Option<JobType>,
    pub engine: Option<bool>,
    pub bounds: Bounds,
    pub max_runtime: Option<Duration>,
    pub launch_timeout: Option<Duration>,
}

impl Desired {
    /// An object that is neither held nor being deleted, and has no past.
    pub fn new(subject: &Subject, assessment: &Assessment, identity: Option<String>, timing: Timing) -> Self {
        let wanted = assessment
            .settings
            .as_ref()
            .map(|settings| Wanted::new(subject, settings, identity));
        Self {
            behaviour: subject.behaviour(),
            revision: wanted
                .as_ref()
                .map(|wanted| wanted.revision.clone())
                .unwrap_or_default(),
            wanted: wanted
                .filter(|_| assessment.errors().next().is_none())
                .ok_or_else(|| refusal(assessment)),
            owner: String::new(),
            uid: String::new(),
            is_deleting: false,
            hold: None,
            last_places: Vec::new(),
            timing,
        }
    }

    pub fn is_orphaning(&self) -> bool {
        self.is_deleting && self.behaviour.deletion_policy == DeletionPolicy::Orphan
    }

    pub(super) fn wants_no_job(&self) -> bool {
        self.is_deleting || self.behaviour.desired_state == DesiredState::Stopped
    }
}

pub(super) fn refusal(assessment: &Assessment) -> Verdict {
    let reason = if assessment.violates_policy() {
        Reason::PolicyViolation
    } else {
        Reason::InvalidSpec
    };
    let first = assessment.errors().next().map(Finding::to_string).unwrap_or_default();
    match assessment.errors().count() {
        0 | 1 => Verdict::new(reason, first),
        count => Verdict::new(
            reason,
            format!("{} (and {} more among the findings)", cut(&first, 1500), count - 1),
        ),
    }
}

impl Wanted {
    fn new(subject: &Subject, settings: &Settings, identity: Option<String>) -> Self {
        let (spec, update) = (settings.spec, &settings.spec.behaviour.update);
        let vehicle = match settings.target {
            Target::Flex | Target::Classic => Vehicle::Template,
            Target::Program(_) => Vehicle::Program,
            Target::Direct(_) => Vehicle::Direct,
        };
        let place = match vehicle {
            Vehicle::Direct => Place {
                name: settings.place().name,
                ..Place::default()
            },
            _ => Place {
                identity,
                ..settings.place()
            },
        };
        let fingerprints = fingerprint::of(&subject.json, settings);
        let mappings = Some(&update.transform_name_mappings).filter(|mappings| !mappings.is_empty());
        let one_shots = OneShots {
            mappings: mappings.map(|mappings| digest(&json!(mappings).to_string(), 16)),
            snapshot: settings.text(&SNAPSHOT).map(|snapshot| digest(snapshot, 16)),
        };
        let launch_timeout = spec.pipeline.program.as_ref().map(Program::launch_timeout);
        let Fingerprints {
            run,
            scale,
            place: written_place,
            ..
        } = &fingerprints;
        let own_timeout = spec
            .pipeline
            .program
            .as_ref()
            .and_then(|program| program.launch_timeout.as_ref());
        let inputs = json!([
            run,
            scale,
            written_place,
            one_shots,
            update.strategy,
            update.validate_graph,
            own_timeout
        ]);
        Self {
            place,
            vehicle,
            revision: digest(&inputs.to_string(), 16),
            fingerprints,
            one_shots,
            job_type: settings.job_type,
            engine: settings.engine(),
            bounds: settings.bounds(),
            max_runtime: settings.duration(&MAX_RUNTIME),
            launch_timeout,
        }
    }

    /// An attempt to run this spec.
    pub(super) fn attempt(&self, number: u32, purpose: Purpose, place: Place) -> Attempt {
        Attempt {
            number,
            purpose,
            vehicle: self.vehicle,
            place,
            fingerprints: self.fingerprints.clone(),
            revision: self.revision.clone(),
            max_runtime_seconds: self.max_runtime.map(|limit| limit.as_secs()),
            ..Attempt::default()
        }
    }
}
