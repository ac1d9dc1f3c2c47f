//! Sending: new messages, duplicates and replacements.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::slice;

use foldhash::{HashMap, HashMapExt};

use super::groups;
use crate::error::quote;
use crate::rules::{Stamp, alarms, queues};
use crate::tables::{GroupId, KeyRole, Queue, Row, State, Tables};
use crate::{Body, Code, Key, Name, NewMessage, OnConflict, Outcome, Result, SendReply, Sent, Seq, Status, Time};

pub(in crate::rules) async fn send(
    tables: &mut impl Tables,
    stamp: Stamp,
    name: &Name,
    messages: &[NewMessage],
) -> Result<SendReply> {
    store(tables, stamp, name, messages, false).await
}

/// Sends alarms for which room was found already.
pub(in crate::rules) async fn send_admitted(
    tables: &mut impl Tables,
    stamp: Stamp,
    name: &Name,
    messages: &[NewMessage],
) -> Result<SendReply> {
    store(tables, stamp, name, messages, true).await
}

/// Stores a message that the store has accepted already, outside any command, so that no cap may refuse it.
pub async fn admit(tables: &mut impl Tables, stamp: Stamp, name: &Name, message: &NewMessage) -> Result<SendReply> {
    send_admitted(tables, stamp, name, slice::from_ref(message)).await
}

async fn store(
    tables: &mut impl Tables,
    stamp: Stamp,
    name: &Name,
    messages: &[NewMessage],
    are_admitted: bool,
) -> Result<SendReply> {
    if messages.is_empty() {
        return Ok(SendReply { messages: Vec::new() });
    }
    let queue = queues::find_or_create(tables, stamp, name).await?;
    let mut plan = Plan::start(tables, &queue, stamp.now, messages).await?;
    let mut decisions = Vec::with_capacity(messages.len());
    for (index, message) in messages.iter().enumerate() {
        let decision = plan.decide(tables, message).await;
        decisions.push(decision.map_err(|error| error.code.because(format!("messages[{index}].{error}")))?);
    }
    if !are_admitted {
        check_room(tables, &queue, plan.created.len()).await?;
    }
    let first = plan.write(tables).await?;

    let sent = |Decision { place, outcome, visible_after }| {
        let seq = match place {
            Place::New(index) => first + index as Seq,
            Place::Stored(seq) => seq,
        };
        Sent { id: queue.message_id(seq), outcome, visible_after }
    };
    Ok(SendReply { messages: decisions.into_iter().map(sent).collect() })
}

async fn check_room(tables: &mut impl Tables, queue: &Queue, added: usize) -> Result<()> {
    let Some(max) = queue.settings.max_pending.filter(|_| added > 0) else { return Ok(()) };
    let pending = tables.counts(queue.id).await?.pending;
    let timeouts = alarms::waiting_for_room(tables, &queue.name).await?;
    if pending + timeouts + added as u64 > max {
        let ahead = if timeouts > 0 {
            format!(" and {timeouts} timeouts or occurrences waiting for room")
        } else {
            String::new()
        };
        return Err(Code::QueueFull.because(format!(
            "queue {} has {pending} pending messages{ahead}, and {added} more would pass its max_pending of {max}; \
             wait for workers, or raise it",
            queue.name
        )));
    }
    Ok(())
}

/// A message that this send creates, or one that was there before.
#[derive(Clone, Copy)]
enum Place {
    New(usize),
    Stored(Seq),
}

struct Decision {
    place: Place,
    outcome: Outcome,
    visible_after: Option<Time>,
}

/// A message that held one of the send's keys when it began.
struct Holder<'a> {
    state: State,
    changed: bool,
    new_body: Option<Cow<'a, Body>>,
}

/// What a send will write. Each message is decided as if those before it were already stored.
struct Plan<'a> {
    queue: &'a Queue,
    now: Time,
    created: Vec<(State, Cow<'a, Body>)>,
    stored: BTreeMap<Seq, Holder<'a>>,
    keys: HashMap<&'a Key, Place>,
}

impl<'a> Plan<'a> {
    async fn start(tables: &mut impl Tables, queue: &'a Queue, now: Time, messages: &'a [NewMessage]) -> Result<Self> {
        let keys: Vec<_> = messages.iter().filter_map(|message| message.body.key.as_ref()).collect();
        let created = Vec::with_capacity(messages.len());
        let mut plan = Self { queue, now, created, stored: BTreeMap::new(), keys: HashMap::with_capacity(keys.len()) };
        if keys.is_empty() {
            return Ok(plan);
        }
        let holders = tables.key_holders(queue.id, &keys).await?;
        plan.keys.extend(keys.iter().zip(&holders).filter_map(|(key, seq)| Some((*key, Place::Stored((*seq)?)))));
        let mut seqs: Vec<_> = holders.into_iter().flatten().collect();
        seqs.sort_unstable();
        seqs.dedup();
        for Row { seq, state } in tables.rows(queue.id, &seqs).await? {
            plan.stored.insert(seq, Holder { state: state.at(now, &queue.settings), changed: false, new_body: None });
        }
        Ok(plan)
    }

    async fn decide(&mut self, tables: &mut impl Tables, message: &'a NewMessage) -> Result<Decision> {
        let body = &message.body;
        let visible_after = message.visibility.resolve(self.now)?;
        let Some((key, &place)) = body.key.as_ref().and_then(|key| self.keys.get_key_value(key)) else {
            return Ok(self.create(message, visible_after));
        };
        let (state, _) = self.holder(place);
        let is_free = state.status() == Status::Cancelled;
        match if is_free { OnConflict::Replace } else { message.on_conflict } {
            OnConflict::Error if self.body(tables, place).await?.payload.as_bytes() != body.payload.as_bytes() => {
                Err(Code::KeyConflict.because(format!(
                    "key: {} belongs to a message with another payload; use another key, or on_conflict \"keep\" or \
                     \"replace\"",
                    quote(key.as_str())
                )))
            }
            OnConflict::Error | OnConflict::Keep => {
                Ok(Decision { place, outcome: Outcome::Duplicate, visible_after: state.visible_after })
            }
            OnConflict::Replace if state.status().is_pending() => {
                let keeps_group = state.group.map(|it| it.id) == body.group.as_ref().map(GroupId::of);
                let body = match keeps_group {
                    true => Cow::Borrowed(body),
                    false => Cow::Owned(Body { group: self.body(tables, place).await?.group.clone(), ..body.clone() }),
                };
                let new = State::new(&body, message.expires_at, visible_after, self.now);
                self.change(place, state.replaced_by(new), Some(body));
                Ok(Decision { place, outcome: Outcome::Replaced, visible_after })
            }
            OnConflict::Replace => {
                self.change(place, state.superseded(), None);
                Ok(self.create(message, visible_after))
            }
        }
    }

    fn create(&mut self, message: &'a NewMessage, visible_after: Option<Time>) -> Decision {
        let (place, body) = (Place::New(self.created.len()), &message.body);
        self.created.push((State::new(body, message.expires_at, visible_after, self.now), Cow::Borrowed(body)));
        if let Some(key) = &body.key {
            self.keys.insert(key, place);
        }
        Decision { place, outcome: Outcome::Created, visible_after }
    }

    /// The state of a key's holder, and its body if this send gave it that.
    fn holder(&self, place: Place) -> (State, Option<&Body>) {
        match place {
            Place::New(index) => (self.created[index].0, Some(&self.created[index].1)),
            Place::Stored(seq) => (self.stored[&seq].state, self.stored[&seq].new_body.as_deref()),
        }
    }

    fn change(&mut self, place: Place, state: State, new_body: Option<Cow<'a, Body>>) {
        match place {
            Place::New(index) => {
                let (old_state, old_body) = &mut self.created[index];
                *old_state = state;
                if let Some(body) = new_body {
                    *old_body = body;
                }
            }
            Place::Stored(seq) => {
                let new_body = new_body.or_else(|| self.stored.remove(&seq)?.new_body);
                self.stored.insert(seq, Holder { state, changed: true, new_body });
            }
        }
    }

    async fn body(&self, tables: &mut impl Tables, place: Place) -> Result<Cow<'_, Body>> {
        match (place, self.holder(place)) {
            (_, (_, Some(planned))) => Ok(Cow::Borrowed(planned)),
            (Place::Stored(seq), (state, None)) => {
                let mut contents = tables.contents(self.queue.id, slice::from_ref(&Row { seq, state })).await?;
                Ok(Cow::Owned(contents.remove(0).body))
            }
            (Place::New(_), (_, None)) => unreachable!("a new message has its body at hand"),
        }
    }

    /// Returns the number of the first new message.
    async fn write(&self, tables: &mut impl Tables) -> Result<Seq> {
        let queue = self.queue.id;
        let mut changed = Vec::new();
        for (&seq, holder) in self.stored.iter().filter(|(_, holder)| holder.changed) {
            changed.push(Row { seq, state: holder.state });
            if let Some(body) = &holder.new_body {
                tables.replace_body(queue, seq, body).await?;
            }
        }
        groups::save(tables, queue, &mut changed).await?;

        let mut created: Vec<_> = self.created.iter().map(|(state, body)| (*state, &**body)).collect();
        if !tables.keeps_groups() {
            created.iter_mut().for_each(|(state, _)| groups::leave_for_upkeep(state));
        }
        let first = tables.append(queue, &created).await?;
        let numbered = || (first..).zip(&created);
        let holders = numbered().filter(|(_, (state, _))| state.key == KeyRole::Holds);
        let keys: Vec<_> = holders.filter_map(|(seq, (_, body))| Some((body.key.as_ref()?, Some(seq)))).collect();
        tables.set_keys(queue, &keys).await?;

        let unfiled = numbered().filter(|(_, (state, _))| groups::next_turn(state).is_some());
        let mut unfiled: Vec<_> = unfiled.map(|(seq, &(state, _))| Row { seq, state }).collect();
        if !unfiled.is_empty() {
            groups::save(tables, queue, &mut unfiled).await?;
        }
        Ok(first)
    }
}
