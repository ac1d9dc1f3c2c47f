//! A webhook's receiver on loopback, which answers as each request's body tells it to.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use http::{HeaderMap, HeaderName};
use parking_lot::Mutex;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::support::wait_for;

#[derive(Clone, Debug)]
pub struct Request {
    pub line: String,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// The body `{"answer": HEAD}` gets that status line and those headers; `"silence"`, `"flood"`, `"drip"` and
/// `"hang up"` get what they say; any other gets a 204.
pub struct Receiver {
    pub port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Receiver {
    pub fn start() -> Self {
        Self::on(TcpListener::bind("127.0.0.1:0").unwrap(), None)
    }

    /// With a certificate and its key, it speaks TLS.
    pub fn on(listener: TcpListener, tls: Option<&(String, String)>) -> Self {
        let tls = tls.map(|(certificate, key)| {
            let chain = vec![CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()];
            let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap();
            #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is light to build")]
            let builder = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()));
            Arc::new(
                builder
                    .with_safe_default_protocol_versions()
                    .unwrap()
                    .with_no_client_auth()
                    .with_single_cert(chain, key)
                    .unwrap(),
            )
        });
        let receiver = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = receiver.requests.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (requests, tls) = (requests.clone(), tls.clone());
                thread::spawn(move || match tls {
                    Some(tls) => serve(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream), &requests),
                    None => serve(stream, &requests),
                });
            }
        });
        receiver
    }

    /// Waits until it has had `count` requests, and checks that it has had no more.
    #[track_caller]
    pub fn requests(&self, count: usize) -> Vec<Request> {
        let requests = wait_for("requests", || Some(self.requests.lock().clone()).filter(|all| all.len() >= count));
        assert_eq!(requests.len(), count, "{requests:?}");
        requests
    }
}

fn serve(stream: impl Read + Write, requests: &Mutex<Vec<Request>>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let mut lines = stream.by_ref().lines();
        let Some(line) = lines.next().transpose()? else { return Ok(()) };
        let mut headers = HeaderMap::new();
        while let Some((name, value)) = lines.next().transpose()?.unwrap_or_default().split_once(": ") {
            headers.append(HeaderName::try_from(name).unwrap(), value.parse().unwrap());
        }
        let mut body = vec![0; headers.get("content-length").map_or(0, |it| it.to_str().unwrap().parse().unwrap())];
        stream.read_exact(&mut body)?;
        let order: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        requests.lock().push(Request { line, headers, body });

        let out = stream.get_mut();
        match order.as_str() {
            Some("hang up") => return Ok(()),
            Some("silence") => return out.read(&mut [0]).map(drop),
            Some(endless @ ("flood" | "drip")) => {
                out.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
                loop {
                    out.write_all(if endless == "flood" { &[b'x'; 1 << 16] } else { b"x" })?;
                    thread::sleep(Duration::from_millis(if endless == "flood" { 0 } else { 50 }));
                }
            }
            _ => {
                let head = order["answer"].as_str().unwrap_or("204 No Content");
                out.write_all(format!("HTTP/1.1 {head}\r\nContent-Length: 0\r\n\r\n").as_bytes())?;
            }
        }
    }
}
