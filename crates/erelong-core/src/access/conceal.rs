//! Taking out of a reply what its caller may not read.

use super::{Action, Identity};
use crate::{Headers, Message, Reply};

impl Identity {
    /// Leaves in the reply to a write only what this caller may read now.
    pub fn conceal(&self, reply: &mut Reply) {
        if let Reply::Message(message) = reply {
            self.conceal_message(message);
        }
    }

    pub fn conceal_message(&self, message: &mut Message) {
        if !self.may(Action::Read, message.queue.as_str()) {
            (message.payload, message.headers, message.last_error) = (None, Headers::default(), None);
        }
    }
}
