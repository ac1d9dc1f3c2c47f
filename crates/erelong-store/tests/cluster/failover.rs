//! Losing the leader, and losing the quorum. A node that is dropped stops without a word to the others.

use std::sync::Arc;

use erelong_core::{Caller, Code, Command, Interval, Leased, Query, Request, Settlement};
use erelong_store::Store;

use crate::calls::{counts, leased_texts, leasing, note, persist, send, sending, texts};
use crate::trio::{BRISK, PATIENT, Trio, assert_equal_rows, eventually};

#[tokio::test]
async fn the_others_carry_on_from_a_dead_leader_and_it_catches_up() {
    let mut trio = Trio::running(BRISK).await;
    let dead = trio.leader().await;
    send(&*trio.nodes[&dead], "before").await;
    let old_term = trio.nodes[&dead].leadership().await;

    trio.nodes.remove(&dead);
    send(&**trio.nodes.values().next().unwrap(), "after").await;
    assert_ne!(trio.nodes[&trio.leader().await].leadership().await, old_term);
    trio.open([dead]).await;

    assert_eq!(texts(&*trio.nodes[&dead]).await, ["before", "after"]);
    assert_equal_rows(trio.nodes.values()).await;
}

#[tokio::test]
async fn a_group_stays_held_and_in_order_when_its_leader_dies() {
    let mut trio = Trio::running(BRISK).await;
    let (dead, follower) = (trio.leader().await, Arc::clone(&trio.nodes[&trio.follower().await]));
    let call = async |request: Request| persist(async || follower.execute(request.clone()).await).await;
    for text in ["a", "b", "c"] {
        call(sending(note(text).group("g".parse().unwrap()), Some(text))).await;
    }
    let holder = Leased::try_from(call(leasing(Interval::ZERO)).await).unwrap().messages.remove(0);

    trio.nodes.remove(&dead);
    assert_eq!(counts(&*follower).await.held, 2);
    assert!(leased_texts(call(leasing(Interval::ZERO)).await).is_empty());
    let request = Settlement { complete: holder.token.into_iter().collect(), ..Settlement::default() };
    call(Request::new(Caller::Owner, Command::Settle { queue: holder.queue, request }, None).unwrap()).await;

    assert_eq!(leased_texts(call(leasing(Interval::from_secs(60))).await), ["b"]);
    trio.open([dead]).await;
    assert_equal_rows(trio.nodes.values()).await;
}

#[tokio::test]
async fn a_leader_that_closes_hands_over_and_a_waiting_lease_moves_with_it() {
    let mut trio = Trio::running(PATIENT).await;
    let (old, follower) = (trio.leader().await, Arc::clone(&trio.nodes[&trio.follower().await]));
    let term = follower.status().await.unwrap().term;
    let waiting = tokio::spawn({
        let follower = Arc::clone(&follower);
        async move { follower.execute(leasing(Interval::from_secs(60))).await }
    });
    tokio::task::yield_now().await;

    trio.close(old).await;

    let heir = trio.nodes.values().map(async |node| node.status().await.unwrap().term);
    assert_eq!(futures_util::future::join_all(heir).await.into_iter().max(), Some(term + 1));
    follower.execute(sending(note("after"), None)).await.unwrap();
    assert_eq!(leased_texts(waiting.await.unwrap().unwrap()), ["after"]);
}

#[tokio::test]
async fn a_leader_without_a_quorum_acknowledges_nothing_and_shows_nothing() {
    let mut trio = Trio::running(BRISK).await;
    let id = trio.leader().await;
    let leader = Arc::clone(&trio.nodes[&id]);
    send(&*leader, "before").await;
    trio.nodes.retain(|&other, _| other == id);

    let (write, read, poll) = tokio::join!(
        leader.execute(sending(note("in doubt"), Some("in doubt"))),
        leader.read(Caller::Owner, Query::Clock),
        leader.execute(leasing(Interval::ZERO)),
    );
    assert!([write, poll].iter().all(|outcome| outcome.as_ref().is_err_and(|error| error.code.is_transient())));
    assert_eq!(read.unwrap_err().code, Code::Unavailable);
    eventually("it to step down", async || (!leader.is_ready()).then_some(())).await;
    assert_eq!(leader.leadership().await, Ok(None));
    assert_eq!(leader.execute(sending(note("refused"), None)).await.unwrap_err().code, Code::Unavailable);

    trio.open([1, 2, 3].into_iter().filter(|&other| other != id)).await;
    send(&*leader, "in doubt").await;
    assert_eq!(texts(&*leader).await, ["before", "in doubt"]);
    assert_equal_rows(trio.nodes.values()).await;
}

#[tokio::test]
async fn a_round_that_no_quorum_stored_leaves_no_trace_on_its_leader() {
    let mut trio = Trio::running(BRISK).await;
    let old = trio.leader().await;
    let others = [1, 2, 3].into_iter().filter(|&id| id != old);
    trio.nodes.retain(|&id, _| id == old);
    trio.nodes[&old].execute(sending(note("lost"), None)).await.unwrap_err();
    trio.nodes.clear();

    trio.open(others).await;
    send(&**trio.nodes.values().next().unwrap(), "kept").await;
    trio.open([old]).await;

    assert_eq!(texts(&*trio.nodes[&old]).await, ["kept"]);
    assert_equal_rows(trio.nodes.values()).await;
}

#[tokio::test]
async fn a_leader_that_comes_back_does_not_depose_its_successor() {
    async fn is_undisturbed() -> bool {
        let mut trio = Trio::running(BRISK).await;
        // Of two candidates in one term, the one with the higher id prevails.
        while let leader @ (1 | 2) = trio.leader().await {
            trio.close(leader).await;
            trio.open([leader]).await;
        }
        trio.nodes.remove(&3);
        send(&*trio.nodes[&1], "while it is away").await;
        let term = trio.nodes[&1].status().await.unwrap().term;

        trio.open([3]).await;
        assert_equal_rows(trio.nodes.values()).await;
        trio.nodes[&3].status().await.unwrap().term == term
    }
    // A loaded machine may cause an election of its own.
    assert!(is_undisturbed().await || is_undisturbed().await || is_undisturbed().await);
}
