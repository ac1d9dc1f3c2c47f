//! A user's shell, in the server's folder, with `erelong` on its path.

use std::fs;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};

use rustix::process::{Pid, kill_process, kill_process_group};
use serde_json::{Value, json};

use crate::support::{BINARY, Server, Signal, wait_for, wait_until};

pub trait Shell {
    /// Starts `script`. Begin it with `exec` to signal the command itself.
    fn start_sh(&self, script: &str) -> Running;

    /// Runs `script` to its end.
    #[track_caller]
    fn sh(&self, script: &str) -> Ran {
        self.start_sh(script).finish()
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>);

    /// Waits until a command has written a whole line to a file, and returns the file's text.
    fn wait_for_file(&self, name: &str) -> String;

    /// A queue's messages, through the API.
    fn messages(&self, queue: &str) -> Vec<Value>;

    /// How many of a queue's messages have `status`, through the API.
    fn count(&self, queue: &str, status: &str) -> u64;

    /// Sends a message and makes it dead with `error`, through the API.
    fn bury(&self, queue: &str, error: &str);
}

impl Shell for Server {
    fn start_sh(&self, script: &str) -> Running {
        let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = self.command("sh");
        command.args(["-ec", script]).env("PATH", path).env("XDG_STATE_HOME", self.folder().join("state"));
        Running::start(command)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.folder().join(name), content).unwrap();
    }

    fn wait_for_file(&self, name: &str) -> String {
        wait_for(name, || fs::read_to_string(self.folder().join(name)).ok().filter(|text| text.ends_with('\n')))
    }

    fn messages(&self, queue: &str) -> Vec<Value> {
        let (mut messages, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = self.client().get(&format!("/v1/queues/{queue}/messages?limit=1000{cursor}")).ok();
            messages.extend_from_slice(page["messages"].as_array().unwrap());
            let Some(next) = page["next"].as_str() else { return messages };
            cursor = format!("&cursor={next}");
        }
    }

    fn count(&self, queue: &str, status: &str) -> u64 {
        let response = self.client().get(&format!("/v1/queues/{queue}"));
        if response.status == 404 { 0 } else { response.ok()["counts"][status].as_u64().unwrap() }
    }

    fn bury(&self, queue: &str, error: &str) {
        let post = |call: &str, body: Value| self.client().post(&format!("/v1/queues/{queue}/{call}"), body).ok();
        post("messages", json!({"messages": [{"payload": 0}]}));
        let token = post("lease", json!({}))["messages"][0]["token"].take();
        post("settle", json!({"dead_letter": [{"token": token, "error": error}]}));
    }
}

/// A script in a process group of its own, which is killed when this is dropped.
pub struct Running {
    child: Child,
    stdout: tempfile::NamedTempFile,
    stderr: tempfile::NamedTempFile,
}

impl Running {
    fn start(mut command: Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).process_group(0);
        Self { child: command.spawn().unwrap(), stdout, stderr }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Signals the whole group, as a terminal does.
    pub fn ctrl_c(&self) {
        kill_process_group(Pid::from_child(&self.child), Signal::INT).unwrap();
    }

    #[track_caller]
    pub fn wait_for_stderr(&self, text: &str) {
        wait_until(text, || read(&self.stderr).contains(text));
    }

    #[track_caller]
    pub fn finish(mut self) -> Ran {
        let status = wait_for("the script to end", || self.child.try_wait().unwrap());
        Ran { status, stdout: read(&self.stdout), stderr: read(&self.stderr) }
    }
}

fn read(file: &tempfile::NamedTempFile) -> String {
    let (mut file, mut text) = (file.as_file(), String::new());
    file.rewind().and_then(|()| file.read_to_string(&mut text)).unwrap();
    text
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

#[derive(Debug)]
pub struct Ran {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Standard output of a success.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.status.success(), "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// Checks that it succeeded, and that standard output has each of `parts`.
    #[track_caller]
    pub fn prints(self, parts: &[&str]) {
        has_all(&self.ok(), parts);
    }

    /// Checks that it failed with no result, and that standard error has each of `parts`.
    #[track_caller]
    pub fn fails(self, parts: &[&str]) {
        assert!(matches!(self.status.code(), Some(1 | 2)) && self.stdout.is_empty(), "{self:#?}");
        has_all(&self.stderr, parts);
    }
}

#[track_caller]
pub fn has_all(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// Checks that a terminal would only show `text`.
#[track_caller]
pub fn assert_inert(text: &str) {
    assert!(!text.contains(|next: char| next != '\n' && next.is_control() || next == '\u{202e}'), "{text:?}");
}
