//! Error replies.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

#[derive(Debug)]
pub struct Refusal {
    pub code: u16,
    status: &'static str,
    pub message: String,
    /// The query parameter at fault, if Google's front end refuses the call before Dataflow sees it.
    field: Option<&'static str>,
}

impl Refusal {
    pub fn new(code: u16, status: &'static str, message: impl Into<String>) -> Self {
        Self {
            code,
            status,
            message: message.into(),
            field: None,
        }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(400, "INVALID_ARGUMENT", message)
    }

    pub fn precondition(message: impl Into<String>) -> Self {
        Self::new(400, "FAILED_PRECONDITION", message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(404, "NOT_FOUND", message)
    }

    pub fn bad_enum(field: &'static str, type_name: &str, value: &str) -> Self {
        let message =
            format!("Invalid value at '{field}' (type.googleapis.com/google.dataflow.v1beta3.{type_name}), {value:?}");
        Self {
            field: Some(field),
            ..Self::invalid(message)
        }
    }

    pub fn body(&self) -> Value {
        let mut error = json!({"code": self.code, "message": self.message, "status": self.status});
        match self.field {
            Some(field) => {
                let violations = json!([{"field": field, "description": self.message}]);
                error["details"] =
                    json!([{"@type": "type.googleapis.com/google.rpc.BadRequest", "fieldViolations": violations}]);
            }
            // Dataflow's own messages start with a new id each time.
            None => error["message"] = json!(format!("({:x}): {}", fastrand::u64(..), self.message)),
        }
        json!({"error": error})
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, Json(self.body())).into_response()
    }
}
