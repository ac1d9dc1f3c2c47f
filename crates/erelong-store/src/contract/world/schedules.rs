//! Schedules.

use erelong_core::{Command, Paging, Pause, Query, Result, Schedule, SchedulePage, Time};
use serde_json::{Value, json};

use super::{World, body};

impl World {
    /// Puts a schedule. Unless `fields` say otherwise, it sends its name to this queue.
    #[track_caller]
    pub fn put_schedule(&self, name: &str, fields: Value) -> Schedule {
        self.try_put_schedule(name, fields).expect("the schedule is accepted")
    }

    /// Asks to put a schedule, as [`put_schedule`](Self::put_schedule) does.
    pub fn try_put_schedule(&self, name: &str, mut fields: Value) -> Result<Schedule> {
        let given = fields.as_object_mut().expect("the fields are an object");
        given.entry("queue").or_insert(json!(self.queue));
        if !given.contains_key("payload_base64") {
            given.entry("payload").or_insert(json!(name));
        }
        self.execute(Command::PutSchedule { name: name.parse()?, request: body(&fields)? })
    }

    /// A schedule that exists.
    #[track_caller]
    pub fn schedule(&self, name: &str) -> Schedule {
        self.try_schedule(name).expect("the schedule is read")
    }

    /// Reads a schedule.
    pub fn try_schedule(&self, name: &str) -> Result<Schedule> {
        self.read(Query::Schedule { name: name.parse()? })
    }

    /// Pauses or resumes a schedule.
    pub fn pause_schedule(&self, name: &str, paused: bool) -> Result<Schedule> {
        self.execute(Command::PauseSchedule { name: name.parse()?, request: Pause { paused } })
    }

    /// Deletes a schedule.
    pub fn delete_schedule(&self, name: &str) -> Result<Schedule> {
        self.execute(Command::DeleteSchedule { name: name.parse()? })
    }

    /// The names on each page of the schedules.
    #[track_caller]
    pub fn schedule_pages(&self, limit: u32) -> Vec<Vec<String>> {
        let read = |cursor| self.read::<SchedulePage>(Query::Schedules(Paging { limit, cursor })).expect("a page");
        let pages = std::iter::successors(Some(read(None)), |page| page.next.clone().map(|next| read(Some(next))));
        pages.map(|page| page.schedules.iter().map(|schedule| schedule.name.to_string()).collect()).collect()
    }

    /// The occurrence of each message that schedules have sent to this queue, in order.
    #[track_caller]
    pub fn occurrences(&self) -> Vec<Time> {
        let messages = if self.info().is_ok() { self.list(json!({})) } else { Vec::new() };
        let instants = messages.iter().filter_map(|message| message.headers.get(Schedule::OCCURRENCE_HEADER));
        instants.map(|instant| instant.parse().expect("an instant")).collect()
    }
}
