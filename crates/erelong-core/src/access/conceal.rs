//! Taking out of a reply what its caller may not read.

use super::{Action, Identity};
use crate::{Headers, Message, OperationResult, Reply};

impl Identity {
    /// Leaves in the reply to a write only what this caller may read now.
    pub fn conceal(&self, reply: &mut Reply) {
        match reply {
            Reply::Message(message) => self.conceal_message(message),
            Reply::Committed(committed) => {
                for result in &mut committed.results {
                    if let OperationResult::Message(message) = result {
                        self.conceal_message(message);
                    }
                }
            }
            _ => {}
        }
    }

    fn conceal_message(&self, message: &mut Message) {
        if !self.may(Action::Read, message.queue.as_str()) {
            (message.payload, message.headers, message.last_error) = (None, Headers::default(), None);
        }
    }
}
