//! Replies, in a form that both a store and the model can give.

use erelong_core::{
    Body, Code, Counts, Message, MessageId, Name, Outcome, Reply, Result, Settings, Status, Time, Token,
};

/// Ids and tokens are opaque, so the model takes them from the store's answer. `None` is one that the store owed.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Sent(Vec<(Option<MessageId>, Outcome, Option<Time>)>),
    Messages(Vec<View>),
    Stale(Vec<Token>),
    Count(u64),
    Queue(Name, Settings, Counts),
    Clock(Time),
    Refused(Code),
}

/// All that a caller sees of a message.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub id: Option<MessageId>,
    pub queue: Name,
    pub status: Status,
    pub created_at: Time,
    pub visible_after: Option<Time>,
    pub asked_for: Option<Time>,
    pub expires_at: Option<Time>,
    pub held_by: Option<MessageId>,
    pub attempts: u32,
    pub finished_at: Option<Time>,
    pub token: Option<Token>,
    pub leased_until: Option<Time>,
    pub last_error: Option<String>,
    pub body: Body,
}

impl View {
    pub fn of(message: &Message) -> Self {
        let payload = message.payload.clone().expect("an admin sees payloads");
        Self {
            id: Some(message.id),
            queue: message.queue.clone(),
            status: message.status,
            created_at: message.created_at,
            visible_after: message.visible_after,
            asked_for: message.asked_for,
            expires_at: message.expires_at,
            held_by: message.held_by,
            attempts: message.attempts,
            finished_at: message.finished_at,
            token: message.token.clone(),
            leased_until: message.leased_until,
            last_error: message.last_error.clone(),
            body: Body {
                payload,
                headers: message.headers.clone(),
                key: message.key.clone(),
                group: message.group.clone(),
            },
        }
    }
}

impl Answer {
    pub fn of(reply: &Result<Reply>) -> Self {
        match reply {
            Ok(Reply::Sent(reply)) => Self::Sent(
                reply.messages.iter().map(|sent| (Some(sent.id), sent.outcome, sent.visible_after)).collect(),
            ),
            Ok(Reply::Leased(leased)) => Self::Messages(leased.messages.iter().map(View::of).collect()),
            Ok(Reply::Message(message)) => Self::Messages(vec![View::of(message)]),
            Ok(Reply::Settled(settled)) => Self::Stale(settled.stale.clone()),
            Ok(Reply::Count(reply)) => Self::Count(reply.count),
            Ok(Reply::Queue(queue)) => Self::queue(&queue.name, queue.settings, queue.counts),
            Ok(Reply::Clock(reading)) => Self::Clock(reading.now),
            Ok(other) => panic!("no step should give {other:?}"),
            Err(error) => Self::Refused(error.code),
        }
    }

    /// The reply to a change of a queue. It may or may not count the messages that the change removes.
    pub fn queue(name: &Name, settings: Settings, mut counts: Counts) -> Self {
        (counts.completed, counts.cancelled) = (0, 0);
        Self::Queue(name.clone(), settings, counts)
    }

    /// Panics with the first place where the store's answer differs from the model's.
    pub fn assert_is(&self, expected: &Self) {
        fn first_difference<T: PartialEq + std::fmt::Debug>(store: &[T], model: &[T]) -> (String, String) {
            let index = std::iter::zip(store, model).take_while(|(store, model)| store == model).count();
            let describe = |list: &[T]| format!("item {index} of {}: {:?}", list.len(), list.get(index));
            (describe(store), describe(model))
        }

        let (store, model) = match (self, expected) {
            _ if self == expected => return,
            (Self::Sent(store), Self::Sent(model)) => first_difference(store, model),
            (Self::Messages(store), Self::Messages(model)) => first_difference(store, model),
            (Self::Stale(store), Self::Stale(model)) => first_difference(store, model),
            _ => (format!("{self:?}"), format!("{expected:?}")),
        };
        panic!("the answers differ\n  store: {store:.1000}\n  model: {model:.1000}");
    }
}
