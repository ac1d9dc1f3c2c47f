//! A message's life, as plain functions from one state to the next.

use std::num::NonZeroU64;

use crate::tables::{GroupId, KeyRole, LastError, Membership, Phase, State, Turn, Weight};
use crate::{Backoff, Body, Interval, Settings, Time};

impl State {
    pub(super) fn new(body: &Body, expires_at: Option<Time>, visible_after: Option<Time>, now: Time) -> Self {
        Self {
            phase: pending_phase(visible_after, now),
            created_at: now,
            visible_after,
            asked_for: visible_after,
            expires_at,
            group: body.group.as_ref().map(|group| Membership { id: GroupId::of(group), turn: Turn::Outside }),
            attempts: 0,
            holder: None,
            weight: Weight::of_body(body),
            error: LastError::None,
            key: if body.key.is_some() { KeyRole::Holds } else { KeyRole::None },
        }
        .unless_expired(now, now)
    }

    /// What the clock has made of a stored state. Every rule starts from this, so none depends on how promptly
    /// upkeep has run, and the clock may have moved either way.
    pub(super) fn at(self, now: Time, settings: &Settings) -> Self {
        match self.phase {
            Phase::Scheduled | Phase::Ready | Phase::Held => self.pending(self.created_at, now),
            Phase::Leased { until, .. } if until <= now => self.lapsed(until, now, settings),
            Phase::Leased { until, length } => {
                Self { phase: Phase::Leased { until: until.min(now + length), length }, ..self }
            }
            Phase::Completed { .. } | Phase::Dead { .. } | Phase::Cancelled { .. } => self,
        }
    }

    fn lapsed(self, until: Time, now: Time, settings: &Settings) -> Self {
        if self.key == KeyRole::Superseded {
            self.cancelled(until)
        } else if self.attempts >= settings.max_attempts {
            Self { error: LastError::LeaseExpired, ..self.dead(until) }
        } else {
            // The holder stays: a slow worker may settle until someone else takes the message.
            self.pending(until, now)
        }
    }

    /// Waiting for a lease, as it has been `since` then.
    fn pending(self, since: Time, now: Time) -> Self {
        let phase = match pending_phase(self.visible_after, now) {
            Phase::Ready if self.turn() == Turn::Behind => Phase::Held,
            phase => phase,
        };
        Self { phase, ..self }.unless_expired(since, now)
    }

    fn unless_expired(self, since: Time, now: Time) -> Self {
        match self.expires_at {
            Some(expiry) if expiry <= now => {
                Self { error: LastError::Expired, ..self.dead(expiry.max(since.min(now))) }
            }
            _ => self,
        }
    }

    pub(super) fn leased(self, nonce: NonZeroU64, length: Interval, now: Time) -> Self {
        Self { attempts: self.attempts.saturating_add(1), holder: Some(nonce), ..self.extended(length, now) }
    }

    pub(super) fn extended(self, length: Interval, now: Time) -> Self {
        Self { phase: Phase::Leased { until: now + length, length }, ..self }
    }

    /// The holder stays, so that a repeated completion is recognised.
    pub(super) fn completed(self, now: Time) -> Self {
        Self { phase: Phase::Completed { at: now }, ..self }
    }

    pub(super) fn failed(self, retry_at: Time, now: Time, settings: &Settings) -> Self {
        if self.key == KeyRole::Superseded {
            self.cancelled(now)
        } else if self.attempts >= settings.max_attempts {
            self.dead(now)
        } else {
            self.put_back(Some(retry_at), now)
        }
    }

    pub(super) fn released(self, hide_until: Option<Time>, now: Time) -> Self {
        let given_back = Self { attempts: self.attempts.saturating_sub(1), ..self };
        if self.key == KeyRole::Superseded {
            given_back.cancelled(now)
        } else {
            given_back.put_back(hide_until.or(self.visible_after), now)
        }
    }

    pub(super) fn dead(self, now: Time) -> Self {
        self.ended(Phase::Dead { at: now })
    }

    pub(super) fn cancelled(self, now: Time) -> Self {
        self.ended(Phase::Cancelled { at: now })
    }

    fn ended(self, phase: Phase) -> Self {
        let key = if self.key == KeyRole::Holds { KeyRole::Holds } else { KeyRole::None };
        Self { phase, holder: None, key, ..self }
    }

    pub(super) fn rescheduled(self, visible_after: Option<Time>, now: Time) -> Self {
        Self { asked_for: visible_after, ..self }.put_back(visible_after, now)
    }

    fn put_back(self, visible_after: Option<Time>, now: Time) -> Self {
        Self { visible_after, holder: None, ..self }.pending(now, now)
    }

    pub(super) fn redriven(self, visible_after: Time, now: Time) -> Self {
        Self { attempts: 0, expires_at: None, ..self }.put_back(Some(visible_after), now)
    }

    /// It keeps its place in the queue and in its group.
    pub(super) fn replaced_by(self, new: Self) -> Self {
        Self { created_at: self.created_at, group: self.group, ..new }.at_its_turn()
    }

    /// Moved to another turn in its group.
    pub(super) fn with_turn(self, turn: Turn) -> Self {
        Self { group: self.group.map(|membership| Membership { turn, ..membership }), ..self }.at_its_turn()
    }

    fn at_its_turn(self) -> Self {
        match (self.phase, self.turn()) {
            (Phase::Ready | Phase::Held, Turn::Behind) => Self { phase: Phase::Held, ..self },
            (Phase::Held, _) => Self { phase: Phase::Ready, ..self },
            _ => self,
        }
    }

    /// After a newer message took its key.
    pub(super) fn superseded(self) -> Self {
        Self {
            key: if matches!(self.phase, Phase::Leased { .. }) { KeyRole::Superseded } else { KeyRole::None },
            ..self
        }
    }
}

fn pending_phase(visible_after: Option<Time>, now: Time) -> Phase {
    if visible_after > Some(now) { Phase::Scheduled } else { Phase::Ready }
}

impl Backoff {
    /// The wait after the failure of attempt number `attempt`.
    pub(super) fn wait(&self, attempt: u32, random: u64) -> Interval {
        let max = self.max.as_micros() as f64;
        let plain = (self.initial.as_micros() as f64 * power(self.factor, attempt.saturating_sub(1))).min(max);
        let swing = (random as f64 / u64::MAX as f64).mul_add(2.0, -1.0) * self.jitter;
        Interval::from_micros((plain * (1.0 + swing)).min(max).ceil() as u64)
    }
}

/// `powi` may round differently from one machine to the next, and replicas must agree.
fn power(mut base: f64, mut exponent: u32) -> f64 {
    let mut result = 1.0;
    while exponent > 0 {
        if exponent % 2 == 1 {
            result *= base;
        }
        base *= base;
        exponent /= 2;
    }
    // Infinity times a wait of zero would not be a number.
    f64::min(result, f64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_grows_from_the_initial_wait_and_stops_at_the_max() {
        let backoff = Backoff { initial: Interval::from_secs(10), jitter: 0.0, ..Backoff::default() };
        let waits = [1, 2, 3, 9, 10, u32::MAX].map(|attempt| backoff.wait(attempt, 7).to_string());
        assert_eq!(waits, ["10s", "20s", "40s", "42m40s", "1h", "1h"]);
        assert_eq!(Backoff { initial: Interval::ZERO, ..backoff }.wait(u32::MAX, 7), Interval::ZERO);
    }

    #[test]
    fn jitter_swings_both_ways_but_never_past_the_max() {
        let backoff = Backoff::default();
        assert_eq!([0, u64::MAX].map(|random| backoff.wait(1, random).to_string()), ["800ms", "1s200ms"]);
        assert_eq!(backoff.wait(30, u64::MAX), backoff.max);
    }
}
