//! What to do next about one DataflowJob. Nothing here does I/O or reads a clock.
//!
//! ```text
//! record + facts ──observe──▶ record ──classify──▶ State ─┐
//! spec + the job's fingerprints ─────────────────▶ Change ─┼─next_step──▶ Step ──prepare──▶ record to store, Action
//! findings, last failure, strategy, restarts ─▶ permission ┘                    ──finish──▶ record
//! ```
//!
//! `decide` follows those arrows. When it needs a fact that it lacks, it returns the question, and `reconcile` asks
//! again with the answer. So the controller, the simulation and `plan` run the same code, and a reconcile costs only
//! the calls that it needs.

mod actions;
mod change;
mod conditions;
mod decide;
mod defaults;
mod facts;
mod fingerprint;
mod forecast;
mod handover;
mod health;
mod inputs;
mod labels;
mod last_failure;
mod message;
mod next_step;
mod observe;
mod parallel;
mod permission;
mod reconcile;
mod request;
mod restart;
mod rollback;
mod state;
mod status;
mod step;
mod stopping;
#[cfg(test)]
mod tests;
mod turns;
mod wake;

pub use actions::{Action, Outcome};
pub use conditions::{condition, ready, unreadable_record};
pub use decide::Decision;
pub use defaults::with_remembered_defaults;
pub use facts::{Answer, LONGEST_CHAIN, Launcher, Peer, Phase, Query, RateLimit};
pub use fingerprint::{part_to_keep, with_kept_part};
pub use forecast::{Effect, Forecast, Side, forecast};
pub use handover::may_move;
pub use health::{current, judge, look_back};
pub use inputs::{Handover, Inputs, ReadOnly, Timing, later};
pub use labels::{owner_label, owner_of};
pub use message::bad_end;
pub use observe::is_monitored;
pub use reconcile::{Environment, Write, reconcile};
pub use request::{MOST_AGE, MOST_AHEAD};
pub use rollback::{is_on_trial, last_good_to_run, with_last_good};
pub use state::has_launched;
pub use status::{Report, findings_that_fit, status};
