//! A saga's steps and their options.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Call, Operation, Unwrap};
use crate::{Command, Payload, SagaId, SagaOf, SagaPhase, SagaWrite, Timeout};

/// A write to a saga whose state is an `S`.
#[derive(Debug)]
pub struct Step<S> {
    pub(crate) id: SagaId,
    pub(crate) write: SagaWrite,
    pub(crate) state: PhantomData<fn(S) -> S>,
}

impl<S: DeserializeOwned + 'static> Operation for Step<S> {
    type Output = SagaOf<S>;

    fn prepare(self) -> (Command, Unwrap<SagaOf<S>>) {
        (Command::WriteSaga { id: self.id, request: self.write }, SagaOf::in_reply)
    }
}

impl<S: Serialize> Call<Step<S>> {
    /// Replaces the state.
    pub fn state(self, state: &S) -> Self {
        match Payload::encode(state) {
            Ok(state) => self.with(|step| step.write.state = Some(state)),
            Err(error) => Self { operation: self.operation.and(Err(error.in_field("state"))), ..self },
        }
    }

    /// Replaces the timeout, and makes this caller the saga's creator.
    pub fn timeout(self, timeout: Timeout) -> Self {
        self.with(|step| step.write.timeout = Some(Some(timeout)))
    }

    /// Leaves the saga waiting with no deadline.
    pub fn clear_timeout(self) -> Self {
        self.with(|step| step.write.timeout = Some(None))
    }

    /// Finishes the saga as completed.
    pub fn complete(self) -> Self {
        self.with(|step| step.write.phase = SagaPhase::Completed)
    }

    /// Finishes the saga as cancelled.
    pub fn cancel(self) -> Self {
        self.with(|step| step.write.phase = SagaPhase::Cancelled)
    }
}
