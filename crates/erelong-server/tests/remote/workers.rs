//! A worker on a server that comes and goes.

use std::time::Duration;

use erelong::{CancellationToken, Code, Erelong, Failure, RemoteOptions, Status};
use tokio::sync::mpsc;
use tokio::task::block_in_place;

use crate::proxy::Action;
use crate::support::Server;
use crate::{Site, eventually, jobs_of, patient, soon};

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_rides_out_a_restart_and_settles_what_it_held() {
    let mut server = Server::manual();
    // With no retries in the client, the worker has to do its own.
    let options = RemoteOptions { retry_deadline: Duration::ZERO, ..patient() };
    let jobs = Erelong::connect_with(server.url(), server.key(), options).unwrap().queue::<u64>("jobs").unwrap();
    jobs.send(&1).await.unwrap();
    let (stop, killed) = (CancellationToken::new(), CancellationToken::new());
    let ((report, mut runs), finish) = (mpsc::unbounded_channel(), killed.clone());
    let worker = jobs.worker(move |message| {
        report.send((message.payload, message.attempts)).unwrap();
        let finish = finish.clone();
        async move {
            finish.cancelled().await;
            Ok(())
        }
    });
    let worker = tokio::spawn(worker.concurrency(2).until(stop.clone().cancelled_owned()).run());
    assert_eq!(soon(runs.recv()).await, Some((1, 1)));

    block_in_place(|| server.kill());
    killed.cancel();
    block_in_place(|| server.restart());
    jobs_of(&server).send(&2).await.unwrap();
    assert_eq!(soon(runs.recv()).await, Some((2, 1)));

    block_in_place(|| assert!(server.stop().success()));
    block_in_place(|| server.restart());
    let jobs = jobs_of(&server);
    jobs.send(&3).await.unwrap();
    eventually(async || jobs.info().await.unwrap().counts.completed == 3).await;
    stop.cancel();
    assert_eq!(soon(worker).await.unwrap().unwrap().completed, 3);
}

#[tokio::test]
async fn a_stop_hears_out_a_waiting_lease_and_gives_back_what_it_brings() {
    let (stop, gate) = (CancellationToken::new(), CancellationToken::new());
    let held = gate.clone();
    // The first lease finds nothing, so the second waits.
    let plan = move |number| if number == 1 { Action::Hold(held.clone()) } else { Action::Forward };
    let site = Site::with(patient(), plan).await;
    let worker = site.jobs.worker(|_| async { Ok(()) }).lease(Duration::from_secs(60));
    let worker = tokio::spawn(worker.until(stop.clone().cancelled_owned()).run());
    eventually(async || site.proxy.requests().len() == 2).await;
    let sent = jobs_of(&site.server).send(&1).await.unwrap();

    stop.cancel();
    tokio::time::sleep(Duration::from_millis(300)).await;
    gate.cancel();

    soon(worker).await.unwrap().unwrap();
    let message = site.jobs.get(sent.id).await.unwrap();
    assert_eq!((message.status, message.attempts), (Status::Ready, 0));
    assert!(site.proxy.requests()[2].first_line().contains("/settle"));
}

#[tokio::test]
async fn a_worker_with_a_wrong_key_returns_the_error() {
    let server = Server::start();
    let jobs = Erelong::connect_with(server.url(), "wrong", patient()).unwrap().queue::<u64>("jobs").unwrap();
    assert_eq!(soon(jobs.worker(|_| async { Ok(()) }).run()).await.unwrap_err().code, Code::Unauthenticated);
}

#[tokio::test]
async fn a_thousand_long_errors_are_settled_within_the_request_limit() {
    let server = Server::manual();
    let jobs = jobs_of(&server);
    jobs.send_batch(&[0; 1000]).await.unwrap();
    let worker = jobs.batch_worker(1000, |_| async { Err::<(), _>(Failure::give_up("\0".repeat(5000))) });
    assert_eq!(soon(worker.until_empty().run()).await.unwrap().given_up, 1000);
}
