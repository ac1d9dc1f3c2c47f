//! A server of the benchmark's own, on loopback.

use std::env;
use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::process::{Child, Command};

use super::machine::Process;

const ADDRESS_START: &str = "http://127.0.0.1:";

/// A child `erelong serve`, killed when dropped.
pub struct Server {
    child: Child,
    pub url: String,
    pub key: String,
}

impl Server {
    /// Starts one with default settings on the store in `data`, and waits until it says where it listens.
    pub async fn start(data: &Path) -> Result<Self> {
        let log_path = data.with_extension("log");
        let log = File::create(&log_path)?;
        let mut command = Command::new(env::current_exe()?);
        command.args(["serve", "--listen", "127.0.0.1:0", "--data"]).arg(data);
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"ERELONG_")) {
            command.env_remove(name);
        }
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).kill_on_drop(true);
        let mut child = command.spawn().context("cannot start `erelong serve`")?;
        loop {
            let exit = child.try_wait()?;
            let log = fs::read_to_string(&log_path)?;
            if let Some(status) = exit {
                bail!("`erelong serve` stopped ({status}): {}", log.trim());
            }
            if let Some((_, rest)) = log.split_once(ADDRESS_START)
                && let Some((port, _)) = rest.split_once(|next: char| !next.is_ascii_digit())
            {
                let key = fs::read_to_string(data.join("admin.key")).context("cannot read the server's key")?;
                return Ok(Self { child, url: format!("{ADDRESS_START}{port}"), key: key.trim().to_owned() });
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    pub fn process(&self) -> Option<Process> {
        self.child.id().map(Process)
    }

    /// Ends it as `kill -9` does.
    pub async fn kill(&mut self) -> Result<()> {
        Ok(self.child.kill().await?)
    }
}
