//! The routes that show a cluster and look after it.

use axum::extract::{Request, State};
use axum::response::Response;
use erelong_core::json::schema::nulls_count;
use erelong_core::{Code, Done, Error, Query};
use erelong_store::{ClusterStatus, NodeStatus};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::endpoint::Shared;
use super::problem::Problem;
use super::route::{Content, Route, route};
use super::{Api, body};

/// A node to replace, and the one that takes its place.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `old`, `new` and `address`")]
struct Replacement {
    /// The id of the node that leaves.
    old: u64,
    /// The id of the node that joins, which is above all others.
    new: u64,
    /// Where the other nodes call the new one.
    address: String,
}

/// The nodes that vote, as one of them sees it.
#[derive(Serialize, JsonSchema)]
#[schemars(transform = nulls_count)]
struct Membership {
    /// The node that was asked.
    node: u64,
    /// The leader, if there is one.
    leader: Option<u64>,
    voters: Vec<Voter>,
}

#[derive(Serialize, JsonSchema)]
struct Voter {
    id: u64,
    /// Where the other nodes call it.
    address: String,
}

pub fn routes() -> Vec<Route> {
    vec![
        route("GET /v1/cluster", "get_cluster", "Name the voters and the leader")
            .handle(Content::json::<Membership>(), membership),
        route("GET /v1/cluster/status", "get_cluster_status", "Show each node's health and lag")
            .needs("`admin`")
            .handle(Content::json::<ClusterStatus>(), status),
        route("POST /v1/cluster/replace", "replace_node", "Put a new node in the place of a lost one")
            .needs("`admin`")
            .body::<Replacement>()
            .handle(Content::json::<Done>(), replace),
    ]
}

/// A single node is its own leader and only voter.
async fn membership(State(api): Shared, request: Request) -> Result<Response, Problem> {
    let caller = Call::parse(api, request, &mut api.requests.share(), |call| Ok(call.caller)).await?;
    api.admit_observer(caller, Query::Authenticate).await?;
    let (node, leader, voters) = match &api.cluster {
        Some(cluster) => (cluster.id(), cluster.leader(), cluster.voters()),
        None => (1, Some(1), [(1, api.address.to_string())].into()),
    };
    let voters = voters.into_iter().map(|(id, address)| Voter { id, address }).collect();
    Ok(body::plain(&Membership { node, leader, voters }))
}

async fn status(State(api): Shared, request: Request) -> Result<Response, Problem> {
    let caller = Call::parse(api, request, &mut api.requests.share(), |call| Ok(call.caller)).await?;
    api.admit_observer(caller, Query::AuthorizeAdmin).await?;
    let status = match &api.cluster {
        Some(cluster) => cluster.status().await?,
        None => alone(api),
    };
    Ok(body::plain(&status))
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
    Ok(body::plain(&Done {}))
}
