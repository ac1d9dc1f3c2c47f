//! Removing messages together with the keys and turns they hold.

use super::{groups, totals};
use crate::tables::{Erase, KeyRole, Row, Tables, Weight};
use crate::{QueueId, Result};

/// How many of the first `rows` one step can remove. A held key is found in its message's body, which must be read.
pub(super) fn removable(rows: &[Row]) -> usize {
    let keyed = || rows.iter().enumerate().filter(|(_, row)| row.state.key == KeyRole::Holds);
    let readable = keyed().nth(Weight::fitting(keyed().map(|(_, row)| &row.state))).map_or(rows.len(), |(at, _)| at);
    Weight::in_one_step(rows[..readable].iter().map(|row| &row.state))
}

pub(super) async fn remove(tables: &mut impl Tables, queue: QueueId, rows: &[Row], erase: Erase) -> Result<()> {
    let keyed: Vec<_> = rows.iter().filter(|row| row.state.key == KeyRole::Holds).copied().collect();
    let contents = tables.contents(queue, &keyed).await?;
    let keys: Vec<_> = contents.iter().filter_map(|content| Some((content.body.key.as_ref()?, None))).collect();
    tables.set_keys(queue, &keys).await?;
    groups::withdraw(tables, queue, rows).await?;
    totals::note_removal(tables, queue, rows).await?;
    let seqs: Vec<_> = rows.iter().map(|row| row.seq).collect();
    tables.remove(queue, &seqs, erase).await
}
