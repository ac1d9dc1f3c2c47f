//! The names of the headers that every transport understands. They are those of LiteBus, and match in any letter case.

/// How long after it is stored a message becomes visible. Used up by ingress, and never published.
pub const VISIBLE_AFTER_DELAY: &str = "litebus-visible-after-delay";
/// The instant at which a message becomes visible. Used up by ingress, and written anew by a dispatcher.
pub const VISIBLE_AFTER: &str = "litebus-visible-after";
/// A delay in milliseconds, as for RabbitMQ's delayed-message plugin. Used up by ingress, and never published.
pub const X_DELAY: &str = "x-delay";

/// What tells a redelivery from a new message.
pub const MESSAGE_ID: &str = "litebus-message-id";
/// The name of the payload's type.
pub const CONTRACT_NAME: &str = "litebus-contract-name";
/// The version of the payload's type.
pub const CONTRACT_VERSION: &str = "litebus-contract-version";
/// From a trusted sender, what tells a repeat from a new message, ahead of [`MESSAGE_ID`].
pub const IDEMPOTENCY_KEY: &str = "litebus-idempotency-key";
/// LiteBus's own form of a trace context.
pub const TRACE_CONTEXT: &str = "litebus-trace-context";
/// The conversation that a message belongs to.
pub const CORRELATION_ID: &str = "correlation-id";
/// The message that caused this one.
pub const CAUSATION_ID: &str = "causation-id";
/// Whose message it is. Kept only from a trusted sender.
pub const TENANT_ID: &str = "tenant-id";
/// The W3C trace context.
pub const TRACEPARENT: &str = "traceparent";
/// The vendors' part of the W3C trace context.
pub const TRACESTATE: &str = "tracestate";
/// The payload's media type.
pub const CONTENT_TYPE: &str = "content-type";

/// The headers that say when a message becomes visible, in the order in which they decide.
pub const TIMING: [&str; 3] = [VISIBLE_AFTER_DELAY, VISIBLE_AFTER, X_DELAY];

/// The headers that are stored and passed on. HTTP ingress stores no other.
pub const STORED: [&str; 11] = [
    MESSAGE_ID,
    CONTRACT_NAME,
    CONTRACT_VERSION,
    IDEMPOTENCY_KEY,
    TRACE_CONTEXT,
    CORRELATION_ID,
    CAUSATION_ID,
    TENANT_ID,
    TRACEPARENT,
    TRACESTATE,
    CONTENT_TYPE,
];

/// The constant for `name`, if it is one of these headers in any letter case.
///
/// ```
/// use erelong::transport::header;
///
/// assert_eq!(header::known("Tenant-Id"), Some(header::TENANT_ID));
/// assert_eq!(header::known("cookie"), None);
/// ```
pub fn known(name: &str) -> Option<&'static str> {
    STORED.into_iter().chain(TIMING).find(|known| known.eq_ignore_ascii_case(name))
}
