//! Accepting connections, up to the cap.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use erelong_core::Code;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::sleep;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::TaskTracker;

use super::connection::Connection;
use super::{Api, operating, routes};

/// How many connections past the cap are told so at once. More wait in the kernel's backlog.
const REFUSALS_MAX: usize = 32;

/// Serves `api` until it is stopping and the last request in flight has been answered.
///
/// Meanwhile new connections get only health checks and refusals.
pub async fn serve(api: &'static Api, listener: TcpListener, tls: Option<TlsAcceptor>) {
    let connection = Connection { api, router: routes::router(api), tls };
    let in_service = TaskTracker::new();
    let sockets = Arc::new(Semaphore::new(api.limits.connections + REFUSALS_MAX));
    let accepting = async {
        loop {
            let socket = sockets.clone().acquire_owned().await.expect("the semaphore is never closed");
            let stream = accept(&listener).await;
            let admission = if api.stopping.is_cancelled() {
                Err(operating::stopping())
            } else if in_service.len() >= api.limits.connections {
                Err(Code::Overloaded.because(format!(
                    "the server has its {} connections; close idle ones, or try again shortly",
                    api.limits.connections
                )))
            } else {
                Ok(in_service.token())
            };
            let connection = connection.clone();
            tokio::spawn(async move {
                connection.run(stream, admission.as_ref().err()).await;
                drop((admission, socket));
            });
        }
    };
    let drained = async {
        api.stopping.cancelled().await;
        in_service.close();
        in_service.wait().await;
    };
    tokio::select! {
        () = accepting => {}
        () = drained => {}
    }
}

/// No failure to accept is final: descriptors and memory come back as connections close.
async fn accept(listener: &TcpListener) -> TcpStream {
    let mut warned = false;
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            Err(cause) if matches!(cause.kind(), ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset) => {}
            Err(cause) => {
                if !warned {
                    tracing::warn!(%cause, "cannot accept connections; trying again until it can");
                    warned = true;
                }
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}
