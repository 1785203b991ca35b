//! What only the real service can settle. Each switch makes the emulator behave the other way than is assumed.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Switch {
    /// Lists miss a new job for 150 steps
    SlowLists,
    /// A list by name leaves out the jobs that have ended
    NameOmitsEnded,
    /// A launch under the name of an active job starts a second one
    DuplicateNames,
    /// A job shows its labels only after it has run for a while
    LateLabels,
    /// A job whose launcher failed shows its labels, and one that was cancelled in the queue shows a type
    LabelledFailures,
    /// A stop that is sent before the job runs is accepted, and has no effect
    DroppedStops,
    /// A full job quota is a 400 in words that nobody has seen
    OtherQuotaWords,
    /// A replaced job and its replacement do not name each other
    NoSuccessorIds,
    /// A replacement keeps the labels of the job that it replaces
    InheritedLabels,
    /// A bound that is masked but absent returns to Dataflow's default, and not to its value at launch
    MaskResetsToDefault,
    /// A replacement inherits no bounds, and a job shows only those that were set in flight
    LaunchBoundsWin,
    /// Without Streaming Engine, bounds are accepted in flight and have no effect
    SilentScaling,
    /// A draining job that is replaced ends DRAINED
    DrainedWhenReplaced,
    /// A template's maximum run time has no effect
    MaxRuntimeIgnored,
}
