//! The same on the other stores.

use std::net::SocketAddr;

use erelong_testbed::Database;
use serde_json::json;
use tokio::net::TcpSocket;

use crate::far_end::{Kind, Letter, Topic};
use crate::outbox::publishes_nothing_before_it_is_due_and_once_after;
use crate::queue::{Queue, assert_failed_with};
use crate::support::{Launch, Server, wait_until};

fn on(database: &Database) -> Launch {
    Server::launch().args(["--postgres", database.url()]).env("ERELONG_ADMIN_KEY", "key")
}

fn on_postgresql_nothing_is_published_before_it_is_due_and_it_is_once_after(kind: Kind) {
    let (database, topic) = (Database::create(), Topic::new(kind));
    publishes_nothing_before_it_is_due_and_once_after(&topic, on(&database).config(topic.outbox("out")));
}

fn on_postgresql_a_relayed_message_is_stored_once_with_its_bytes_intact(kind: Kind) {
    let (database, from, to) = (Database::create(), Topic::new(kind), Topic::new(kind));
    let server = on(&database).config(from.ingress("relay") + &to.outbox("relay")).start();
    let queue = Queue::on(&server, "relay");
    let letter =
        |own_id, body: &str| Letter::new(own_id, body).headers(json!({"litebus-message-id": "m", "x-delay": 50}));

    from.publish([letter(1, "\t[1]\n"), letter(2, "\t[1]\n"), letter(3, "[2]")]);
    queue.wait_for(1, "dead");
    queue.wait_for(1, "completed");

    assert_eq!((to.take(1)[0].text(), queue.count("all")), ("\t[1]\n", 2));
    assert_failed_with(&queue.list()[1], "dead", "another body");
}

on_each_broker!(
    on_postgresql_nothing_is_published_before_it_is_due_and_it_is_once_after,
    on_postgresql_a_relayed_message_is_stored_once_with_its_bytes_intact,
);

#[test]
#[ignore = "needs NATS; run scripts/test"]
fn any_node_of_a_cluster_pumps_and_dispatches_with_the_bytes_intact() {
    // They stay bound, so that no other test takes one before its node does.
    let ports = [(); 3].map(|()| {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).and_then(|()| socket.bind(SocketAddr::from(([127, 0, 0, 1], 0)))).unwrap();
        socket
    });
    let voters = [1, 2, 3].map(|node| format!("{node}={}", ports[node - 1].local_addr().unwrap())).join(",");
    let topics = [(); 3].map(|()| [Topic::new(Kind::Nats), Topic::new(Kind::Nats)]);
    // Each node has a queue of its own, so at least two work through the leader.
    let mut nodes = [1, 2, 3].map(|node| {
        let ([from, to], queue) = (&topics[node - 1], format!("relay-{node}"));
        let launch =
            Server::launch().env("ERELONG_ADMIN_KEY", "key").env("ERELONG_CLUSTER_SECRET", "a-secret-for-three-nodes");
        launch
            .args(["--node", &node.to_string(), "--cluster", &voters])
            .config(from.ingress(&queue) + &to.outbox(&queue))
            .spawn()
    });
    assert!(nodes.iter_mut().all(Server::wait_ready));

    for (index, [from, to]) in topics.iter().enumerate() {
        let bad = Letter::new("c", "3").headers(json!({"x-delay": "soon"}));
        from.publish([Letter::new("a", "\t[1]\n").headers(json!({"x-delay": 50})), Letter::new("b", [0xff, 0]), bad]);

        let mut bodies = Vec::from_iter(to.take(2).into_iter().map(|letter| letter.body));
        bodies.sort();
        assert_eq!(bodies, [&b"\t[1]\n"[..], b"\xff\0"]);
        wait_until("the dead letter", || Queue::on(&nodes[0], &format!("relay-{}", index + 1)).count("dead") == 1);
    }
}
