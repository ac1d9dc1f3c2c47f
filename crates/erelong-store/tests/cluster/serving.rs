//! What a healthy cluster does beyond the contract.

use std::pin::pin;
use std::time::SystemTime;

use erelong_core::{Caller, Interval, Leased, Time};
use erelong_store::{Clock, Store};
use futures_util::{FutureExt, TryStreamExt};

use crate::calls::{counts, leasing, note, send, sending};
use crate::trio::{PATIENT, Trio, assert_equal_rows, eventually};

#[tokio::test]
async fn empty_polls_reads_and_refusals_add_nothing_to_the_log() {
    let trio = Trio::running(PATIENT).await;
    let leader = &trio.nodes[&trio.leader().await];
    let keyed = |text| sending(note(text).key("k".parse().unwrap()).after(Interval::from_secs(60)), None);
    leader.execute(keyed("first")).await.unwrap();
    let before = leader.state_hash().await.unwrap();

    for node in trio.nodes.values() {
        assert_eq!(node.execute(leasing(Interval::ZERO)).await.unwrap(), Leased::default().into());
        assert_eq!(counts(&**node).await.scheduled, 1);
        node.execute(keyed("second")).await.unwrap_err();
    }

    assert_eq!(leader.state_hash().await.unwrap(), before);
}

#[tokio::test]
async fn a_lease_whose_caller_left_a_follower_is_released() {
    let trio = Trio::running(PATIENT).await;
    let follower = &*trio.nodes[&trio.follower().await];
    send(follower, "one").await;

    {
        let mut lease = pin!(follower.execute(leasing(Interval::ZERO)));
        assert!(lease.as_mut().now_or_never().is_none());
        eventually("the lease", async || (counts(follower).await.leased == 1).then_some(())).await;
    }

    eventually("the release", async || (counts(follower).await.ready == 1).then_some(())).await;
    let leased = Leased::try_from(follower.execute(leasing(Interval::ZERO)).await.unwrap()).unwrap();
    assert_eq!(leased.messages[0].attempts, 1);
}

#[tokio::test]
async fn on_the_real_clock_a_due_message_wakes_a_waiter_at_a_follower_and_is_not_early() {
    let mut trio = Trio::new(PATIENT);
    trio.options.local.clock = Clock::System;
    trio.open([1, 2, 3]).await;
    let follower = &trio.nodes[&trio.follower().await];

    follower.execute(sending(note("later").after(Interval::from_millis(300)), None)).await.unwrap();
    let leased = Leased::try_from(follower.execute(leasing(Interval::from_secs(60))).await.unwrap()).unwrap();

    let now = Time::from_micros(SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros() as i64);
    assert!(leased.messages[0].visible_after.unwrap() <= now);
    assert_equal_rows(trio.nodes.values()).await;
}

#[tokio::test]
async fn the_status_names_the_leader_and_the_node_that_is_down() {
    let mut trio = Trio::running(PATIENT).await;
    let (leader, down) = (trio.leader().await, trio.follower().await);
    trio.close(down).await;
    assert_equal_rows(trio.nodes.values()).await;

    for (&id, node) in &trio.nodes {
        let status = node.status().await.unwrap();
        assert_eq!((status.node, status.leader, status.voters.len()), (id, Some(leader), 3));
        for voter in status.voters {
            assert_eq!(voter.address, trio.address(voter.id));
            assert_eq!((voter.reachable, voter.problem.is_some()), (voter.id != down, voter.id == down));
            assert!(voter.id == down || (voter.lag.is_some() && voter.clock_offset_micros.is_some()));
        }
    }
}

#[tokio::test]
async fn a_backup_from_any_node_holds_the_write_that_was_just_acknowledged() {
    let trio = Trio::running(PATIENT).await;
    for (id, node) in &trio.nodes {
        let text = format!("the last word of node {id}");
        send(&**node, &text).await;

        let pieces: Vec<_> = node.backup(Caller::Owner).await.unwrap().pieces.try_collect().await.unwrap();

        assert!(String::from_utf8_lossy(&pieces.concat()).contains(&text));
    }
}
