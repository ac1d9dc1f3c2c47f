//! TLS between nodes.

use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};

use super::network::Relay;
use super::*;

/// A new certificate for loopback, which is also the only one trusted.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but is light to build")]
fn tls() -> LinkTls {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (provider, mut roots) = (Arc::new(ring::default_provider()), RootCertStore::empty());
    roots.add(made.cert.der().clone()).unwrap();
    let server = ServerConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions().unwrap();
    let server = server.with_no_client_auth().with_single_cert(vec![made.cert.der().clone()], made.signing_key.into());
    let client = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let client = client.with_root_certificates(roots).with_no_client_auth();
    LinkTls { acceptor: Arc::new(server.unwrap()).into(), connector: Arc::new(client).into() }
}

async fn node(id: u64, tls: Option<LinkTls>) -> Node {
    Node::with(id, |options| options.tls = tls).await
}

#[tokio::test]
async fn with_tls_a_body_cannot_be_read_on_the_way() {
    for tls in [None, Some(tls())] {
        let (one, two) = (node(1, tls.clone()).await, node(2, tls.clone()).await);
        let (relay, body) = (Relay::to(&two).await, "private ".repeat(50_000));

        assert!(relay.call(&one, Purpose::Append, body.clone()).await.unwrap() == body);

        assert_eq!(String::from_utf8_lossy(&relay.record.lock()).contains("private"), tls.is_none());
    }
}

#[tokio::test]
async fn tls_on_one_side_or_with_an_untrusted_certificate_is_refused() {
    let (plain, secure, stranger) = (node(1, None).await, node(2, Some(tls())).await, node(3, Some(tls())).await);

    assert_eq!(plain.ask(&secure, "").await, Err(Refusal::TlsOnOneSide.into()));
    assert_eq!(secure.ask(&plain, "").await, Err(Refusal::TlsOnOneSide.into()));
    let untrusted = secure.ask(&stranger, "").await;
    assert!(matches!(untrusted, Err(LinkError::Refused(Refusal::Tls(_)))), "{untrusted:?}");
}
