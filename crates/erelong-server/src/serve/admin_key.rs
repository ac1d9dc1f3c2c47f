//! The first key of a store, and its replacement.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use erelong_core::{Caller, Code, Command, Count, Error, KeyHash, Query, Request};
use erelong_store::postgres::{PostgresOptions, PostgresStore};
use erelong_store::{LocalStore, Store, holds_node, random_key};
use tokio::time::sleep;

pub const VARIABLE: &str = "ERELONG_ADMIN_KEY";
const FILE_NAME: &str = "admin.key";
/// A key that takes the place of admin's at the node's next start. A node cannot change its rows without the others.
const NEXT_FILE_NAME: &str = "admin.key.next";
const KEY_BYTES_MAX: usize = 1024;
const PAUSE: Duration = Duration::from_millis(20);
const DEFERRALS_MAX: u32 = 250;

/// Where a key that the store accepts can be found.
pub enum KeySource {
    Environment,
    File(PathBuf),
    /// Only with whoever set the store up.
    Elsewhere,
}

/// The key in [`VARIABLE`], if it is set.
pub fn from_environment() -> Result<Option<KeyHash>> {
    std::env::var_os(VARIABLE).map(|key| checked(&key.into_vec()).context(VARIABLE)).transpose()
}

fn checked(key: &[u8]) -> Result<KeyHash> {
    ensure!(
        (1..=KEY_BYTES_MAX).contains(&key.len()) && key.iter().all(u8::is_ascii_graphic),
        "an HTTP header cannot carry this key; use 1 to {KEY_BYTES_MAX} ASCII letters, digits and punctuation marks, \
         with no spaces or line breaks"
    );
    Ok(KeyHash::of(key))
}

/// Gives a store in which no admin has a key its first: `given`, or else the one in the key file.
pub async fn establish(store: &dyn Store, data: &Path, given: Option<KeyHash>) -> Result<KeySource> {
    let file = data.join(FILE_NAME);
    apply_next(store, data).await?;
    if !has_key(store).await? {
        // The file comes before the commit, so that a crash cannot leave a store whose key nobody has.
        let key = match given {
            Some(key) => key,
            None => read_or_create(data, &file).with_context(|| format!("cannot keep the admin key in {file:?}"))?,
        };
        // Nodes of a cluster may race. They share an idempotency key, so that only the first succeeds.
        let request = Request::new(Caller::Owner, Command::SetAdminKey(key), Some(&"the first admin key".parse()?))?;
        match store.execute(request).await {
            Err(error) if error.code != Code::IdempotencyMismatch => return Err(error.into()),
            _ => {}
        }
    }

    if let Some(key) = given {
        if accepts(store, key).await? {
            return Ok(KeySource::Environment);
        }
        tracing::warn!(
            "{VARIABLE} is not applied, because this store already has another admin key; \
             use that one, or replace it with `erelong principal reset-admin`"
        );
    }
    match fs::read(&file) {
        Ok(key) if accepts(store, KeyHash::of(key.trim_ascii())).await? => Ok(KeySource::File(file)),
        _ => Ok(KeySource::Elsewhere),
    }
}

/// [`establish`], for as long as it takes to reach a leader. Unless this node `is_first`, it gives the first a while
/// to make the key, so that people know where to look.
pub async fn establish_in_cluster(
    store: &dyn Store,
    data: &Path,
    given: Option<KeyHash>,
    is_first: bool,
) -> Result<KeySource> {
    let file = data.join(FILE_NAME);
    let had_file = fs::exists(&file)?;
    let mut deferrals = if is_first || given.is_some() { 0 } else { DEFERRALS_MAX };
    loop {
        let attempt = async {
            if !store.is_ready() {
                return Ok(None);
            }
            if deferrals > 0 && !has_key(store).await? {
                deferrals -= 1;
                return Ok(None);
            }
            establish(store, data, given).await.map(Some)
        };
        match attempt.await {
            // This node made a key and lost the race, so the file would only mislead.
            Ok(Some(KeySource::Elsewhere)) if !had_file && fs::exists(&file)? => fs::remove_file(&file)?,
            Ok(Some(source)) => return Ok(source),
            Err(error) if !error.downcast_ref().is_some_and(|error: &Error| error.code.is_transient()) => {
                return Err(error);
            }
            Ok(None) | Err(_) => sleep(PAUSE).await,
        }
    }
}

async fn apply_next(store: &dyn Store, data: &Path) -> Result<()> {
    let next = data.join(NEXT_FILE_NAME);
    if fs::exists(&next)? {
        let key = read(&next).with_context(|| format!("cannot use the key in {next:?}"))?;
        // A crash may have come before the rename, and keys that were made since must stay.
        if !accepts(store, key).await? {
            set(store, key).await?;
        }
        fs::rename(&next, data.join(FILE_NAME)).with_context(|| format!("cannot rename {next:?} to {FILE_NAME}"))?;
        File::open(data)?.sync_all()?;
        tracing::warn!("the keys of admin are replaced, as `erelong principal reset-admin` asked");
    }
    Ok(())
}

async fn set(store: &dyn Store, key: KeyHash) -> Result<(), Error> {
    store.execute(Request::new(Caller::Owner, Command::SetAdminKey(key), None)?).await.map(drop)
}

async fn has_key(store: &dyn Store) -> Result<bool> {
    Ok(Count::try_from(store.read(Caller::Owner, Query::HasAdminKey).await?)?.count > 0)
}

async fn accepts(store: &dyn Store, key: KeyHash) -> Result<bool> {
    match store.read(Caller::Key(key), Query::Authenticate).await {
        Ok(_) => Ok(true),
        Err(error) if error.code == Code::Unauthenticated => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// The key in the key file of `data`, which is made if there is none, and that file.
pub fn kept_in(data: &Path) -> Result<(String, PathBuf)> {
    let file = data.join(FILE_NAME);
    read_or_create(data, &file).with_context(|| format!("cannot keep the admin key in {file:?}"))?;
    Ok((fs::read_to_string(&file)?.trim_ascii().into(), file))
}

fn read_or_create(data: &Path, file: &Path) -> Result<KeyHash> {
    if !fs::exists(file)? {
        // Servers on one database may share this folder, and must then agree on the key.
        match draft(data, &random_key()?)?.persist_noclobber(file) {
            Err(refusal) if refusal.error.kind() != io::ErrorKind::AlreadyExists => return Err(refusal.into()),
            _ => {}
        }
    }
    // Also for a file left by a crash, whose name may not be on disk yet.
    File::open(data)?.sync_all()?;
    read(file)
}

fn read(file: &Path) -> Result<KeyHash> {
    checked(fs::read(file)?.trim_ascii()).context("delete the file to have a new key made")
}

/// What came of [`replace`].
pub struct Replaced {
    pub file: PathBuf,
    /// Whether nothing changes until the node is next started.
    pub awaits_start: bool,
}

/// Gives the admin of a stopped store, of a cluster, or of a store on `postgres` a new key in place of all it had.
pub async fn replace(data: &Path, postgres: Option<&str>) -> Result<Replaced> {
    let (key, file) = (random_key()?, data.join(FILE_NAME));
    if postgres.is_none() && holds_node(data) {
        let next = data.join(NEXT_FILE_NAME);
        write(data, &next, &key).with_context(|| format!("cannot write {next:?}"))?;
        return Ok(Replaced { file, awaits_start: true });
    }
    // The commit comes first, so that a refusal leaves the old file alone.
    match postgres {
        Some(url) => {
            let store =
                PostgresStore::open(url, PostgresOptions { may_lead: false, ..PostgresOptions::default() }).await?;
            set(&store, KeyHash::of(&key)).await?;
        }
        None => LocalStore::replace_admin_key(data, KeyHash::of(&key))?,
    }
    write(data, &file, &key).with_context(|| {
        format!("the old keys are revoked, but {file:?} cannot be written; mend that and run this again")
    })?;
    Ok(Replaced { file, awaits_start: false })
}

fn write(data: &Path, file: &Path, key: &str) -> io::Result<()> {
    draft(data, key)?.persist(file)?;
    File::open(data)?.sync_all()
}

fn draft(data: &Path, key: &str) -> io::Result<tempfile::NamedTempFile> {
    // A server on PostgreSQL has no other use for the folder.
    fs::DirBuilder::new().recursive(true).mode(0o700).create(data)?;
    // A temporary file is made with mode 0600.
    let mut draft = tempfile::Builder::new().prefix(FILE_NAME).tempfile_in(data)?;
    // Under sudo, the server's own user must still be able to read it.
    if rustix::process::geteuid().is_root() {
        _ = fchown(&draft, Some(fs::metadata(data)?.uid()), None);
    }
    writeln!(draft, "{key}")?;
    draft.as_file().sync_all()?;
    Ok(draft)
}
