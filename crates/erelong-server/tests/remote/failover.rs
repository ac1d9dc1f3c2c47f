//! A client with several addresses moves on by itself. Here they all lead to one server, through proxies.

use std::time::Duration;

use erelong::{Code, Erelong, RemoteOptions};
use tokio_util::sync::CancellationToken;

use crate::proxy::{Action, Proxy};
use crate::support::Server;
use crate::{eventually, jobs_of, patient, soon};

const STOPPING: &str = r#"{"status": 503, "code": "unavailable", "detail": "stopping"}"#;
const NO_QUORUM: &str = r#"{"status": 503, "code": "unavailable", "detail": "no quorum"}"#;

fn client(server: &Server, proxies: &[&Proxy], options: RemoteOptions) -> Erelong {
    Erelong::connect_to_any(proxies.iter().map(|proxy| proxy.url()), server.key(), options).unwrap()
}

fn sends(proxy: &Proxy) -> Vec<String> {
    proxy.requests().iter().filter_map(|request| request.header("idempotency-key").map(str::to_owned)).collect()
}

#[tokio::test]
async fn a_write_moves_on_under_one_key_and_later_calls_go_straight_to_the_node_that_worked() {
    let server = Server::start();
    // The wait that this one asks for is longer than the client's patience, and concerns no other node.
    let stopping = Proxy::start(server.address(), |_| Action::Answer("503 No\r\nretry-after: 600", STOPPING)).await;
    let lossy = Proxy::start(server.address(), |_| Action::DropReply).await;
    let sound = Proxy::start(server.address(), |_| Action::Forward).await;
    let options = RemoteOptions { hang_check: crate::PATIENCE, ..patient() };
    let jobs = client(&server, &[&stopping, &lossy, &sound], options).queue("jobs").unwrap();

    soon(jobs.send(&1)).await.unwrap();
    soon(jobs.send(&2)).await.unwrap();

    assert_eq!(jobs_of(&server).info().await.unwrap().counts.pending, 2);
    assert_eq!([sends(&stopping), sends(&lossy)], [&sends(&sound)[..1]; 2]);
}

#[tokio::test]
async fn an_address_where_nothing_listens_is_passed_over() {
    let server = Server::start();
    let unheard = tokio::net::TcpSocket::new_v4().unwrap();
    unheard.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let urls = format!("http://{}, {}", unheard.local_addr().unwrap(), server.url());
    let erelong = Erelong::connect_with(&urls, server.key(), patient()).unwrap();

    assert!(erelong.is_ready().await);
    soon(erelong.queue("jobs").unwrap().send(&1)).await.unwrap();
    let mut command = server.command(crate::support::BINARY);
    let listed = command.env("ERELONG_URL", urls).arg("queues").output().unwrap();
    assert!(listed.status.success() && String::from_utf8_lossy(&listed.stdout).contains("jobs"), "{listed:?}");
}

#[tokio::test]
async fn a_node_that_hangs_is_left_long_before_the_request_times_out() {
    let (server, never) = (Server::start(), CancellationToken::new());
    let hung = Proxy::start(server.address(), move |_| Action::Hold(never.clone())).await;
    let sound = Proxy::start(server.address(), |_| Action::Forward).await;
    let options = RemoteOptions { request_timeout: Duration::from_mins(10), ..patient() };
    let jobs = client(&server, &[&hung, &sound], options).queue("jobs").unwrap();

    let (leased, sent) = soon(async { tokio::join!(jobs.lease(1).wait(Duration::from_mins(1)), jobs.send(&1)) }).await;

    assert_eq!(leased.unwrap()[0].id, sent.unwrap().id);
    assert_eq!(sends(&hung), sends(&sound));
}

#[tokio::test]
async fn a_lease_stays_with_a_node_that_is_ready_and_a_refusal_is_not_shopped_around() {
    let server = Server::start();
    let first = Proxy::start(server.address(), |_| Action::Forward).await;
    let second = Proxy::start(server.address(), |_| Action::Forward).await;
    let options = RemoteOptions { hang_check: Duration::from_secs(3), ..patient() };
    let jobs = client(&server, &[&first, &second], options).queue("jobs").unwrap();
    assert_eq!(jobs.info().await.unwrap_err().code, Code::NotFound);

    let waiting = tokio::spawn(jobs.lease(1).wait(Duration::from_mins(1)).into_future());
    eventually(async || first.requests().iter().any(|request| request.first_line().contains("/health/ready"))).await;
    soon(jobs.send(&1)).await.unwrap();

    assert_eq!(soon(waiting).await.unwrap().unwrap().len(), 1);
    assert_eq!(second.requests().len(), 0);
}

#[tokio::test]
async fn calls_move_to_the_node_that_leads() {
    const FOLLOWS: &str = r#"{"node": 2, "leader": 1}"#;
    let server = Server::start();
    // The second request to the first node, and the first to the next, ask who leads.
    let follower = async |asked_at| {
        let plan = move |number| if number == asked_at { Action::Answer("200 OK", FOLLOWS) } else { Action::Forward };
        Proxy::start(server.address(), plan).await
    };
    let (first, second) = (follower(1).await, follower(0).await);
    let leader = Proxy::start(server.address(), |_| Action::Forward).await;
    let options = RemoteOptions { hang_check: crate::PATIENCE, ..patient() };
    let jobs = client(&server, &[&first, &second, &leader], options).queue("jobs").unwrap();

    soon(jobs.send(&1)).await.unwrap();
    eventually(async || !leader.requests().is_empty()).await;
    eventually(async || jobs.send(&2).await.is_ok() && !sends(&leader).is_empty()).await;

    assert!(!sends(&first).is_empty() && sends(&second).is_empty());
}

#[tokio::test]
async fn when_no_node_can_serve_the_error_says_what_each_answered() {
    let server = Server::start();
    let first = Proxy::start(server.address(), |_| Action::Answer("503 No\r\nretry-after: 600", NO_QUORUM)).await;
    let second = Proxy::start(server.address(), |_| Action::Answer("503 No\r\nretry-after: 600", STOPPING)).await;

    let error = soon(client(&server, &[&first, &second], patient()).now()).await.unwrap_err();

    let detail = format!("no node could serve the call; {}: no quorum; {}: stopping", first.url(), second.url());
    assert_eq!(error, Code::Unavailable.because(detail));
}

#[test]
fn a_list_with_a_gap_or_no_address_is_refused() {
    for urls in [&[][..], &["http://127.0.0.1:1", ""], &["http://127.0.0.1:1", "127.0.0.1:2"]] {
        let error = Erelong::connect_to_any(urls, "key", patient()).unwrap_err();
        assert!(error.detail.starts_with("url: write it as"), "{error}");
    }
}
