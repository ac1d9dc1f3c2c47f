//! What commits and snapshots promise.

use std::sync::mpsc;

use super::*;

#[test]
fn rows_match_a_model_through_flushes_compactions_crashes_and_checkpoints() {
    let mut random = fastrand::Rng::with_seed(7);
    let (site, mut model) = (Site::new(), Rows::new());
    let mut disk = site.open();
    for step in 0..300 {
        let space = Space::ALL[random.usize(..5)];
        match random.u8(..20) {
            0 => disk = disk.reopen().unwrap(),
            1 | 2 => {
                drop(disk);
                disk = site.open();
            }
            3..6 => disk.session.engine.flush(space).unwrap(),
            6 | 7 => disk.session.engine.compact_fully(space).unwrap(),
            _ => {
                let mut batch = BTreeMap::new();
                for _ in 0..random.usize(..8) {
                    let value = random.bool().then(|| Slice::from(vec![step as u8; random.usize(..400)]));
                    batch.insert((Space::ALL[random.usize(..5)], Slice::from([random.u8(..6)])), value);
                }
                disk.commit(batch.clone().into_iter().map(|((space, key), value)| (space, key, value))).unwrap();
                for (key, value) in batch {
                    match value {
                        Some(value) => model.insert(key, value),
                        None => model.remove(&key),
                    };
                }
            }
        }
        assert_eq!(rows(&disk), model, "at step {step}");
    }
}

#[test]
fn a_range_includes_its_start_and_not_its_end() {
    let site = Site::new();
    let mut disk = site.open();
    disk.commit(["a", "b", "c"].map(|key| put(Space::Index, key, ""))).unwrap();
    let keys = |from: &str, before: &str| -> Vec<Slice> {
        disk.snapshot().range(Space::Index, from.as_bytes(), before.as_bytes()).map(|row| row.unwrap().0).collect()
    };
    assert_eq!(keys("a", "c"), ["a", "b"]);
    assert_eq!(keys("b", "b").len() + keys("c", "a").len(), 0);
}

#[test]
fn an_empty_commit_writes_nothing() {
    let site = Site::new();
    let mut disk = site.open();
    let before = site.files();
    disk.commit([]).unwrap();
    assert!(site.files() == before);
}

#[test]
fn a_reader_never_sees_half_a_batch_or_a_later_one() {
    let site = Site::new();
    let mut disk = site.open();
    let engine = std::sync::Arc::clone(&disk.session.engine);
    let (snapshots, received) = mpsc::sync_channel::<(u32, Snapshot)>(4);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for (round, snapshot) in received {
                let rows = try_rows(&snapshot).unwrap();
                assert_eq!(rows.len(), 100);
                assert!(rows.values().all(|value| **value == round.to_be_bytes()), "round {round} is mixed");
                // Finishing a flush is what moves fjall's visible sequence number into a batch.
                if round % 10 == 0 {
                    engine.flush(Space::ALL[round as usize / 10 % 5]).unwrap();
                }
            }
        });
        for round in 0..300_u32 {
            disk.commit((0..100).map(|key| put(Space::ALL[key % 5], [key as u8], round.to_be_bytes()))).unwrap();
            snapshots.send((round, disk.snapshot())).unwrap();
        }
        drop(snapshots);
    });
}

#[test]
fn a_reopen_waits_for_a_reader_in_the_middle_of_a_range() {
    let site = Site::new();
    let mut disk = site.open();
    disk.commit(everywhere("a")).unwrap();
    let range = disk.snapshot().range(Space::Bodies, b"a", b"b");
    let reopening = std::thread::spawn(|| disk.reopen().unwrap());

    wait_until("the checkpoint has begun", || !walk(&site.path("fjall/keyspaces/5/tables")).is_empty());
    assert!(!reopening.is_finished());
    assert_eq!(range.map(Result::unwrap).count(), 1);
    assert_eq!(rows(&reopening.join().unwrap()).len(), 5);
}

#[test]
fn a_graceful_stop_leaves_no_long_journal_to_replay() {
    let site = Site::new();
    let mut disk = site.open();
    disk.commit([put(Space::Bodies, "large", vec![7; 2 << 20])]).unwrap();
    disk.close().unwrap();

    assert_eq!((site.path("fjall/0.jnl").exists(), length(&site.path("fjall/1.jnl"))), (false, 0));
    assert_eq!(site.open().snapshot().get(Space::Bodies, b"large").unwrap().unwrap(), vec![7; 2 << 20]);
}

#[test]
fn a_failed_flush_stops_all_writes_and_loses_none() {
    let site = Site::new();
    let mut disk = site.open();
    fs::rename(site.path("fjall/keyspaces/2/tables"), site.path("aside")).unwrap();
    disk.commit([put(Space::Pages, "large", vec![7; 8 << 20])]).unwrap();

    assert!(matches!(
        disk.commit(everywhere("b")).and_then(|()| {
            wait_until("the failure shows", || disk.tend().is_err());
            disk.commit(everywhere("c"))
        }),
        Err(DiskError::Fatal(_))
    ));
    fs::rename(site.path("aside"), site.path("fjall/keyspaces/2/tables")).unwrap();
    assert!(matches!(disk.commit(everywhere("d")), Err(DiskError::Fatal(_))));
    assert!(disk.close().is_err());

    let rows = rows(&site.open());
    assert!(rows.contains_key(&(Space::Pages, "large".into())) && !rows.contains_key(&(Space::Pages, "d".into())));
}

#[test]
fn room_promised_to_the_open_batch_is_not_promised_twice() {
    let site = Site::new();
    let mut disk = site.open();
    assert!(!disk.has_room(u64::MAX));
    assert!((0..1 << 24).any(|_| !disk.has_room(16 << 20)));
    disk.commit([]).unwrap();
    assert!(disk.has_room(16 << 20));
}
