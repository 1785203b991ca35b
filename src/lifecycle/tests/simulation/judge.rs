//! Whether anybody asked for what the operator does. It goes by the manual, and shares no code with the lifecycle.

use super::account::{Account, Excuse, Grounds, Latest, why_lost, work};
use super::cloud::{Cloud, Job, MAX_RUNTIME, QUOTA_REFUSAL};
use super::object::Object;
use super::spec::{Adoption, Pipeline, Policy, REFUSED_CODE, Restarts, Spec, Strategy};
use crate::api::{JobState, Purpose};
use crate::emulator::Switch;

/// An error is a broken promise.
pub type Kept<T = ()> = Result<T, String>;

/// Everything that the judge may look at.
#[derive(Clone, Copy)]
pub struct Truth<'a> {
    pub cloud: &'a Cloud,
    pub objects: &'a [Object],
    pub policy: Policy,
}

#[derive(Default)]
pub struct Judge {
    pub accounts: [Account; 2],
    /// The object that each job belongs to.
    pub owners: Vec<Option<usize>>,
    has_ended: Vec<bool>,
    /// Replacements whose stop the spec asked for. One can take over all the same.
    stopped_early: Vec<usize>,
    pub excuses: Vec<Excuse>,
    /// Jobs beside which a launch has been excused. A person has to cancel them.
    pub abandoned: Vec<usize>,
}

impl Judge {
    pub fn active_jobs<'a>(&'a self, cloud: &'a Cloud, object: usize) -> impl Iterator<Item = usize> + 'a {
        (0..self.owners.len()).filter(move |&job| self.owners[job] == Some(object) && cloud.jobs[job].is_active())
    }

    /// Takes in what has happened in the cloud. It is called before anything else changes.
    pub fn watch(&mut self, truth: Truth) -> Kept {
        let cloud = truth.cloud;
        for (index, job) in cloud.jobs.iter().enumerate() {
            if index == self.owners.len() {
                self.note_new_job(truth, index)?;
            }
            if !job.is_active() && !std::mem::replace(&mut self.has_ended[index], true) {
                self.note_end(truth, index);
            }
        }
        for (index, object) in truth.objects.iter().enumerate() {
            let account = &mut self.accounts[index];
            account.watch(cloud, object, truth.policy);
            let Some(latest) = account.latest.as_mut().filter(|_| account.has_lost_status) else {
                continue;
            };
            if object.has_recorded(&cloud.jobs[latest.job].id) {
                // A job that is found while it stops is recorded as though the operator had stopped it.
                latest.is_lost = latest.is_lost.filter(|excuse| {
                    matches!(
                        excuse,
                        Excuse::EndForgotten | Excuse::UnlabelledJobForgotten | Excuse::UnlabelledJobMistaken
                    )
                });
                continue;
            }
            let cause = why_lost(latest.job, cloud, object, truth.policy);
            latest.is_lost = cause
                .filter(|cause| *cause == Excuse::EndForgotten)
                .or(latest.is_lost)
                .or(cause);
            if latest.is_lost == Some(Excuse::AdoptedJobForgotten) && self.owners[latest.job] == Some(index) {
                self.owners[latest.job] = None;
            }
        }
        Ok(())
    }

    fn note_new_job(&mut self, truth: Truth, index: usize) -> Kept {
        let job = &truth.cloud.jobs[index];
        self.owners.push(None);
        self.has_ended.push(false);
        let Some(source) = job.launch.source else { return Ok(()) };
        let grounds = self.accounts[source.object].note_launch(index, job, source);
        if let Grounds::Excused(excuse) = grounds {
            self.excuses.push(excuse);
            let others: Vec<usize> = self.active_jobs(truth.cloud, source.object).collect();
            self.abandoned
                .extend(others.into_iter().filter(|_| job.replaces.is_none()));
        } else if job.replaces.is_none()
            && self
                .active_jobs(truth.cloud, source.object)
                .any(|other| truth.cloud.jobs[other].launch.purpose != Purpose::Check)
        {
            return Err(format!("duplicate: {} was launched beside an active job", job.id));
        }
        if job.replaces.is_some_and(|old| self.owners[old] != Some(source.object)) {
            self.excuses.push(Excuse::UpdateByName);
        }
        self.owners[index] = Some(source.object);
        Ok(())
    }

    fn note_end(&mut self, truth: Truth, index: usize) {
        let job = &truth.cloud.jobs[index];
        if let Some(source) = job.launch.source.filter(|_| job.replaces.is_some()) {
            self.accounts[source.object].note_ended_update(index, job, source, &truth.objects[source.object]);
        }
        let Some(next) = job.replaced_by else { return };
        let successor = &truth.cloud.jobs[next].launch;
        match (successor.source, self.owners[index]) {
            (Some(source), _) => {
                let account = &mut self.accounts[source.object];
                let was_asked_to_stop = self.stopped_early.contains(&next);
                account.latest = Some(Latest {
                    was_asked_to_stop,
                    ..Latest::new(next, source.spec, source.network)
                });
                account.restarts = 0;
            }
            // An update by hand passes the job on, unless it labels it for someone else.
            (None, Some(owner)) if successor.labels.is_empty() => {
                self.owners.resize(self.owners.len().max(next + 1), None);
                self.has_ended.resize(self.owners.len(), false);
                self.owners[next] = Some(owner);
                if let Some(latest) = self.accounts[owner]
                    .latest
                    .as_mut()
                    .filter(|latest| latest.job == index)
                {
                    *latest = Latest {
                        job: next,
                        ending: None,
                        was_shown_running: false,
                        ..latest.clone()
                    };
                }
            }
            (None, _) => {}
        }
    }

    /// An object's status names a job as its own.
    pub fn check_claim(
        &mut self,
        truth: Truth,
        object: usize,
        index: usize,
        is_adoption: bool,
        sent: Option<Latest>,
    ) -> Kept {
        let (job, spec) = (&truth.cloud.jobs[index], truth.objects[object].spec);
        let is_own = |index: usize| self.owners[index] == Some(object);
        let has_taken_over = job.launch.labels.is_empty() && truth.cloud.lineage(index).any(is_own);
        let is_mistaken = sent.is_some() && job.launch.source.is_none() && !job.is_active();
        if (has_taken_over || is_own(index)) && !is_mistaken {
            if is_adoption {
                self.note_adoption(truth, object, index);
            }
            return Ok(());
        }
        if is_adoption {
            let is_anothers = self.owners[index].is_some() || !job.launch.labels.is_empty();
            if spec.adoption == Adoption::Never || is_anothers {
                return Err(format!("two owners, or an adoption that nobody asked for: {}", job.id));
            }
            self.note_adoption(truth, object, index);
            return Ok(());
        }
        // Until it runs, or if it fails, nothing tells a job without labels from the one that a launch was to start.
        let has_shown_itself = job.shows_labels() && !job.launch.labels.is_empty();
        match sent {
            Some(mistaken) if !job.is_active() && !has_shown_itself => {
                self.excuses.push(Excuse::UnlabelledJobMistaken);
                let account = &mut self.accounts[object];
                if account
                    .latest
                    .as_ref()
                    .is_none_or(|latest| !truth.cloud.jobs[latest.job].is_active())
                {
                    account.latest = Some(Latest {
                        is_lost: Some(Excuse::UnlabelledJobMistaken),
                        ..mistaken
                    });
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn note_adoption(&mut self, truth: Truth, object: usize, index: usize) {
        // Someone may have updated the job between the operator's read and its write.
        let jobs = &truth.cloud.jobs;
        let index = jobs[index]
            .replaced_by
            .filter(|&next| jobs[next].launch.labels.is_empty())
            .unwrap_or(index);
        let (spec, account) = (truth.objects[object].spec, &mut self.accounts[object]);
        if account.latest.as_ref().is_some_and(|latest| latest.job == index) {
            self.excuses.push(Excuse::AdoptedJobForgotten);
        }
        account.latest = Some(Latest::new(index, spec, spec.network_under(truth.policy)));
        (account.failed_update, account.restarts, account.has_reason_to_scale) = (None, 0, true);
        self.owners[index] = Some(object);
    }

    /// Returns the launch's serial number.
    pub fn check_start(&mut self, truth: Truth, object: usize, purpose: Purpose) -> Kept<usize> {
        let (it, account) = (&truth.objects[object], &self.accounts[object]);
        may_act(it, truth.policy)?;
        let grounds = match purpose {
            Purpose::Launch => self.grounds_for_launch(truth, object),
            Purpose::Update | Purpose::Check => grounds_for_update(truth, account, &it.spec),
        };
        let grounds = grounds.or_else(|why| excuse(truth, account, it, purpose).map(Grounds::Excused).ok_or(why));
        if purpose == Purpose::Launch && it.spec.strategy == Strategy::Recreate {
            // Whatever comes of this launch, the release is no longer one that failed only as an update.
            self.accounts[object].failed_update = None;
        }
        let launches = &mut self.accounts[object].launches;
        launches.push(grounds.map_err(|why| format!("nobody asked for this {purpose:?}: {why}"))?);
        Ok(launches.len() - 1)
    }

    fn grounds_for_launch(&self, truth: Truth, object: usize) -> Result<Grounds, &'static str> {
        let (spec, account) = (&truth.objects[object].spec, &self.accounts[object]);
        let Some(latest) = &account.latest else {
            let has_tried = !account.launches.is_empty();
            return if spec.adoption == Adoption::Never || has_tried {
                Ok(Grounds::Spec)
            } else {
                Err("it is to adopt")
            };
        };
        let job = &truth.cloud.jobs[latest.job];
        let Some(ending) = latest.ending.filter(|ending| ending.is_over) else {
            return Err("duplicate");
        };
        // A Direct run that is removed just as it succeeds leaves no trace of that.
        if job.state == JobState::Done && !(job.is_direct && latest.was_asked_to_stop) {
            return if spec.code == latest.spec.code {
                Err("duplicate of a finished batch")
            } else {
                Ok(Grounds::Spec)
            };
        }
        if latest.was_asked_to_stop {
            return Ok(Grounds::Spec);
        }
        if ending.holds_change {
            return Err("the change is held");
        }
        if account.failed_update.is_some()
            && spec.strategy != Strategy::Recreate
            && !latest.cannot_be_updated(spec, truth.policy)
        {
            return Err("this release failed as an update");
        }
        let is_past_limit = !spec.is_streaming && job.created + MAX_RUNTIME <= job.since;
        let differs = if spec.is_streaming {
            let has_unsent_bounds = !latest.was_shown_running && spec.workers != latest.spec.workers;
            latest.has_other_release(spec)
                || Latest::may_have_moved(job, spec)
                || has_unsent_bounds
                || ending.is_edited_since
        } else {
            work(spec) != work(&latest.spec) || (ending.is_edited_since && Latest::may_have_moved(job, spec))
        };
        if (job.is_stopped_by_hand || job.state == JobState::Updated) && !is_past_limit {
            return if differs && ending.is_edited_since {
                Ok(Grounds::Spec)
            } else {
                Err("a person stopped the job")
            };
        }
        match job.state {
            _ if differs => Ok(Grounds::Spec),
            JobState::Failed if job.failure == QUOTA_REFUSAL => Ok(Grounds::QuotaWait),
            JobState::Failed if account.restarts < restart_limit(spec) => Ok(Grounds::Restart),
            _ => Err("no edit, and no restart left"),
        }
    }

    pub fn check_stop(&mut self, truth: Truth, object: usize, index: usize) -> Kept {
        let (it, job) = (&truth.objects[object], &truth.cloud.jobs[index]);
        let spec = &it.spec;
        if it.read_only.is_some() {
            return Err("nobody asked for a stop under a pause or a dry run".to_owned());
        }
        if self.owners[index] != Some(object) {
            // The job may have started, or shown its labels, between the operator's last read and this call.
            if job.started.is_some_and(|started| started < truth.cloud.now) {
                return Err(format!("stopped the foreign job {}", job.id));
            }
            self.excuses.push(Excuse::UnlabelledJobMistaken);
            return Ok(());
        }
        let latest = self.accounts[object]
            .latest
            .as_mut()
            .filter(|latest| latest.job == index);
        let is_recreate = latest
            .as_ref()
            .is_some_and(|latest| may_recreate(latest, job, spec, truth.policy));
        let is_too_late = !job.is_active() || job.state.is_stopping();
        if !(it.is_deleting || spec.is_stopped || is_recreate || is_too_late) {
            return Err(format!("nobody asked for the stop of {}", job.id));
        }
        match latest {
            Some(latest) => latest.was_asked_to_stop = true,
            None => self.stopped_early.push(index),
        }
        Ok(())
    }

    pub fn check_scale(&mut self, truth: Truth, object: usize, index: usize, max_workers: Option<i64>) -> Kept {
        let (it, job, account) = (&truth.objects[object], &truth.cloud.jobs[index], &self.accounts[object]);
        may_act(it, truth.policy)?;
        if self.owners[index] != Some(object) || max_workers != Some(it.spec.max_workers()) {
            return Err(format!(
                "scaled a foreign job, or to bounds that are not the spec's: {}",
                job.id
            ));
        }
        let is_set_by_hand = job.bounds.max_num_workers == Some(super::cloud::HAND_SET_MAXIMUM);
        let mut earlier = truth.cloud.lineage(index).skip(1).map(|old| &truth.cloud.jobs[old]);
        let may_inherit = job.replaces.is_some()
            && (is_set_by_hand
                || (truth.cloud.has(Switch::LaunchBoundsWin) && earlier.any(|old| !old.bounds.is_empty())));
        if account.has_reason_to_scale || may_inherit {
            // A replacement inherits what was set in flight, and is given the spec's bounds again.
            self.accounts[object].has_reason_to_scale = true;
            Ok(())
        } else if is_set_by_hand && account.has_ever_lost_status {
            self.excuses.push(Excuse::BoundsSetBack);
            self.accounts[object].has_reason_to_scale = true;
            Ok(())
        } else {
            Err(format!("nobody asked for the scaling of {}", job.id))
        }
    }
}

/// What every launch, update and scaling needs.
fn may_act(object: &Object, policy: Policy) -> Kept {
    let spec = &object.spec;
    if object.read_only.is_some() || object.is_deleting || spec.is_stopped || spec.is_invalid || policy.forbids_all {
        return Err("nobody asked for an action on a spec that may not run".to_owned());
    }
    Ok(())
}

fn restart_limit(spec: &Spec) -> u32 {
    match spec.restarts {
        Restarts::Once => 1,
        Restarts::Unset if spec.is_streaming => 3,
        Restarts::Unset | Restarts::Never => 0,
    }
}

pub fn needs_recreate(latest: &Latest, job: &Job, spec: &Spec, policy: Policy) -> bool {
    Latest::may_have_moved(job, spec) || latest.cannot_be_updated(spec, policy)
}

fn may_recreate(latest: &Latest, job: &Job, spec: &Spec, policy: Policy) -> bool {
    let is_allowed = match spec.strategy {
        Strategy::Update => false,
        Strategy::UpdateOrRecreate => needs_recreate(latest, job, spec, policy),
        Strategy::Recreate => needs_recreate(latest, job, spec, policy) || latest.has_other_release(spec),
    };
    // Only a template can be tried without being launched.
    let would_be_refused = spec.code == REFUSED_CODE && spec.pipeline == Pipeline::Template;
    is_allowed && spec.is_streaming && !spec.is_invalid && !policy.forbids_all && !would_be_refused
}

fn grounds_for_update(truth: Truth, account: &Account, spec: &Spec) -> Result<Grounds, &'static str> {
    let latest = account.latest.as_ref().ok_or("there is no job")?;
    if !spec.is_streaming || spec.strategy == Strategy::Recreate || !latest.has_other_release(spec) {
        Err("the job runs this release, or is not to be updated")
    } else if latest.has_moved(&truth.cloud.jobs[latest.job], spec) || latest.cannot_be_updated(spec, truth.policy) {
        Err("an update cannot make this change")
    } else if account.failed_update.is_some() {
        Err("this release has failed before")
    } else {
        Ok(Grounds::Spec)
    }
}

/// The limit of the manual that explains a launch for which there are no grounds.
fn excuse(truth: Truth, account: &Account, object: &Object, purpose: Purpose) -> Option<Excuse> {
    let latest = account.latest.as_ref()?;
    let job = &truth.cloud.jobs[latest.job];
    if let Some(failed) = account
        .failed_update
        .map(|index| &truth.cloud.jobs[index])
        .filter(|_| account.has_lost_status)
    {
        if !failed.shows_labels() {
            return Some(Excuse::UnlabelledJobForgotten);
        } else if failed.is_forgotten {
            return Some(Excuse::HistoryExpired);
        }
    }
    if purpose != Purpose::Launch {
        return None;
    }
    let spec = &object.spec;
    let is_restart = job.state == JobState::Failed && restart_limit(spec) > 0 && account.failed_update.is_none();
    if latest.is_lost.is_some() {
        latest.is_lost
    } else if !spec.is_streaming
        && job.is_stopped_by_hand
        && account.has_lost_status
        && work(spec) != work(&latest.spec)
    {
        Some(Excuse::EndForgotten)
    } else if is_restart && account.has_lost_count && latest.ending.is_some_and(|ending| !ending.holds_change) {
        Some(Excuse::RestartCountForgotten)
    } else {
        None
    }
}
