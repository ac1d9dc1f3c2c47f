//! Why one try of a request failed.

use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{Response, StatusCode};

use crate::{Code, Error};

pub(super) struct Problem {
    pub error: Error,
    /// How long the server asked to be left alone.
    pub retry_after: Option<Duration>,
    /// Whether Erelong itself said so, and not a proxy or the connection.
    pub is_from_server: bool,
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self { error, retry_after: None, is_from_server: false }
    }
}

impl Problem {
    /// Whether another node of the same store might do better.
    pub fn blames_the_node(&self) -> bool {
        matches!(self.error.code, Code::Unavailable | Code::UnknownOutcome)
    }

    /// Reads a reply that is not a success: a problem document, or whatever a proxy put in its place.
    pub fn of_response(url: &str, response: &Response<bytes::Bytes>) -> Self {
        let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let document = serde_json::from_slice(response.body()).ok();
        Self {
            is_from_server: document.is_some(),
            error: document.unwrap_or_else(|| foreign(url, response.status())),
            retry_after: seconds.map(Duration::from_secs),
        }
    }
}

fn foreign(url: &str, status: StatusCode) -> Error {
    let code = match status.as_u16() {
        401 => Code::Unauthenticated,
        403 => Code::Forbidden,
        408 => Code::Unavailable,
        413 => Code::TooLarge,
        429 => Code::Overloaded,
        // A proxy may have passed the request on before it failed.
        500.. => Code::UnknownOutcome,
        // Not `NotFound` for a 404: that would say that a queue or message does not exist.
        _ => Code::InvalidRequest,
    };
    code.because(format!("{url} answered {status}, but not as Erelong does; check the URL and any proxy in between"))
}
