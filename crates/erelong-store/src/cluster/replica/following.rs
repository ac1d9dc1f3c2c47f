//! The replica's thread. Between spells of leading, it repeats the leader's rounds.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::Duration;

use openraft::EntryPayload;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::leading::{self, Mandate};
use super::{Order, Place};
use crate::cluster::files::Files;
use crate::cluster::types::{Entry, Round, bytes_of, encode};
use crate::local::disk::{Disk, DiskError, DiskOptions, Tended};
use crate::local::machine::Machine;
use crate::local::shared::Shared;
use crate::local::writer::{Exit, TEND_EVERY, Writer};

/// No caller reads a follower's rows and the log is durable, so many rounds can share one commit.
const SAVE_WITHIN: Duration = Duration::from_millis(200);

pub(super) struct Follower {
    pub shared: Arc<Shared>,
    pub orders: Receiver<Order>,
    /// The order that ended a spell of leading, or that met a full disk.
    pub deferred: Option<Order>,
    place: Place,
    /// Applied since the last commit, and applied again if that commit fails for lack of room.
    unsaved: Vec<Entry>,
    unsaved_bytes: usize,
    files: Arc<Files>,
    options: DiskOptions,
}

/// Why the machine was put down.
enum Turn {
    Reload,
    Reopen,
    Install(PathBuf, oneshot::Sender<()>),
    Stop,
}

impl Follower {
    pub fn new(shared: Arc<Shared>, files: Arc<Files>, options: DiskOptions, orders: Receiver<Order>) -> Self {
        let (place, unsaved) = Default::default();
        Self { shared, orders, deferred: None, place, unsaved, unsaved_bytes: 0, files, options }
    }

    pub fn live(mut self, mut disk: Disk, writer: &mut Writer) -> Result<(), DiskError> {
        let mut full_at = None;
        loop {
            let turn = self.follow(&mut disk, writer);
            if !matches!(turn, Ok(Turn::Reload)) {
                self.shared.withdraw();
            }
            match turn {
                Ok(Turn::Reload) => {}
                Ok(Turn::Reopen) => disk = disk.reopen()?,
                Ok(Turn::Install(source, done)) => {
                    disk.close()?;
                    let swapped = self.files.swap_state(&source);
                    swapped.map_err(|cause| DiskError::of_write("installing a snapshot", &cause))?;
                    disk = Disk::open_existing(&self.files.state(), &self.options)?;
                    _ = done.send(());
                }
                Ok(Turn::Stop) => return disk.close(),
                // Reopening frees the ballast. If the same entry still does not fit, this node can do no more.
                Err(full @ DiskError::Full) if full_at.replace(self.place.applied) != Some(self.place.applied) => {
                    writer.give_up_round(&full);
                    disk = disk.reopen()?;
                }
                // Closing waits for readers, who would keep the files from being opened again.
                Err(full @ DiskError::Full) => return disk.close().and(Err(full)),
                Err(failure) => return Err(failure),
            }
        }
    }

    fn follow(&mut self, disk: &mut Disk, writer: &mut Writer) -> Result<Turn, DiskError> {
        let mut machine = Machine::load(disk, self.shared.clock.clone())?;
        self.place = Place::of(&machine.last_commit())?;
        let stored = self.place.applied;
        let unsaved = std::mem::take(&mut self.unsaved).into_iter().filter(|entry| Some(entry.log_id) > stored);
        self.replay(&mut machine, unsaved)?;
        self.save(disk, &mut machine)?;

        let (mut next_tend, mut save_by) = (Instant::now() + TEND_EVERY, None);
        loop {
            match self.deferred.take().map_or_else(|| self.orders.try_recv(), Ok) {
                Ok(Order::Apply(entries, done)) => {
                    self.replay(&mut machine, entries)?;
                    _ = done.send(());
                }
                Ok(Order::Save(reply)) => {
                    if let Err(failure) = self.save(disk, &mut machine) {
                        // Raft would stop without an answer, and the ballast may yet make room.
                        self.deferred = Some(Order::Save(reply));
                        return Err(failure);
                    }
                    _ = reply.send(machine.last_commit());
                }
                Ok(Order::Lead(mandate)) => {
                    self.save(disk, &mut machine)?;
                    return self.lead(mandate, disk, machine, writer);
                }
                Ok(Order::Install(source, done)) => {
                    self.note_saved();
                    return Ok(Turn::Install(source, done));
                }
                Ok(Order::Resign | Order::Depose) => {}
                Ok(Order::Stop) | Err(TryRecvError::Disconnected) => {
                    return match self.save(disk, &mut machine) {
                        // The log has what did not fit.
                        Ok(()) | Err(DiskError::Full) => Ok(Turn::Stop),
                        Err(failure) => Err(failure),
                    };
                }
                Err(TryRecvError::Empty) => writer.stand_by(save_by.unwrap_or(next_tend).min(next_tend))?,
            }
            let now = Instant::now();
            save_by = (!self.unsaved.is_empty()).then(|| save_by.unwrap_or(now + SAVE_WITHIN));
            let is_large = self.unsaved_bytes.max(machine.round_bytes()) > super::SAVE_BYTES_MAX;
            if is_large || now >= save_by.unwrap_or(next_tend).min(next_tend) {
                self.save(disk, &mut machine)?;
                save_by = None;
            }
            if now >= next_tend {
                next_tend = now + TEND_EVERY;
                if disk.tend()? == Tended::WantsReopen {
                    return Ok(Turn::Reopen);
                }
            }
        }
    }

    fn lead(
        &mut self,
        mandate: Mandate,
        disk: &mut Disk,
        machine: Machine,
        writer: &mut Writer,
    ) -> Result<Turn, DiskError> {
        if !self.place.applied.is_some_and(|applied| mandate.covers(&applied)) {
            return Ok(Turn::Reload);
        }
        let exit = leading::lead(self, mandate, disk, machine, writer)?;
        Ok(if matches!(exit, Exit::Reopen) { Turn::Reopen } else { Turn::Reload })
    }

    fn replay(&mut self, machine: &mut Machine, entries: impl IntoIterator<Item = Entry>) -> Result<(), DiskError> {
        for entry in entries {
            if let EntryPayload::Normal(Round(round)) = &entry.payload {
                machine.replay(round)?;
            }
            self.note_applied(entry);
        }
        Ok(())
    }

    pub fn note_applied(&mut self, entry: Entry) {
        self.place.advance(&entry);
        self.unsaved_bytes += bytes_of(&entry.payload);
        self.unsaved.push(entry);
    }

    /// Adds to the machine's next commit how far it has got.
    pub fn mark(&self, machine: &mut Machine) {
        if !self.unsaved.is_empty() {
            machine.set_log_place(encode(&self.place));
        }
    }

    pub fn note_saved(&mut self) {
        self.unsaved.clear();
        self.unsaved_bytes = 0;
    }

    pub fn save(&mut self, disk: &mut Disk, machine: &mut Machine) -> Result<(), DiskError> {
        self.mark(machine);
        // This measures the free space, which the leader goes by.
        disk.has_room(0);
        self.shared.publish(machine.commit(disk)?);
        self.note_saved();
        Ok(())
    }
}
