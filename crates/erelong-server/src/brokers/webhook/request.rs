//! The headers of a webhook's request, and what its reply asks for.

use std::time::Duration;

use erelong::Failure;
use erelong::transport::Outgoing;
use erelong_core::quote;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderName, HeaderValue};
use jiff::Timestamp;

use super::signature::Signer;
use crate::brokers::amqp;

const ID: &str = "webhook-id";
const TIMESTAMP: &str = "webhook-timestamp";
const SIGNATURE: &str = "webhook-signature";

/// A message's own headers of these names are left out: they would frame, reroute or sign the request.
const RESERVED: [&str; 15] = [
    ID,
    TIMESTAMP,
    SIGNATURE,
    amqp::TYPED_HEADERS,
    "authorization",
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// With no pause, a receiver that asks for none would use up a message's attempts in an instant.
const RETRY_AFTER_MIN: Duration = Duration::from_secs(1);
const RETRY_AFTER_MAX: Duration = Duration::from_hours(24);

pub fn headers(message: &Outgoing, signer: &Signer) -> Result<HeaderMap, Failure> {
    // Dots part the pieces that are signed, and HTTP drops spaces at either end.
    let is_plain = |id: &&str| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'.');
    let id = Some(message.id()).filter(is_plain).unwrap_or(&message.guid);
    let timestamp = Timestamp::now().as_second().to_string();
    let signature = signer.sign(id, &timestamp, message.payload.as_bytes());

    let own = message.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let own = own.filter(|(name, _)| !RESERVED.iter().any(|reserved| reserved.eq_ignore_ascii_case(name)));
    let mut headers = HeaderMap::with_capacity(message.headers.len() + 4);
    for (name, value) in
        own.chain([(ID, id), (TIMESTAMP, &timestamp)]).chain(signature.as_deref().map(|it| (SIGNATURE, it)))
    {
        let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::from_bytes(value.as_bytes())) else {
            let fix = "use a name of letters, digits and dashes, and a value with no control character";
            return Err(Failure::give_up(format_args!("HTTP cannot carry the header {}; {fix}", quote(name))));
        };
        headers.append(name, value);
    }
    let kind = if message.payload.is_json() { "application/json" } else { "application/octet-stream" };
    headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(kind));
    Ok(headers)
}

/// The wait that a reply asks for, in seconds or by a date.
pub fn retry_after(reply: &HeaderMap) -> Option<Duration> {
    let text = reply.get(RETRY_AFTER)?.to_str().ok()?;
    let wait = match text.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => {
            let date = jiff::fmt::rfc2822::parse(text).ok()?.timestamp();
            date.duration_since(Timestamp::now()).try_into().unwrap_or_default()
        }
    };
    Some(wait.clamp(RETRY_AFTER_MIN, RETRY_AFTER_MAX))
}
