//! A person's request: an annotation whose value is the time of asking.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How the last request was answered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RequestAnswer {
    /// The annotation's value.
    pub requested_at: String,
    /// Accepted lasts until a job has been launched for it.
    pub result: RequestResult,
    /// What was done, or why not.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RequestResult {
    Accepted,
    CarriedOut,
    Refused,
    Failed,
}

/// The time of a request, as exactly as a job's label holds it.
pub fn request_time(text: &str) -> Option<Timestamp> {
    Timestamp::from_millisecond(text.parse::<Timestamp>().ok()?.as_millisecond()).ok()
}

/// A request for a rerun: the time of asking, and then the word `recreate` if the job may lose its state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rerun {
    pub time: Timestamp,
    pub recreates: bool,
}

impl Rerun {
    pub fn parse(text: &str) -> Option<Self> {
        let before_word = text.strip_suffix(" recreate");
        Some(Self {
            time: request_time(before_word.unwrap_or(text))?,
            recreates: before_word.is_some(),
        })
    }
}
