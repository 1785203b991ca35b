//! Dataflow's JSON: requests, jobs, errors and template metadata. Replies may lack any field.

mod error;
mod job;
mod metadata;

pub use error::{CallError, ErrorKind};
pub use job::{Bounds, Job, JobList, LaunchReply, MessageList};
pub use metadata::{ParameterMetadata, TemplateMetadata};

use serde::Serialize;
use serde_json::Value;

use crate::api::Place;
use crate::text::url_part;

pub const GOOGLE_ENDPOINT: &str = "https://dataflow.googleapis.com";

/// A template launch.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Request {
    pub method: &'static str,
    pub url: String,
    pub body: Value,
}

/// The URL under which a project's jobs in one region are reached.
pub fn base_url(endpoint: &str, place: &Place) -> String {
    let (project, region) = (url_part(&place.project), url_part(&place.region));
    format!(
        "{}/v1b3/projects/{project}/locations/{region}",
        endpoint.trim_end_matches('/')
    )
}

pub fn console_url(place: &Place, id: &str) -> String {
    let (project, region, id) = (url_part(&place.project), url_part(&place.region), url_part(id));
    format!("https://console.cloud.google.com/dataflow/jobs/{region}/{id}?project={project}")
}
