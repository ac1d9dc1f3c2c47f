//! The writer's thread from start to stop, through any reopening of the disk.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use erelong_core::{Caller, Code, Command, Request, Result};
use tokio::sync::watch;

use super::Shared;
use super::disk::{Disk, DiskError, OpenError};
use super::machine::Machine;
use super::writer::{Exit, Writer};

/// Loads the tables, and sets up a new store or checks an old one's clock.
pub(super) fn start(disk: &mut Disk, shared: &Shared) -> Result<Machine, OpenError> {
    let refused = |cause: &dyn std::fmt::Display| OpenError::Refused(cause.to_string());
    let mut machine = Machine::load(disk, shared.clock.clone()).map_err(|cause| refused(&cause))?;
    let initialize = Request::new(Caller::Owner, Command::Initialize(shared.clock.kind()), None);
    let applied = machine.apply(&initialize.map_err(|cause| refused(&cause))?, None, true);
    applied.map_err(|cause| refused(&cause))?.map_err(|cause| refused(&cause))?;
    *shared.view.write() = Some(machine.commit(disk).map_err(|cause| refused(&cause))?);
    Ok(machine)
}

/// Runs until the store is closed or fails, then says which.
pub(super) fn live(disk: Disk, machine: Machine, shared: &Arc<Shared>, stopped: &watch::Sender<Option<Result<()>>>) {
    // By default Linux lets a timer fire 50 µs late, to save wake-ups.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_current_timer_slack(std::num::NonZero::new(1000));
    let mut writer = Writer::new(Arc::clone(shared));
    let served = panic::catch_unwind(AssertUnwindSafe(|| serve(disk, machine, &mut writer, shared)));
    let outcome = served.unwrap_or_else(|_| Err(DiskError::Fatal("an invariant was broken".into())));
    shared.inbox.close();
    *shared.view.write() = None;
    if let Err(cause) = &outcome {
        tracing::error!(%cause, "the store has stopped");
        writer.give_up_round(cause);
    }
    writer.turn_away();
    stopped.send_replace(Some(
        outcome.map_err(|cause| Code::Unavailable.because(format!("the store has stopped: {cause}"))),
    ));
}

fn serve(mut disk: Disk, mut machine: Machine, writer: &mut Writer, shared: &Shared) -> Result<(), DiskError> {
    loop {
        let exit = writer.run(&mut disk, machine);
        *shared.view.write() = None;
        match exit {
            Ok(Exit::Closed) => return disk.close(),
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
