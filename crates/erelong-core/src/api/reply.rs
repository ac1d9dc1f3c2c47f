//! Everything that a store can answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::journal::{Catalog, Content, Fence, Found, Header};
use crate::{
    ClockReading, Code, Committed, DuePage, Error, Fired, Forecast, KeyInfo, Leased, Message, MessagePage, NewKey,
    Overview, PrincipalInfo, PrincipalPage, QueueInfo, QueuePage, Result, Saga, SagaPage, Schedule, SchedulePage,
    SendReply, Settled, Whoami,
};

/// How many messages were, or would be, changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Count {
    /// The number.
    pub count: u64,
}

/// A success with nothing more to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Done {}

macro_rules! replies {
    ($($variant:ident($body:ty)),* $(,)?) => {
        /// The answer to a [`Command`](crate::Command) or [`Query`](crate::Query), each of which names its type.
        /// `try_into` unwraps it.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub enum Reply {
            $(#[doc = concat!("A [`", stringify!($body), "`].")] $variant($body),)*
        }

        impl Reply {
            /// Appends the JSON that the HTTP API returns for it.
            pub fn write_json(&self, buffer: &mut Vec<u8>) -> serde_json::Result<()> {
                match self {
                    $(Self::$variant(body) => serde_json::to_writer(buffer, body),)*
                }
            }
        }

        $(
            impl From<$body> for Reply {
                fn from(body: $body) -> Self {
                    Self::$variant(body)
                }
            }

            impl TryFrom<Reply> for $body {
                type Error = Error;

                fn try_from(reply: Reply) -> Result<Self> {
                    match reply {
                        Reply::$variant(body) => Ok(body),
                        _ => Err(Code::UnknownOutcome.because(concat!("the store's reply is not a ", stringify!($body)))),
                    }
                }
            }
        )*
    };
}

// Receipts store these variants by name.
replies! {
    Sent(SendReply),
    Leased(Leased),
    Settled(Settled),
    Message(Message),
    Messages(MessagePage),
    Count(Count),
    Queue(QueueInfo),
    Queues(QueuePage),
    Overview(Overview),
    Forecast(Forecast),
    Whoami(Whoami),
    Principal(PrincipalInfo),
    Principals(PrincipalPage),
    Key(KeyInfo),
    NewKey(NewKey),
    Clock(ClockReading),
    Done(Done),
    Saga(Saga),
    Sagas(SagaPage),
    Schedule(Schedule),
    Schedules(SchedulePage),
    Committed(Committed),
    Due(DuePage),
    Fired(Fired),
    JournalHeader(Header),
    JournalFound(Found),
    JournalFence(Fence),
    JournalPage(Content),
    JournalCatalog(Catalog),
}
