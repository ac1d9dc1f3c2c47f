//! What any release stored opens whole in this one.
//!
//! The `kept` tests open the samples of every format so far. The `new` tests make samples and open them the same way.

mod sample;
mod story;

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use erelong_testbed::{Database, Postgres, run};

use self::sample::Sample;
use self::story::{write_messages, write_the_rest};
use crate::postgres::strangers::dump;
use crate::support::nodes::{ALL, Cluster, KEY};
use crate::support::{BINARY, Client, Launch, Server, wait_until};

fn launch() -> Launch {
    Server::launch().manual_clock().env("ERELONG_ADMIN_KEY", KEY)
}

fn caller_at(address: SocketAddr) -> impl Fn(&str) -> Client {
    move |key| Client::new(address).with_key(key)
}

fn assert_passes_the_check(data: &Path) {
    run(Command::new(BINARY).args(["check", "--data"]).arg(data));
}

/// Half of a node's rows are in its tables, and the rest in the journal of a killed server.
fn make_a_node_and_its_backup() -> [Sample; 2] {
    let (node, backup) = (Sample::new(), Sample::new());
    let mut server = launch().data(node.path("data")).start();
    write_messages(&server.client());
    assert!(server.stop().success());
    server.restart();
    let notes = write_the_rest(&server.client(), caller_at(server.address()));
    run(server.command(BINARY).arg("backup").arg(backup.path("backup")));
    server.kill();
    [node.pack("node", &notes), backup.pack("backup", &notes)]
}

fn open_a_node(sample: &Sample) {
    assert_passes_the_check(&sample.path("data"));
    let server = launch().data(sample.path("data")).start();
    sample.notes().check(&server.client(), caller_at(server.address()), false);
}

fn open_a_backup(sample: &Sample) {
    let data = sample.path("restored");
    run(Command::new(BINARY).arg("restore").arg(sample.path("backup")).arg("--data").arg(&data));
    assert_passes_the_check(&data);
    let server = launch().data(data).start();
    sample.notes().check(&server.client(), caller_at(server.address()), true);
}

/// It waits so long for a leader that a busy machine causes no election, since the story repeats no call.
fn cluster_in(sample: &Sample) -> Cluster {
    Cluster::with(|node, launch| {
        launch.manual_clock().data(sample.path(&format!("node-{node}"))).config("[cluster]\nelection_timeout = '3s'")
    })
}

/// The third node is down for all of the story, so it must later get it by applying the others' log.
fn make_a_cluster() -> Sample {
    let sample = Sample::new();
    let mut cluster = cluster_in(&sample);
    cluster.node(3).kill();
    let leader = cluster.leader_of([1, 2]);
    write_messages(&cluster.http(leader));
    let notes = write_the_rest(&cluster.http(leader), caller_at(cluster.address(leader)));
    drop(cluster);
    sample.pack("cluster", &notes)
}

fn open_a_cluster(sample: &Sample) {
    ALL.into_iter().for_each(|node| assert_passes_the_check(&sample.path(&format!("node-{node}"))));
    let mut cluster = cluster_in(sample);
    // A node serves a backup from its own rows.
    let mut backup = cluster.node(3).command(BINARY);
    backup.arg("backup").arg(sample.path("backup"));
    wait_until("the third node to catch up", || backup.output().unwrap().status.success());
    assert!(!cluster.node(3).stderr().contains("receiving a snapshot"));

    sample.notes().check(&cluster.http(3), caller_at(cluster.address(3)), false);
    open_a_backup(sample);
}

/// An application's send has committed, and no server has seen it yet.
fn make_a_database() -> Sample {
    let (sample, database) = (Sample::new(), Database::create());
    let mut server = launch().env("ERELONG_POSTGRES", database.url()).start();
    write_messages(&server.client());
    let notes = write_the_rest(&server.client(), caller_at(server.address()));
    assert!(server.stop().success());
    database.sql("select erelong.send('arrived', '42', key => 'k')");
    fs::write(sample.path("dump.sql"), dump(&database)).unwrap();
    sample.pack("postgres", &notes)
}

fn functions_of(database: &Database) -> String {
    database.sql("select proname, prosrc from pg_proc where pronamespace = 'erelong'::regnamespace order by 1, 2")
}

fn open_a_database(sample: &Sample) {
    let database = Database::create();
    let mut psql = database.server().command(Postgres::tool("psql"));
    run(psql
        .args(["-Xq", "-v", "ON_ERROR_STOP=1", database.url()])
        .stdin(fs::File::open(sample.path("dump.sql")).unwrap()));
    let server = launch().env("ERELONG_POSTGRES", database.url()).start();
    let new = Database::create();
    drop(launch().env("ERELONG_POSTGRES", new.url()).start());
    assert!(functions_of(&database) == functions_of(&new), "stored databases would miss a change to the SQL");
    assert_eq!(server.client().get("/v1/queues/arrived/keys/k").ok()["payload"], 42);
    sample.notes().check(&server.client(), caller_at(server.address()), false);
}

mod kept {
    use super::*;

    #[test]
    fn the_files_of_one_node_open_whole() {
        Sample::all_kept("node").iter().for_each(open_a_node);
    }

    #[test]
    fn a_backup_is_restored_whole() {
        Sample::all_kept("backup").iter().for_each(open_a_backup);
    }

    #[test]
    fn the_files_of_a_cluster_open_whole_and_its_log_gives_the_same_rows() {
        Sample::all_kept("cluster").iter().for_each(open_a_cluster);
    }

    #[test]
    #[ignore = "needs PostgreSQL; run scripts/test"]
    fn the_dump_of_a_database_opens_whole() {
        Sample::all_kept("postgres").iter().for_each(open_a_database);
    }
}

mod new {
    use super::*;

    #[test]
    fn samples_of_a_node_and_its_backup_can_be_made() {
        let [node, backup] = make_a_node_and_its_backup();
        open_a_node(&node);
        open_a_backup(&backup);
    }

    #[test]
    fn a_sample_of_a_cluster_can_be_made() {
        open_a_cluster(&make_a_cluster());
    }

    #[test]
    #[ignore = "needs PostgreSQL; run scripts/test"]
    fn a_sample_of_a_database_can_be_made() {
        open_a_database(&make_a_database());
    }
}
