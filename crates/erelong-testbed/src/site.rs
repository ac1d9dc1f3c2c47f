//! The folder, ports and user that a server gets.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// The user and group `nobody`, since some servers refuse to run as root.
const NOBODY: u32 = 65534;

/// Where a server runs.
pub struct Site {
    folder: TempDir,
    ports: Vec<u16>,
    user: Option<u32>,
}

impl Site {
    pub(crate) fn new(name: &str, ports: usize) -> Self {
        let folder = TempDir::with_prefix(format!("erelong-{name}-")).unwrap();
        let user = rustix::process::geteuid().is_root().then_some(NOBODY);
        chown(folder.path(), user, user).unwrap();
        let mut site = Self { folder, ports: vec![0; ports], user };
        site.choose_ports();
        site
    }

    pub(crate) fn choose_ports(&mut self) {
        let listeners: Vec<_> = self.ports.iter().map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
        self.ports = listeners.iter().map(|listener| listener.local_addr().unwrap().port()).collect();
    }

    /// Its folder, which belongs to the server's user.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Its ports on 127.0.0.1. They stay the same once it has started.
    pub fn ports(&self) -> &[u16] {
        &self.ports
    }

    /// The first of its ports.
    pub fn port(&self) -> u16 {
        self.ports[0]
    }

    /// Writes a file in the folder that only the server's user may read, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder().join(name);
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        chown(&path, self.user, self.user).unwrap();
        path
    }

    /// `program`, to run as the server's user, with the folder as its home and none of the tester's variables.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin").env("LANG", "C.UTF-8");
        command.env("HOME", self.folder()).current_dir(self.folder()).stdin(Stdio::null());
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }
}

/// Runs a command that must succeed, and returns what it printed.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|cause| panic!("cannot run {command:?}: {cause}; run scripts/test"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().into()
}
