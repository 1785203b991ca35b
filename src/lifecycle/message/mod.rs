//! Every sentence that the lifecycle says to a user.

mod active;
mod ends;
mod healthy;
mod launches;
mod others;
mod read_only;
mod requests;
mod rollouts;
mod spec;
mod words;

pub use active::*;
pub use ends::*;
pub use healthy::*;
pub use launches::*;
pub use others::*;
pub use read_only::*;
pub use requests::*;
pub use rollouts::*;
pub use spec::*;
