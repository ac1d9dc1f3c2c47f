//! All the routes.

use axum::Router;
use axum::routing::{get, post};

use super::route::Route;
use super::{
    Api, cluster, dashboard, endpoint, mcp, messages, openapi, operating, principals, queues, sagas, schedules,
};

/// The routes that the OpenAPI file describes.
pub fn by_topic() -> [(&'static str, Vec<Route>); 7] {
    [
        ("Messages", messages::routes()),
        ("Queues", queues::routes()),
        ("Sagas", sagas::routes()),
        ("Schedules", schedules::routes()),
        ("Principals", principals::routes()),
        ("Operating", operating::routes()),
        ("Cluster", cluster::routes()),
    ]
}

pub fn router(api: &'static Api) -> Router {
    let described = by_topic().into_iter().flat_map(|(_, routes)| routes);
    described
        .fold(dashboard::routes(), |router, Route { about, handler, .. }| router.route(about.path, handler))
        .route("/openapi.json", get(openapi::serve))
        .route("/mcp", post(mcp::answer))
        .method_not_allowed_fallback(endpoint::no_such_method)
        .fallback(endpoint::no_such_path)
        .with_state(api)
}
