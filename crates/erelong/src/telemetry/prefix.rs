//! What the names of metrics start with.

use std::str::FromStr;

use erelong_core::quote;
use serde::Deserialize;

use crate::{Error, Result};

const DEFAULT: &str = "erelong";
const LENGTH_MAX: usize = 64;

/// The word that takes the place of `erelong` in the [`names`](super::names) of metrics.
///
/// ```
/// use erelong::telemetry::{Prefix, names};
///
/// assert_eq!("litebus".parse::<Prefix>()?.apply(names::INBOX.depth), "litebus.inbox.queue.depth");
/// assert!("lite bus".parse::<Prefix>().is_err());
/// # Ok::<(), erelong::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Prefix(String);

impl Prefix {
    /// `name` under this prefix.
    pub fn apply(&self, name: &str) -> String {
        name.strip_prefix(DEFAULT).map_or_else(|| name.to_owned(), |rest| format!("{}{rest}", self.0))
    }
}

impl Default for Prefix {
    fn default() -> Self {
        Self(DEFAULT.into())
    }
}

impl FromStr for Prefix {
    type Err = Error;

    /// Takes only what Prometheus would spell the same way.
    fn from_str(text: &str) -> Result<Self> {
        let is_word = |word: &str| !word.is_empty() && word.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9'));
        if text.len() > LENGTH_MAX || !text.starts_with(char::is_lowercase) || !text.split('_').all(is_word) {
            return Err(Error::invalid(format!(
                "{} is not a prefix; use up to {LENGTH_MAX} lower-case letters and digits, with a letter first and \
                 one _ between words",
                quote(text)
            )));
        }
        Ok(Self(text.into()))
    }
}

impl TryFrom<String> for Prefix {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map_err(|error: Error| error.detail)
    }
}
