//! Where a transport connects. Its URLs may hold passwords and tokens, so no error or log shows more than a host.

use std::env;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::Url;
use serde::Deserialize;
use tokio_rustls::rustls::ClientConfig;

use crate::serve::tls;

/// A transport's `tls` table.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `ca`, or `certificate` and `key`")]
pub struct Tls {
    ca: Option<PathBuf>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
}

impl Tls {
    pub fn paths(tls: &mut Option<Self>) -> impl Iterator<Item = &mut PathBuf> {
        tls.iter_mut().flat_map(|tls| [&mut tls.ca, &mut tls.certificate, &mut tls.key]).flatten()
    }

    fn load(&self) -> Result<ClientConfig> {
        ensure!(self.certificate.is_some() == self.key.is_some(), "tls: give `certificate` and `key` together");
        tls::client("tls", self.ca.as_deref(), self.certificate.as_deref().zip(self.key.as_deref()))
    }
}

/// The nodes of one broker, or one receiver.
pub struct Endpoint {
    urls: Vec<Url>,
    turn: AtomicUsize,
    /// Present if its URLs ask for TLS.
    pub tls: Option<ClientConfig>,
}

impl Endpoint {
    /// From the settings `url`, `url_env` and `tls`. The schemes are the one without TLS and the one with it.
    pub fn new(url: Option<&str>, url_env: Option<&str>, tls: Option<&Tls>, schemes: [&str; 2]) -> Result<Self> {
        let [plain, secure] = schemes;
        let text = match (url, url_env) {
            (Some(url), None) => url.into(),
            (None, Some(name)) => variable("url_env", name)?,
            _ => bail!("give `url`, or `url_env` with the name of a variable that holds it, and not both"),
        };
        let expected = || format!("url: give one such as {plain}://HOST:PORT or {secure}://HOST:PORT");
        let urls: Vec<Url> =
            text.split_whitespace().map(str::parse).collect::<Result<_, _>>().with_context(expected)?;
        let scheme = urls.first().map(Url::scheme).filter(|scheme| schemes.contains(scheme)).with_context(expected)?;
        ensure!(urls.iter().all(|url| url.scheme() == scheme && url.has_host()), expected());
        // An unescaped `/`, `?` or `#` in a password makes a host and port of what comes before it.
        let has_stray_password = |url: &Url| {
            url.fragment().is_some()
                || (!plain.starts_with("http")
                    && url.as_str().rsplit_once('@').is_some_and(|(before, _)| before.matches(['/', '?']).count() > 2))
        };
        ensure!(!urls.iter().any(has_stray_password), "url: percent-encode any /, ? or # in its password");
        ensure!(tls.is_none() || scheme == secure, "tls: it has no effect on {plain}://; use {secure}://");
        let tls = (scheme == secure).then(|| tls.unwrap_or(&Tls::default()).load()).transpose()?;
        Ok(Self { urls, turn: AtomicUsize::new(0), tls })
    }

    pub fn urls(&self) -> &[Url] {
        &self.urls
    }

    /// Where to connect now. Each call gives the next node.
    pub fn next(&self) -> &Url {
        &self.urls[self.turn.fetch_add(1, Ordering::Relaxed) % self.urls.len()]
    }
}

/// The scheme, host and port.
pub fn shown(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{}{port}", url.scheme(), url.host_str().unwrap_or_default())
}

/// The value of the variable that `setting` names.
pub fn variable(setting: &str, name: &str) -> Result<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty()).ok_or_else(|| {
        // Anything else may be the secret itself.
        if name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_') {
            anyhow!("{setting}: the variable {name} is not set; set it to text in the server's environment")
        } else {
            anyhow!("{setting}: no variable has that name; give the name of one that is set, not its value")
        }
    })
}
