//! `erelong principal`, and other commands under keys that are not an admin's.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::guide::follow;
use crate::shell::{Shell, assert_inert};
use crate::support::nodes::{Cluster, others};
use crate::support::{Client, Server};

const GUIDE: &str = include_str!("../../../../docs/access-control.md");

#[test]
fn the_guide_prints_what_it_shows() {
    let (running, stopped) = GUIDE.split_once("Stop the server").unwrap();
    let mut server = Server::start();

    follow(running, &server, false);
    server.stop();
    follow(stopped, &server, false);
}

#[test]
fn grants_are_replaced_only_when_all_are_sound_and_emptied_only_on_request() {
    let server = Server::start();
    let set = server.sh("erelong principal set shop send:mail 'read:*' --json").json();
    assert_eq!(set, json!({"name": "shop", "grants": ["send:mail", "read:*"], "keys": []}));

    server.sh("erelong principal set shop").fails(&["GRANT"]);
    server.sh("erelong principal set shop read:a sned:mail").fails(&["sned:mail", "ACTION is send"]);
    assert_eq!(server.sh("erelong principal show shop --json").json(), set);

    assert_eq!(server.sh("erelong principal set shop --no-grants --json").json()["grants"], json!([]));
    server.sh("erelong principal show nobody").fails(&["no principal named nobody"]);
}

#[test]
fn a_grant_stays_text_in_a_terminal() {
    let server = Server::start();
    server.client().request("PUT", "/v1/principals/shop", r#"{"grants": ["saga:a\u202eb"]}"#).ok();

    assert_inert(&server.sh("erelong principal list; erelong principal show shop").ok());
}

#[test]
fn a_key_that_cannot_be_printed_is_reported_with_its_id() {
    let server = Server::start();

    let ran = server.sh("erelong principal create-key admin > /dev/full");

    let id = server.client().get("/v1/principals/admin").ok()["keys"][1]["id"].take();
    ran.fails(&[&format!("erelong principal revoke-key admin {}", id.as_str().unwrap())]);
}

#[test]
fn each_command_works_with_only_its_own_grant() {
    let server = Server::manual();
    server.bury("mail", "bounced");
    server.sh("erelong principal set shop --no-grants; erelong principal create-key shop > shop.key").ok();
    server.write("lines", "{\"payload\": 2}\n");

    for (action, command) in [
        ("send", "send mail '\"secret\"' --key k --after 1h"),
        ("send", "send mail --file lines"),
        ("edit", "reschedule mail --key k --after 2h"),
        ("edit", "cancel mail --key k"),
        ("manage", "redrive mail --all"),
        ("lease", "work mail --until-empty -- true"),
        ("manage", "purge mail --all --yes"),
        ("manage", "queues mail --delete"),
    ] {
        let script = format!("unset ERELONG_KEY; ERELONG_KEY_FILE=shop.key erelong {command}");
        server.sh("erelong principal set shop read:other").ok();
        server.sh(&script).fails(&["principal shop needs"]);
        server.sh(&format!("erelong principal set shop {action}:mail")).ok();
        let printed = server.sh(&script).ok();
        assert!(!printed.contains("secret"), "{printed}");
    }
}

#[test]
fn a_lost_admin_key_is_replaced_on_either_clock_whatever_became_of_admin() {
    for (start, mishap) in [
        (Server::start as fn() -> Server, "show admin"),
        (Server::manual, "delete admin"),
        (Server::manual, "set admin read:mail"),
    ] {
        let mut server = start();
        server
            .sh("erelong send mail 1; erelong principal set ops admin; erelong principal create-key ops > ops.key")
            .ok();
        server.sh(&format!("erelong principal {mishap}")).ok();
        let lost = server.client();
        server.kill();

        server.sh("rm erelong-data/admin.key; erelong principal reset-admin").ok();
        server.restart();

        lost.get("/v1/clock").problem(401, "unauthenticated");
        let admin = server.client().get("/v1/principals/admin").ok();
        assert_eq!((&admin["grants"], admin["keys"].as_array().unwrap().len()), (&json!(["admin"]), 1));
        assert_eq!(fs::metadata(server.data().join("admin.key")).unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(server.count("mail", "ready"), 1);
        server.sh("erelong principal show ops --key-file ops.key").ok();
    }
}

#[test]
fn a_reset_refuses_a_running_server_or_a_wrong_directory_and_changes_nothing() {
    let server = Server::start();
    let key = server.key();

    server.sh("erelong principal reset-admin").fails(&["is in use"]);
    server.sh("erelong principal reset-admin --data typo").fails(&["typo holds no store"]);
    server.sh("erelong principal reset-admin --url $ERELONG_URL").fails(&["calls no server"]);

    assert_eq!((server.key(), server.folder().join("typo").exists()), (key, false));
    server.client().get("/v1/principals").ok();
}

#[test]
fn a_clusters_lost_admin_key_is_replaced_by_the_next_start_of_one_node_and_by_no_later_one() {
    let mut cluster = Cluster::start();
    let [node, other] = others(cluster.leader());
    cluster.node(node).sh("erelong principal reset-admin").prints(&["Restart this node"]);
    cluster.http(other).get("/v1/clock").ok();

    cluster.restart([node]);
    let new = fs::read_to_string(cluster.node(node).data().join("admin.key")).unwrap();
    let admin = Client::new(cluster.address(other)).with_key(new.trim());
    cluster.http(other).get("/v1/clock").problem(401, "unauthenticated");
    admin.post("/v1/principals/admin/keys", "").ok();

    // As if the node had been killed before it could rename the file.
    cluster.node(node).sh("mv erelong-data/admin.key erelong-data/admin.key.next").ok();
    cluster.restart([node]);
    assert_eq!(admin.get("/v1/principals/admin").ok()["keys"].as_array().unwrap().len(), 2);
}
