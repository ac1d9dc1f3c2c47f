//! A proxy on loopback that holds back replies to sends, as a bad network would.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

use crate::support::wait_until;

pub struct Proxy {
    pub url: String,
    released: Arc<AtomicBool>,
}

impl Proxy {
    /// Answers `answered` sends, and holds the replies to later ones until it is released.
    pub fn start(server: SocketAddr, answered: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { url: format!("http://{}", listener.local_addr().unwrap()), released: Arc::default() };
        let (released, sends) = (Arc::clone(&proxy.released), Arc::new(AtomicUsize::new(0)));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(server).unwrap();
                let held = Arc::new(AtomicBool::new(false));
                let (hold, released, sends) = (Arc::clone(&held), Arc::clone(&released), Arc::clone(&sends));
                pump(&client, &server, move |bytes| {
                    hold.fetch_or(bytes.starts_with(b"POST ") && sends.fetch_add(1, SeqCst) >= answered, SeqCst);
                });
                pump(&server, &client, move |_| wait_until("release", || !held.load(SeqCst) || released.load(SeqCst)));
            }
        });
        proxy
    }

    pub fn release(&self) {
        self.released.store(true, SeqCst);
    }
}

fn pump(from: &TcpStream, to: &TcpStream, before: impl Fn(&[u8]) + Send + 'static) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            before(&buffer[..length]);
            if to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}
