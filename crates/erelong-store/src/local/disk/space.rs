//! The key spaces of a store.

/// One ordered map of rows, kept in a fjall keyspace of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Space {
    /// Large immutable chunks of payloads.
    Bodies,
    /// Small rows that are rewritten often.
    Pages,
    /// Tiny rows that are scanned in order.
    Index,
    /// A row for each deduplication key.
    Keys,
    /// Everything else.
    Records,
}

impl Space {
    pub const ALL: [Space; 5] = [Self::Bodies, Self::Pages, Self::Index, Self::Keys, Self::Records];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Bodies => "bodies",
            Self::Pages => "pages",
            Self::Index => "index",
            Self::Keys => "keys",
            Self::Records => "records",
        }
    }

    /// fjall numbers keyspaces in order of creation, and keeps 0 for its own catalog.
    pub(super) fn keyspace_id(self) -> u64 {
        self as u64 + 1
    }
}
