//! A torn last write is dropped. Damage anywhere else is refused, and never taken for one.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use crate::checker::check;
use crate::files::{Image, edit, flip_a_bit, name_within, refusal};
use crate::history::Outcome;
use crate::load::seeded;
use crate::recorder::{Due, Recorder};
use crate::support::Server;

/// A killed server, its journal, and where each of its last three writes lies in that. On the
/// manual clock it writes nothing unasked.
fn three_sends() -> (Server, Recorder, PathBuf, [Range<usize>; 3]) {
    let mut server = Server::manual();
    let recorder = Recorder::new(server.client(), "work");
    let journal = server.data().join("fjall/0.jnl");
    let length = || fs::metadata(&journal).unwrap().len() as usize;
    let writes = [(); 3].map(|()| {
        let start = length();
        recorder.send(Due::Now);
        start..length()
    });
    server.kill();
    (server, recorder, journal, writes)
}

#[test]
fn a_torn_last_write_is_dropped_and_the_store_goes_on() {
    let (mut server, recorder, journal, [_, _, last]) = three_sends();
    // Had the write been torn by a crash, no reply would have been sent.
    recorder.history().sends[2].outcome = Outcome::Unknown;
    let (image, history, mut random) = (Image::of(&server), recorder.history().clone(), seeded());
    for round in 0..12 {
        let from = random.usize(last.start..last.end - 8);
        edit(&journal, |bytes| match round % 3 {
            0 => bytes.truncate(from),
            1 => bytes[from..].fill(0),
            _ => random.fill(&mut bytes[from..]),
        });
        server.restart();
        assert_eq!(recorder.try_list().unwrap().len(), 2, "torn from {from} in {last:?}");

        recorder.send(Due::Now);
        server.restart();
        recorder.verdict().assert_sound();
        image.restore(&mut server);
        *recorder.history() = history.clone();
    }
}

#[test]
fn a_flip_in_any_byte_of_an_earlier_write_is_refused_with_its_file_and_offset() {
    let (mut server, recorder, journal, [_, middle, _]) = three_sends();
    let named = format!("fjall/0.jnl is damaged at offset {}:", middle.start);
    for offset in middle {
        let flip = || edit(&journal, |bytes| bytes[offset] ^= 1 << (offset % 8));
        flip();
        let log = refusal(&mut server);
        assert!(log.contains(&named), "a flip at {offset} gave: {log}");
        flip();
    }
    server.restart();
    recorder.verdict().assert_sound();
}

/// A stopped server with messages in tables, in a blob file and in its journal.
fn filled_store() -> (Server, Recorder) {
    let mut server = Server::manual();
    let recorder = Recorder::new(server.client(), "work");
    assert!(recorder.offer(600_000) && recorder.offer(600_000));
    assert!(server.stop().success());
    server.restart();
    recorder.send(Due::Now);
    server.kill();
    (server, recorder)
}

/// Starts a server whose `file` was harmed, and says whether it noticed. If it did it must stop and
/// name the file. If it did not, the harm must have been to bytes that it does not use.
#[track_caller]
fn notices(server: &mut Server, recorder: &Recorder, file: &str) -> bool {
    if server.try_restart()
        && let Some(stored) = recorder.try_list()
    {
        check(&recorder.history(), &stored).assert_sound();
        return false;
    }
    assert!(server.wait().code().is_some_and(|code| code != 0), "harm to {file} gave no orderly failure");
    assert!(server.stderr().contains(file), "{file} is not named");
    true
}

/// Harms each file in turn, and expects that to be noticed for one file or more of each kind.
fn harm_each_file(kinds: &[&str], mut harm: impl FnMut(&PathBuf)) {
    let (mut server, recorder) = filled_store();
    let image = Image::of(&server);
    let mut noticed = Vec::new();
    for file in image.0.keys().filter(|file| !file.ends_with("admin.key")) {
        harm(file);
        let name = name_within(&server, file);
        if notices(&mut server, &recorder, &name) {
            noticed.push(name);
        }
        image.restore(&mut server);
    }
    for kind in kinds {
        assert!(noticed.iter().any(|name| name.contains(kind)), "no {kind} in {noticed:?}");
    }
}

const KINDS: [&str; 7] = ["identity", "fjall/version", "current", "1/v", "tables", "blobs", ".jnl"];

#[test]
fn a_flip_in_each_kind_of_file_is_reported_or_harmless() {
    harm_each_file(&KINDS, |file| flip_a_bit(file));
}

#[test]
fn a_deleted_file_of_each_kind_is_reported_or_harmless() {
    harm_each_file(&KINDS, |file| fs::remove_file(file).unwrap());
}
