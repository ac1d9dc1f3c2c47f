//! The routes of principals and their keys.

use axum::extract::{Request, State};
use axum::response::Response;
use erelong_core::{
    Code, Command, Grants, NewKey, Paging, PrincipalChange, PrincipalInfo, PrincipalPage, Query, Result, Whoami,
};
use http::HeaderValue;
use http::header::CACHE_CONTROL;

use super::body;
use super::call::Call;
use super::endpoint::Shared;
use super::problem::Problem;
use super::route::{Content, Route, route};

pub fn routes() -> Vec<Route> {
    vec![
        route("GET /v1/whoami", "whoami", "Show the caller's name and grants").read::<Whoami>(|_| Ok(Query::Whoami)),
        route("GET /v1/principals", "list_principals", "List principals")
            .needs("`admin`")
            .query::<Paging>()
            .read::<PrincipalPage>(|call| Ok(Query::Principals(call.params.paging()?))),
        route("GET /v1/principals/{name}", "get_principal", "Show a principal")
            .needs("`admin`")
            .read::<PrincipalInfo>(|call| Ok(Query::Principal { name: call.path("name")? })),
        route("PUT /v1/principals/{name}", "put_principal", "Set a principal's grants, creating it if need be")
            .needs("`admin`")
            .body::<Grants>()
            .errors(&[Code::LastAdmin])
            .write::<PrincipalInfo>(|call| change(PrincipalChange::Put(call.json()?), call)),
        route("DELETE /v1/principals/{name}", "delete_principal", "Delete a principal and revoke its keys")
            .needs("`admin`")
            .errors(&[Code::LastAdmin])
            .write::<PrincipalInfo>(|call| change(PrincipalChange::Delete, call)),
        route("POST /v1/principals/{name}/keys", "create_key", "Make an API key, which is shown only here")
            .needs("`admin`")
            .handle(Content::json::<NewKey>(), create_key),
        route("DELETE /v1/principals/{name}/keys/{id}", "revoke_key", "Revoke an API key")
            .needs("`admin`")
            .errors(&[Code::LastAdmin])
            .write::<PrincipalInfo>(|call| change(PrincipalChange::RevokeKey(call.path("id")?), call)),
    ]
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
