//! The routes of schedules.

use erelong_core::{Command, NewSchedule, Paging, Pause, Query, Schedule, SchedulePage};

use super::route::{Route, route};

pub fn routes() -> Vec<Route> {
    vec![
        route("GET /v1/schedules", "list_schedules", "List the schedules that the caller may see")
            .query::<Paging>()
            .read::<SchedulePage>(|call| Ok(Query::Schedules(call.params.paging()?))),
        route("GET /v1/schedules/{name}", "get_schedule", "Show a schedule and its next runs")
            .needs("`schedule:` on the name")
            .read::<Schedule>(|call| Ok(Query::Schedule { name: call.path("name")? })),
        route("PUT /v1/schedules/{name}", "put_schedule", "Create or replace a schedule")
            .needs("`schedule:` on the name, and `send:` on the queue")
            .body::<NewSchedule>()
            .write::<Schedule>(|call| Ok(Command::PutSchedule { name: call.path("name")?, request: call.json()? })),
        route("PATCH /v1/schedules/{name}", "pause_schedule", "Pause or resume a schedule")
            .needs("`schedule:` on the name")
            .body::<Pause>()
            .write::<Schedule>(|call| Ok(Command::PauseSchedule { name: call.path("name")?, request: call.json()? })),
        route("DELETE /v1/schedules/{name}", "delete_schedule", "Delete a schedule")
            .needs("`schedule:` on the name")
            .write::<Schedule>(|call| Ok(Command::DeleteSchedule { name: call.path("name")? })),
    ]
}
