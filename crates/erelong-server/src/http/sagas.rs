//! The routes of sagas, and of commits.

use axum::Router;
use axum::routing::MethodFilter;
use erelong_core::{Command, Query, SagaFilter};

use super::Api;
use super::routes::{read, write};

pub fn routes() -> Router<&'static Api> {
    let list = read(|call| {
        let filter = SagaFilter { phase: call.params.value("phase")?, blocked: call.params.value("blocked")? };
        Ok(Query::Sagas { filter, paging: call.params.paging()? })
    });
    let show = read(|call| Ok(Query::Saga { id: call.path("id")? }));
    let step = write(MethodFilter::POST, |call| Ok(Command::WriteSaga { id: call.path("id")?, request: call.json()? }));
    let delete = write(MethodFilter::DELETE, |call| Ok(Command::DeleteSaga { id: call.path("id")? }));
    Router::new()
        .route("/v1/sagas", list)
        .route("/v1/sagas/{id}", show.merge(step).merge(delete))
        .route("/v1/commit", write(MethodFilter::POST, |call| Ok(Command::Commit(call.json()?))))
}
