//! TLS, checked with curl.

use std::io::Write;
use std::process::Output;

use crate::steps::*;
use crate::support::{Launch, Server};

const CONFIG: &str = "[tls]\ncertificate = 'cert.pem'\nkey = 'key.pem'\n";

/// A new certificate for localhost, and its key.
pub fn certificate() -> (String, String) {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    (made.cert.pem(), made.signing_key.serialize_pem())
}

fn launch((certificate, key): (String, String), more_config: &str) -> Launch {
    Server::launch().file("cert.pem", certificate).file("key.pem", key).config(format!("{CONFIG}{more_config}"))
}

fn curl(server: &Server, path: &str, flags: &[&str]) -> Output {
    let port = server.address().port();
    let mut curl = server.command("curl");
    curl.args(["-sS", "--noproxy", "*", "--cacert", "cert.pem", "--resolve", &format!("localhost:{port}:127.0.0.1")]);
    curl.args(["--oauth2-bearer", &server.key(), &format!("https://localhost:{port}{path}")]);
    curl.args(flags).output().expect("curl is installed")
}

#[test]
fn a_large_message_makes_the_round_trip_over_tls_and_plain_text_is_refused() {
    let mut server = launch(certificate(), "").file("body.json", one(sized(MIB))).start();
    assert!(server.stdout().contains(&format!("https://localhost:{}", server.address().port())));

    let sent = curl(&server, MESSAGES, &["--fail", "-d", "@body.json"]);
    assert!(sent.status.success(), "{sent:?}");
    let leased = curl(&server, LEASE, &["--tls-max", "1.2", "-d", "{}"]);
    let leased: serde_json::Value = serde_json::from_slice(&leased.stdout).unwrap();
    assert_eq!(text(&leased["messages"][0]["payload"]).len(), MIB - 2);

    let mut plain = server.client().connect().unwrap();
    plain.send("GET", "/health/live", "").unwrap();
    assert!(!plain.read_until_closed().starts_with(b"HTTP"));
    assert!(server.stop().success());
}

#[test]
fn a_handshake_that_stalls_is_dropped() {
    let server = launch(certificate(), "[limits]\nclient_timeout = '200ms'\nidle_timeout = '1h'").start();
    let mut connection = server.client().connect().unwrap();
    connection.socket().write_all(&[0x16, 3, 1]).unwrap();
    assert_eq!(connection.read_until_closed(), b"");
}

#[test]
fn unusable_files_are_named_at_the_start() {
    let ((first, first_key), (_, second_key)) = (certificate(), certificate());
    for (launch, setting, file) in [
        (Server::launch().config(CONFIG), "tls.certificate", "cert.pem"),
        (launch((first_key.clone(), first_key), ""), "tls.certificate", "cert.pem"),
        (launch((first.clone(), first.clone()), ""), "tls.key", "key.pem"),
        (launch((first, second_key), ""), "tls.key", "does not fit"),
    ] {
        let error = launch.refused();
        assert!(error.contains(setting) && error.contains(file), "{error}");
    }
}
