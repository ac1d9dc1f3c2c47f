//! What Prometheus's own tool makes of our scrape and our rules.

use std::fs::{self, File};
use std::process::Command;

use serde_json::json;

use crate::support::Server;

fn promtool(args: &str) -> Command {
    let mut command = Command::new("promtool");
    command.args(args.split(' ')).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/prometheus"));
    command
}

#[track_caller]
fn assert_passes(command: &mut Command) {
    let output = command.output().expect("promtool is installed; run scripts/test");
    assert!(output.status.success(), "{output:?}");
}

#[test]
#[ignore = "needs promtool; run scripts/test"]
fn promtool_accepts_a_real_scrape() {
    let server = Server::start();
    let client = server.client();
    client.patch("/v1/queues/events.v1-eu", json!({"kind": "outbox"})).ok();
    client.send(r#"{"payload": 1}"#);
    client.lease();

    let (scrape, file) = (client.scrape(), server.folder().join("scrape"));
    assert_eq!(scrape.value("erelong_inbox_lateness_seconds_count"), 1.0);
    fs::write(&file, scrape.0).unwrap();
    assert_passes(promtool("check metrics").stdin(File::open(file).unwrap()));
}

#[test]
#[ignore = "needs promtool; run scripts/test"]
fn the_alert_rules_are_sound_and_fire_when_they_should() {
    assert_passes(&mut promtool("check rules alerts.yml"));
    assert_passes(&mut promtool("test rules alerts.test.yml"));
}
