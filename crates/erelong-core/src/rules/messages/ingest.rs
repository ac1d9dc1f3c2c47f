//! Ingress: a send that a redelivery repeats harmlessly, and that keeps what it cannot accept as dead letters.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::{groups, send};
use crate::error::quote;
use crate::rules::{Stamp, queues};
use crate::tables::{LastError, Queue, Row, Tables, Weight};
use crate::{Code, Key, Name, NewMessage, Outcome, Result, SendReply, Sent, Seq, Unfit, Visibility, short_hash};

pub(in crate::rules) async fn ingest(
    tables: &mut impl Tables,
    stamp: Stamp,
    name: &Name,
    messages: &[NewMessage],
    unfit: &Unfit,
) -> Result<SendReply> {
    let mut reasons: BTreeMap<_, _> = unfit.listed().iter().cloned().collect();
    let mut messages = Cow::Borrowed(messages);
    for index in 0..messages.len() {
        if let Err(error) = messages[index].visibility.resolve(stamp.now) {
            if *unfit == Unfit::Refuse {
                return Err(error);
            }
            reasons.insert(index, error.detail);
            messages.to_mut()[index].visibility = Visibility::Immediate;
        }
    }
    let mut reply = send(tables, stamp, name, &messages).await?;
    if reasons.is_empty() && reply.messages.iter().all(|sent| sent.outcome == Outcome::Created) {
        return Ok(reply);
    }

    let queue = queues::find_or_create(tables, stamp, name).await?;
    let conflicts = conflicts(tables, &queue, &messages, &reply.messages).await?;
    let mut rivals = Vec::with_capacity(conflicts.len());
    for &index in &conflicts {
        let message = &messages[index];
        let key = message.body.key.as_ref().expect("a duplicate has a key");
        let reason = format!(
            "the key {} belongs to a message with another body; give each message an id of its own",
            quote(key.as_str())
        );
        if *unfit == Unfit::Refuse {
            return Err(Code::KeyConflict.because(reason));
        }
        reasons.insert(index, reason);
        rivals.push(message.clone().key(rival_key(key, message)));
    }
    for (index, sent) in conflicts.into_iter().zip(send(tables, stamp, name, &rivals).await?.messages) {
        reply.messages[index] = sent;
    }

    let created = reasons.iter().filter(|(index, _)| reply.messages[**index].outcome == Outcome::Created);
    let reasons = created.map(|(index, reason)| (reply.messages[*index].id.seq, reason.as_str())).collect();
    bury(tables, stamp, &queue, reasons).await?;
    Ok(reply)
}

/// The indexes of the duplicates whose payload is not that of the message with their key, in rising order.
async fn conflicts(
    tables: &mut impl Tables,
    queue: &Queue,
    messages: &[NewMessage],
    sent: &[Sent],
) -> Result<Vec<usize>> {
    let mut duplicates = BTreeMap::<Seq, Vec<usize>>::new();
    for (index, sent) in sent.iter().enumerate().filter(|(_, sent)| sent.outcome == Outcome::Duplicate) {
        duplicates.entry(sent.id.seq).or_default().push(index);
    }
    let holders = tables.rows(queue.id, &duplicates.keys().copied().collect::<Vec<_>>()).await?;
    let (mut holders, mut conflicts) = (&holders[..], Vec::new());
    while !holders.is_empty() {
        let some;
        (some, holders) = holders.split_at(Weight::fitting(holders.iter().map(|row| &row.state)));
        for (row, content) in some.iter().zip(tables.contents(queue.id, some).await?) {
            let differs = |index: &&usize| messages[**index].body.payload.as_bytes() != content.body.payload.as_bytes();
            conflicts.extend(duplicates[&row.seq].iter().filter(differs));
        }
    }
    conflicts.sort_unstable();
    Ok(conflicts)
}

/// The key of a message whose own is taken. With it, a redelivery of that message is a duplicate too.
fn rival_key(taken: &Key, message: &NewMessage) -> Key {
    let hash = u128::from_be_bytes(short_hash(&[taken.as_str().as_bytes(), &[0], message.body.payload.as_bytes()]));
    format!("erelong:conflict:{hash:032x}").parse().expect("this is a key")
}

async fn bury(tables: &mut impl Tables, stamp: Stamp, queue: &Queue, reasons: BTreeMap<Seq, &str>) -> Result<()> {
    let mut rows = tables.rows(queue.id, &reasons.keys().copied().collect::<Vec<_>>()).await?;
    for Row { seq, state } in &mut rows {
        *state = state.dead(stamp.now);
        state.error = LastError::Text(Weight::of_error(reasons[seq]));
    }
    groups::save(tables, queue.id, &mut rows).await?;
    tables.set_errors(queue.id, &Vec::from_iter(reasons)).await
}
