//! Errors as RFC 9457 problem documents.

use std::time::{Duration, Instant};

use axum::response::{IntoResponse, Response};
use erelong_core::{Code, Error};
use http::header::{CONNECTION, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;

/// An error, and how HTTP carries it.
pub struct Problem {
    error: Error,
    status: StatusCode,
    closes: bool,
}

/// An error, as an RFC 9457 problem document.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Problem")]
pub struct Document<'a> {
    r#type: &'static str,
    title: Option<&'static str>,
    status: u16,
    /// What to branch on.
    code: Code,
    /// What happened, and what to do.
    detail: &'a str,
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = StatusCode::from_u16(error.code.status()).expect("every code has a valid status");
        Self { error, status, closes: false }
    }
}

impl Problem {
    /// For faults of HTTP itself, which have a status of their own but no code.
    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    /// Tells the client whether the connection ends here, as it must when a body is left unread.
    pub fn closing(self, closes: bool) -> Self {
        Self { closes, ..self }
    }

    /// Puts `error` in this one's place.
    pub fn replace(self, error: Error) -> Self {
        Self::from(error).closing(self.closes)
    }

    fn log(&self) {
        static LAST_WARNING: Mutex<Option<Instant>> = Mutex::new(None);

        let (status, detail) = (self.status.as_u16(), self.error.detail.as_str());
        // An operator should hear of a shortage, but not once for each request that meets it.
        if matches!(self.error.code, Code::Overloaded | Code::StorageFull)
            && let Some(mut last) = LAST_WARNING.try_lock()
            && last.is_none_or(|last| last.elapsed() >= Duration::from_secs(10))
        {
            *last = Some(Instant::now());
            tracing::warn!(status, detail, "refusing requests");
        } else {
            tracing::debug!(status, detail, "refused a request");
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        self.log();
        let Self { error, status, closes } = self;
        let document = Document {
            r#type: "about:blank",
            title: status.canonical_reason(),
            status: status.as_u16(),
            code: error.code,
            detail: &error.detail,
        };
        let mut response = Response::new(serde_json::to_vec(&document).expect("a document is plain data").into());
        *response.status_mut() = status;
        let mut set = |name, value| response.headers_mut().insert(name, HeaderValue::from_static(value));
        set(CONTENT_TYPE, "application/problem+json");
        match status {
            StatusCode::UNAUTHORIZED => set(WWW_AUTHENTICATE, "Bearer realm=\"erelong\""),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => set(RETRY_AFTER, "1"),
            _ => None,
        };
        if closes {
            set(CONNECTION, "close");
        }
        response
    }
}
