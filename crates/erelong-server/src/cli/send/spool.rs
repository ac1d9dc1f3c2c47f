//! A checked copy of a file of messages. What is sent is what was checked, even from a pipe or a file that changes.

use std::collections::HashMap;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use erelong_core::{NewMessage, OnConflict};

use super::lines::{Defaults, Lines};
use crate::cli::progress;
use crate::text_file;

/// Bounds the memory for keys to some tens of megabytes. The server finds a conflict among later ones.
const KEYS_MAX: usize = 900_000;

/// A file in which every line is a good message.
pub struct Spool<'a> {
    /// The copy, from its start.
    pub lines: Lines<'a, BufReader<File>>,
    pub messages: u64,
    pub digest: String,
}

impl<'a> Spool<'a> {
    /// Checks all of `source` while copying it to a nameless file in `folder`.
    pub fn check(source: impl Read, defaults: &'a Defaults, folder: &Path) -> Result<Self> {
        let cannot_copy = || format!("cannot keep a copy in {}", folder.display());
        let mut copy = BufWriter::new(tempfile::tempfile_in(folder).with_context(cannot_copy)?);
        let mut lines = Lines::new(text_file::decoded(source).context("cannot read it")?, defaults);
        let (mut keys, mut copied_to) = (Keys::default(), 1);
        let counter = progress::counter("Checking", "messages");
        while lines.advance()? {
            keys.check(&lines.message()?, lines.number)?;
            // Blank lines stay, so that lines keep their numbers.
            let mut line_ends = std::mem::replace(&mut copied_to, lines.number)..lines.number;
            let written = line_ends.try_for_each(|_| copy.write_all(b"\n"));
            written.and_then(|()| copy.write_all(lines.text())).with_context(cannot_copy)?;
            if lines.messages.is_multiple_of(1000) {
                counter.set_position(lines.messages);
            }
        }
        let mut copy = copy.into_inner().with_context(cannot_copy)?;
        copy.rewind()?;
        Ok(Self { lines: Lines::new(BufReader::new(copy), defaults), messages: lines.messages, digest: lines.digest() })
    }
}

/// For each key's hash, the hash of the payload that it is known to hold, and the line that gave it.
#[derive(Default)]
struct Keys(HashMap<u64, (u64, u64)>, RandomState);

impl Keys {
    /// Finds a line that the server would refuse because of an earlier one.
    fn check(&mut self, message: &NewMessage, line: u64) -> Result<()> {
        let Some(key) = message.body.key.as_ref().filter(|_| message.on_conflict != OnConflict::Keep) else {
            return Ok(());
        };
        let (key_hash, payload_hash) = (self.1.hash_one(key), self.1.hash_one(message.body.payload.as_bytes()));
        match self.0.get(&key_hash) {
            Some((held, earlier)) if *held != payload_hash && message.on_conflict == OnConflict::Error => bail!(
                "line {line}: line {earlier} has the key {:?} too, with another payload; change one, or add \
                 \"on_conflict\": \"keep\" or \"replace\"",
                key.as_str()
            ),
            None if self.0.len() == KEYS_MAX => {}
            _ => drop(self.0.insert(key_hash, (payload_hash, line))),
        }
        Ok(())
    }
}
