//! What to do next about one DataflowJob. Nothing here does I/O or reads a clock.
//!
//! A pass brings the record up to date (`observe`, `intent`, `look`), picks a step (`choose`), and turns it into an
//! action (`commit`). When it needs a fact that it lacks, it returns the question, and the caller asks again with the
//! answer. So the controller, the simulation and `plan` run the same code, and a pass costs only the calls it needs.

mod choose;
mod commit;
mod desired;
mod facts;
mod fingerprint;
mod forecast;
mod intent;
mod labels;
mod look;
mod observe;
mod outcome;
mod status;
mod stop;
#[cfg(test)]
mod tests;

use std::time::Duration;

use choose::{Cause, Step};
pub use desired::{Desired, Hold, Timing, Wanted};
pub use facts::{Answer, Budget, Facts, Launcher, Phase, Query};
pub use forecast::{Effect, Forecast, Side, forecast};
use jiff::Timestamp;
pub use labels::owner_label;
pub use outcome::{Outcome, after};
pub use status::{Report, condition, ready, status};

use crate::api::{Place, Reason, Record, Run, StopMode};
use crate::render::Launch;
use crate::wire::{Bounds, CallError, ErrorKind, Job};

/// The reason and message of the `Ready` condition.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub reason: Reason,
    pub message: String,
}

impl Verdict {
    fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self {
            reason,
            message: message.into(),
        }
    }

    fn of_error(doing: &str, error: &CallError) -> Self {
        let (reason, next) = match error.kind {
            ErrorKind::Denied => (Reason::PermissionDenied, "Check the operator's credentials and roles"),
            _ => (Reason::DataflowUnreachable, "No job is taken for gone"),
        };
        Self::new(
            reason,
            format!(
                "Cannot {doing}: {}. {next}; the operator keeps trying.",
                error.message.trim_end_matches('.')
            ),
        )
    }
}

/// Which of a record's two jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Job,
    Candidate,
}

/// It may be carried out only after the decision's record has been stored by compare-and-swap.
#[derive(Clone, Debug)]
pub enum Action {
    Start(Launch),
    Scale {
        place: Place,
        id: String,
        bounds: Bounds,
        /// Whether the job's bounds were in doubt already, as they stay if this call is refused.
        was_in_doubt: bool,
    },
    Stop {
        place: Place,
        id: String,
        mode: StopMode,
    },
    RemoveLauncher(String),
    /// Remove the finalizer.
    Release,
}

#[derive(Clone, Debug)]
pub struct Decision {
    pub record: Record,
    pub verdict: Verdict,
    pub action: Option<Action>,
    /// When to decide again, if neither the object nor a job's state changes before.
    pub wake: Option<Timestamp>,
    /// Jobs that have left the record, for the history.
    pub retired: Vec<Run>,
    /// Launchers that nobody needs any more.
    pub litter: Vec<String>,
    /// For the annotation that outlives status.
    pub places: Vec<Place>,
}

pub fn decide(desired: &Desired, record: &Record, facts: &Facts, now: Timestamp) -> Result<Decision, Query> {
    let mut pass = Pass::new(desired, record.clone(), facts, now);
    match pass.run() {
        Ok((verdict, action)) => Ok(pass.finish(verdict, action)),
        Err(Halt::Failed(error)) => Ok(pass.finish(Verdict::of_error("check on the job", &error), None)),
        Err(Halt::Ask(query)) => Err(query),
    }
}

/// Why a pass cannot go on.
enum Halt {
    Ask(Query),
    Failed(CallError),
}

#[derive(Clone)]
struct Pass<'a> {
    desired: &'a Desired,
    facts: &'a Facts,
    now: Timestamp,
    record: Record,
    retired: Vec<Run>,
    /// Set before an action: the shared poll is not trusted, and unrecorded jobs are looked for.
    is_thorough: bool,
    /// Active namesakes that are not ours, or not known to be.
    strangers: Vec<(Place, &'a Job)>,
}

impl<'a> Pass<'a> {
    fn new(desired: &'a Desired, record: Record, facts: &'a Facts, now: Timestamp) -> Self {
        Self {
            desired,
            facts,
            now,
            record,
            retired: Vec::new(),
            is_thorough: false,
            strangers: Vec::new(),
        }
    }

    fn run(&mut self) -> Result<(Verdict, Option<Action>), Halt> {
        if self.desired.is_orphaning() {
            return self.commit(Step::Release);
        }
        if let Some(hold) = self.desired.hold {
            return self.run_held(hold);
        }
        self.observe()?;
        if !matches!(self.choose(), Step::Stay(..)) {
            self.is_thorough = true;
            self.observe()?;
        }
        self.commit(self.choose())
    }

    fn run_held(&mut self, hold: Hold) -> Result<(Verdict, Option<Action>), Halt> {
        self.is_thorough = self.desired.is_deleting;
        match hold {
            Hold::Offline => {}
            Hold::DryRun if !self.desired.is_deleting => self.atomically(Self::refresh_runs)?,
            Hold::DryRun | Hold::Paused => self.observe()?,
        }
        self.commit_held(hold, self.choose())
    }

    /// Keeps what `work` learns only if it gets to the end, so that no half-drawn conclusion is stored.
    fn atomically(&mut self, work: impl FnOnce(&mut Self) -> Result<(), Halt>) -> Result<(), Halt> {
        let mut trial = self.clone();
        work(&mut trial)?;
        *self = trial;
        Ok(())
    }

    fn finish(self, verdict: Verdict, action: Option<Action>) -> Decision {
        let (wake, litter, places) = (self.next_wake(&verdict), self.litter(), self.places_to_remember());
        Decision {
            record: self.record,
            verdict,
            action,
            wake,
            retired: self.retired,
            litter,
            places,
        }
    }

    /// Changes of a Dataflow job's state come from the shared poll. Everything else needs a timer.
    fn next_wake(&self, verdict: &Verdict) -> Option<Timestamp> {
        use Reason::*;
        if self.desired.hold == Some(Hold::Offline) {
            return None;
        }
        let (record, poll) = (&self.record, self.desired.timing.poll);
        let is_unsettled = |run: &Run| run.is_direct() || (run.stop.is_some() && !run.state.is_stopping());
        let soon = match verdict.reason {
            _ if record.intent.is_some() || self.undetermined().is_some() || record.active_runs().any(is_unsettled) => {
                Some(poll)
            }
            NameConflict | NothingToAdopt | WaitingForParameters => Some(poll * 3),
            WaitingForPreviousRun | Stopping | DeletionBlocked if !self.strangers.is_empty() || !record.is_live() => {
                Some(poll)
            }
            _ => None,
        };
        let deadlines = [
            record.setback.as_ref().and_then(|setback| setback.retry_at),
            record
                .job
                .as_ref()
                .and_then(|job| self.restart_time(job))
                .filter(|_| verdict.reason == RestartPending),
        ];
        let drains = record.active_runs().filter_map(|run| self.drain_deadline(run));
        let ahead = deadlines
            .into_iter()
            .flatten()
            .chain(drains)
            .filter(|time| *time > self.now);
        ahead.chain(soon.map(|wait| later(self.now, wait))).min()
    }
}

fn later(time: Timestamp, wait: Duration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}

impl Role {
    fn of(self, record: &mut Record) -> &mut Option<Run> {
        match self {
            Self::Job => &mut record.job,
            Self::Candidate => &mut record.candidate,
        }
    }
}
