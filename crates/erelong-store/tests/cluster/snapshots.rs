//! A short log, and nodes that fall behind it.

use std::fs;

use crate::calls::{counts, send};
use crate::trio::{PATIENT, Trio, assert_equal_rows, eventually, files_in};

const LOG_BYTES: u64 = 64 << 10;

async fn with_a_short_log() -> Trio {
    let mut trio = Trio::new(crate::trio::BRISK);
    trio.options.log_bytes = LOG_BYTES;
    trio.open([1, 2, 3]).await;
    trio
}

/// Writes 3 MiB, which is several frames of a snapshot, and waits until the running nodes' logs have dropped most.
async fn outrun_the_log(trio: &Trio) {
    let node = trio.nodes.values().next().unwrap();
    for number in 0..48 {
        send(&**node, &format!("{number:032}{}", "x".repeat(64 << 10))).await;
    }
    for &id in trio.nodes.keys() {
        let log_bytes = || -> u64 {
            let chunks = fs::read_dir(trio.directory(id).join("log/chunks")).unwrap().flatten();
            chunks.filter_map(|chunk| chunk.metadata().ok()).map(|chunk| chunk.len()).sum()
        };
        eventually("compaction", async || (log_bytes() < 4 * LOG_BYTES).then_some(())).await;
    }
}

#[tokio::test]
async fn a_node_behind_the_log_gets_a_snapshot_and_all_agree_after_a_restart() {
    let mut trio = with_a_short_log().await;
    let away = trio.follower().await;
    trio.close(away).await;
    let old_identity = fs::read(trio.directory(away).join("state/identity")).unwrap();
    outrun_the_log(&trio).await;

    trio.open([away]).await;
    send(&*trio.nodes[&away], "after").await;

    assert_equal_rows(trio.nodes.values()).await;
    assert_ne!(fs::read(trio.directory(away).join("state/identity")).unwrap(), old_identity);
    trio.nodes.clear();
    trio.open([1, 2, 3]).await;
    assert_eq!(counts(&*trio.nodes[&away]).await.ready, 49);
    assert_equal_rows(trio.nodes.values()).await;
}

#[tokio::test]
async fn a_crash_during_a_swap_leaves_the_chosen_state_and_drops_the_half_received() {
    let mut trio = Trio::running(PATIENT).await;
    let id = trio.follower().await;
    send(&*trio.nodes[&id], "one").await;
    assert_equal_rows(trio.nodes.values()).await;
    trio.close(id).await;
    let directory = trio.directory(id);
    fs::rename(directory.join("state"), directory.join("state.next")).unwrap();
    for half_gone in ["state/fjall", "incoming/0123"] {
        fs::create_dir_all(directory.join(half_gone)).unwrap();
        fs::write(directory.join(half_gone).join("debris"), "debris").unwrap();
    }

    trio.open([id]).await;

    assert_equal_rows(trio.nodes.values()).await;
    trio.close(id).await;
    assert!(files_in(&directory).keys().all(|file| !file.ends_with("debris")));
    assert!(!directory.join("state.next").exists());
}
