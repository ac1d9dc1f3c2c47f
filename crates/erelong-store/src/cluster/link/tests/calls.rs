//! Calls between nodes that agree.

use futures_util::future::join_all;

use super::*;

#[tokio::test]
async fn a_handler_learns_who_asks_and_for_what() {
    let (one, two) = (Node::with(1, |options| options.cluster = Some([7; 16])).await, Node::start(2).await);

    let reply = one.link.call(2, &two.address, Purpose::Append, "entries".into(), LONG).await;

    assert_eq!(reply.unwrap(), "entries");
    let sender = Peer { node: 1, cluster: Some([7; 16]) };
    assert_eq!(*two.echo.seen.lock(), [(sender, Purpose::Append, "entries".into())]);
}

#[tokio::test]
async fn requests_start_in_order_and_each_gets_its_own_reply() {
    let (one, two) = (Node::start(1).await, Node::start(2).await);
    one.ask(&two, "").await.unwrap();
    let bodies: Vec<Bytes> = (0..20).map(|number| number.to_string().into()).collect();

    let replies = join_all(bodies.iter().map(|body| one.ask(&two, body.clone()))).await;

    assert_eq!(replies.into_iter().collect::<Result<Vec<_>, _>>().unwrap(), bodies);
    assert_eq!(two.bodies()[1..], bodies);
}

#[tokio::test]
async fn thousands_of_waiting_calls_hold_up_no_other_and_end_when_dropped() {
    let (one, two) = (Node::start(1).await, Node::start(2).await);

    tokio::select! {
        _ = join_all((0..5000).map(|_| one.ask(&two, "wait"))) => unreachable!(),
        reply = async { two.until_waiting(5000).await; one.ask(&two, "now").await } => assert_eq!(reply.unwrap(), "now"),
    }

    two.until_waiting(0).await;
}

#[tokio::test]
async fn a_body_at_the_limit_goes_through_and_one_over_it_fails_alone() {
    let (one, two) = (Node::start(1).await, Node::start(2).await);

    let refusal = Refusal::TooLarge { bytes: BODY_BYTES_MAX + 1 };
    assert_eq!(one.ask(&two, vec![1; BODY_BYTES_MAX + 1]).await, Err(refusal.into()));
    assert!(matches!(one.ask(&two, "too much").await, Err(LinkError::Unknown(_))));
    let largest = Bytes::from(vec![1; BODY_BYTES_MAX]);
    assert!(one.ask(&two, largest.clone()).await.unwrap() == largest);
}

#[tokio::test]
async fn a_call_is_unknown_if_its_node_stops_and_not_sent_once_it_has() {
    let (one, two) = (Node::start(1).await, Node::start(2).await);

    let (lost, ()) = tokio::join!(one.ask(&two, "wait"), async {
        two.until_waiting(1).await;
        two.link.close().await;
    });

    assert!(matches!(lost, Err(LinkError::Unknown(_))), "{lost:?}");
    assert!(matches!(one.ask(&two, "").await, Err(LinkError::NotSent(_))));
    assert!(matches!(two.ask(&one, "").await, Err(LinkError::NotSent(_))));
    let back = Node::start(2).await;
    assert_eq!(one.ask(&back, "again").await.unwrap(), "again");
}
