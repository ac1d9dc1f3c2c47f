//! Redrive and purge: changes to every message that a selector matches.

use schemars::JsonSchema;
use serde::de::MapAccess;
use serde::{Deserialize, Deserializer, Serialize};

use crate::json::{Beside, beside, once};
use crate::{Error, Interval, Result, Selector};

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

/// A selector with the options of either call beside it.
struct Fields(Options, Selector);

#[derive(Default)]
struct Options {
    all: Option<bool>,
    dry_run: Option<bool>,
    spread: Option<Interval>,
}

impl Beside for Options {
    const NAMES: &str = "`all`, `dry_run`, `spread`";

    fn take<'de, A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<bool, A::Error> {
        match name {
            "all" => once(&mut self.all, "all", map),
            "dry_run" => once(&mut self.dry_run, "dry_run", map),
            "spread" => once(&mut self.spread, "spread", map),
            _ => Ok(false),
        }
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        beside(deserializer).map(|(options, selector)| Self(options, selector))
    }
}

impl From<Fields> for Redrive {
    fn from(Fields(Options { all, dry_run, spread }, selector): Fields) -> Self {
        Self { selector, all: all.unwrap_or(false), dry_run: dry_run.unwrap_or(false), spread }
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
