//! A node drops a torn last write and goes on. One with any other damage stays out, and the others go on.

use std::fs;
use std::path::{Path, PathBuf};

use crate::files::{Image, edit, flip_a_bit, name_within, refusal, walk};
use crate::load::seeded;
use crate::recorder::Recorder;
use crate::support::nodes::{ALL, Cluster, first_chunk, others};
use crate::support::{BINARY, wait_for, wait_until};
use crate::traffic::Traffic;

/// The type of a record that appends an entry, the length of a log id with its complement, and part of that id.
const START_OF_AN_ENTRY: [u8; 13] = [0, 0, 0, 1, 3, 0, 0, 0, !3, !0, !0, !0, 1];

fn newest_in(folder: &Path, extension: &str) -> PathBuf {
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|it| it == extension)).max().unwrap()
}

fn delete(file: &Path) {
    fs::remove_file(file).unwrap();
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
        for harm in [flip_a_bit, delete] {
            harm(&file);
            let log = refusal(server);
            assert!(log.contains("erelong cluster replace"), "{}: {log}", file.display());
            image.restore(server);
        }
    }
    traffic.check_through(others(3).map(|node| cluster.http(node)));
}

#[test]
fn a_node_with_a_damaged_or_deleted_table_or_blob_file_stops_and_says_how_to_replace_it() {
    let mut cluster = Cluster::manual();
    let recorder = Recorder::new(cluster.http(1), "work");
    (0..2).for_each(|_| recorder.insist(600_000));
    // A backup reads all of the node's own rows, once it has caught up. Its stop then moves them to tables.
    let own_rows = cluster.http(3);
    let back_up = || own_rows.try_request("GET", "/v1/backup", "").is_ok_and(|reply| reply.status == 200);
    wait_until("the node to catch up", back_up);
    let server = cluster.node(3);
    assert!(server.stop().success());

    // Payloads, their index and pages are read when they are needed, and records as the node starts.
    for folder in ["1/blobs", "1/tables", "2/tables", "5/tables"] {
        let file = walk(&server.data().join("state/fjall/keyspaces").join(folder)).remove(0);
        let (sound, name) = (fs::read(&file).unwrap(), name_within(server, &file));
        let is_explained = |log: &str| log.contains(&name) && log.contains("erelong cluster replace");
        delete(&file);
        let log = refusal(server);
        assert!(is_explained(&log), "{name}: {log}");

        fs::write(&file, &sound).unwrap();
        flip_a_bit(&file);
        server.respawn();
        let status = wait_for("the node to meet the damage", || {
            _ = server.command(BINARY).args(["backup", "saved"]).output().unwrap();
            assert!(!server.folder().join("saved").exists(), "{name} was served with its damage");
            server.exited()
        });
        assert!(status.code().is_some_and(|code| code != 0) && is_explained(&server.stderr()), "{name}");
        fs::write(&file, sound).unwrap();
    }
    recorder.insist(0);
    recorder.verdict().assert_sound();
}

#[test]
fn a_damaged_or_deleted_witness_accuses_nobody() {
    /// A log's id, how far it was seen to reach, and a checksum.
    const RECORD_BYTES: usize = 32;
    let mut cluster = Cluster::start();
    let (traffic, witness) = (Traffic::start(&cluster), cluster.node(3).data().join("log/witness"));
    let exaggerate = |file: &Path| edit(file, |bytes| bytes.chunks_mut(RECORD_BYTES).for_each(|it| it[23] ^= 4));

    for harm in [exaggerate, delete] {
        wait_until("both others to be witnessed", || fs::read(&witness).unwrap().len() == 2 * RECORD_BYTES);
        cluster.node(3).kill();
        harm(&witness);
        cluster.restart([3]);
        // Before it votes, this one must hear the witness, since the only other node is down.
        cluster.node(2).kill();
        cluster.restart([1]);
        cluster.restart([2]);
    }
    traffic.check(&cluster);
}
