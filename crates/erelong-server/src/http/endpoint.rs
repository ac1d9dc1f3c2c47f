//! The ways in which a route is answered.

use std::convert::Infallible;

use axum::extract::{Request as HttpRequest, State};
use axum::response::Response;
use erelong_core::{Caller, Code, Command, Error, Leased, Query, Release, Reply, Request, Result, Settlement, quote};
use http::StatusCode;

use super::budget::Share;
use super::call::Call;
use super::problem::Problem;
use super::{Api, body};
use crate::stopping;

/// How a handler gets the [`Api`].
pub type Shared = State<&'static Api>;

/// Answers with the store's reply to the command that `route` makes.
pub async fn write(
    State(api): Shared,
    request: HttpRequest,
    route: fn(&mut Call) -> Result<Command>,
) -> Result<Response, Problem> {
    let mut share = api.requests.share();
    let request = Call::parse(api, request, &mut share, |call| {
        let command = route(call)?;
        Ok(call.request(command)?)
    });
    let reply = apply(api, request.await?, &share).await?;
    if !matches!(reply, Reply::Leased(_)) {
        return Ok(body::written(api, &reply)?);
    }
    let response = body::leased(api, &reply);
    if response.is_err() {
        give_back(api, reply.try_into()?).await?;
    }
    Ok(response?)
}

/// Has the store apply a write, which `share` has paid for.
pub async fn apply(api: &Api, request: Request, share: &Share) -> Result<Reply, Problem> {
    api.refuse_until_open()?;
    // Once a write is applied it is too late to find no room for its reply.
    let has_small_reply = share.is_empty()
        && matches!(request.command(), Command::Send { .. } | Command::Ingest { .. } | Command::Settle { .. });
    if !has_small_reply {
        api.replies.check()?;
    }
    Ok(stopping::execute(&*api.store, &api.stopping, request).await?)
}

/// Undoes a lease whose reply cannot be sent, so that it costs its messages no attempt.
async fn give_back(api: &Api, Leased { messages }: Leased) -> Result<()> {
    let Some(queue) = messages.first().map(|message| message.queue.clone()) else { return Ok(()) };
    let release = messages.into_iter().filter_map(|message| Some(Release { token: message.token?, after: None }));
    let request = Settlement { release: release.collect(), ..Settlement::default() };
    api.store.execute(Request::new(Caller::Owner, Command::Settle { queue, request }, None)?).await.map(drop)
}

/// Answers with the store's reply to the query that `route` makes.
pub async fn read(
    State(api): Shared,
    request: HttpRequest,
    route: fn(&mut Call) -> Result<Query>,
) -> Result<Response, Problem> {
    let (caller, query) =
        Call::parse(api, request, &mut api.requests.share(), |call| Ok((call.caller, route(call)?))).await?;
    api.refuse_until_open()?;
    Ok(body::found(api, &api.store.read(caller, query).await?)?)
}

pub async fn no_such_path(State(api): Shared, request: HttpRequest) -> Problem {
    let detail = format!(
        "there is no route {}; routes look like /v1/queues/NAME/messages, with no slash at the end and any slash \
         inside a key written as %2F",
        quote(request.uri().path())
    );
    refuse(api, request, Code::NotFound.because(detail).into()).await
}

/// The router adds the `Allow` header.
pub async fn no_such_method(State(api): Shared, request: HttpRequest) -> Problem {
    let method = quote(request.method().as_str());
    let error = Error::invalid(format!("this route does not take {method}; use a method from the `Allow` header"));
    refuse(api, request, Problem::from(error).with_status(StatusCode::METHOD_NOT_ALLOWED)).await
}

async fn refuse(api: &'static Api, request: HttpRequest, problem: Problem) -> Problem {
    let Err(problem) = Call::parse::<Infallible>(api, request, &mut api.requests.share(), |_| Err(problem)).await;
    problem
}
