//! `erelong cluster`. The fault tests replace a node.

use crate::shell::{Running, Shell};
use crate::support::{Server, wait_for};

/// A trial in the folder of `server`, and the lines that it says to paste.
fn trial(server: &Server) -> (Running, String) {
    server.write("printed", "");
    let running = server.start_sh("exec erelong cluster trial --port 0 >printed");
    let printed =
        wait_for("the trial", || Some(server.wait_for_file("printed")).filter(|text| text.contains("Ctrl-C")));
    let exports = printed.lines().filter(|line| line.contains("export ")).collect::<Vec<_>>();
    (running, format!("unset ERELONG_KEY\n{}\n", exports.join("\n")))
}

#[test]
fn a_trial_runs_three_nodes_stops_them_on_ctrl_c_and_goes_on_next_time() {
    let server = Server::start();
    let (running, exports) = trial(&server);
    server.sh(&format!("{exports} erelong send mail 1; erelong cluster")).prints(&["leader", "follower"]);
    running.ctrl_c();
    running.finish().ok();

    // A check needs the directory to itself.
    server.sh("cd erelong-trial; for id in 1 2 3; do grep 'INFO stopped' $id.log; erelong check --data $id; done").ok();

    let (running, exports) = trial(&server);
    assert_eq!(server.sh(&format!("{exports} erelong queues mail --json")).json()["counts"]["ready"], 1);
    running.ctrl_c();
    running.finish().ok();
}

#[test]
fn a_trial_on_a_port_that_is_taken_starts_nothing() {
    let server = Server::start();
    server.sh(&format!("erelong cluster trial --port {}", server.address().port())).fails(&["--port"]);
    assert!(!server.folder().join("erelong-trial").exists());
}

#[test]
fn a_single_server_is_its_own_leader_and_has_no_node_to_replace() {
    let server = Server::start();
    server.sh("erelong cluster").prints(&["leader"]);
    server.sh("erelong cluster replace 1 2=127.0.0.1:1").fails(&["no node of a cluster"]);
    server.sh("erelong cluster replace 1 2").fails(&["write it as in"]);
}

#[test]
fn only_an_admin_sees_the_status_or_replaces_a_node() {
    let server = Server::start();
    server.sh("erelong principal set reader 'read:*'; erelong principal create-key reader >reader.key").ok();
    for command in ["cluster", "cluster replace 1 2=127.0.0.1:1"] {
        server.sh(&format!("erelong {command} --key-file reader.key")).fails(&["admin"]);
    }
}
