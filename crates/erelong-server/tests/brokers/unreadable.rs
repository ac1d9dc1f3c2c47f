//! Messages with parts that are not text, or that follow no rule. None holds up another.

use serde_json::{Value, json};

use crate::far_end::{Kind, Letter, NOT_UTF8, NatsSession, Pika, RABBIT, Topic};
use crate::queue::{Queue, assert_failed_with};
use crate::support::Server;

/// Stores what `topic` holds, and checks that the broker is left with none of it.
fn stored(topic: &Topic, count: u64) -> Vec<Value> {
    let mut server = Server::launch().config(topic.ingress("in")).manual_clock().start();
    let queue = Queue::on(&server, "in");
    queue.wait_for(count, "all");
    let messages = queue.list();
    assert!(server.stop().success());
    topic.wait_until_it_holds(0);
    messages
}

fn an_id_and_a_header_name_that_are_not_utf8_are_stored_escaped(kind: Kind) {
    let topic = Topic::new(kind);
    let headers = json!({format!("na{NOT_UTF8}me"): "5%", "two words": "é", "x-delay": 5000});
    topic.publish([Letter::new(format!("5%{NOT_UTF8}"), "1").headers(headers), Letter::new("next", "2")]);

    let messages = stored(&topic, 2);

    let (odd, headers) = (&messages[0], &messages[0]["headers"]);
    assert_eq!(odd["key"], format!("erelong:ingress:{}:5%25%FF", topic.name));
    assert_eq!([&headers["na%FFme"], &headers["two words"]], ["5%", "é"]);
    assert!(odd["status"] == "scheduled" && odd["payload"] == 1, "{odd}");
    assert_eq!(messages[1]["status"], "ready");
}

on_each_broker!(an_id_and_a_header_name_that_are_not_utf8_are_stored_escaped);

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn binary_amqp_properties_are_escaped_and_headers_too_deep_to_read_make_a_message_dead() {
    let (topic, pika) = (Topic::new(Kind::Amqp), Pika::start(RABBIT.port()));
    pika.call("exchange_declare", json!({"exchange": topic.name, "exchange_type": "fanout"}));
    pika.call("queue_bind", json!({"queue": topic.name, "exchange": topic.name}));
    let properties = json!({"routing_key": format!("key{NOT_UTF8}"), "correlation_id": format!("\0{NOT_UTF8}")});
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
    let long = NOT_UTF8.repeat(200);

    pika.publish(
        &topic.name,
        "",
        [
            Letter { properties, ..Letter::new("a", "1").headers(json!({"table": {NOT_UTF8: 1}})) },
            Letter::new(format!("{long}a"), "2"),
            Letter::new(format!("{long}b"), "2"),
            Letter::new("deep", "3").headers(json!({"list": nested(63)})),
            Letter::new("deeper", "4").headers(json!({"list": nested(64)})),
            Letter::new("large", vec![b'x'; 300_000]).headers(json!({"text": "x".repeat(100_000)})),
        ],
    );

    let messages = stored(&topic, 6);
    let headers = &messages[0]["headers"];
    let escaped = [&headers["amqp-routing-key"], &headers["correlation-id"], &headers["table"]];
    assert_eq!(escaped, ["key%FF", "%00%FF", r#"{"%FF":1}"#]);
    assert!(messages[..4].iter().all(|message| message["status"] == "ready"), "{messages:?}");
    assert_failed_with(&messages[4], "dead", "amqp-unreadable-headers");
    assert_eq!(messages[4]["key"], format!("erelong:ingress:{}:deeper", topic.name));
    assert!(messages[4]["headers"]["amqp-unreadable-headers"].is_string());
    assert_failed_with(&messages[5], "dead", "headers");
}

#[test]
#[ignore = "needs NATS; run scripts/test"]
fn a_nats_line_that_is_no_header_makes_its_message_dead_and_a_status_is_not_taken_for_the_servers() {
    let topic = Topic::new(Kind::Nats);
    let mut session = NatsSession::open(topic.port);

    for block in [
        "NATS/1.0\r\nx-delay 5000\r\n\r\n".to_owned(),
        "no version".to_owned(),
        "NATS/1.0 409 Consumer Deleted\r\n\r\n".to_owned(),
        format!("NATS/1.0\r\nx-delay : 5000\r\nnote: a{NOT_UTF8}\r\nlong: one\r\n two\r\n\r\n"),
    ] {
        session.publish_block(&topic.name, &block);
    }

    let messages = stored(&topic, 4);
    assert_failed_with(&messages[0], "dead", "no colon");
    assert_eq!(messages[0]["headers"], json!({"nats-unreadable-headers": "x-delay 5000"}));
    assert_failed_with(&messages[1], "dead", "no colon");
    assert_eq!([&messages[2]["status"], &messages[3]["status"]], ["ready", "scheduled"]);
    assert_eq!([&messages[3]["headers"]["note"], &messages[3]["headers"]["long"]], ["a%FF", "one two"]);
}
