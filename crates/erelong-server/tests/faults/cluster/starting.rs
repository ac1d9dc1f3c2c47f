//! Setting a cluster up: flags, the config file, TLS and the admin key.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use serde_json::json;
use tempfile::TempDir;

use crate::plumbing::call;
use crate::support::nodes::{ALL, Cluster, KEY, SECRET, first_chunk};
use crate::support::{Client, Launch, Server, wait_for};

#[test]
fn each_node_says_who_it_is_who_leads_and_who_votes() {
    let mut cluster = Cluster::start();
    for node in ALL {
        let view = wait_for("a leader", || {
            Some(cluster.http(node).get("/v1/cluster").ok()).filter(|view| view["leader"].is_u64())
        });
        let voters = ALL.map(|id| json!({"id": id, "address": cluster.voters[id - 1]}));
        assert_eq!((&view["node"], &view["voters"]), (&json!(node), &json!(voters)));
        assert!(cluster.node(node).stdout().contains(&format!("This is node {node} of a cluster")));
        Client::new(cluster.address(node)).with_key("wrong").get("/v1/cluster").problem(401, "unauthenticated");
    }
}

#[test]
fn nodes_that_start_one_after_another_wait_for_all_and_make_one_admin_key() {
    // Node 3 starts with a bad flag, so it never joins.
    let mut cluster = Cluster::spawn(|node, launch| if node == 3 { launch.env("ERELONG_LOG", "=") } else { launch });
    assert!(!cluster.node(3).wait().success());
    for node in [1, 2] {
        cluster.node(node).wait_for_log("waiting for the cluster");
        cluster.http(node).get("/health/live").ok();
        cluster.http(node).get("/health/ready").problem(503, "unavailable");
        cluster.http(node).get("/v1/queues").problem(503, "unavailable");
    }

    cluster.node(3).launch = cluster.node(3).launch.clone().env("ERELONG_LOG", "info");
    cluster.node(3).respawn();
    cluster.wait_ready(ALL);

    let keys = ALL.map(|node| fs::read_to_string(cluster.node(node).data().join("admin.key")).ok());
    let [key] = &Vec::from_iter(keys.into_iter().flatten())[..] else { panic!("not exactly one node has a key file") };
    for node in ALL {
        let admin = Client::new(cluster.address(node)).with_key(key.trim()).get("/v1/principals/admin").ok();
        assert_eq!(admin["keys"].as_array().unwrap().len(), 1);
    }
}

#[test]
#[ignore = "needs strace"]
fn a_founder_that_is_killed_at_any_of_its_first_writes_still_founds_the_cluster() {
    for nth in 1..=3 {
        let data = TempDir::new().unwrap();
        let log = first_chunk(&data.path().canonicalize().unwrap());
        let inject = format!("inject=fdatasync:signal=KILL:when={nth}");
        let strace =
            ["strace", "-f", "-o", "trace", "-e", "trace=fdatasync", "-e", &inject, "-P", log.to_str().unwrap()];
        let mut cluster = Cluster::spawn(|node, launch| {
            let launch = launch.env("ERELONG_ADMIN_KEY", KEY);
            if node == 1 { launch.data(data.path()).wrapper(strace) } else { launch }
        });
        assert_eq!(cluster.node(1).wait().signal(), Some(9));

        cluster.node(1).launch = cluster.node(1).launch.clone().wrapper([""; 0]);
        cluster.node(1).respawn();
        cluster.wait_ready(ALL);
    }
}

#[test]
fn of_three_admin_keys_that_race_one_holds_and_the_other_nodes_say_so() {
    let mut cluster = Cluster::spawn(|node, launch| launch.env("ERELONG_ADMIN_KEY", format!("key-{node}")));
    cluster.wait_ready(ALL);

    let works = ALL.map(|node| cluster.node(node).client().get("/v1/queues").status == 200);
    let warned = ALL.map(|node| cluster.node(node).stderr().contains("ERELONG_ADMIN_KEY is not applied"));
    assert_eq!(works.iter().filter(|works| **works).count(), 1);
    assert_eq!(warned, works.map(|works| !works));
}

#[test]
fn a_cluster_can_be_set_up_in_config_files_with_tls_between_its_nodes() {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let mut cluster = Cluster::launch(|node, voters, for_nodes, launch| {
        let config = format!(
            "[cluster]\nnode = {node}\nvoters = '{voters}'\nlisten = '{for_nodes}'\nsecret_file = 'secret'\n\
             [cluster.tls]\ncertificate = 'node.pem'\nkey = 'key.pem'\nca = 'node.pem'"
        );
        let launch = launch.file("node.pem", made.cert.pem()).file("key.pem", made.signing_key.serialize_pem());
        launch.file("secret", format!("{SECRET}\n")).config(config).env("ERELONG_ADMIN_KEY", KEY)
    });
    cluster.wait_ready(ALL);
    cluster.network.deafen_the_sender_of(|_, bytes| bytes.windows(7).any(|window| window == b"private"));

    call(cluster.client(1).queue("work").unwrap().send(&"private".to_owned())).unwrap();

    assert_eq!(call(cluster.client(2).queue::<String>("work").unwrap().lease(9)).unwrap().len(), 1);
    assert!(!cluster.network.has_sprung(), "the payload crossed the network in the clear");
}

#[test]
fn settings_that_do_not_fit_together_are_refused_before_anything_is_written() {
    const VOTERS: &str = "1=127.0.0.1:1,2=127.0.0.1:2,3=127.0.0.1:3";
    let flags = |flags: &[&str]| Server::launch().args(flags).env("ERELONG_CLUSTER_SECRET", SECRET);
    let voters = |voters: &str| flags(&["--node", "1", "--cluster", voters]);
    let bare = || Server::launch().args(["--node", "1", "--cluster", VOTERS]);
    let cases: [(Launch, &str); _] = [
        (flags(&["--node", "1"]), "add --cluster"),
        (flags(&["--cluster-listen", "127.0.0.1:1"]), "add --cluster"),
        (flags(&["--cluster", VOTERS]), "add --node"),
        (flags(&["--node", "4", "--cluster", VOTERS]), "node 4 is not in --cluster"),
        (voters("127.0.0.1:1"), "is not ID=HOST:PORT"),
        (voters("1=127.0.0.1"), "is not HOST:PORT"),
        (voters("1=127.0.0.1:1,1=127.0.0.1:2"), "node 1 is listed twice"),
        (voters("1=127.0.0.1:1,2=127.0.0.1:1"), "127.0.0.1:1 is listed twice"),
        (voters("1=127.0.0.1:0"), "no other node can reach"),
        (bare().listen("127.0.0.1:1").env("ERELONG_CLUSTER_SECRET", SECRET), "both 127.0.0.1:1"),
        (bare(), "set ERELONG_CLUSTER_SECRET"),
        (bare().env("ERELONG_CLUSTER_SECRET", "hunter2"), "at least 16"),
        (bare().config("[cluster]\nsecret_file = 'missing'"), "cluster.secret_file"),
        (voters(VOTERS).config("[cluster.tls]\ncertificate = 'a'\nkey = 'b'\nca = 'c'"), "cluster.tls.certificate"),
    ];
    for (launch, advice) in cases {
        let mut server = launch.spawn();
        assert!(!server.wait().success());
        assert!(server.stderr().contains(advice) && !server.stderr().contains("hunter2"), "{advice}");
        assert!(!server.data().exists());
    }
}
