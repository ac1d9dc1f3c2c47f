//! The routes of sagas, and of commits.

use erelong_core::Code::{KeyConflict, NotFound, QueueFull, RevisionConflict, SagaFinished, StaleLease, WrongStatus};
use erelong_core::{Command, CommitRequest, Committed, Paging, Query, Saga, SagaFilter, SagaPage, SagaWrite};

use super::route::{Route, route};

pub fn routes() -> Vec<Route> {
    vec![
        route("GET /v1/sagas", "list_sagas", "List the sagas that the caller may see")
            .query::<SagaFilter>()
            .query::<Paging>()
            .read::<SagaPage>(|call| {
                let filter = SagaFilter { phase: call.params.value("phase")?, blocked: call.params.value("blocked")? };
                Ok(Query::Sagas { filter, paging: call.params.paging()? })
            }),
        route("GET /v1/sagas/{id}", "get_saga", "Show a saga")
            .needs("`saga:` on the id")
            .read::<Saga>(|call| Ok(Query::Saga { id: call.path("id")? })),
        route("POST /v1/sagas/{id}", "write_saga", "Start or step a saga, if it is still at this revision")
            .needs("`saga:` on the id, and `send:` on the queue of a timeout")
            .body::<SagaWrite>()
            .errors(&[RevisionConflict, SagaFinished])
            .write::<Saga>(|call| Ok(Command::WriteSaga { id: call.path("id")?, request: call.json()? })),
        route("DELETE /v1/sagas/{id}", "delete_saga", "Erase a saga in any phase, with no timeout")
            .needs("`saga:` on the id")
            .write::<Saga>(|call| Ok(Command::DeleteSaga { id: call.path("id")? })),
        route("POST /v1/commit", "commit", "Apply several operations, all or none")
            .needs("what each operation needs as a call of its own")
            .body::<CommitRequest>()
            .errors(&[NotFound, KeyConflict, WrongStatus, StaleLease, RevisionConflict, SagaFinished, QueueFull])
            .write::<Committed>(|call| Ok(Command::Commit(call.json()?))),
    ]
}
