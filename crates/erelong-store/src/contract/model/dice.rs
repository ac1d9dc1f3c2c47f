//! Random values, drawn so that they often collide with each other and with what the model holds.

use erelong_core::{
    Group, Interval, Key, MessageId, Name, NewMessage, OnConflict, Payload, Selector, Status, StatusFilter, Target,
    Time, Token, Visibility,
};
use serde_json::{Value, json};

use super::entry::{Entry, Phase};
use super::naive::Model;
use crate::contract::prelude::{TICK, almost, days, group, hours, key, minutes, payload, secs};

/// The draws for one step, on one queue.
pub struct Dice<'a> {
    pub rng: fastrand::Rng,
    pub queue: Name,
    model: &'a Model,
    entries: &'a [Entry],
}

impl<'a> Dice<'a> {
    pub fn new(mut rng: fastrand::Rng, model: &'a Model) -> Self {
        let queue: Name = ["a", "a", "a", "a", "ab", "ab", "b"][rng.usize(0..7)].parse().expect("a well-formed name");
        let entries = model.queues.get(&queue).map_or(&[][..], |queue| &queue.entries);
        Self { rng, queue, model, entries }
    }

    pub fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(0..odds) == 0
    }

    pub fn maybe<T>(&mut self, odds: u32, draw: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.one_in(odds).then(|| draw(self))
    }

    pub fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.rng.choice(choices).expect("there is a choice")
    }

    /// Mostly round and short, so that times meet exactly and leases outlive a few steps.
    pub fn interval(&mut self) -> Interval {
        match self.rng.u32(0..20) {
            0 => self.pick([almost(hours(1)), hours(1), hours(24), days(40)]),
            1..4 => Interval::from_micros(self.rng.u64(0..60_000_000)),
            _ => self.pick([secs(0), TICK, almost(secs(1)), secs(1), secs(2), secs(5), secs(10), secs(30), minutes(2)]),
        }
    }

    pub fn lease_length(&mut self) -> Interval {
        self.interval().clamp(Interval::from_millis(1), hours(12))
    }

    /// A time either side of now, or at or just before one that matters to a message.
    pub fn time(&mut self) -> Time {
        let (now, interval) = (self.model.now, self.interval());
        let Some(entry) = self.rng.choice(self.entries).filter(|_| self.one_in(2)) else {
            return self.pick([now + interval, now.saturating_sub(interval)]);
        };
        let time = match entry.phase {
            Phase::Pending => {
                let due = entry.visible_after.unwrap_or(entry.created_at);
                self.pick([due, entry.expires_at.unwrap_or(due)])
            }
            Phase::Leased { until, .. } => until,
            Phase::Finished(_, time) => self.pick([time, time + self.model.queues[&self.queue].settings.keep_finished]),
        };
        self.pick([time, time.saturating_sub(TICK)])
    }

    pub fn visibility(&mut self) -> Visibility {
        match self.rng.u32(0..4) {
            0 => Visibility::At(self.time()),
            1 => Visibility::After(self.interval()),
            _ => Visibility::Immediate,
        }
    }

    fn key(&mut self) -> Key {
        let keys = self.pick([4, 4, 40]);
        key(&format!("k{}", self.rng.u32(0..keys)))
    }

    /// Often the same one, so that its line grows long.
    pub fn group(&mut self) -> Group {
        let groups = self.pick([1, 3, 40]);
        group(&format!("g{}", self.rng.u32(0..groups)))
    }

    pub fn messages(&mut self) -> Vec<NewMessage> {
        let count = if self.one_in(8) { self.pick([0, 30, 63, 64, 65, 129]) } else { self.rng.usize(1..5) };
        let common_visibility = self.maybe(2, Self::visibility);
        let key_odds = self.pick([1, 2, 30]);
        let (group_odds, expiry_odds) = (self.pick([1, 2, 30]), self.pick([1, 5, 100, 100]));
        let message = |_| {
            let mut message = NewMessage::new(self.payload());
            message.visibility = common_visibility.unwrap_or_else(|| self.visibility());
            message.body.group = self.maybe(group_odds, Self::group);
            message.expires_at = self.maybe(expiry_odds, |dice| dice.time() + dice.interval());
            if self.one_in(3) {
                message = message.header("tenant", self.pick(["1", "2", "12"]));
            }
            if self.one_in(key_odds) {
                // A long send would nearly always be refused if its keys conflicted as often as a short one's.
                let refusing = self.one_in(2 * count as u32 + 1);
                let choice = self.pick([OnConflict::Keep, OnConflict::Replace, OnConflict::Replace]);
                message = message.key(self.key()).on_conflict(if refusing { OnConflict::Error } else { choice });
            }
            message
        };
        (0..count).map(message).collect()
    }

    fn payload(&mut self) -> Payload {
        let size = match self.rng.u32(0..200) {
            0..60 => return payload(self.pick(["same", "other"])),
            60..190 => self.rng.usize(0..300),
            190..199 => self.rng.usize(1000..5000),
            _ => self.rng.usize(30_000..140_000),
        };
        let text = format!("{:08x}", self.rng.u32(..)).repeat(size / 8);
        if self.one_in(3) { Payload::binary(text) } else { payload(&text) }
    }

    pub fn error(&mut self) -> Option<String> {
        if self.one_in(200) {
            return Some("€".repeat(2000));
        }
        self.pick([None, Some("timed out"), Some("no route")]).map(str::to_owned)
    }

    /// An id of this queue, or now and then one that is gone or another queue's.
    fn id(&mut self) -> Option<MessageId> {
        if self.one_in(6) { self.rng.choice(&self.model.ids).copied() } else { self.rng.choice(self.entries)?.id }
    }

    pub fn target(&mut self) -> Target {
        self.id().filter(|_| !self.one_in(3)).map_or_else(|| self.key().into(), Target::Id)
    }

    /// A run of tokens that still hold, and a few that are repeated, old, another queue's or never issued.
    pub fn tokens(&mut self) -> Vec<Token> {
        let unfinished = self.entries.iter().filter(|entry| !matches!(entry.phase, Phase::Finished(..)));
        let live: Vec<_> = unfinished.filter_map(|entry| entry.token.as_ref()).collect();
        let count = self.pick([1, 2, 3, 10, 64, 70, 990]).min(live.len());
        let mut tokens: Vec<_> =
            live[self.rng.usize(0..=live.len() - count)..][..count].iter().copied().cloned().collect();
        for _ in 0..self.rng.u32(0..4) {
            let (all, never_issued) = (&self.model.tokens, "AAAAAAAAAAAAAAAAAAAA".parse().ok());
            let choices = [&tokens[..], all, &all[all.len().saturating_sub(20)..], never_issued.as_slice()];
            let source = self.pick(choices);
            let extra = self.rng.choice(source).cloned();
            tokens.extend(extra);
        }
        if self.one_in(2) {
            self.rng.shuffle(&mut tokens);
        }
        tokens
    }

    pub fn selector(&mut self) -> Selector {
        let status = |dice: &mut Self| dice.rng.choice(Status::ALL).filter(|_| !dice.one_in(6));
        let ids = |dice: &mut Self| (0..6).filter_map(|_| dice.id()).map(|id| id.to_string()).collect();
        Selector {
            status: self.maybe(2, status).map(|status| status.map_or(StatusFilter::Pending, StatusFilter::Is)),
            ids: self.maybe(8, ids),
            group: self.maybe(6, Self::group),
            header: self.maybe(6, |dice| dice.pick(["tenant:1", "tenant:2"]).to_owned()),
            error: self.maybe(8, |dice| dice.pick(["out", "route", "expired"]).to_owned()),
            due_from: self.maybe(8, Self::time),
            due_before: self.maybe(8, Self::time),
            finished_from: self.maybe(10, Self::time),
            finished_before: self.maybe(10, Self::time),
        }
    }

    /// It never keeps finished messages for no time, since a store may take a moment to remove them.
    pub fn settings_change(&mut self) -> Value {
        let backoff = json!({
            "initial": self.pick([None, Some("0s"), Some("2s")]),
            "max": self.pick([None, Some("5s")]),
            "factor": self.pick([None, Some(1), Some(3)]),
        });
        let rate = json!({"limit": self.pick([1, 7, 100]), "per": self.pick(["1s", "10s", "2m"])});
        let settings = [
            ("kind", json!(self.pick([None, Some("outbox")]))),
            ("lease", json!(self.pick([None, Some("2s"), Some("10m")]))),
            ("max_attempts", json!(self.pick([None, Some(1), Some(2), Some(3)]))),
            ("keep_finished", json!(self.pick([None, Some("1s"), Some("30s"), Some("5m")]))),
            ("max_pending", json!(self.pick([None, None, None, Some(10), Some(200)]))),
            ("max_leased", json!(self.pick([None, None, None, None, Some(0), Some(3), Some(70)]))),
            ("rate", json!(self.one_in(3).then_some(rate))),
            ("backoff", backoff),
        ];
        settings.into_iter().filter(|_| self.rng.bool()).collect()
    }
}
