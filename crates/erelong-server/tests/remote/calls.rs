//! What HTTP could bend on the way.

use erelong::{Backoff, ByKey, Code, Erelong, Paging, Payload, Query, Selector, Status, limits};

use crate::Site;
use crate::proxy::Action;

#[tokio::test]
async fn any_key_survives_the_path() {
    let Site { jobs, .. } = &Site::new().await;
    for key in ["a/b/../c", "50% + ?x=1&y#z", " spaced ", "...", "%2E%2E", "ключ 🔑", r#"\"{}"#] {
        let sent = jobs.send(&1).key(key).await.unwrap();
        assert_eq!(jobs.get(ByKey(key)).await.unwrap().id, sent.id, "{key}");
        assert_eq!(jobs.cancel(ByKey(key)).await.unwrap().status, Status::Cancelled, "{key}");
    }
}

#[tokio::test]
async fn selectors_survive_the_query() {
    let Site { jobs, .. } = &Site::new().await;
    let marked = jobs.send(&1).header("a&b", "c=d+e f").await.unwrap().id;
    let ids = Vec::from_iter(jobs.send_batch(&[0; 1000]).await.unwrap().iter().map(|sent| sent.id));
    let found = async |selector| jobs.list(selector, Paging { limit: 1000, cursor: None }).await.unwrap().messages;

    assert_eq!(found(Selector { header: Some("a&b:c=d+e f".into()), ..Selector::default() }).await[0].id, marked);
    assert_eq!(found(Selector::ids(&ids)).await.len(), 1000);
    assert_eq!(found(Selector::ids(&ids[..0])).await, []);
    assert_eq!(found(Selector::ids([format!("{},{}", ids[0], ids[1])])).await, []);
}

#[tokio::test]
async fn an_idempotency_key_arrives_whole_or_is_refused() {
    let Site { jobs, .. } = &Site::new().await;
    let first = jobs.send(&1).idempotency_key("заказ 1").await.unwrap();
    assert_eq!(jobs.send(&1).idempotency_key("заказ 1").await, Ok(first));
    assert_eq!(jobs.send(&1).idempotency_key("заказ 1 ").await.unwrap_err().code, Code::InvalidRequest);
}

#[tokio::test]
async fn what_json_or_the_server_would_mangle_is_refused_before_it_is_sent() {
    let site = Site::new().await;
    let payloads = vec![Payload::binary(vec![0; limits::PAYLOAD_BYTES_MAX]); 13];
    assert_eq!(site.erelong.raw_queue("jobs").unwrap().send_batch(&payloads).await.unwrap_err().code, Code::TooLarge);
    let backoff = Backoff { factor: f64::NAN, ..Backoff::default() };
    assert_eq!(site.jobs.configure().backoff(backoff).await.unwrap_err().code, Code::InvalidRequest);
    assert_eq!(site.erelong.read(Query::HasAdminKey).await.unwrap_err().code, Code::Forbidden);
    assert!(site.proxy.requests().is_empty());
}

#[tokio::test]
async fn a_path_in_the_url_comes_before_every_route() {
    let site = Site::with(crate::patient(), |_| Action::Answer("200 OK", "")).await;
    assert!(Erelong::connect(site.proxy.url() + "/queues/", "key").unwrap().is_ready().await);
    assert_eq!(site.proxy.requests()[0].first_line(), "GET /queues/health/ready HTTP/1.1");
}
