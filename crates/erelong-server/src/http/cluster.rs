//! The routes by which an admin looks after a cluster.

use axum::Router;
use axum::extract::{Request, State};
use axum::response::Response;
use axum::routing::{get, post};
use erelong_core::{Code, Error, Query};
use erelong_store::{ClusterStatus, NodeStatus};
use serde::Deserialize;

use super::call::Call;
use super::endpoint::Shared;
use super::problem::Problem;
use super::{Api, body};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `old`, `new` and `address`")]
struct Replacement {
    old: u64,
    new: u64,
    address: String,
}

pub fn routes() -> Router<&'static Api> {
    Router::new().route("/v1/cluster/status", get(status)).route("/v1/cluster/replace", post(replace))
}

async fn status(State(api): Shared, request: Request) -> Result<Response, Problem> {
    let caller = Call::parse(api, request, &mut api.requests.share(), |call| Ok(call.caller)).await?;
    api.admit_observer(caller, Query::AuthorizeAdmin).await?;
    let status = match &api.cluster {
        Some(cluster) => cluster.status().await?,
        None => alone(api),
    };
    Ok(body::json(serde_json::to_string(&status).expect("a status is plain data")))
}

/// A single server is its own leader and only voter, and has no log.
fn alone(api: &Api) -> ClusterStatus {
    let node = NodeStatus {
        id: 1,
        address: api.address.to_string(),
        reachable: true,
        applied: None,
        lag: Some(0),
        clock_offset_micros: Some(0),
        problem: None,
    };
    ClusterStatus { node: 1, leader: Some(1), term: 0, voters: vec![node], learners: Vec::new() }
}

async fn replace(State(api): Shared, request: Request) -> Result<Response, Problem> {
    let (caller, Replacement { old, new, address }) =
        Call::parse(api, request, &mut api.requests.share(), |call| Ok((call.caller, call.json()?))).await?;
    api.refuse_until_open()?;
    api.store.read(caller, Query::AuthorizeAdmin).await?;
    let cluster = api.cluster.as_ref().ok_or_else(|| {
        Error::invalid("this server is no node of a cluster; to start one from it, back it up and restore the backup")
    })?;
    // The leader carries on with the change, and asking again picks it up.
    let replaced = api.stopping.run_until_cancelled(cluster.replace_node(old, new, &address)).await;
    replaced.ok_or_else(|| Code::UnknownOutcome.because("the server is stopping; ask another node"))??;
    Ok(body::json("{}"))
}
