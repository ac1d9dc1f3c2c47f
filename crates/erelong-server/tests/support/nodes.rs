//! Three `erelong serve` processes that make one cluster, on a network that the test controls.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use erelong::{Erelong, RemoteOptions};
use tokio::net::TcpSocket;

use super::network::Network;
use super::{Client, Launch, PATIENCE, Server, reserve, wait_for, wait_until};

pub const ALL: [usize; 3] = [1, 2, 3];
pub const KEY: &str = "the-admin-key-of-the-fault-tests";
pub const SECRET: &str = "the-cluster-secret-of-the-fault-tests";

/// The two nodes that are not `node`.
pub fn others(node: usize) -> [usize; 2] {
    [node % 3 + 1, (node + 1) % 3 + 1]
}

/// The file in which the log of the node in `data` begins.
pub fn first_chunk(data: &Path) -> PathBuf {
    data.join("log/chunks/r-00_000_000_000_000_000_000.wal")
}

pub struct Cluster {
    servers: Vec<Server>,
    pub network: Network,
    /// Where the nodes reach each other.
    pub voters: [SocketAddr; 3],
    /// Each node's ports for clients and for nodes. They stay bound, so that no other test takes one while it is down.
    ports: [[TcpSocket; 2]; 3],
    pub has_manual_clock: bool,
}

impl Cluster {
    pub fn start() -> Self {
        Self::with(|_, launch| launch)
    }

    pub fn manual() -> Self {
        Self { has_manual_clock: true, ..Self::with(|_, launch| launch.manual_clock()) }
    }

    /// Starts the three at once, each as `adjust` says, and waits until all are ready.
    pub fn with(adjust: impl Fn(usize, Launch) -> Launch) -> Self {
        let mut cluster = Self::spawn(|node, launch| adjust(node, launch.env("ERELONG_ADMIN_KEY", KEY)));
        cluster.wait_ready(ALL);
        cluster
    }

    /// Starts the three with no admin key, and does not wait.
    pub fn spawn(adjust: impl Fn(usize, Launch) -> Launch) -> Self {
        Self::launch(|node, voters, for_nodes, launch| {
            let flags = ["--node", &node.to_string(), "--cluster", voters, "--cluster-listen", &for_nodes.to_string()];
            adjust(node, launch.args(flags).env("ERELONG_CLUSTER_SECRET", SECRET))
        })
    }

    /// `set_up` is given a node's id, the list of voters, and where that node must listen for the others.
    pub fn launch(set_up: impl Fn(usize, &str, SocketAddr, Launch) -> Launch) -> Self {
        let (network, ports) = (Network::new(), ALL.map(|_| [reserve(), reserve()]));
        let addresses = |node: usize| ports[node - 1].each_ref().map(|socket| socket.local_addr().unwrap());
        let voters = ALL.map(|node| network.expose(node, addresses(node)[1]));
        let list = ALL.map(|node| format!("{node}={}", voters[node - 1])).join(",");
        let servers = ALL.map(|node| {
            let [for_clients, for_nodes] = addresses(node);
            set_up(node, &list, for_nodes, Server::launch().listen(for_clients)).spawn()
        });
        Self { servers: servers.into(), network, voters, ports, has_manual_clock: false }
    }

    pub fn node(&mut self, node: usize) -> &mut Server {
        &mut self.servers[node - 1]
    }

    #[track_caller]
    pub fn wait_ready(&mut self, nodes: impl IntoIterator<Item = usize>) {
        for node in nodes {
            assert!(self.node(node).wait_ready(), "node {node} did not start");
            wait_until("the node to be ready", || self.is_ready(node));
        }
    }

    pub fn is_ready(&self, node: usize) -> bool {
        self.http(node).try_request("GET", "/health/ready", "").is_ok_and(|reply| reply.status == 200)
    }

    /// Kills the nodes that run, starts them all again, and waits until they are ready.
    #[track_caller]
    pub fn restart<const N: usize>(&mut self, nodes: [usize; N]) {
        nodes.into_iter().for_each(|node| self.node(node).kill());
        nodes.into_iter().for_each(|node| self.node(node).respawn());
        self.wait_ready(nodes);
    }

    /// Kills the leader, waits for its successor, and starts it again.
    #[track_caller]
    pub fn fail_over(&mut self) {
        let old = self.leader();
        self.node(old).kill();
        self.leader_of(others(old));
        self.restart([old]);
    }

    #[track_caller]
    pub fn leader(&self) -> usize {
        self.leader_of(ALL)
    }

    /// Waits until these nodes agree that one of them leads.
    #[track_caller]
    pub fn leader_of<const N: usize>(&self, nodes: [usize; N]) -> usize {
        wait_for("a leader", || {
            let named = nodes.map(|node| self.leader_named_by(node));
            named[0].filter(|leader| nodes.contains(leader) && named == [Some(*leader); N])
        })
    }

    pub fn leader_named_by(&self, node: usize) -> Option<usize> {
        let reply = self.http(node).try_request("GET", "/v1/cluster", "").ok()?;
        reply.json()["leader"].as_u64().map(|leader| leader as usize)
    }

    /// It rises with each election.
    pub fn term(&self) -> u64 {
        let status = || Some(self.http(self.leader()).get("/v1/cluster/status")).filter(|reply| reply.status == 200);
        wait_for("the cluster's status", status).json()["term"].as_u64().unwrap()
    }

    pub fn address(&self, node: usize) -> SocketAddr {
        self.ports[node - 1][0].local_addr().unwrap()
    }

    /// Plain HTTP to one node, with no retries.
    pub fn http(&self, node: usize) -> Client {
        Client::new(self.address(node)).with_key(KEY)
    }

    pub fn url(&self, node: usize) -> String {
        format!("http://{}", self.address(node))
    }

    /// The library's client of all three, which asks `first` for as long as that answers.
    pub fn client(&self, first: usize) -> Erelong {
        self.client_with(first, RemoteOptions { prefer_leader: false, ..RemoteOptions::default() })
    }

    pub fn client_with(&self, first: usize, options: RemoteOptions) -> Erelong {
        let [second, third] = others(first);
        let options = RemoteOptions { retry_deadline: PATIENCE, ..options };
        Erelong::connect_to_any([first, second, third].map(|node| self.url(node)), KEY, options).unwrap()
    }
}
