//! Cleaning up after a test process, however it ends.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal};

/// Each line names the process group to end, or none. The input ends when the test process does.
const SCRIPT: &str = r#"
while read -r line; do group=$line; done
if [ -n "$group" ]; then
    kill "-$2" "-$group"
    kill -CONT "-$group"
    for _ in $(seq 50); do kill -0 "-$group" || break; sleep 0.1; done
    kill -KILL "-$group"
fi
rm -rf "$1"
"#;

/// A shell that waits for this process to end, then ends a server and removes its folder. Destructors would not
/// do: they run neither for a static nor after `kill -9`.
pub(crate) struct Undertaker(Child);

impl Undertaker {
    pub fn hire(folder: &Path, signal: Signal) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", SCRIPT, "sh"]).arg(folder).arg(signal.as_raw().to_string());
        // In a group of its own, it survives the Ctrl-C that ends the tests.
        shell.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Self(shell.spawn().unwrap())
    }

    pub fn watch(&mut self, group: Option<Pid>) {
        let line = group.map_or(String::new(), |group| group.as_raw_pid().to_string());
        writeln!(self.0.stdin.as_ref().unwrap(), "{line}").unwrap();
    }
}

impl Drop for Undertaker {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.0.wait();
    }
}
