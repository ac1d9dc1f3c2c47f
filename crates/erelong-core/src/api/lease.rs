//! Leasing, and settling what was leased.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::json::{batch, objects, present};
use crate::limits::{BATCH_MAX, WAIT_MAX, check_batch, check_lease, check_page_size};
use crate::{Error, Interval, Message, Result, Token};

/// How many messages to lease, and for how long.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LeaseRequest {
    /// The most messages to return; 1 by default.
    #[schemars(range(min = 1, max = BATCH_MAX))]
    pub max: u32,
    /// How long to hold them; the queue's setting by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease: Option<Interval>,
    /// How long to wait, in real time, if none is ready.
    pub wait: Interval,
}

impl Default for LeaseRequest {
    fn default() -> Self {
        Self { max: 1, lease: None, wait: Interval::ZERO }
    }
}

impl LeaseRequest {
    pub(crate) fn check(&self) -> Result<()> {
        check_page_size("max", self.max)?;
        if self.wait > WAIT_MAX {
            return Err(Error::invalid(format!("wait: {} is too long; give at most 60s and ask again", self.wait)));
        }
        self.lease.map_or(Ok(()), check_lease)
    }
}

/// Leased messages, earliest created first, each with its payload, token and `leased_until`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Leased {
    /// The messages.
    pub messages: Vec<Message>,
}

/// What a worker did with its messages. The lists are applied in the order of these fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settlement {
    /// Messages that are done.
    #[serde(deserialize_with = "batch", skip_serializing_if = "Vec::is_empty")]
    pub complete: Vec<Token>,
    /// Messages to retry.
    #[serde(deserialize_with = "objects", skip_serializing_if = "Vec::is_empty")]
    pub fail: Vec<Fail>,
    /// Messages to hold for longer.
    #[serde(deserialize_with = "objects", skip_serializing_if = "Vec::is_empty")]
    pub extend: Vec<Extend>,
    /// Messages to give back without using an attempt.
    #[serde(deserialize_with = "objects", skip_serializing_if = "Vec::is_empty")]
    pub release: Vec<Release>,
    /// Messages to give up on.
    #[serde(deserialize_with = "objects", skip_serializing_if = "Vec::is_empty")]
    pub dead_letter: Vec<DeadLetter>,
}

impl Settlement {
    /// How many tokens it names.
    pub fn len(&self) -> usize {
        self.complete.len() + self.fail.len() + self.extend.len() + self.release.len() + self.dead_letter.len()
    }

    /// Whether it names no token.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn check(&self) -> Result<()> {
        check_batch("tokens", self.len())?;
        self.extend.iter().enumerate().try_for_each(|(index, extend)| {
            check_lease(extend.lease).map_err(|error| Error::invalid(format!("extend[{index}].{error}")))
        })
    }
}

/// A failed attempt. The message is retried, or is dead if that was its last.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fail {
    /// The lease's token.
    pub token: Token,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// When to retry, instead of after the queue's backoff.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub after: Option<Interval>,
}

/// More time on a lease, under the same token.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Extend {
    /// The lease's token.
    pub token: Token,
    /// How long to hold the message, from now.
    pub lease: Interval,
}

/// A message given back, with its attempt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Release {
    /// The lease's token.
    pub token: Token,
    /// How long to hide it first.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub after: Option<Interval>,
}

/// A message that no retry will help.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeadLetter {
    /// The lease's token.
    pub token: Token,
    /// Why it was given up on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// The result of a settlement.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Settled {
    /// The tokens that no longer hold their message. All the others were applied.
    pub stale: Vec<Token>,
}
