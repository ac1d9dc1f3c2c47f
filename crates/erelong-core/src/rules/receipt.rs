//! Receipts: what makes a repeated write count once.

use serde::{Deserialize, Serialize};

use super::{Applied, Progress};
use crate::access::Actor;
use crate::tables::{self, Family, RecordKey, Tables};
use crate::{
    Code, Command, Done, IdempotencyKey, Interval, MessageId, Outcome, Reply, Result, SendReply, Sent, Time, short_hash,
};

const FORGET_STEP: usize = 1024;

/// Keys up to this long are stored as they are, so that a client that counts its keys writes neighbouring rows.
const PLAIN_KEY_BYTES_MAX: usize = 48;

/// An idempotency key and a hash of the command that it came with, both prepared before they reach the writer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ticket {
    key: Vec<u8>,
    command: [u8; 16],
}

impl Ticket {
    pub fn new(key: &IdempotencyKey, command: &Command) -> Self {
        let key = match key.as_str().as_bytes() {
            plain if plain.len() <= PLAIN_KEY_BYTES_MAX => plain.to_vec(),
            // No key has a zero byte, so this is never a plain one.
            long => [&[0][..], &short_hash::<16>(&[long])].concat(),
        };
        Self { key, command: command.fingerprint() }
    }
}

#[derive(Serialize, Deserialize)]
struct Receipt {
    command: [u8; 16],
    expires_at: Time,
    outcome: Stored,
}

#[derive(Serialize, Deserialize)]
enum Stored {
    /// Sends are most of all receipts, so theirs are compact.
    Sent(Vec<(MessageId, Outcome, Option<Time>)>),
    Json(String),
    /// A redrive or purge that is under way, which a repeat takes up.
    Partly(Progress),
}

#[expect(clippy::large_enum_variant, reason = "it is matched at once, and never stored")]
pub(super) enum Recalled {
    Nothing,
    Partly(Progress),
    Done(Reply),
}

/// The place of one principal's receipt for one idempotency key.
pub(super) struct Slot<'a> {
    key: RecordKey,
    ticket: &'a Ticket,
    found: Option<Receipt>,
}

impl<'a> Slot<'a> {
    pub async fn find(tables: &mut impl Tables, actor: Actor, ticket: &'a Ticket) -> Result<Self> {
        let key = RecordKey::new(Family::Receipt, &[&actor.0.to_be_bytes(), &ticket.key]);
        Ok(Self { found: tables::load(tables, &key).await?, key, ticket })
    }

    pub fn recall(&self, now: Time) -> Result<Recalled> {
        let Some(receipt) = self.found.as_ref().filter(|receipt| now < receipt.expires_at) else {
            return Ok(Recalled::Nothing);
        };
        if receipt.command != self.ticket.command {
            let detail = "this idempotency key was used for another request within the hour; give each request its own";
            return Err(Code::IdempotencyMismatch.because(detail));
        }
        Ok(match &receipt.outcome {
            Stored::Sent(sent) => {
                let messages = sent.iter().map(|&(id, outcome, visible_after)| Sent { id, outcome, visible_after });
                Recalled::Done(SendReply { messages: messages.collect() }.into())
            }
            Stored::Json(json) => Recalled::Done(serde_json::from_str(json).map_err(|cause| {
                Code::UnknownOutcome.because(format!("the request was applied, but its reply cannot be read: {cause}"))
            })?),
            Stored::Partly(progress) => Recalled::Partly(*progress),
        })
    }

    pub async fn fill(self, tables: &mut impl Tables, now: Time, life: Interval, applied: &Applied) -> Result<()> {
        let outcome = match applied {
            Applied::Done(Reply::Sent(reply)) => {
                Stored::Sent(reply.messages.iter().map(|sent| (sent.id, sent.outcome, sent.visible_after)).collect())
            }
            Applied::Done(reply) => Stored::Json(serde_json::to_string(reply).expect("a reply has a JSON form")),
            Applied::Again(progress) => Stored::Partly(*progress),
            Applied::Leased(_) => return Ok(()),
        };
        // A move of the clock must not outrun its own receipt.
        let now = if let Applied::Done(Reply::Clock(reading)) = applied { reading.now } else { now };
        let receipt = Receipt { command: self.ticket.command, expires_at: now + life, outcome };
        if let Some(old) = &self.found {
            tables.set_record(&self.expiry_key(old), None).await?;
        }
        tables.set_record(&self.expiry_key(&receipt), Some(&[])).await?;
        tables::save(tables, &self.key, &receipt).await
    }

    fn expiry_key(&self, receipt: &Receipt) -> RecordKey {
        RecordKey::timed(Family::ReceiptExpiry, receipt.expires_at, self.key.parts())
    }
}

pub(super) async fn forget_old(tables: &mut impl Tables, now: Time) -> Result<Done> {
    for expiry in tables.timeline(Family::ReceiptExpiry, now, FORGET_STEP).await? {
        tables.set_record(&RecordKey::new(Family::Receipt, &[expiry.split_time().1]), None).await?;
        tables.set_record(&expiry, None).await?;
    }
    Ok(Done {})
}
