//! No request reaches the engine's journals, or the identity that runs them.

use serde_json::json;

use crate::support::Server;

#[test]
fn an_admin_cannot_see_change_or_assume_the_protected_identity() {
    let mut server = Server::manual();
    let admin = server.client();
    let before = admin.get("/v1/principals").ok();
    assert_eq!(before["principals"].as_array().unwrap().len(), 1, "{before}");

    for path in ["/v1/principals/erelong:journal", "/v1/principals/erelong:engine"] {
        admin.get(path).problem(400, "invalid_request");
        admin.request("PUT", path, r#"{"grants": ["admin"]}"#).problem(400, "invalid_request");
        admin.delete(path).problem(400, "invalid_request");
        admin.post(&format!("{path}/keys"), "").problem(400, "invalid_request");
    }
    admin.with_key("erelong:journal").get("/v1/clock").problem(401, "unauthenticated");
    admin.get("/v1/journals").problem(404, "not_found");

    server.restart();
    assert_eq!(admin.get("/v1/principals").ok(), before);
    let timeout = json!({"queue": "orders", "after": "1s", "payload": null});
    admin.post("/v1/sagas/a", json!({"revision": 0, "timeout": timeout})).ok();
    admin.post("/v1/clock", json!({"advance": "1s"})).ok();
    assert_eq!(admin.get("/v1/sagas/a").ok()["phase"], "timed_out");
}
