//! What the engine asks of its journals: named bytes with metadata, which no public interface reaches.
//!
//! Receipts and logs store these types, so variants and fields are never renamed or reordered.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Interval;

/// The most journals in a store.
pub const JOURNALS_MAX: usize = 32;
/// The most content in one journal.
pub const JOURNAL_BYTES_MAX: usize = 2 << 20;
/// The most content in all journals together.
pub const TOTAL_BYTES_MAX: usize = 64 << 20;
/// The most content in one page.
pub const PAGE_BYTES_MAX: usize = 64 << 10;
/// The most bytes in one journal's property keys and values together.
pub const METADATA_BYTES_MAX: usize = 8 << 10;
/// The most properties on one journal.
pub const PROPERTIES_MAX: usize = 64;
/// The longest name, property key or property value.
pub const TEXT_BYTES_MAX: usize = 512;
/// How long a command's success is remembered. The engine repeats at once, and may run thousands a second.
pub const RECEIPT_LIFE: Interval = Interval::from_secs(60);

// The total follows from the other two limits, so no rule has to add it up.
const _: () = assert!(JOURNALS_MAX * JOURNAL_BYTES_MAX <= TOTAL_BYTES_MAX && PAGE_BYTES_MAX <= JOURNAL_BYTES_MAX);

/// The property that names a journal's owner. Any change to it raises the generation.
pub const OWNER: &str = "owner";
/// The property that says why a journal is poisoned. Setting or clearing it raises the generation.
pub const POISON: &str = "poison";

/// A journal's metadata.
pub type Properties = BTreeMap<String, String>;

/// What a write of content must match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fence {
    /// Differs between two journals that had the same name.
    pub instance: u64,
    /// Rises when the owner or the poison changes.
    pub generation: u64,
    /// Rises with each write of content.
    pub revision: u64,
}

/// What a conditional write of metadata must match. No two journals ever share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ETag {
    pub(crate) instance: u64,
    pub(crate) version: u64,
}

/// All about a journal but its content.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// Its name.
    pub name: String,
    /// The state of its content and ownership.
    pub fence: Fence,
    /// The state of its metadata.
    pub etag: ETag,
    /// How many bytes it holds.
    pub length: usize,
    /// Its metadata.
    pub properties: Properties,
}

/// A write to a journal. Only [`Caller::Journal`](crate::Caller::Journal) may make one, except for the first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields' types describe them")]
pub enum JournalCommand {
    /// Creates the protected identity and the catalog, or checks them if they were ever created. Only an admin may.
    /// Replies [`Done`](crate::Done).
    BootstrapIdentity,
    /// Creates an empty journal, unless it exists. Replies its [`Header`].
    Create { name: String, properties: Properties },
    /// Sets properties, or with `None` removes them, if `etag` matches or is absent. Replies [`Found`], which is
    /// empty if nothing was done.
    UpdateMetadata { name: String, etag: Option<ETag>, changes: BTreeMap<String, Option<String>> },
    /// Adds to the content. Replies the new [`Fence`].
    Append { name: String, fence: Fence, content: Content },
    /// Swaps the whole content. Replies the new [`Fence`].
    Replace { name: String, fence: Fence, content: Content },
    /// Removes the journal. Replies [`Done`](crate::Done).
    Delete { name: String, fence: Fence },
}

/// A read of journals. Only [`Caller::Journal`](crate::Caller::Journal) may make one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields' types describe them")]
pub enum JournalQuery {
    /// Replies [`Found`].
    Header { name: String },
    /// Replies up to `bytes` of [`Content`] from `offset` on, if the header still has this fence and ETag.
    Page { name: String, fence: Fence, etag: ETag, offset: usize, bytes: usize },
    /// Replies the [`Catalog`].
    Catalog,
}

impl JournalQuery {
    /// Asks for a page of the journal as `header` shows it.
    pub fn page(header: &Header, offset: usize, bytes: usize) -> Self {
        Self::Page { name: header.name.clone(), fence: header.fence, etag: header.etag, offset, bytes }
    }
}

/// A journal's header, or nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Found(pub Option<Header>);

/// Every journal, by name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Catalog(pub Vec<Header>);

/// Bytes of a journal. JSON carries them as base64, where it would spell out a number for each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Content(pub Bytes);

impl Serialize for Content {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.serialize_str(&STANDARD.encode(&self.0))
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            Ok(Self(STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)?.into()))
        } else {
            Bytes::deserialize(deserializer).map(Self)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_commands_keep_their_names_and_numbers() {
        let (name, content) = (|| "j".to_owned(), || Content(Bytes::from_static(b"\xff\x00")));
        let fence = Fence { instance: 7, generation: 8, revision: 9 };
        let etag = Some(ETag { instance: 7, version: 6 });
        let forms: [(_, &[u8], _); _] = [
            (JournalCommand::BootstrapIdentity, b"\0", r#""BootstrapIdentity""#),
            (
                JournalCommand::Create { name: name(), properties: [("k".into(), "v".into())].into() },
                b"\x01\x01j\x01\x01k\x01v",
                r#"{"Create":{"name":"j","properties":{"k":"v"}}}"#,
            ),
            (
                JournalCommand::UpdateMetadata { name: name(), etag, changes: [("k".into(), None)].into() },
                b"\x02\x01j\x01\x07\x06\x01\x01k\0",
                r#"{"UpdateMetadata":{"name":"j","etag":{"instance":7,"version":6},"changes":{"k":null}}}"#,
            ),
            (
                JournalCommand::Append { name: name(), fence, content: content() },
                b"\x03\x01j\x07\x08\x09\x02\xff\0",
                r#"{"Append":{"name":"j","fence":{"instance":7,"generation":8,"revision":9},"content":"/wA="}}"#,
            ),
            (
                JournalCommand::Replace { name: name(), fence, content: content() },
                b"\x04\x01j\x07\x08\x09\x02\xff\0",
                r#"{"Replace":{"name":"j","fence":{"instance":7,"generation":8,"revision":9},"content":"/wA="}}"#,
            ),
            (
                JournalCommand::Delete { name: name(), fence },
                b"\x05\x01j\x07\x08\x09",
                r#"{"Delete":{"name":"j","fence":{"instance":7,"generation":8,"revision":9}}}"#,
            ),
        ];
        for (command, binary, json) in forms {
            assert_eq!(postcard::to_vec(&command).unwrap(), binary);
            assert_eq!(serde_json::to_string(&command).unwrap(), json);
            assert_eq!(postcard::from_bytes::<JournalCommand>(binary).unwrap(), command);
            assert_eq!(serde_json::from_str::<JournalCommand>(json).unwrap(), command);
        }
    }
}
