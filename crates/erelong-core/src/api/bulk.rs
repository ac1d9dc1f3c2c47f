//! Redrive and purge: changes to every message that a selector matches.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::json::{present, present_batch};
use crate::{Error, Group, Interval, Result, Selector, StatusFilter, Time};

/// Dead messages to start again, with no attempts used.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Fields")]
#[schemars(!from, default, deny_unknown_fields)]
pub struct Redrive {
    /// Which of the dead messages.
    #[serde(flatten)]
    pub selector: Selector,
    /// Allows an empty selector.
    pub all: bool,
    /// Only counts them.
    pub dry_run: bool,
    /// Makes them due evenly over this long, instead of at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spread: Option<Interval>,
}

/// Messages to remove. Leased ones stay.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Fields")]
#[schemars(!try_from, default, deny_unknown_fields)]
pub struct Purge {
    /// Which messages.
    #[serde(flatten)]
    pub selector: Selector,
    /// Allows an empty selector.
    pub all: bool,
    /// Only counts them.
    pub dry_run: bool,
}

/// The selector's fields are spelt out because errors inside serde's `flatten` do not name their field.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Fields {
    #[serde(deserialize_with = "present")]
    status: Option<StatusFilter>,
    #[serde(deserialize_with = "present_batch")]
    ids: Option<Vec<String>>,
    #[serde(deserialize_with = "present")]
    group: Option<Group>,
    #[serde(deserialize_with = "present")]
    header: Option<String>,
    #[serde(deserialize_with = "present")]
    error: Option<String>,
    #[serde(deserialize_with = "present")]
    due_from: Option<Time>,
    #[serde(deserialize_with = "present")]
    due_before: Option<Time>,
    #[serde(deserialize_with = "present")]
    finished_from: Option<Time>,
    #[serde(deserialize_with = "present")]
    finished_before: Option<Time>,
    all: bool,
    dry_run: bool,
    #[serde(deserialize_with = "present")]
    spread: Option<Interval>,
}

impl From<Fields> for Redrive {
    fn from(fields: Fields) -> Self {
        let Fields { status, ids, group, header, error, due_from, due_before, finished_from, finished_before, .. } =
            fields;
        let selector =
            Selector { status, ids, group, header, error, due_from, due_before, finished_from, finished_before };
        Self { selector, all: fields.all, dry_run: fields.dry_run, spread: fields.spread }
    }
}

impl TryFrom<Fields> for Purge {
    type Error = Error;

    fn try_from(fields: Fields) -> Result<Self> {
        match Redrive::from(fields) {
            Redrive { selector, all, dry_run, spread: None } => Ok(Self { selector, all, dry_run }),
            _ => Err(Error::invalid("unknown field `spread`, which only a redrive takes")),
        }
    }
}
