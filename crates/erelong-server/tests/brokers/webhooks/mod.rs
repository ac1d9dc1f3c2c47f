//! From a queue to a webhook.

mod failures;
mod receiver;
mod requests;

use self::receiver::Receiver;
use crate::support::{Launch, Server};

pub const SECRET: &str = "whsec_ZXJlbG9uZydzIHNlY3JldCBmb3IgaXRzIHRlc3Rz";

/// A server that posts the queue `out` to `url`. `more` is added to its `webhook` table.
fn posting_to(url: &str, more: &str) -> Launch {
    let config = format!("[[outbox]]\nqueue = 'out'\nwebhook = {{ url = '{url}', secret_env = 'HOOK_SECRET' {more} }}");
    Server::launch().env("HOOK_SECRET", SECRET).config(config)
}

fn local(port: u16) -> String {
    format!("http://127.0.0.1:{port}/hook")
}
