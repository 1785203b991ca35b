//! A schedule's entries in the journal: comparing its status with the newest, and writing the next.

use std::sync::Arc;

use jiff::Timestamp;

use crate::api::{RecordSource, ScheduleStatus};
use crate::controller::Context;
use crate::controller::claim::{Claimed, Role};
use crate::controller::object::Key;
use crate::journal::{self, Appended, Journal};
use crate::schedule::{self, Inputs, JournalIds, Memory, Past};

/// The newest entry, as this task last read or wrote it. While the status is its copy, the journal is not read.
pub struct Compared {
    claimed: Arc<Claimed>,
    uid: String,
    source: RecordSource,
}

/// The right to write a schedule's next entry.
pub struct Writer<'a> {
    journal: &'a Journal,
    key: journal::Key,
    claimed: Arc<Claimed>,
    /// Whether the status to decide from is a copy of the newest entry.
    is_copy: bool,
    next_number: u64,
}

pub struct Recovered<'a> {
    pub status: ScheduleStatus,
    pub past: Past,
    pub writer: Writer<'a>,
}

fn ids(claimed: &Claimed) -> JournalIds<'_> {
    JournalIds {
        journal: &claimed.journal,
        dataflow: &claimed.dataflow,
        earlier: &claimed.earlier_journals,
    }
}

fn journal_key(key: &Key) -> journal::Key {
    journal::Key::Schedule {
        namespace: key.namespace.clone(),
        name: key.name.clone(),
    }
}

fn source_of(status: &ScheduleStatus) -> Option<&RecordSource> {
    status.record.as_ref().map(|record| &record.source)
}

pub async fn recover<'a>(
    journal: &'a Journal,
    claimed: Arc<Claimed>,
    key: &Key,
    inputs: &Inputs<'_>,
    stored: &ScheduleStatus,
    compared: Option<&Compared>,
) -> Result<Recovered<'a>, journal::Error> {
    let key = journal_key(key);
    let known = compared.filter(|known| {
        known.claimed == claimed && known.uid == inputs.uid && source_of(stored) == Some(&known.source)
    });
    let (status, past, newest_number) = match known {
        Some(known) => (stored.clone(), Past::AsStored, known.source.entry),
        None => {
            let newest = journal.newest::<Memory>(&key).await?;
            let newest = newest.as_ref().map(|entry| (entry.number, &entry.body));
            let (status, past) = schedule::recover(inputs, stored, newest, ids(&claimed), Timestamp::now());
            (status, past, newest.map_or(0, |(number, _)| number))
        }
    };
    let own_source = source_of(&status).filter(|source| source.journal == claimed.journal);
    let own_number = own_source.map(|source| source.entry);
    let writer = Writer {
        journal,
        key,
        claimed,
        // An entry names its object's UID, and may say that the object was deleted.
        is_copy: past == Past::AsStored && own_number == Some(newest_number),
        // The number of a lost entry is not used again, or an old status could pass for a copy of the new entry.
        next_number: newest_number.max(own_number.unwrap_or_default()).saturating_add(1),
    };
    Ok(Recovered { status, past, writer })
}

impl Writer<'_> {
    /// Whether `new` has to be in the journal before it is stored or acted on.
    pub fn is_news(&self, old: &ScheduleStatus, new: &ScheduleStatus) -> bool {
        !self.is_copy || schedule::is_news(old, new)
    }

    /// Makes `status` the copy of the entry, if that is written.
    pub async fn append(&self, status: &mut ScheduleStatus) -> Result<Appended, journal::Error> {
        let memory = Memory::of(status, ids(&self.claimed));
        let appended = self.journal.append(&self.key, self.next_number, &memory).await?;
        if let (Appended::Written, Some(record)) = (appended, &mut status.record) {
            record.source = memory.source(self.next_number);
        }
        Ok(appended)
    }

    /// `status` is a copy of the newest entry.
    pub fn compared(self, uid: &str, status: &ScheduleStatus) -> Option<Compared> {
        Some(Compared {
            claimed: self.claimed,
            uid: uid.to_owned(),
            source: source_of(status)?.clone(),
        })
    }
}

/// A schedule has no finalizer, so this is tried once. Without the entry, one that is made again runs the times in
/// between that are within its startingDeadline, as after a restore.
pub async fn note_deletion(context: &Context, key: &Key) -> Result<(), journal::Error> {
    let (Some(journal), Role::Acts(_)) = (&context.journal, context.claim.role().await) else {
        return Ok(());
    };
    let key = journal_key(key);
    let Some(mut newest) = journal.newest::<Memory>(&key).await? else {
        return Ok(());
    };
    if !newest.body.deleted && context.claim.may_act() {
        newest.body.deleted = true;
        // A rival that has written since knows more.
        let _ = journal.append(&key, newest.number + 1, &newest.body).await?;
    }
    Ok(())
}
