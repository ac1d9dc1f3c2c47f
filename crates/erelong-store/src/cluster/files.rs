//! A node's data directory. `docs/storage-format.md` lists what is in it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::link::ClusterId;
use super::log::Log;
use super::types::{LogIdentity, Members, encode};
use crate::OpenError;
use crate::local::disk::directory::{self, Lock, NODE_FOLDERS, RECORD, create_private, exists, sync_parent};
use crate::local::disk::identity::{Format, Identity, write_whole};

const LOG_FORMAT: Format = Format { magic: *b"ERELONGL", epoch: 1, reader_contract: 1 };
const LOG: &str = NODE_FOLDERS[0];
const STATE: &str = NODE_FOLDERS[1];
pub(super) const SEED: &str = NODE_FOLDERS[2];
/// A whole state that takes the place of [`STATE`]. Renaming one to this is the moment it is chosen.
const NEXT_STATE: &str = "state.next";
const INCOMING: &str = "incoming";
const CHARTER: &str = "charter";

/// A node's directory, locked until it is released or dropped.
pub(super) struct Files {
    pub path: PathBuf,
    pub node: u64,
    pub log_identity: LogIdentity,
    lock: Lock,
}

/// What a node writes down once, before it takes any part in a cluster.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Charter {
    pub node: u64,
    pub cluster: ClusterId,
    /// The first voters, on the node that founded the cluster. Empty on all others.
    pub founders: Members,
}

impl Files {
    /// Locks the directory of `node`, or creates one. No file changes until every identity record has passed.
    pub fn claim(path: &Path, node: u64) -> Result<(Self, Option<Charter>), OpenError> {
        let path = std::path::absolute(path).map_err(OpenError::io(path))?;
        create_private(&path).map_err(OpenError::io(&path))?;
        let lock = Lock::take(&path)?;
        directory::move_if_unused(&path, &path.join(SEED))?;
        if directory::has_store_files(&path)? {
            return Err(OpenError::Refused(format!(
                "{} holds the store of a single node; start it without --cluster, or back it up and restore it as the \
                 start of a cluster",
                path.display()
            )));
        }
        let (log, record) = (path.join(LOG), path.join(LOG).join(RECORD));
        let state = path.join(if exists(&path.join(NEXT_STATE))? { NEXT_STATE } else { STATE });
        let has_charter = exists(&log.join(CHARTER))?;
        // The log is made first, then the state, then the charter. So each vouches for those before it.
        let is_old = exists(&record)? || exists(&state)? || has_charter;
        let identity = is_old.then(|| Identity::read(&record, &LOG_FORMAT)).transpose()?;
        for store in [&state, &path.join(SEED)] {
            if directory::has_store_files(store)? || (has_charter && *store == state) {
                Identity::read(&store.join(RECORD), &directory::FORMAT)?;
            }
        }
        let is_used = is_old && Log::check(&log)?;
        let charter = (has_charter || is_used).then(|| read_charter(&log.join(CHARTER), node)).transpose()?;

        let identity = identity.map_or_else(|| create_log(&log), Ok).map_err(OpenError::io(&log))?;
        let files = Self { path, node, log_identity: identity.store_id, lock };
        let tidied = files.finish_swap().and_then(|()| remove_folder(&files.path.join(INCOMING)));
        tidied.map_err(OpenError::io(&files.path))?;
        Ok((files, charter))
    }

    pub fn release(&self) {
        self.lock.release();
    }

    pub fn log(&self) -> PathBuf {
        self.path.join(LOG)
    }

    pub fn state(&self) -> PathBuf {
        self.path.join(STATE)
    }

    /// The restored store that a new cluster starts from, until it has become the state.
    pub fn seed(&self) -> Option<PathBuf> {
        Some(self.path.join(SEED)).filter(|seed| seed.exists())
    }

    /// A new place in which to build a state.
    pub fn incoming(&self) -> Incoming {
        Incoming(self.path.join(INCOMING).join(format!("{:016x}", fastrand::u64(..))))
    }

    /// Makes the closed store at `source` the state. A crash leaves the old one or the new.
    pub fn swap_state(&self, source: &Path) -> io::Result<()> {
        let next = self.path.join(NEXT_STATE);
        fs::rename(source, &next)?;
        sync_parent(&next)?;
        sync_parent(source)?;
        self.finish_swap()
    }

    fn finish_swap(&self) -> io::Result<()> {
        let next = self.path.join(NEXT_STATE);
        if next.try_exists()? {
            remove_folder(&self.state())?;
            fs::rename(&next, self.state())?;
            sync_parent(&next)?;
        }
        Ok(())
    }

    pub fn write_charter(&self, charter: &Charter) -> io::Result<()> {
        let mut bytes = encode(charter);
        bytes.extend(xxh3_64(&bytes).to_le_bytes());
        write_whole(&self.log().join(CHARTER), &bytes)
    }
}

/// Locks a stopped node's directory and checks its log, changing nothing. Returns the folder that holds its rows.
pub(crate) fn inspect(path: &Path) -> Result<(Lock, PathBuf), OpenError> {
    let (lock, log) = (Lock::take(path)?, path.join(LOG));
    Identity::read(&log.join(RECORD), &LOG_FORMAT)?;
    if Log::check(&log)? {
        decode_charter(&log.join(CHARTER))?;
        Log::verify(&log)?;
    }
    let rows = [SEED, NEXT_STATE].into_iter().map(|name| path.join(name)).find(|folder| folder.exists());
    Ok((lock, rows.unwrap_or_else(|| path.join(STATE))))
}

/// A folder that is removed unless it becomes the state first.
pub(super) struct Incoming(pub PathBuf);

impl Drop for Incoming {
    fn drop(&mut self) {
        // The next start tries again.
        _ = remove_folder(&self.0);
    }
}

fn create_log(folder: &Path) -> io::Result<Identity> {
    create_private(folder)?;
    Log::create(folder)?;
    let identity = Identity::random()?;
    identity.write(&folder.join(RECORD), &LOG_FORMAT).map(|()| identity)
}

fn decode_charter(file: &Path) -> Result<Charter, OpenError> {
    let bytes = fs::read(file).map_err(OpenError::required(file))?;
    bytes
        .split_last_chunk()
        .filter(|(content, checksum)| xxh3_64(content).to_le_bytes() == **checksum)
        .and_then(|(content, _)| postcard::from_bytes(content).ok())
        .ok_or_else(|| OpenError::damaged(file, "its checksum does not match"))
}

fn read_charter(file: &Path, node: u64) -> Result<Charter, OpenError> {
    let charter = decode_charter(file)?;
    if charter.node != node {
        return Err(OpenError::Refused(format!(
            "{} belongs to node {}, not to node {node}; correct --node or --data",
            file.display(),
            charter.node
        )));
    }
    Ok(charter)
}

fn remove_folder(folder: &Path) -> io::Result<()> {
    fs::remove_dir_all(folder)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// What to do about a node that can never take part again.
pub(super) fn how_to_replace(node: u64) -> String {
    format!(
        "it stays out of the cluster. Start a node with a new, higher id on an empty directory, and put that in the \
         place of node {node} with `erelong cluster replace`"
    )
}

/// One node alone is mended from a backup, but a node of a cluster from the others.
pub(super) fn advise(error: OpenError, node: u64) -> OpenError {
    let fault = match &error {
        OpenError::Missing { file } => format!("{} is missing", file.display()),
        OpenError::Damaged { file, offset, cause } => {
            let at = offset.map(|offset| format!(" at offset {offset}")).unwrap_or_default();
            format!("{} is damaged{at} ({cause})", file.display())
        }
        _ => return error,
    };
    OpenError::Refused(format!("{fault}, so this node may have lost acknowledged writes, and {}", how_to_replace(node)))
}
