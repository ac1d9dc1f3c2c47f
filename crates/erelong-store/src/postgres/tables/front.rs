//! The first marks of one index, kept in the queue's tally.
//!
//! Marks are taken from the front, where the dead ones lie until they are vacuumed, which an old snapshot puts off
//! for as long as it likes. So the first few are kept here, and a scan for more starts behind them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::rows::page::PageNumber;

/// A time in microseconds, or zero in an index by page alone, and a page.
pub type Mark = (i64, PageNumber);

pub const KEPT: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Front {
    /// Every mark before `rest`, and until the commit also those that this transaction has set.
    marks: BTreeSet<Mark>,
    /// Where the marks start that only the table has.
    rest: Option<Mark>,
}

impl Front {
    /// Follows a page that has changed.
    pub fn replace(&mut self, old: Option<Mark>, new: Option<Mark>) {
        if let Some(old) = old.filter(|&old| Some(old) != new) {
            self.marks.remove(&old);
        }
        self.marks.extend(new);
    }

    /// The first `limit` marks up to the time `until`, or else where to read on in the table.
    pub fn first(&self, until: i64, limit: usize) -> Result<Vec<Mark>, Mark> {
        let is_known = |mark: &&Mark| mark.0 <= until && self.rest.is_none_or(|rest| **mark < rest);
        let found: Vec<_> = self.marks.iter().take_while(is_known).take(limit).copied().collect();
        match self.rest {
            Some(rest) if found.len() < limit && rest.0 <= until => Err(rest),
            _ => Ok(found),
        }
    }

    /// Takes in marks that were read from `rest` on, and where the unread ones now start.
    pub fn extend(&mut self, marks: impl Iterator<Item = Mark>, rest: Option<Mark>) {
        self.marks.extend(marks);
        self.rest = rest;
    }

    /// No mark is before this.
    pub fn bound(&self) -> Option<Mark> {
        self.marks.first().copied().into_iter().chain(self.rest).min()
    }

    /// Leaves what is stored.
    pub fn trim(&mut self) {
        self.rest = self.marks.iter().nth(KEPT).copied().into_iter().chain(self.rest).min();
        if let Some(rest) = self.rest {
            self.marks.split_off(&rest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_set_before_the_front_is_found_without_moving_the_scan_back() {
        let mut front = Front::default();
        (100..200).for_each(|page| front.replace(None, Some((0, page))));
        front.trim();
        (100..132).for_each(|page| front.replace(Some((0, page)), None));

        front.replace(None, Some((0, 7)));
        front.replace(None, Some((0, 500)));

        assert_eq!(front.first(0, 1), Ok(vec![(0, 7)]));
        assert_eq!(front.first(0, 2), Err((0, 132)));
    }
}
