//! TLS from a certificate file and a key file.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Deserialize;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// The `[tls]` table of the config file.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [tls] table with `certificate` and `key`")]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

pub fn acceptor(Tls { certificate, key }: &Tls) -> Result<TlsAcceptor> {
    let chain = CertificateDer::pem_file_iter(certificate)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .and_then(|chain| if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) })
        .with_context(|| {
            format!("tls.certificate: give a PEM file of certificates; cannot read one from {certificate:?}")
        })?;
    // The parser's other errors quote the file, which is secret.
    let private_key = PrivateKeyDer::from_pem_file(key)
        .map_err(|cause| if matches!(cause, pem::Error::Io(_)) { cause } else { pem::Error::NoItemsFound })
        .with_context(|| {
            format!("tls.key: give a PEM file with an unencrypted private key; cannot read one from {key:?}")
        })?;
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is light to build")]
    let mut config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, private_key)
        .with_context(|| {
            format!("tls.key: give the key of the first certificate in {certificate:?}; {key:?} does not fit")
        })?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(TlsAcceptor::from(Arc::new(config)))
}
