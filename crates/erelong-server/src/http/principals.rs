//! The routes of principals and their keys.

use axum::Router;
use axum::extract::{Request, State};
use axum::response::Response;
use axum::routing::{MethodFilter, post};
use erelong_core::{Command, PrincipalChange, Query, Result};
use http::HeaderValue;
use http::header::CACHE_CONTROL;

use super::call::Call;
use super::endpoint::Shared;
use super::problem::Problem;
use super::routes::{read, write};
use super::{Api, body};

pub fn routes() -> Router<&'static Api> {
    let show = read(|call| Ok(Query::Principal { name: call.path("name")? }));
    let put = write(MethodFilter::PUT, |call| change(PrincipalChange::Put(call.json()?), call));
    let delete = write(MethodFilter::DELETE, |call| change(PrincipalChange::Delete, call));
    let revoke = write(MethodFilter::DELETE, |call| change(PrincipalChange::RevokeKey(call.path("id")?), call));
    Router::new()
        .route("/v1/principals", read(|call| Ok(Query::Principals(call.params.paging()?))))
        .route("/v1/principals/{name}", show.merge(put).merge(delete))
        .route("/v1/principals/{name}/keys", post(create_key))
        .route("/v1/principals/{name}/keys/{id}", revoke)
}

fn change(change: PrincipalChange, call: &Call) -> Result<Command> {
    Ok(Command::Principal { name: call.path("name")?, change })
}

async fn create_key(State(api): Shared, request: Request) -> Result<Response, Problem> {
    let (caller, name) =
        Call::parse(api, request, &mut api.requests.share(), |call| Ok((call.caller, call.path("name")?))).await?;
    let key = erelong_store::create_key(&*api.store, caller, name).await?;
    let mut response = body::written(api, &key.into())?;
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    Ok(response)
}
