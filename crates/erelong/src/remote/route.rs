//! The HTTP request for each command and query, and how to read its reply.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::path;
use crate::limits::REQUEST_BYTES_MAX;
use crate::{
    ClockReading, Code, Command, Committed, Count, Done, Error, Forecast, Leased, Message, MessagePage, Name, NewKey,
    Overview, PrincipalChange, PrincipalInfo, PrincipalPage, Query, QueueInfo, QueuePage, Reply, Result, Saga,
    SagaPage, Schedule, SchedulePage, SendReply, Settled, Whoami,
};

pub(super) struct Route {
    pub method: Method,
    /// The path and query.
    pub path: Bytes,
    pub body: Bytes,
    pub pace: Pace,
    /// Whether it may be sent again when it may already have been applied.
    pub is_repeatable: bool,
    pub parse: fn(&str) -> serde_json::Result<Reply>,
}

/// How long a healthy server may take to answer.
#[derive(Clone, Copy)]
pub(super) enum Pace {
    Prompt,
    /// It waits this long for a message.
    Waits(Duration),
    /// It works through any number of messages.
    Long,
}

impl Route {
    pub fn of_command(command: &Command) -> Result<Self> {
        match command {
            Command::Send { queue, request } => Self::send(queue, to_json(request)?),
            Command::Lease { queue, request } => {
                let route = Self::new::<Leased>(Method::POST, path::queue(queue, "/lease")).json(request)?;
                let wait = Duration::from(request.wait);
                Ok(if wait.is_zero() { route } else { route.pace(Pace::Waits(wait)) })
            }
            Command::Settle { queue, request } => {
                Self::new::<Settled>(Method::POST, path::queue(queue, "/settle")).json(request)
            }
            Command::Reschedule { queue, target, request } => {
                Self::new::<Message>(Method::PATCH, path::message(queue, target)).json(request)
            }
            Command::Cancel { queue, target, force } => {
                let query = if *force { "?force=true" } else { "" };
                Ok(Self::new::<Message>(Method::DELETE, path::message(queue, target) + query))
            }
            Command::Redrive { queue, request } => {
                Self::new::<Count>(Method::POST, path::queue(queue, "/redrive")).pace(Pace::Long).json(request)
            }
            Command::Purge { queue, request } => {
                Self::new::<Count>(Method::POST, path::queue(queue, "/purge")).pace(Pace::Long).json(request)
            }
            Command::Configure { queue, request } => {
                // JSON would write these as `null`, which restores the default.
                if let Some(Some(backoff)) = request.backoff
                    && [backoff.factor, backoff.jitter].iter().flatten().flatten().any(|number| !number.is_finite())
                {
                    return Err(Error::invalid("backoff: `factor` or `jitter` is not finite; give a number"));
                }
                Self::new::<QueueInfo>(Method::PATCH, path::queue(queue, "")).json(request)
            }
            Command::DeleteQueue { queue } => {
                Ok(Self::new::<QueueInfo>(Method::DELETE, path::queue(queue, "")).pace(Pace::Long))
            }
            Command::Principal { name, change } => Self::of_principal_change(name, change),
            Command::MoveClock(request) => {
                Self::new::<ClockReading>(Method::POST, "/v1/clock").pace(Pace::Long).json(request)
            }
            Command::WriteSaga { id, request } => Self::new::<Saga>(Method::POST, path::saga(id)).json(request),
            Command::DeleteSaga { id } => Ok(Self::new::<Saga>(Method::DELETE, path::saga(id))),
            Command::Commit(request) => Self::new::<Committed>(Method::POST, "/v1/commit").json(request),
            Command::PutSchedule { name, request } => {
                Self::new::<Schedule>(Method::PUT, path::schedule(name)).json(request)
            }
            Command::PauseSchedule { name, request } => {
                Self::new::<Schedule>(Method::PATCH, path::schedule(name)).json(request)
            }
            Command::DeleteSchedule { name } => Ok(Self::new::<Schedule>(Method::DELETE, path::schedule(name))),
            Command::ExpireSagas(_)
            | Command::Ingest { .. }
            | Command::SendOccurrences(_)
            | Command::MendDue(_)
            | Command::Initialize(_)
            | Command::SetAdminKey(_)
            | Command::Upkeep(_)
            | Command::Journal(_) => Err(owner_only()),
        }
    }

    pub fn of_query(query: &Query) -> Result<Self> {
        Ok(match query {
            Query::Message { queue, target } => Self::new::<Message>(Method::GET, path::message(queue, target)),
            Query::Messages { queue, selector, paging } => {
                Self::new::<MessagePage>(Method::GET, path::messages(queue, selector, paging))
            }
            Query::Queue { queue } => Self::new::<QueueInfo>(Method::GET, path::queue(queue, "")),
            Query::Queues(paging) => Self::new::<QueuePage>(Method::GET, path::page("/v1/queues", paging)),
            Query::Overview { prefix, paging } => {
                Self::new::<Overview>(Method::GET, path::overview(prefix.as_ref(), paging))
            }
            Query::Forecast { queue, horizon } => Self::new::<Forecast>(Method::GET, path::forecast(queue, horizon)),
            Query::Whoami => Self::new::<Whoami>(Method::GET, "/v1/whoami"),
            Query::Principal { name } => Self::new::<PrincipalInfo>(Method::GET, path::principal(name, "")),
            Query::Principals(paging) => Self::new::<PrincipalPage>(Method::GET, path::page("/v1/principals", paging)),
            Query::Saga { id } => Self::new::<Saga>(Method::GET, path::saga(id)),
            Query::Sagas { filter, paging } => Self::new::<SagaPage>(Method::GET, path::sagas(*filter, paging)),
            Query::Schedule { name } => Self::new::<Schedule>(Method::GET, path::schedule(name)),
            Query::Schedules(paging) => Self::new::<SchedulePage>(Method::GET, path::page("/v1/schedules", paging)),
            Query::Clock => Self::new::<ClockReading>(Method::GET, "/v1/clock"),
            Query::Authenticate => Self::new::<Done>(Method::GET, "/v1/clock"),
            Query::AuthorizeAdmin => Self::new::<Done>(Method::GET, "/v1/principals?limit=1"),
            Query::AuthorizeMetrics | Query::BlockedSagas(_) | Query::BlockedSchedules(_) => return Err(owner_only()),
            Query::HasAdminKey | Query::Journal(_) | Query::Due { .. } => return Err(owner_only()),
        })
    }

    fn of_principal_change(name: &Name, change: &PrincipalChange) -> Result<Self> {
        let route = |method, rest: &str| Self::new::<PrincipalInfo>(method, path::principal(name, rest));
        match change {
            PrincipalChange::Put(request) => route(Method::PUT, "").json(request),
            PrincipalChange::Delete => Ok(route(Method::DELETE, "")),
            PrincipalChange::RevokeKey(id) => Ok(route(Method::DELETE, &format!("/keys/{id}"))),
            PrincipalChange::AddKey(_) => Err(Error::invalid("a server makes its own keys; call `create_key`")),
        }
    }

    pub fn create_key(principal: &Name) -> Self {
        Self { is_repeatable: false, ..Self::new::<NewKey>(Method::POST, path::principal(principal, "/keys")) }
    }

    /// A send whose body is already written.
    pub fn send(queue: &Name, body: Vec<u8>) -> Result<Self> {
        Self::new::<SendReply>(Method::POST, path::queue(queue, "/messages")).body(body)
    }

    /// Its reply is downloaded, not parsed.
    pub fn backup() -> Self {
        Self::new::<Done>(Method::GET, "/v1/backup")
    }

    pub fn standing() -> Self {
        Self::new::<Done>(Method::GET, "/v1/cluster").pace(Pace::Waits(Duration::ZERO))
    }

    pub fn cluster_status() -> Self {
        Self::new::<Done>(Method::GET, "/v1/cluster/status")
    }

    pub fn replace_node(old: u64, new: u64, address: &str) -> Result<Self> {
        let request = serde_json::json!({"old": old, "new": new, "address": address});
        Self::new::<Done>(Method::POST, "/v1/cluster/replace").pace(Pace::Long).json(&request)
    }

    pub fn readiness() -> Self {
        // It takes no turn, since it is asked when other requests are stuck.
        let route = Self::new::<Done>(Method::GET, "/health/ready").pace(Pace::Waits(Duration::ZERO));
        Self { parse: |_| Ok(Done {}.into()), ..route }
    }

    fn new<R: DeserializeOwned + Into<Reply>>(method: Method, path: impl Into<Bytes>) -> Self {
        let parse = |text: &str| serde_json::from_str::<R>(text).map(Into::into);
        Self { method, path: path.into(), body: Bytes::new(), pace: Pace::Prompt, is_repeatable: true, parse }
    }

    fn pace(self, pace: Pace) -> Self {
        Self { pace, ..self }
    }

    fn json(self, request: &impl Serialize) -> Result<Self> {
        self.body(to_json(request)?)
    }

    /// A server hangs up on a body that is too large, which would look like a lost reply.
    fn body(self, body: Vec<u8>) -> Result<Self> {
        if body.len() > REQUEST_BYTES_MAX {
            let bytes = body.len();
            let detail =
                format!("the request is {bytes} bytes, over the limit of {REQUEST_BYTES_MAX}; use several calls");
            return Err(Code::TooLarge.because(detail));
        }
        Ok(Self { body: body.into(), ..self })
    }
}

pub(super) fn to_json(request: &impl Serialize) -> Result<Vec<u8>> {
    let mut json = Vec::with_capacity(512);
    serde_json::to_writer(&mut json, request)
        .map_err(|cause| Error::invalid(format!("the request cannot be written as JSON: {cause}")))?;
    Ok(json)
}

fn owner_only() -> Error {
    Code::Forbidden.because("only the program that opened the store may do this; use an embedded handle")
}
