//! The engine on a real store, with the manual clock unless a test says otherwise.

mod faults;
mod faulty;
mod journals;
mod lifecycle;
mod processes;
mod shards;
mod site;
mod sweeps;

use std::io;
use std::sync::Once;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

/// How long anything that should happen may take on a heavily loaded machine.
const PATIENCE: Duration = Duration::from_secs(90);

async fn eventually(mut condition: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !condition().await {
            sleep(Duration::from_millis(5)).await;
        }
    };
    timeout(PATIENCE, waiting).await.expect("it happens in time");
}

static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct Log;

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Each engine has its own thread, so all tests share one log.
fn capture_log() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| tracing_subscriber::fmt().with_ansi(false).with_writer(|| Log).init());
}

fn was_logged(words: &[&str]) -> bool {
    String::from_utf8_lossy(&LOG.lock()).lines().any(|line| words.iter().all(|word| line.contains(word)))
}
