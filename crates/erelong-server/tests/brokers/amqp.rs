//! What only AMQP has: routing, properties, typed headers and dead letters.

use erelong_testbed::RabbitMq;
use serde_json::{Value, json};

use crate::far_end::{Kind, Letter, Pika, RABBIT, Topic, new_name};
use crate::queue::{Queue, advance, assert_failed_with, in_2030};
use crate::support::{Server, wait_until};

/// An `[[outbox]]` that publishes each message under its own routing key.
fn by_own_key(queue: &str, exchange: &str) -> String {
    format!(
        "[[outbox]]\nqueue = '{queue}'\namqp = {{ url = 'amqp://127.0.0.1:{}', exchange = '{exchange}' }}\n",
        RABBIT.port()
    )
}

fn keyed(routing_key: &str, payload: impl Into<Value>) -> Value {
    json!({"payload": payload.into(), "headers": {"amqp-routing-key": routing_key}})
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_delayed_message_goes_out_under_its_own_routing_key_properties_and_types() {
    let (waiting, consumers, pika) = (Topic::new(Kind::Amqp), Topic::new(Kind::Amqp), Pika::start(RABBIT.port()));
    let (front, back) = (new_name(), new_name());
    for (exchange, kind, queue, key) in [(&front, "fanout", &waiting, ""), (&back, "topic", &consumers, "order.*")] {
        pika.call("exchange_declare", json!({"exchange": exchange, "exchange_type": kind}));
        pika.call("queue_bind", json!({"queue": queue.name, "exchange": exchange, "routing_key": key}));
    }
    let server = in_2030(Server::launch().config(waiting.ingress("delayed") + &by_own_key("delayed", &back)));
    let own =
        json!({"text": "t", "count": 3, "flag": true, "list": [1, "a"], "table": {"a": 1}, "raw": {"bytes": "r"}});
    let mut properties = json!({
        "routing_key": "order.paid", "content_type": "application/json", "content_encoding": "identity", "priority": 5,
        "correlation_id": "c", "reply_to": "replies", "expiration": "600000", "timestamp": 1799056800, "type": "paid",
        "app_id": "shop",
    });
    let mut letter =
        Letter { properties: properties.clone(), ..Letter::new("m", " {\"a\": 1}\n").headers(own.clone()) };
    letter.headers["x-delay"] = json!(5000);

    pika.publish(&front, "", [letter]);
    let queue = Queue::on(&server, "delayed");
    queue.wait_for(1, "scheduled");
    assert_eq!(queue.list()[0]["headers"]["list"], "[1,\"a\"]");
    advance(&server, "5s");

    let out = consumers.take(1).remove(0);
    properties["delivery_mode"] = json!(2);
    assert_eq!((out.id.as_deref(), out.text(), &out.properties), (Some("m"), " {\"a\": 1}\n", &properties));
    own.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(out.headers[name], *value));
    assert!(out.headers.as_object().unwrap().keys().all(|name| !name.starts_with("amqp-") && name != "x-delay"));
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn among_many_exactly_the_unroutable_messages_fail() {
    let topic = Topic::new(Kind::Amqp);
    let server = Server::launch().config(by_own_key("out", "")).start();
    let queue = Queue::on(&server, "out");
    queue.configure(json!({"max_attempts": 1}));

    queue.send((0..600).map(|number| keyed(if number % 7 == 3 { "nowhere" } else { &topic.name }, number)));
    queue.wait_for(86, "dead");
    queue.wait_for(514, "completed");

    for message in queue.list().iter().filter(|message| message["payload"].as_u64().unwrap() % 7 == 3) {
        assert_failed_with(message, "dead", "NO_ROUTE");
    }
    topic.take(514);
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_group_keeps_its_order_through_a_failed_attempt() {
    let (topic, pika) = (Topic::new(Kind::Amqp), Pika::start(RABBIT.port()));
    let bind = |key| pika.call("queue_bind", json!({"queue": topic.name, "exchange": topic.name, "routing_key": key}));
    pika.call("exchange_declare", json!({"exchange": topic.name}));
    bind("bound");
    let server = in_2030(Server::launch().config(by_own_key("out", &topic.name)));
    let queue = Queue::on(&server, "out");
    let ids = queue.send(
        [("unbound", 1), ("bound", 2), ("bound", 3)]
            .map(|(key, number)| json!({"payload": number, "group": "g", "headers": {"amqp-routing-key": key}})),
    );
    queue.wait_for_failure(&ids[0]);
    queue.send([keyed("bound", 0)]);
    queue.wait_for(1, "completed");

    bind("unbound");
    advance(&server, "1m");

    assert_eq!(Vec::from_iter(topic.take(4).iter().map(Letter::text)), ["0", "1", "2", "3"]);
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_message_that_makes_the_broker_close_its_channel_fails_alone() {
    let topic = Topic::new(Kind::Amqp);
    let server = Server::launch().config(topic.outbox("out")).start();
    let queue = Queue::on(&server, "out");
    queue.configure(json!({"max_attempts": 1}));
    let headers = |number| match number {
        10 => json!({"amqp-expiration": "soon"}),
        20 => json!({"x".repeat(300): "too long a name"}),
        // The broker quotes it, and cuts its reason off inside a character.
        30 => json!({"amqp-expiration": "é".repeat(127)}),
        31 => json!({"amqp-expiration": format!("x{}", "é".repeat(127))}),
        _ => json!({}),
    };

    let ids = queue.send((0..42).map(|number| json!({"payload": number, "headers": headers(number)})));
    queue.wait_for(38, "completed");
    queue.wait_for(4, "dead");

    assert_failed_with(&queue.show(&ids[10]), "dead", "invalid expiration");
    assert_failed_with(&queue.show(&ids[20]), "dead", "AMQP cannot carry");
    let published = std::collections::BTreeSet::from_iter(topic.take_all().into_iter().map(|letter| letter.body));
    assert_eq!(published.len(), 38);
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_message_cannot_choose_its_destination_once_the_config_does() {
    let (topic, other) = (Topic::new(Kind::Amqp), Topic::new(Kind::Amqp));
    let server = Server::launch().config(topic.outbox("out")).start();
    let headers = json!({"amqp-routing-key": other.name, "CC": other.name, "BCC": other.name});

    Queue::on(&server, "out").send([json!({"payload": 1, "headers": headers})]);

    assert!(topic.take(1)[0].headers["CC"].is_null());
    assert!(other.take_all().is_empty());
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_body_too_large_to_store_goes_to_the_brokers_dead_letters() {
    let (dead, pika, name) = (Topic::new(Kind::Amqp), Pika::start(RABBIT.port()), new_name());
    let arguments = json!({"x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead.name});
    pika.call("queue_declare", json!({"queue": name, "durable": true, "arguments": arguments}));
    let _server = Server::launch().config(dead.ingress("in").replace(&dead.name, &name)).start();

    pika.publish("", &name, [Letter::new("large", vec![b'x'; (1 << 20) + 1])]);

    wait_until("the dead letter", || pika.call("depth", json!({"queue": dead.name}))["messages"] == 1);
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_missing_exchange_or_queue_is_named_and_waited_for() {
    let (pika, name) = (Pika::start(RABBIT.port()), new_name());
    let ingress = format!(
        "[[ingress]]\nqueue = 'in'\namqp = {{ url = 'amqp://127.0.0.1:{}/', queue = '{name}' }}\n",
        RABBIT.port()
    );
    let server = Server::launch().config(ingress + &by_own_key("out", &name)).start();
    let outbox = Queue::on(&server, "out");
    outbox.configure(json!({"max_attempts": 1}));
    outbox.send([json!({"payload": 1})]);
    server.wait_for_log(&format!("no exchange '{name}'"));
    server.wait_for_log(&format!("no queue '{name}'"));
    outbox.configure(json!({"max_attempts": 100, "backoff": {"max": "100ms", "initial": "100ms"}}));

    pika.call("queue_declare", json!({"queue": name, "durable": true}));
    pika.call("exchange_declare", json!({"exchange": name, "exchange_type": "fanout"}));
    pika.call("queue_bind", json!({"queue": name, "exchange": name}));

    Queue::on(&server, "in").wait_for(1, "ready");
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn while_the_broker_blocks_publishers_messages_stay_leased_and_then_go_out_once() {
    let config = "disk_free_limit.absolute = 1000000GB\n".into();
    let broker = erelong_testbed::Server::start(RabbitMq { config, ..RabbitMq::default() });
    let topic = Topic::at(Kind::Amqp, broker.port());
    let server = Server::launch().config(topic.outbox("out")).start();
    let queue = Queue::on(&server, "out");

    queue.send((0..10).map(|number| json!({"payload": number})));
    server.wait_for_log("short of memory or disk");
    queue.wait_for(10, "leased");
    broker.control(&["set_disk_free_limit", "1MB"]);

    queue.wait_for(10, "completed");
    assert!(queue.list().iter().all(|message| message["attempts"] == 1));
    topic.take(10);
}
