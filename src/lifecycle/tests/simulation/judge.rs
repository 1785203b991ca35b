//! Whether anybody asked for what the operator does. It goes by the manual, and shares no code with the lifecycle.

use super::account::{Account, Ending, Excuse, Grounds, Latest, why_lost};
use super::cloud::Cloud;
use super::grounds::*;
use super::object::Object;
use super::rollouts;
use super::spec::{Adoption, Policy, Strategy};
use crate::api::Purpose;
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
            rollouts::follow(account, cloud, object);
            for (job, excuse) in rollouts::lost_jobs(account, truth, object) {
                self.excuses.push(excuse);
                self.abandoned.push(job);
            }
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
                .extend(others.into_iter().filter(|_| job.launch.purpose == Purpose::Launch));
        } else if job.replaces.is_none()
            && self
                .active_jobs(truth.cloud, source.object)
                .filter(|&other| truth.cloud.jobs[other].launch.purpose != Purpose::Check)
                .count()
                > usize::from(job.launch.purpose == Purpose::Parallel)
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
                let Account { latest, beside, .. } = &mut self.accounts[owner];
                if let Some(latest) = latest
                    .iter_mut()
                    .chain(beside.as_mut().map(|beside| &mut beside.new))
                    .find(|latest| latest.job == index)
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
        let namesake = job
            .launch
            .source
            .filter(|_| job.launch.labels["dfo-owner"] == truth.objects[object].name);
        if let Some(source) = namesake.filter(|_| !job.is_active() && self.accounts[object].latest.is_none()) {
            // An object that is created again takes the last batch run of its name as its own.
            let ending = Ending {
                is_edited_since: true,
                holds_change: false,
                is_over: true,
            };
            self.accounts[object].latest = Some(Latest {
                ending: Some(ending),
                ..Latest::new(index, source.spec, source.network)
            });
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
        // As with a launch, an object that has lost a job can take another in its place.
        let lost = self.accounts[object].latest.as_ref().filter(|old| old.job != index);
        if let Some(Latest {
            job,
            is_lost: Some(excuse),
            ..
        }) = lost.cloned()
            && jobs[job].is_active()
            && self.owners[job] == Some(object)
        {
            self.excuses.push(excuse);
            self.abandoned.push(job);
        }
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
        let grounds = account.wishes(it.spec).map(|spec| match purpose {
            Purpose::Launch => grounds_for_launch(truth, account, &spec),
            Purpose::Parallel => rollouts::grounds_for_parallel(truth, account, &spec),
            Purpose::Update | Purpose::Check => grounds_for_update(truth, account, &spec),
        });
        let grounds = grounds.reduce(|first, second| second.or(first)).unwrap();
        let grounds = grounds.or_else(|why| excuse(truth, account, it, purpose).map(Grounds::Excused).ok_or(why));
        if let Some(rollback) = account.rollback.filter(|_| it.written.is_none()) {
            if account.requests.is_empty() {
                self.excuses.push(rollouts::excuse_for_another_try(account, rollback)?);
            }
            self.accounts[object].rollback = None;
        }
        let is_requested = !self.accounts[object].requests.is_empty();
        if purpose.is_fresh() && (is_requested || matches!(it.spec.strategy, Strategy::Recreate | Strategy::Parallel)) {
            // Whatever comes of this launch, the release is no longer one that failed only as an update.
            self.accounts[object].failed_update = None;
        }
        if is_requested {
            // A person's request starts the count afresh, even if only its graph check comes of it.
            self.accounts[object].restarts = 0;
        }
        let launches = &mut self.accounts[object].launches;
        launches.push(grounds.map_err(|why| format!("nobody asked for this {purpose:?}: {why}"))?);
        Ok(launches.len() - 1)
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
        let account = &mut self.accounts[object];
        // One of the two may have died between the operator's last read and this call.
        let is_in_rollout = account.beside.is_some() || account.rollout_ended_at == Some(truth.cloud.now);
        if is_in_rollout && !(it.is_deleting || spec.is_stopped || !job.is_active() || job.state.is_stopping()) {
            rollouts::check_stop(account, truth.cloud, spec, index)?;
        }
        if let Some(beside) = account.beside.as_mut().filter(|beside| beside.new.job == index) {
            beside.new.was_asked_to_stop = true;
        }
        let mut wishes = self.accounts[object].wishes(*spec);
        let latest = self.accounts[object]
            .latest
            .as_mut()
            .filter(|latest| latest.job == index);
        let is_recreate = latest
            .as_ref()
            .is_some_and(|latest| wishes.any(|spec| may_recreate(latest, job, &spec, truth.policy)));
        let is_too_late = !job.is_active() || job.state.is_stopping();
        if !(it.is_deleting || spec.is_stopped || is_recreate || is_too_late || is_in_rollout) {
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
