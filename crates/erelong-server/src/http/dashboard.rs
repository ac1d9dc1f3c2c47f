//! The dashboard's files. They hold no data, so they need no key. Their source is in `dashboard/`.

use axum::Router;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, ETAG, IF_NONE_MATCH, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use http::{HeaderMap, StatusCode};
use sha2::{Digest, Sha256};

use super::Api;

/// The page may load and call only this server, may not be framed or submit a form, and cannot turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

/// The path, type and text of each.
const FILES: [(&str, &str, &str); 5] = [
    ("/", "text/html; charset=utf-8", include_str!("../../assets/dashboard/index.html")),
    ("/dashboard/app.js", "text/javascript; charset=utf-8", include_str!("../../assets/dashboard/app.js")),
    ("/dashboard/app.css", "text/css; charset=utf-8", include_str!("../../assets/dashboard/app.css")),
    ("/dashboard/icon.svg", "image/svg+xml", include_str!("../../assets/dashboard/icon.svg")),
    ("/dashboard/licences.txt", "text/plain; charset=utf-8", include_str!("../../assets/dashboard/licences.txt")),
];

pub fn routes() -> Router<&'static Api> {
    FILES.into_iter().fold(Router::new(), |router, (path, content_type, text)| {
        let hash = u64::from_be_bytes(*Sha256::digest(text).first_chunk().expect("a digest has 32 bytes"));
        router.route(path, get(move |headers: HeaderMap| async move { serve(&headers, content_type, text, hash) }))
    })
}

/// A browser asks each time whether its copy is current, so an upgrade shows at the next load.
fn serve(request: &HeaderMap, content_type: &str, text: &'static str, hash: u64) -> Response {
    let tag = format!("\"{hash:016x}\"");
    let headers = [
        (CONTENT_TYPE, content_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-cache"),
        (ETAG, &tag),
    ];
    if request.get(IF_NONE_MATCH).is_some_and(|held| held == &tag) {
        return (StatusCode::NOT_MODIFIED, headers).into_response();
    }
    (headers, text).into_response()
}
