//! Every setting that tunes fjall.

use std::path::Path;
use std::thread;

use fjall::compaction::Leveled;
use fjall::config::{FilterPolicy, PartitioningPolicy, PinningPolicy};
use fjall::{CompressionType, Database, DatabaseBuilder, KeyspaceCreateOptions, KvSeparationOptions};

use super::Space;

pub(super) const MIB: u64 = 1 << 20;

/// Small tables keep each compaction short, and the room it needs small.
pub(super) const TABLE_BYTES: u64 = 8 * MIB;
/// A file of bodies is rewritten once this share of it is deleted.
pub(super) const STALE_SHARE: f32 = 0.5;
/// One compaction rewrites this share of such files, which bounds the room it needs.
pub(super) const REWRITE_SHARE: f32 = 0.25;

/// What the caller may choose.
#[derive(Clone, Debug)]
pub(crate) struct DiskOptions {
    /// Memory for blocks and bodies read from disk.
    pub cache_bytes: u64,
}

impl Default for DiskOptions {
    fn default() -> Self {
        Self { cache_bytes: 16 * MIB }
    }
}

/// fjall splits its cache by the number of cores. It caches nothing that is larger than one shard, and warns of shards
/// under a megabyte.
fn cache_shards() -> u64 {
    let cores = thread::available_parallelism().map_or(1, usize::from) as u64;
    (4 * cores).next_power_of_two().min(256)
}

/// Applies at every start.
pub(super) fn database(folder: &Path, options: &DiskOptions) -> DatabaseBuilder<Database> {
    Database::builder(folder)
        .cache_size(options.cache_bytes.max(cache_shards() * MIB))
        .max_journaling_size(64 * MIB)
        // Replay would compress every value again to verify it.
        .journal_compression(CompressionType::None)
        // With more, the first worker spins whenever the others are busy compacting.
        .worker_threads(1)
        // Leaves most of the usual 1,024 descriptors to connections.
        .max_cached_files(Some(256))
}

/// The size at which a memtable is flushed. A space holds two to three times this in memory.
/// Applies at every start.
pub(super) fn memtable_bytes(space: Space) -> u64 {
    match space {
        Space::Bodies => 16 * MIB,
        Space::Index | Space::Keys => 4 * MIB,
        Space::Pages | Space::Records => 2 * MIB,
    }
}

/// fjall stores these when it creates a keyspace, so a change reaches new stores only.
pub(super) fn keyspace(space: Space) -> KeyspaceCreateOptions {
    let common = KeyspaceCreateOptions::default()
        // Flushes are ours to start, at `memtable_bytes`.
        .max_memtable_size(u64::MAX)
        .compaction_strategy(std::sync::Arc::new(Leveled::default().with_table_target_size(TABLE_BYTES)))
        // Below the first level, filters and indexes go through the cache in small parts.
        .filter_block_partitioning_policy(PartitioningPolicy::new([false, true]))
        .index_block_partitioning_policy(PartitioningPolicy::new([false, true]))
        .filter_block_pinning_policy(PinningPolicy::new([true, false]))
        .index_block_pinning_policy(PinningPolicy::new([true, false]));
    match space {
        Space::Bodies => common.expect_point_read_hits(true).with_kv_separation(Some(
            KvSeparationOptions::default()
                .separation_threshold(128)
                // The length of a compressed body has no checksum, so damage could pad it.
                .compression(CompressionType::None)
                .staleness_threshold(STALE_SHARE)
                .age_cutoff(REWRITE_SHARE),
        )),
        Space::Index => common.filter_policy(FilterPolicy::disabled()),
        Space::Pages | Space::Keys | Space::Records => common,
    }
}
