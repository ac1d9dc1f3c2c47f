//! Connecting to brokers: TLS both ways, passwords and credentials that never reach the log, and several nodes.

use erelong_testbed::Nats;
use nkeys::KeyPair;
use serde_json::json;

use crate::far_end::operator::{Operator, credentials};
use crate::far_end::{CERTIFICATE, CLIENT, Kind, NatsSession, RABBIT, Topic, broker_tls, new_certificate, new_client};
use crate::queue::Queue;
use crate::support::{Launch, Server};

const TLS: &str = "tls = { ca = 'ca.pem', certificate = 'own.pem', key = 'own.key' }";

fn launch(config: &str, ca: &str, [_, certificate, key]: &[String; 3]) -> Launch {
    Server::launch()
        .file("etc/ca.pem", ca)
        .file("etc/own.pem", certificate)
        .file("etc/own.key", key)
        .file("etc/e.toml", config)
        .args(["--config", "etc/e.toml"])
        .env("ERELONG_LOG", "trace")
}

/// For a server with an outbox `out` that leads to its ingress `in`.
#[track_caller]
fn assert_a_message_passes(server: &Server) {
    Queue::on(server, "out").send([json!({"payload": 1})]);
    Queue::on(server, "in").wait_for(1, "ready");
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn amqp_needs_the_right_certificates_and_password() {
    let topic = Topic::new(Kind::Amqp);
    let plain = format!("url = 'amqp://127.0.0.1:{}'", topic.port);
    let config = (topic.ingress("in") + &topic.outbox("out")).replace(&plain, &format!("url_env = 'BROKER', {TLS}"));
    let start = |password, ca: &str, client: &_| {
        let url = format!("amqps://guest:{password}@127.0.0.1:{}", RABBIT.ports()[1]);
        launch(&config, ca, client).env("BROKER", url).start()
    };

    start("guest", &new_certificate().0, &CLIENT).wait_for_log("invalid peer certificate");
    start("guest", &CERTIFICATE.0, &new_client()).wait_for_log("cannot use amqps://");
    let refused = start("hunter2", &CERTIFICATE.0, &CLIENT);
    refused.wait_for_log("ACCESS_REFUSED");
    assert!(!refused.stderr().contains("hunter2"));

    assert_a_message_passes(&start("guest", &CERTIFICATE.0, &CLIENT));
}

#[test]
#[ignore = "needs NATS; run scripts/test"]
fn nats_needs_the_right_certificates_and_password() {
    let mut broker = erelong_testbed::Server::start(Nats::default());
    let topic = Topic::at(Kind::Nats, broker.port());
    let plain = topic.ingress("in") + &topic.outbox("out");
    let start = |password, ca: &str, client: &_| {
        launch(&plain.replace("url = 'nats://", &format!("{TLS}, url = 'tls://shop:{password}@")), ca, client).start()
    };
    start("hunter3", &CERTIFICATE.0, &CLIENT).wait_for_log("offers no TLS");
    broker.program.flags = ["--user", "shop", "--pass", "hunter/2"].map(Into::into).into();
    broker.program.tls = Some(broker_tls());
    broker.restart();

    Server::launch().config(&plain).start().wait_for_log("use tls://");
    start("hunter%2F2", &new_certificate().0, &CLIENT).wait_for_log("invalid peer certificate");
    start("hunter%2F2", &CERTIFICATE.0, &new_client()).wait_for_log("cannot use tls://");
    let refused = start("hunter3", &CERTIFICATE.0, &CLIENT);
    refused.wait_for_log("Authorization Violation");
    let server = start("hunter%2F2", &CERTIFICATE.0, &CLIENT);
    assert_a_message_passes(&server);

    assert!(!(refused.stderr() + &server.stderr()).contains("hunter"));
}

#[test]
#[ignore = "needs NATS; run scripts/test"]
fn nats_takes_a_token() {
    let mut broker = erelong_testbed::Server::start(Nats::default());
    let topic = Topic::at(Kind::Nats, broker.port());
    broker.program.flags = ["--auth", "hunter2"].map(Into::into).into();
    broker.restart();

    let config = (topic.ingress("in") + &topic.outbox("out")).replace("nats://", "nats://hunter2@");

    assert_a_message_passes(&Server::launch().config(config).start());
}

#[test]
#[ignore = "needs NATS; run scripts/test"]
fn nats_credentials_need_their_own_seed_and_the_subjects_that_the_manual_lists() {
    let (operator, key) = (Operator::new(), KeyPair::new_user());
    let broker = erelong_testbed::Server::start(Nats { config: operator.config.clone(), ..Nats::default() });
    let admin = operator.user(&KeyPair::new_user(), json!({"bearer_token": true}));
    NatsSession::open_as(broker.port(), &admin).api("STREAM.CREATE.s", json!({"name": "s"}));
    let place = format!("url = 'nats://127.0.0.1:{}', credentials = 'user.creds'", broker.port());
    let config = format!(
        "[[ingress]]\nqueue = 'in'\nnats = {{ {place}, stream = 's', consumer = 'c' }}\n\
         [[outbox]]\nqueue = 'out'\nnats = {{ {place}, subject = 's' }}"
    );
    let start = |subjects: &[&str], seed: &KeyPair| {
        let jwt = operator.user(&key, json!({"pub": {"allow": subjects}, "sub": {"allow": ["_INBOX.>"]}}));
        Server::launch().file("user.creds", credentials(&jwt, seed)).config(&config).env("ERELONG_LOG", "trace").start()
    };
    let subjects = [
        "$JS.API.STREAM.INFO.s",
        "$JS.API.CONSUMER.INFO.s.c",
        "$JS.API.CONSUMER.CREATE.s.c",
        "$JS.API.CONSUMER.MSG.NEXT.s.c",
        "$JS.ACK.>",
        "s",
    ];

    start(&subjects, &KeyPair::new_user()).wait_for_log("Authorization Violation");
    start(&subjects[1..], &key).wait_for_log("Permissions Violation");
    let server = start(&subjects, &key);

    assert_a_message_passes(&server);
    assert!(!server.stderr().contains(&key.seed().unwrap()));
}

fn with_several_urls_the_next_is_tried_when_one_is_down(kind: Kind) {
    let (topic, down) = (Topic::new(kind), crate::relay::Relay::to(0));
    down.set_closed(true);
    let scheme = if kind == Kind::Amqp { "amqp" } else { "nats" };
    let both = format!("url = '{scheme}://127.0.0.1:{} ", down.port);
    let server =
        Server::launch().config((topic.ingress("in") + &topic.outbox("out")).replace("url = '", &both)).start();

    assert_a_message_passes(&server);
}

on_each_broker!(with_several_urls_the_next_is_tried_when_one_is_down);
