//! What the judge knows of one object's past. It is kept from the cloud's truth and the object's edits.

use std::time::Duration;

use jiff::Timestamp;

use super::cloud::{Cloud, Job, QUOTA_REFUSAL, Source};
use super::object::Object;
use super::rollouts::{Beside, Rollback};
use super::spec::{Policy, REGIONS, RERUN_CODE, Spec, Strategy};
use crate::api::{JobState, Purpose};

/// A limit that `docs/lifecycle.md` names. It excuses the one action that it explains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excuse {
    HistoryExpired,
    EndForgotten,
    RestartCountForgotten,
    RollbackForgotten,
    UnlabelledJobForgotten,
    AdoptedJobForgotten,
    JobOutOfSight,
    OldRegionDenied,
    BoundsSetBack,
    UnlabelledJobMistaken,
    UpdateByName,
}

impl Excuse {
    pub const ALL: [Self; 11] = [
        Self::HistoryExpired,
        Self::EndForgotten,
        Self::RestartCountForgotten,
        Self::RollbackForgotten,
        Self::UnlabelledJobForgotten,
        Self::AdoptedJobForgotten,
        Self::JobOutOfSight,
        Self::OldRegionDenied,
        Self::BoundsSetBack,
        Self::UnlabelledJobMistaken,
        Self::UpdateByName,
    ];
}

/// Why the judge let a launch go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grounds {
    Spec,
    Restart,
    QuotaWait,
    Excused(Excuse),
}

/// The object's latest job, and what has happened since it was launched.
#[derive(Clone, Debug)]
pub struct Latest {
    pub job: usize,
    /// The spec that it counts as running.
    pub spec: Spec,
    pub network: u8,
    pub was_shown_running: bool,
    /// The spec asked for its stop.
    pub was_asked_to_stop: bool,
    /// Set once it is stopping or has ended.
    pub ending: Option<Ending>,
    /// Why the operator cannot know of it.
    pub is_lost: Option<Excuse>,
}

#[derive(Clone, Copy, Debug)]
pub struct Ending {
    pub is_edited_since: bool,
    /// Ever since it ended, a change has waited that the strategy does not allow.
    pub holds_change: bool,
    pub is_over: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Account {
    pub latest: Option<Latest>,
    /// A replacement or graph check that failed, while the spec has stayed what it failed with.
    pub failed_update: Option<usize>,
    pub has_failed_in_parallel: bool,
    /// Since its last launch, the object has had a strategy under which the alternate name is not searched.
    pub has_left_parallel: bool,
    pub rollout_ended_at: Option<Timestamp>,
    pub beside: Option<Beside>,
    pub rollback: Option<Rollback>,
    pub restarts: u32,
    /// Requests for a rerun that have had neither a job nor their final answer.
    pub requests: Vec<Timestamp>,
    /// Status has been lost or set back since the last launch.
    pub has_lost_status: bool,
    /// The same, since the restarts were last counted from zero.
    pub has_lost_count: bool,
    pub has_ever_lost_status: bool,
    /// The spec's bounds have changed, or a job was launched or adopted whose bounds may be others.
    pub has_reason_to_scale: bool,
    /// The grounds of each launch that was sent.
    pub launches: Vec<Grounds>,
}

/// What an update carries.
pub fn release(spec: &Spec) -> impl PartialEq + use<> {
    (spec.code, spec.labels, spec.network, spec.is_invalid)
}

/// What a batch job does, labels aside.
pub fn work(spec: &Spec) -> impl PartialEq + use<> {
    (
        spec.pipeline,
        spec.code,
        spec.workers,
        spec.network,
        spec.name,
        spec.region,
        spec.is_invalid,
    )
}

fn update_request(spec: &Spec) -> impl PartialEq + use<> {
    (release(spec), spec.name, spec.region, spec.mappings)
}

impl Latest {
    pub fn new(job: usize, spec: Spec, network: u8) -> Self {
        Self {
            job,
            spec,
            network,
            was_shown_running: false,
            was_asked_to_stop: false,
            ending: None,
            is_lost: None,
        }
    }

    /// Whether the spec asks for another name or region. An adopted job may have a name that the spec never gave.
    pub fn has_moved(&self, job: &Job, spec: &Spec) -> bool {
        spec.region != job.launch.region || (spec.name != self.spec.name && !spec.may_name(&job.launch.name))
    }

    /// Whether the spec may be taken to ask for that.
    pub fn may_have_moved(job: &Job, spec: &Spec) -> bool {
        spec.region != job.launch.region || !spec.may_name(&job.launch.name)
    }

    pub fn has_other_release(&self, spec: &Spec) -> bool {
        release(&self.spec) != release(spec)
    }

    /// Whether the spec's release is one that an update cannot carry.
    pub fn cannot_be_updated(&self, spec: &Spec, policy: Policy) -> bool {
        self.has_other_release(spec) && (spec.is_direct() || spec.network_under(policy) != self.network)
    }
}

impl Account {
    /// A new job of this object has come to be.
    pub fn note_launch(&mut self, index: usize, job: &Job, source: Source) -> Grounds {
        let grounds = self.launches[source.serial];
        // A launcher from before the loss can start a job beside one that stays lost.
        self.has_lost_status &=
            job.launch.purpose == Purpose::Parallel && self.latest.as_ref().is_some_and(|old| old.is_lost.is_some());
        self.has_left_parallel = false;
        let is_for =
            |time: &Timestamp| job.launch.labels["dfo-more"].ends_with(&format!("_r-{}", time.as_millisecond()));
        if let Some(last) = self
            .requests
            .iter()
            .position(is_for)
            .filter(|_| job.launch.purpose != Purpose::Check)
        {
            self.requests.drain(..=last);
            self.restarts = 0;
        }
        self.failed_update = None;
        if job.launch.purpose != Purpose::Check {
            self.rollback
                .iter_mut()
                .for_each(|rollback| rollback.may_launch &= job.launch.purpose != Purpose::Launch);
        }
        if job.launch.purpose == Purpose::Parallel {
            self.beside = Some(Beside {
                new: Latest::new(index, source.spec, source.network),
                is_committed: false,
                has_timed_out: false,
            });
        }
        if job.launch.purpose != Purpose::Launch {
            return grounds;
        }
        self.beside = None;
        let before = self.latest.replace(Latest::new(index, source.spec, source.network));
        match grounds {
            Grounds::Restart if before.is_some_and(|before| before.is_lost.is_some()) => self.restarts = 0,
            Grounds::Restart => self.restarts += 1,
            Grounds::QuotaWait => {}
            Grounds::Spec => self.restarts = 0,
            Grounds::Excused(_) => (self.restarts, self.has_lost_count) = (0, false),
        }
        grounds
    }

    pub fn note_answer(&mut self, request: &str) {
        self.requests.retain(|time| time.to_string() != request);
    }

    /// The spec, and with an open request also what an edit of `runToken` would make of it.
    pub fn wishes(&self, spec: Spec) -> impl Iterator<Item = Spec> + use<> {
        let rerun = (!self.requests.is_empty()).then_some(Spec {
            code: RERUN_CODE,
            ..spec
        });
        [Some(spec), rerun].into_iter().flatten()
    }

    pub fn note_edit(&mut self, old: &Spec, new: &Spec) {
        let is_edited = work(old) != work(new) || (new.is_streaming && old.labels != new.labels);
        let jobs = self
            .latest
            .iter_mut()
            .chain(self.beside.as_mut().map(|beside| &mut beside.new));
        for ending in jobs.filter_map(|latest| latest.ending.as_mut()) {
            ending.is_edited_since |= is_edited;
        }
        if is_edited || new.is_stopped {
            self.restarts = 0;
        }
        if update_request(old) != update_request(new)
            || new.is_stopped
            || (self.has_failed_in_parallel && old.workers != new.workers)
        {
            self.failed_update = None;
        }
        self.has_left_parallel |= new.strategy != Strategy::Parallel;
        self.has_reason_to_scale |= old.workers != new.workers;
    }

    pub fn note_ended_update(&mut self, index: usize, job: &Job, source: Source, object: &Object) {
        let has_failed = job.state == JobState::Failed && job.failure != QUOTA_REFUSAL && job.started.is_none();
        let is_current = self
            .latest
            .as_ref()
            .is_some_and(|latest| Some(latest.job) == job.replaces);
        if has_failed
            && is_current
            && update_request(&source.spec) == update_request(&object.spec)
            && !object.spec.is_stopped
        {
            self.failed_update = Some(index);
            self.has_failed_in_parallel = false;
        }
    }

    /// Follows the latest job to its end.
    pub fn watch(&mut self, cloud: &Cloud, object: &Object, policy: Policy) {
        if let Some(Beside { new, .. }) = self
            .beside
            .as_mut()
            .filter(|beside| cloud.jobs[beside.new.job].state.is_stopping())
        {
            new.ending.get_or_insert(Ending {
                is_edited_since: false,
                holds_change: false,
                is_over: false,
            });
        }
        let Some(latest) = &mut self.latest else { return };
        let (job, spec) = (&cloud.jobs[latest.job], &object.spec);
        let is_shown = |run: &crate::api::Run| run.id == job.id && run.state == JobState::Running;
        latest.was_shown_running |= object.record.job.as_ref().is_some_and(is_shown);
        if job
            .started
            .is_some_and(|started| started + Duration::from_hours(1) <= cloud.now)
        {
            self.restarts = 0;
        }
        if job.is_active() && !job.state.is_stopping() {
            return;
        }
        let is_held = spec.is_streaming
            && spec.strategy == Strategy::Update
            && latest.was_shown_running
            && (latest.has_moved(job, spec) || latest.cannot_be_updated(spec, policy));
        let ending = latest.ending.get_or_insert(Ending {
            is_edited_since: false,
            holds_change: false,
            is_over: false,
        });
        ending.holds_change = is_held && (ending.holds_change || !ending.is_over);
        ending.is_over = !job.is_active();
        // Without a graph, nothing shows that a job was a batch job.
        latest.was_asked_to_stop |= spec.is_stopped && (spec.is_streaming || !job.has_graph);
    }
}

/// Why an object that has lost its status cannot find this job of its own, if it cannot.
pub fn why_lost(index: usize, cloud: &Cloud, object: &Object, policy: Policy) -> Option<Excuse> {
    let job = &cloud.jobs[index];
    if job.is_direct
        || cloud
            .lineage(index)
            .any(|index| object.has_recorded(&cloud.jobs[index].id))
    {
        return None;
    }
    let launched = cloud
        .lineage(index)
        .map(|index| &cloud.jobs[index])
        .find(|job| job.launch.source.is_some());
    let Some(launched) = launched else {
        return Some(Excuse::AdoptedJobForgotten);
    };
    let (spec, record) = (&object.spec, &object.record);
    let known = record.runs().map(|run| run.address()).chain(&object.addresses);
    let known = known.map(|address| (address.region.as_str(), address.name.clone()));
    let is_spec_read = !spec.is_invalid && !policy.forbids_all && (!object.is_deleting || object.addresses.is_empty());
    let of_spec = is_spec_read.then(|| (REGIONS[usize::from(spec.region)], spec.job_name()));
    let region = REGIONS[usize::from(job.launch.region)];
    let alternate = of_spec
        .clone()
        .filter(|_| spec.strategy == Strategy::Parallel)
        .map(|(region, name)| (region, name + "-alt"));
    let is_in_sight = known.chain(of_spec).chain(alternate).any(|(searched, name)| {
        searched == region && (name == job.launch.name || (job.is_active() && launched.shows_labels()))
    });
    // An object that was restored without status looks like a new one, also if a launcher leads it to the job.
    let looks_new = record.job.is_none() && (object.addresses.is_empty() || job.since <= object.created);
    let is_ending = !job.is_active() || job.state.is_stopping();
    let is_end_forgotten = (spec.is_streaming || !job.has_graph) && is_ending && looks_new;
    if launched.is_forgotten {
        Some(Excuse::HistoryExpired)
    } else if !is_in_sight && !is_end_forgotten {
        Some(Excuse::JobOutOfSight)
    } else if !job.is_active() && !launched.shows_labels() {
        Some(Excuse::UnlabelledJobForgotten)
    } else {
        is_end_forgotten.then_some(Excuse::EndForgotten)
    }
}
