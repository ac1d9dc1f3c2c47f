//! Calls inside an application's own PostgreSQL transaction.

use erelong_store::postgres::{Joining, Refusal};

use super::{Call, Commit, Part, SendMany, SendOne, SettleOne};
use crate::postgres::{Transaction, run};
use crate::{Code, Error, Operation, OperationResult, Result, Token};

/// A kind of write that can join a transaction: a send, a completion, or a commit of those.
pub trait Joinable: super::Operation {
    /// Its sends and completions.
    fn into_operations(self) -> Vec<Operation>;

    /// What it returns, from their results.
    fn output(results: Vec<OperationResult>) -> Result<Self::Output>;

    /// Its error, from that of the operation at `index`.
    fn blame(_index: usize, error: Error) -> Error {
        error
    }
}

fn operations_of(part: impl Part) -> Vec<Operation> {
    let mut operations = Vec::new();
    part.add_to(&mut operations);
    operations
}

impl Joinable for SendMany {
    fn into_operations(self) -> Vec<Operation> {
        operations_of(self)
    }

    fn output(results: Vec<OperationResult>) -> Result<Self::Output> {
        let sent = |result| if let OperationResult::Sent(reply) = result { reply.messages } else { Vec::new() };
        Ok(results.into_iter().flat_map(sent).collect())
    }

    fn blame(index: usize, error: Error) -> Error {
        error.in_field(format_args!("messages[{index}]"))
    }
}

impl Joinable for SendOne {
    fn into_operations(self) -> Vec<Operation> {
        operations_of(self)
    }

    fn output(results: Vec<OperationResult>) -> Result<Self::Output> {
        SendMany::output(results)?.pop().ok_or_else(|| Code::UnknownOutcome.because("the reply names no message"))
    }
}

impl Joinable for SettleOne<Token> {
    fn into_operations(self) -> Vec<Operation> {
        operations_of(self)
    }

    fn output(_: Vec<OperationResult>) -> Result<()> {
        Ok(())
    }
}

impl Joinable for Commit {
    fn into_operations(self) -> Vec<Operation> {
        self.0
    }

    fn output(results: Vec<OperationResult>) -> Result<Self::Output> {
        Ok(results)
    }

    fn blame(index: usize, error: Error) -> Error {
        error.in_field(format_args!("operations[{index}]"))
    }
}

impl<O: Joinable> Call<O> {
    /// Makes the call inside the application's own `transaction`, so that it takes effect only if that commits.
    ///
    /// The handle must come from [`Erelong::postgres`](crate::Erelong::postgres), on the same database. A refusal
    /// leaves the transaction as it was. A completion is checked again at the commit, which fails if the lease has
    /// lost its message meanwhile.
    pub async fn within(self, transaction: impl Transaction) -> Result<O::Output> {
        let Some(store) = &self.erelong.postgres else {
            return Err(Error::invalid("only a handle from `Erelong::postgres` can join a transaction; use one"));
        };
        if self.idempotency_key.is_some() {
            return Err(Error::invalid(
                "idempotency_key: the transaction is what happens once; give messages keys instead",
            ));
        }
        let blame = |Refusal { index, error }| index.into_iter().fold(error, |error, index| O::blame(index, error));
        let joining = store.join(self.operation?.into_operations()).await.map_err(blame)?;
        O::output(Joining::results(&run(transaction, joining).await?).map_err(blame)?)
    }
}
