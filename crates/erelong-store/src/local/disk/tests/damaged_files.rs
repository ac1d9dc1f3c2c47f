//! Damage to any other file is refused, fails the read or is harmless. It never changes a row.

use super::*;

/// A store with rows in tables and blob files, and more in its journal.
fn filled_store() -> (Site, Rows) {
    let site = Site::new();
    let mut disk = site.open();
    disk.commit(everywhere("flushed")).unwrap();
    // With nothing left to compact, a start changes no file.
    disk.session.engine.flush_all().unwrap();
    Space::ALL.into_iter().try_for_each(|space| disk.session.engine.compact_fully(space)).unwrap();
    disk = disk.reopen().unwrap();
    disk.commit(everywhere("journaled")).unwrap();
    let rows = rows(&disk);
    drop(disk);
    // This start clears away the old version files.
    drop(site.open());
    (site, rows)
}

/// Returns whether the damage to `file` was noticed.
#[track_caller]
fn is_noticed(site: &Site, file: &Path, expected: &Rows) -> bool {
    let read = |disk: Disk| {
        let snapshot = disk.snapshot();
        for ((space, key), value) in expected {
            assert_eq!(snapshot.get(*space, key)?.as_ref(), Some(value), "{}", file.display());
        }
        try_rows(&snapshot)
    };
    match site
        .try_open()
        .map_err(|error| error.to_string())
        .and_then(|disk| read(disk).map_err(|error| error.to_string()))
    {
        Ok(found) => {
            assert_eq!(found, *expected, "{}", file.display());
            false
        }
        Err(error) => {
            assert!(error.contains(file.to_str().unwrap()), "{} is not named in: {error}", file.display());
            true
        }
    }
}

#[test]
fn a_deleted_file_is_refused_by_name_unless_it_held_nothing() {
    let (site, expected) = filled_store();
    let files = site.files();
    for (file, bytes) in &files {
        fs::remove_file(file).unwrap();
        if !bytes.is_empty() {
            site.refusal();
        }
        assert_eq!(is_noticed(&site, file, &expected), !bytes.is_empty(), "{}", file.display());
        site.restore(&files);
    }
}

#[test]
fn a_deleted_folder_is_refused_by_name() {
    let (site, _) = filled_store();
    let files = site.files();
    for folder in ["keyspaces", "keyspaces/0", "keyspaces/1/blobs", "keyspaces/2/tables", "keyspaces/5"] {
        let folder = site.path("fjall").join(folder);
        fs::remove_dir_all(&folder).unwrap();
        assert!(matches!(site.refusal(), OpenError::Missing { file } if file.starts_with(&folder)));
        site.restore(&files);
    }
}

#[test]
fn a_flipped_bit_in_any_file_never_changes_a_row() {
    let (site, expected) = filled_store();
    let files = site.files();
    let mut random = fastrand::Rng::with_seed(7);
    for (file, bytes) in files.iter().filter(|(file, bytes)| !bytes.is_empty() && file.extension().is_none()) {
        let mut noticed = 0;
        for _ in 0..20 {
            flip(file, random.u64(..bytes.len() as u64), random.u64(..8));
            noticed += usize::from(is_noticed(&site, file, &expected));
            fs::write(file, bytes).unwrap();
        }
        assert!(noticed > 0, "no flip in {} was noticed", file.display());
    }
}
