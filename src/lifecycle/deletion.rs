//! Guards against deleting objects by accident. They apply to a live job that no `deletionPolicy` speaks for.

use std::time::Duration;

use super::facts::{Blocked, ObserveContext};
use super::hold::Hold;
use super::record::{DeletionCheck, Draft, Event, Record};
use super::timing::later;

/// Deletions in one namespace that are this close together count as one accident.
pub const DELETION_WINDOW: Duration = Duration::from_mins(5);

/// Why a deletion may not stop the job now, if it may not.
pub fn guard(context: ObserveContext, draft: &mut Draft) -> Result<Option<Hold>, Blocked> {
    let (inputs, deletion) = (context.inputs, &context.inputs.deletion);
    let is_spoken_for = deletion.is_stop_confirmed || inputs.has_deletion_policy() || inputs.is_stopped();
    match draft.deletion_check() {
        _ if !inputs.is_deleting || is_spoken_for => return Ok(None),
        Some(DeletionCheck::Passed) => return Ok(None),
        // A job that has failed may be due for a restart.
        Some(DeletionCheck::Held) if draft.is_live() || has_failed(draft) => return Ok(Some(Hold::DeletionHeld)),
        _ if !draft.is_live() => return Ok(None),
        Some(DeletionCheck::Held) | None => {}
    }
    let recent = context.facts.recent_deletions()?;
    let stops_at = later(recent.first_seen, deletion.grace);
    let (check, hold) = if deletion.is_of_namespace || recent.count > deletion.most {
        (DeletionCheck::Held, Some(Hold::DeletionHeld))
    } else if context.now < stops_at {
        return Ok(Some(Hold::DeletionPending));
    } else {
        (DeletionCheck::Passed, None)
    };
    draft.apply(Event::DeletionChecked(check));
    Ok(hold)
}

fn has_failed(record: &Record) -> bool {
    use super::record::End::{Failed, OverQuota};
    record
        .job()
        .is_some_and(|job| !job.is_active() && matches!(job.end(), Failed | OverQuota))
}
