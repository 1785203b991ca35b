//! Application Default Credentials, and the service accounts that policies ask to be impersonated.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use google_cloud_auth::credentials::{self as google, CacheableResource};
use jiff::Timestamp;
use parking_lot::Mutex;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use serde::Deserialize;
use serde_json::json;

use super::parse;
use crate::text::cut;
use crate::wire::{CallError, ErrorKind};

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
/// For a whole token: the operator's own, the impersonated one, and the wait for another call that is getting it.
const DEADLINE: Duration = Duration::from_secs(10);
const RENEW_BEFORE_EXPIRY: Duration = Duration::from_mins(4);

pub struct Credentials {
    /// `None` to send no credentials at all.
    iam_endpoint: Option<String>,
    /// Found on first use, so that an operator with nothing to do asks nobody.
    own: Mutex<Option<google::Credentials>>,
    /// A lock for each identity, so that one slow token delays no other.
    impersonated: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Option<Token>>>>>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Token {
    access_token: String,
    expire_time: Timestamp,
}

/// Without a token nothing was sent, so this is never doubt. A fault that may pass is no lack of permission either.
fn no_token(is_transient: bool, doing: &str, cause: impl std::fmt::Display) -> CallError {
    let kind = if is_transient {
        ErrorKind::NotSent
    } else {
        ErrorKind::Denied
    };
    CallError::new(kind, format!("{doing}: {}", cut(&cause.to_string(), 600)))
}

impl Credentials {
    pub fn anonymous() -> Self {
        Self {
            iam_endpoint: None,
            own: Mutex::default(),
            impersonated: Mutex::default(),
        }
    }

    pub fn application_default(iam_endpoint: &str) -> Self {
        Self {
            iam_endpoint: Some(iam_endpoint.trim_end_matches('/').to_owned()),
            ..Self::anonymous()
        }
    }

    pub(super) async fn headers(&self, http: &reqwest::Client, identity: Option<&str>) -> Result<HeaderMap, CallError> {
        let late = |_| {
            Err(no_token(
                true,
                "getting a token",
                format!("none came within {DEADLINE:?}"),
            ))
        };
        tokio::time::timeout(DEADLINE, self.fetch_headers(http, identity))
            .await
            .unwrap_or_else(late)
    }

    async fn fetch_headers(&self, http: &reqwest::Client, identity: Option<&str>) -> Result<HeaderMap, CallError> {
        let Some(endpoint) = &self.iam_endpoint else {
            return Ok(HeaderMap::new());
        };
        let Some(account) = identity else {
            return self.own_headers().await;
        };
        let slot = self.impersonated.lock().entry(account.to_owned()).or_default().clone();
        let mut slot = slot.lock().await;
        let token = match slot
            .take()
            .filter(|token| Timestamp::now() + RENEW_BEFORE_EXPIRY < token.expire_time)
        {
            Some(token) => token,
            None => {
                let url = format!(
                    "{endpoint}/v1/projects/-/serviceAccounts/{}:generateAccessToken",
                    crate::text::url_part(account).replace("%40", "@")
                );
                let request = http
                    .post(url)
                    .headers(self.own_headers().await?)
                    .json(&json!({"scope": [SCOPE]}));
                parse(request.send().await)
                    .await
                    .map_err(|error| no_token(error.is_transient(), &format!("impersonating {account}"), error))?
            }
        };
        let mut value = HeaderValue::try_from(format!("Bearer {}", slot.insert(token).access_token))
            .map_err(|error| no_token(false, "reading a token", error))?;
        value.set_sensitive(true);
        Ok(HeaderMap::from_iter([(AUTHORIZATION, value)]))
    }

    async fn own_headers(&self) -> Result<HeaderMap, CallError> {
        let doing = "getting Application Default Credentials";
        let credentials = match &mut *self.own.lock() {
            Some(credentials) => credentials.clone(),
            empty => empty
                .insert(
                    google::Builder::default()
                        .with_scopes([SCOPE])
                        .build()
                        .map_err(|error| no_token(false, doing, error))?,
                )
                .clone(),
        };
        match credentials.headers(http::Extensions::new()).await {
            Ok(CacheableResource::New { data, .. }) => Ok(data),
            Ok(CacheableResource::NotModified) => Err(no_token(true, doing, "no token came")),
            Err(error) => {
                let is_transient = error.is_transient();
                if !is_transient {
                    // The library stops refreshing for good after such an error, though a role may be granted later.
                    *self.own.lock() = None;
                }
                Err(no_token(
                    is_transient,
                    doing,
                    format!("{:#}", anyhow::Error::new(error)),
                ))
            }
        }
    }

    /// Drops a token that Dataflow did not accept.
    pub(super) fn forget(&self, identity: Option<&str>) {
        match identity {
            Some(account) => drop(self.impersonated.lock().remove(account)),
            None => *self.own.lock() = None,
        }
    }
}
