//! Nodes that must not talk.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::*;

/// Node 1 calls a node 2 that `change` has made unfit, again and again.
async fn refusal(change: impl FnOnce(&mut LinkOptions), logged: &str) -> Refusal {
    let (warnings, _capture) = Warnings::capture();
    let (one, two) = (Node::with(1, |options| options.cluster = Some([1; 16])).await, Node::with(2, change).await);
    let first = one.ask(&two, "hello").await;
    for _ in 0..3 {
        tokio::time::sleep(Duration::from_millis(30)).await;
        assert_eq!(one.ask(&two, "hello").await, first);
    }
    assert!(two.bodies().is_empty());
    assert_eq!(warnings.count(logged), 2, "each side says it once");
    let Err(LinkError::Refused(refusal)) = first else { panic!("{first:?}") };
    refusal
}

#[tokio::test]
async fn a_node_that_differs_is_refused_and_both_sides_say_why_once() {
    let secret = refusal(|options| options.secret = Secret::new("another"), "another cluster secret");
    assert_eq!(secret.await, Refusal::Secret);
    let cluster = refusal(|options| options.cluster = Some([2; 16]), "belongs to another cluster");
    assert_eq!(cluster.await, Refusal::Cluster);
    assert_eq!(refusal(|options| options.clock = Clock::Manual, "another kind of clock").await, Refusal::Clock);
    let node = refusal(|options| options.node = 3, "a call for node 2 reached node 3");
    assert_eq!(node.await, Refusal::WrongNode { wanted: 2, found: 3 });
    for theirs in [Contract { format_epoch: 2, ..CONTRACT }, Contract { reader_contract: 0, ..CONTRACT }] {
        let contract = refusal(|options| options.contract = theirs, "reader contract");
        assert_eq!(contract.await, Refusal::Contract { theirs, ours: CONTRACT });
    }
}

#[tokio::test]
async fn a_cluster_that_is_learned_later_counts_on_open_connections() {
    let (one, two, three) = (Node::start(1).await, Node::start(2).await, Node::start(3).await);
    one.ask(&two, "before").await.unwrap();
    one.ask(&three, "before").await.unwrap();

    one.link.set_cluster([1; 16]);
    two.link.set_cluster([1; 16]);
    three.link.set_cluster([3; 16]);

    assert_eq!(three.link.set_cluster([1; 16]), [3; 16]);
    one.ask(&two, "after").await.unwrap();
    assert!(one.ask(&three, "after").await.is_err());
    assert_eq!(one.ask(&three, "after").await, Err(Refusal::Cluster.into()));
    assert_eq!(three.bodies(), ["before"]);
}

#[tokio::test]
async fn a_client_of_another_protocol_is_told_nothing_and_a_silent_one_is_dropped() {
    let node = Node::with(1, |options| options.patience = Duration::from_millis(100)).await;
    for opening in ["GET / HTTP/1.1\r\n\r\n", ""] {
        let (mut stream, mut answer) = (TcpStream::connect(&node.address).await.unwrap(), Vec::new());
        _ = stream.write_all(opening.as_bytes()).await;
        _ = tokio::time::timeout(LONG, stream.read_to_end(&mut answer)).await.unwrap();
        assert_eq!(answer, b"");
    }
}
