//! The model's store: its clock, queues and receipts.

use std::collections::{BTreeMap, HashMap, HashSet};

use erelong_core::{
    ClockMove, Code, Command, Counts, Interval, MessageId, Name, NewMessage, Outcome, Reschedule, Selector, Settings,
    SettingsChange, Target, Time, Token,
};
use serde_json::{Value, json};

use super::answer::Answer;
use super::queue::Queue;

pub struct Model {
    pub now: Time,
    pub queues: BTreeMap<Name, Queue>,
    receipts: HashMap<String, Receipt>,
    /// Every id and token ever issued, in order, for the generator to use long after.
    pub ids: Vec<MessageId>,
    pub tokens: Vec<Token>,
    issued: HashSet<String>,
}

struct Receipt {
    command: Command,
    answer: Answer,
    until: Time,
}

impl Model {
    pub fn new(now: Time) -> Self {
        let (ids, tokens, issued) = Default::default();
        Self { now, queues: BTreeMap::new(), receipts: HashMap::new(), ids, tokens, issued }
    }

    /// The right answer to `command`. Only new ids and tokens are taken from `stores_answer`.
    pub fn apply(&mut self, command: &Command, idempotency_key: Option<String>, stores_answer: &Answer) -> Answer {
        let key = idempotency_key.filter(|_| !matches!(command, Command::Lease { .. }));
        match key.as_ref().and_then(|key| self.receipts.get(key)) {
            Some(receipt) if receipt.command == *command => return receipt.answer.clone(),
            Some(_) => return Answer::Refused(Code::IdempotencyMismatch),
            None => {}
        }
        let result = self.run(command, stores_answer);

        let now = self.now;
        if let (Some(key), Ok(answer)) = (key, &result) {
            let until = now + Interval::from_secs(3600);
            self.receipts.insert(key, Receipt { command: command.clone(), answer: answer.clone(), until });
        }
        self.receipts.retain(|_, receipt| receipt.until > now);
        for queue in self.queues.values_mut() {
            queue.entries.retain_mut(|entry| entry.catch_up(&queue.settings, now));
        }
        result.unwrap_or_else(Answer::Refused)
    }

    fn run(&mut self, command: &Command, stores_answer: &Answer) -> Result<Answer, Code> {
        let now = self.now;
        match command {
            Command::Send { queue, request } => self.send(queue, &request.messages, stores_answer),
            Command::Lease { queue, request } => {
                let mut leased = if let Answer::Messages(leased) = stores_answer { leased.iter() } else { [].iter() };
                let new_token = || {
                    let token = leased.next()?.token.clone().expect("a leased message has a token");
                    assert!(self.issued.insert(token.to_string()), "the token {token} is issued twice");
                    Some(self.tokens.push_mut(token).clone())
                };
                Ok(self.queues.get_mut(queue).unwrap_or(&mut empty(queue)).lease(request, new_token, now))
            }
            Command::Settle { queue, request } => Ok(self.get(queue).unwrap_or(&mut empty(queue)).settle(request, now)),
            Command::Reschedule { queue, target, request } => {
                self.get(queue)?.reschedule(target, new_time(request, now), now)
            }
            Command::Cancel { queue, target, force } => self.get(queue)?.cancel(target, *force, now),
            Command::Redrive { queue, request } => Ok(self.get(queue)?.redrive(request, now)),
            Command::Purge { queue, request } => Ok(self.get(queue)?.purge(request, now)),
            Command::Configure { queue: name, request } => {
                let queue = self.queues.entry(name.clone()).or_insert_with(|| empty(name));
                queue.settings = changed(queue.settings, request);
                queue.leased_at.retain(|_| queue.settings.rate.is_some());
                Ok(Answer::queue(name, queue.settings, queue.counts(now)))
            }
            Command::DeleteQueue { queue: name } => {
                let (settings, counts) = self.get(name).map(|queue| (queue.settings, queue.counts(now)))?;
                if counts.pending + counts.leased + counts.dead > 0 {
                    return Err(Code::WrongStatus);
                }
                self.queues.remove(name);
                Ok(Answer::queue(name, settings, counts))
            }
            Command::MoveClock(clock_move) => {
                self.now = match *clock_move {
                    ClockMove::Advance(interval) => now + interval,
                    ClockMove::Set(time) => time,
                };
                Ok(Answer::Clock(self.now))
            }
            other => panic!("the model does not know {other:?}"),
        }
    }

    /// Works on a copy of the queue, so that a refusal changes nothing.
    fn send(&mut self, name: &Name, messages: &[NewMessage], stores_answer: &Answer) -> Result<Answer, Code> {
        let stores_list = if let Answer::Sent(sent) = stores_answer { &sent[..] } else { &[] };
        let mut queue = self.queues.get(name).cloned().unwrap_or_else(|| empty(name));
        let (pending, mut sent) = (queue.counts(self.now).pending, Vec::new());
        for (index, message) in messages.iter().enumerate() {
            sent.push(queue.send(message, || stores_list.get(index)?.0, self.now)?);
        }

        let created: Vec<_> = sent.iter().filter(|sent| sent.1 == Outcome::Created).map(|sent| sent.0).collect();
        if !created.is_empty() && queue.settings.max_pending.is_some_and(|max| pending + created.len() as u64 > max) {
            return Err(Code::QueueFull);
        }
        for id in created.into_iter().flatten() {
            assert!(self.issued.insert(id.to_string()), "the id {id} is issued twice");
            self.ids.push(id);
        }
        if !messages.is_empty() {
            self.queues.insert(name.clone(), queue);
        }
        Ok(Answer::Sent(sent))
    }

    fn get(&mut self, queue: &Name) -> Result<&mut Queue, Code> {
        self.queues.get_mut(queue).ok_or(Code::NotFound)
    }

    pub fn show(&mut self, queue: &Name, target: &Target) -> Answer {
        let now = self.now;
        self.get(queue).and_then(|queue| Ok(queue.show(queue.position(target)?, now))).unwrap_or_else(Answer::Refused)
    }

    pub fn list(&self, name: &Name, selector: &Selector) -> Answer {
        self.queues.get(name).map_or(Answer::Refused(Code::NotFound), |queue| queue.list(selector, self.now))
    }

    pub fn queues(&self) -> Vec<(Name, Settings, Counts)> {
        self.queues.values().map(|queue| (queue.name.clone(), queue.settings, queue.counts(self.now))).collect()
    }
}

fn empty(name: &Name) -> Queue {
    Queue { name: name.clone(), settings: Settings::default(), entries: Vec::new(), leased_at: Vec::new() }
}

/// Reads the request as JSON, since its fields are private.
fn new_time(request: &Reschedule, now: Time) -> Option<Time> {
    let fields = json!(request);
    let after = || Some(now + fields["after"].as_str()?.parse().ok()?);
    fields["at"].as_str().map_or_else(after, |at| at.parse().ok())
}

/// Merges the change into the settings as JSON, where `null` stands for the default.
fn changed(settings: Settings, change: &SettingsChange) -> Settings {
    fn merge(current: &mut Value, change: &Value, default: &Value) {
        match change {
            Value::Null => *current = default.clone(),
            Value::Object(fields) => {
                fields.iter().for_each(|(name, new)| merge(&mut current[name], new, &default[name]))
            }
            _ => *current = change.clone(),
        }
    }

    let mut merged = json!(settings);
    merge(&mut merged, &json!(change), &json!(Settings::default()));
    serde_json::from_value(merged).expect("merged settings are settings")
}
