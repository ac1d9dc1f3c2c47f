//! A worker on a server that comes and goes.

use erelong::{CancellationToken, Code, Erelong, Failure, RemoteOptions};
use tokio::sync::mpsc;
use tokio::task::block_in_place;

use crate::support::Server;
use crate::{eventually, jobs_of, patient, soon};

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_rides_out_a_restart_and_settles_what_it_held() {
    let mut server = Server::manual();
    // With no retries in the client, the worker has to do its own.
    let options = RemoteOptions { retry_deadline: std::time::Duration::ZERO, ..patient() };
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
