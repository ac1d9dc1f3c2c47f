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
    pub config: Config,
    pub tls: MakeRustlsConnect,
}

impl Address {
    /// An error never quotes the URL, which may hold a password.
    pub fn parse(url: &str) -> Result<Self, String> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err("this is not a PostgreSQL URL; give postgres://USER:PASSWORD@HOST:PORT/DATABASE".into());
        }
        let (mut tls, mut mode, mut others) = (Tls::default(), None, Vec::new());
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
                "sslrootcert" => tls.roots = (value != "system").then(|| PathBuf::from(value)),
                "sslcert" => tls.certificate = Some(value.into()),
                "sslkey" => tls.key = Some(value.into()),
                _ => others.push(pair.replace('@', "%40")),
            }
        }
        let mut config: Config = format!("{base}?{}", others.join("&")).parse().map_err(|_| {
            "the PostgreSQL URL has a bad port or an unknown or bad parameter; percent-encode any of @ : / ? in its password"
        })?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err("the PostgreSQL URL names no host; add one, or ?host=FOLDER for a Unix socket".into());
        }

        let default_mode = if is_on_this_machine(&config) && tls.roots.is_none() { "disable" } else { "verify-full" };
        let (ssl_mode, check) = match mode.as_deref().unwrap_or(default_mode) {
            "disable" => (SslMode::Disable, Check::Nothing),
            "prefer" => (SslMode::Prefer, Check::Nothing),
            "require" if tls.roots.is_none() => (SslMode::Require, Check::Nothing),
            "require" | "verify-ca" => (SslMode::Require, Check::Issuer),
            "verify-full" => (SslMode::Require, Check::IssuerAndHost),
            _ => return Err("sslmode: give disable, prefer, require, verify-ca or verify-full".into()),
        };
        config.ssl_mode(ssl_mode);
        if config.get_password().is_none()
            && let Some(password) = std::env::var_os("PGPASSWORD")
        {
            config.password(password.as_encoded_bytes());
        }
        if config.get_application_name().is_none() {
            config.application_name("erelong");
        }
        if config.get_connect_timeout().is_none() {
            // For each host, so that the next one gets its turn.
            config.connect_timeout(Duration::from_secs(3));
        }
        Ok(Self { config, tls: tls.connector(check)? })
    }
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
        let config = &self.config;
        let place = |(index, host): (usize, &Host)| {
            let port = config.get_ports().get(index).or(config.get_ports().first()).unwrap_or(&5432);
            match host {
                Host::Tcp(name) if name.contains(':') => format!("[{name}]:{port}"),
                Host::Tcp(name) => format!("{name}:{port}"),
                Host::Unix(folder) => format!("{}:{port}", folder.display()),
            }
        };
        let places: Vec<_> = config.get_hosts().iter().enumerate().map(place).collect();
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
