//! Which command or query each route stands for.

use axum::Router;
use axum::routing::{MethodFilter, MethodRouter, get, on};
use erelong_core::{Command, Query, Result};

use super::call::Call;
use super::{
    Api, backup, cluster, dashboard, endpoint, ingress, metrics, operating, overview, principals, sagas, schedules,
};

const POST: MethodFilter = MethodFilter::POST;
const PATCH: MethodFilter = MethodFilter::PATCH;
const DELETE: MethodFilter = MethodFilter::DELETE;

pub fn router(api: &'static Api) -> Router {
    Router::new()
        .merge(queues())
        .merge(messages())
        .merge(overview::routes())
        .merge(principals::routes())
        .merge(sagas::routes())
        .merge(schedules::routes())
        .merge(cluster::routes())
        .merge(dashboard::routes())
        .merge(one_message("/v1/queues/{queue}/messages/{id}"))
        .merge(one_message("/v1/queues/{queue}/keys/{key}"))
        .route("/v1/clock", read(|_| Ok(Query::Clock)))
        .route("/v1/clock", write(POST, |call| Ok(Command::MoveClock(call.json()?))))
        .route("/v1/backup", get(backup::download))
        .route("/v1/cluster", get(operating::cluster))
        .route("/metrics", get(metrics::scrape))
        .route(operating::LIVE_PATH, get(operating::live))
        .route(operating::READY_PATH, get(operating::ready))
        .method_not_allowed_fallback(endpoint::no_such_method)
        .fallback(endpoint::no_such_path)
        .with_state(api)
}

fn queues() -> Router<&'static Api> {
    const QUEUE: &str = "/v1/queues/{queue}";
    Router::new()
        .route("/v1/queues", read(|call| Ok(Query::Queues(call.params.paging()?))))
        .route(QUEUE, read(|call| Ok(Query::Queue { queue: call.queue()? })))
        .route(
            QUEUE,
            write(PATCH, |call| Ok(Command::Configure { queue: call.queue()?, request: call.json_or_default()? })),
        )
        .route(QUEUE, write(DELETE, |call| Ok(Command::DeleteQueue { queue: call.queue()? })))
}

fn messages() -> Router<&'static Api> {
    let list = read(|call| {
        Ok(Query::Messages { queue: call.queue()?, selector: call.params.selector()?, paging: call.params.paging()? })
    });
    let send = write(POST, |call| Ok(Command::Send { queue: call.queue()?, request: call.json()? }));
    let lease = write(POST, |call| Ok(Command::Lease { queue: call.queue()?, request: call.json_or_default()? }));
    let settle = write(POST, |call| Ok(Command::Settle { queue: call.queue()?, request: call.json()? }));
    let redrive = write(POST, |call| Ok(Command::Redrive { queue: call.queue()?, request: call.json()? }));
    let purge = write(POST, |call| Ok(Command::Purge { queue: call.queue()?, request: call.json()? }));
    Router::new()
        .route("/v1/queues/{queue}/messages", list.merge(send))
        .route("/v1/queues/{queue}/ingress", write(POST, ingress::command))
        .route("/v1/queues/{queue}/lease", lease)
        .route("/v1/queues/{queue}/settle", settle)
        .route("/v1/queues/{queue}/redrive", redrive)
        .route("/v1/queues/{queue}/purge", purge)
}

fn one_message(path: &str) -> Router<&'static Api> {
    let show = read(|call| Ok(Query::Message { queue: call.queue()?, target: call.target()? }));
    let reschedule = write(PATCH, |call| {
        Ok(Command::Reschedule { queue: call.queue()?, target: call.target()?, request: call.json()? })
    });
    let cancel = write(DELETE, |call| {
        Ok(Command::Cancel { queue: call.queue()?, target: call.target()?, force: call.params.flag("force")? })
    });
    Router::new().route(path, show.merge(reschedule).merge(cancel))
}

pub(super) fn read(route: fn(&mut Call) -> Result<Query>) -> MethodRouter<&'static Api> {
    get(move |api, request| endpoint::read(api, request, route))
}

pub(super) fn write(method: MethodFilter, route: fn(&mut Call) -> Result<Command>) -> MethodRouter<&'static Api> {
    on(method, move |api, request| endpoint::write(api, request, route))
}
