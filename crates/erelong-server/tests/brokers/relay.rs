//! A TCP relay on loopback that can lose what a client sends, and cut its connections.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use parking_lot::Mutex;

/// It takes every connection, and closes it at once if nothing listens behind it.
pub struct Relay {
    pub port: u16,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    is_deaf: AtomicBool,
    is_closed: AtomicBool,
    sockets: Mutex<Vec<TcpStream>>,
}

impl Relay {
    pub fn to(port: u16) -> Self {
        let (listener, shared) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Shared>::default());
        let relay = Self { port: listener.local_addr().unwrap().port(), shared: shared.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten().filter(|_| !shared.is_closed.load(Ordering::SeqCst)) {
                let _ = TcpStream::connect(("127.0.0.1", port)).and_then(|server| shared.join(client, server));
            }
        });
        relay
    }

    /// Drops all that clients send, until the next [`cut`](Self::cut).
    pub fn deafen(&self) {
        self.shared.is_deaf.store(true, Ordering::SeqCst);
    }

    pub fn cut(&self) {
        self.shared.sockets.lock().drain(..).for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
        self.shared.is_deaf.store(false, Ordering::SeqCst);
    }

    /// Whether to close each connection at once, as if nothing listened behind it.
    pub fn set_closed(&self, is_closed: bool) {
        self.shared.is_closed.store(is_closed, Ordering::SeqCst);
    }
}

impl Shared {
    fn join(self: &Arc<Self>, client: TcpStream, server: TcpStream) -> io::Result<()> {
        for (from, to, is_upstream) in [(&client, &server, true), (&server, &client, false)] {
            let (mut from, mut to, shared) = (from.try_clone()?, to.try_clone()?, self.clone());
            to.set_nodelay(true)?;
            thread::spawn(move || {
                let mut buffer = [0; 16 << 10];
                while let Ok(length @ 1..) = from.read(&mut buffer) {
                    if !(is_upstream && shared.is_deaf.load(Ordering::SeqCst)) {
                        let _ = to.write_all(&buffer[..length]);
                    }
                }
                let _ = to.shutdown(Shutdown::Both);
            });
        }
        self.sockets.lock().extend([client, server]);
        Ok(())
    }
}
