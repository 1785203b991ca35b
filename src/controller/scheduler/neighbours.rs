//! What one object has to know of the others: who has a job, who is its heir, and who has a turn for a rollout.

use jiff::Timestamp;

use super::Scheduler;
use crate::controller::object::Key;
use crate::controller::plans::QueuePlace;

impl Scheduler {
    /// Reserves a job for an object that is about to take it, or names the object that has it.
    pub fn claim(&self, key: &Key, id: &str) -> Option<Key> {
        let mut entries = self.entries.lock();
        let other = entries
            .iter()
            .find(|(other, entry)| entry.has_job(id) && ***other != *key)
            .map(|(other, _)| Key::clone(other));
        if let (None, Some(entry)) = (&other, entries.get_mut(key)) {
            entry.add_job(id);
        }
        other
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

    /// Gives the object one of its namespace's turns, or else names the first of those that are ahead of it.
    pub fn take_rollout_turn(&self, key: &Key, limit: usize, waiting_since: Timestamp) -> Vec<String> {
        let mut entries = self.entries.lock();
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
        if let Some(entry) = entries.get_mut(key) {
            entry.place = Some(QueuePlace::HasTurn);
        }
        Vec::new()
    }
}
