//! Senders, workers and readers.

use erelong::{
    Code, Command, CommitRequest, Extend, Fail, LeaseRequest, Leased, Message, Operation, Query, Reply, SendReply,
    SendRequest, Settled, Settlement, Status, Time, Timeout, Token,
};

use super::calls::{self, try_once, write};
use super::{Crowd, interval, message, queue, some_time};
use crate::history::{Deed, Delivery, Due, Letter, MS, Micros, Outcome, Reading, Sending, Settling, Span, Stored};
use crate::world::{World, time};

pub async fn send(world: &'static World, number: u32) {
    let letter = |index| Letter {
        payload: format!("send-{number}.{index}"),
        due: if fastrand::bool() { Due::Now } else { some_time(world, 500 * MS) },
        group: fastrand::choice([None, None, None, Some("a"), Some("b")]).unwrap().map(String::from),
    };
    let letters: Vec<_> = (0..fastrand::u8(1..=3)).map(letter).collect();
    let messages = letters.iter().map(|Letter { payload, due, group }| {
        group.iter().fold(message(payload, *due), |message, group| message.group(group.parse().unwrap()))
    });
    let command = Command::Send { queue: queue(), request: SendRequest { messages: messages.collect() } };
    let call = write(world, &format!("send-{number}"), command).await.map(|reply| {
        let SendReply { messages } = reply.clone().try_into().unwrap();
        Outcome::Acknowledged(messages.iter().map(|sent| sent.id.to_string()).collect())
    });
    world.history.lock().sendings.push(Sending { letters, call });
}

/// Reads the message that was last acknowledged or the one last settled, where a stale view would show most.
pub async fn read(world: &'static World, _: u32) {
    let newest = {
        let history = world.history.lock();
        let sent = history.sendings.iter().rev().find_map(|sending| match &sending.call.outcome {
            Outcome::Acknowledged(ids) => ids.first(),
            _ => None,
        });
        if fastrand::bool() { sent } else { history.settlings.last().map(|settling| &settling.lease.id) }.cloned()
    };
    let Some(id) = newest else { return };
    let (began_at, query) =
        (time::now(), Query::Message { queue: queue(), target: erelong::Target::Id(id.parse().unwrap()) });
    let found = match calls::read(world, &format!("read {id}"), query).await {
        Ok(message) => Some(stored(&message)),
        Err(error) if error.code == Code::NotFound => None,
        Err(_) => return,
    };
    world.history.lock().readings.push(Reading { id, began_at, found });
}

pub async fn work(crowd: &'static Crowd) {
    while !crowd.is_over() {
        let (length, wait) = (fastrand::i64(50 * MS..450 * MS), fastrand::i64(0..1000 * MS));
        let held = lease(crowd.world, fastrand::u32(1..=5), length, wait.min(crowd.calm_at - time::now())).await;
        if !held.is_empty() {
            crowd.tasks.spawn(handle(crowd, held, length));
        }
        crowd.pause(fastrand::i64(0..700 * MS)).await;
    }
}

pub async fn lease(world: &World, max: u32, length: Micros, wait: Micros) -> Vec<(Token, Delivery)> {
    let (from, request) = (time::now(), LeaseRequest { max, lease: Some(interval(length)), wait: interval(wait) });
    let Ok(reply) = try_once(world, "lease", Command::Lease { queue: queue(), request }, None).await else {
        return Vec::new();
    };
    let (Leased { messages }, span) = (reply.try_into().unwrap(), Span { from, to: time::now() });
    let held = messages.into_iter().map(|message| {
        let (Stored { id, payload, attempts, .. }, leased_until) =
            (stored(&message), message.leased_until.unwrap().as_micros());
        let delivery =
            Delivery { id, payload, attempt: attempts, leased_at: leased_until - length, leased_until, span };
        world.history.lock().deliveries.push(delivery.clone());
        (message.token.unwrap(), delivery)
    });
    held.collect()
}

/// Does one of the things that workers do, outliving the lease and vanishing among them.
async fn handle(crowd: &Crowd, mut held: Vec<(Token, Delivery)>, length: Micros) {
    let (world, is_slow) = (crowd.world, fastrand::u8(..3) == 0);
    crowd.pause(fastrand::i64(if is_slow { length..length + 600 * MS } else { 0..50 * MS })).await;
    match fastrand::u8(..10) {
        0 => return,
        1 => return settle(world, &held, Deed::Fail(fastrand::i64(0..400 * MS))).await,
        2 => {
            settle(world, &held, Deed::Extend(2 * length)).await;
            crowd.pause(fastrand::i64(0..2 * length)).await;
        }
        3 | 4 => commit(world, held.remove(0)).await,
        _ => {}
    }
    settle(world, &held, Deed::Complete).await;
}

pub async fn settle(world: &World, held: &[(Token, Delivery)], deed: Deed) {
    let Some((_, first)) = held.first() else { return };
    let mut request = Settlement::default();
    for token in held.iter().map(|(token, _)| token.clone()) {
        match deed {
            Deed::Fail(after) => request.fail.push(Fail { token, error: None, after: Some(interval(after)) }),
            Deed::Extend(length) => request.extend.push(Extend { token, lease: interval(length) }),
            _ => request.complete.push(token),
        }
    }
    let call = write(world, &name(&deed, first), Command::Settle { queue: queue(), request }).await;
    for (token, lease) in held {
        let call = call.map(|reply: &Reply| {
            let Settled { stale } = reply.clone().try_into().unwrap();
            if stale.contains(token) { Outcome::Refused } else { Outcome::Acknowledged(()) }
        });
        world.history.lock().settlings.push(Settling { lease: lease.clone(), deed: deed.clone(), call });
    }
}

async fn commit(world: &World, (token, lease): (Token, Delivery)) {
    let name = name(&"Commit", &lease);
    let operations = vec![
        Operation::Complete { queue: queue(), token },
        Operation::Send { queue: queue(), message: message(&name, Due::Now) },
    ];
    let call = write(world, &name, Command::Commit(CommitRequest { operations })).await;
    let call = call.map(|_| Outcome::Acknowledged(()));
    world.history.lock().settlings.push(Settling { lease, deed: Deed::Commit(name), call });
}

/// Unique even if the store gives one attempt out twice, which is for the checker to find.
fn name(deed: &impl std::fmt::Debug, lease: &Delivery) -> String {
    format!("{deed:?}/{}/{}/{}", lease.id, lease.attempt, lease.span.to - time::START).replace('"', "")
}

pub fn stored(message: &Message) -> Stored {
    let occurrence = message.headers.get(erelong::Schedule::OCCURRENCE_HEADER);
    Stored {
        id: message.id.to_string(),
        payload: message.payload.as_ref().unwrap().decode().unwrap(),
        attempts: message.attempts,
        is_completed: message.status == Status::Completed,
        created_at: message.created_at.as_micros(),
        saga: message.headers.get(Timeout::ID_HEADER).cloned(),
        occurrence: occurrence.map(|instant| instant.parse::<Time>().unwrap().as_micros()),
    }
}
