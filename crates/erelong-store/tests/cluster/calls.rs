//! Requests about the queue `mail`, made as the owner.

use erelong_core::{
    Caller, Command, Counts, Interval, LeaseRequest, Leased, Message, NewMessage, Payload, Query, QueueInfo, Reply,
    Request, Result, SendRequest,
};
use erelong_store::Store;

use crate::trio::eventually;

pub fn sending(message: NewMessage, idempotency_key: Option<&str>) -> Request {
    let send = Command::Send { queue: "mail".parse().unwrap(), request: SendRequest { messages: vec![message] } };
    Request::new(Caller::Owner, send, idempotency_key.map(|key| key.parse().unwrap()).as_ref()).unwrap()
}

pub fn note(text: &str) -> NewMessage {
    NewMessage::new(Payload::binary(text.to_owned()))
}

/// Sends `text` once, through any election on the way.
pub async fn send(store: &dyn Store, text: &str) {
    let request = sending(note(text), Some(&text[..text.len().min(32)]));
    persist(async || store.execute(request.clone()).await).await;
}

pub fn leasing(wait: Interval) -> Request {
    let request = LeaseRequest { max: 1000, lease: None, wait };
    Request::new(Caller::Owner, Command::Lease { queue: "mail".parse().unwrap(), request }, None).unwrap()
}

pub async fn counts(store: &dyn Store) -> Counts {
    let reply = persist(async || store.read(Caller::Owner, Query::Queue { queue: "mail".parse().unwrap() }).await);
    QueueInfo::try_from(reply.await).unwrap().counts
}

/// The payloads in the queue, oldest first.
pub async fn texts(store: &dyn Store) -> Vec<String> {
    let query =
        Query::Messages { queue: "mail".parse().unwrap(), selector: Default::default(), paging: Default::default() };
    let Reply::Messages(page) = persist(async || store.read(Caller::Owner, query.clone()).await).await else {
        panic!()
    };
    page.messages.iter().map(text_of).collect()
}

pub fn leased_texts(reply: Reply) -> Vec<String> {
    Leased::try_from(reply).unwrap().messages.iter().map(text_of).collect()
}

fn text_of(message: &Message) -> String {
    String::from_utf8(message.payload.as_ref().unwrap().as_bytes().to_vec()).unwrap()
}

pub async fn persist(call: impl AsyncFn() -> Result<Reply>) -> Reply {
    let lasting =
        async || Some(call().await).filter(|outcome| !outcome.as_ref().is_err_and(|error| error.code.is_transient()));
    eventually("a reply", lasting).await.unwrap()
}
