//! A backup, read from a server piece by piece.

use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, StreamExt};
use http::{Request, StatusCode};
use http_body_util::Full;
use tokio::time::timeout;

use super::connection::{Cause, Connection};
use super::endpoint::root_cause;
use super::problem::Problem;
use crate::{Backup, Code, Result};

/// The whole may take any time, but each piece only `patience`.
pub(super) async fn start(
    mut connection: Connection,
    request: Request<Full<Bytes>>,
    url: String,
    patience: Duration,
) -> Result<Backup> {
    let response = within(patience, &url, connection.begin(request)).await?;
    if response.status() != StatusCode::OK {
        let response = within(patience, &url, connection.collect(response)).await?;
        return Err(Problem::of_response(&url, &response).error);
    }
    let estimate =
        response.headers().get("erelong-estimated-bytes").and_then(|value| value.to_str().ok()?.parse().ok());
    let state = (connection, response.into_body(), url);
    let pieces = stream::try_unfold(state, move |(mut connection, mut body, url)| async move {
        let piece = within(patience, &url, connection.next_piece(&mut body)).await?;
        Ok(piece.map(|piece| (piece, (connection, body, url))))
    });
    Ok(Backup { estimated_bytes: estimate.unwrap_or(0), pieces: pieces.boxed() })
}

async fn within<T>(patience: Duration, url: &str, step: impl Future<Output = Result<T, Cause>>) -> Result<T> {
    timeout(patience, step).await.unwrap_or_else(|_| Err("the server fell silent".into())).map_err(|cause| {
        let cause = root_cause(&*cause);
        Code::Unavailable
            .because(format!("the backup from {url} broke off: {cause}; see the server's log, and take it again"))
    })
}
