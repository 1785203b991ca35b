//! What Google's error replies mean.

use std::time::Duration;

use serde_json::Value;

use crate::text::regex;

/// A call that did not succeed. It says nothing about the state of any job.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    pub kind: ErrorKind,
    pub message: String,
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// No answer, or one that leaves open whether the call took effect.
    Doubt,
    /// No token could be had in time, so nothing was sent.
    NotSent,
    /// No credentials, or too few rights.
    Denied,
    NotFound,
    RateLimited,
    /// The project or organization runs as many jobs as it may.
    JobQuota,
    /// An active job has the name. It may be the one that an earlier try of this call started.
    NameTaken,
    /// No job of that name is running, so there is none to replace.
    NothingToUpdate,
    /// The job cannot be stopped until it has started.
    NotReady,
    JobEnded,
    /// Only a streaming job can be drained.
    NotStreaming,
    /// The request is wrong, and had no effect.
    Rejected,
}

enum Sign {
    /// In the reply, whatever its HTTP status.
    Words(&'static str),
    /// In a reply with this HTTP status.
    CodeAndWords(u16, &'static str),
    Codes(&'static [u16]),
}

/// The first row that fits a reply gives its kind. Any other 4xx is `Rejected`, and anything else is `Doubt`.
#[rustfmt::skip]
const KINDS: &[(Sign, ErrorKind)] = &[
    // apache/beam#34381 has the words, but not the status.
    (Sign::Words("jobs-per-project"), ErrorKind::JobQuota),
    // The example in the documentation of google.api.ErrorReason.
    (Sign::Words("jobs-per-organization"), ErrorKind::JobQuota),
    // Recorded by kmoneil/gcp.zig, for a cancel of a pending job. A drain is taken to be refused alike.
    (Sign::CodeAndWords(400, "not yet ready"), ErrorKind::NotReady),
    // Recorded by kmoneil/gcp.zig, for a cancel and a drain after each kind of end.
    (Sign::CodeAndWords(400, "Job has terminated"), ErrorKind::JobEnded),
    // Recorded by kmoneil/gcp.zig, for a drain of a batch job.
    (Sign::CodeAndWords(400, "not a streaming workflow"), ErrorKind::NotStreaming),
    // Terraform's Google provider retries a 404 with these words.
    (Sign::Words("RUNNING OR DRAINING"), ErrorKind::NothingToUpdate),
    // apache/beam#29441 for Flex Templates, and apache/beam#21121 for programs.
    (Sign::Codes(&[409]), ErrorKind::NameTaken),
    // The rest follow google.rpc.Code.
    (Sign::CodeAndWords(400, "RESOURCE_EXHAUSTED"), ErrorKind::RateLimited),
    (Sign::CodeAndWords(403, "RESOURCE_EXHAUSTED"), ErrorKind::RateLimited),
    (Sign::Codes(&[429]), ErrorKind::RateLimited),
    (Sign::Codes(&[401, 403]), ErrorKind::Denied),
    (Sign::Codes(&[404]), ErrorKind::NotFound),
    (Sign::Codes(&[408, 499]), ErrorKind::Doubt),
];

impl Sign {
    fn fits(&self, code: u16, text: &str) -> bool {
        match self {
            Self::Words(words) => text.contains(words),
            Self::CodeAndWords(wanted, words) => code == *wanted && text.contains(words),
            Self::Codes(codes) => codes.contains(&code),
        }
    }
}

impl CallError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            retry_after: None,
        }
    }

    pub fn from_reply(code: u16, body: &str) -> Self {
        let reply: Value = serde_json::from_str(body).unwrap_or_default();
        let error = &reply["error"];
        let text = error["message"].as_str().unwrap_or("no explanation");
        // The prefix differs on every call, and would make each repeat of an error look new.
        let mut message = format!("HTTP {code}: {}", regex!(r"\([0-9a-f]{1,16}\): ").replace_all(text, ""));
        let mut signs = format!("{} {text}", error["status"]);
        for detail in error["details"].as_array().into_iter().flatten() {
            signs += detail["metadata"]["quota_limit"].as_str().unwrap_or_default();
            for violation in detail["parameterViolations"].as_array().into_iter().flatten() {
                let part = |key: &str| violation[key].as_str().unwrap_or_default();
                message += &format!(" [{}: {}]", part("parameter"), part("description"));
            }
        }
        let otherwise = if (400..500).contains(&code) {
            ErrorKind::Rejected
        } else {
            ErrorKind::Doubt
        };
        let row = KINDS.iter().find(|(sign, _)| sign.fits(code, &signs));
        Self::new(row.map_or(otherwise, |(_, kind)| *kind), message)
    }

    pub fn is_transient(&self) -> bool {
        matches!(
            self.kind,
            ErrorKind::Doubt | ErrorKind::NotSent | ErrorKind::RateLimited | ErrorKind::JobQuota
        )
    }

    /// Whether Dataflow does not know what was asked for, or no longer does.
    pub fn is_unknown_id(&self) -> bool {
        matches!(self.kind, ErrorKind::NotFound | ErrorKind::Rejected)
    }
}

/// Whether the text holds Dataflow's words for a full quota of jobs, as the log of a launcher that met it does.
pub fn mentions_job_quota(text: &str) -> bool {
    regex!("jobs-per-(project|organization)").is_match(text)
}

/// Whether a job's error is that refusal itself, and not the error of a pipeline that repeats it.
pub fn is_job_quota_refusal(text: &str) -> bool {
    regex!(r"^(\([0-9a-f]+\): |(The workflow could not be created|Workflow failed)\. Causes: )*Dataflow quota error for jobs-per-")
        .is_match(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUOTA: &str =
        "The workflow could not be created. Causes: (1f): Dataflow quota error for jobs-per-project quota.";

    fn kind(code: u16, message: &str) -> ErrorKind {
        CallError::from_reply(code, &format!(r#"{{"error":{{"message":"{message}"}}}}"#)).kind
    }

    #[test]
    fn only_a_clear_refusal_rules_out_that_a_call_took_effect() {
        for code in [302, 408, 500, 503] {
            assert_eq!(kind(code, "x"), ErrorKind::Doubt, "{code}");
        }
        assert_eq!(kind(400, "bad template"), ErrorKind::Rejected);
        assert_eq!(kind(403, "no"), ErrorKind::Denied);
    }

    #[test]
    fn only_dataflows_own_words_mean_a_full_quota_whatever_the_status() {
        for code in [400, 403, 409, 429, 500] {
            assert_eq!(kind(code, QUOTA), ErrorKind::JobQuota, "{code}");
        }
        assert_eq!(
            kind(400, "maxJobs is over the limit of concurrent jobs"),
            ErrorKind::Rejected
        );
        assert!(is_job_quota_refusal(QUOTA));
        assert!(!is_job_quota_refusal(&format!("Error message from worker: {QUOTA}")));
    }

    #[test]
    fn a_message_drops_the_changing_prefix_and_keeps_parameter_details() {
        let body = r#"{"error":{"message":"(1f2e3d): Bad.","details":[{"parameterViolations":[{"parameter":"input","description":"Missing"}]}]}}"#;
        assert_eq!(
            CallError::from_reply(400, body).message,
            "HTTP 400: Bad. [input: Missing]"
        );
        assert_eq!(CallError::from_reply(502, "<html>").message, "HTTP 502: no explanation");
    }
}
