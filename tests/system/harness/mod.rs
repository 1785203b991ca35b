mod bucket;
mod cluster;
mod emulator;
pub mod kubelet;
mod process;
mod restore;
mod stage;
mod tokens;

pub use cluster::*;
pub use emulator::*;
pub use process::*;
pub use stage::*;
pub use tokens::*;
