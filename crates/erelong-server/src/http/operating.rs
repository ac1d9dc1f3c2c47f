//! Routes about the server itself.

use axum::extract::{Request, State};
use axum::response::Response;
use erelong_core::{Code, Error, Query};
use http::Uri;
use serde_json::json;

use super::body;
use super::call::Call;
use super::endpoint::Shared;
use super::params::Params;
use super::problem::Problem;

pub const LIVE_PATH: &str = "/health/live";
pub const READY_PATH: &str = "/health/ready";

pub async fn live(uri: Uri) -> Result<Response, Problem> {
    Params::parse(uri.query())?.finish()?;
    Ok(body::json(r#"{"status":"live"}"#))
}

pub async fn ready(State(api): Shared, uri: Uri) -> Result<Response, Problem> {
    Params::parse(uri.query())?.finish()?;
    if api.stopping.is_cancelled() {
        return Err(stopping().into());
    }
    api.refuse_until_open()?;
    if !api.store.is_ready() {
        return Err(Code::Unavailable.because("the store cannot serve requests now; try again shortly").into());
    }
    Ok(body::json(r#"{"status":"ready"}"#))
}

pub fn stopping() -> Error {
    Code::Unavailable.because("the server is stopping; try again once it is back")
}

/// A single node is its own leader and only voter.
pub async fn cluster(State(api): Shared, request: Request) -> Result<Response, Problem> {
    let caller = Call::parse(api, request, &mut api.requests.share(), |call| Ok(call.caller)).await?;
    api.admit_observer(caller, Query::Authenticate).await?;
    let (node, leader, voters) = match &api.cluster {
        Some(cluster) => (cluster.id(), cluster.leader(), cluster.voters()),
        None => (1, Some(1), [(1, api.address.to_string())].into()),
    };
    let voters = Vec::from_iter(voters.iter().map(|(id, address)| json!({"id": id, "address": address})));
    Ok(body::json(json!({"node": node, "leader": leader, "voters": voters}).to_string()))
}
