//! The power is cut, and every byte that was not synced is gone. These need root, so `scripts/test` leaves them out.

mod disk;

mod cluster;
mod one_node;
mod postgres;

use crate::support::Launch;

/// A launch whose every `fdatasync` reports success and does nothing.
fn with_false_syncs(launch: Launch) -> Launch {
    let calls = ["-e", "trace=fdatasync", "-e", "inject=fdatasync:retval=0"];
    launch.wrapper(["strace", "-f", "--seccomp-bpf", "-o", "trace"].iter().chain(&calls))
}

/// How often to try for a loss, since the kernel may happen to write the bytes out unasked.
const TRIES: usize = 3;
