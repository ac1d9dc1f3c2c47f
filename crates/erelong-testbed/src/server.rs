//! One server process, with those it starts.

use std::fs::{self, File};
use std::ops::Deref;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::Site;
use crate::undertaker::Undertaker;

/// Generous, since tests must pass on a heavily loaded machine.
const PATIENCE: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_millis(20);
/// Another process may have a port for a moment, or a killed server's last child its files.
const ATTEMPTS: u32 = 8;

/// How to run one kind of server.
pub trait Program {
    /// A word for its folder and for failures.
    const NAME: &str;
    /// What it prints once it serves.
    const READY: &str;
    /// How many ports it needs.
    const PORTS: usize = 1;
    /// The signal that ends it at once and leaves nothing outside its folder.
    const DISMISSAL: Signal = Signal::KILL;

    /// Fills the folder before the first start. The ports may still change.
    fn prepare(&self, _site: &Site) {}

    /// The command that runs it in the foreground. Begin with [`Site::command`].
    fn command(&self, site: &Site) -> Command;
}

/// A running [`Program`]. It ends, and its folder goes, when this is dropped or the test process ends.
pub struct Server<P: Program> {
    /// How the next [`restart`](Self::restart) runs it.
    pub program: P,
    child: Option<Child>,
    undertaker: Undertaker,
    site: Site,
}

impl<P: Program> Server<P> {
    /// Starts it, and waits until it serves.
    pub fn start(program: P) -> Self {
        let site = Site::new(P::NAME, P::PORTS);
        let mut server = Self { program, child: None, undertaker: Undertaker::hire(site.folder(), P::DISMISSAL), site };
        server.program.prepare(&server.site);
        server.launch(Site::choose_ports);
        server
    }

    /// Kills it if it runs, starts it on the same folder and ports, and waits until it serves.
    pub fn restart(&mut self) {
        self.kill();
        self.launch(|_| ());
    }

    /// `kill -9` of all its processes.
    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.reap();
    }

    /// Signals its first process alone, and waits until that has ended.
    pub fn stop(&mut self, signal: Signal) {
        if let Some(child) = &self.child {
            self.signal(Signal::CONT);
            let _ = kill_process(Pid::from_child(child), signal);
        }
        self.reap();
    }

    /// Signals all its processes, as with [`Signal::STOP`] and [`Signal::CONT`].
    pub fn signal(&self, signal: Signal) {
        for pid in self.child.iter().flat_map(|child| family(Pid::from_child(child))) {
            let _ = kill_process(pid, signal);
        }
    }

    /// What the latest run has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder().join("log")).unwrap_or_default()).into_owned()
    }

    fn launch(&mut self, after_failure: impl Fn(&mut Site)) {
        for attempt in 0..ATTEMPTS {
            if self.try_launch() {
                return;
            }
            after_failure(&mut self.site);
            thread::sleep(POLL * (1 << attempt));
        }
        panic!("{} did not start:\n{}", P::NAME, self.log());
    }

    fn try_launch(&mut self) -> bool {
        let log = File::create(self.folder().join("log")).unwrap();
        let mut command = self.program.command(&self.site);
        command.process_group(0).stdout(log.try_clone().unwrap()).stderr(log);
        let child = command.spawn().unwrap_or_else(|cause| panic!("cannot run {command:?}: {cause}; run scripts/test"));
        self.undertaker.watch(Some(Pid::from_child(&child)));
        self.child = Some(child);

        let started = Instant::now();
        while !self.log().contains(P::READY) {
            if self.child.as_mut().is_some_and(|child| child.try_wait().unwrap().is_some()) {
                self.reap();
                return false;
            }
            assert!(started.elapsed() < PATIENCE, "{} did not become ready:\n{}", P::NAME, self.log());
            thread::sleep(POLL);
        }
        true
    }

    fn reap(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.wait().unwrap();
            self.undertaker.watch(None);
        }
    }
}

impl<P: Program> Deref for Server<P> {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl<P: Program> Drop for Server<P> {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("the log of {}:\n{}", P::NAME, self.log());
        }
        if P::DISMISSAL == Signal::KILL { self.kill() } else { self.stop(P::DISMISSAL) }
    }
}

/// A process and its descendants. A process group would miss those that start a session of their own.
fn family(root: Pid) -> Vec<Pid> {
    let parent_of = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let status = fs::read_to_string(entry.path().join("stat")).ok()?;
        // The parent is the second field after the name, which may itself hold spaces and brackets.
        Some((pid, status.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse::<i32>().ok()?))
    };
    let all: Vec<_> = fs::read_dir("/proc").unwrap().flatten().filter_map(parent_of).collect();
    let (mut found, mut next) = (vec![root], 0);
    while let Some(parent) = found.get(next).map(|pid| pid.as_raw_pid()) {
        found.extend(all.iter().filter(|(_, of)| *of == parent).map(|(pid, _)| *pid));
        next += 1;
    }
    found
}
