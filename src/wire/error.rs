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
    /// No credentials, or too few rights.
    Denied,
    NotFound,
    /// A rate limit or the limit on concurrent jobs.
    Quota,
    /// The request is wrong, and had no effect.
    Rejected,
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
        let mut message = format!("HTTP {code}: {}", regex!(r"^\([0-9a-f]{1,16}\): ").replace(text, ""));
        for detail in error["details"].as_array().into_iter().flatten() {
            for violation in detail["parameterViolations"].as_array().into_iter().flatten() {
                let part = |key: &str| violation[key].as_str().unwrap_or_default();
                message += &format!(" [{}: {}]", part("parameter"), part("description"));
            }
        }
        let kind = match code {
            429 => ErrorKind::Quota,
            400 | 403 if error["status"] == "RESOURCE_EXHAUSTED" || Self::is_job_quota(text) => ErrorKind::Quota,
            401 | 403 => ErrorKind::Denied,
            404 => ErrorKind::NotFound,
            408 | 409 | 499 => ErrorKind::Doubt,
            400..500 => ErrorKind::Rejected,
            _ => ErrorKind::Doubt,
        };
        Self::new(kind, message)
    }

    /// Whether Google's words say that the project runs as many jobs as it may.
    pub fn is_job_quota(text: &str) -> bool {
        regex!(r"(?i)quota|limit").is_match(text)
            && regex!(r"(?i)(concurrent|active|running) (dataflow )?jobs|jobs per project").is_match(text)
    }

    pub fn is_transient(&self) -> bool {
        matches!(self.kind, ErrorKind::Doubt | ErrorKind::Quota)
    }

    pub fn says_job_ended(&self) -> bool {
        self.message.contains("Job has terminated")
    }

    pub fn says_not_ready(&self) -> bool {
        self.message.contains("not yet ready")
    }

    pub fn says_not_streaming(&self) -> bool {
        self.message.contains("not a streaming workflow")
    }

    pub fn says_nothing_to_update(&self) -> bool {
        self.message.contains("RUNNING OR DRAINING")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_refusal_rules_out_that_a_call_took_effect() {
        let kind = |code, message: &str| {
            CallError::from_reply(code, &format!(r#"{{"error":{{"message":"{message}"}}}}"#)).kind
        };
        for code in [302, 408, 409, 500, 503] {
            assert_eq!(kind(code, "x"), ErrorKind::Doubt, "{code}");
        }
        assert_eq!(kind(400, "bad template"), ErrorKind::Rejected);
        assert_eq!(kind(400, "Quota of 25 concurrent jobs is used"), ErrorKind::Quota);
        assert_eq!(kind(403, "no"), ErrorKind::Denied);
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
