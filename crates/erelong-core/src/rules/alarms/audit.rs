//! Holds the indexes, the waitlists and the large parts against the holders of alarms.

use std::collections::BTreeMap;

use super::parts::{Kind, Part};
use super::waitlist::Waitlist;
use super::{Entry, Place};
use crate::rules::audit::{Walk, require, require_count};
use crate::rules::schedules;
use crate::tables::{self, Family, ReadTables};
use crate::{Blocked, Name, Result, Subject, quote};

/// What the holders seen so far call for.
#[derive(Default)]
pub(in crate::rules) struct Demands {
    due: usize,
    blocked: usize,
    parts: usize,
    /// How many wait for room in each queue, and how many were released.
    waitlists: BTreeMap<Name, (i64, i64)>,
}

impl Demands {
    pub async fn part(&mut self, tables: &mut impl ReadTables, kind: Kind, of: &Subject, part: &Part) -> Result<()> {
        let Part::Apart { bytes } = part else { return Ok(()) };
        self.parts += 1;
        let is_whole = tables.record(&kind.key(of)).await?.is_some_and(|json| json.len() == *bytes);
        require(is_whole, || format!("the state or the message of {} is lost", quote(of.as_str())))
    }

    pub async fn alarm(&mut self, tables: &mut impl ReadTables, entry: Entry<'_>) -> Result<()> {
        if let Some(key) = entry.key() {
            *(if key.family() == Family::Due { &mut self.due } else { &mut self.blocked }) += 1;
            let is_filed = tables.record(&key).await?.is_some_and(|value| value == entry.value());
            require(is_filed, || format!("{} is missing from the index of deadlines", quote(entry.subject.as_str())))?;
        }
        let queue = entry.alarm.queue.clone();
        match entry.alarm.place {
            Place::Blocked(Blocked::QueueFull) => self.waitlists.entry(queue).or_default().0 += 1,
            Place::Released { from: Blocked::QueueFull, .. } => self.waitlists.entry(queue).or_default().1 += 1,
            _ => {}
        }
        self.part(tables, Kind::Message, &entry.subject, &entry.alarm.message).await
    }

    pub async fn schedules(&mut self, tables: &mut impl ReadTables) -> Result<()> {
        let mut heads = Walk::over(Family::Schedule);
        while let Some((key, bytes)) = heads.next(tables).await? {
            let head: schedules::Head = tables::decode(Family::Schedule, &bytes)?;
            self.alarm(tables, head.entry(&String::from_utf8_lossy(key.parts()).parse()?)).await?;
        }
        Ok(())
    }

    /// Fails if anything is stored that no holder called for.
    pub async fn settle(self, tables: &mut impl ReadTables) -> Result<()> {
        for (queue, counts) in &self.waitlists {
            let list = Waitlist::load(tables, queue).await?;
            require((list.blocked, list.released) == *counts, || format!("those who wait for {queue} are miscounted"))?;
        }
        require_count(tables, Family::Due, self.due).await?;
        require_count(tables, Family::Blocked, self.blocked).await?;
        require_count(tables, Family::Part, self.parts).await?;
        require_count(tables, Family::Waitlist, self.waitlists.len()).await
    }
}
