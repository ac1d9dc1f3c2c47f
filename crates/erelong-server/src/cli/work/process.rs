//! Running one command to its end.

use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use erelong::limits::ERROR_BYTES_MAX;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, Command};
use tokio::time::timeout;

/// The time between asking a command to stop and killing it.
pub const GRACE: Duration = Duration::from_secs(5);
/// How long to wait for the last of its standard error, which something it started may hold open.
const LAST_WORDS: Duration = Duration::from_secs(1);
/// Leaves room for the exit status in a message's error.
const TAIL_BYTES: usize = ERROR_BYTES_MAX - 64;

pub enum Ending {
    Succeeded,
    /// `error` is the status, then the end of standard error.
    Failed {
        status: String,
        error: String,
    },
    /// It was ended because `stop` resolved.
    Stopped,
}

/// Runs `command` with `input`. An error means that it could not be run at all.
pub async fn run(mut command: Command, input: &[u8], stop: impl Future<Output = ()>) -> io::Result<Ending> {
    // In a group of its own, it does not get the terminal's Ctrl-C, and can be ended with all that it started.
    command.stdin(Stdio::piped()).stderr(Stdio::piped()).process_group(0).kill_on_drop(true);
    let mut child = command.spawn()?;
    let (mut stdin, stderr) = child.stdin.take().zip(child.stderr.take()).expect("both are piped");
    let tail = Arc::default();
    let relay = tokio::spawn(relay(stderr, Arc::clone(&tail)));
    let feed = async move {
        // A command need not read its payload.
        let _ = stdin.write_all(input).await;
        drop(stdin);
        std::future::pending().await
    };
    let status = tokio::select! {
        biased;
        status = child.wait() => status?,
        () = stop => return end(child).await.map(|()| Ending::Stopped),
        never = feed => never,
    };
    let _ = timeout(LAST_WORDS, relay).await;
    let status = match status.code() {
        Some(0) => return Ok(Ending::Succeeded),
        Some(code) => format!("exit status {code}"),
        None => status.to_string(),
    };
    let tail = String::from_utf8_lossy(&tail.lock()).into_owned();
    let error = match tail[tail.ceil_char_boundary(tail.len().saturating_sub(TAIL_BYTES))..].trim() {
        "" => status.clone(),
        tail => format!("{status}: {tail}"),
    };
    Ok(Ending::Failed { status, error })
}

/// Passes a command's standard error on, and keeps its end.
async fn relay(mut from: ChildStderr, tail: Arc<Mutex<Vec<u8>>>) {
    let (mut buffer, mut to) = (vec![0; 64 << 10], tokio::io::stderr());
    while let Ok(length @ 1..) = from.read(&mut buffer).await {
        {
            let mut tail = tail.lock();
            tail.extend_from_slice(&buffer[..length]);
            let excess = tail.len().saturating_sub(ERROR_BYTES_MAX);
            tail.drain(..excess);
        }
        let _ = to.write_all(&buffer[..length]).await;
        let _ = to.flush().await;
    }
}

/// Asks the command's group to stop, and kills what is left of it.
async fn end(mut child: Child) -> io::Result<()> {
    let Some(group) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) else { return Ok(()) };
    // Either fails only if the group is gone already.
    let _ = kill_process_group(group, Signal::TERM);
    let _ = timeout(GRACE, child.wait()).await;
    let _ = kill_process_group(group, Signal::KILL);
    child.wait().await.map(drop)
}
