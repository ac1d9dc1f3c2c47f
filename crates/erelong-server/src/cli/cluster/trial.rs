//! `erelong cluster trial`: three `erelong serve` processes on loopback.

use std::fs::{self, DirBuilder, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;
use std::{env, path};

use anyhow::{Context, Result, bail, ensure};
use erelong::Erelong;
use rustix::process::{Pid, Signal, kill_process};
use tokio::net::TcpSocket;
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;

use crate::cli::display::text;
use crate::cli::{Signals, output};
use crate::serve::admin_key;

const NODES: u16 = 3;
const POLL: Duration = Duration::from_millis(50);
/// Long enough to see the others carry on without it.
const RESTART_PAUSE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// Where the nodes keep their data and logs. A later trial goes on with it
    #[arg(long, value_name = "DIR", default_value = "erelong-trial")]
    data: PathBuf,
    /// The first of six ports: three for clients, then three for the nodes. 0 takes free ones
    #[arg(long, default_value_t = 7420, value_parser = clap::value_parser!(u16).range(..=65530))]
    port: u16,
}

struct Node {
    id: usize,
    url: String,
    log: PathBuf,
    command: Command,
    child: Child,
}

pub async fn run(args: Args) -> Result<()> {
    let (mut signals, mut hangups) = (Signals::listen()?, signal(SignalKind::hangup())?);
    let ports = (0..2 * NODES).map(|index| reserve(if args.port == 0 { 0 } else { args.port + index }));
    let (_reserved, addresses): (Vec<_>, Vec<_>) = ports.collect::<Result<_>>()?;
    let (for_clients, for_nodes) = addresses.split_at(NODES.into());
    let voters = Vec::from_iter((1..).zip(for_nodes).map(|(id, address)| format!("{id}={address}"))).join(",");

    let data = path::absolute(&args.data)?;
    DirBuilder::new().recursive(true).mode(0o700).create(&data).with_context(|| format!("cannot create {data:?}"))?;
    let ((key, key_file), secret) = (admin_key::kept_in(&data)?, erelong_store::random_key()?);
    let mut nodes = Vec::new();
    for (id, address) in (1..).zip(for_clients) {
        let log = data.join(format!("{id}.log"));
        let output = File::options().append(true).create(true).open(&log)?;
        let mut command = Command::new(env::current_exe()?);
        command.args(["serve", "--node", &id.to_string(), "--cluster", &voters, "--listen", &address.to_string()]);
        command.arg("--data").arg(data.join(id.to_string()));
        command.env(admin_key::VARIABLE, &key).env("ERELONG_CLUSTER_SECRET", &secret);
        // In a group of its own, since Ctrl-C and our signal would be two, and a second makes a server exit at once.
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output).process_group(0).kill_on_drop(true);
        let child = command.spawn().context("cannot start `erelong serve`")?;
        nodes.push(Node { id, url: format!("http://{address}"), log, command, child });
    }

    let serving = async {
        for index in 0..nodes.len() {
            let client = Erelong::connect(&nodes[index].url, &key)?;
            while !client.is_ready().await {
                nodes.iter_mut().try_for_each(Node::require_running)?;
                sleep(POLL).await;
            }
        }
        output::line(welcome(&nodes, &key_file.to_string_lossy())?)?;
        keep_running(&mut nodes).await
    };
    let outcome = tokio::select! {
        outcome = serving => outcome,
        () = signals.next() => Ok(()),
        _ = hangups.recv() => Ok(()),
    };
    tokio::select! {
        stopped = stop(&mut nodes) => outcome.and(stopped)?,
        () = signals.next() => bail!("the nodes were killed, which loses nothing that they acknowledged"),
    }
    output::note(format!("Stopped. The data stays in {}.", text::line(&args.data.to_string_lossy())));
    Ok(())
}

/// Binds a port without listening, which keeps it for the node that asks for it by number.
fn reserve(port: u16) -> Result<(TcpSocket, SocketAddr)> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    let bound = socket.bind((Ipv4Addr::LOCALHOST, port).into());
    bound.with_context(|| format!("cannot take port {port}, so choose others with --port"))?;
    let address = socket.local_addr()?;
    Ok((socket, address))
}

fn welcome(nodes: &[Node], key_file: &str) -> Result<String> {
    let listed = nodes.iter().map(|node| {
        format!("Node {} is listening on {}, as process {}\n", node.id, node.url, node.child.id().unwrap_or_default())
    });
    let urls = Vec::from_iter(nodes.iter().map(|node| node.url.as_str())).join(",");
    Ok(format!(
        "{}\nIn another terminal:\n  export ERELONG_URL={urls}\n  export ERELONG_KEY_FILE={}\n  erelong cluster\n\n\
         Kill a node to see the others carry on; it is started again after {} seconds. Ctrl-C stops all three.",
        String::from_iter(listed),
        text::line(&shlex::try_quote(key_file)?),
        RESTART_PAUSE.as_secs(),
    ))
}

async fn keep_running(nodes: &mut [Node]) -> Result<()> {
    loop {
        for node in &mut *nodes {
            if let Some(status) = node.child.try_wait()? {
                output::note(format!("Node {} has stopped ({status}); its log is {:?}.", node.id, node.log));
                sleep(RESTART_PAUSE).await;
                node.child = node.command.spawn().context("cannot start `erelong serve`")?;
                output::note(format!("Node {} is back, as process {}.", node.id, node.child.id().unwrap_or_default()));
            }
        }
        sleep(POLL).await;
    }
}

async fn stop(nodes: &mut [Node]) -> Result<()> {
    let mut running = Vec::new();
    for node in nodes {
        // A child has an id until it has been waited for, so this names no other process.
        if let Some(pid) = node.child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            kill_process(pid, Signal::TERM)?;
            running.push(node);
        }
    }
    for node in running {
        let status = node.child.wait().await?;
        // One that was only just started has no handler for the signal yet, and so no code.
        ensure!(
            status.code().is_none_or(|code| code == 0),
            "node {} stopped with {status}; see {:?}",
            node.id,
            node.log
        );
    }
    Ok(())
}

impl Node {
    fn require_running(&mut self) -> Result<()> {
        if self.child.try_wait()?.is_some() {
            let log = fs::read_to_string(&self.log)?;
            bail!("node {} did not start: {}", self.id, log.lines().next_back().unwrap_or_default());
        }
        Ok(())
    }
}
