//! Choosing messages to list, redrive or purge.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::quote;
use crate::json::{self, present, present_batch};
use crate::limits::check_batch;
use crate::{Error, Group, Result, Status, Time};

/// A status to select by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatusFilter {
    /// Scheduled or ready.
    Pending,
    /// Exactly this status.
    Is(Status),
}

impl StatusFilter {
    /// Whether it selects `status`.
    pub fn matches(self, status: Status) -> bool {
        match self {
            Self::Pending => status.is_pending(),
            Self::Is(wanted) => status == wanted,
        }
    }
}

impl From<Status> for StatusFilter {
    fn from(status: Status) -> Self {
        Self::Is(status)
    }
}

impl fmt::Display for StatusFilter {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Pending => formatter.pad("pending"),
            Self::Is(status) => status.fmt(formatter),
        }
    }
}

impl FromStr for StatusFilter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut all = Status::ALL.map(Self::Is).into_iter().chain([Self::Pending]);
        all.find(|filter| filter.to_string() == text).ok_or_else(|| {
            let choices = "pending, scheduled, ready, leased, completed, dead or cancelled";
            Error::invalid(format!("{} is not a status; use {choices}", quote(text)))
        })
    }
}

impl Serialize for StatusFilter {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for StatusFilter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        json::parsed(deserializer, "a status")
    }
}

/// Conditions on messages, all of which must hold.
///
/// In JSON none may be `null`: a filter that was miscomputed must not widen a purge.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Selector {
    /// Has this status.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub status: Option<StatusFilter>,
    /// Has one of these ids. An empty list selects nothing.
    #[serde(deserialize_with = "present_batch", skip_serializing_if = "Option::is_none")]
    pub ids: Option<Vec<String>>,
    /// Is in this group.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub group: Option<Group>,
    /// Has this header, written `NAME:VALUE`.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub header: Option<String>,
    /// Has this text in its last error.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Is due at or after this. A message without a time was due when it was created.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub due_from: Option<Time>,
    /// Is due before this.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub due_before: Option<Time>,
    /// Finished at or after this.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub finished_from: Option<Time>,
    /// Finished before this.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub finished_before: Option<Time>,
}

impl Selector {
    /// Selects by status alone.
    pub fn status(status: impl Into<StatusFilter>) -> Self {
        Self { status: Some(status.into()), ..Self::default() }
    }

    /// Selects by id alone.
    pub fn ids(ids: impl IntoIterator<Item: ToString>) -> Self {
        Self { ids: Some(ids.into_iter().map(|id| id.to_string()).collect()), ..Self::default() }
    }

    /// Selects by group alone.
    pub fn group(group: Group) -> Self {
        Self { group: Some(group), ..Self::default() }
    }

    pub(crate) fn check(&self) -> Result<()> {
        if let Some(header) = self.header.as_ref().filter(|header| !header.contains(':')) {
            return Err(Error::invalid(format!("header: {} has no colon; write it as NAME:VALUE", quote(header))));
        }
        check_batch("ids", self.ids.as_ref().map_or(0, Vec::len))
    }

    pub(crate) fn check_for_change(&self, all: bool) -> Result<()> {
        if !all && *self == Self::default() {
            return Err(Error::invalid("no selector is given; add one such as `status`, or \"all\": true"));
        }
        self.check()
    }
}
