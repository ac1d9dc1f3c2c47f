//! What the machine tells about its disk and processes. Memory and processor time are known on Linux only.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, io};

use anyhow::{Context, Result};
use tempfile::TempDir;

const SYNCS: usize = 51;
/// Linux reports processor time in hundredths of a second, whatever its own tick.
const TICK: Duration = Duration::from_millis(10);

/// A new folder inside `parent`, or else somewhere on a real disk: in memory, a sync would cost nothing.
pub fn scratch_folder(parent: Option<&Path>) -> Result<TempDir> {
    let usual = || [env::temp_dir(), "/var/tmp".into()].into_iter().find(|folder| is_on_disk(folder));
    let parent = parent.map(PathBuf::from).or_else(usual).unwrap_or_else(|| ".".into());
    fs::create_dir_all(&parent)
        .and_then(|()| tempfile::Builder::new().prefix("erelong-bench-").tempdir_in(&parent))
        .with_context(|| format!("cannot make a folder in {}; choose another with --data", parent.display()))
}

fn is_on_disk(folder: &Path) -> bool {
    const TMPFS_MAGIC: i128 = 0x0102_1994;
    rustix::fs::statfs(folder).is_ok_and(|system| i128::from(system.f_type) != TMPFS_MAGIC)
}

/// The median time to append 4 KiB to a file in `folder` and sync it.
pub fn sync_time(folder: &Path) -> io::Result<Duration> {
    let mut file = tempfile::tempfile_in(folder)?;
    let mut times = [Duration::ZERO; SYNCS];
    for time in &mut times {
        let start = Instant::now();
        file.write_all(&[1; 4096])?;
        file.sync_data()?;
        *time = start.elapsed();
    }
    times.sort();
    Ok(times[SYNCS / 2])
}

/// The disk space that `path` takes. A running store deletes files, so those that vanish count as nothing.
pub fn disk_bytes(path: &Path) -> u64 {
    let inside = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| disk_bytes(&entry.path()));
    fs::metadata(path).map_or(0, |metadata| metadata.blocks() * 512) + inside.sum::<u64>()
}

/// A running process, by id.
#[derive(Clone, Copy)]
pub struct Process(pub u32);

impl Process {
    pub fn this() -> Self {
        Self(std::process::id())
    }

    /// Its proportional set size.
    pub fn memory_bytes(self) -> Option<u64> {
        self.size("smaps_rollup", "Pss:")
    }

    /// The largest resident size it has had.
    pub fn peak_memory_bytes(self) -> Option<u64> {
        self.size("status", "VmHWM:")
    }

    /// The processor time it has used, in user and kernel mode.
    pub fn cpu_time(self) -> Option<Duration> {
        let stat = self.read("stat")?;
        let ticks = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2).map(|field| field.parse::<u32>().ok());
        Some(TICK * ticks.sum::<Option<u32>>()?)
    }

    fn size(self, file: &str, label: &str) -> Option<u64> {
        let text = self.read(file)?;
        let kibibytes = text.lines().find_map(|line| line.strip_prefix(label))?.trim_end_matches("kB").trim();
        Some(kibibytes.parse::<u64>().ok()? * 1024)
    }

    fn read(self, file: &str) -> Option<String> {
        fs::read_to_string(format!("/proc/{}/{file}", self.0)).ok()
    }
}
