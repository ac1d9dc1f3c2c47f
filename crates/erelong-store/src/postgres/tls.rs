//! TLS to the database, with the meanings that libpq gives to `sslmode`.

use std::path::PathBuf;
use std::sync::Arc;

use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use tokio_rustls::rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

/// What the server's certificate must prove.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Check {
    Nothing,
    Issuer,
    IssuerAndHost,
}

/// The PEM files that a URL names.
#[derive(Default)]
pub(super) struct Tls {
    /// Without it, the system's certificates are trusted.
    pub roots: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl Tls {
    pub fn connector(self, check: Check) -> Result<MakeRustlsConnect, String> {
        let mut roots = RootCertStore::empty();
        if check != Check::Nothing {
            let found = match &self.roots {
                Some(file) => rustls_native_certs::load_certs_from_paths(Some(file), None),
                None => rustls_native_certs::load_native_certs(),
            };
            roots.add_parsable_certificates(found.certs);
            if roots.is_empty() {
                return Err(
                    "sslrootcert: no certificate to trust was found; give a PEM file of the database's CA".into()
                );
            }
        }
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is light to build")]
        let provider = Arc::new(ring::default_provider());
        let verifier = Verifier { check, roots, algorithms: provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.expect("ring supports the default versions").dangerous();
        let builder = builder.with_custom_certificate_verifier(Arc::new(verifier));
        let config = match (self.certificate, self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect);
                let chain = chain.map_err(|cause| format!("sslcert: {cause}; give a PEM file"))?;
                let key = PrivateKeyDer::from_pem_file(key).map_err(|cause| match cause {
                    pem::Error::Io(cause) => format!("sslkey: {cause}; give a PEM file"),
                    // The parser's other errors quote the file, which is secret.
                    _ => "sslkey: no key can be read from it; give a PEM file with an unencrypted private key".into(),
                })?;
                let config = builder.with_client_auth_cert(chain, key);
                config.map_err(|cause| format!("sslkey: {cause}; give the key of `sslcert`"))?
            }
            _ => return Err("sslcert and sslkey go together; give both or neither".into()),
        };
        Ok(MakeRustlsConnect::new(config))
    }
}

#[derive(Debug)]
struct Verifier {
    check: Check,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.check != Check::Nothing {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, self.algorithms.all)?;
            if self.check == Check::IssuerAndHost {
                verify_server_name(&parsed, host)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_has_lost_its_line_breaks_is_not_quoted() {
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let [certificate, key] = ["client.pem", "client.key"].map(|name| folder.path().join(name));
        std::fs::write(&certificate, made.cert.pem()).unwrap();
        std::fs::write(&key, made.signing_key.serialize_pem().replace('\n', " ")).unwrap();

        let refusal =
            Tls { roots: None, certificate: Some(certificate), key: Some(key) }.connector(Check::Nothing).err();

        let expected = "sslkey: no key can be read from it; give a PEM file with an unencrypted private key";
        assert_eq!(refusal.as_deref(), Some(expected));
    }
}
