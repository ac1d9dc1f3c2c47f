//! `kill -9` while messages pass from one topic, through a queue, to another.

use std::collections::BTreeSet;
use std::ops::Range;
use std::thread::sleep;
use std::time::Duration;

use erelong_testbed::{self as testbed, Nats, Program, RabbitMq};
use serde_json::{Value, json};

use crate::far_end::{Kind, Letter, NatsSession, Topic};
use crate::queue::Queue;
use crate::support::{Server, wait_until};

/// Small steps, so that a kill finds messages at every stage.
fn relaying(from: &Topic, to: &Topic) -> String {
    format!("{}prefetch = 20\n{}concurrency = 20\n", from.ingress("relay"), to.outbox("relay"))
}

fn letters(numbers: Range<u64>) -> impl Iterator<Item = Letter> {
    numbers.map(|number| Letter::new(number, number.to_string()))
}

#[track_caller]
fn assert_all_passed_and_none_was_stored_twice(mut server: Server, from: &Topic, to: &Topic, total: u64) {
    let queue = Queue::on(&server, "relay");
    wait_until("every message to be completed", || {
        assert_eq!(queue.list_of("dead"), [] as [Value; 0]);
        queue.count("completed") >= total
    });
    assert_eq!(queue.count("completed"), total);
    if from.kind() == Kind::Nats {
        let consumer = format!("CONSUMER.INFO.{0}.{0}", from.name);
        wait_until("every message to be acknowledged", || {
            let info = NatsSession::open(from.port).api(&consumer, json!({}));
            info["num_pending"] == 0 && info["num_ack_pending"] == 0
        });
    }
    assert!(server.stop().success());
    if from.kind() == Kind::Amqp {
        from.wait_until_it_holds(0);
    }
    server.restart();
    assert_eq!(queue.count("all"), total);

    let published = to.take_all();
    let numbers: BTreeSet<u64> = published.iter().map(|letter| letter.text().parse().unwrap()).collect();
    assert!(numbers.into_iter().eq(0..total), "some were lost");
    let ids: BTreeSet<_> = published.iter().map(|letter| letter.headers["litebus-message-id"].as_str()).collect();
    assert_eq!(ids.len() as u64, total, "a message that is published again keeps its id");
}

fn killing_erelong_loses_nothing_and_stores_nothing_twice(kind: Kind) {
    const WAVE: u64 = 400;
    let (from, to) = (Topic::new(kind), Topic::new(kind));
    let mut server = Server::launch().config(relaying(&from, &to)).start();
    let queue = Queue::on(&server, "relay");
    queue.configure(json!({"lease": "1s", "max_attempts": 100}));

    for wave in 0..4 {
        server.kill();
        from.publish(letters(wave * WAVE..(wave + 1) * WAVE));
        server.restart();
        wait_until("the wave to be under way", || queue.count("all") >= wave * WAVE + 100);
    }
    server.restart();

    assert_all_passed_and_none_was_stored_twice(server, &from, &to, 4 * WAVE);
}

on_each_broker!(killing_erelong_loses_nothing_and_stores_nothing_twice);

fn killing_the_broker_loses_nothing_and_uses_no_attempts(kind: Kind, mut broker: testbed::Server<impl Program>) {
    const TOTAL: u64 = 2000;
    let (from, to) = (Topic::at(kind, broker.port()), Topic::at(kind, broker.port()));
    if kind == Kind::Nats {
        // After a kill, a work queue's consumer can wait for ever for acknowledgements of messages that are deleted.
        let mut session = NatsSession::open(from.port);
        session.api(&format!("STREAM.DELETE.{}", from.name), json!({}));
        session.create_stream(&from.name, "limits");
    } else {
        // RabbitMQ can hold a queue's declaration in memory for two seconds, and a kill then loses the queue.
        sleep(Duration::from_secs(3));
    }
    from.publish(letters(0..TOTAL));
    let server = Server::launch().config(relaying(&from, &to)).start();
    let queue = Queue::on(&server, "relay");
    queue.configure(json!({"max_attempts": 1}));

    wait_until("the load to be under way", || queue.count("completed") >= 100);
    broker.kill();
    server.wait_for_log("is paused");
    assert!(queue.count("completed") < TOTAL, "the load ended before the kill");
    broker.restart();

    assert_all_passed_and_none_was_stored_twice(server, &from, &to, TOTAL);
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn killing_rabbitmq_loses_nothing_and_uses_no_attempts() {
    killing_the_broker_loses_nothing_and_uses_no_attempts(Kind::Amqp, testbed::Server::start(RabbitMq::default()));
}

#[test]
#[ignore = "needs NATS; run scripts/test"]
fn killing_nats_loses_nothing_and_uses_no_attempts() {
    killing_the_broker_loses_nothing_and_uses_no_attempts(Kind::Nats, testbed::Server::start(Nats::default()));
}
