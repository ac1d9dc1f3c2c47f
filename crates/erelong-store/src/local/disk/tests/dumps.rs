//! Rows out of one store and into another.

use bytes::Bytes;
use fjall::AbstractTree;

use super::*;
use crate::local::disk::Tended;
use crate::local::disk::dump::{Decoder, DumpError, Loader};

fn dump(disk: &Disk) -> Vec<Bytes> {
    disk.snapshot().dump().map(Result::unwrap).collect()
}

fn load<'a>(site: &Site, pieces: impl IntoIterator<Item = &'a [u8]>) -> Result<(), DumpError> {
    let mut loader = Loader::begin(&site.path(""))?;
    pieces.into_iter().try_for_each(|piece| loader.push(piece))?;
    loader.finish()
}

fn decode(bytes: &[u8]) -> Result<u64, DumpError> {
    let mut decoder = Decoder::default();
    decoder.push(bytes, |_, _, _| Ok(()))?;
    decoder.finish()
}

fn small_dump() -> Vec<Bytes> {
    let site = Site::new();
    let mut disk = site.open();
    disk.commit(everywhere("one")).unwrap();
    dump(&disk)
}

#[test]
fn a_loaded_store_has_the_same_rows_and_goes_on_like_any_other() {
    let (source, target) = (Site::new(), Site::new());
    let mut disk = source.open();
    disk.commit(everywhere("one").into_iter().chain(everywhere("two"))).unwrap();
    for batch in 0..10_u32 {
        let body = |row: u32| put(Space::Bodies, (batch * 100 + row).to_be_bytes(), vec![row as u8; 40_000]);
        disk.commit((0..100).map(body)).unwrap();
    }
    disk.commit([put(Space::Keys, "large", vec![7; 3 << 20]), put(Space::Index, "empty", "")]).unwrap();
    let frames = dump(&disk);
    assert_eq!(frames.iter().filter(|frame| frame.len() > (1 << 20) + 20).count(), 1, "only the large row");

    load(&target, frames.concat().chunks(70_001)).unwrap();
    let mut copy = target.open();
    assert!(rows(&copy) == rows(&disk));
    assert_eq!(copy.snapshot().dump().hash(), disk.snapshot().dump().hash());

    for disk in [&mut disk, &mut copy] {
        disk.commit(Space::ALL.map(|space| delete(space, "one")).into_iter().chain(everywhere("two!"))).unwrap();
    }
    drop(copy);
    assert!(rows(&target.open()) == rows(&disk));
}

#[test]
fn a_dump_shows_nothing_committed_after_its_snapshot() {
    let site = Site::new();
    let mut disk = site.open();
    disk.commit(everywhere("one")).unwrap();
    let (expected, mut frames) = (dump(&disk), disk.snapshot().dump());
    let mut found: Vec<_> = frames.by_ref().take(2).map(Result::unwrap).collect();

    disk.commit(Space::ALL.map(|space| delete(space, "one")).into_iter().chain(everywhere("two"))).unwrap();
    found.extend(frames.map(Result::unwrap));
    assert_eq!(found, expected);
}

#[test]
fn the_hash_follows_the_rows_and_not_their_history() {
    let sites = [Site::new(), Site::new()];
    let [mut one, mut other] = sites.each_ref().map(Site::open);
    one.commit([put(Space::Pages, "a", "bc"), put(Space::Keys, "d", "")]).unwrap();
    other.commit([put(Space::Keys, "d", ""), put(Space::Pages, "ab", "c")]).unwrap();
    assert_ne!(one.snapshot().dump().hash(), other.snapshot().dump().hash());

    other.commit([delete(Space::Pages, "ab"), put(Space::Pages, "a", "bc")]).unwrap();
    assert_eq!(one.snapshot().dump().hash(), other.snapshot().dump().hash());
}

#[test]
fn a_dump_that_is_cut_altered_reordered_or_extended_is_refused() {
    let frames = small_dump();
    let whole = frames.concat();
    assert_eq!(decode(&whole).unwrap(), 5);

    for offset in 0..whole.len() {
        assert!(decode(&whole[..offset]).is_err(), "cut at {offset}");
        let mut altered = whole.clone();
        altered[offset] ^= 1 << (offset % 8);
        assert!(decode(&altered).is_err(), "altered at {offset}");
    }
    for index in 1..frames.len() {
        let (mut swapped, mut lacking, mut repeated) = (frames.clone(), frames.clone(), frames.clone());
        swapped.swap(index - 1, index);
        lacking.remove(index);
        repeated.insert(index, frames[index].clone());
        for changed in [swapped, lacking, repeated] {
            assert!(decode(&changed.concat()).is_err(), "at frame {index}");
        }
    }
}

#[test]
fn a_refused_load_leaves_nothing_behind() {
    let (site, frames) = (Site::new(), small_dump());
    let cut = load(&site, frames[..frames.len() - 1].iter().map(|frame| &frame[..]));
    assert!(matches!(cut, Err(DumpError::Cut { .. })));
    assert!(!site.path("").exists());
}

#[test]
fn a_load_never_replaces_a_store() {
    let site = Site::new();
    site.open().close().unwrap();
    let before = site.files();
    let error = load(&site, [&small_dump().concat()[..]]).unwrap_err();
    assert!(error.to_string().contains("already holds a store"), "{error}");
    assert!(site.files() == before);
}

#[test]
fn a_load_that_crashed_is_either_finished_or_refused_by_the_next_start() {
    let (site, whole) = (Site::new(), small_dump().concat());
    load(&site, [&whole[..]]).unwrap();
    fs::rename(site.path("fjall"), site.path("fjall.loading")).unwrap();
    assert_eq!(rows(&site.open()).len(), 5);

    fs::rename(site.path("fjall"), site.path("fjall.loading")).unwrap();
    fs::remove_file(site.path("identity")).unwrap();
    assert!(site.refusal().to_string().contains("was cut short; run it again"));
    load(&site, [&whole[..]]).unwrap();
    assert_eq!(rows(&site.open()).len(), 5);
}

#[test]
fn a_dump_outlives_flushes_and_compactions_and_keeps_no_later_memtable() {
    let site = Site::new();
    let mut disk = site.open();
    disk.commit(everywhere("one")).unwrap();
    disk.session.engine.flush_all().unwrap();
    let (expected, frames) = (dump(&disk), disk.snapshot().dump());

    disk.commit(Space::ALL.map(|space| delete(space, "one"))).unwrap();
    disk.session.engine.flush_all().unwrap();
    let later = std::sync::Arc::downgrade(&disk.session.engine.keyspace(Space::Bodies).tree.active_memtable());
    wait_until("the later memtable is freed", || {
        disk.commit(everywhere("two")).unwrap();
        disk.session.engine.flush_all().unwrap();
        Space::ALL.into_iter().for_each(|space| disk.session.engine.compact_fully(space).unwrap());
        later.strong_count() == 0
    });
    assert_eq!(frames.map(Result::unwrap).collect::<Vec<_>>(), expected);
}

#[test]
fn cleaning_waits_for_a_dump() {
    let site = Site::new();
    let mut disk = site.open();
    disk.commit(everywhere("one")).unwrap();
    let frames = disk.snapshot().dump();
    disk.note_garbage(1);
    let later = Instant::now() + Duration::from_secs(10);
    wait_until("the pass is over", || {
        assert_eq!(disk.tend_at(later), Ok(Tended::Fine));
        disk.session.wants_reopen
    });

    assert_eq!(decode(&frames.map(Result::unwrap).collect::<Vec<_>>().concat()).unwrap(), 5);
    assert_eq!(disk.tend_at(later), Ok(Tended::WantsReopen));
}

#[test]
fn reopening_does_not_wait_for_a_dump_that_nobody_reads() {
    let site = Site::new();
    let mut disk = site.open();
    disk.commit(everywhere("one")).unwrap();
    let mut frames = disk.snapshot().dump();
    frames.next();

    assert_eq!(rows(&disk.reopen().unwrap()).len(), 5);
    assert!(frames.next().unwrap().is_err() && frames.was_interrupted());
    assert!(frames.next().is_none());
}
