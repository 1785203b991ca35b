//! The entries of DataflowJobs in the journal.

use serde::{Deserialize, Serialize};

use super::object::Key;
use crate::journal::{self, Appended, Journal};
use crate::lifecycle::{Entry, JournalError, Record, SeenObject};

#[derive(Serialize, Deserialize)]
struct Body {
    /// The service that the record is about.
    dataflow: String,
    #[serde(flatten)]
    entry: Entry,
}

/// The entries about one Dataflow service.
#[derive(Clone, Copy)]
pub struct Entries<'a> {
    pub journal: &'a Journal,
    pub dataflow: &'a str,
}

fn in_journal(Key { namespace, name }: Key) -> journal::Key {
    journal::Key::Job { namespace, name }
}

fn for_lifecycle(error: journal::Error) -> JournalError {
    match error {
        journal::Error::Unreachable(error) => JournalError::Unreachable(error.message),
        journal::Error::Unreadable { name, cause } => JournalError::Unreadable { entry: name, cause },
    }
}

impl Entries<'_> {
    /// An entry that was written just as the emulator restarted keeps its number, and says nothing.
    pub async fn newest(self, key: &Key) -> Result<Option<(u64, Entry)>, JournalError> {
        let newest = self
            .journal
            .newest::<Body>(&in_journal(key.clone()))
            .await
            .map_err(for_lifecycle)?;
        Ok(newest.map(|journal::Entry { number, mut body, .. }| {
            if body.dataflow != self.dataflow {
                body.entry.record = Record::default();
            }
            (number, body.entry)
        }))
    }

    /// Each version of the object that the journal has seen.
    pub async fn objects(self, key: &Key) -> Result<Vec<SeenObject>, JournalError> {
        #[derive(Deserialize)]
        struct Outline {
            record: RecordOutline,
        }
        #[derive(Deserialize)]
        struct RecordOutline {
            object: Option<SeenObject>,
        }
        let all = self
            .journal
            .all::<Outline>(&in_journal(key.clone()))
            .await
            .map_err(for_lifecycle)?;
        let mut objects: Vec<_> = all.into_iter().filter_map(|entry| entry.body.record.object).collect();
        objects.dedup();
        Ok(objects)
    }

    /// Returns false if that entry exists already.
    pub async fn append(self, key: &Key, number: u64, entry: Entry) -> Result<bool, JournalError> {
        let body = Body {
            dataflow: self.dataflow.to_owned(),
            entry,
        };
        let appended = self.journal.append(&in_journal(key.clone()), number, &body).await;
        Ok(appended.map_err(for_lifecycle)? == Appended::Written)
    }
}
