//! Founding a cluster, and who may be in it.

use std::fs;

use erelong_core::Code;
use erelong_store::cluster::ClusterStore;
use erelong_store::cluster::link::Secret;
use erelong_store::{LocalStore, Store};

use crate::calls::{note, send, sending, texts};
use crate::trio::{BRISK, PATIENT, Trio, assert_equal_rows, eventually};

async fn waits_because(trio: &Trio, id: u64, reason: &str) {
    eventually(reason, async || {
        let status = trio.nodes[&id].status().await.unwrap();
        status.voters.into_iter().find(|voter| voter.id == id)?.problem.filter(|problem| problem.contains(reason))
    })
    .await;
    assert!(!trio.nodes[&id].is_ready());
}

#[tokio::test]
async fn a_new_cluster_waits_until_every_voter_has_proved_itself() {
    let mut trio = Trio::new(BRISK);
    trio.open([1, 2]).await;
    let secret = std::mem::replace(&mut trio.options.secret, Secret::new("another"));
    trio.open([3]).await;

    waits_because(&trio, 1, "node 3 failed: it has another cluster secret").await;
    let refusal = trio.nodes[&1].execute(sending(note("too soon"), None)).await.unwrap_err();
    assert_eq!(refusal.code, Code::Unavailable);
    assert!(refusal.detail.contains("needs every voter"), "{refusal}");

    trio.close(3).await;
    trio.options.secret = secret;
    trio.open([3]).await;
    send(&*trio.nodes[&3], "in time").await;
    assert_eq!(texts(&*trio.nodes[&1]).await, ["in time"]);
}

#[tokio::test]
async fn a_node_with_an_empty_disk_stays_out_and_is_replaced_under_a_new_id() {
    let mut trio = Trio::running(PATIENT).await;
    send(&*trio.nodes[&1], "kept").await;
    trio.close(1).await;
    fs::remove_dir_all(trio.directory(1)).unwrap();

    trio.open([1]).await;
    let failure = trio.nodes.remove(&1).unwrap().stopped().await.unwrap_err();
    assert!(failure.detail.contains("erelong cluster replace"), "{failure}");

    let absent = trio.nodes[&2].replace_node(1, 4, &trio.address(4)).await.unwrap_err();
    assert!(absent.detail.contains("start it first"), "{absent}");
    trio.list([2, 3, 4]);
    trio.open([4]).await;
    waits_because(&trio, 4, "does not list node 4").await;
    for id in [2, 3] {
        trio.nodes[&id].replace_node(1, 4, &trio.address(4)).await.unwrap();
    }
    let reused = trio.nodes[&2].replace_node(4, 1, &trio.address(1)).await.unwrap_err();
    assert!(reused.detail.contains("never used again"), "{reused}");

    assert_equal_rows(trio.nodes.values()).await;
    let status = trio.nodes[&4].status().await.unwrap();
    assert_eq!(status.voters.iter().map(|voter| voter.id).collect::<Vec<_>>(), [2, 3, 4]);
    assert_eq!(status.learners, []);
    trio.close(2).await;
    send(&*trio.nodes[&4], "with its vote").await;
    assert_eq!(texts(&*trio.nodes[&4]).await, ["kept", "with its vote"]);
}

#[tokio::test]
async fn a_leader_can_be_replaced_while_it_runs() {
    let mut trio = Trio::running(BRISK).await;
    let old = trio.leader().await;
    send(&*trio.nodes[&old], "kept").await;
    let [one, other] = [old % 3 + 1, (old + 1) % 3 + 1];
    trio.list([one, other, 4]);
    trio.open([4]).await;

    eventually("the replacement", async || trio.nodes[&one].replace_node(old, 4, &trio.address(4)).await.ok()).await;

    eventually("it to step down", async || (!trio.nodes[&old].is_ready()).then_some(())).await;
    assert_eq!(texts(&*trio.nodes[&4]).await, ["kept"]);
}

#[tokio::test]
async fn a_cluster_starts_from_the_one_node_that_has_a_seed() {
    let mut trio = Trio::new(PATIENT);
    let seed = LocalStore::open(&ClusterStore::seed_directory(&trio.directory(2)), trio.options.local.clone()).unwrap();
    send(&seed, "from one node").await;
    drop(seed);

    trio.open([1, 2, 3]).await;
    send(&*trio.nodes[&1], "from three").await;

    assert_eq!(texts(&*trio.nodes[&3]).await, ["from one node", "from three"]);
    assert_equal_rows(trio.nodes.values()).await;
}
