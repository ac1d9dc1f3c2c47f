//! Rows that have passed their checksums.

use std::fs;

use tempfile::TempDir;

use crate::Target;
use crate::files::seal_backup;
use crate::samples::{self, BODIES, PAGES, Row};

pub fn page() -> Target {
    // A page that is split has only its masks in its own row, and its parts under longer keys.
    let is_whole = |(space, key, value): &Row| *space == PAGES && key.len() == 12 && value.len() > 16;
    let pages = samples::backup().1.into_iter().filter(is_whole);
    Target::new(pages.map(|(.., page)| page), erelong::fuzz::page)
}

pub fn chunk() -> Target {
    // A longer key is that of an error's text.
    let chunks = samples::backup().1.into_iter().filter(|(space, key, _)| *space == BODIES && key.len() == 12);
    Target::new(chunks.map(|(.., chunk)| chunk).filter(|chunk| chunk.len() < 2000), erelong::fuzz::chunk)
}

/// Replaces one row of a backup, then restores and checks it, which reads every kind of record.
///
/// The input is a byte that picks the row, a byte of key length, the key and the value.
pub fn restored_row() -> Target {
    let (header, rows) = samples::backup();
    let small = (0..=u8::MAX).zip(&rows).filter(|(_, (.., value))| value.len() < 2000);
    let mut kinds = Vec::from_iter(small);
    // A record's key starts with `R` and its family, and most others with a tag.
    kinds.dedup_by_key(|(_, (space, key, _))| (*space, key[0], (key[0] == b'R').then(|| key[1])));
    let seeds = Vec::from_iter(
        kinds.iter().map(|(index, (_, key, value))| [&[*index, key.len() as u8][..], key, value].concat()),
    );

    Target::new(seeds, move |input| {
        let [index, key_length, rest @ ..] = input else { return false };
        let Some((key, value)) = rest.split_at_checked((*key_length).into()) else { return false };
        let (mut changed, folder) = (rows.clone(), TempDir::new().unwrap());
        let row = &mut changed[usize::from(*index) % rows.len()];
        (row.1, row.2) = (key.into(), value.into());
        changed.sort();

        let (mut backup, [file, data]) =
            (samples::unsealed_backup(&header, &changed), ["backup", "data"].map(|name| folder.path().join(name)));
        seal_backup(&mut backup);
        fs::write(&file, backup).unwrap();
        erelong::restore(&file, &data, |_, _| {}).is_ok() && erelong::check(&data, |_, _| {}).is_ok()
    })
}
