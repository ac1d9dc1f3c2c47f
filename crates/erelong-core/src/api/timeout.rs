//! The message that a saga sends at its deadline.

use schemars::JsonSchema;
use serde::de::MapAccess;
use serde::{Deserialize, Deserializer, Serialize};

use crate::json::schema::without;
use crate::json::{Beside, beside, once};
use crate::{Error, Interval, Name, NewMessage, Result, SagaId, Time, Visibility};

/// What a saga sends if it is still waiting at its deadline.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(deny_unknown_fields, transform = without("key on_conflict"))]
pub struct Timeout {
    /// Where the message goes.
    pub queue: Name,
    /// A message without a key. Its `at` or `after` is the deadline.
    #[serde(flatten)]
    pub message: NewMessage,
    /// Whether the deadline ends the saga. If not, the saga goes on waiting for its next step.
    #[serde(rename = "final")]
    #[schemars(default = "is_final_by_default")]
    pub is_final: bool,
}

fn is_final_by_default() -> bool {
    true
}

impl Timeout {
    /// The header that names the saga.
    pub const ID_HEADER: &str = "saga-id";
    /// The header that gives the revision that was waiting.
    pub const REVISION_HEADER: &str = "saga-revision";

    /// A timeout that ends its saga.
    pub fn new(queue: Name, message: NewMessage) -> Self {
        Self { queue, message, is_final: true }
    }

    /// Sets the deadline to `time`.
    pub fn at(self, time: impl Into<Time>) -> Self {
        Self { message: self.message.at(time), ..self }
    }

    /// Sets the deadline to `delay` after the store applies the write.
    pub fn after(self, delay: impl Into<Interval>) -> Self {
        Self { message: self.message.after(delay), ..self }
    }

    /// Adds a header to the message.
    pub fn header(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { message: self.message.header(name, value), ..self }
    }

    /// Leaves the saga waiting, with no deadline, once the message is sent.
    pub fn not_final(self) -> Self {
        Self { is_final: false, ..self }
    }

    /// Checks now whatever could stop the message at the deadline, when nobody would be there to hear of it.
    pub(crate) fn check(&self, saga: &SagaId) -> Result<()> {
        const OWN: [&str; 2] = [Timeout::ID_HEADER, Timeout::REVISION_HEADER];
        const REVISION_DIGITS_MAX: usize = u64::MAX.ilog10() as usize + 1;

        let headers = &self.message.body.headers;
        if self.message.body.key.is_some() {
            return Err(Error::invalid("key: a timeout is sent exactly once without one; remove it"));
        }
        self.message.check()?;
        if self.message.visibility == Visibility::Immediate {
            return Err(Error::invalid("after: a timeout needs a deadline; give `at` or `after`"));
        }
        headers.check_beside(OWN, saga.as_str().len() + REVISION_DIGITS_MAX).map_err(|error| error.in_field("headers"))
    }
}

#[derive(Default)]
struct OwnFields {
    queue: Option<Name>,
    is_final: Option<bool>,
}

impl Beside for OwnFields {
    const NAMES: &str = "`queue`, `final`";

    fn take<'de, A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<bool, A::Error> {
        match name {
            "queue" => once(&mut self.queue, "queue", map),
            "final" => once(&mut self.is_final, "final", map),
            _ => Ok(false),
        }
    }
}

impl<'de> Deserialize<'de> for Timeout {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (own, message): (OwnFields, _) = beside(deserializer)?;
        let queue = own.queue.ok_or_else(|| serde::de::Error::missing_field("queue"))?;
        Ok(Self { queue, message, is_final: own.is_final.unwrap_or_else(is_final_by_default) })
    }
}
