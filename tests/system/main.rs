//! The built binary, against real tools: a Kubernetes API server, kubectl, Helm, promtool, gcloud, Apache Beam and OpenTofu.
//! `make test` and `make conformance` install them.
#![allow(clippy::unwrap_used, clippy::panic)]

mod alerts;
mod causes;
mod certify;
mod chart;
mod cluster_commands;
mod commands;
mod conformance;
mod crashes;
mod credentials;
mod doctor;
mod dry_run;
mod faults;
mod guards;
mod harness;
mod health;
mod import;
mod import_files;
mod layout;
mod lifecycle;
mod manual;
mod monitoring;
mod moves;
mod ownership;
mod plan;
mod programs;
mod release;
mod requests;
mod rollouts;
mod schedules;
mod secrets;
mod status;
mod stress;
mod teams;
mod upgrade;
