//! What is sent. All that is true of a message follows from its number, so none of it is stored.

use erelong_core::limits::{BATCH_MAX, PAYLOAD_BYTES_MAX, REQUEST_BYTES_MAX};
use erelong_core::{Interval, Time, Visibility};

use super::payloads;

/// Room in a request for a message's key, group, time and punctuation.
const ENVELOPE_BYTES: usize = 128;

/// The options of every workload that sends in batches.
#[derive(Clone, Copy, PartialEq, clap::Args)]
pub struct Shape {
    /// The size of each payload, from 20 to 1048576
    #[arg(long, value_name = "N", default_value_t = Self::default().payload_bytes, value_parser = payload_bytes())]
    pub payload_bytes: u32,
    /// Messages in each send, up to 1000; fewer if they would not fit in a request
    #[arg(long, value_name = "N", default_value_t = Self::default().batch, value_parser = batch())]
    pub batch: u32,
    /// Messages in each lease, up to 1000 [default: as --batch]
    #[arg(long, value_name = "N", value_parser = batch())]
    pub lease_batch: Option<u32>,
    /// Queues to spread the messages over, up to 10000
    #[arg(long, value_name = "N", default_value_t = Self::default().queues, value_parser = up_to(10_000))]
    pub queues: u32,
    /// Senders, and consumers, that run at once
    #[arg(long, value_name = "N", default_value_t = Self::default().concurrency, value_parser = up_to(10_000))]
    pub concurrency: u32,
    /// Give every message a key, in random order
    #[arg(long)]
    pub keys: bool,
    /// Deal the messages out to this many ordered groups, in turn
    #[arg(long, value_name = "N", value_parser = up_to(u32::MAX))]
    pub groups: Option<u32>,
}

impl Default for Shape {
    fn default() -> Self {
        Self { payload_bytes: 256, batch: 500, lease_batch: None, queues: 1, concurrency: 4, keys: false, groups: None }
    }
}

type Bounded = clap::builder::RangedI64ValueParser<u32>;

/// Reads a number from 1 to `max`.
pub fn up_to(max: u32) -> Bounded {
    Bounded::new().range(1..=i64::from(max))
}

fn batch() -> Bounded {
    up_to(BATCH_MAX as u32)
}

/// Reads the size of a payload.
pub fn payload_bytes() -> Bounded {
    Bounded::new().range(payloads::BYTES_MIN as i64..=PAYLOAD_BYTES_MAX as i64)
}

/// When messages are due.
#[derive(Clone, Copy, Default)]
pub enum Timing {
    #[default]
    Now,
    /// After a random delay of up to this long.
    Delayed(Interval),
    /// In order and evenly, from `first` on.
    Even { first: Time, over: Interval },
    /// At random, from `first` on.
    Scattered { first: Time, over: Interval },
}

/// A series of messages, numbered from zero, and what their consumers do.
#[derive(Clone, Copy, Default)]
pub struct Plan {
    pub shape: Shape,
    pub messages: u64,
    pub timing: Timing,
    /// One message in this many fails its first attempt.
    pub fail_every: Option<u32>,
    /// One message in this many ends as a dead letter.
    pub dead_every: Option<u32>,
}

/// What a consumer does with a delivery.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Complete,
    Fail,
    DeadLetter,
}

impl Plan {
    pub fn new(shape: Shape, messages: u32) -> Self {
        Self { shape, messages: messages.into(), ..Self::default() }
    }

    /// The messages in a send: few enough to fit in a request, and to leave some for every queue.
    pub fn batch(&self) -> u64 {
        let fitting = REQUEST_BYTES_MAX / (self.shape.payload_bytes as usize + ENVELOPE_BYTES);
        (self.messages / u64::from(self.shape.queues)).clamp(1, u64::from(self.shape.batch).min(fitting as u64))
    }

    pub fn lease_batch(&self) -> u32 {
        self.shape.lease_batch.unwrap_or(self.shape.batch)
    }

    pub fn visibility(&self, number: u64) -> Visibility {
        let share = |whole: Interval, part: u64, of: u128| {
            Interval::from_micros((u128::from(whole.as_micros()) * u128::from(part) / of) as u64)
        };
        match self.timing {
            Timing::Now => Visibility::Immediate,
            Timing::Delayed(longest) => Visibility::After(share(longest, scramble(number), 1 << 64)),
            Timing::Even { first, over } => Visibility::At(first + share(over, number, self.messages.into())),
            Timing::Scattered { first, over } => Visibility::At(first + share(over, scramble(number), 1 << 64)),
        }
    }

    /// When every message is due, given that all were sent by `now`.
    pub fn all_due_by(&self, now: Time) -> Time {
        match self.timing {
            Timing::Now => now,
            Timing::Delayed(longest) => now + longest,
            Timing::Even { first, over } | Timing::Scattered { first, over } => first + over,
        }
    }

    pub fn verdict(&self, number: u64, attempt: u8) -> Verdict {
        let is_one_in = |every: Option<u32>| every.is_some_and(|every| (number + 1).is_multiple_of(every.into()));
        if attempt == 1 && is_one_in(self.fail_every) {
            Verdict::Fail
        } else if is_one_in(self.dead_every) {
            Verdict::DeadLetter
        } else {
            Verdict::Complete
        }
    }
}

/// Looks random, and gives no two numbers the same result.
pub fn scramble(number: u64) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = number.wrapping_mul(ODD);
    (mixed ^ mixed >> 32).wrapping_mul(ODD)
}
