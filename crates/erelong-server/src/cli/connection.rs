//! Finding the server and the key, and saying what to do when either is wrong.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use anyhow::{Context, Result, anyhow, bail};
use erelong::{Erelong, RemoteOptions};
use erelong_core::{Code, Command, Error, Query, Reply, Time};
use http::Uri;

use crate::serve;

const DEFAULT_URL: &str = "http://127.0.0.1:7420";
const DEFAULT_KEY_FILE: &str = "erelong-data/admin.key";
/// A person waits for the first call, so it gives up soon. Later ones wait out a restart.
const FIRST_CONTACT: Duration = Duration::from_secs(1);
const GIVE_A_KEY: &str = "set ERELONG_KEY, or give --key-file";

/// The options of every command that calls a server.
#[derive(clap::Args)]
#[group(skip)]
pub struct Connection {
    /// The server, or the nodes of a cluster with commas between them [default: $ERELONG_URL, or http://127.0.0.1:7420]
    #[arg(long, global = true, help_heading = "Connection")]
    pub url: Option<String>,
    /// A file with the API key [default: the key in $ERELONG_KEY, $ERELONG_KEY_FILE or erelong-data/admin.key]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Connection")]
    key_file: Option<PathBuf>,
    /// Trust the certificates in this PEM file for https [default: $ERELONG_CA_FILE]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Connection")]
    ca_file: Option<PathBuf>,
    /// Print JSON, for programs
    #[arg(long, global = true, help_heading = "Output")]
    pub json: bool,
}

/// A server, and what it takes to call it.
#[derive(Clone)]
pub struct Endpoint {
    pub url: String,
    pub key: String,
    pub ca_file: Option<PathBuf>,
}

/// A connection that is known to work.
pub struct Client {
    pub erelong: Erelong,
    pub endpoint: Endpoint,
    /// The store's time when the connection was made.
    pub now: Time,
}

impl Connection {
    /// Connects and reads the store's clock, so that a wrong address or key is found before anything is changed.
    pub async fn open(&self) -> Result<Client> {
        let (endpoint, now) = self.first_call(async |erelong| erelong.now().await).await?;
        Ok(Client { erelong: endpoint.connect(RemoteOptions::default())?, endpoint, now })
    }

    /// Makes one call that gives up soon, and explains a wrong address or key.
    pub async fn first_call<T>(&self, call: impl AsyncFnOnce(Erelong) -> Result<T, Error>) -> Result<(Endpoint, T)> {
        let url = self.url.clone().or_else(|| variable("ERELONG_URL")).unwrap_or_else(|| DEFAULT_URL.to_owned());
        let (key, key_source) = self.key(&url)?;
        let ca_file = self.ca_file.clone().or_else(|| variable("ERELONG_CA_FILE").map(PathBuf::from));
        let endpoint = Endpoint { ca_file, ..Endpoint::new(&url, &key) };

        let probe = endpoint.connect(RemoteOptions { retry_deadline: FIRST_CONTACT, ..RemoteOptions::default() })?;
        Ok((endpoint, call(probe).await.map_err(|error| explain(error, &url, &key_source))?))
    }

    /// The key, and where it came from.
    fn key(&self, url: &str) -> Result<(String, String)> {
        if let Some(key) = variable("ERELONG_KEY").filter(|_| self.key_file.is_none()) {
            return Ok((key, "ERELONG_KEY".to_owned()));
        }
        let chosen = self.key_file.clone().or_else(|| variable("ERELONG_KEY_FILE").map(PathBuf::from));
        let path = chosen.as_deref().unwrap_or(Path::new(DEFAULT_KEY_FILE));
        if chosen.is_none() && !is_loopback(url)? {
            bail!("no key for this server, since {DEFAULT_KEY_FILE} is only sent to this machine; {GIVE_A_KEY}");
        }
        match fs::File::open(path).and_then(crate::text_file::decoded).and_then(io::read_to_string) {
            Ok(key) if key.trim().is_empty() => bail!("the key file {} is empty; {GIVE_A_KEY}", path.display()),
            Ok(key) => Ok((key, path.display().to_string())),
            Err(error) if chosen.is_none() && error.kind() == io::ErrorKind::NotFound => bail!(
                "no key, since there is no {DEFAULT_KEY_FILE} here; start `erelong serve` in this folder, {GIVE_A_KEY}"
            ),
            Err(error) => bail!("cannot read the key file {}: {error}; {GIVE_A_KEY}", path.display()),
        }
    }
}

impl Endpoint {
    pub fn new(url: &str, key: &str) -> Self {
        Self { url: url.trim_end_matches('/').to_owned(), key: key.trim().to_owned(), ca_file: None }
    }

    pub fn connect(&self, options: RemoteOptions) -> Result<Erelong> {
        Ok(Erelong::connect_with(&self.url, &self.key, RemoteOptions { ca_file: self.ca_file.clone(), ..options })?)
    }
}

impl Client {
    pub async fn execute<T: TryFrom<Reply, Error = Error>>(&self, command: Command) -> Result<T, Error> {
        self.erelong.execute(command, None).await?.try_into()
    }

    pub async fn read<T: TryFrom<Reply, Error = Error>>(&self, query: Query) -> Result<T, Error> {
        self.erelong.read(query).await?.try_into()
    }
}

fn explain(error: Error, url: &str, key_source: &str) -> anyhow::Error {
    match error.code {
        Code::Unauthenticated => {
            anyhow!("{url} does not accept the key from {key_source}; its first key is in admin.key in its data folder")
        }
        Code::InvalidRequest if error.detail.contains("certificate") => {
            anyhow!("{error}\nIf the server's certificate is from your own authority, give that with --ca-file.")
        }
        Code::Unavailable => {
            anyhow!("{error}\nStart a server with `erelong serve`, or name one with --url or ERELONG_URL.")
        }
        _ => error.into(),
    }
}

/// An empty variable counts as unset, as is usual in shells.
fn variable(name: &str) -> Option<String> {
    env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
}

/// Whether every address in the list is of this machine.
fn is_loopback(urls: &str) -> Result<bool> {
    urls.split(',').try_fold(true, |so_far, url| Ok(so_far & is_one_loopback(url.trim())?))
}

fn is_one_loopback(url: &str) -> Result<bool> {
    let uri = url.parse::<Uri>().ok().filter(|uri| uri.scheme().is_some());
    let host =
        uri.as_ref().and_then(Uri::host).with_context(|| format!("write the server's URL as in {DEFAULT_URL}"))?;
    Ok(serve::is_loopback(host))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_counts_as_loopback() {
        for url in [DEFAULT_URL, "https://localhost", "http://[::1]:7420/", "http://127.8.8.8"] {
            assert!(is_loopback(url).unwrap(), "{url}");
        }
        for url in ["http://192.0.2.1", "http://localhost.example", "http://127.0.0.1@example.org", "http://[::2]"] {
            assert!(!is_loopback(url).unwrap(), "{url}");
        }
        assert!(is_loopback("http://127.0.0.1:1, http://localhost:2").unwrap());
        assert!(!is_loopback("http://127.0.0.1:1/,http://192.0.2.1").unwrap());
        assert!(is_loopback("localhost:7420").is_err());
    }
}
