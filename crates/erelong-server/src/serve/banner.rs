//! The first lines: where the server listens, where the key is and what to type next.

use std::env;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{self, Path};

use super::admin_key::{KeySource, VARIABLE};
use super::config::{ClockChoice, Config, DEFAULT_DATA};
use super::network::Address;

pub fn print(config: &Config, address: SocketAddr, node: Option<u64>, database: Option<&str>, key_source: &KeySource) {
    let scheme = if config.tls.is_some() { "https" } else { "http" };
    let url = format!("{scheme}://{}:{}", client_host(config, address), address.port());
    let (whereabouts, key) = match key_source {
        KeySource::File(file) => (format!("in {}", file.display()), format!("\"$(cat {})\"", quoted(&absolute(file)))),
        KeySource::Environment => (format!("the value of {VARIABLE}"), format!("\"${VARIABLE}\"")),
        KeySource::Elsewhere if node.is_some() => {
            ("the one this cluster was created with; if a node made it, see admin.key there".into(), "THAT_KEY".into())
        }
        KeySource::Elsewhere => ("the one this store was created with".into(), "THAT_KEY".into()),
    };
    let mut lines = vec![
        format!("Erelong {} is listening on {scheme}://{address}", env!("CARGO_PKG_VERSION")),
        format!("The admin key is {whereabouts}"),
        format!("The dashboard is at {url}/"),
    ];
    lines.extend(node.map(|node| {
        format!("This is node {node} of a cluster: clients fail over if ERELONG_URL lists every node, with commas")
    }));
    lines.extend(database.map(|database| format!("The store is the schema erelong of {database}")));
    if config.clock == ClockChoice::Manual {
        lines.push("The clock is manual: only POST /v1/clock moves it".into());
    }

    lines.push("\nNext, in another terminal:".into());
    // A client finds the default server by itself, from the folder that holds the default data directory.
    let is_default = config.listen == Address::default()
        && config.tls.is_none()
        && config.data() == Path::new(DEFAULT_DATA)
        && matches!(key_source, KeySource::File(_));
    let mut program = env::args_os().next().map_or("erelong".into(), path::PathBuf::from);
    if is_default {
        lines.push(format!("  cd {}", quoted(&absolute(Path::new(".")))));
    } else {
        lines.push(format!("  export ERELONG_URL={}", quoted(url.as_ref())));
        lines.push(format!("  export ERELONG_KEY={key}"));
        if program.components().count() > 1 {
            program = absolute(&program);
        }
    }
    let program = quoted(&program);
    let delay = if config.clock == ClockChoice::Manual { "" } else { " --after 5s" };
    lines.push(format!(r#"  {program} send demo '{{"hello": "world"}}'{delay}"#));
    lines.push(format!("  {program} work demo --until-empty -- cat\n\n"));

    // A server whose output nobody reads still serves.
    let _ = io::stdout().write_all(lines.join("\n").as_bytes());
}

/// The host by which a client on this machine reaches the server. Certificates seldom name a loopback address.
fn client_host(config: &Config, address: SocketAddr) -> &str {
    let ip = address.ip();
    match config.tls {
        Some(_) if ip.is_unspecified() || ip.is_loopback() => "localhost",
        None if ip.is_unspecified() && ip.is_ipv4() => "127.0.0.1",
        None if ip.is_unspecified() => "[::1]",
        _ => &config.listen.host,
    }
}

fn absolute(path: &Path) -> path::PathBuf {
    path::absolute(path).unwrap_or_else(|_| path.into())
}

/// As one word of a shell command.
fn quoted(word: &Path) -> String {
    shlex::try_quote(&word.to_string_lossy()).expect("a path that the system took has no NUL").into_owned()
}
