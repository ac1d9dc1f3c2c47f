use tokio::net::TcpSocket;

use crate::shell::Shell;
use crate::support::Server;

#[test]
fn the_key_comes_from_a_flag_the_environment_or_the_default_file() {
    let server = Server::start();
    server.write("saved", format!("\u{feff}{}\r\n", server.key()));
    server.sh("unset ERELONG_KEY; erelong queues").ok();
    server.sh("ERELONG_KEY=wrong erelong queues --key-file saved").ok();
    server.sh("unset ERELONG_KEY; mkdir elsewhere; cd elsewhere; ERELONG_KEY_FILE=../saved erelong queues").ok();
    server.sh(&format!("ERELONG_URL=nonsense erelong queues --url {}/", server.url())).ok();
}

#[test]
fn a_missing_or_wrong_key_says_what_to_do() {
    let server = Server::start();
    server.sh("unset ERELONG_KEY; cd erelong-data; erelong queues").fails(&["no key", "erelong serve", "ERELONG_KEY"]);
    server.sh("erelong queues --key-file missing").fails(&["cannot read the key file missing"]);
    let refused = server.sh("ERELONG_KEY=wrong-secret erelong queues");
    assert!(!refused.stderr.contains("wrong-secret"));
    refused.fails(&["does not accept the key from ERELONG_KEY", "admin.key"]);
    assert!(!server.sh("erelong queues --help").ok().contains(&server.key()));
}

#[test]
fn a_server_that_is_not_there_says_what_to_do() {
    let server = Server::start();
    // Bound and not listening, so connections are refused and no other server can take the port.
    let held = TcpSocket::new_v4().unwrap();
    held.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", held.local_addr().unwrap());
    server.sh(&format!("erelong queues --url '{url}'")).fails(&[&url, "erelong serve", "ERELONG_URL"]);
    server.sh("erelong queues --url nonsense").fails(&["http://"]);
}

#[test]
fn a_certificate_of_ones_own_is_trusted_when_named() {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let launch = Server::launch().file("cert.pem", made.cert.pem()).file("key.pem", made.signing_key.serialize_pem());
    let server = launch.config("[tls]\ncertificate = 'cert.pem'\nkey = 'key.pem'").start();
    let queues = format!("erelong queues --url https://localhost:{}", server.address().port());
    server.sh(&queues).fails(&["--ca-file"]);
    server.sh(&format!("{queues} --ca-file cert.pem")).ok();
    server.sh(&format!("ERELONG_CA_FILE=cert.pem {queues}")).ok();
}
