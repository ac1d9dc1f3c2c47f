//! From a broker into a queue.

use serde_json::{Value, json};

use crate::far_end::{Kind, Letter, Topic};
use crate::queue::{Queue, assert_failed_with};
use crate::relay::Relay;
use crate::support::Server;

fn of_a_batch_of_two_with_one_unacceptable_one_is_stored_and_one_is_dead(kind: Kind) {
    let topic = Topic::new(kind);
    topic.publish([Letter::new("a", "1").headers(json!({"x-delay": "soon"})), Letter::new("b", "2")]);

    let mut server = Server::launch().config(topic.ingress("in")).start();
    let queue = Queue::on(&server, "in");
    queue.wait_for(2, "all");

    let messages = queue.list();
    assert_failed_with(&messages[0], "dead", "x-delay");
    assert_eq!(
        (&messages[1]["status"], &messages[1]["key"]),
        (&json!("ready"), &json!(format!("erelong:ingress:{}:b", topic.name)))
    );
    assert!(server.stop().success());
    topic.wait_until_it_holds(0);
}

fn a_message_whose_acknowledgement_is_lost_comes_again_and_is_stored_once(kind: Kind) {
    let topic = Topic::new(kind);
    let relay = Relay::to(topic.port);
    let config = topic.ingress("in").replace(&format!(":{}", topic.port), &format!(":{}", relay.port));
    let mut server = Server::launch().config(config).start();
    let queue = Queue::on(&server, "in");
    topic.publish([Letter::new("first", "1")]);
    queue.wait_for(1, "all");

    relay.deafen();
    topic.publish([Letter::new("second", "2")]);
    queue.wait_for(2, "all");
    relay.cut();
    topic.publish([Letter::new("third", "3")]);
    queue.wait_for(3, "all");

    if kind == Kind::Nats {
        // It comes again only once its wait for an acknowledgement is over.
        topic.wait_until_it_holds(0);
    }
    assert_eq!(Vec::from_iter(queue.list().iter().map(|it| it["payload"].clone())), [1, 2, 3]);
    assert!(server.stop().success());
    topic.wait_until_it_holds(0);
}

fn while_the_queue_is_full_messages_stay_with_the_broker(kind: Kind) {
    let topic = Topic::new(kind);
    let mut server = Server::launch().config(topic.ingress("in")).start();
    let queue = Queue::on(&server, "in");
    queue.configure(json!({"max_pending": 3}));

    topic.publish((0..10).map(|number| Letter::new(number, number.to_string())));
    server.wait_for_log("max_pending");
    queue.wait_for(3, "all");
    assert!(server.stop().success());
    topic.wait_until_it_holds(7);

    server.restart();
    server.wait_for_log("max_pending");
    queue.configure(json!({"max_pending": null}));
    queue.wait_for(10, "ready");
}

fn messages_are_stored_in_order_while_a_full_queue_takes_a_few_at_a_time(kind: Kind) {
    let topic = Topic::new(kind);
    let server = Server::launch().config(topic.ingress("in") + "prefetch = 100").start();
    let queue = Queue::on(&server, "in");
    queue.configure(json!({"max_pending": 33}));

    topic.publish((0..500).map(|number| Letter::new(number, number.to_string())));
    for (full, room) in [(33, Some(170)), (170, Some(171)), (171, None)] {
        queue.wait_for(full, "ready");
        queue.configure(json!({"max_pending": room}));
    }

    queue.wait_for(500, "ready");
    assert!(queue.list().iter().map(|message| message["payload"].as_u64().unwrap()).eq(0..500));
}

fn a_known_id_is_a_duplicate_or_with_another_body_dead(kind: Kind) {
    let topic = Topic::new(kind);
    let server = Server::launch().config(topic.ingress("in")).start();
    let queue = Queue::on(&server, "in");
    let letter = |own_id, body: &str| Letter::new(own_id, body).headers(json!({"litebus-message-id": "m"}));

    topic.publish([letter(1, "1"), letter(2, "1"), letter(3, "2"), letter(4, "2"), Letter::new("last", "3")]);
    queue.wait_for(2, "ready");

    let messages = queue.list();
    assert_eq!(messages.len(), 3);
    assert_failed_with(messages.iter().find(|it| it["payload"] == 2).unwrap(), "dead", "another body");
}

fn messages_with_no_id_and_those_that_are_not_deduplicated_are_all_stored(kind: Kind) {
    let (plain, reusing) = (Topic::new(kind), Topic::new(kind));
    let server = Server::launch().config(plain.ingress("in") + &reusing.ingress("in") + "deduplicate = false").start();
    let letter = Letter { id: None, ..Letter::new("", "1") };

    plain.publish([letter.clone(), letter.clone()]);
    reusing.publish([(); 2].map(|()| letter.clone().headers(json!({"litebus-message-id": "m"}))));

    Queue::on(&server, "in").wait_for(4, "ready");
}

fn a_tenant_and_an_idempotency_key_count_only_if_headers_are_trusted(kind: Kind) {
    let (open, trusted) = (Topic::new(kind), Topic::new(kind));
    let server =
        Server::launch().config(open.ingress("open") + &trusted.ingress("trusted") + "trust_headers = true").start();
    let headers = json!({"Tenant-Id": 7, "litebus-idempotency-key": "k", "X-Shop": "north"});
    let stored = |topic: &Topic, queue| {
        topic.publish([Letter::new("m", "1").headers(headers.clone())]);
        let queue = Queue::on(&server, queue);
        queue.wait_for(1, "all");
        let message = queue.list().remove(0);
        let id = message["key"].as_str().unwrap().rsplit(':').next().unwrap().into();
        [id, message["headers"]["tenant-id"].clone(), message["headers"]["X-Shop"].clone()]
    };

    assert_eq!(stored(&open, "open"), [json!("m"), Value::Null, json!("north")]);
    assert_eq!(stored(&trusted, "trusted"), ["k", "7", "north"]);
}

fn too_many_headers_make_a_message_dead_and_too_large_a_body_is_rejected(kind: Kind) {
    let topic = Topic::new(kind);
    let mut server = Server::launch().config(topic.ingress("in")).start();
    let queue = Queue::on(&server, "in");
    let many: Value = (0..70).map(|number| (format!("h{number}"), "v")).collect();

    topic.publish([
        Letter::new("a", "1").headers(many),
        Letter::new("b", vec![b'x'; (1 << 20) + 1]),
        Letter::new("c", "3"),
    ]);
    queue.wait_for(2, "all");

    assert_failed_with(&queue.list()[0], "dead", "more than 64 headers");
    assert_eq!(queue.list()[1]["payload"], 3);
    assert!(server.stderr().contains("rejected to the broker's dead letters"));
    assert!(server.stop().success());
    // NATS has no dead letters, so it stays in its stream.
    topic.wait_until_it_holds((kind == Kind::Nats).into());
}

on_each_broker!(
    of_a_batch_of_two_with_one_unacceptable_one_is_stored_and_one_is_dead,
    a_message_whose_acknowledgement_is_lost_comes_again_and_is_stored_once,
    while_the_queue_is_full_messages_stay_with_the_broker,
    messages_are_stored_in_order_while_a_full_queue_takes_a_few_at_a_time,
    a_known_id_is_a_duplicate_or_with_another_body_dead,
    messages_with_no_id_and_those_that_are_not_deduplicated_are_all_stored,
    a_tenant_and_an_idempotency_key_count_only_if_headers_are_trusted,
    too_many_headers_make_a_message_dead_and_too_large_a_body_is_rejected,
);
