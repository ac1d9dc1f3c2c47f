//! The read-only check of fjall's other files.
//!
//! Each keyspace has a `current` file that names a version file, which lists its tables and blob
//! files. fjall trusts both without their checksum, and deletes whatever they do not mention.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use lsm_tree::{Cache, Checksum, Table};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use super::fields::{field_at, next};
use super::journal::Tips;
use super::{OpenError, Space};

/// How long an error may wait for the name of the damaged file.
const SEARCH_TIME: Duration = Duration::from_secs(2);

/// Checks that every file is there, and returns the newest batch in each space's tables.
pub(super) fn verify(folder: &Path) -> Result<Tips, OpenError> {
    let marker = folder.join("version");
    if fs::read(&marker).map_err(OpenError::required(&marker))? != b"FJL\x03" {
        return Err(OpenError::damaged(&marker, "it does not name fjall's third format"));
    }
    // The catalog says which keyspaces exist. It is small enough to verify in full.
    let catalog = Manifest::read(&keyspace_folder(folder, 0))?;
    catalog.tables.iter().try_for_each(Listed::verify)?;

    let mut tips = Tips::default();
    for space in Space::ALL {
        tips[space as usize] = Manifest::read(&keyspace_folder(folder, space.keyspace_id()))?.newest_seqno()?;
    }
    Ok(tips)
}

/// Reads every table and blob file to its end, and tells `progress` the bytes done and the bytes in all.
pub(super) fn verify_contents(folder: &Path, mut progress: impl FnMut(u64, u64)) -> Result<(), OpenError> {
    let mut files = Vec::new();
    for space in Space::ALL {
        let manifest = Manifest::read(&keyspace_folder(folder, space.keyspace_id()))?;
        for file in manifest.tables.into_iter().chain(manifest.blob_files) {
            files.push((fs::metadata(&file.path).map_err(OpenError::required(&file.path))?.len(), file));
        }
    }
    let (mut done, total) = (0, files.iter().map(|(bytes, _)| bytes).sum());
    files.iter().try_for_each(|(bytes, file)| {
        done += bytes;
        file.verify().map(|()| progress(done, total))
    })
}

/// Looks for the file behind an error of fjall's, which names none.
pub(super) fn find_damage(folder: &Path, spaces: &[Space]) -> Option<OpenError> {
    let deadline = Instant::now() + SEARCH_TIME;
    let manifests =
        spaces.iter().filter_map(|space| Manifest::read(&keyspace_folder(folder, space.keyspace_id())).ok());
    manifests
        .flat_map(|manifest| manifest.tables.into_iter().chain(manifest.blob_files))
        .take_while(|_| Instant::now() < deadline)
        .find_map(|file| file.verify().err())
}

fn keyspace_folder(folder: &Path, id: u64) -> PathBuf {
    folder.join(format!("keyspaces/{id}"))
}

#[derive(Default)]
struct Manifest {
    tables: Vec<Listed>,
    blob_files: Vec<Listed>,
}

struct Listed {
    path: PathBuf,
    checksum: u128,
}

impl Manifest {
    fn read(keyspace: &Path) -> Result<Self, OpenError> {
        fs::metadata(keyspace).map_err(OpenError::required(keyspace))?;
        let current = keyspace.join("current");
        let pointer = fs::read(&current).map_err(OpenError::required(&current))?;
        let (Some(id), Some(checksum), Some([0])) = (field_at(&pointer, 0), field_at(&pointer, 8), pointer.get(24..))
        else {
            return Err(OpenError::damaged(&current, "it has the wrong length or checksum type"));
        };
        let version = keyspace.join(format!("v{}", u64::from_le_bytes(id)));
        // Either file may be the one at fault, so name both.
        let bytes = fs::read(&version).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                OpenError::damaged(&current, format!("it names {}, which is missing", version.display()))
            }
            _ => OpenError::io(&version)(error),
        })?;
        if xxh3_128(&bytes) != u128::from_le_bytes(checksum) {
            return Err(OpenError::damaged(
                &version,
                format!("it does not match the checksum in {}", current.display()),
            ));
        }
        Self::parse(keyspace, &bytes).map_err(|error| OpenError::damaged(&version, error.to_string()))
    }

    fn parse(keyspace: &Path, bytes: &[u8]) -> io::Result<Self> {
        let archive = sfa::Reader::from_reader(&mut io::Cursor::new(bytes)).map_err(io::Error::other)?;
        let section = |name: &[u8]| {
            let start = archive.toc().section(name).and_then(|section| bytes.get(section.pos() as usize..));
            start.ok_or_else(|| io::Error::other("a section is absent"))
        };
        let mut manifest = Self::default();
        let levels = &mut section(b"tables")?;
        for _level in 0..u8::from_le_bytes(next(levels)?) {
            for _run in 0..u8::from_le_bytes(next(levels)?) {
                for _table in 0..u32::from_le_bytes(next(levels)?) {
                    manifest.tables.push(Listed::parse(&keyspace.join("tables"), levels)?);
                    let _ingestion_seqno = next::<8>(levels)?;
                }
            }
        }
        let blob_files = &mut section(b"blob_files")?;
        for _ in 0..u32::from_le_bytes(next(blob_files)?) {
            manifest.blob_files.push(Listed::parse(&keyspace.join("blobs"), blob_files)?);
        }
        Ok(manifest)
    }

    /// Reads only the files' ends. Blocks and bodies are verified when they are read.
    fn newest_seqno(&self) -> Result<u64, OpenError> {
        for file in self.tables.iter().chain(&self.blob_files) {
            let opened = File::open(&file.path).map_err(OpenError::required(&file.path))?;
            if sfa::Reader::from_reader(&mut BufReader::new(opened)).is_err() {
                return Err(OpenError::damaged(&file.path, "its table of contents is unreadable"));
            }
        }
        let cache = Arc::new(Cache::with_capacity_bytes(0));
        self.tables.iter().try_fold(0, |newest, file| {
            let checksum = Checksum::from_raw(file.checksum);
            match Table::recover(file.path.clone(), checksum, 0, 0, Arc::clone(&cache), None, false, false) {
                Ok(table) => Ok(table.get_highest_seqno().max(newest)),
                Err(error) => {
                    Err(file.verify().err().unwrap_or_else(|| OpenError::damaged(&file.path, error.to_string())))
                }
            }
        })
    }
}

impl Listed {
    fn parse(folder: &Path, bytes: &mut &[u8]) -> io::Result<Self> {
        let id = u64::from_le_bytes(next(bytes)?);
        let _checksum_type = next::<1>(bytes)?;
        Ok(Self { path: folder.join(id.to_string()), checksum: u128::from_le_bytes(next(bytes)?) })
    }

    fn verify(&self) -> Result<(), OpenError> {
        if checksum_of(&self.path).map_err(OpenError::required(&self.path))? == self.checksum {
            Ok(())
        } else {
            Err(OpenError::damaged(&self.path, "its checksum does not match"))
        }
    }
}

fn checksum_of(path: &Path) -> io::Result<u128> {
    let mut reader = BufReader::with_capacity(256 << 10, File::open(path)?);
    let mut checksum = Xxh3Default::new();
    while let bytes @ [_, ..] = reader.fill_buf()? {
        checksum.update(bytes);
        let count = bytes.len();
        reader.consume(count);
    }
    Ok(checksum.digest128())
}
