//! `/mcp`: the Model Context Protocol over streamable HTTP.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use erelong_core::Code;
use erelong_core::limits::{PAYLOAD_BYTES_MAX, REQUEST_BYTES_MAX};
use http::header::ORIGIN;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};

use super::call::Call;
use super::endpoint::Shared;
use super::problem::Problem;
use crate::mcp::{Mcp, mark_long_integers};

/// Arguments are parsed into a tree, at tens of bytes a value. This is enough for a saga's state and timeout together.
const VALUES_MAX: usize = 3 * PAYLOAD_BYTES_MAX / 2;

/// Each request stands alone, so any node can answer it, and each is checked against its own key.
pub async fn answer(State(api): Shared, request: Request) -> Result<Response, Problem> {
    if request.headers().contains_key(ORIGIN) {
        let refusal = Code::Forbidden.because("web pages may not call MCP; send no Origin header");
        return Err(Problem::from(refusal).closing(true));
    }
    let (parts, body) = request.into_parts();
    let mut share = api.requests.share();
    let request = Request::from_parts(parts.clone(), body);
    let (caller, body) = Call::parse(api, request, &mut share, |call| Ok((call.caller, call.bytes()))).await?;
    api.refuse_until_open()?;
    api.authenticate(caller).await?;

    // A page that reaches this server under another name has no key, so the name needs no check.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(REQUEST_BYTES_MAX)
        .with_max_request_body_values(VALUES_MAX);
    let handler = move || Ok(Mcp::Store(api.store.clone(), caller, api.stopping.clone()));
    let service = StreamableHttpService::new(handler, Arc::new(NeverSessionManager::default()), config);
    Ok(service.handle(Request::from_parts(parts, Body::from(mark_long_integers(&body)))).await.into_response())
}
