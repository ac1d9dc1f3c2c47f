//! Why a store does not open, and why an open one stops.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// Why a data directory could not be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// Another process, or another handle in this one, has the directory open.
    #[error("{} is in use by another Erelong; stop that one, or choose another data directory", .directory.display())]
    InUse {
        /// The data directory.
        directory: PathBuf,
    },
    /// The identity record belongs to another program or another kind of store.
    #[error("{} is not the identity record of an Erelong store; choose another data directory, or restore this one from a backup", .file.display())]
    Foreign {
        /// The file found where the identity record should be.
        file: PathBuf,
    },
    /// The store was written in a format that this release does not read.
    #[error("{} has {field} {found}, but this release reads only {field} {known}; run the release that wrote the store", .file.display())]
    Format {
        /// The identity record.
        file: PathBuf,
        /// `format epoch` or `reader contract`.
        field: &'static str,
        /// The value in the record.
        found: u32,
        /// The value that this release reads.
        known: u32,
    },
    /// A file or folder of the store is gone.
    #[error("{} is missing, and starting without it could lose acknowledged messages; put it back, or restore the data directory from a backup", .file.display())]
    Missing {
        /// What is gone.
        file: PathBuf,
    },
    /// A file does not hold what was written to it.
    #[error("{} is damaged{}: {cause}; check the disk, then restore the data directory from a backup", .file.display(), .offset.map(|offset| format!(" at offset {offset}")).unwrap_or_default())]
    Damaged {
        /// The damaged file, or its folder if the file cannot be told.
        file: PathBuf,
        /// Where the damaged write starts, in a journal.
        offset: Option<u64>,
        /// The check that failed.
        cause: String,
    },
    /// The operating system refused an operation.
    #[error("cannot use {}: {cause}; check its permissions, the free space and the disk", .file.display())]
    Io {
        /// The file or folder.
        file: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
    /// The files are sound, but the store cannot start with them.
    #[error("{0}")]
    Refused(String),
}

impl OpenError {
    /// For `map_err` on an operation on `file`.
    pub(crate) fn io(file: &Path) -> impl Fn(io::Error) -> Self {
        |cause| Self::Io { file: file.to_owned(), cause }
    }

    /// For `map_err` on reading a file that every store has.
    pub(crate) fn required(file: &Path) -> impl Fn(io::Error) -> Self {
        |cause| match cause.kind() {
            ErrorKind::NotFound => Self::Missing { file: file.to_owned() },
            _ => Self::io(file)(cause),
        }
    }

    pub(crate) fn damaged(file: &Path, cause: impl Into<String>) -> Self {
        Self::Damaged { file: file.to_owned(), offset: None, cause: cause.into() }
    }

    pub(crate) fn is_for_lack_of_room(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if is_full(cause))
    }
}

/// Why an open disk failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum DiskError {
    /// The last commit may or may not have been stored. Reopening recovers.
    #[error("the disk is full")]
    Full,
    /// A read met damage, and the store must stop. The remedy depends on whether there are other copies.
    #[error("{}", OpenError::damaged(.file, .cause))]
    Damaged { file: PathBuf, cause: String },
    /// The store must stop.
    #[error("{0}")]
    Fatal(String),
}

impl DiskError {
    /// Classifies a failure met while `doing` something that writes.
    pub(crate) fn of_write(doing: &str, error: &(dyn Error + 'static)) -> Self {
        match io_cause(error) {
            Some(cause) if is_full(cause) => Self::Full,
            Some(cause) => Self::Fatal(format!("{doing} failed: {cause}; check the disk, then start again")),
            None => Self::Fatal(format!("{doing} failed: {error}; check the disk, then start again")),
        }
    }
}

impl From<OpenError> for DiskError {
    fn from(error: OpenError) -> Self {
        match error {
            OpenError::Damaged { file, offset: None, cause } => Self::Damaged { file, cause },
            _ if error.is_for_lack_of_room() => Self::Full,
            _ => Self::Fatal(error.to_string()),
        }
    }
}

pub(super) fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

/// The operating system's error at the bottom of one of fjall's.
pub(super) fn io_cause<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a io::Error> {
    std::iter::successors(Some(error), |&error| error.source()).find_map(|error| error.downcast_ref())
}
