//! The examples in the guides.

use crate::far_end::{CERTIFICATE, Kind, Topic};
use crate::relay::Relay;
use crate::support::{BINARY, Server};

const PAGES: [&str; 4] = [
    include_str!("../../../../docs/brokers.md"),
    include_str!("../../../../docs/webhooks.md"),
    include_str!("../../../../docs/from-litebus.md"),
    include_str!("../../../../docs/from-rabbitmq-delayed.md"),
];

#[test]
fn every_config_example_starts_a_server() {
    let closed = Relay::to(0);
    closed.set_closed(true);
    let here = format!("127.0.0.1:{}", closed.port);
    for page in PAGES {
        let examples = Vec::from_iter(page.split("```toml\n").skip(1).map(|rest| rest.split_once("```").unwrap().0));
        assert!(!examples.is_empty());
        for example in examples {
            let config = ["127.0.0.1:5672", "127.0.0.1:4222", "127.0.0.1:9000"]
                .iter()
                .fold(example.to_owned(), |text, it| text.replace(it, &here));
            assert_eq!(config.matches("://").count(), config.matches(&here).count(), "an example names another host");
            let launch = Server::launch().env("HOOK_SECRET", crate::webhooks::SECRET).file("ca.pem", &CERTIFICATE.0);
            assert!(launch.env("BROKER_URL", format!("amqps://{here}")).config(config).start().stop().success());
        }
    }
}

fn the_benchmark_measures_both_ways_beside_a_bare_client(kind: Kind) {
    let url = format!("{}://127.0.0.1:{}", if kind == Kind::Amqp { "amqp" } else { "nats" }, Topic::new(kind).port);
    let folder = tempfile::tempdir().unwrap();
    let mut bench = std::process::Command::new(BINARY);
    let output = bench
        .args(["bench", "broker", &url, "--messages", "300", "--json", "--data"])
        .arg(folder.path())
        .output()
        .unwrap();

    let figures: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    for name in ["bare_publish_per_s", "dispatch_per_s", "bare_consume_per_s", "ingress_per_s"] {
        assert!(figures[name].as_u64() > Some(0), "{figures}");
    }
}

on_each_broker!(the_benchmark_measures_both_ways_beside_a_bare_client);
