//! The routes of queues.

use erelong_core::{
    Code, Command, Forecast, Horizon, Name, Overview, Paging, Query, QueueInfo, QueuePage, SettingsChange,
};
use schemars::JsonSchema;

use super::route::{Route, route};

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes the query")]
struct Prefix {
    /// Only the queues whose names start with this.
    prefix: Option<Name>,
}

pub fn routes() -> Vec<Route> {
    vec![
        route("GET /v1/queues", "list_queues", "List the queues that the caller may see")
            .query::<Paging>()
            .read::<QueuePage>(|call| Ok(Query::Queues(call.params.paging()?))),
        route("GET /v1/queues/{queue}", "get_queue", "Show a queue's settings and counts")
            .needs("any grant on the queue")
            .read::<QueueInfo>(|call| Ok(Query::Queue { queue: call.queue()? })),
        route("PATCH /v1/queues/{queue}", "configure_queue", "Change settings, creating the queue if need be")
            .needs("`manage:` on the queue")
            .body::<SettingsChange>()
            .write::<QueueInfo>(|call| {
                Ok(Command::Configure { queue: call.queue()?, request: call.json_or_default()? })
            }),
        route("DELETE /v1/queues/{queue}", "delete_queue", "Delete a queue with no pending, leased or dead message")
            .needs("`manage:` on the queue")
            .errors(&[Code::WrongStatus])
            .write::<QueueInfo>(|call| Ok(Command::DeleteQueue { queue: call.queue()? })),
        route("GET /v1/overview", "get_overview", "Sum up a page of queues, the troubled ones first")
            .query::<Prefix>()
            .query::<Paging>()
            .read::<Overview>(|call| {
                Ok(Query::Overview { prefix: call.params.value("prefix")?, paging: call.params.paging()? })
            }),
        route("GET /v1/queues/{queue}/forecast", "get_forecast", "Count what falls due in each step of time")
            .needs("`read:` on the queue")
            .query::<Horizon>()
            .read::<Forecast>(|call| {
                let default = Horizon::default();
                let horizon = Horizon {
                    from: call.params.value("from")?,
                    step: call.params.value("step")?.unwrap_or(default.step),
                    steps: call.params.count("steps")?.unwrap_or(default.steps),
                };
                Ok(Query::Forecast { queue: call.queue()?, horizon })
            }),
    ]
}
