//! An alarm's message, and a saga's state. Large ones are stored apart, so that other changes do not rewrite them.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::tables::{Family, ReadTables, RecordKey};
use crate::{NewMessage, Result, Subject};

const INLINE_BYTES_MAX: usize = 512;

/// JSON text.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::rules) enum Part {
    Inline(String),
    Apart { bytes: usize },
}

#[derive(Clone, Copy)]
pub(in crate::rules) enum Kind {
    State,
    Message,
}

impl Kind {
    pub fn key(self, subject: &Subject) -> RecordKey {
        RecordKey::new(Family::Part, &[&subject.to_bytes(), &[0, self as u8]])
    }
}

impl Part {
    pub fn of(json: &[u8]) -> Self {
        match json.len() {
            ..=INLINE_BYTES_MAX => Self::Inline(str::from_utf8(json).expect("JSON is UTF-8").to_owned()),
            bytes => Self::Apart { bytes },
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Inline(json) => json.len(),
            Self::Apart { bytes } => *bytes,
        }
    }

    pub fn is_apart(&self) -> bool {
        matches!(self, Self::Apart { .. })
    }
}

/// The text of each part, or `None` where its record is lost.
pub(in crate::rules) async fn load(
    tables: &mut impl ReadTables,
    parts: &[(Kind, Subject, &Part)],
) -> Result<Vec<Option<Bytes>>> {
    let keys: Vec<_> = parts.iter().filter(|(.., part)| part.is_apart()).map(|(kind, of, _)| kind.key(of)).collect();
    let mut apart = tables.records_at(&keys).await?.into_iter();
    let text = |(.., part): &(_, _, &Part)| match part {
        Part::Inline(json) => Some(Bytes::copy_from_slice(json.as_bytes())),
        Part::Apart { .. } => apart.next().flatten(),
    };
    Ok(parts.iter().map(text).collect())
}

pub(in crate::rules) fn message_of(json: Option<Bytes>) -> Option<NewMessage> {
    serde_json::from_slice(&json?).ok()
}
