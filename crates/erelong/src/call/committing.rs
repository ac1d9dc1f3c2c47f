//! Several calls in one commit.

use super::{Call, Cancel, SendMany, SendOne, SettleOne, Step, Unwrap};
use crate::{Command, CommitRequest, Committed, Erelong, Error, Name, Operation, OperationResult, Token};

/// Several writes, applied in order and all or none.
#[derive(Debug, Default)]
pub struct Commit(pub(super) Vec<Operation>);

impl super::Operation for Commit {
    type Output = Vec<OperationResult>;

    fn prepare(self) -> (Command, Unwrap<Vec<OperationResult>>) {
        (Command::Commit(CommitRequest { operations: self.0 }), |reply| Ok(Committed::try_from(reply)?.results))
    }
}

/// A kind of write that can be part of a commit: a completion, a send, a cancellation or a saga's step.
pub trait Part {
    /// Adds its operations to those of a commit.
    fn add_to(self, operations: &mut Vec<Operation>);
}

impl Part for SettleOne<Token> {
    fn add_to(self, operations: &mut Vec<Operation>) {
        operations.push(Operation::Complete { queue: self.queue, token: self.entry });
    }
}

impl Part for SendOne {
    fn add_to(self, operations: &mut Vec<Operation>) {
        operations.push(Operation::Send { queue: self.queue, message: self.message });
    }
}

impl Part for SendMany {
    fn add_to(self, operations: &mut Vec<Operation>) {
        let send = |message| Operation::Send { queue: self.queue.clone(), message };
        operations.extend(self.messages.into_iter().map(send));
    }
}

impl Part for Cancel {
    fn add_to(self, operations: &mut Vec<Operation>) {
        let Self { queue, target, force } = self;
        operations.push(Operation::Cancel { queue, target, force, if_pending: false });
    }
}

/// A cancellation that does not fail its commit.
#[derive(Debug)]
pub struct CancelIfPending(Cancel);

impl Part for CancelIfPending {
    fn add_to(self, operations: &mut Vec<Operation>) {
        let Cancel { queue, target, force } = self.0;
        operations.push(Operation::Cancel { queue, target, force, if_pending: true });
    }
}

impl Call<Cancel> {
    /// For a [commit](Erelong::commit): a message that is missing, leased or finished is only reported.
    pub fn if_pending(self) -> Call<CancelIfPending> {
        let Self { erelong, operation, idempotency_key } = self;
        Call { erelong, operation: operation.map(CancelIfPending), idempotency_key }
    }
}

impl<S> Part for Step<S> {
    fn add_to(self, operations: &mut Vec<Operation>) {
        operations.push(Operation::Saga { id: self.id, write: self.write });
    }
}

impl Erelong {
    /// Starts a commit of up to 1,000 operations, which are applied all or none. It returns a result for each.
    ///
    /// ```
    /// # #[tokio::main]
    /// # async fn main() -> anyhow::Result<()> {
    /// # let directory = tempfile::tempdir()?;
    /// # let erelong = erelong::Erelong::open(&directory).await?;
    /// let (orders, invoices) = (erelong.sagas::<u32>(), erelong.queue::<u32>("invoices")?);
    /// let place = || erelong.commit().and(invoices.send(&1250)).and(orders.start("order-42", &1250));
    /// assert_eq!(place().await?.len(), 2);
    ///
    /// assert_eq!(place().await.unwrap_err().code, erelong::Code::RevisionConflict);
    /// assert_eq!(invoices.info().await?.counts.pending, 1);
    /// # Ok(erelong.close().await?) }
    /// ```
    pub fn commit(&self) -> Call<Commit> {
        Call::new(self, Ok(Commit::default()))
    }
}

impl Call<Commit> {
    /// Adds a call, in place of awaiting it. It must come from the same handle as the commit, or a clone of it.
    pub fn and(mut self, call: Call<impl Part>) -> Self {
        self.operation = self.operation.and_then(|Commit(mut operations)| {
            let part = match call {
                Call { idempotency_key: Some(_), .. } => {
                    Err(Error::invalid("idempotency_key: give it to the whole commit instead"))
                }
                Call { erelong, .. } if !erelong.is(&self.erelong) => Err(other_handle()),
                Call { operation, .. } => operation,
            };
            part.map_err(|error| error.in_field(format_args!("operations[{}]", operations.len())))?
                .add_to(&mut operations);
            Ok(Commit(operations))
        });
        self
    }

    /// Adds the completion of a worker's message, ahead of what might cancel or replace it.
    pub(crate) fn completing(mut self, erelong: &Erelong, queue: Name, token: Token) -> Self {
        if !erelong.is(&self.erelong) {
            self.operation = Err(other_handle());
        }
        self.with(|commit| commit.0.insert(0, Operation::Complete { queue, token }))
    }
}

fn other_handle() -> Error {
    Error::invalid("a commit cannot span handles; make all of its calls from one, or from its clones")
}
