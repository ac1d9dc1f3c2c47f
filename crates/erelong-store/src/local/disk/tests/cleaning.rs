//! Deleted bodies leave the disk.

use super::super::Tended;
use super::super::cleaning::{Depth, Schedule, Survey};
use super::*;

const MIB: u64 = 1 << 20;

fn bytes_on_disk(site: &Site) -> u64 {
    walk(&site.path("")).iter().filter_map(|file| fs::metadata(file).ok()).map(|file| file.len()).sum()
}

/// Tends a disk that gets no commits, a second at a time, until no pass is due for two minutes.
fn idle(mut disk: Disk) -> Disk {
    let (mut now, mut quiet_seconds) = (Instant::now(), 0);
    while quiet_seconds < 120 {
        now += Duration::from_secs(1);
        quiet_seconds += 1;
        let mut tended = Tended::Fine;
        wait_until("the pass ends", || {
            tended = disk.tend_at(now).unwrap();
            disk.session.pass.is_none()
        });
        if tended == Tended::WantsReopen {
            disk = disk.reopen().unwrap();
            quiet_seconds = 0;
        }
    }
    disk
}

fn store_with_a_deleted_secret() -> (Site, Disk) {
    let site = Site::new();
    let mut disk = site.open();
    disk.commit([put(Space::Bodies, "flushed", "secret".repeat(100)), put(Space::Keys, "secret", "")]).unwrap();
    disk.session.engine.flush_all().unwrap();
    disk.commit([put(Space::Bodies, "journaled", "secret".repeat(100)), put(Space::Bodies, "kept", [7; 600])]).unwrap();
    disk.commit([delete(Space::Bodies, "flushed"), delete(Space::Bodies, "journaled"), delete(Space::Keys, "secret")])
        .unwrap();
    assert!(holds_secret(&site));
    (site, disk)
}

fn holds_secret(site: &Site) -> bool {
    site.files().values().any(|bytes| bytes.array_windows().any(|window| window == b"secret"))
}

#[test]
fn an_idle_store_removes_deleted_bytes_from_every_file() {
    let (site, mut disk) = store_with_a_deleted_secret();
    disk.note_garbage(1200);
    let disk = idle(disk);
    assert!(!holds_secret(&site));
    assert_eq!(rows(&disk).len(), 1);
}

#[test]
fn a_crash_does_not_make_the_store_forget_its_garbage() {
    let (site, disk) = store_with_a_deleted_secret();
    drop(disk);
    idle(site.open());
    assert!(!holds_secret(&site));
}

#[test]
fn files_pinned_by_a_few_live_bodies_are_rewritten() {
    let site = Site::new();
    let mut disk = site.open();
    let key = |file: u8, body: u8| [file, body];
    for file in 0..24 {
        disk.commit((0..16).map(|body| put(Space::Bodies, key(file, body), vec![file; 16 << 10]))).unwrap();
        disk.session.engine.flush(Space::Bodies).unwrap();
    }
    disk.commit((0..24).flat_map(|file| (1..16).map(move |body| delete(Space::Bodies, key(file, body))))).unwrap();
    disk.note_garbage(24 * 15 * (16 << 10));
    let (live, before) = (rows(&disk), bytes_on_disk(&site));

    let disk = idle(disk);
    assert_eq!(rows(&disk), live);
    assert!(before > 12 * MIB && bytes_on_disk(&site) < 3 * MIB / 2, "{} bytes are left", bytes_on_disk(&site));
}

#[test]
#[ignore = "writes 3 GB"]
fn disk_use_levels_off_under_load_while_shrunken_chunks_live_on() {
    const ROUNDS: u32 = 1500;
    const KEPT_ROUNDS: u32 = 40;
    let site = Site::new();
    let mut disk = site.open();
    let key = |round: u32, chunk: u32| (round * 64 + chunk).to_be_bytes();
    let (body, mut sizes) = (Slice::from(vec![7; 16 << 10]), Vec::new());
    let start = Instant::now();
    for round in 0..ROUNDS {
        let sent = (0..64).map(|chunk| (Space::Bodies, key(round, chunk).into(), Some(body.clone())));
        let expired = round.checked_sub(KEPT_ROUNDS).into_iter().flat_map(|old| {
            (0..64).map(move |chunk| (Space::Bodies, key(old, chunk).into(), (chunk % 2 == 0).then(|| [9; 300].into())))
        });
        disk.commit(sent.chain(expired)).unwrap();
        disk.note_garbage(MIB);
        if round % 50 == 0 {
            // This writer does nothing else, and on a busy machine would outrun any pass. One that seems to have
            // ended long ago needs no rest.
            wait_until("the pass ends", || disk.tend_at(start).is_ok() && disk.session.pass.is_none());
            assert_eq!(disk.tend(), Ok(Tended::Fine));
            sizes.push(bytes_on_disk(&site) / MIB);
        }
    }
    // A round writes 1 MiB. Garbage waits for a pass, so the troughs show the level.
    assert!(sizes.iter().rev().take(6).any(|&size| size < 700), "MiB on the disk: {sizes:?}");

    drop(disk);
    let snapshot = site.open().snapshot();
    let shrunken = snapshot.range(Space::Bodies, &key(0, 0), &key(ROUNDS - KEPT_ROUNDS, 0));
    assert_eq!(shrunken.filter(|row| row.as_ref().unwrap().1 == [9; 300]).count() as u32, (ROUNDS - KEPT_ROUNDS) * 32);
}

#[test]
fn a_pass_is_due_when_room_is_short_garbage_is_large_or_an_hour_has_passed() {
    let start = Instant::now();
    let pass_of_a_busy_store = |garbage_bytes, is_short_of_room, seconds, journal_seconds| {
        let now = start + Duration::from_secs(seconds);
        let mut schedule = Schedule::new(start);
        schedule.note_garbage(garbage_bytes);
        schedule.committed_at = now;
        schedule.journal_started_at = now - Duration::from_secs(journal_seconds);
        schedule.start(now, &Survey { is_short_of_room, has_large_journal: false, bodies_bytes: 4000 * MIB })
    };
    assert_eq!(pass_of_a_busy_store(999 * MIB, false, 3599, 1), None);
    assert_eq!(pass_of_a_busy_store(1000 * MIB, false, 1, 1), Some(Depth::Light));
    assert_eq!(pass_of_a_busy_store(1, true, 1, 1), Some(Depth::Deep));
    assert_eq!(pass_of_a_busy_store(1, false, 3600, 1), Some(Depth::Light));
    assert_eq!(pass_of_a_busy_store(1, false, 3600, 3600), Some(Depth::Deep));
}
