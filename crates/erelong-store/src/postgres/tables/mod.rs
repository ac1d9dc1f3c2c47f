//! The rules' tables, in one transaction.
//!
//! [`SqlTables`] reads what the rules ask for into a [`Draft`], and changes only that. So a refused command is taken
//! back without the database, and a whole round is written in one round trip.

mod draft;
mod fetch;
mod flush;
mod front;
mod indexes;
mod read;
mod stock;
mod write;

use erelong_core::tables::{Family, RecordKey};
use erelong_core::{Code, Error, Name, QueueId, Result, Seq};

pub(super) use self::draft::{Cache, Cell, Draft};
use self::fetch::Wants;
pub(super) use self::read::{chunks_for, read_queues};
pub(super) use self::stock::Tally;
use super::connection::Connection;
use super::fault::Fault;
use super::scope::{Locks, Scope};

pub(super) struct SqlTables<'a> {
    pub connection: &'a Connection,
    pub draft: Draft,
    /// What a round holds. A read needs no locks, since it has a snapshot.
    locks: Option<&'a Locks>,
    pub mode: Mode,
    /// Rows to be read in the next round trip.
    pub wants: Wants,
    /// Why the running command was cut short. The rules only pass an error on.
    pub halt: Option<Halt>,
}

/// How the running command is treated.
#[derive(Clone, Copy, Default)]
pub(super) struct Mode {
    /// A missing row is only noted, so that one round trip can fetch those of many commands.
    pub gathers: bool,
    /// It may run while some of its queue's arrivals wait.
    pub ignores_arrivals: bool,
    /// It stores what arrived under this number.
    pub absorbs: Option<Seq>,
}

pub(super) enum Halt {
    /// Try again once the wants are fetched.
    Missing,
    /// Try again in a round that has this lock.
    Needs(Scope),
    /// Try again in the next round.
    Later,
    /// It needs a key that an application's transaction is using.
    Blocked,
    Failed(Fault),
}

impl<'a> SqlTables<'a> {
    pub fn new(connection: &'a Connection, draft: Draft, locks: Option<&'a Locks>) -> Self {
        Self { connection, draft, locks, mode: Mode::default(), wants: Wants::default(), halt: None }
    }

    fn stop(&mut self, halt: Halt) -> Error {
        self.halt.get_or_insert(halt);
        Code::Unavailable.because("the command was cut short")
    }

    fn check<T>(&mut self, result: Result<T, impl Into<Fault>>) -> Result<T> {
        result.map_err(|fault| self.stop(Halt::Failed(fault.into())))
    }

    /// The failure behind the error of a rule that must not be refused.
    pub fn fault(&mut self, error: &Error) -> Fault {
        match self.halt.take() {
            Some(Halt::Failed(fault)) => fault,
            _ => Fault::Fatal(format!("the stored rows make no sense: {error}")),
        }
    }

    fn require(&mut self, scope: Scope) -> Result<()> {
        if self.locks.is_none_or(|locks| locks.cover(&scope)) { Ok(()) } else { Err(self.stop(Halt::Needs(scope))) }
    }

    /// Checks that the round may read a record, and perhaps change it.
    fn require_record(&mut self, key: &RecordKey, changes: bool) -> Result<()> {
        match key.family() {
            family if family.is_hot() && changes => self.require(Scope::Whole),
            Family::Receipt | Family::ReceiptExpiry if changes => self.require(Scope::Receipts),
            family if family.is_hot() => Ok(()),
            Family::Receipt | Family::ReceiptExpiry => Ok(()),
            // Whoever has a queue's id has its lock.
            Family::Group | Family::GroupLine | Family::GroupTotals | Family::RecentLeases | Family::Removed => Ok(()),
            Family::Waitlist => {
                let name = str::from_utf8(key.parts()).ok().and_then(|name| name.parse::<Name>().ok());
                self.require(name.map_or(Scope::Whole, Scope::Queue))
            }
            _ => self.require(Scope::Records),
        }
    }
}

/// Ids are below 2²⁸ and numbers below 2⁵⁶, so both fit PostgreSQL's signed integers.
fn sql_ids(rows: impl IntoIterator<Item = (QueueId, u64)>) -> (Vec<i32>, Vec<i64>) {
    rows.into_iter().map(|(queue, number)| (queue as i32, number as i64)).unzip()
}
