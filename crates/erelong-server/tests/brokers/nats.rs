//! What only JetStream has: consumers, limits and its own deduplication.

use erelong_testbed::Nats;
use serde_json::json;

use crate::far_end::{Letter, NatsSession};
use crate::queue::{Queue, assert_failed_with};
use crate::support::Server;

/// A server of the test's own, with the stream `orders` on `orders.*`.
fn with_stream(mut settings: serde_json::Value) -> (erelong_testbed::Server<Nats>, NatsSession) {
    let broker = erelong_testbed::Server::start(Nats::default());
    let mut session = NatsSession::open(broker.port());
    (settings["name"], settings["subjects"]) = (json!("orders"), json!(["orders.*"]));
    session.api("STREAM.CREATE.orders", settings);
    (broker, session)
}

fn ingress(port: u16) -> String {
    format!(
        "[[ingress]]\nqueue = 'q'\nnats = {{ url = 'nats://127.0.0.1:{port}', stream = 'orders', consumer = 'c' }}\n"
    )
}

fn outbox(port: u16) -> String {
    format!("[[outbox]]\nqueue = 'q'\nnats = {{ url = 'nats://127.0.0.1:{port}', subject = 'orders.due' }}\n")
}

fn stored(session: &mut NatsSession) -> serde_json::Value {
    session.api("STREAM.INFO.orders", json!({}))["state"]["messages"].take()
}

#[test]
#[ignore = "needs NATS; run scripts/test"]
fn a_missing_consumer_is_created_and_a_stream_made_anew_is_not_taken_for_the_old() {
    let (broker, mut session) = with_stream(json!({}));
    let server = Server::launch().config(ingress(broker.port())).start();
    let without_id = || [Letter { id: None, ..Letter::new("", "1") }];
    session.publish("orders.new", without_id());
    Queue::on(&server, "q").wait_for(1, "ready");

    session.api("STREAM.DELETE.orders", json!({}));
    session.api("STREAM.CREATE.orders", json!({"name": "orders", "subjects": ["orders.*"]}));
    session.publish("orders.new", without_id());

    Queue::on(&server, "q").wait_for(2, "ready");
}

#[test]
#[ignore = "needs NATS; run scripts/test"]
fn a_consumer_that_would_lose_messages_is_not_used() {
    let (broker, mut session) = with_stream(json!({}));
    let config = json!({"durable_name": "c", "ack_policy": "all"});
    session.api("CONSUMER.DURABLE.CREATE.orders.c", json!({"stream_name": "orders", "config": config}));
    session.publish("orders.new", [Letter::new("m", "1")]);

    let server = Server::launch().config(ingress(broker.port())).start();

    server.wait_for_log("explicit acks");
    assert_eq!(session.api("CONSUMER.INFO.orders.c", json!({}))["num_pending"], 1);
}

#[test]
#[ignore = "needs NATS; run scripts/test"]
fn a_consumer_with_tight_limits_gives_every_message_in_order() {
    let (broker, mut session) = with_stream(json!({}));
    let config = json!({"durable_name": "c", "ack_policy": "explicit", "max_batch": 7, "max_expires": 20_000_000});
    session.api("CONSUMER.DURABLE.CREATE.orders.c", json!({"stream_name": "orders", "config": config}));
    let server = Server::launch().config(ingress(broker.port())).start();
    let queue = Queue::on(&server, "q");

    for wave in 0..5 {
        session.publish("orders.new", (wave * 40..wave * 40 + 40).map(|it| Letter::new(it, it.to_string())));
        queue.wait_for(wave * 40 + 40, "ready");
    }

    assert!(queue.list().iter().map(|message| message["payload"].as_u64().unwrap()).eq(0..200));
    assert!(!server.stderr().contains("is paused"), "{}", server.stderr());
}

#[test]
#[ignore = "needs NATS; run scripts/test"]
fn a_message_that_returns_to_its_stream_is_not_dropped_as_a_repeat_of_itself() {
    let (broker, mut session) = with_stream(json!({}));
    let config = json!({"durable_name": "c", "ack_policy": "explicit", "filter_subject": "orders.new"});
    session.api("CONSUMER.DURABLE.CREATE.orders.c", json!({"stream_name": "orders", "config": config}));
    let server = Server::launch().config(ingress(broker.port()) + &outbox(broker.port())).start();

    session.publish("orders.new", [Letter::new("m", "1").headers(json!({"litebus-message-id": "m"}))]);

    Queue::on(&server, "q").wait_for(1, "completed");
    assert_eq!(stored(&mut session), 2);
}

#[test]
#[ignore = "needs NATS; run scripts/test"]
fn a_message_that_the_stream_cannot_take_fails_alone_and_none_can_command_the_server() {
    let (broker, mut session) = with_stream(json!({"max_msg_size": 1000, "allow_rollup_hdrs": true}));
    let server = Server::launch().config(outbox(broker.port()) + "concurrency = 1").start();
    let queue = Queue::on(&server, "q");
    queue.configure(json!({"max_attempts": 1}));

    let ids = queue.send([
        json!({"payload": "x".repeat(2000)}),
        json!({"payload": 1, "headers": {"note": "a\r\nNats-Rollup: all"}}),
        json!({"payload": 2}),
        json!({"payload": 3, "headers": {"Nats-Rollup": "all"}}),
    ]);
    queue.wait_for(2, "completed");

    assert_failed_with(&queue.show(&ids[0]), "dead", "exceeds maximum");
    assert_failed_with(&queue.show(&ids[1]), "dead", "NATS cannot carry");
    assert_eq!(stored(&mut session), 2);
}

#[test]
#[ignore = "needs NATS; run scripts/test"]
fn a_message_larger_than_its_whole_stream_fails_alone_and_one_that_must_wait_for_room_does_not() {
    let (broker, mut session) = with_stream(json!({"max_bytes": 2000, "discard": "new"}));
    let server = Server::launch().config(outbox(broker.port())).start();
    let queue = Queue::on(&server, "q");
    queue.configure(json!({"max_attempts": 1}));
    let of_size = |bytes| json!({"payload": "x".repeat(bytes)});

    let ids = queue.send([of_size(3000), of_size(1200)]);
    queue.wait_for(1, "completed");
    assert_failed_with(&queue.wait_for_failure(&ids[0]), "dead", "maximum bytes");

    queue.send([of_size(1200)]);
    server.wait_for_log("is paused");
    session.api("STREAM.PURGE.orders", json!({}));
    queue.wait_for(2, "completed");
}

#[test]
#[ignore = "needs NATS; run scripts/test"]
fn a_message_over_the_servers_max_payload_fails_alone() {
    let (mut broker, _) = with_stream(json!({}));
    broker.program.config = "max_payload: 1000".into();
    broker.restart();
    assert_max_payload_of_1000_is_kept(broker.port());
}

fn assert_max_payload_of_1000_is_kept(port: u16) {
    let server = Server::launch().config(outbox(port)).start();
    let queue = Queue::on(&server, "q");
    queue.configure(json!({"max_attempts": 1}));

    let ids = queue.send([json!({"payload": "x".repeat(950)}), json!({"payload": 1})]);

    queue.wait_for(1, "completed");
    assert_failed_with(&queue.wait_for_failure(&ids[0]), "dead", "max_payload");
}

#[test]
#[ignore = "needs NATS; run scripts/test"]
fn a_message_over_its_accounts_max_payload_fails_alone() {
    let account = "jetstream: enabled, users: [{user: a, password: b}], limits { max_payload: 1000 }";
    let config = format!("accounts {{ A {{ {account} }} }}\nno_auth_user: a\n");
    let broker = erelong_testbed::Server::start(Nats { config, ..Nats::default() });
    NatsSession::open(broker.port()).api("STREAM.CREATE.orders", json!({"name": "orders", "subjects": ["orders.*"]}));
    assert_max_payload_of_1000_is_kept(broker.port());
}

#[test]
#[ignore = "needs NATS; run scripts/test"]
fn a_full_stream_is_an_outage() {
    let (broker, mut session) = with_stream(json!({"max_msgs": 1, "discard": "new"}));
    let server = Server::launch().config(outbox(broker.port())).start();
    let queue = Queue::on(&server, "q");
    queue.configure(json!({"max_attempts": 1}));
    queue.send([json!({"payload": 1}), json!({"payload": 2})]);
    server.wait_for_log("maximum messages");

    session.api("STREAM.PURGE.orders", json!({}));

    queue.wait_for(2, "completed");
}
