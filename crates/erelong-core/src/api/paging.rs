//! Pages of a list.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use std::fmt::Display;
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use crate::limits::{BATCH_MAX, check_page_size};
use crate::{Error, Result};

/// Tells a cursor from other text that happens to be base64.
const MARK: char = '>';

/// Which page of a list to return.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(default)]
pub struct Paging {
    /// The most entries to return; 100 by default.
    #[schemars(range(min = 1, max = BATCH_MAX))]
    pub limit: u32,
    /// The `next` of the page before.
    pub cursor: Option<String>,
}

impl Default for Paging {
    fn default() -> Self {
        Self { limit: 100, cursor: None }
    }
}

impl Paging {
    /// The cursor of the page that starts at `first`.
    pub(crate) fn cursor_at(first: &impl Display) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(format!("{MARK}{first}"))
    }

    /// Where the page starts, and its size.
    pub(crate) fn open<T: FromStr>(&self) -> Result<(Option<T>, usize)> {
        check_page_size("limit", self.limit)?;
        let read = |cursor: &String| {
            let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?).ok()?;
            text.strip_prefix(MARK)?.parse().ok()
        };
        let first = self.cursor.as_ref().map(|cursor| read(cursor).ok_or_else(Self::foreign_cursor)).transpose()?;
        Ok((first, self.limit as usize))
    }

    pub(crate) fn foreign_cursor() -> Error {
        Error::invalid("cursor: it does not belong to this list; pass the `next` of its last page unchanged")
    }
}
