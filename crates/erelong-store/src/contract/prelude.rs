//! The words that scenarios are written in.

use std::fmt::Debug;

pub(super) use erelong_core::Status::{Cancelled, Completed, Dead, Leased, Ready, Scheduled};
pub(super) use erelong_core::*;
pub(super) use serde_json::json;

pub(super) use super::World;
pub(super) use super::scenarios::scenarios;

/// The smallest step of the clock.
pub const TICK: Interval = Interval::from_micros(1);

pub const fn secs(seconds: u64) -> Interval {
    Interval::from_secs(seconds)
}

pub const fn minutes(minutes: u64) -> Interval {
    secs(60 * minutes)
}

pub const fn hours(hours: u64) -> Interval {
    minutes(60 * hours)
}

pub const fn days(days: u64) -> Interval {
    hours(24 * days)
}

/// One tick less than `interval`.
pub const fn almost(interval: Interval) -> Interval {
    Interval::from_micros(interval.as_micros() - 1)
}

/// A JSON string.
pub fn payload(text: &str) -> Payload {
    Payload::encode(text).expect("a string is JSON")
}

/// A message whose payload is the JSON string `text`.
pub fn message(text: &str) -> NewMessage {
    NewMessage::new(payload(text))
}

/// Messages whose payloads are "0", "1" and so on.
pub fn numbered(count: usize) -> impl Iterator<Item = NewMessage> {
    (0..count).map(|number| message(&number.to_string()))
}

#[track_caller]
pub fn key(text: &str) -> Key {
    text.parse().expect("a well-formed key")
}

#[track_caller]
pub fn group(text: &str) -> Group {
    text.parse().expect("a well-formed group")
}

/// A message in the group `name`.
#[track_caller]
pub fn in_group(name: &str) -> NewMessage {
    message(name).group(group(name))
}

#[track_caller]
pub fn instant(text: &str) -> Time {
    text.parse().expect("a well-formed instant")
}

pub fn ids(messages: &[Message]) -> Vec<MessageId> {
    messages.iter().map(|message| message.id).collect()
}

#[track_caller]
pub fn token(leased: &Message) -> Token {
    leased.token.clone().expect("a lease gives each message a token")
}

/// The counts of a queue that holds these messages and no others.
pub fn counts<const N: usize>(held: [(Status, u64); N]) -> Counts {
    let mut by_status = [0; 6];
    for (status, count) in held {
        by_status[status] = count;
    }
    by_status.into()
}

/// The code of a call that must be refused.
#[track_caller]
pub fn refusal(result: Result<impl Debug>) -> Code {
    result.expect_err("the call should be refused").code
}
