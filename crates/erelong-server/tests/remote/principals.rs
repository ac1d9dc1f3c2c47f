//! A client whose key is not an admin's, and the making of keys over a bad network.

use erelong::{Code, Erelong, OnConflict, Queue};

use crate::proxy::Action;
use crate::{Site, patient, soon};

async fn jobs_with(site: &Site, grants: &[&str]) -> Queue<u64> {
    let shop = site.erelong.principal("shop").unwrap();
    shop.set_grants(grants).await.unwrap();
    let key = shop.create_key().await.unwrap().key;
    Erelong::connect_with(site.server.url(), key, patient()).unwrap().queue("jobs").unwrap()
}

#[tokio::test]
async fn a_key_whose_reply_is_lost_is_not_made_again() {
    let site = Site::with(patient(), |number| if number == 0 { Action::DropReply } else { Action::Forward }).await;
    let admin = site.erelong.principal("admin").unwrap();

    let error = admin.create_key().await.unwrap_err();

    assert_eq!((error.code, site.proxy.requests().len()), (Code::UnknownOutcome, 1));
    assert!(error.detail.contains("revoke any key that nobody holds"), "{error}");
    assert_eq!(admin.info().await.unwrap().keys.len(), 2);
}

#[tokio::test]
async fn a_key_that_was_certainly_not_made_is_asked_for_again() {
    let busy = || Action::Answer("429 Too Many Requests", r#"{"code": "overloaded", "detail": "busy"}"#);
    let site = Site::with(patient(), move |number| if number == 0 { busy() } else { Action::Forward }).await;
    let admin = site.erelong.principal("admin").unwrap();

    let new = admin.create_key().await.unwrap();

    assert_eq!(admin.info().await.unwrap().keys[1].id, new.id);
    assert!(!format!("{new:?}").contains(&new.key));
}

#[tokio::test]
async fn a_forbidden_replacement_does_not_fail_the_sends_that_travel_with_it() {
    let site = Site::new().await;
    let jobs = jobs_with(&site, &["send:jobs"]).await;

    let sends = (0..100).map(|number| {
        let on_conflict = if number % 10 == 9 { OnConflict::Replace } else { OnConflict::Error };
        jobs.send(&number).key(number.to_string()).on_conflict(on_conflict).into_future()
    });
    let results = soon(futures_util::future::join_all(sends)).await;

    let refused: Vec<_> = results.into_iter().filter_map(|result| Some(result.err()?.code)).collect();
    assert_eq!((refused, site.stored().await), (vec![Code::Forbidden; 10], 90));
}

#[tokio::test]
async fn a_worker_needs_only_lease_and_stops_when_its_principal_is_deleted() {
    let site = Site::new().await;
    let jobs = jobs_with(&site, &["lease:jobs"]).await;
    site.jobs.send(&1).await.unwrap();
    assert_eq!(soon(jobs.worker(|_| async { Ok(()) }).until_empty().run()).await.unwrap().completed, 1);

    let shop = site.erelong.principal("shop").unwrap();
    let (ended, deleted) = tokio::join!(soon(jobs.worker(|_| async { Ok(()) }).run()), shop.delete());

    deleted.unwrap();
    assert_eq!(ended.unwrap_err().code, Code::Unauthenticated);
}
