//! The routes of schedules.

use axum::Router;
use axum::routing::MethodFilter;
use erelong_core::{Command, Query};

use super::Api;
use super::routes::{read, write};

pub fn routes() -> Router<&'static Api> {
    let show = read(|call| Ok(Query::Schedule { name: call.path("name")? }));
    let put =
        write(MethodFilter::PUT, |call| Ok(Command::PutSchedule { name: call.path("name")?, request: call.json()? }));
    let delete = write(MethodFilter::DELETE, |call| Ok(Command::DeleteSchedule { name: call.path("name")? }));
    Router::new()
        .route("/v1/schedules", read(|call| Ok(Query::Schedules(call.params.paging()?))))
        .route("/v1/schedules/{name}", show.merge(put).merge(delete))
}
