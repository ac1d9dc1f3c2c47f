//! Taking in messages that came over a transport.

use serde::{Deserialize, Serialize};

use crate::limits::{ERROR_BYTES_MAX, REQUEST_BYTES_MAX, check_batch};
use crate::{Code, Error, OnConflict, Result, SendRequest};

/// What [`Command::Ingest`](crate::Command::Ingest) does with a message that can never be accepted: its key belongs to
/// another payload, or its delay ends after the year 9998.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unfit {
    /// The command fails, since the sender is there to be told.
    Refuse,
    /// It is stored dead. So are the messages listed here by index, each with its reason.
    Bury(Vec<(usize, String)>),
}

impl Unfit {
    /// Checks the messages as a send would, except that their keys may be the engine's own.
    pub(crate) fn check(&self, request: &SendRequest) -> Result<()> {
        check_batch("messages", request.messages.len())?;
        for message in &request.messages {
            message.body.check()?;
            if message.on_conflict != OnConflict::Keep {
                return Err(Error::invalid("on_conflict: ingress decides conflicts itself; give \"keep\""));
            }
        }
        if request.bytes() > REQUEST_BYTES_MAX {
            return Err(Code::TooLarge.because(format!("messages: together they are over {REQUEST_BYTES_MAX} bytes")));
        }
        let is_sound = |(index, reason): &(usize, String)| {
            *index < request.messages.len() && (1..=ERROR_BYTES_MAX).contains(&reason.len())
        };
        if !self.listed().iter().all(is_sound) {
            return Err(Error::invalid("unfit: give each the index of a message, and a reason of up to 4 KiB"));
        }
        check_batch("unfit", self.listed().len())
    }

    pub(crate) fn listed(&self) -> &[(usize, String)] {
        match self {
            Self::Refuse => &[],
            Self::Bury(listed) => listed,
        }
    }
}
