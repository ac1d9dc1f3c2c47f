//! Directories that a node must not start from. Each is refused with every file as it was.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use erelong_store::{Clock, LocalStore, OpenError, Store, check};

use crate::calls::{send, texts};
use crate::trio::{PATIENT, Trio, assert_equal_rows, eventually, files_in};

/// Node 1 has taken part in a cluster, and all have stopped.
async fn stopped_cluster() -> Trio {
    let mut trio = Trio::running(PATIENT).await;
    for text in ["one", "two", "three"] {
        send(&*trio.nodes[&1], text).await;
    }
    assert_equal_rows(trio.nodes.values()).await;
    trio.nodes.clear();
    trio
}

async fn refusal(trio: &mut Trio) -> OpenError {
    let before = files_in(&trio.directory(1));
    let refusal = trio.try_open(1).await.unwrap_err();
    assert!(files_in(&trio.directory(1)) == before, "a file changed, though: {refusal}");
    refusal
}

/// Tries to open with `file` changed, or with `None` deleted, and puts it back.
async fn refusal_with(trio: &mut Trio, file: &Path, change: impl FnOnce(Vec<u8>) -> Option<Vec<u8>>) -> OpenError {
    let original = fs::read(file).unwrap();
    change(original.clone()).map_or_else(|| fs::remove_file(file), |changed| fs::write(file, changed)).unwrap();
    let refusal = refusal(trio).await;
    fs::write(file, original).unwrap();
    refusal
}

fn set(offset: usize, value: u8) -> impl FnOnce(Vec<u8>) -> Option<Vec<u8>> {
    move |mut bytes| {
        bytes[offset] = value;
        Some(bytes)
    }
}

fn flip(offset: usize) -> impl FnOnce(Vec<u8>) -> Option<Vec<u8>> {
    move |bytes| set(offset, bytes[offset] ^ 0x10)(bytes)
}

fn only_chunk(trio: &Trio) -> PathBuf {
    let files = files_in(&trio.directory(1).join("log/chunks")).into_keys();
    let [chunk] = files.filter(|file| file.extension().is_some()).collect::<Vec<_>>().try_into().unwrap();
    chunk
}

#[track_caller]
fn assert_names_the_cure(refusal: &OpenError) {
    assert!(refusal.to_string().contains("erelong cluster replace"), "{refusal}");
}

#[tokio::test]
async fn a_log_or_state_of_another_format_is_refused() {
    let mut trio = stopped_cluster().await;

    for store in ["log", "state"] {
        let record = trio.directory(1).join(store).join("identity");
        assert!(matches!(refusal_with(&mut trio, &record, flip(7)).await, OpenError::Foreign { .. }));
        for (offset, value, expected) in
            [(8, 2, "format epoch"), (12, 0, "reader contract"), (12, 2, "reader contract")]
        {
            let refusal = refusal_with(&mut trio, &record, set(offset, value)).await;
            assert!(matches!(&refusal, OpenError::Format { file, field, .. } if *field == expected && *file == record));
        }
        let without_contract = refusal_with(&mut trio, &record, |bytes| Some(bytes[..12].to_vec())).await;
        assert!(matches!(without_contract, OpenError::Format { field: "reader contract", found: 0, .. }));
        assert_names_the_cure(&refusal_with(&mut trio, &record, flip(20)).await);
        assert_names_the_cure(&refusal_with(&mut trio, &record, |_| None).await);
    }

    trio.try_open(1).await.unwrap();
}

#[tokio::test]
async fn a_log_that_lost_or_garbled_what_it_synced_is_refused() {
    let mut trio = stopped_cluster().await;
    let (chunk, log) = (only_chunk(&trio), trio.directory(1).join("log"));

    for file in [chunk.clone(), log.join("charter"), log.join("reach")] {
        assert_names_the_cure(&refusal_with(&mut trio, &file, |_| None).await);
        assert_names_the_cure(&refusal_with(&mut trio, &file, |bytes| Some(bytes[..bytes.len() / 2].to_vec())).await);
    }
    let length = fs::metadata(&chunk).unwrap().len() as usize;
    let original = fs::read(&chunk).unwrap();
    for offset in length / 3..length / 3 + 120 {
        let damaged = flip(offset)(original.clone()).unwrap();
        fs::write(&chunk, &damaged).unwrap();
        assert_names_the_cure(&trio.try_open(1).await.unwrap_err());
        assert!(fs::read(&chunk).unwrap() == damaged, "the log was cut after damage at {offset}");
    }
    let before = files_in(&trio.directory(1));
    let found = check(trio.directory(1), |_, _| {}).unwrap_err();
    assert!(matches!(&found, OpenError::Damaged { file, .. } if *file == log.join("chunks")), "{found}");
    assert!(files_in(&trio.directory(1)) == before);
    fs::write(&chunk, original).unwrap();

    assert_eq!(check(trio.directory(1), |_, _| {}).unwrap().messages, 3);
    trio.try_open(1).await.unwrap();
}

#[tokio::test]
async fn a_node_on_an_older_copy_of_its_directory_stays_out() {
    let mut trio = stopped_cluster().await;
    let (directory, copy) = (trio.directory(2), trio.directory(0));
    assert!(Command::new("cp").arg("-R").args([&directory, &copy]).status().unwrap().success());
    trio.open([2, 3, 1]).await;
    let witness = trio.directory(3).join("log/witness");
    let seen = || fs::read(&witness).unwrap();
    send(&*trio.nodes[&2], "four").await;
    assert_equal_rows(trio.nodes.values()).await;
    // Each change follows a new question to the others, so the third has an answer that came after the send.
    for text in ["five", "six", "seven"] {
        let before = seen();
        send(&*trio.nodes[&2], text).await;
        eventually("node 3 to hear of it", async || (seen() != before).then_some(())).await;
    }
    trio.nodes.clear();
    fs::remove_dir_all(&directory).unwrap();
    fs::rename(&copy, &directory).unwrap();

    // The leader is down, and the node that knows has only its file to go by.
    trio.open([2, 3]).await;
    let failure = trio.nodes.remove(&2).unwrap().stopped().await.unwrap_err();
    assert!(failure.detail.contains("an older copy") && failure.detail.contains("cluster replace"), "{failure}");
    assert_names_the_cure(&trio.try_open(2).await.unwrap_err());

    trio.open([1]).await;
    assert_eq!(texts(&*trio.nodes[&3]).await.len(), 7);
}

#[tokio::test]
async fn a_directory_keeps_its_kind_its_node_and_its_clock() {
    let mut trio = stopped_cluster().await;
    let directory = trio.directory(1);
    let before = files_in(&directory);

    let alone = LocalStore::open(&directory, trio.options.local.clone()).err().unwrap();
    assert!(alone.to_string().contains("belongs to a node of a cluster"), "{alone}");
    assert!(files_in(&directory) == before);

    trio.options.local.clock = Clock::System;
    assert!(trio.try_open(1).await.unwrap_err().to_string().contains("manual clock"));

    fs::remove_dir_all(&directory).unwrap();
    fs::rename(trio.directory(2), &directory).unwrap();
    assert!(refusal(&mut trio).await.to_string().contains("belongs to node 2"));

    fs::remove_dir_all(&directory).unwrap();
    drop(LocalStore::open(&directory, trio.options.local.clone()).unwrap());
    assert!(refusal(&mut trio).await.to_string().contains("the store of a single node"));
}

#[tokio::test]
async fn a_directory_has_one_node_at_a_time() {
    let mut trio = Trio::new(PATIENT);
    trio.open([1]).await;

    assert!(matches!(trio.try_open(1).await, Err(OpenError::InUse { .. })));
}
