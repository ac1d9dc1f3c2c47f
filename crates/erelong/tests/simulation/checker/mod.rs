//! Holds a history against the four promises. It knows the API's contract, and uses none of Erelong's code.
//!
//! It has what no client has, the true time and every clock's error, so it need not trust the store's own times.

mod alarms;
mod holders;
mod messages;
mod tests;

use std::fmt::Debug;

use crate::history::{Due, History, Micros, Span};

#[derive(Clone, Copy, Debug)]
enum Promise {
    NothingLost,
    NothingEarly,
    OneHolder,
    OneEffect,
}

struct Checker<'a> {
    history: &'a History,
    broken: Vec<String>,
}

/// Each way in which a promise was broken.
pub fn check(history: &History) -> Vec<String> {
    let mut checker = Checker { history, broken: Vec::new() };
    checker.sends();
    checker.deliveries();
    checker.reads();
    checker.repeats();
    checker.leases();
    checker.settlements();
    checker.groups();
    checker.sagas();
    checker.schedule();
    checker.broken
}

impl Checker<'_> {
    fn require(&mut self, promise: Promise, holds: bool, subject: &impl Debug, otherwise: &str) {
        if !holds {
            self.broken.push(format!("{promise:?}: {subject:?} {otherwise}"));
        }
    }

    /// The least and the most by which any clock was ahead during `span`.
    fn offsets(&self, span: Span) -> (Micros, Micros) {
        let clocks = &self.history.clocks;
        let first = clocks.iter().rposition(|setting| setting.since < span.from).unwrap_or(0);
        let offsets = clocks[first..].iter().take_while(|setting| setting.since <= span.to).flat_map(|it| it.offsets);
        (offsets.clone().min().unwrap(), offsets.max().unwrap())
    }

    /// No clock showed less than this during `span`.
    fn earliest(&self, span: Span) -> Micros {
        span.from + self.offsets(span).0
    }

    /// No clock showed more than this during `span`.
    fn latest(&self, span: Span) -> Micros {
        span.to + self.offsets(span).1
    }

    /// The earliest that `due` can mean, if the store took it in during `span`.
    fn due(&self, due: Due, span: Span) -> Micros {
        match due {
            Due::Now => Micros::MIN,
            Due::At(instant) => instant,
            Due::After(delay) => self.earliest(span) + delay,
        }
    }
}
