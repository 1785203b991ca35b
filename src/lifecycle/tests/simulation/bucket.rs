//! The simulated journal.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::lifecycle::{Claim, Entry, Record};

pub const DATAFLOW: &str = "google";

#[derive(Default)]
pub struct Bucket {
    /// By `namespace/name`.
    pub entries: BTreeMap<String, Vec<Entry>>,
    /// The time of the last take-over.
    pub claimed_at: Timestamp,
    pub is_down: bool,
    pub refuses_writes: bool,
    pub calls: usize,
}

impl Bucket {
    pub fn claim(&self) -> Claim {
        Claim {
            journal: "journal".to_owned(),
            dataflow: DATAFLOW.to_owned(),
            since: self.claimed_at,
            earlier_journals: Vec::new(),
        }
    }

    pub fn entries_of(&self, object: &str) -> &[Entry] {
        self.entries.get(object).map_or(&[], Vec::as_slice)
    }

    pub fn newest(&self, object: &str) -> Option<(u64, Entry)> {
        let entries = self.entries_of(object);
        Some((entries.len() as u64, entries.last()?.clone()))
    }

    pub fn record_of(&self, object: &str) -> Option<&Record> {
        self.entries_of(object).last().map(|entry| &entry.record)
    }
}
