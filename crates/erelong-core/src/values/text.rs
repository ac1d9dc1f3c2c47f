//! Names and keys: text that is known to be well formed.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

use crate::error::quote;
use crate::limits::KEY_BYTES_MAX;
use crate::{Error, Result, json};

macro_rules! checked_text {
    ($(#[$doc:meta])* $name:ident, $check:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        pub struct $name(Arc<str>);

        impl $name {
            /// The text itself.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                $check(text).map_err(|reason| Error::invalid(format!("{} {reason}", quote(text))))?;
                Ok(Self(text.into()))
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                json::parsed(deserializer, "a string")
            }
        }
    };
}

checked_text! {
    /// The name of a queue, principal or schedule: up to 128 letters, digits, `.`, `_` and `-`, starting with a letter or digit.
    Name, check_name
}

checked_text! {
    /// A message's key: 1 to 512 bytes without control characters.
    Key, check_key
}

checked_text! {
    /// What makes messages run one at a time, in order: 1 to 512 bytes without control characters.
    Group, check_key
}

checked_text! {
    /// A saga's id: 1 to 512 bytes without control characters.
    SagaId, check_key
}

checked_text! {
    /// What makes a repeated write count once: 1 to 512 bytes without control characters.
    IdempotencyKey, check_plain_text
}

const RESERVED_PREFIX: &str = "erelong:";

impl Group {
    /// Whether this is one of the engine's own groups, which callers may select but not send to.
    pub fn is_reserved(&self) -> bool {
        self.0.starts_with(RESERVED_PREFIX)
    }
}

impl Key {
    /// Whether this is one of the engine's own keys, which callers may look up but not send.
    pub fn is_reserved(&self) -> bool {
        self.0.starts_with(RESERVED_PREFIX)
    }
}

fn check_name(text: &str) -> Result<(), &'static str> {
    let well_formed = text.len() <= 128
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'-'));
    if !well_formed {
        return Err("is not a name; use 1 to 128 letters, digits, '.', '_' and '-', starting with a letter or digit");
    }
    Ok(())
}

fn check_key(text: &str) -> Result<(), &'static str> {
    if matches!(text, "." | "..") {
        return Err("cannot be a key, a group or an id, since a URL path cannot carry it; choose another");
    }
    check_plain_text(text)
}

fn check_plain_text(text: &str) -> Result<(), &'static str> {
    if !(1..=KEY_BYTES_MAX).contains(&text.len()) {
        return Err("is empty or too long; use 1 to 512 bytes");
    }
    if text.contains(char::is_control) {
        return Err("has a control character; remove it");
    }
    Ok(())
}
