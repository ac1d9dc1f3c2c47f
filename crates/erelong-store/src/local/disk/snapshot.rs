//! Reads of the rows as they stood between two commits.

use std::sync::Arc;

use fjall::{Readable, Slice};

use super::engine::Engine;
use super::journal::WITNESS_KEY;
use super::{DiskError, Space};

/// A view that no later commit changes. It pins memory and files, so hold it briefly.
#[derive(Clone)]
pub(crate) struct Snapshot(Arc<View>);

struct View {
    instant: fjall::Snapshot,
    engine: Arc<Engine>,
}

impl Snapshot {
    pub(super) fn new(engine: &Arc<Engine>) -> Self {
        Self(Arc::new(View { instant: engine.database.snapshot(), engine: Arc::clone(engine) }))
    }

    pub(super) fn engine(&self) -> &Arc<Engine> {
        &self.0.engine
    }

    pub(super) fn seqno(&self) -> u64 {
        self.0.instant.seqno()
    }

    pub fn get(&self, space: Space, key: &[u8]) -> Result<Option<Slice>, DiskError> {
        let View { instant, engine } = &*self.0;
        engine.read(space, || instant.get(engine.keyspace(space), key))
    }

    /// The rows with `from <= key < before`, in order.
    pub fn range(
        &self,
        space: Space,
        from: &[u8],
        before: &[u8],
    ) -> impl Iterator<Item = Result<(Slice, Slice), DiskError>> + use<> {
        let view = Arc::clone(&self.0);
        self.0
            .instant
            .range(self.0.engine.keyspace(space), from..before.max(from))
            .map(move |row| view.engine.read(space, || row.into_inner()))
            .filter(|row| !matches!(row, Ok((key, _)) if **key == WITNESS_KEY))
    }
}
