//! A torn last write is dropped. Any other damage to a journal is refused.

use std::ops::Range;

use super::*;

/// Commits one batch in a run of its own, and returns where it lies in `journal`.
fn append(site: &Site, journal: &str, writes: impl IntoIterator<Item = Write>) -> Range<u64> {
    let mut disk = site.open();
    disk.commit([put(Space::Records, "run", "")]).unwrap();
    let start = length(&site.path(journal));
    disk.commit(writes).unwrap();
    start..length(&site.path(journal))
}

fn version(number: u8) -> [Write; 3] {
    [put(Space::Bodies, "key", [number; 9]), put(Space::Keys, [number], "row"), delete(Space::Keys, [number - 1])]
}

/// Leaves what fjall leaves when it seals journal `id` and is killed before flushing.
fn seal(site: &Site, id: u64) {
    File::create_new(site.path(&format!("fjall/{}.jnl", id + 1))).unwrap().set_len(1 << 20).unwrap();
}

/// Two journals with writes in both, and none of them in the tables.
fn two_journals() -> Site {
    let site = Site::new();
    append(&site, "fjall/0.jnl", version(1));
    let unflushed = site.files();
    seal(&site, 0);
    append(&site, "fjall/1.jnl", version(2));
    let newer = fs::read(site.path("fjall/1.jnl")).unwrap();
    site.restore(&unflushed);
    fs::write(site.path("fjall/1.jnl"), newer).unwrap();
    fs::rename(site.path("fjall/begun-0"), site.path("fjall/begun-1")).unwrap();
    site
}

fn truncate(file: &Path, length: u64) {
    File::options().write(true).open(file).unwrap().set_len(length).unwrap();
}

#[test]
fn every_flipped_bit_of_a_batch_in_the_middle_is_refused_with_its_offset() {
    let site = Site::new();
    let journal = site.path("fjall/0.jnl");
    let [_, middle, _] = [1, 2, 3].map(|number| append(&site, "fjall/0.jnl", version(number)));
    let before = site.files();
    for (offset, bit) in middle.clone().flat_map(|offset| (0..8).map(move |bit| (offset, bit))) {
        flip(&journal, offset, bit);
        match site.try_open() {
            Err(OpenError::Damaged { file, offset: Some(at), .. }) if file == journal && at == middle.start => {}
            other => panic!("bit {bit} at {offset} in {middle:?}: {:?}", other.err()),
        }
        flip(&journal, offset, bit);
    }
    assert!(site.files() == before);
}

#[test]
fn a_last_write_cut_or_garbled_anywhere_is_dropped_whole() {
    let site = Site::new();
    let journal = site.path("fjall/0.jnl");
    append(&site, "fjall/0.jnl", version(1));
    let without = rows(&site.open());
    let last = append(&site, "fjall/0.jnl", version(2));
    let with = rows(&site.open());
    let whole = fs::read(&journal).unwrap();

    for offset in last.clone() {
        fs::write(&journal, &whole[..offset as usize]).unwrap();
        assert_eq!(rows(&site.open()), without, "cut at {offset}");

        fs::write(&journal, &whole).unwrap();
        flip(&journal, offset, offset % 8);
        let found = rows(&site.open());
        // A slightly larger sequence number is harmless in the last batch, and cannot be told.
        let is_in_seqno = (5..8).contains(&(offset - last.start));
        assert!(found == without || (is_in_seqno && found == with), "flip at {offset}");
    }
    append(&site, "fjall/0.jnl", version(2));
    assert_eq!(rows(&site.open()), with);
}

#[test]
fn a_payload_that_looks_like_batches_does_not_turn_a_torn_write_into_damage() {
    let (site, other) = (Site::new(), Site::new());
    let journal = site.path("fjall/0.jnl");
    for number in 1..20 {
        append(&other, "fjall/0.jnl", version(number));
    }
    append(&site, "fjall/0.jnl", version(1));
    let before = rows(&site.open());

    let lookalike = [fs::read(&journal).unwrap(), fs::read(other.path("fjall/0.jnl")).unwrap()].concat();
    let last = append(&site, "fjall/0.jnl", [put(Space::Bodies, "copy", lookalike)]);
    truncate(&journal, last.end - 5);
    assert_eq!(rows(&site.open()), before);
}

#[test]
fn damage_is_refused_even_if_the_only_write_after_it_is_torn() {
    let site = Site::new();
    let journal = site.path("fjall/0.jnl");
    let last = append(&site, "fjall/0.jnl", version(1));
    flip(&journal, last.start - 20, 0);
    truncate(&journal, last.end - 5);
    assert!(matches!(site.refusal(), OpenError::Damaged { file, .. } if file == journal));
}

#[test]
fn a_hole_larger_than_one_read_is_refused() {
    let site = Site::new();
    let hole = append(&site, "fjall/0.jnl", [put(Space::Bodies, "large", vec![7; 900_000])]);
    append(&site, "fjall/0.jnl", version(1));
    let journal = File::options().write(true).open(site.path("fjall/0.jnl")).unwrap();
    journal.write_all_at(&vec![0; (hole.end - hole.start) as usize], hole.start).unwrap();
    assert!(matches!(site.refusal(), OpenError::Damaged { offset, .. } if offset == Some(hole.start)));
}

#[test]
fn a_deleted_or_emptied_journal_is_refused() {
    let site = two_journals();
    let files = site.files();
    for journal in ["fjall/0.jnl", "fjall/1.jnl"].map(|name| site.path(name)) {
        fs::remove_file(&journal).unwrap();
        assert!(matches!(site.refusal(), OpenError::Missing { file } if file == journal));
        fs::write(&journal, "").unwrap();
        assert!(matches!(site.refusal(), OpenError::Damaged { file, .. } if file == journal));
        site.restore(&files);
    }
    assert_eq!(site.open().snapshot().get(Space::Bodies, b"key").unwrap().unwrap(), [2; 9]);
}

#[test]
fn the_end_of_a_sealed_journal_is_not_a_tail() {
    let site = two_journals();
    let sealed = site.path("fjall/0.jnl");
    truncate(&sealed, length(&sealed) - 1);
    assert!(matches!(site.refusal(), OpenError::Damaged { file, .. } if file == sealed));
}

#[test]
fn a_torn_write_is_dropped_when_an_empty_journal_follows_it() {
    let site = Site::new();
    append(&site, "fjall/0.jnl", version(1));
    let before = rows(&site.open());
    let last = append(&site, "fjall/0.jnl", version(2));
    truncate(&site.path("fjall/0.jnl"), last.end - 1);
    seal(&site, 0);
    assert_eq!(rows(&site.open()), before);
}

#[test]
fn a_change_of_journal_that_failed_half_way_does_not_block_the_next_start() {
    let site = Site::new();
    let mut disk = site.open();
    disk.commit(version(1)).unwrap();
    let before = rows(&disk);
    seal(&site, 0);
    assert!(disk.tend().is_err());
    drop(disk);
    assert_eq!(rows(&site.open()), before);
}

#[test]
fn a_journal_that_ends_before_the_tables_is_refused() {
    let site = Site::new();
    let last = append(&site, "fjall/0.jnl", version(1));
    site.open().session.engine.flush(Space::Keys).unwrap();
    truncate(&site.path("fjall/0.jnl"), last.start);
    assert!(matches!(site.refusal(), OpenError::Damaged { offset, .. } if offset == Some(last.start)));
}
