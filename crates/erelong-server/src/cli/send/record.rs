//! What is known of each send of a file, kept in the user's state folder so that it can be resumed.
//!
//! A send has one file, which it locks while it runs. Each line of that file is a whole [`Progress`], synced before
//! the batch that it announces leaves. The last whole line counts.

use std::env;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use erelong_core::{Name, Time};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::lines::hex;

/// How many finished sends to one queue are remembered, so that resuming one of them sends nothing.
const FINISHED_KEPT: usize = 100;

/// How far a send has come.
#[derive(Clone, Serialize, Deserialize)]
pub struct Progress {
    /// Makes the idempotency keys of this send unlike those of any other.
    pub run: String,
    /// The file's full path, or `-`.
    pub source: String,
    /// The digest of the whole file.
    pub digest: String,
    /// The messages in the whole file.
    pub messages: u64,
    /// All up to here are stored.
    pub sent: Mark,
    /// The batch after those, if it may or may not be stored.
    pub doubt: Option<Doubt>,
}

/// A place in a file.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mark {
    pub messages: u64,
    pub line: u64,
    /// The digest of the file up to here.
    pub digest: String,
}

/// A batch that left, and was not answered.
#[derive(Clone, Serialize, Deserialize)]
pub struct Doubt {
    pub end: Mark,
    /// The store's time before it first left. The store remembers it for an hour from some time after this.
    pub since: Time,
    /// Stands for the API key that it was sent with, since a store remembers it for that caller alone.
    pub caller: String,
}

impl Progress {
    pub fn is_finished(&self) -> bool {
        self.sent.messages == self.messages && self.doubt.is_none()
    }
}

/// The records of sends to one queue of one server.
pub struct Records {
    pub folder: PathBuf,
}

/// The record of a send, locked by this process.
pub struct Record {
    file: File,
    path: PathBuf,
    pub progress: Progress,
}

impl Records {
    pub fn open(url: &str, queue: &Name) -> Result<Self> {
        let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        let state = state.or_else(|| Some(env::home_dir()?.join(".local/state")));
        let state = state.context("there is no home folder to note progress in; set XDG_STATE_HOME to a folder")?;
        let folder = state.join("erelong/sends").join(hex(&Sha256::digest(format!("{queue} {url}"))));
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).with_context(|| cannot_write(&state))?;
        Ok(Self { folder })
    }

    /// Every send that is on record, newest first. Forgets the oldest finished ones.
    pub fn list(&self) -> Result<Vec<Progress>> {
        // Another send may remove a file at any moment.
        let dated = fs::read_dir(&self.folder)?.filter_map(|entry| {
            let file = File::open(entry.ok()?.path()).ok()?;
            Some((file.metadata().ok()?.modified().ok()?, last_progress(&file)?))
        });
        let mut dated: Vec<_> = dated.collect();
        dated.sort_by_key(|(modified, _)| std::cmp::Reverse(*modified));
        for (_, old) in dated.iter().filter(|(_, progress)| progress.is_finished()).skip(FINISHED_KEPT) {
            let _ = fs::remove_file(self.folder.join(&old.run));
        }
        Ok(dated.into_iter().map(|(_, progress)| progress).collect())
    }

    /// Starts the record of a new send.
    pub fn create(&self, progress: Progress) -> Result<Record> {
        let path = self.folder.join(&progress.run);
        let create = || {
            let file = File::options().append(true).create_new(true).open(&path)?;
            file.lock()?;
            File::open(&self.folder)?.sync_all().map(|()| file)
        };
        Ok(Record { file: create().with_context(|| cannot_write(&self.folder))?, path, progress })
    }

    /// Takes over the record of a send, unless that send is still running.
    pub fn claim(&self, run: &str) -> Result<Option<Record>> {
        let path = self.folder.join(run);
        let file = File::options().read(true).append(true).open(&path).with_context(|| cannot_write(&self.folder))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        // It may have gone further since it was listed.
        let progress = last_progress(&file).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Some(Record { file, path, progress }))
    }
}

impl Record {
    /// Puts the progress on disk.
    pub fn save(&mut self) -> Result<()> {
        // The line break comes first, to end a line that a crash tore.
        let line = format!("\n{}", serde_json::to_string(&self.progress)?);
        self.file
            .write_all(line.as_bytes())
            .and_then(|()| self.file.sync_data())
            .with_context(|| cannot_write(&self.path))
    }

    pub fn remove(self) -> Result<()> {
        fs::remove_file(&self.path).with_context(|| cannot_write(&self.path))
    }
}

fn last_progress(file: &File) -> Option<Progress> {
    let lines = BufReader::new(file).split(b'\n');
    // A failed read must not pass for the end: an earlier line would have messages sent again.
    lines.map(Result::ok).try_fold(None, |last, line| Some(serde_json::from_slice(&line?).ok().or(last)))?
}

fn cannot_write(path: &Path) -> String {
    format!("cannot note progress in {} (XDG_STATE_HOME chooses another folder)", path.display())
}
