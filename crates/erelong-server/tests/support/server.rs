//! An `erelong serve` process in a temporary folder.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::{Client, wait_for, wait_until};

pub const BINARY: &str = env!("CARGO_BIN_EXE_erelong");

/// How to start a server. Unless told otherwise it takes a free port and makes its own key.
#[derive(Clone, Default)]
pub struct Launch {
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    wrapper: Vec<OsString>,
    files: Vec<(PathBuf, Vec<u8>)>,
    data: Option<PathBuf>,
    listen: Option<String>,
}

impl Launch {
    /// Adds flags after `serve`.
    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    /// Runs the server under a command such as `strace`, which gets the server's command line after these words.
    pub fn wrapper(mut self, words: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.wrapper = words.into_iter().map(|word| word.as_ref().into()).collect();
        self
    }

    /// Writes a file in the server's working folder before each start.
    pub fn file(mut self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.files.push((name.into(), content.as_ref().into()));
        self
    }

    /// Gives the server this config file.
    pub fn config(self, toml: impl AsRef<[u8]>) -> Self {
        self.file("erelong.toml", toml).args(["--config", "erelong.toml"])
    }

    pub fn manual_clock(self) -> Self {
        self.args(["--clock", "manual"])
    }

    /// Uses this data directory, in place of `erelong-data` in the working folder.
    pub fn data(self, data: impl Into<PathBuf>) -> Self {
        Self { data: Some(data.into()), ..self }
    }

    pub fn listen(self, address: impl ToString) -> Self {
        Self { listen: Some(address.to_string()), ..self }
    }

    /// Starts the server, and does not wait for it.
    pub fn spawn(self) -> Server {
        let folder = TempDir::new().unwrap();
        Server { child: self.spawn_in(folder.path(), None), launch: self, address: None, folder }
    }

    /// Starts the server, and waits until it is ready.
    #[track_caller]
    pub fn start(self) -> Server {
        let mut server = self.spawn();
        assert!(server.wait_ready(), "the server did not start:\n{}", server.stderr());
        server
    }

    /// Starts a server that must refuse to run, and returns its standard error.
    #[track_caller]
    pub fn refused(self) -> String {
        let mut server = self.spawn();
        assert!(!server.wait_ready(), "the server started");
        assert!(!server.wait().success());
        server.stderr()
    }

    fn spawn_in(&self, folder: &Path, address: Option<SocketAddr>) -> Child {
        for (name, content) in &self.files {
            fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
            fs::write(folder.join(name), content).unwrap();
        }
        let _ = fs::remove_file(folder.join("pid"));
        let listen = address.map(|address| address.to_string()).or(self.listen.clone());

        let mut words = self.wrapper.clone();
        if !words.is_empty() {
            // The shell becomes the server, so its id is the one to signal.
            words.extend(["sh", "-c", r#"echo $$ >pid; exec "$@""#, "sh"].map(OsString::from));
        }
        words.extend([BINARY, "serve", "--listen", listen.as_deref().unwrap_or("127.0.0.1:0")].map(OsString::from));
        words.extend(self.data.iter().flat_map(|data| ["--data".into(), data.into()]));
        command_in(folder, &words[0])
            .args(&words[1..])
            .args(&self.args)
            .envs(self.env.clone())
            .stdout(File::create(folder.join("stdout")).unwrap())
            .stderr(File::create(folder.join("stderr")).unwrap())
            .spawn()
            .unwrap_or_else(|cause| panic!("cannot run {:?}: {cause}", words[0]))
    }
}

/// A command that the `ERELONG_*` and `OTEL_*` variables of whoever runs the tests do not reach.
fn command_in(folder: &Path, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    let is_setting = |name: &OsStr| ["ERELONG_", "OTEL_"].iter().any(|it| name.to_string_lossy().starts_with(it));
    for (name, _) in std::env::vars_os().filter(|(name, _)| is_setting(name)) {
        command.env_remove(name);
    }
    command.current_dir(folder).stdin(Stdio::null());
    command
}

/// A server, which is killed when this is dropped.
pub struct Server {
    /// How the next [`respawn`](Self::respawn) or [`restart`](Self::restart) starts it.
    pub launch: Launch,
    child: Child,
    address: Option<SocketAddr>,
    folder: TempDir,
}

impl Server {
    pub fn launch() -> Launch {
        Launch::default()
    }

    /// A ready server with default settings.
    #[track_caller]
    pub fn start() -> Self {
        Self::launch().start()
    }

    /// A ready server on the manual clock.
    #[track_caller]
    pub fn manual() -> Self {
        Self::launch().manual_clock().start()
    }

    /// Waits until it is ready, or returns false if it exits first.
    pub fn wait_ready(&mut self) -> bool {
        wait_for("the server to start or exit", || {
            if let Some((first_line, _)) = self.stdout().split_once('\n') {
                self.address = Some(first_line.rsplit("://").next().unwrap().parse().unwrap());
                return Some(true);
            }
            self.exited().map(|_| false)
        })
    }

    /// Kills it if it runs, and starts it on the same directory and port without waiting.
    pub fn respawn(&mut self) {
        self.kill();
        self.child = self.launch.spawn_in(self.folder.path(), self.address);
    }

    /// The same, and waits until it is ready. Returns false if it exits first.
    pub fn try_restart(&mut self) -> bool {
        // Another test may have the port for a moment.
        wait_for("the port to be free", || {
            self.respawn();
            let is_ready = self.wait_ready();
            (is_ready || !self.stderr().contains("cannot listen on")).then_some(is_ready)
        })
    }

    /// Kills it if it runs, starts it on the same directory and port, and waits until it is ready.
    #[track_caller]
    pub fn restart(&mut self) {
        assert!(self.try_restart(), "the server did not start again:\n{}", self.stderr());
    }

    /// The server's own process, also under a wrapper, while it runs.
    pub fn pid(&mut self) -> Option<Pid> {
        wait_for("the server's process id", || match self.exited() {
            Some(_) => Some(None),
            None if self.launch.wrapper.is_empty() && !self.folder().join("pid").exists() => {
                Some(Some(Pid::from_child(&self.child)))
            }
            None => self.read("pid").strip_suffix('\n').map(|id| Pid::from_raw(id.parse().unwrap())),
        })
    }

    /// Sends a signal, unless it has exited.
    pub fn signal(&mut self, signal: Signal) {
        if let Some(pid) = self.pid() {
            let _ = kill_process(pid, signal);
        }
    }

    /// `kill -9`, and waits until it is gone.
    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.wait();
    }

    /// Asks it to stop, and waits until it has.
    pub fn stop(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.wait()
    }

    pub fn exited(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    /// Waits until it exits.
    pub fn wait(&mut self) -> ExitStatus {
        wait_for("the server to exit", || self.exited())
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        wait_until(text, || self.stderr().contains(text));
    }

    /// What the latest run has printed.
    pub fn stdout(&self) -> String {
        self.read("stdout")
    }

    /// What the latest run has logged.
    pub fn stderr(&self) -> String {
        self.read("stderr")
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder().join(name)).unwrap_or_default()).into_owned()
    }

    /// Its working folder.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Its data directory.
    pub fn data(&self) -> PathBuf {
        self.folder().join(self.launch.data.as_deref().unwrap_or(Path::new("erelong-data")))
    }

    pub fn address(&self) -> SocketAddr {
        self.address.expect("the server has been ready")
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address())
    }

    /// The admin key: the one it was given, or else the one it made.
    pub fn key(&self) -> String {
        match self.launch.env.iter().rfind(|(name, _)| name == "ERELONG_ADMIN_KEY") {
            Some((_, key)) => key.to_str().unwrap().into(),
            None => fs::read_to_string(self.data().join("admin.key")).unwrap().trim().into(),
        }
    }

    /// A client with the admin key.
    pub fn client(&self) -> Client {
        Client::new(self.address()).with_key(&self.key())
    }

    /// `program`, to run in the working folder with `ERELONG_URL` and `ERELONG_KEY` set for this server.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = command_in(self.folder(), program);
        command.env("ERELONG_URL", self.url()).env("ERELONG_KEY", self.key());
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the server's log:\n{}", self.stderr());
        }
        if self.folder().join("pid").exists() {
            self.signal(Signal::KILL);
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
