//! Runs the real binary and talks to it, with no code from the product.
//!
//! A test binary in a folder takes it in with `#[path = "../support/mod.rs"] mod support;`.

#![allow(dead_code, unused_imports, reason = "each test binary uses a part")]

mod client;
pub mod network;
pub mod nodes;
mod server;

use std::thread::sleep;
use std::time::{Duration, Instant};

use tokio::net::TcpSocket;

pub use client::{Client, Connection, Response};
pub use rustix::process::Signal;
pub use server::{BINARY, Launch, Server};

/// How long anything that should happen may take on a heavily loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Waits until `check` gives something.
#[track_caller]
pub fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        sleep(Duration::from_millis(10));
    }
}

/// Waits until `check` holds.
#[track_caller]
pub fn wait_until(what: &str, mut check: impl FnMut() -> bool) {
    wait_for(what, || check().then_some(()));
}

/// A port that only a listener which asks for it by number can take.
pub fn reserve() -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    socket
}
