//! Checks a dump as it arrives, and hands on only rows whose frame has passed.

use super::frame::{self, CHECKSUM_BYTES, Chain, FRAME_BYTES_MAX, HEADER_BYTES, PREFIX_BYTES, TRAILER};
use crate::local::disk::fields::field_at;
use crate::local::disk::journal::WITNESS_KEY;
use crate::local::disk::{OpenError, Space};

/// Why a dump is refused. Each message carries on from the dump's name.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DumpError {
    #[error("is not an Erelong backup")]
    Foreign,
    #[error("has {field} {found}, but this release reads only {field} {known}")]
    Format { field: &'static str, found: u32, known: u32 },
    #[error("is damaged at offset {offset}: {cause}")]
    Damaged { offset: u64, cause: &'static str },
    #[error("is cut short: it ends after {bytes} bytes, before its trailer")]
    Cut { bytes: u64 },
    /// The dump is sound so far.
    #[error("cannot be loaded: {0}")]
    Store(#[from] OpenError),
}

/// Takes a dump in pieces of any size. After an error it must not be used again.
#[derive(Default)]
pub(crate) struct Decoder {
    /// The start of a header or frame that is not all here yet.
    partial: Vec<u8>,
    /// Where that header or frame starts.
    offset: u64,
    /// Absent before the header.
    chain: Option<Chain>,
    last_row: (u8, Vec<u8>),
    rows: u64,
    is_complete: bool,
}

impl Decoder {
    /// Checks the next bytes, and gives `take` each row that they complete, in order.
    pub fn push(
        &mut self,
        mut bytes: &[u8],
        mut take: impl FnMut(Space, &[u8], &[u8]) -> Result<(), OpenError>,
    ) -> Result<(), DumpError> {
        while !bytes.is_empty() {
            let wanted = self.wanted_bytes()? - self.partial.len();
            let (now, later) = bytes.split_at(wanted.min(bytes.len()));
            self.partial.extend_from_slice(now);
            bytes = later;
            if self.partial.len() == self.wanted_bytes()? {
                let mut whole = std::mem::take(&mut self.partial);
                self.read(&whole, &mut take)?;
                self.offset += whole.len() as u64;
                whole.clear();
                self.partial = whole;
            }
        }
        Ok(())
    }

    /// Checks that the dump has ended, and returns its number of rows.
    pub fn finish(&self) -> Result<u64, DumpError> {
        if self.is_complete {
            return Ok(self.rows);
        }
        if self.chain.is_none()
            && let Err(wrong @ (DumpError::Foreign | DumpError::Format { .. })) = frame::check_header(&self.partial)
        {
            return Err(wrong);
        }
        Err(DumpError::Cut { bytes: self.offset + self.partial.len() as u64 })
    }

    /// A checksum of all that has passed.
    pub fn digest(&self) -> u64 {
        self.chain.as_ref().map_or(0, Chain::digest)
    }

    /// The size of the header or frame in hand, as far as it is known.
    fn wanted_bytes(&self) -> Result<usize, DumpError> {
        if self.is_complete {
            return Err(self.damage("more bytes follow its trailer"));
        }
        match (&self.chain, field_at(&self.partial, 1).map(|length| u32::from_le_bytes(length) as usize)) {
            (None, _) => Ok(HEADER_BYTES),
            (_, None) => Ok(PREFIX_BYTES),
            (_, Some(length @ ..=FRAME_BYTES_MAX)) => Ok(PREFIX_BYTES + length + CHECKSUM_BYTES),
            _ => Err(self.damage("the frame there is too long")),
        }
    }

    fn read(
        &mut self,
        whole: &[u8],
        take: &mut impl FnMut(Space, &[u8], &[u8]) -> Result<(), OpenError>,
    ) -> Result<(), DumpError> {
        let Some(chain) = &mut self.chain else {
            self.chain = Some(frame::check_header(whole)?);
            return Ok(());
        };
        let frame = chain.open(whole).ok_or_else(|| self.damage("the checksum of the frame there does not match"))?;
        let (number, mut rows) = (frame[0], &frame[PREFIX_BYTES..]);
        if number == TRAILER {
            self.is_complete = rows == self.rows.to_le_bytes();
            return self.is_complete.then_some(()).ok_or_else(|| self.damage("its trailer counts other rows"));
        }
        let &space = Space::ALL.get(usize::from(number)).ok_or_else(|| self.damage("it names an unknown keyspace"))?;
        while !rows.is_empty() {
            let (key, value) = frame::take_row(&mut rows).ok_or_else(|| self.damage("a row overruns its frame"))?;
            if key.is_empty() || key >= &WITNESS_KEY[..] || (number, key) <= (self.last_row.0, &self.last_row.1) {
                return Err(self.damage("a key is reserved or out of order"));
            }
            self.last_row.0 = number;
            key.clone_into(&mut self.last_row.1);
            self.rows += 1;
            take(space, key, value)?;
        }
        Ok(())
    }

    fn damage(&self, cause: &'static str) -> DumpError {
        DumpError::Damaged { offset: self.offset, cause }
    }
}
