//! A metadata server and an IAM Credentials API on loopback.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::IntoResponse;
use axum::{Json, Router};
use serde_json::json;
use sha2::{Digest, Sha256};

#[derive(Clone, Copy)]
pub enum TokenTrouble {
    Unavailable,
    Hangs,
}

pub struct TokenServer {
    pub address: String,
    /// Each token that it has given out.
    issued: Arc<Mutex<Vec<String>>>,
    trouble: Arc<Mutex<Option<TokenTrouble>>>,
    _runtime: tokio::runtime::Runtime,
}

impl TokenServer {
    /// The operator's own tokens are `own-1`, `own-2` and so on. An impersonated one is the account's address.
    pub fn start(lifetime_seconds: u32) -> Self {
        let issued = Arc::new(Mutex::new(Vec::<String>::new()));
        let log = issued.clone();
        let trouble = Arc::new(Mutex::new(None));
        let current_trouble = trouble.clone();
        let answer = async move |uri: Uri, headers: HeaderMap| {
            let trouble = *current_trouble.lock().unwrap();
            match trouble {
                Some(TokenTrouble::Unavailable) => return StatusCode::SERVICE_UNAVAILABLE.into_response(),
                Some(TokenTrouble::Hangs) => std::future::pending().await,
                None => {}
            }
            let mut log = log.lock().unwrap();
            let account = uri
                .path()
                .strip_prefix("/v1/projects/-/serviceAccounts/")
                .and_then(|rest| rest.strip_suffix(":generateAccessToken"));
            let is_operator = headers
                .get("authorization")
                .is_some_and(|value| value.as_bytes().starts_with(b"Bearer own-"));
            let token = match account {
                Some(account) if is_operator => account.to_owned(),
                None if uri.path().ends_with("/default/token") => format!("own-{}", log.len() + 1),
                _ => return StatusCode::FORBIDDEN.into_response(),
            };
            log.push(token.clone());
            let expiry = jiff::Timestamp::now() + std::time::Duration::from_hours(1);
            let own = json!({"access_token": token, "expires_in": lifetime_seconds, "token_type": "Bearer"});
            Json(if account.is_some() {
                json!({"accessToken": token, "expireTime": expiry})
            } else {
                own
            })
            .into_response()
        };
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        runtime.spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        Self {
            address,
            issued,
            trouble,
            _runtime: runtime,
        }
    }

    pub fn set_trouble(&self, trouble: Option<TokenTrouble>) {
        *self.trouble.lock().unwrap() = trouble;
    }

    pub fn issued(&self) -> Vec<String> {
        self.issued.lock().unwrap().clone()
    }
}

/// How the emulator's log of calls names a token.
pub fn credential(token: &str) -> String {
    data_encoding::HEXLOWER.encode(&Sha256::digest(format!("Bearer {token}"))[..6])
}
