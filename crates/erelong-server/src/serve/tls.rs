//! TLS from a certificate file and a key file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tokio_rustls::rustls::client::WantsClientCert;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ClientConfig, ConfigBuilder, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

/// The `[tls]` table of the config file.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [tls] table with `certificate` and `key`")]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

/// `table` is where the config file names these files.
pub fn acceptor(table: &str, certificate: &Path, key: &Path) -> Result<TlsAcceptor> {
    let chain = certificates(&format!("{table}.certificate"), certificate)?;
    let private_key = private_key(table, key)?;
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is light to build")]
    let mut config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, private_key)
        .with_context(|| {
            format!("{table}.key: give the key of the first certificate in {certificate:?}; {key:?} does not fit")
        })?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(TlsAcceptor::from(Arc::new(config)))
}

/// Trusts only the certificates in `ca`.
pub fn connector(setting: &str, ca: &Path) -> Result<TlsConnector> {
    Ok(Arc::new(trusting(roots_in(setting, ca)?)?.with_no_client_auth()).into())
}

/// Trusts only the certificates in `ca`, or else the system's. `identity` is a certificate to present, and its key.
pub fn client(table: &str, ca: Option<&Path>, identity: Option<(&Path, &Path)>) -> Result<ClientConfig> {
    let builder = trusting(ca.map_or_else(system_roots, |ca| roots_in(&format!("{table}.ca"), ca))?)?;
    let Some((certificate, key)) = identity else { return Ok(builder.with_no_client_auth()) };
    builder
        .with_client_auth_cert(certificates(&format!("{table}.certificate"), certificate)?, private_key(table, key)?)
        .with_context(|| format!("{table}.key: give the key of the first certificate in {certificate:?}"))
}

/// For a client that must have settings for TLS, and will never use them.
pub fn client_that_trusts_nobody() -> Result<ClientConfig> {
    Ok(trusting(RootCertStore::empty())?.with_no_client_auth())
}

fn trusting(roots: RootCertStore) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>> {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is light to build")]
    let builder = ClientConfig::builder_with_provider(Arc::new(ring::default_provider()));
    Ok(builder.with_safe_default_protocol_versions()?.with_root_certificates(roots))
}

fn roots_in(setting: &str, ca: &Path) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(setting, ca)? {
        roots.add(certificate).with_context(|| format!("{setting}: a certificate in {ca:?} cannot be used"))?;
    }
    Ok(roots)
}

fn system_roots() -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    ensure!(!roots.is_empty(), "this system has no certificates to trust; install them, or give `tls.ca`");
    Ok(roots)
}

fn private_key(table: &str, key: &Path) -> Result<PrivateKeyDer<'static>> {
    // The parser's other errors quote the file, which is secret.
    PrivateKeyDer::from_pem_file(key)
        .map_err(|cause| if matches!(cause, pem::Error::Io(_)) { cause } else { pem::Error::NoItemsFound })
        .with_context(|| {
            format!("{table}.key: give a PEM file with an unencrypted private key; cannot read one from {key:?}")
        })
}

fn certificates(setting: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .and_then(|chain| if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) })
        .with_context(|| format!("{setting}: give a PEM file of certificates; cannot read one from {file:?}"))
}
