//! Reading rows by their keys, many in one round trip.

use std::collections::BTreeSet;
use std::mem;

use bytes::Bytes;
use erelong_core::{QueueId, Result};
use tokio_postgres::Row;

use super::{Cell, Draft, Halt, SqlTables, sql_ids};
use crate::postgres::call::{Blob, Call};
use crate::postgres::fault::Fault;
use crate::rows::Malformed;
use crate::rows::page::PageNumber;

#[derive(Default)]
pub struct Wants {
    cells: BTreeSet<Cell>,
    pub(super) pages: BTreeSet<(QueueId, PageNumber)>,
}

impl Wants {
    /// Adds those of `cells` that are not at hand, and says whether there were any.
    pub fn add<'a>(&mut self, draft: &Draft, cells: impl IntoIterator<Item = &'a Cell>) -> bool {
        let mut missing = cells.into_iter().filter(|cell| draft.cell(cell).is_none()).peekable();
        let has_any = missing.peek().is_some();
        self.cells.extend(missing.cloned());
        has_any
    }

    /// Calls that return one row for each cell, in order, and then one for each page.
    pub fn calls(&self) -> Vec<Call> {
        let (mut records, mut keys, mut chunks, mut errors) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for cell in &self.cells {
            match cell {
                Cell::Record(key) => records.push(Blob::of(key)),
                Cell::Key(queue, key) => keys.push((*queue as i32, key.to_string())),
                Cell::Chunk(queue, seq) => chunks.push((*queue, *seq)),
                Cell::Error(queue, seq) => errors.push((*queue, *seq)),
            }
        }
        let mut calls = Vec::new();
        if !records.is_empty() {
            calls.push(Call::function("read_records").with(records));
        }
        if !keys.is_empty() {
            let (queues, keys): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
            calls.push(Call::function("read_keys").with(queues).with(keys));
        }
        let pages = self.pages.iter().copied().collect();
        for (function, rows) in [("read_chunks", chunks), ("read_errors", errors), ("read_pages", pages)] {
            if !rows.is_empty() {
                let (queues, numbers) = sql_ids(rows);
                calls.push(Call::function(function).with(queues).with(numbers));
            }
        }
        calls
    }

    /// Puts what those calls returned in the draft.
    pub fn deliver(self, results: &[Vec<Row>], draft: &mut Draft) -> Result<(), Malformed> {
        let mut values = results.iter().flatten().map(|row| row.get::<_, Option<&[u8]>>(0));
        for (cell, value) in self.cells.into_iter().zip(&mut values) {
            draft.known.insert(cell, value.map(Bytes::copy_from_slice));
        }
        self.pages.into_iter().zip(values).try_for_each(|((queue, page), row)| draft.stock(queue).take_in(page, row))
    }
}

impl SqlTables<'_> {
    pub async fn fetch(&mut self) -> Result<(), Fault> {
        let mut wants = mem::take(&mut self.wants);
        // A queue goes if the command that created it is taken back.
        wants.pages.retain(|(queue, _)| self.draft.stocks.contains_key(queue));
        let results = self.connection.all(&wants.calls()).await?;
        Ok(wants.deliver(&results, &mut self.draft)?)
    }

    pub async fn need_cells(&mut self, cells: &[Cell]) -> Result<()> {
        if self.wants.add(&self.draft, cells) { self.miss().await } else { Ok(()) }
    }

    pub async fn need_pages(&mut self, queue: QueueId, numbers: impl Iterator<Item = PageNumber>) -> Result<()> {
        let pages = &self.draft.stock(queue).pages;
        let missing: Vec<_> = numbers.filter(|number| !pages.contains_key(number)).map(|it| (queue, it)).collect();
        self.wants.pages.extend(&missing);
        if missing.is_empty() { Ok(()) } else { self.miss().await }
    }

    async fn miss(&mut self) -> Result<()> {
        if self.mode.gathers {
            return Err(self.stop(Halt::Missing));
        }
        let fetched = self.fetch().await;
        self.check(fetched)
    }

    /// Makes a call that is too rare to be worth gathering.
    pub(super) async fn ask(&mut self, call: Call) -> Result<Vec<Row>> {
        let rows = self.connection.one(call).await;
        self.check(rows)
    }
}
