//! Pooling, closing and TLS.

use std::time::Duration;

use erelong::{Code, Erelong, RemoteOptions};
use futures_util::future::try_join_all;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

use crate::proxy::Action;
use crate::support::Server;
use crate::{Site, eventually, jobs_of, patient, soon};

const MINUTE: Duration = Duration::from_mins(1);

#[tokio::test]
async fn calls_reuse_a_bounded_number_of_connections() {
    let site = Site::with(RemoteOptions { requests_max: 4, ..patient() }, |_| Action::Forward).await;
    soon(try_join_all((0..500).map(|_| site.erelong.now()))).await.unwrap();
    assert_eq!(site.proxy.connections(), (4, 0));
}

#[tokio::test]
async fn a_waiting_lease_outlasts_the_request_timeout_and_takes_no_turn() {
    let options = RemoteOptions { requests_max: 1, request_timeout: Duration::from_millis(200), ..patient() };
    let site = Site::with(options, |_| Action::Forward).await;
    let waiting = tokio::spawn(site.jobs.lease(1).wait(MINUTE).into_future());
    tokio::time::sleep(Duration::from_millis(600)).await;
    soon(site.jobs.send(&1)).await.unwrap();

    assert_eq!(soon(waiting).await.unwrap().unwrap().len(), 1);
    assert_eq!(site.proxy.requests().iter().filter(|request| request.first_line().contains("/lease")).count(), 1);
}

#[tokio::test]
async fn dropping_a_waiting_lease_closes_its_connection() {
    let site = Site::new().await;
    let waiting = tokio::spawn(site.jobs.lease(1).wait(MINUTE).into_future());
    eventually(async || site.proxy.requests().len() == 1).await;
    waiting.abort();
    eventually(async || site.proxy.connections() == (1, 1)).await;
}

#[tokio::test]
async fn closing_ends_waiting_leases_and_every_connection() {
    let site = Site::new().await;
    let waiting = tokio::spawn(site.jobs.lease(1).wait(MINUTE).into_future());
    eventually(async || site.proxy.requests().len() == 1).await;
    assert!(site.erelong.is_ready().await);

    site.erelong.close().await.unwrap();
    assert_eq!(soon(waiting).await.unwrap(), Ok(vec![]));
    eventually(async || site.proxy.connections() == (2, 2)).await;
    assert_eq!(site.jobs.send(&1).await.unwrap_err().code, Code::Unavailable);
}

#[tokio::test]
async fn a_connection_that_died_while_idle_costs_no_try() {
    let mut server = Server::start();
    let once = RemoteOptions { retry_deadline: Duration::ZERO, ..patient() };
    let jobs = Erelong::connect_with(server.url(), server.key(), once).unwrap().queue("jobs").unwrap();
    jobs.send(&1).await.unwrap();
    server.restart();
    assert_eq!(jobs_of(&server).info().await.unwrap().counts.pending, 1);
    jobs.send(&2).await.unwrap();
}

#[test]
fn a_handle_outlives_the_runtime_that_first_used_it() {
    let server = Server::start();
    let jobs = jobs_of(&server);
    for number in 0..3 {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(soon(jobs.send(&number))).unwrap();
    }
}

fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

#[tokio::test]
async fn https_works_only_with_a_trusted_certificate_for_that_host() {
    let (trusted, key) = (authority(), KeyPair::generate().unwrap());
    let certificate = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &trusted).unwrap();
    let server = Server::launch()
        .file("ca.pem", trusted.pem())
        .file("other-ca.pem", authority().pem())
        .file("certificate.pem", certificate.pem())
        .file("key.pem", key.serialize_pem())
        .config("[tls]\ncertificate = 'certificate.pem'\nkey = 'key.pem'")
        .start();
    let connect = |host: &str, ca_file: &str| {
        let options = RemoteOptions { ca_file: Some(server.folder().join(ca_file)), ..patient() };
        Erelong::connect_with(format!("https://{host}:{}", server.address().port()), server.key(), options)
    };

    let jobs = connect("127.0.0.1", "ca.pem").unwrap().queue::<String>("jobs").unwrap();
    let large = "x".repeat(500_000);
    soon(jobs.send(&large)).await.unwrap();
    assert!(jobs.payload(&soon(jobs.lease(1)).await.unwrap()[0]).unwrap() == large);

    for (host, ca_file) in [("127.0.0.1", "other-ca.pem"), ("localhost", "ca.pem")] {
        let error = soon(connect(host, ca_file).unwrap().now()).await.unwrap_err();
        assert!(!error.code.is_transient() && error.detail.contains("invalid peer certificate"), "{error}");
    }
    for ca_file in ["missing.pem", "key.pem"] {
        let error = connect("127.0.0.1", ca_file).unwrap_err();
        assert!(error.detail.starts_with("no certificate to trust") && error.detail.contains(ca_file), "{error}");
    }
}
