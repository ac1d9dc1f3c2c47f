//! Routes about the server itself.

use axum::extract::State;
use axum::response::Response;
use erelong_core::{ClockMove, ClockReading, Code, Command, Error, Query};
use http::Uri;
use schemars::JsonSchema;
use serde::Serialize;

use super::endpoint::Shared;
use super::params::Params;
use super::problem::Problem;
use super::route::{Content, Route, route};
use super::{backup, body, metrics};

const LIVE: &str = "GET /health/live";
const READY: &str = "GET /health/ready";

/// The answer to a health check that passed.
#[derive(Serialize, JsonSchema)]
struct Health {
    /// `live` or `ready`.
    status: &'static str,
}

pub fn routes() -> Vec<Route> {
    vec![
        route("GET /v1/clock", "get_clock", "Read the store's clock").read::<ClockReading>(|_| Ok(Query::Clock)),
        route("POST /v1/clock", "move_clock", "Move a manual clock, and wait for what falls due")
            .needs("`admin`")
            .body::<ClockMove>()
            .write::<ClockReading>(|call| Ok(Command::MoveClock(call.json()?))),
        route("GET /v1/backup", "download_backup", "Stream the whole store, as of one instant")
            .needs("`admin`")
            .handle(Content::Raw("application/octet-stream"), backup::download),
        route("GET /metrics", "get_metrics", "Report metrics as Prometheus text")
            .needs("`metrics`")
            .handle(Content::Raw("text/plain"), metrics::scrape),
        route(LIVE, "check_live", "Say that the process runs").without_key().handle(Content::json::<Health>(), live),
        route(READY, "check_ready", "Say whether it can serve requests now")
            .without_key()
            .handle(Content::json::<Health>(), ready),
    ]
}

/// Whether `path` is answered even on a connection that is refused.
pub fn is_health_check(path: &str) -> bool {
    [LIVE, READY].iter().any(|line| line.strip_prefix("GET ") == Some(path))
}

async fn live(uri: Uri) -> Result<Response, Problem> {
    Params::parse(uri.query())?.finish()?;
    Ok(body::plain(&Health { status: "live" }))
}

async fn ready(State(api): Shared, uri: Uri) -> Result<Response, Problem> {
    Params::parse(uri.query())?.finish()?;
    if api.stopping.is_cancelled() {
        return Err(stopping().into());
    }
    api.refuse_until_open()?;
    if !api.store.is_ready() {
        return Err(Code::Unavailable.because("the store cannot serve requests now; try again shortly").into());
    }
    Ok(body::plain(&Health { status: "ready" }))
}

pub fn stopping() -> Error {
    Code::Unavailable.because("the server is stopping; try again once it is back")
}
