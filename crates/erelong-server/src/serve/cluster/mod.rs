//! The settings that make a server one node of a cluster.

mod voters;

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use erelong::LocalOptions;
use erelong_store::cluster::ClusterOptions;
use erelong_store::cluster::link::{LinkTls, Secret};
use serde::Deserialize;

use self::voters::Voters;
use super::network::{Address, is_loopback};
use super::tls;
use super::{Timeout, Within};

const SECRET_VARIABLE: &str = "ERELONG_CLUSTER_SECRET";
/// Whoever records a handshake can test guesses at leisure.
const SECRET_BYTES_MIN: usize = 16;

/// The flags that place a node in a cluster.
#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Flags {
    /// This node's id in --cluster
    #[arg(long, value_name = "ID", help_heading = "Cluster")]
    node: Option<u64>,
    /// Where the nodes reach each other, apart from --listen. They share ERELONG_CLUSTER_SECRET
    #[arg(long, value_name = "1=HOST:PORT,2=…,3=…", help_heading = "Cluster")]
    cluster: Option<Voters>,
    /// Where to listen for other nodes [default: this node's address in --cluster]
    #[arg(long, value_name = "HOST:PORT", help_heading = "Cluster")]
    cluster_listen: Option<Address>,
}

/// The `[cluster]` table of the config file.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [cluster] table")]
pub struct Cluster {
    node: Option<u64>,
    voters: Option<Voters>,
    listen: Option<Address>,
    secret_file: Option<PathBuf>,
    election_timeout: Option<Timeout>,
    log_mib: Option<Within<1, 1_048_576>>,
    tls: Option<NodeTls>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [cluster.tls] table with `certificate`, `key` and `ca`")]
struct NodeTls {
    certificate: PathBuf,
    key: PathBuf,
    ca: PathBuf,
}

impl Cluster {
    /// `None` if neither the flags nor the file speak of a cluster.
    pub fn merge(flags: Flags, file: Option<Self>) -> Option<Self> {
        let is_flagged = flags.node.is_some() || flags.cluster.is_some() || flags.cluster_listen.is_some();
        let file = file.or_else(|| is_flagged.then(Self::default))?;
        Some(Self {
            node: flags.node.or(file.node),
            voters: flags.cluster.or(file.voters),
            listen: flags.cluster_listen.or(file.listen),
            ..file
        })
    }

    pub fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        self.tls
            .iter_mut()
            .flat_map(|tls| [&mut tls.certificate, &mut tls.key, &mut tls.ca])
            .chain(&mut self.secret_file)
    }

    /// Checks that the settings fit together and with the address `for_clients`, and reads the files that they name.
    pub fn options(&self, for_clients: &Address, local: LocalOptions) -> Result<ClusterOptions> {
        let Voters(voters) = self.voters.as_ref().context(
            "a node needs the list of all nodes; add --cluster 1=HOST:PORT,2=…,3=…, or `voters` under [cluster]",
        )?;
        let node = self.node.context("a node needs its own id; add --node ID, or `node` under [cluster]")?;
        let own =
            voters.get(&node).with_context(|| format!("node {node} is not in --cluster; add it, or correct --node"))?;
        let listen = self.listen.as_ref().unwrap_or(own);
        ensure!(
            listen != for_clients || listen.port == 0,
            "the addresses for clients and for other nodes are both {listen}; give --listen and --cluster different ports"
        );

        let addresses = voters.iter().map(|(id, address)| (*id, address.to_string())).collect();
        let defaults = ClusterOptions::new(node, addresses, self.secret()?);
        if self.tls.is_none() && !voters.values().all(|voter| is_loopback(&voter.host)) {
            tracing::warn!(
                "nodes talk beyond this machine without TLS, so messages travel signed but unencrypted; \
                 add [cluster.tls] to the config file, unless the network is private"
            );
        }
        Ok(ClusterOptions {
            listen: Some(listen.to_string()),
            tls: self.tls.as_ref().map(NodeTls::load).transpose()?,
            election_timeout: self.election_timeout.map_or(defaults.election_timeout, Into::into),
            log_bytes: self.log_mib.map_or(defaults.log_bytes, |mib| (mib.0 as u64) << 20),
            local,
            ..defaults
        })
    }

    fn secret(&self) -> Result<Secret> {
        let text = match (env::var_os(SECRET_VARIABLE).filter(|text| !text.is_empty()), &self.secret_file) {
            (Some(text), _) => text.into_string().ok().with_context(|| format!("{SECRET_VARIABLE} is not UTF-8"))?,
            (None, Some(file)) => fs::read_to_string(file)
                .with_context(|| format!("cluster.secret_file: give a text file; cannot read {file:?}"))?,
            (None, None) => bail!(
                "nodes need a shared secret; set {SECRET_VARIABLE} on each to one value from `openssl rand -hex 32`"
            ),
        };
        let text = text.trim();
        ensure!(
            text.len() >= SECRET_BYTES_MIN,
            "the cluster secret could be guessed; give at least {SECRET_BYTES_MIN} random characters, such as from \
             `openssl rand -hex 32`"
        );
        Ok(Secret::new(text))
    }
}

impl NodeTls {
    fn load(&self) -> Result<LinkTls> {
        let acceptor = tls::acceptor("cluster.tls", &self.certificate, &self.key)?;
        Ok(LinkTls { acceptor, connector: tls::connector("cluster.tls.ca", &self.ca)? })
    }
}
