//! `GET /metrics`.

use axum::extract::{Request, State};
use axum::response::Response;
use erelong_core::Query;

use super::body;
use super::call::Call;
use super::endpoint::Shared;
use super::problem::Problem;

/// A node answers without a quorum too, since that is when its metrics are most wanted.
pub async fn scrape(State(api): Shared, request: Request) -> Result<Response, Problem> {
    let caller = Call::parse(api, request, &mut api.requests.share(), |call| Ok(call.caller)).await?;
    api.admit_observer(caller, Query::AuthorizeMetrics).await?;
    Ok(body::prometheus(api, api.scraper.scrape().await?)?)
}
