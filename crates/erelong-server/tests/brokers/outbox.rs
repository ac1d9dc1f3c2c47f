//! From a queue to a broker.

use serde_json::json;

use crate::far_end::{Kind, Letter, Topic};
use crate::queue::{Queue, advance, in_2030};
use crate::relay::Relay;
use crate::support::{Launch, Server};

/// For a launch with `topic.outbox("out")` in its config, on any store.
pub fn publishes_nothing_before_it_is_due_and_once_after(topic: &Topic, launch: Launch) {
    let server = in_2030(launch);
    let queue = Queue::on(&server, "out");
    queue.send([json!({"payload": "due", "at": "2030-01-01T01:00:00Z", "key": "k"})]);

    advance(&server, "59m59.999999s");
    // The dispatcher has been past the first message by the time that it has published a later one.
    queue.send([json!({"payload": "at once"})]);
    let first = topic.take(1).remove(0);
    assert_eq!((first.text(), &first.headers), ("\"at once\"", &json!({"litebus-message-id": first.id})));
    queue.wait_for(1, "completed");
    assert_eq!(queue.count("scheduled"), 1);

    advance(&server, "1us");
    queue.wait_for(2, "completed");
    let due = topic.take(1).remove(0);
    let time = "2030-01-01T01:00:00.0000000+00:00";
    assert_eq!(due.text(), "\"due\"");
    assert_eq!(
        due.headers,
        json!({"litebus-message-id": due.id, "litebus-idempotency-key": "k", "litebus-visible-after": time})
    );
    let shape = due.id.unwrap().replace(|digit: char| matches!(digit, '0'..='9' | 'a'..='f'), "x");
    assert_eq!(shape, "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx");
    assert_eq!(server.client().get("/v1/queues/out").ok()["settings"]["kind"], "outbox");
}

fn nothing_is_published_before_it_is_due_and_it_is_once_after(kind: Kind) {
    let topic = Topic::new(kind);
    publishes_nothing_before_it_is_due_and_once_after(&topic, Server::launch().config(topic.outbox("out")));
}

fn a_stored_header_wins_and_no_delay_is_written(kind: Kind) {
    let topic = Topic::new(kind);
    let server = Server::launch().config(topic.outbox("out")).start();
    let headers = json!({
        "LiteBus-Message-Id": "mine", "litebus-idempotency-key": "mine too", "litebus-visible-after": "2020-01-01",
        "X-Delay": "5000", "litebus-visible-after-delay": "1h", "Shop": "nörd",
    });

    Queue::on(&server, "out").send([json!({"payload": 1, "key": "k", "after": "0s", "headers": headers})]);

    let letter = topic.take(1).remove(0);
    let kept = json!({
        "litebus-message-id": "mine", "litebus-idempotency-key": "mine too", "litebus-visible-after": "2020-01-01",
        "Shop": "nörd",
    });
    assert_eq!((letter.id.as_deref(), letter.headers), (Some("mine"), kept));
}

fn from_an_outbox_through_a_broker_to_an_inbox_a_message_keeps_its_time_id_headers_and_bytes(kind: Kind) {
    let topic = Topic::new(kind);
    let sender = in_2030(Server::launch().config(topic.outbox("out")));
    let receiver = in_2030(Server::launch().config(topic.ingress("in") + "trust_headers = true"));
    let headers = json!({
        "litebus-message-id": "m", "litebus-contract-name": "order", "litebus-contract-version": "2", "tenant-id": "7",
        "correlation-id": "c", "causation-id": "d", "content-type": "image/png", "traceparent": "00-1-2-01", "Shop": "n",
    });
    Queue::on(&sender, "out").send([json!({"payload_base64": "AP8NCg==", "after": "15m", "headers": headers})]);

    advance(&sender, "20m");
    let inbox = Queue::on(&receiver, "in");
    inbox.wait_for(1, "scheduled");

    let mut message = inbox.list().remove(0);
    message["headers"].as_object_mut().unwrap().remove("amqp-routing-key");
    assert_eq!(message["visible_after"], "2030-01-01T00:15:00Z");
    assert_eq!(message["key"], format!("erelong:ingress:{}:m", topic.name));
    assert_eq!((&message["headers"], &message["payload_base64"]), (&headers, &json!("AP8NCg==")));
}

fn each_group_is_published_in_order(kind: Kind) {
    let topic = Topic::new(kind);
    let server = Server::launch().config(topic.outbox("out")).start();

    let messages = (0..120).map(|number| json!({"payload": number, "group": format!("g{}", number % 3)}));
    Queue::on(&server, "out").send(messages);

    let published = Vec::from_iter(topic.take(120).iter().map(|letter| letter.text().parse::<u32>().unwrap()));
    for group in 0..3 {
        assert!(published.iter().copied().filter(|number| number % 3 == group).eq((group..120).step_by(3)));
    }
}

fn an_outage_uses_no_attempts(kind: Kind) {
    let topic = Topic::new(kind);
    let relay = Relay::to(topic.port);
    let config = topic.outbox("out").replace(&format!(":{}", topic.port), &format!(":{}", relay.port));
    let server = Server::launch().config(config).start();
    let queue = Queue::on(&server, "out");
    queue.configure(json!({"max_attempts": 1}));
    queue.send([json!({"payload": 0})]);
    queue.wait_for(1, "completed");

    relay.deafen();
    queue.send((1..=20).map(|number| json!({"payload": number})));
    queue.wait_for(20, "leased");
    relay.set_closed(true);
    relay.cut();
    server.wait_for_log("is paused");
    queue.wait_for(20, "ready");
    assert!(queue.list()[1..].iter().all(|message| message["attempts"] == 0));

    relay.set_closed(false);
    queue.wait_for(21, "completed");
    assert!(topic.take(21).iter().all(|letter| letter.headers["litebus-visible-after"].is_null()));
    server.wait_for_log("has resumed");
}

fn a_stop_gives_back_what_is_not_confirmed_with_its_attempt(kind: Kind) {
    let topic = Topic::new(kind);
    let relay = Relay::to(topic.port);
    let config = topic.outbox("out").replace(&format!(":{}", topic.port), &format!(":{}", relay.port));
    let mut server = Server::launch().config(config + "[limits]\nstop_timeout = '5s'").start();
    let queue = Queue::on(&server, "out");
    queue.configure(json!({"max_attempts": 1}));
    queue.send([json!({"payload": 0})]);
    queue.wait_for(1, "completed");
    relay.deafen();
    queue.send([json!({"payload": 1})]);
    queue.wait_for(1, "leased");

    assert!(server.stop().success());
    relay.cut();
    server.restart();

    queue.wait_for(2, "completed");
    assert_eq!(Vec::from_iter(topic.take(2).iter().map(Letter::text)), ["0", "1"]);
}

on_each_broker!(
    nothing_is_published_before_it_is_due_and_it_is_once_after,
    a_stored_header_wins_and_no_delay_is_written,
    from_an_outbox_through_a_broker_to_an_inbox_a_message_keeps_its_time_id_headers_and_bytes,
    each_group_is_published_in_order,
    an_outage_uses_no_attempts,
    a_stop_gives_back_what_is_not_confirmed_with_its_attempt,
);
