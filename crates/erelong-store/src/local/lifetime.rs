//! The writer's thread from start to stop, through any reopening of the disk.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use erelong_core::{Code, Result};
use tokio::sync::watch;
use tokio::time::Instant;

use super::Shared;
use super::disk::{Disk, DiskError, OpenError};
use super::machine::Machine;
use super::quorum::Alone;
use super::writer::{Exit, Writer};

/// Loads the tables, and sets up a new store or checks an old one's clock.
pub(super) fn start(disk: &mut Disk, shared: &Shared) -> Result<Machine, OpenError> {
    let refused = |cause: &dyn std::fmt::Display| OpenError::Refused(cause.to_string());
    let mut machine = Machine::load(disk, shared.clock.clone()).map_err(|cause| refused(&cause))?;
    machine.initialize().map_err(|cause| refused(&cause))?;
    *shared.view.write() = Some(machine.commit(disk).map_err(|cause| refused(&cause))?);
    Ok(machine)
}

/// Runs until the store is closed or fails, then says which.
pub(super) fn live(disk: Disk, machine: Machine, shared: &Arc<Shared>, stopped: &watch::Sender<Option<Result<()>>>) {
    let outcome = to_the_end(shared, |writer| serve(disk, machine, writer, shared));
    stopped.send_replace(Some(outcome));
}

/// Runs `serve`, and however that ends, answers every job that is left.
pub(crate) fn to_the_end(shared: &Arc<Shared>, serve: impl FnOnce(&mut Writer) -> Result<(), DiskError>) -> Result<()> {
    // By default Linux lets a timer fire 50 µs late, to save wake-ups.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_current_timer_slack(std::num::NonZero::new(1000));
    let mut writer = Writer::new(Arc::clone(shared));
    let served = panic::catch_unwind(AssertUnwindSafe(|| serve(&mut writer)));
    let outcome = served.unwrap_or_else(|_| Err(DiskError::Fatal("an invariant was broken".into())));
    shared.inbox.close();
    shared.withdraw();
    if let Err(cause) = &outcome {
        tracing::error!(%cause, "the store has stopped");
        writer.give_up_round(cause);
    }
    _ = writer.stand_by(Instant::now());
    outcome.map_err(|cause| Code::Unavailable.because(format!("the store has stopped: {cause}")))
}

fn serve(mut disk: Disk, mut machine: Machine, writer: &mut Writer, shared: &Shared) -> Result<(), DiskError> {
    loop {
        let exit = writer.run(&mut disk, machine, &mut Alone);
        shared.withdraw();
        match exit {
            Ok(Exit::Closed | Exit::Deposed) => return disk.close(),
            Ok(Exit::Reopen) => {}
            Err(full @ DiskError::Full) => writer.give_up_round(&full),
            // After a failed sync the kernel may have dropped the unwritten pages, so nothing is tried again.
            Err(fatal) => return Err(fatal),
        }
        let fatal = |cause: OpenError| DiskError::Fatal(cause.to_string());
        disk = disk.reopen().map_err(fatal)?;
        machine = start(&mut disk, shared).map_err(fatal)?;
        writer.retry_waiters();
    }
}
