//! How much memory a server takes.

use std::fs;
use std::path::PathBuf;

use crate::support::Server;

/// Follows the peak of a running server's resident memory.
pub struct Watermark {
    process: PathBuf,
    start: usize,
}

impl Watermark {
    /// Starts from what it holds now.
    pub fn on(server: &mut Server) -> Self {
        let process = PathBuf::from(format!("/proc/{}", server.pid().unwrap().as_raw_pid()));
        fs::write(process.join("clear_refs"), "5").unwrap();
        let mark = Self { process, start: 0 };
        Self { start: mark.rise_in_mebibytes(), ..mark }
    }

    pub fn rise_in_mebibytes(&self) -> usize {
        let status = fs::read_to_string(self.process.join("status")).unwrap();
        let kibibytes = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
        (kibibytes.parse::<usize>().unwrap() >> 10).saturating_sub(self.start)
    }
}
