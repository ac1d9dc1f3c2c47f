//! A disk whose power can be cut.
//!
//! It is an ext4 image on a loop device. What is written and not synced stays in the page cache above that device, so
//! a copy of the image holds just what a real disk would after a power cut.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::Command;

use erelong_testbed::run;
use rustix::fs::{major, minor};
use tempfile::TempDir;

use crate::support::wait_until;

/// Neither a timer nor ext4's care for renamed files may make up for a sync that was left out.
const OPTIONS: &str = "loop,commit=600,noauto_da_alloc";

pub struct Disk(TempDir);

impl Disk {
    pub fn new() -> Self {
        assert!(rustix::process::geteuid().is_root(), "a power cut needs root; run scripts/test-power-cuts");
        let disk = Self(tempfile::Builder::new().permissions(Permissions::from_mode(0o755)).tempdir().unwrap());
        File::create(disk.0.path().join("image")).unwrap().set_len(2 << 30).unwrap();
        fs::create_dir(disk.path("")).unwrap();
        disk.run("mkfs.ext4", &["-q", "-J", "size=16", "-E", "lazy_itable_init=0,lazy_journal_init=0", "image"]);
        disk.run("mount", &["-o", OPTIONS, "image", "mounted"]);
        disk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("mounted").join(name)
    }

    /// Makes all that was written so far durable.
    pub fn sync(&self) {
        rustix::fs::syncfs(File::open(self.path("")).unwrap()).unwrap();
    }

    /// Makes new names and renames durable without their files' bytes, as a sync by any other program would.
    pub fn sync_names(&self) {
        File::create(self.path(&format!("bystander-{}", fastrand::u64(..)))).unwrap().sync_all().unwrap();
    }

    /// Drops all that was not synced. Whatever used the disk must have been killed.
    pub fn cut_power(&self) {
        let device = fs::metadata(self.path("")).unwrap().dev();
        let activity =
            || fs::read_to_string(format!("/sys/dev/block/{}:{}/stat", major(device), minor(device))).unwrap();
        wait_until("a copy of one instant", || {
            let before = activity();
            self.run("cp", &["--sparse=always", "image", "copy"]);
            // The ninth number counts the requests in flight.
            before.split_whitespace().nth(8) == Some("0") && activity() == before
        });
        wait_until("the disk to be let go", || self.unmount());
        fs::rename(self.0.path().join("copy"), self.0.path().join("image")).unwrap();
        self.run("mount", &["-o", OPTIONS, "image", "mounted"]);
    }

    fn unmount(&self) -> bool {
        Command::new("umount").arg(self.path("")).output().is_ok_and(|output| output.status.success())
    }

    #[track_caller]
    fn run(&self, program: &str, words: &[&str]) {
        run(Command::new(program).args(words).current_dir(&self.0));
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.unmount();
    }
}
