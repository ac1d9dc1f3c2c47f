//! What the contract suite cannot see from outside: the rows themselves.

mod audits;
mod damage;
mod footprint;
mod forecasts;
mod groups;
mod leasing;
mod protected_identity;
mod replicas;
mod sagas;

use std::collections::BTreeMap;

use erelong_core::rules::{self, Applied, Progress, Stamp};
use erelong_core::{
    Caller, Chore, Command, Leased, NewMessage, Payload, Query, Reply, Request, Result, SendRequest, Time,
};
use tempfile::TempDir;

use super::{Draft, LocalTables, run};
use crate::local::disk::{Disk, DiskOptions, Slice, Space};

const START: i64 = 1_800_000_000_000_000;

/// Tables on a real disk, with the test in the writer's place.
struct Rig {
    tables: LocalTables<Draft>,
    disk: Disk,
    stamp: Stamp,
    directory: TempDir,
}

impl Rig {
    fn new() -> Self {
        Self::open(tempfile::tempdir().unwrap(), Stamp { now: Time::from_micros(START), seed: 0, has_room: true })
    }

    fn open(directory: TempDir, stamp: Stamp) -> Self {
        let disk = Disk::open(directory.path(), &DiskOptions::default()).unwrap();
        Self { tables: LocalTables::new(Draft::load(&disk).unwrap()), disk, stamp, directory }
    }

    fn reopen(mut self) -> Self {
        self.commit();
        drop(self.tables);
        self.disk.close().unwrap();
        Self::open(self.directory, self.stamp)
    }

    fn commit(&mut self) {
        self.tables.source.commit(&mut self.disk).unwrap();
    }

    /// Takes all the steps of `command`, without committing.
    fn apply(&mut self, command: Command) -> Result<Reply> {
        let caller = if matches!(command, Command::Upkeep(_)) { Caller::Upkeep } else { Caller::Owner };
        self.finish(&Request::new(caller, command, None)?, None)
    }

    fn finish(&mut self, request: &Request, mut progress: Option<Progress>) -> Result<Reply> {
        loop {
            match self.take_step(request, progress)? {
                Applied::Done(reply) => return Ok(reply),
                Applied::Leased(leases) => return run(leases.deliver(&mut self.tables)).map(Reply::from),
                Applied::Again(next) => progress = Some(next),
            }
        }
    }

    fn take_step(&mut self, request: &Request, progress: Option<Progress>) -> Result<Applied> {
        self.stamp.seed += 1;
        let applied = run(rules::apply(&mut self.tables, self.stamp, request, progress));
        assert_eq!(self.tables.failure, None);
        let applied = applied.inspect_err(|_| self.tables.source.take_back())?;
        self.tables.source.keep();
        Ok(applied)
    }

    fn send(&mut self, messages: Vec<NewMessage>) -> Result<Reply> {
        self.apply(Command::Send { queue: "q".parse().unwrap(), request: SendRequest { messages } })
    }

    fn lease(&mut self, max: u32) -> Leased {
        let request = erelong_core::LeaseRequest { max, ..Default::default() };
        self.apply(Command::Lease { queue: "q".parse().unwrap(), request }).unwrap().try_into().unwrap()
    }

    fn ask(&mut self, query: Query) -> Result<Reply> {
        run(rules::read(&mut self.tables, self.stamp.now, &Caller::Owner, &query))
    }

    fn upkeep(&mut self) {
        self.apply(Command::Upkeep(Chore::Queue(1))).unwrap();
    }

    fn rows(&mut self) -> BTreeMap<(Space, Slice), Slice> {
        self.commit();
        let snapshot = self.disk.snapshot();
        let of =
            |space| snapshot.range(space, &[0], &[0xFE]).map(move |row| row.map(|(key, value)| ((space, key), value)));
        Space::ALL.into_iter().flat_map(of).map(Result::unwrap).collect()
    }
}

fn message(bytes: usize) -> NewMessage {
    NewMessage::new(Payload::binary(vec![7; bytes]))
}
