//! Holds every other row against the pages, in memory that does not grow with the messages.
//!
//! Each row that a page calls for is looked up. Then each kind of row is counted, which shows any that none called for.

use std::collections::BTreeMap;

use bytes::Bytes;
use erelong_core::rules::{self, audit_groups};
use erelong_core::tables::{Family, KeyRole, LastError, Queue, Timer, Turn};
use erelong_core::{QueueId, Time};

use super::Findings;
use crate::local::disk::{DiskError, Slice, Snapshot, Space};
use crate::local::format::keys::{self, Address, SET_PAGES};
use crate::local::format::tally::Tally;
use crate::local::tables::source::Rows as _;
use crate::local::tables::{LocalTables, run};
use crate::rows::Malformed;
use crate::rows::chunk::{read_entry, take_entry};
use crate::rows::page::{PARTS, Page, PageNumber, bits, seq_at};
use crate::rows::shelf::SHELVES;

const GROUP_FAMILIES: [u8; 3] = [Family::Group as u8, Family::GroupLine as u8, Family::GroupTotals as u8];

/// How many there are of each thing that follows from pages and queues.
#[derive(Default)]
struct Census {
    pages: u64,
    bodies: u64,
    timers: u64,
    set_members: u64,
    keys: u64,
    names: u64,
    tallies: u64,
    group_records: u64,
}

struct Account {
    queue: Queue,
    stored: Tally,
    /// From the pages seen so far.
    counted: Tally,
    group_members: u64,
}

struct Audit<'a> {
    snapshot: &'a Snapshot,
    called_for: Census,
}

/// The first disagreement among the rows, or else what they hold.
pub fn audit(snapshot: &Snapshot) -> Result<Findings, DiskError> {
    let mut audit = Audit { snapshot, called_for: Census::default() };
    let mut accounts = audit.queues()?;
    for row in snapshot.rows_from(Space::Pages, &[]) {
        let (key, _) = row?;
        let Some((id, number)) = keys::page_at(&key) else { continue };
        let account = accounts.get_mut(&id).ok_or_else(|| DiskError::Fatal(format!("queue {id} has only pages")))?;
        let checked = snapshot.load_page(id, number).and_then(|page| audit.page(account, number, &page));
        checked
            .map_err(|cause| DiskError::Fatal(format!("in page {number} of queue {}, {cause}", account.queue.name)))?;
    }
    let mut findings = Findings::default();
    for Account { queue, stored, counted, group_members } in accounts.values() {
        let agrees = stored.counts == counted.counts && stored.timetable.earliest == counted.timetable.earliest;
        require(agrees, &format!("the counts or times of queue {} are not those of its messages", queue.name))?;
        audit.groups(queue, *group_members)?;
        findings.queues += u64::from(!queue.deleted);
        findings.messages += counted.counts.iter().sum::<u64>();
    }
    run(rules::audit(&mut LocalTables::new(snapshot.clone()))).map_err(|error| DiskError::Fatal(error.detail))?;
    Ok(Findings { rows: audit.count_rows()?, ..findings })
}

fn require(holds: bool, otherwise: &str) -> Result<(), DiskError> {
    if holds { Ok(()) } else { Err(DiskError::Fatal(otherwise.into())) }
}

impl Audit<'_> {
    fn get(&self, address: &Address) -> Result<Option<Slice>, DiskError> {
        self.snapshot.get(address.space, &address.key)
    }

    fn number_at(&self, address: &Address) -> Result<Option<u64>, DiskError> {
        Ok(self.get(address)?.map(|row| keys::number(&row)))
    }

    fn queues(&mut self) -> Result<BTreeMap<QueueId, Account>, DiskError> {
        let (span, mut accounts) = (keys::queue_definitions(), BTreeMap::new());
        let last_id = self.number_at(&keys::last_queue_id())?;
        for row in self.snapshot.range(span.space, &span.from, &span.before) {
            let queue: Queue = serde_json::from_slice(&row?.1).map_err(|_| Malformed("queue"))?;
            let id = Some(u64::from(queue.id));
            let is_named = self.number_at(&keys::queue_name(&queue.name))? == id;
            require(is_named != queue.deleted, &format!("the name of queue {} leads elsewhere", queue.name))?;
            require(id <= last_id, &format!("the id of queue {} has not been given out", queue.name))?;
            let stored = Tally::decode(&self.get(&keys::queue_tally(queue.id))?.ok_or(Malformed("queue tally"))?)?;
            self.called_for.names += u64::from(is_named);
            self.called_for.tallies += 1;
            accounts.insert(queue.id, Account { queue, stored, counted: Tally::default(), group_members: 0 });
        }
        Ok(accounts)
    }

    fn page(&mut self, account: &mut Account, number: PageNumber, page: &Page) -> Result<(), DiskError> {
        let (queue, summary) = (account.queue.id, page.summary);
        self.called_for.pages += if page.is_split() { 1 + PARTS as u64 } else { 1 };
        require(page.rows(number).all(|row| row.seq < account.stored.next_seq), "an id has not been given out")?;
        for shelf in (0..SHELVES).filter(|&shelf| summary.counts[shelf] > 0) {
            account.counted.counts[shelf] += u64::from(summary.counts[shelf]);
            let set = self.get(&keys::status_set(queue, shelf, number))?.map_or(0, |row| members(&row));
            require(set >> (number % SET_PAGES) & 1 == 1, "a message is missing from the index of statuses")?;
            self.called_for.set_members += 1;
        }
        for timer in Timer::ALL {
            let Some(time) = summary.earliest[timer as usize] else { continue };
            let earliest = &mut account.counted.timetable.earliest[timer as usize];
            *earliest = Some(earliest.unwrap_or(Time::MAX).min(time));
            let is_indexed = self.get(&keys::timer(queue, timer, time, number))?.is_some();
            require(is_indexed, "a message is missing from the index of times")?;
            self.called_for.timers += 1;
        }
        account.group_members += page.rows(number).filter(|row| row.state.turn() != Turn::Outside).count() as u64;
        self.bodies(queue, number, page)
    }

    fn groups(&mut self, queue: &Queue, members: u64) -> Result<(), DiskError> {
        let mut tables = LocalTables::new(self.snapshot.clone());
        let census = run(audit_groups(&mut tables, queue.id)).ok().filter(|census| census.members == members);
        tables.failure.map_or(Ok(()), Err)?;
        self.called_for.group_records += census.map_or(0, |census| census.records);
        require(census.is_some(), &format!("the groups of queue {} are not those of its messages", queue.name))
    }

    fn bodies(&mut self, queue: QueueId, number: PageNumber, page: &Page) -> Result<(), DiskError> {
        let mut unread = page.live();
        for start in bits(page.chunks.starts) {
            let chunk = self.get(&keys::chunk(queue, seq_at(number, start)))?;
            let chunk = Bytes::from_owner(chunk.ok_or_else(|| DiskError::Fatal("bodies are missing".into()))?);
            self.called_for.bodies += 1;
            let mut entries = &chunk[..];
            for slot in bits(page.chunks.chunk_of(start)?) {
                let (body, seq) = (read_entry(&chunk, take_entry(&mut entries)?)?, seq_at(number, slot));
                let Some(state) = page.states[slot] else { continue };
                unread &= !(1 << slot);
                if state.key == KeyRole::Holds {
                    let holder = body.key.map(|key| self.number_at(&keys::key_holder(queue, &key))).transpose()?;
                    require(holder.flatten() == Some(seq), "a message's key does not lead to it")?;
                    self.called_for.keys += 1;
                }
                if let LastError::Text(_) = state.error {
                    require(self.get(&keys::error_text(queue, seq))?.is_some(), "the text of an error is missing")?;
                    self.called_for.bodies += 1;
                }
            }
            require(entries.is_empty(), "a chunk holds more bodies than it should")?;
        }
        require(unread == 0, "a message has no body")
    }

    /// Reads every row, and returns how many there are.
    fn count_rows(&self) -> Result<u64, DiskError> {
        let (mut found, mut rows) = (Census::default(), 0);
        for space in Space::ALL {
            for row in self.snapshot.rows_from(space, &[]) {
                let (key, value) = row?;
                rows += 1;
                match (space, key[0]) {
                    (Space::Pages, _) => found.pages += 1,
                    (Space::Bodies, _) => found.bodies += 1,
                    (Space::Index, b's') => found.set_members += u64::from(members(&value).count_ones()),
                    (Space::Index, b'v' | b'l' | b'f' | b'x') => found.timers += 1,
                    (Space::Keys, first) if first < keys::QUEUE_ID_END.to_be_bytes()[0] => found.keys += 1,
                    (Space::Records, b'n') => found.names += 1,
                    (Space::Records, b't') => found.tallies += 1,
                    (_, b'R') if key.get(1).is_some_and(|family| GROUP_FAMILIES.contains(family)) => {
                        found.group_records += 1
                    }
                    _ => {}
                }
            }
        }
        let due = &self.called_for;
        for (what, found, due) in [
            ("rows of pages", found.pages, due.pages),
            ("rows of bodies", found.bodies, due.bodies),
            ("entries in the index of statuses", found.set_members, due.set_members),
            ("entries in the index of times", found.timers, due.timers),
            ("keys", found.keys, due.keys),
            ("names of queues", found.names, due.names),
            ("records of groups", found.group_records, due.group_records),
            ("tallies", found.tallies, due.tallies),
        ] {
            require(found == due, &format!("it has {found} {what}, but its queues and messages call for {due}"))?;
        }
        Ok(rows)
    }
}

/// A row of another length holds no page, so those that should be in it are reported.
fn members(set: &[u8]) -> u128 {
    set.try_into().map_or(0, u128::from_le_bytes)
}
