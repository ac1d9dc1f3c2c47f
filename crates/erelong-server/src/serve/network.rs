//! The listening socket, and descriptors for its connections.

use std::fmt;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::str::FromStr;

use anyhow::{Result, anyhow};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::Deserialize;
use tokio::net::{TcpListener, TcpSocket};

/// Room for a fleet of workers that all connect at once. The kernel may allow less.
const BACKLOG: u32 = 8192;
/// The descriptors that connections must leave for the store.
const STORE_FILES: u64 = 1024;

/// `HOST:PORT`, where the host is a name or an IP address.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Default for Address {
    fn default() -> Self {
        Self { host: "127.0.0.1".into(), port: 7420 }
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_name = |host: &str| {
            !host.is_empty() && host.chars().all(|letter| letter.is_ascii_alphanumeric() || "-._".contains(letter))
        };
        text.rsplit_once(':')
            .filter(|(host, _)| is_name(host) || text.parse::<SocketAddr>().is_ok())
            .and_then(|(host, port)| Some(Self { host: host.into(), port: port.parse().ok()? }))
            .ok_or_else(|| format!("{text:?} is not HOST:PORT; write it like 127.0.0.1:7420 or [::1]:7420"))
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

impl Address {
    /// Listens on the first address that the host resolves to.
    pub fn bind(&self) -> Result<TcpListener> {
        let listen = || -> io::Result<_> {
            let address = self.to_string().to_socket_addrs()?.next().ok_or(ErrorKind::AddrNotAvailable)?;
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            // A restart must not wait for the last run's connections to time out.
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            socket.listen(BACKLOG)
        };
        listen().map_err(|cause| {
            let fix = match cause.kind() {
                ErrorKind::AddrInUse => "stop the program that is using it, or choose another port",
                ErrorKind::PermissionDenied => "choose a port above 1023",
                _ => "choose an address of this machine",
            };
            anyhow!("cannot listen on {self}: {cause}; {fix} with --listen")
        })
    }
}

/// Raises the limit on open files, and returns how many of `connections` fit under it beside the store's files.
pub fn make_room_for(connections: usize) -> usize {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let wanted = (connections as u64).saturating_add(2 * STORE_FILES);
    // If this fails, the limit that stays is read below.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum.or(Some(wanted)), maximum });

    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let room = usize::try_from(files - STORE_FILES.min(files / 2)).unwrap_or(usize::MAX);
    if room < connections {
        tracing::warn!(
            files,
            connections = room,
            "the limit on open files allows fewer connections; raise `ulimit -Hn`"
        );
    }
    room.min(connections)
}

/// Whether `host`, as a URL spells it, is this machine.
pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
