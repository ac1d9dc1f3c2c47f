//! What a broker needs for TLS.

use std::path::PathBuf;

use crate::Site;

/// A broker's side of TLS in which clients show a certificate too. Each part is in PEM.
#[derive(Clone)]
pub struct BrokerTls {
    /// Its certificate, and that one's key.
    pub identity: (String, String),
    /// The certificate that must have signed a client's.
    pub clients_ca: String,
}

impl BrokerTls {
    /// The paths of its certificate, its key and the clients' authority.
    pub(crate) fn write(&self, site: &Site) -> [PathBuf; 3] {
        let Self { identity: (certificate, key), clients_ca } = self;
        [("certificate.pem", certificate), ("key.pem", key), ("clients.pem", clients_ca)]
            .map(|(name, pem)| site.write(name, pem))
    }
}
