//! A Kubernetes operator for Google Cloud Dataflow jobs, and the offline commands that share its rules.
//!
//! Only the entry point is exported. `docs/architecture.md` says how the modules fit together.

mod api;
mod cli;
mod controller;
mod cost;
mod dataflow;
mod emulator;
#[cfg(test)]
mod fuzz;
mod import;
mod journal;
mod lifecycle;
mod manifest;
mod panics;
mod render;
mod rules;
mod schedule;
mod settings;
mod text;
mod timetable;
mod wire;
mod yaml;

/// Runs the command line of this process.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
