//! `GET /v1/backup`.
//!
//! A piece is read only when the connection can take it. A client that stalls is dropped like any other, and the
//! backup with it.

use std::future::ready;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use erelong_core::Code;
use erelong_store::Backup;
use futures_util::StreamExt;
use http::HeaderName;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use tokio::sync::Semaphore;

use super::call::Call;
use super::endpoint::Shared;
use super::operating::stopping;
use super::problem::Problem;

/// Each keeps some memory, and files that the store has done with.
static TURNS: Semaphore = Semaphore::const_new(2);

pub async fn download(State(api): Shared, request: Request) -> Result<Response, Problem> {
    let caller = Call::parse(api, request, &mut api.requests.share(), |call| Ok(call.caller)).await?;
    api.refuse_until_open()?;
    let Backup { estimated_bytes, pieces } = api.store.backup(caller).await?;
    let busy = |_| Code::Overloaded.because("two backups are running already; wait for one to end");
    let turn = TURNS.try_acquire().map_err(busy)?;
    tracing::info!(estimated_bytes, "sending a backup");

    // An error cuts the connection, so that no client takes what it has for the whole.
    let pieces = pieces.scan(turn, |_, piece| {
        let piece = if api.stopping.is_cancelled() { Err(stopping()) } else { piece };
        ready(Some(piece.inspect_err(|cause| tracing::warn!(%cause, "a backup has failed"))))
    });
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".into()),
        (CACHE_CONTROL, "no-store".into()),
        (HeaderName::from_static("erelong-estimated-bytes"), estimated_bytes.to_string()),
    ];
    Ok((headers, Body::from_stream(pieces)).into_response())
}
