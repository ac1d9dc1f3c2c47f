//! Which step comes next.

use std::fmt;

use erelong_core::{
    ClockMove, Command, DeadLetter, Extend, Fail, Interval, LeaseRequest, Name, NewMessage, Purge, Redrive, Release,
    Selector, SendRequest, Settlement, Target, json,
};
use serde_json::{Value, json};

use super::dice::Dice;
use super::naive::Model;
use crate::contract::prelude::numbered;

const BURST_MESSAGES: usize = 10_000;

#[derive(Clone, Debug)]
pub enum Step {
    /// A command, and its idempotency key.
    Command(Command, Option<String>),
    Show(Name, Target),
    /// Every page of this size.
    List(Name, Selector, u32),
    /// The settings and counts of every queue.
    Count,
    Reopen,
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Command(command, None) => write!(formatter, "{}", abridged(json!(command))),
            Self::Command(command, Some(key)) => write!(formatter, "under {key}: {}", abridged(json!(command))),
            Self::List(queue, selector, limit) => write!(formatter, "List {queue} by {limit}: {}", json!(selector)),
            _ => write!(formatter, "{self:?}"),
        }
    }
}

/// Cuts long texts and lists, which would crowd out the fields that explain a failure.
fn abridged(value: Value) -> Value {
    match value {
        Value::String(text) if text.len() > 30 => format!("{text:.8}… ({} bytes)", text.len()).into(),
        Value::Array(mut items) if items.len() > 5 => {
            let rest = format!("and {} more", items.drain(4..).count());
            items.into_iter().map(abridged).chain([rest.into()]).collect()
        }
        Value::Array(items) => items.into_iter().map(abridged).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, field)| (name, abridged(field))).collect(),
        other => other,
    }
}

pub struct Generator {
    rng: fastrand::Rng,
    /// Earlier commands that had an idempotency key, to repeat.
    repeatable: Vec<Step>,
    /// Bursts slow all later steps, so only one seed in four has one.
    steps_to_burst: Option<usize>,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let steps_to_burst = seed.is_multiple_of(4).then(|| rng.usize(super::STEPS / 2..super::STEPS * 4 / 5));
        Self { rng, repeatable: Vec::new(), steps_to_burst }
    }

    pub fn next_steps(&mut self, model: &Model) -> Vec<Step> {
        let mut dice = Dice::new(self.rng.fork(), model);
        let queue = dice.queue.clone();
        // Jitter is the one thing that the model cannot foresee, so it goes before any failure can meet it.
        let has_jitter = |name| model.queues.get(name).is_some_and(|queue| queue.settings.backoff.jitter > 0.0);
        if has_jitter(&queue) {
            return vec![configure(queue, &json!({"backoff": {"jitter": 0}}))];
        }
        if self.steps_to_burst == Some(0) {
            self.steps_to_burst = None;
            return burst(&mut dice);
        }
        self.steps_to_burst = self.steps_to_burst.map(|steps| steps - 1);

        let command = match dice.rng.u32(0..200) {
            0..40 => send(queue, dice.messages()),
            40..72 => lease(&mut dice),
            72..108 => Command::Settle { queue, request: settlement(&mut dice) },
            108..128 => Command::MoveClock(ClockMove::Advance(dice.interval())),
            128..138 => Command::MoveClock(ClockMove::Set(dice.time())),
            138..146 => Command::Reschedule { queue, target: dice.target(), request: dice.visibility().into() },
            146..154 => Command::Cancel { queue, target: dice.target(), force: dice.rng.bool() },
            154..160 => {
                let (selector, dry_run, spread) = (dice.selector(), dice.one_in(5), dice.maybe(2, Dice::interval));
                Command::Redrive { queue, request: Redrive { selector, all: true, dry_run, spread } }
            }
            160..164 => {
                let request = Purge { selector: dice.selector(), all: true, dry_run: dice.one_in(3) };
                Command::Purge { queue, request }
            }
            164..170 => return vec![configure(queue, &dice.settings_change())],
            170 => {
                let purge = Command::Purge { queue: queue.clone(), request: Purge { all: true, ..Purge::default() } };
                let delete = Command::DeleteQueue { queue };
                return vec![Step::Command(purge, None), Step::Command(delete, None)];
            }
            171 => Command::DeleteQueue { queue },
            172..178 => {
                let recent = &self.repeatable[self.repeatable.len().saturating_sub(4)..];
                let step = dice.rng.choice(recent).cloned();
                // A repeated settlement could otherwise meet the jitter of a queue that was created again.
                return step.filter(|_| !model.queues.keys().any(has_jitter)).into_iter().collect();
            }
            178..184 => return vec![Step::Show(queue, dice.target())],
            184..190 => return vec![Step::List(queue, dice.selector(), dice.pick([50, 64, 100, 1000]))],
            190..198 => return vec![Step::Count],
            _ => return vec![Step::Reopen],
        };
        let key = dice.maybe(6, |dice| format!("request-{}", dice.rng.u32(0..16)));
        let step = Step::Command(command, key.clone());
        self.repeatable.extend(key.map(|_| step.clone()));
        vec![step]
    }
}

fn send(queue: Name, messages: Vec<NewMessage>) -> Command {
    Command::Send { queue, request: SendRequest { messages } }
}

fn configure(queue: Name, change: &Value) -> Step {
    let request = json::parse(change.to_string().as_bytes()).expect("a well-formed change");
    Step::Command(Command::Configure { queue, request }, None)
}

fn lease(dice: &mut Dice) -> Command {
    let max = dice.pick([1, 1, 2, 3, 5, 20, 63, 64, 65, 130, 1000]);
    let request = LeaseRequest { max, lease: dice.maybe(2, Dice::lease_length), wait: Interval::ZERO };
    Command::Lease { queue: dice.queue.clone(), request }
}

/// Mostly gives all tokens one fate, as a worker would, and otherwise each its own.
fn settlement(dice: &mut Dice) -> Settlement {
    let mut request = Settlement::default();
    let common_fate = dice.maybe(2, |dice| dice.rng.u32(0..8));
    for token in dice.tokens() {
        match common_fate.filter(|_| !dice.one_in(20)).unwrap_or_else(|| dice.rng.u32(0..8)) {
            0..3 => request.complete.push(token),
            3..5 => request.fail.push(Fail { token, error: dice.error(), after: dice.maybe(3, Dice::interval) }),
            5 => request.extend.push(Extend { token, lease: dice.lease_length() }),
            6 => request.release.push(Release { token, after: dice.maybe(3, Dice::interval) }),
            _ => request.dead_letter.push(DeadLetter { token, error: dice.error() }),
        }
    }
    request
}

/// More messages than a store handles in one step, due all over the next few minutes.
fn burst(dice: &mut Dice) -> Vec<Step> {
    let queue = dice.queue.clone();
    let delayed = |mut message: NewMessage| {
        message.body.group = dice.maybe(3, Dice::group);
        message.after(Interval::from_millis(dice.rng.u64(0..300_000)))
    };
    let messages: Vec<_> = numbered(BURST_MESSAGES).map(delayed).collect();
    let sends = messages.chunks(1000).map(|batch| Step::Command(send(queue.clone(), batch.to_vec()), None));
    [configure(queue.clone(), &json!({"max_pending": null, "backoff": {"jitter": 0}}))]
        .into_iter()
        .chain(sends)
        .collect()
}
