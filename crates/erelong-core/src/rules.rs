use serde::{Deserialize, Serialize};
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ticket;
impl Ticket {
    pub fn new(_: &crate::IdempotencyKey, _: &crate::Command) -> Self {
        Self
    }
}
