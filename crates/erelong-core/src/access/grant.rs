//! Grants: the rights that a principal can hold.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};

use crate::{Error, Key, Name, Result, json, quote};

/// What a grant of the form `ACTION:PATTERN` allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Send,
    Edit,
    Lease,
    Read,
    Manage,
    Saga,
    Schedule,
}

impl Action {
    pub const ON_QUEUES: &[Self] = &[Self::Send, Self::Edit, Self::Lease, Self::Read, Self::Manage];

    /// What its grants start with.
    pub(super) fn prefix(self) -> &'static str {
        match self {
            Self::Send => "send:",
            Self::Edit => "edit:",
            Self::Lease => "lease:",
            Self::Read => "read:",
            Self::Manage => "manage:",
            Self::Saga => "saga:",
            Self::Schedule => "schedule:",
        }
    }
}

/// A name or id, or with a final `*` all that start with it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pattern<'a> {
    /// The least text that it matches.
    pub stem: &'a str,
    is_open: bool,
}

impl<'a> Pattern<'a> {
    pub const ANY: Self = Self { stem: "", is_open: true };

    pub fn new(text: &'a str) -> Self {
        let stem = text.strip_suffix('*');
        Self { stem: stem.unwrap_or(text), is_open: stem.is_some() }
    }

    pub fn matches(self, subject: &str) -> bool {
        if self.is_open { subject.starts_with(self.stem) } else { subject == self.stem }
    }
}

/// A right: `admin`, `metrics`, or `ACTION:PATTERN`, where the pattern is a name or id with an optional final `*`.
///
/// ```
/// use erelong_core::Grant;
///
/// assert!("send:orders.*".parse::<Grant>().is_ok());
/// assert!("send:*.eu".parse::<Grant>().unwrap_err().detail.contains("only at the end"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Grant(pub(super) Box<str>);

impl Grant {
    pub(super) const ADMIN: &str = "admin";
    pub(super) const METRICS: &str = "metrics";

    /// The text itself.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn check(text: &str) -> Result<(), String> {
    if matches!(text, Grant::ADMIN | Grant::METRICS) {
        return Ok(());
    }
    let mut actions = Action::ON_QUEUES.iter().chain(&[Action::Saga, Action::Schedule]);
    let Some(&action) = actions.find(|action| action.prefix().strip_suffix(':') == text.split(':').next()) else {
        return Err("write admin, metrics or ACTION:PATTERN, where ACTION is send, edit, lease, read, manage, saga \
                    or schedule"
            .into());
    };
    let prefix = action.prefix();
    let Some(pattern) = text.strip_prefix(prefix).filter(|pattern| !pattern.is_empty()).map(Pattern::new) else {
        return Err(format!("it has no pattern; write {prefix}NAME, {prefix}PREFIX* or {prefix}*"));
    };
    match pattern.stem {
        "" => Ok(()),
        // These are no ids, but ids may start with them.
        "." | ".." if action == Action::Saga && pattern.is_open => Ok(()),
        stem if action == Action::Saga => stem.parse::<Key>().map(drop).map_err(|error| error.detail),
        stem if stem.contains('*') => Err("a * may stand only at the end; give one grant for each prefix".into()),
        stem => stem.parse::<Name>().map(drop).map_err(|error| error.detail),
    }
}

impl FromStr for Grant {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        check(text).map_err(|reason| Error::invalid(format!("{} is not a grant: {reason}", quote(text))))?;
        Ok(Self(text.into()))
    }
}

impl AsRef<str> for Grant {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl<'de> Deserialize<'de> for Grant {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        json::parsed(deserializer, "a grant such as \"send:orders\"")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grant_takes_the_names_or_ids_of_its_action() {
        for text in
            ["admin", "metrics", "read:*", "edit:a", "schedule:daily-*", "saga:order/é:1*", "saga:a*b", "saga:.*"]
        {
            assert_eq!(text.parse::<Grant>().unwrap().as_str(), text);
        }
    }

    #[test]
    fn a_bad_grant_is_told_its_fix() {
        for (text, fix) in [
            ("", "write admin, metrics or ACTION:PATTERN"),
            ("Admin", "write admin, metrics or ACTION:PATTERN"),
            ("admin:*", "write admin, metrics or ACTION:PATTERN"),
            ("write:mail", "ACTION is send, edit, lease, read, manage, saga or schedule"),
            ("send", "write send:NAME, send:PREFIX* or send:*"),
            ("lease:", "write lease:NAME, lease:PREFIX* or lease:*"),
            ("send:*.eu", "a * may stand only at the end"),
            ("send:a**", "a * may stand only at the end"),
            ("send:a,b", "use 1 to 128 letters"),
            ("send: mail", "use 1 to 128 letters"),
            // Grants are stored a line each.
            ("send:a\nadmin", "use 1 to 128 letters"),
            ("saga:a\nadmin", "has a control character"),
        ] {
            let detail = text.parse::<Grant>().unwrap_err().detail;
            assert!(detail.contains(fix), "{text:?}: {detail}");
        }
    }
}
