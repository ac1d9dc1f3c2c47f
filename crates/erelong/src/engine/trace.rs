//! A job's W3C trace context.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The ids of a `traceparent`, which is how it prints. A job belongs to no caller's trace, so there is no way to make
/// one from another, and no place for the sampled flag or a `tracestate`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Trace {
    #[serde(with = "postcard::fixint::be")]
    trace_id: u128,
    #[serde(with = "postcard::fixint::be")]
    parent_id: u64,
}

impl Trace {
    pub fn new() -> Self {
        // An id of zero is malformed.
        Self { trace_id: fastrand::u128(1..), parent_id: fastrand::u64(1..) }
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "00-{:032x}-{:016x}-00", self.trace_id, self.parent_id)
    }
}
