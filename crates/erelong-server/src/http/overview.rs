//! The routes that sum up queues, and the one that tells a caller who it is.

use axum::Router;
use erelong_core::{Horizon, Query};

use super::Api;
use super::routes::read;

pub fn routes() -> Router<&'static Api> {
    let overview =
        read(|call| Ok(Query::Overview { prefix: call.params.value("prefix")?, paging: call.params.paging()? }));
    let forecast = read(|call| {
        let default = Horizon::default();
        let horizon = Horizon {
            from: call.params.value("from")?,
            step: call.params.value("step")?.unwrap_or(default.step),
            steps: call.params.count("steps")?.unwrap_or(default.steps),
        };
        Ok(Query::Forecast { queue: call.queue()?, horizon })
    });
    Router::new()
        .route("/v1/overview", overview)
        .route("/v1/queues/{queue}/forecast", forecast)
        .route("/v1/whoami", read(|_| Ok(Query::Whoami)))
}
