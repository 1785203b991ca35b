//! What a person asks of a schedule. A request is answered when it is first seen, and is never kept for later.

use jiff::Timestamp;

use super::ledger::Ledger;
use crate::api::*;
use crate::lifecycle::{MOST_AGE, MOST_AHEAD, later};

pub(super) fn objection(ledger: &Ledger, requested_at: Timestamp) -> Option<&'static str> {
    if ledger.is_restored {
        Some("The status was lost or restored, so this may have been carried out already. Ask again.")
    } else if requested_at < ledger.inputs.created || later(requested_at, MOST_AGE) < ledger.now {
        Some("The request is older than the schedule, or than an hour. Ask again.")
    } else if requested_at > later(ledger.now, MOST_AHEAD) {
        Some("The request is dated in the future. Check your clock.")
    } else {
        ledger.inputs.obstacle()
    }
}

/// Notes a request's time, and says whether it is later than all that were answered before. One that is dated in the
/// future stands in the way of no other.
pub(super) fn is_new(latest: &mut Option<Timestamp>, time: Timestamp, now: Timestamp) -> bool {
    let is_new = latest.is_none_or(|latest| time > latest || (time < latest && latest > now));
    if time <= later(now, MOST_AHEAD) {
        *latest = Some(time).max(*latest);
    }
    is_new
}

pub(super) fn answer_trigger(ledger: &mut Ledger) {
    let last = ledger
        .status
        .trigger
        .as_ref()
        .map(|answer| answer.requested_at.as_str());
    let Some(text) = ledger.inputs.trigger.as_deref().filter(|text| Some(*text) != last) else {
        return;
    };
    let whole_second = |text: &str| Timestamp::from_second(request_time(text)?.as_second()).ok();
    let accepted = match whole_second(text) {
        None => Err("The annotation is not an RFC 3339 time."),
        Some(time)
            if !is_new(&mut ledger.record.latest_trigger, time, ledger.now)
                || last
                    .and_then(whole_second)
                    .is_some_and(|last| time <= last && last <= ledger.now) =>
        {
            Err("The request is no later than the last one.")
        }
        Some(time) => objection(ledger, time).map_or(Ok(time), Err),
    };
    let (result, message) = match accepted {
        Ok(time) => {
            let name = triggered_run_name(&ledger.inputs.subject.name, time);
            ledger.start(name.clone(), time, RunOrigin::Trigger);
            (RequestResult::CarriedOut, format!("The run is {name}."))
        }
        Err(objection) => {
            ledger.announce(true, "TriggerRefused", objection.to_owned());
            (RequestResult::Refused, objection.to_owned())
        }
    };
    ledger.status.trigger = Some(RequestAnswer {
        requested_at: text.to_owned(),
        result,
        message,
    });
}
