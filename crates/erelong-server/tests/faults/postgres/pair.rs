//! Two `erelong serve` processes on a PostgreSQL of their own.

use std::time::Duration;

use erelong::{Erelong, RemoteOptions};
use erelong_testbed::{Postgres, run};
use jiff::Timestamp;
use serde_json::json;
use tokio::net::TcpSocket;

use crate::recorder::instant;
use crate::saga_audit::TIMEOUTS;
use crate::support::network::Network;
use crate::support::{Client, Launch, PATIENCE, Server, reserve, wait_for, wait_until};
use crate::traffic::{Servers, Traffic};

pub const BOTH: [usize; 2] = [0, 1];
pub const DATABASE: &str = "shop";
/// What a relay calls the database.
pub const FAR_END: usize = 0;
pub const KEY: &str = "the-admin-key-of-the-fault-tests";

pub type Database = erelong_testbed::Server<Postgres>;

/// Starts PostgreSQL with an empty [`DATABASE`]. Only processes are killed, so it need not sync.
pub fn start_database(settings: &[&str]) -> Database {
    start_database_as(Postgres::with(["fsync=off"].iter().chain(settings)))
}

pub fn start_database_as(program: Postgres) -> Database {
    let database = Database::start(program);
    database.create_database(DATABASE);
    database
}

pub struct Pair {
    pub servers: [Server; 2],
    pub database: Database,
    /// How the servers and applications reach the database.
    url: String,
    /// The name under which the first server stands for leader, until it is restarted.
    first_candidate: String,
    /// They stay bound, so that no other test takes one while its server is down.
    _ports: [TcpSocket; 2],
}

impl Pair {
    pub fn start() -> Self {
        Self::on(start_database(&[]))
    }

    pub fn on(database: Database) -> Self {
        Self::through(database.url(DATABASE, DATABASE), database)
    }

    pub fn manual() -> Self {
        Self::with(start_database(&[]), |_, launch| launch.manual_clock())
    }

    pub fn with(database: Database, adjust: impl Fn(usize, Launch) -> Launch) -> Self {
        Self::launch(database.url(DATABASE, DATABASE), database, adjust)
    }

    /// The first server, which leads, reaches the database over a network that the test controls.
    pub fn with_a_relay() -> (Self, Network) {
        let (database, network) = (start_database(&[]), Network::new());
        let relay = network.expose(FAR_END, ([127, 0, 0, 1], database.port()).into());
        // The relay waits for more bytes than a request for TLS has.
        let url = format!("postgres://{DATABASE}@{relay}/{DATABASE}?sslmode=disable");
        let adjust = |server, launch: Launch| if server == 0 { launch.env("ERELONG_POSTGRES", &url) } else { launch };
        (Self::with(database, adjust), network)
    }

    pub fn through(url: String, database: Database) -> Self {
        Self::launch(url, database, |_, launch| launch)
    }

    /// The first server leads when the second starts.
    fn launch(url: String, database: Database, adjust: impl Fn(usize, Launch) -> Launch) -> Self {
        let ports = [reserve(), reserve()];
        let launch = Server::launch().env("ERELONG_POSTGRES", &url).env("ERELONG_ADMIN_KEY", KEY);
        let start = |server: usize| adjust(server, launch.clone().listen(ports[server].local_addr().unwrap())).start();
        let first = start(0);
        let first_candidate = wait_for("a leader", || leading_candidate(&database));
        let servers = [first, start(1)];
        Self { servers, database, url, first_candidate, _ports: ports }
    }

    /// Waits until this server is the one that sweeps. The first must not have been restarted.
    #[track_caller]
    pub fn wait_for_leader(&self, server: usize) {
        let leader = || leading_candidate(&self.database).map(|name| usize::from(name != self.first_candidate));
        wait_until("the server to lead", || leader() == Some(server));
    }

    /// Plain HTTP to one server, with no retries.
    pub fn http(&self, server: usize) -> Client {
        self.servers[server].client()
    }

    pub fn is_ready(&self, server: usize) -> bool {
        self.http(server).get("/health/ready").status == 200
    }

    /// Runs statements as the superuser.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        self.database.sql(DATABASE, &[statements])
    }

    /// Adds a delayed message to the traffic as an application would, and returns its id.
    #[track_caller]
    pub fn send_from_sql(&self, traffic: &Traffic) -> String {
        let due = Timestamp::now() + Duration::from_millis(300);
        traffic.include_send(due, |queue, payload| {
            let send = format!("select erelong.send('{queue}', '{payload}', at => '{due:.6}', key => '{payload}')");
            let mut psql = self.database.command(Postgres::tool("psql"));
            run(psql.args(["-XAtq", "-v", "ON_ERROR_STOP=1", "-c", "begin", "-c", &send, "-c", "commit", &self.url]))
        })
    }

    /// Adds sagas to the traffic that fall due throughout the next second, so that a fault meets jobs under way.
    #[track_caller]
    pub fn start_a_wave_of_sagas(&self, traffic: &Traffic, name: &str) {
        let start = |number: u32| {
            let timeout = json!({"queue": TIMEOUTS, "after": format!("{}ms", number * 5), "payload": null});
            json!({"saga": {"id": format!("{name}-{number}"), "revision": 0, "timeout": timeout}})
        };
        let commit = json!({"operations": Vec::from_iter((1..=200).map(start))});
        let client = self.http(0).with_header("Idempotency-Key", name);
        let reply = wait_for("a commit", || Some(client.post("/v1/commit", &commit)).filter(|it| it.status != 503));
        for saga in reply.ok()["results"].as_array().unwrap() {
            traffic.include_saga(saga["id"].as_str().unwrap(), instant(&saga["deadline"]));
        }
    }

    /// Waits until the last saga of a wave has timed out.
    #[track_caller]
    pub fn wait_for_the_end_of_the_wave(&self, server: usize, name: &str) {
        let saga = || self.http(server).get(&format!("/v1/sagas/{name}-200")).json();
        wait_until("the saga to time out", || saga()["phase"] == "timed_out");
    }
}

impl Servers for Pair {
    fn library_clients(&self) -> [Erelong; 3] {
        [[0, 1], [1, 0], [0, 1]].map(|order: [usize; 2]| {
            let options = RemoteOptions { retry_deadline: PATIENCE, prefer_leader: false, ..RemoteOptions::default() };
            Erelong::connect_to_any(order.map(|server| self.servers[server].url()), KEY, options).unwrap()
        })
    }

    fn http_clients(&self) -> Vec<Client> {
        BOTH.map(|server| self.http(server)).into()
    }
}

fn leading_candidate(database: &Database) -> Option<String> {
    let holder = database.sql(DATABASE, &["select holder from erelong.leader where until > clock_timestamp()"]);
    Some(holder).filter(|holder| !holder.is_empty())
}
