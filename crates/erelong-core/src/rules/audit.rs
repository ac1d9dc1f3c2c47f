//! Holding records against each other, in memory that does not grow with their number.
//!
//! Each record that another calls for is looked up. Then each family is counted, which shows any that none called for.

use bytes::Bytes;

use super::alarms::Demands;
use super::{journals, sagas};
use crate::tables::{Family, ReadTables, RecordKey};
use crate::{Code, Result, access};

const PAGE: usize = 64;

/// Fails at the first disagreement among the records of principals, sagas, schedules or journals. It reads them all.
pub async fn audit(tables: &mut impl ReadTables) -> Result<()> {
    access::audit(tables).await?;
    let mut demands = Demands::default();
    sagas::audit(tables, &mut demands).await?;
    demands.schedules(tables).await?;
    demands.settle(tables).await?;
    journals::audit(tables).await
}

pub(crate) fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Code::Unavailable.because(otherwise())) }
}

/// Fails unless `family` has as many records as are `called_for`.
pub(crate) async fn require_count(tables: &mut impl ReadTables, family: Family, called_for: usize) -> Result<()> {
    let (mut walk, mut found) = (Walk::over(family), 0);
    while walk.next(tables).await?.is_some() {
        found += 1;
    }
    require(found == called_for, || format!("it has {found} {family:?} records, but the others call for {called_for}"))
}

/// All records of one family, in order.
pub(crate) struct Walk {
    from: RecordKey,
    page: std::vec::IntoIter<(RecordKey, Bytes)>,
}

impl Walk {
    pub fn over(family: Family) -> Self {
        Self { from: RecordKey::new(family, &[]), page: Default::default() }
    }

    pub async fn next(&mut self, tables: &mut impl ReadTables) -> Result<Option<(RecordKey, Bytes)>> {
        if self.page.as_slice().is_empty() {
            let family = self.from.family();
            // No key starts with this many bytes of a hash or a number.
            let page = tables.records(&self.from..&RecordKey::new(family, &[&[0xFF; 32]]), PAGE).await?;
            if let Some((last, _)) = page.last() {
                self.from = RecordKey::new(family, &[last.parts(), &[0]]);
            }
            self.page = page.into_iter();
        }
        Ok(self.page.next())
    }
}
