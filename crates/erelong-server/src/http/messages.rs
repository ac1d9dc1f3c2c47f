//! The routes of messages.

use erelong_core::Code::{KeyConflict, QueueFull, WrongStatus};
use erelong_core::{
    Command, Count, LeaseRequest, Leased, Message, MessagePage, Paging, Purge, Query, Redrive, Reschedule, Selector,
    SendReply, SendRequest, Sent, Settled, Settlement,
};
use schemars::JsonSchema;

use super::ingress;
use super::route::{About, Content, Route, route};

pub fn routes() -> Vec<Route> {
    vec![
        route("POST /v1/queues/{queue}/messages", "send_messages", "Store messages, all or none")
            .needs("`send:` on the queue, and `edit:` to replace")
            .body::<SendRequest>()
            .errors(&[KeyConflict, QueueFull])
            .write::<SendReply>(|call| Ok(Command::Send { queue: call.queue()?, request: call.json()? })),
        route("POST /v1/queues/{queue}/ingress", "ingest_message", "Store raw bytes, with their time in headers")
            .needs("`send:` on the queue")
            .headers(ingress::headers())
            .raw_body()
            .errors(&[KeyConflict, QueueFull])
            .repeatable()
            .handle(Content::json::<Sent>(), ingress::store),
        route("POST /v1/queues/{queue}/lease", "lease_messages", "Take due messages, waiting for them if asked")
            .needs("`lease:` on the queue")
            .body::<LeaseRequest>()
            .write::<Leased>(|call| Ok(Command::Lease { queue: call.queue()?, request: call.json_or_default()? }))
            .unrepeatable(),
        route("POST /v1/queues/{queue}/settle", "settle_messages", "End or extend leases")
            .needs("`lease:` on the queue")
            .body::<Settlement>()
            .write::<Settled>(|call| Ok(Command::Settle { queue: call.queue()?, request: call.json()? })),
        route("GET /v1/queues/{queue}/messages", "list_messages", "List the messages that match")
            .needs("`read:` on the queue")
            .query::<Selector>()
            .query::<Paging>()
            .read::<MessagePage>(|call| {
                let queue = call.queue()?;
                Ok(Query::Messages { queue, selector: call.params.selector()?, paging: call.params.paging()? })
            }),
        show(route("GET /v1/queues/{queue}/messages/{id}", "get_message", "Show a message")),
        show(route("GET /v1/queues/{queue}/keys/{key}", "get_by_key", "Show the message that holds a key")),
        reschedule(route("PATCH /v1/queues/{queue}/messages/{id}", "reschedule_message", "Give a message a new time")),
        reschedule(route(
            "PATCH /v1/queues/{queue}/keys/{key}",
            "reschedule_by_key",
            "Give a key's message a new time",
        )),
        cancel(route("DELETE /v1/queues/{queue}/messages/{id}", "cancel_message", "Cancel a message")),
        cancel(route("DELETE /v1/queues/{queue}/keys/{key}", "cancel_by_key", "Cancel the message that holds a key")),
        route("POST /v1/queues/{queue}/redrive", "redrive_messages", "Start dead messages again")
            .needs(BULK_GRANTS)
            .body::<Redrive>()
            .write::<Count>(|call| Ok(Command::Redrive { queue: call.queue()?, request: call.json()? })),
        route("POST /v1/queues/{queue}/purge", "purge_messages", "Remove messages that are not leased")
            .needs(BULK_GRANTS)
            .body::<Purge>()
            .write::<Count>(|call| Ok(Command::Purge { queue: call.queue()?, request: call.json()? })),
    ]
}

const BULK_GRANTS: &str = "`manage:` on the queue, and `read:` to select by `header` or `error`";

fn show(about: About) -> Route {
    about
        .needs("`read:` on the queue")
        .read::<Message>(|call| Ok(Query::Message { queue: call.queue()?, target: call.target()? }))
}

fn reschedule(about: About) -> Route {
    about.needs("`edit:` on the queue").body::<Reschedule>().errors(&[WrongStatus]).write::<Message>(|call| {
        Ok(Command::Reschedule { queue: call.queue()?, target: call.target()?, request: call.json()? })
    })
}

fn cancel(about: About) -> Route {
    #[derive(JsonSchema)]
    #[expect(dead_code, reason = "it only describes the query")]
    struct Options {
        /// Cancels it even if it is leased.
        force: Option<bool>,
    }

    about.needs("`edit:` on the queue").query::<Options>().errors(&[WrongStatus]).write::<Message>(|call| {
        Ok(Command::Cancel { queue: call.queue()?, target: call.target()?, force: call.params.flag("force")? })
    })
}
