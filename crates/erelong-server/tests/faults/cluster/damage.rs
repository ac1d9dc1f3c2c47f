//! A node drops a torn last write and goes on. One with any other damage stays out, and the others go on.

use std::fs;
use std::path::{Path, PathBuf};

use crate::files::{Image, edit, refusal};
use crate::load::seeded;
use crate::support::nodes::{ALL, Cluster, first_chunk, others};
use crate::support::wait_until;
use crate::traffic::Traffic;

/// The type of a record that appends an entry, the length of a log id with its complement, and part of that id.
const START_OF_AN_ENTRY: [u8; 13] = [0, 0, 0, 1, 3, 0, 0, 0, !3, !0, !0, !0, 1];

fn newest_in(folder: &Path, extension: &str) -> PathBuf {
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|it| it == extension)).max().unwrap()
}

#[test]
fn last_writes_that_are_torn_on_all_three_nodes_at_once_are_dropped() {
    let (mut cluster, mut random) = (Cluster::start(), seeded());
    let traffic = Traffic::start(&cluster);
    ALL.into_iter().for_each(|node| cluster.node(node).kill());

    let rests = [Vec::new(), vec![0; 300], Vec::from_iter((0..300).map(|_| random.u8(..)))];
    for (node, rest) in ALL.into_iter().zip(rests) {
        let data = cluster.node(node).data();
        for file in [newest_in(&data.join("log/chunks"), "wal"), newest_in(&data.join("state/fjall"), "jnl")] {
            edit(&file, |bytes| bytes.extend(START_OF_AN_ENTRY.iter().chain(&rest)));
        }
    }

    cluster.restart(ALL);
    traffic.check(&cluster);
}

#[test]
fn a_node_with_a_damaged_or_deleted_file_stays_out_and_says_how_to_replace_it() {
    let mut cluster = Cluster::start();
    let traffic = Traffic::start(&cluster);
    let server = cluster.node(3);
    let (data, journal) = (server.data(), "state/fjall/0.jnl");
    wait_until("several writes in the journal", || fs::metadata(data.join(journal)).unwrap().len() > 2000);
    server.kill();
    let image = Image::of(server);

    let state = ["state/identity", "state/fjall/version", "state/fjall/keyspaces/2/current", journal];
    let files = ["log/identity", "log/charter", "log/reach"].iter().chain(&state).map(|name| data.join(name));
    for file in files.chain([first_chunk(&data)]) {
        let flip = |bytes: &mut Vec<u8>| {
            let offset = (bytes.len() / 2).min(90);
            bytes[offset] ^= 4;
        };
        for is_deleted in [false, true] {
            if is_deleted {
                fs::remove_file(&file).unwrap()
            } else {
                edit(&file, flip)
            }
            let log = refusal(server);
            assert!(log.contains("erelong cluster replace"), "{}: {log}", file.display());
            image.restore(server);
        }
    }
    traffic.check_through(others(3).map(|node| cluster.http(node)));
}
