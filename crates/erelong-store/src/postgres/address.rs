//! Where the database is, from a URL.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::{Check, Tls};

/// It shows itself without the password.
#[derive(Clone)]
pub(super) struct Address {
    /// The settings for each host alone. The driver would wait for ever for one that accepts and then says nothing.
    pub hosts: Vec<Config>,
    pub tls: MakeRustlsConnect,
}

impl Address {
    /// An error never quotes the URL, which may hold a password.
    pub fn parse(url: &str) -> Result<Self, String> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err("this is not a PostgreSQL URL; give postgres://USER:PASSWORD@HOST:PORT/DATABASE".into());
        }
        let (mut tls, mut mode, mut roots, mut others) = (Tls::default(), None, None, Vec::new());
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        // The driver ends the password at the first `@`, and what it takes for a host or a user gets shown.
        if base.matches('@').count() > 1 {
            return Err("the PostgreSQL URL has more than one @; write %40 for any in its user or password".into());
        }
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let value = percent_decode_str(value).decode_utf8_lossy().into_owned();
            match name {
                "sslmode" => mode = Some(value),
                "sslrootcert" => roots = Some(value),
                "sslcert" => tls.certificate = Some(value.into()),
                "sslkey" => tls.key = Some(value.into()),
                _ => others.push(pair.replace('@', "%40")),
            }
        }
        let config = parse_config(base, &others)?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err("the PostgreSQL URL names no host; add one, or ?host=FOLDER for a Unix socket".into());
        }

        let default_mode = if is_on_this_machine(&config) && roots.is_none() { "disable" } else { "verify-full" };
        let (ssl_mode, check) = match (mode.as_deref().unwrap_or(default_mode), roots.as_deref()) {
            ("verify-full", _) => (SslMode::Require, Check::IssuerAndHost),
            // Anybody can get a certificate from the system's issuers, so only its name proves anything.
            (_, Some("system")) => return Err("sslrootcert=system needs sslmode=verify-full".into()),
            ("verify-ca", None) => return Err("sslmode=verify-ca needs sslrootcert=FILE, or use verify-full".into()),
            ("disable", _) => (SslMode::Disable, Check::Nothing),
            ("prefer", None) => (SslMode::Prefer, Check::Nothing),
            ("prefer", Some(_)) => (SslMode::Prefer, Check::Issuer),
            ("require", None) => (SslMode::Require, Check::Nothing),
            ("require" | "verify-ca", Some(_)) => (SslMode::Require, Check::Issuer),
            _ => return Err("sslmode: give disable, prefer, require, verify-ca or verify-full".into()),
        };
        tls.roots = roots.filter(|roots| roots != "system").map(PathBuf::from);

        others.retain(|pair| !["host=", "hostaddr=", "port="].iter().any(|name| pair.starts_with(name)));
        let mut common = parse_config(&without_hosts(base), &others)?;
        common.ssl_mode(ssl_mode);
        if common.get_password().is_none()
            && let Some(password) = std::env::var_os("PGPASSWORD")
        {
            common.password(password.as_encoded_bytes());
        }
        if common.get_application_name().is_none() {
            common.application_name("erelong");
        }
        if common.get_connect_timeout().is_none() {
            // For each host, so that the next one gets its turn.
            common.connect_timeout(Duration::from_secs(3));
        }
        Ok(Self { hosts: for_each_host(&config, &common)?, tls: tls.connector(check)? })
    }
}

fn parse_config(base: &str, parameters: &[String]) -> Result<Config, &'static str> {
    format!("{base}?{}", parameters.join("&")).parse().map_err(|_| {
        "the PostgreSQL URL has a bad port or an unknown or bad parameter; percent-encode any of @ : / ? in its password"
    })
}

/// A `Config` cannot be made to forget a host.
fn without_hosts(base: &str) -> String {
    let (before, rest) = base.split_at(base.find('@').or(base.find("//").map(|at| at + 1)).map_or(0, |at| at + 1));
    format!("{before}{}", rest.find('/').map_or("", |at| &rest[at..]))
}

fn for_each_host(all: &Config, common: &Config) -> Result<Vec<Config>, &'static str> {
    let (names, addresses) = (all.get_hosts(), all.get_hostaddrs());
    let count = names.len().max(addresses.len());
    if ![0, count].contains(&names.len().min(addresses.len())) || ![0, 1, count].contains(&all.get_ports().len()) {
        return Err("the PostgreSQL URL has more or fewer ports or addresses than hosts; give one for each");
    }
    let alone = |index| {
        let mut config = common.clone();
        match names.get(index) {
            Some(Host::Tcp(name)) => _ = config.host(name),
            Some(Host::Unix(folder)) => _ = config.host_path(folder),
            None => {}
        }
        if let Some(&address) = addresses.get(index) {
            config.hostaddr(address);
        }
        config.port(port(all, index));
        config
    };
    Ok((0..count).map(alone).collect())
}

fn port(config: &Config, host: usize) -> u16 {
    *config.get_ports().get(host).or(config.get_ports().first()).unwrap_or(&5432)
}

fn is_on_this_machine(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()),
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let place = |config: &Config| {
            let port = port(config, 0);
            config.get_hosts().first().map(|host| match host {
                Host::Tcp(name) if name.contains(':') => format!("[{name}]:{port}"),
                Host::Tcp(name) => format!("{name}:{port}"),
                Host::Unix(folder) => format!("{}:{port}", folder.display()),
            })
        };
        let places: Vec<_> = self.hosts.iter().filter_map(place).collect();
        let config = &self.hosts[0];
        let user = config.get_user().map_or(String::new(), |user| format!("{user}@"));
        let text = format!("postgres://{user}{}/{}", places.join(","), config.get_dbname().unwrap_or_default());
        write!(formatter, "{}", text.escape_debug())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_password_is_never_shown() {
        for url in [
            "postgres://app:hunter2@localhost/shop",
            "postgresql://app@localhost:5432/shop?password=hunter2",
            "postgres://localhost/shop?user=app&password=hunter2@home",
        ] {
            assert_eq!(Address::parse(url).unwrap().to_string(), "postgres://app@localhost:5432/shop");
        }
        for url in [
            "app:hunter2@localhost",
            "postgres://app:hunter2@localhost:x/",
            "postgres://app:a?hunter2@localhost",
            "postgres://app:a@hunter2@localhost",
        ] {
            assert!(!Address::parse(url).err().unwrap().contains("hunter2"));
        }
    }

    #[test]
    fn each_host_keeps_the_other_settings() {
        for url in [
            "postgres://app:a/b@one:1,two:2/shop?target_session_attrs=read-write&sslmode=disable",
            "postgres:///shop?host=one&port=1&host=two&port=2&user=app&password=a/b&target_session_attrs=read-write&sslmode=disable",
        ] {
            let settings = "target_session_attrs=read-write&sslmode=disable&application_name=erelong&connect_timeout=3";
            let alone = |host| format!("postgres://app:a%2Fb@{host}/shop?{settings}").parse::<Config>().unwrap();
            let address = Address::parse(url).unwrap();
            assert_eq!(address.hosts, ["one:1", "two:2"].map(alone));
            assert_eq!(address.to_string(), "postgres://app@one:1,two:2/shop");
        }
    }

    #[test]
    fn the_system_s_issuers_are_trusted_only_with_the_host_s_name() {
        for query in ["sslmode=verify-ca", "sslmode=verify-ca&sslrootcert=system", "sslmode=require&sslrootcert=system"]
        {
            assert!(Address::parse(&format!("postgres://db?{query}")).err().unwrap().contains("verify-full"));
        }
    }

    #[test]
    fn only_a_database_on_this_machine_is_reached_in_the_clear_by_default() {
        let is_local = |url: &str| is_on_this_machine(&url.parse().unwrap());
        assert!(
            ["postgres://localhost", "postgres://[::1]", "postgres:///?host=/run/postgresql"].into_iter().all(is_local)
        );
        assert!(
            !["postgres://db", "postgres://localhost,db", "postgres://localhost?hostaddr=192.0.2.1"]
                .into_iter()
                .any(is_local)
        );
    }
}
