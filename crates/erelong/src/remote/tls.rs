//! Which servers to trust.

use std::path::Path;
use std::sync::Arc;

use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use crate::{Error, Result};

/// Trusts the certificates in `ca_file`, or else the system's.
pub(super) fn connector(ca_file: Option<&Path>) -> Result<TlsConnector> {
    let found = match ca_file {
        Some(file) => rustls_native_certs::load_certs_from_paths(Some(file), None),
        None => rustls_native_certs::load_native_certs(),
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    if roots.is_empty() {
        let place = ca_file.map_or("the system's store".into(), |file| format!("{file:?}"));
        let cause = found.errors.first().map(|cause| format!(" ({cause})")).unwrap_or_default();
        let detail = format!("no certificate to trust was found in {place}{cause}; give a PEM file of the server's CA");
        return Err(Error::invalid(detail));
    }
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is light to build")]
    let config = ClientConfig::builder_with_provider(Arc::new(ring::default_provider()))
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions")
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config).into())
}
