//! What an edit would do to a job that has settled on the spec before it, by the same choice that the controller makes.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::fingerprint::changed_fields;
use super::hold::{Hold, StopCause};
use super::inputs::{Inputs, ReadOnly};
use super::message;
use super::next_step::next_step;
use super::record::{Attempt, Draft, Event, Newcomer, Origin, Record, Sighting};
use super::revision::{LaunchMethod, Revision};
use super::step::{Step, StepContext};
use super::targets::Targets;
use crate::api::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Effect {
    None,
    Launch,
    Scale,
    Update,
    Recreate,
    Parallel,
    Rerun,
    Stop,
    Orphan,
    Blocked,
    /// The object takes over the job of one that goes.
    Move,
    /// A schedule's later runs change.
    Schedule,
}

impl Effect {
    pub const ALL: [Self; 12] = [
        Self::Launch,
        Self::Scale,
        Self::Update,
        Self::Recreate,
        Self::Parallel,
        Self::Rerun,
        Self::Stop,
        Self::Orphan,
        Self::Move,
        Self::Schedule,
        Self::Blocked,
        Self::None,
    ];
}

/// An object before or after the edit.
pub struct Side<'a> {
    pub inputs: &'a Inputs,
    pub spec: Value,
    pub faulty_fields: &'a [String],
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    pub action: Effect,
    pub fields: Vec<String>,
    /// What happens instead if the live job is not as the old spec suggests.
    pub otherwise: Vec<Effect>,
    pub loses_state: bool,
    pub notes: Vec<String>,
}

pub fn forecast(old: Option<&Side>, new: Option<&Side>) -> Forecast {
    let mut forecast = Forecast::of(Effect::None, None);
    let inputs = match (old, new) {
        (Some(old), Some(new))
            if old.spec == new.spec
                && old.inputs.read_only == new.inputs.read_only
                && old.faulty_fields.is_empty()
                && new.faulty_fields.is_empty() =>
        {
            return forecast;
        }
        (_, Some(new)) => new.inputs.clone(),
        (Some(old), None) => Inputs {
            is_deleting: true,
            ..old.inputs.clone()
        },
        (None, None) => return forecast,
    };
    let ran = old
        .filter(|old| old.inputs.read_only != Some(ReadOnly::DryRun) && !old.inputs.wants_no_job())
        .and_then(|old| old.inputs.spec.valid());
    let job = |job_type, state| ran.map(|ran| settled(&ran.revision, job_type, state));
    let has_good_spec = ran.is_some() && old.is_some_and(|old| old.inputs.behaviour.update.rolls_back());
    let effect = |inputs, job| effect(inputs, job, has_good_spec);
    let as_streaming = effect(&inputs, job(JobType::Streaming, JobState::Running));
    let as_batch = effect(
        &inputs,
        job(
            JobType::Batch,
            if inputs.wants_no_job() {
                JobState::Running
            } else {
                JobState::Done
            },
        ),
    );
    let job_type = ran.and_then(|ran| {
        ran.job_type
            .or((ran.revision.method == LaunchMethod::Direct).then_some(JobType::Batch))
            .or(inputs.spec.valid()?.job_type)
    });
    let (action, note) = if job_type == Some(JobType::Batch) {
        as_batch.clone()
    } else {
        as_streaming.clone()
    };
    (forecast.action, forecast.notes) = (action, note.into_iter().collect());
    forecast.loses_state =
        matches!(action, Effect::Recreate | Effect::Parallel | Effect::Stop) && job_type != Some(JobType::Batch);

    if job_type.is_none() {
        forecast.depends(
            as_batch.0,
            "The spec does not give the job's type. If it is a batch job",
        );
    } else if job_type == Some(JobType::Batch) && !inputs.wants_no_job() {
        forecast.depends(
            effect(&inputs, job(JobType::Batch, JobState::Failed)).0,
            "If the last run did not succeed",
        );
    }
    if action == Effect::None
        && job_type == Some(JobType::Batch)
        && old
            .zip(new)
            .is_some_and(|(old, new)| !changed_fields(&old.spec, &new.spec).is_empty())
    {
        forecast
            .notes
            .push("A batch job that is done runs again only for new code, parameters or runToken.".to_owned());
    }
    if old.is_some_and(|old| !old.inputs.wants_no_job()) && ran.is_none() {
        forecast.otherwise = effects_on_an_unknown_job(&inputs)
            .into_iter()
            .filter(|effect| ![action, Effect::None].contains(effect))
            .collect();
    }
    for effect in old.map_or_else(Vec::new, |old| effects_of_held_edits(old.inputs, &inputs)) {
        if !forecast.may_be(effect) {
            forecast.depends(effect, "If an earlier edit was held back, this lets it through");
        }
    }
    if old.is_some() && ran.is_none() && action != Effect::Blocked {
        forecast.notes.push("The old spec was invalid, stopped or a dry run, so it is taken to have no job. If an earlier one left a job, the answer depends on it.".to_owned());
    }
    match (old, new) {
        (_, Some(new)) if action == Effect::Blocked && !new.faulty_fields.is_empty() => {
            forecast.fields = new.faulty_fields.to_vec();
            forecast.fields.dedup();
        }
        (Some(old), Some(new)) => {
            forecast.fields = changed_fields(&old.spec, &new.spec);
            let switches = ["desiredState", "dryRun"]
                .into_iter()
                .filter(|name| action != Effect::None && old.spec[name] != new.spec[name]);
            forecast.fields.extend(switches.map(|name| format!("spec.{name}")));
        }
        _ => {}
    }
    let is_only_scaling = forecast
        .fields
        .iter()
        .all(|field| field.starts_with("spec.scaling.m") || field.ends_with("utilizationHint"));
    if matches!(action, Effect::Update | Effect::Recreate | Effect::Parallel)
        && is_only_scaling
        && inputs.spec.valid().is_some_and(|spec| spec.engine.is_none())
    {
        forecast.notes.push(
            "Worker bounds change in flight only if the spec says that the job is on Streaming Engine.".to_owned(),
        );
    }
    forecast
}

/// A pause or a strategy may have kept the job from reaching the old spec. This is what happens if `new` lets it.
fn effects_of_held_edits(old: &Inputs, new: &Inputs) -> Vec<Effect> {
    use UpdateStrategy::{Parallel, Recreate, Update, UpdateOrRecreate};
    // `Update` holds what an update cannot make, and every strategy but `Recreate` holds a rollout that has failed.
    let allows_a_fresh_job = matches!(
        (old.behaviour.update.strategy, new.behaviour.update.strategy),
        (Update, UpdateOrRecreate | Recreate | Parallel)
            | (UpdateOrRecreate, Recreate | Parallel)
            | (Parallel, Recreate)
    );
    let released: &[Effect] = if old.read_only == Some(ReadOnly::Paused) {
        &[
            Effect::Update,
            Effect::Recreate,
            Effect::Parallel,
            Effect::Rerun,
            Effect::Stop,
        ]
    } else if allows_a_fresh_job && !old.wants_no_job() {
        &[Effect::Recreate, Effect::Parallel]
    } else {
        return Vec::new();
    };
    let mut effects = effects_on_an_unknown_job(new);
    effects.retain(|effect| released.contains(effect));
    effects
}

/// What could happen to a job that runs some spec from before the old one.
fn effects_on_an_unknown_job(inputs: &Inputs) -> Vec<Effect> {
    let Some(spec) = inputs.spec.valid() else {
        return Vec::new();
    };
    let other = || "v1-other".to_owned();
    let edited = spec.revision.edited(|parts| {
        let prints = &mut parts.fingerprints;
        (prints.run, prints.work, prints.code) = (other(), other(), other());
    });
    let with_other_fixed_settings = edited.edited(|parts| {
        (parts.fingerprints.fixed, parts.fingerprints.fixed_with_defaults) = (other(), other());
    });
    let cases = [
        (JobType::Streaming, JobState::Running, edited.clone()),
        (JobType::Streaming, JobState::Running, with_other_fixed_settings),
        (JobType::Batch, JobState::Done, edited),
    ];
    let possible = cases
        .into_iter()
        .filter(|(job_type, ..)| spec.job_type.is_none_or(|known| known == *job_type));
    let effect_on = |(job_type, state, revision)| effect(inputs, Some(settled(&revision, job_type, state)), false).0;
    let mut effects: Vec<Effect> = possible.map(effect_on).collect();
    effects.dedup();
    effects
}

/// The record of a job that has run this revision.
fn settled(revision: &Revision, job_type: JobType, state: JobState) -> Record {
    let attempt = Attempt {
        address: revision.address.clone(),
        revision: revision.clone(),
        ..Attempt::default()
    };
    let shown = |state| Sighting {
        state,
        job_type: Some(job_type),
        is_confirmed: true,
        ..Sighting::default()
    };
    let (id, origin, mut draft) = (String::new(), Origin::Launched, Draft::default());
    draft.apply(Event::JobTakenUp(
        Newcomer {
            id: id.clone(),
            attempt,
            origin,
            shown: shown(JobState::Running),
        },
        Vec::new(),
    ));
    draft.apply(Event::JobSeen(id, shown(state)));
    Record::clone(&draft)
}

impl Inputs {
    /// Where the object's job is once it has settled, if it has one.
    pub fn settled_address(&self) -> Option<&JobAddress> {
        let has_job = self.read_only != Some(ReadOnly::DryRun) && !self.wants_no_job();
        self.spec
            .valid()
            .map(|spec| &spec.revision.address)
            .filter(|address| has_job && !address.project.is_empty())
    }

    /// Without the large parts, which only a launch or a live job needs.
    pub fn for_forecast(mut self) -> Self {
        self.behaviour.update.transform_name_mappings.clear();
        self.own_paths = Default::default();
        self.spec = self.spec.edited(|job| job.revision = job.revision.without_content());
        self
    }
}

impl Forecast {
    pub fn of(action: Effect, note: Option<String>) -> Self {
        Self {
            action,
            fields: Vec::new(),
            otherwise: Vec::new(),
            loses_state: false,
            notes: note.into_iter().collect(),
        }
    }

    pub fn may_be(&self, action: Effect) -> bool {
        self.action == action || self.otherwise.contains(&action)
    }

    /// The job comes from `object`. What this forecast said is what happens to it after that.
    pub fn move_from(&mut self, object: &str) {
        let then = self.action;
        if then == Effect::Blocked {
            return self.notes.push(format!("The job of {object} runs on meanwhile."));
        }
        self.action = Effect::Move;
        let mut note =
            format!("The job of {object} passes to this object, which has to be applied before that one is deleted.");
        if then != Effect::None {
            self.otherwise.insert(0, then);
            note += &format!(" Then: {then:?}.");
        }
        self.notes.insert(0, note);
    }

    /// A new object has the job name of `object`, which goes. A job keeps the label of the object that launched it.
    pub fn follow(&mut self, new: &Inputs, object: &str, gone: &Inputs) {
        let is_left_running = gone.behaviour.deletion_policy == DeletionPolicy::Orphan;
        if is_left_running || new.behaviour.adoption.policy == AdoptionPolicy::Required {
            self.otherwise
                .push(std::mem::replace(&mut self.action, Effect::Blocked));
            self.notes = vec![format!(
                "A job that {object} launched holds the name while it runs, and cannot be adopted."
            )];
        } else {
            self.notes
                .push(format!("It starts afresh, once the job of {object} has ended."));
        }
        self.notes.push(format!(
            "To keep that job, make this a Move: set spec.adoption.from to {object}."
        ));
    }

    fn depends(&mut self, other: Effect, condition: &str) {
        if other != self.action {
            self.otherwise.push(other);
            self.notes.push(format!("{condition}: {other:?}."));
        }
    }
}

/// A job that has failed has no revision to restart here, so only the edit launches anything.
fn effect(inputs: &Inputs, record: Option<Record>, has_good_spec: bool) -> (Effect, Option<String>) {
    let (record, targets) = (record.unwrap_or_default(), Targets::of_spec(&inputs.spec));
    let job_type = record.job().and_then(|job| job.job_type);
    let step = next_step(StepContext::new(inputs, &record, &targets, Timestamp::UNIX_EPOCH)).without_turn();
    let safeguards = message::safeguards(inputs, &step, has_good_spec);
    let (effect, note) = match step {
        _ if inputs.is_orphaning() => {
            return (
                Effect::Orphan,
                Some("The job runs on, and nothing manages it.".to_owned()),
            );
        }
        Step::Wait(hold) if matches!(hold, Hold::RecreateRequired(..)) || inputs.spec.valid().is_none() => {
            return (Effect::Blocked, Some(message::of_hold(inputs, &record, &hold).message));
        }
        Step::Wait(_) | Step::Release | Step::RollBack(_) | Step::TakeTurn(_) | Step::RemoveLauncher(_) => {
            return (Effect::None, None);
        }
        Step::Adopt => {
            return (
                Effect::None,
                Some("The running job is adopted as it is, so its cost is not new. If there is none, nothing is launched.".to_owned()),
            );
        }
        Step::Start(Purpose::Launch, ..) if job_type.is_some() => (
            Effect::Rerun,
            Some("The batch job runs again, once any run under way has ended."),
        ),
        Step::Start(Purpose::Launch, ..) => (Effect::Launch, None),
        Step::Start(Purpose::Parallel, ..) => (
            Effect::Parallel,
            Some(
                "A new job starts beside the old one, without its state. Output is doubled until the old one is stopped.",
            ),
        ),
        Step::Scale(_) => (Effect::Scale, None),
        Step::Start(Purpose::Update | Purpose::Check, ..) => (
            Effect::Update,
            Some("The state is kept. If Dataflow finds the new graph incompatible, the old job runs on."),
        ),
        Step::Stop(.., StopCause::DesiredState) if job_type == Some(JobType::Batch) => {
            (Effect::Stop, Some("A run that is under way is cancelled."))
        }
        Step::Stop(_, StopMode::Drain, StopCause::DesiredState) => {
            (Effect::Stop, Some("The job is drained, and its state is lost."))
        }
        Step::Stop(.., StopCause::DesiredState) => (
            Effect::Stop,
            Some("The job is cancelled: its state and the data in flight are lost."),
        ),
        Step::Stop(..) => (
            Effect::Recreate,
            Some("The job is stopped and a new one launched, so its state is lost."),
        ),
    };
    match inputs.read_only {
        None => (
            effect,
            note.map(|note| [vec![note.to_owned()], safeguards].concat().join(" ")),
        ),
        Some(ReadOnly::DryRun) if !inputs.is_deleting => {
            (Effect::None, Some(format!("A dry run. Without it: {effect:?}.")))
        }
        Some(_) => (
            Effect::Blocked,
            Some(format!("The object is paused. Once it is not: {effect:?}.")),
        ),
    }
}
