//! What one object has to know of the others: who has a job, who is its heir, and who has a turn for a rollout.

use jiff::Timestamp;

use super::Scheduler;
use crate::api::JobAddress;
use crate::controller::object::Key;
use crate::controller::plans::{QueuePlace, name_hash};
use crate::lifecycle::Reservation;

impl Scheduler {
    /// The other object that has this job.
    pub fn other_owner(&self, key: &Key, id: &str) -> Option<Key> {
        let entries = self.entries.lock();
        let other = entries
            .iter()
            .find(|(other, entry)| entry.has_job(id) && ***other != *key);
        other.map(|(other, _)| Key::clone(other))
    }

    pub fn is_name_kept(&self, key: &Key, address: &JobAddress) -> bool {
        let name = Some(name_hash(address));
        self.entries
            .lock()
            .iter()
            .any(|(other, entry)| entry.kept_name == name && **other != *key)
    }

    /// Returns whether the object has it now. Reconciles share one thread, so nothing comes between look and change.
    pub fn reserve(&self, key: &Key, reservation: &Reservation) -> bool {
        let is_free = match reservation {
            Reservation::Job(id) => self.other_owner(key, id).is_none(),
            Reservation::Turn { limit, waiting_since } => self.ahead_in_queue(key, *limit, *waiting_since).is_empty(),
        };
        match (self.entries.lock().get_mut(key).filter(|_| is_free), reservation) {
            (Some(entry), Reservation::Job(id)) => entry.add_job(id),
            (Some(entry), Reservation::Turn { .. }) => entry.place = Some(QueuePlace::HasTurn),
            (None, _) => {}
        }
        is_free
    }

    /// The objects of its namespace whose `adoption.from` names this one.
    pub fn heirs(&self, key: &Key) -> Vec<String> {
        let heirs = self.heirs.lock();
        heirs
            .get(key)
            .into_iter()
            .flatten()
            .map(|heir| heir.to_string())
            .collect()
    }

    pub(super) fn forget_heir(&self, heir: &Key) {
        self.heirs.lock().retain(|_, heirs| {
            heirs.remove(heir);
            !heirs.is_empty()
        });
    }

    /// Whether the watch has shown that the object is being deleted, and all that happened in its namespace before.
    pub fn has_watched_deletion(&self, key: &Key) -> bool {
        let is_being_listed = self
            .open_lists
            .lock()
            .iter()
            .any(|scope| scope.as_ref().is_none_or(|namespace| *namespace == key.namespace));
        !is_being_listed && self.entries.lock().get(key).is_some_and(|entry| entry.is_deleting)
    }

    /// The first of the objects that keep this one from a turn for its rollout. Empty if one is free.
    pub fn ahead_in_queue(&self, key: &Key, limit: usize, waiting_since: Timestamp) -> Vec<String> {
        let entries = self.entries.lock();
        let own = (QueuePlace::WaitsSince(waiting_since), &key.name);
        let neighbours = entries
            .iter()
            .filter(|(other, _)| other.namespace == key.namespace && other.name != key.name);
        let mut ahead: Vec<_> = neighbours
            .filter_map(|(other, entry)| Some((entry.place?, &other.name)))
            .filter(|other| *other < own)
            .collect();
        if ahead.len() >= limit {
            ahead.sort();
            return ahead.into_iter().take(limit).map(|(_, name)| name.clone()).collect();
        }
        Vec::new()
    }
}
