//! Connecting to brokers: TLS, passwords that never reach the log, and several nodes.

use erelong_testbed::Nats;
use serde_json::json;

use crate::far_end::{CERTIFICATE, Kind, RABBIT, Topic, new_certificate};
use crate::queue::Queue;
use crate::support::{Launch, Server};

fn launch(config: &str, ca: &str) -> Launch {
    Server::launch()
        .file("etc/ca.pem", ca)
        .file("etc/e.toml", config)
        .args(["--config", "etc/e.toml"])
        .env("ERELONG_LOG", "trace")
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn amqp_needs_the_right_certificate_and_password() {
    let topic = Topic::new(Kind::Amqp);
    let plain = format!("url = 'amqp://127.0.0.1:{}'", topic.port);
    let config = (topic.ingress("in") + &topic.outbox("out")).replace(&plain, "url_env = 'BROKER', tls.ca = 'ca.pem'");
    let start = |password, ca: &str| {
        launch(&config, ca).env("BROKER", format!("amqps://guest:{password}@127.0.0.1:{}", RABBIT.ports()[1])).start()
    };

    start("guest", &new_certificate().0).wait_for_log("invalid peer certificate");
    let refused = start("hunter2", &CERTIFICATE.0);
    refused.wait_for_log("ACCESS_REFUSED");
    assert!(!refused.stderr().contains("hunter2"));

    let server = start("guest", &CERTIFICATE.0);
    Queue::on(&server, "out").send([json!({"payload": 1})]);
    Queue::on(&server, "in").wait_for(1, "ready");
}

#[test]
#[ignore = "needs NATS; run scripts/test"]
fn nats_needs_the_right_certificate_and_password() {
    let mut broker = erelong_testbed::Server::start(Nats::default());
    let topic = Topic::at(Kind::Nats, broker.port());
    broker.program =
        Nats { flags: ["--user", "shop", "--pass", "hunter/2"].map(Into::into).into(), tls: Some(CERTIFICATE.clone()) };
    broker.restart();
    let start = |password, ca: &str| {
        let secure = format!("tls.ca = 'ca.pem', url = 'tls://shop:{password}@");
        launch(&(topic.ingress("in") + &topic.outbox("out")).replace("url = 'nats://", &secure), ca).start()
    };

    start("hunter%2F2", &new_certificate().0).wait_for_log("invalid peer certificate");
    let refused = start("hunter3", &CERTIFICATE.0);
    refused.wait_for_log("authorization violation");
    let server = start("hunter%2F2", &CERTIFICATE.0);
    Queue::on(&server, "out").send([json!({"payload": 1})]);
    Queue::on(&server, "in").wait_for(1, "ready");

    assert!(!(refused.stderr() + &server.stderr()).contains("hunter"));
}

fn with_several_urls_the_next_is_tried_when_one_is_down(kind: Kind) {
    let (topic, down) = (Topic::new(kind), crate::relay::Relay::to(0));
    down.set_closed(true);
    let scheme = if kind == Kind::Amqp { "amqp" } else { "nats" };
    let both = format!("url = '{scheme}://127.0.0.1:{} ", down.port);
    let server =
        Server::launch().config((topic.ingress("in") + &topic.outbox("out")).replace("url = '", &both)).start();

    Queue::on(&server, "out").send([json!({"payload": 1})]);

    Queue::on(&server, "in").wait_for(1, "ready");
}

on_each_broker!(with_several_urls_the_next_is_tried_when_one_is_down);
