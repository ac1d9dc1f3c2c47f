//! Sagas: state that waits for its next step, with a deadline.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use crate::json::present;
use crate::json::schema::nulls_count;
use crate::values::raw_json;
use crate::{Error, Payload, Result, SagaId, Time, Timeout, quote};

/// Where a saga is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SagaPhase {
    /// It can take another step.
    #[default]
    Waiting,
    /// It reached its end.
    Completed,
    /// It was called off.
    Cancelled,
    /// Its deadline came first. Only the engine sets this.
    TimedOut,
}

/// Why a saga or schedule that is due has not sent its message yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Blocked {
    /// Its creator is deleted, or may no longer send to the message's queue.
    CreatorForbidden,
    /// That queue holds its `max_pending` messages.
    QueueFull,
}

impl fmt::Display for SagaPhase {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for Blocked {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl FromStr for SagaPhase {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::deserialize(text.into_deserializer()).map_err(|_: serde::de::value::Error| {
            Error::invalid(format!("{} is not a phase; give waiting, completed, cancelled or timed_out", quote(text)))
        })
    }
}

/// A stored saga.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Saga {
    /// Its id.
    pub id: SagaId,
    /// How many times it has been written or timed out. The next write must name this.
    pub revision: u64,
    /// Where it is in its life.
    pub phase: SagaPhase,
    /// Any JSON value, exactly as written.
    #[serde(with = "raw_json")]
    #[schemars(with = "Payload")]
    pub state: Payload,
    /// When it times out, or did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Time>,
    /// What it is still to send at the deadline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Timeout>,
    /// The principal who last set its timeout, or else who started it.
    pub creator: String,
    /// Why its timeout is held up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked: Option<Blocked>,
}

/// One step of a saga, which is applied only if the saga is still at `revision`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = nulls_count)]
pub struct SagaWrite {
    /// The revision last read, or 0 to start the saga.
    pub revision: u64,
    /// The phase to leave it in.
    #[serde(default)]
    pub phase: SagaPhase,
    /// Its new state, which must be JSON. `None` keeps the old one.
    #[serde(default, with = "raw_json::optional", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Payload>", description = "Its new state: any JSON value. Left out, the old one stays.")]
    pub state: Option<Payload>,
    /// Its new timeout. `None` keeps the old one, and `Some(None)` clears it.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schemars(description = "Its new timeout. Left out, the old one stays; `null` clears it.")]
    pub timeout: Option<Option<Timeout>>,
}

impl SagaWrite {
    /// The timeout that it sets.
    pub fn new_timeout(&self) -> Option<&Timeout> {
        self.timeout.as_ref()?.as_ref()
    }

    /// A step that brings no data counts as none, so that sagas can still be finished on a full disk.
    pub(crate) fn new_bytes(&self, id: &SagaId) -> usize {
        let state = self.state.as_ref().map_or(0, |state| state.as_bytes().len());
        let timeout = self.new_timeout().map_or(0, |timeout| timeout.message.body.bytes() + 1);
        state + timeout + if self.revision == 0 { id.as_str().len() } else { 0 }
    }

    pub(crate) fn check(&self, id: &SagaId) -> Result<()> {
        if id.as_str().starts_with("erelong:") {
            return Err(Error::invalid("id: ids that start with \"erelong:\" are the engine's own; choose another"));
        }
        if self.phase == SagaPhase::TimedOut {
            return Err(Error::invalid("phase: only the engine sets timed_out; give waiting, completed or cancelled"));
        }
        if let Some(state) = &self.state {
            if !state.is_json() {
                return Err(Error::invalid("state: it must be JSON; put bytes in a string"));
            }
            state.check().map_err(|error| error.in_field("state"))?;
        }
        self.new_timeout().map_or(Ok(()), |timeout| timeout.check(id).map_err(|error| error.inside("timeout")))
    }
}

/// Which sagas to list. Both parts must match.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SagaFilter {
    /// Only those in this phase.
    pub phase: Option<SagaPhase>,
    /// Only those that are, or are not, blocked.
    pub blocked: Option<BlockedFilter>,
}

/// What a list asks about being blocked. It is written `true`, `false` or as the reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BlockedFilter {
    /// Not blocked.
    No,
    /// Blocked for any reason.
    Yes,
    /// Blocked for this reason.
    By(Blocked),
}

impl SagaFilter {
    pub(crate) fn matches(self, phase: SagaPhase, blocked: Option<Blocked>) -> bool {
        self.phase.is_none_or(|wanted| wanted == phase)
            && self.blocked.is_none_or(|wanted| match wanted {
                BlockedFilter::No => blocked.is_none(),
                BlockedFilter::Yes => blocked.is_some(),
                BlockedFilter::By(reason) => blocked == Some(reason),
            })
    }
}

impl FromStr for BlockedFilter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "false" => Ok(Self::No),
            "true" => Ok(Self::Yes),
            _ => Blocked::deserialize(text.into_deserializer()).map(Self::By).map_err(|_: serde::de::value::Error| {
                Error::invalid(format!("{} is not one of true, false, creator_forbidden and queue_full", quote(text)))
            }),
        }
    }
}

impl fmt::Display for BlockedFilter {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::No => false.fmt(formatter),
            Self::Yes => true.fmt(formatter),
            Self::By(reason) => reason.fmt(formatter),
        }
    }
}

/// One page of sagas, by id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SagaPage {
    /// The sagas.
    pub sagas: Vec<Saga>,
    /// The cursor of the next page, unless this is the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}
