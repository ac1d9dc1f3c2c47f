//! How a store is, apart from what its tables say.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::statvfs;

use crate::ClusterStatus;

/// What this process knows of its own part of the store. Finding it out needs no quorum.
#[derive(Clone, Debug, Default)]
pub struct Vitals {
    /// The data directory, if the store has one.
    pub disk: Option<DiskUse>,
    /// The cluster, if this is a node of one.
    pub cluster: Option<ClusterStatus>,
    /// The jobs that ran beside the store. The engine fills this in.
    pub jobs: JobCounts,
}

/// A data directory and its file system, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct DiskUse {
    /// What the directory's files take.
    pub used: u64,
    /// What is free on the file system.
    pub available: u64,
    /// How large the file system is.
    pub capacity: u64,
    /// What may still be written before sends are refused. It is unknown while the store reopens its files.
    pub headroom: Option<u64>,
}

/// What has become of jobs since the process started.
#[derive(Clone, Copy, Debug, Default)]
pub struct JobCounts {
    /// Runs of a job, retries included.
    pub run: u64,
    /// Shards that were taken over from an owner that died.
    pub adopted: u64,
    /// Shards that were given up as poisoned.
    pub poisoned: u64,
}

impl DiskUse {
    pub(crate) async fn of(directory: PathBuf, headroom: Option<u64>) -> Option<Self> {
        let measure = move || {
            let disk = statvfs(&directory).ok()?;
            let [available, capacity] = [disk.f_bavail, disk.f_blocks].map(|it| it.saturating_mul(disk.f_frsize));
            Some(Self { used: bytes_in(&directory).ok()?, available, capacity, headroom })
        };
        tokio::task::spawn_blocking(measure).await.ok()?
    }
}

/// Files come and go meanwhile, and one that has gone takes no room.
fn bytes_in(directory: &Path) -> io::Result<u64> {
    let size = |entry: fs::DirEntry| match entry.metadata()? {
        folder if folder.is_dir() => bytes_in(&entry.path()),
        // Journals are sparse, so their length says little.
        file => Ok(file.blocks() * 512),
    };
    Ok(fs::read_dir(directory)?.filter_map(|entry| entry.and_then(size).ok()).sum())
}
