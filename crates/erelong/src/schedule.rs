//! Recurring schedules.

use crate::call::{Call, Plain};
use crate::{
    Command, Erelong, Error, Name, NewSchedule, Paging, Pause, Query, Queue, Result, Schedule, SchedulePage, Timing,
};

/// The schedules of a store. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Schedules {
    erelong: Erelong,
}

impl Erelong {
    /// The recurring schedules.
    pub fn schedules(&self) -> Schedules {
        Schedules { erelong: self.clone() }
    }
}

impl Schedules {
    /// Creates or replaces a schedule, and makes this caller its creator. If the timing is as before, so is the beat,
    /// so a program may put its schedules each time it starts.
    pub fn put(&self, name: impl AsRef<str>, schedule: NewSchedule) -> Call<Plain<Schedule>> {
        let command = parse_name(name).map(|name| Command::PutSchedule { name, request: schedule.into() });
        Call::plain(&self.erelong, command, Schedule::try_from)
    }

    /// One schedule.
    pub async fn get(&self, name: impl AsRef<str>) -> Result<Schedule> {
        self.erelong.read(Query::Schedule { name: parse_name(name)? }).await?.try_into()
    }

    /// One page of the schedules, by name.
    pub async fn list(&self, paging: Paging) -> Result<SchedulePage> {
        self.erelong.read(Query::Schedules(paging)).await?.try_into()
    }

    /// Stops a schedule from sending, and changes nothing else of it.
    pub fn pause(&self, name: impl AsRef<str>) -> Call<Plain<Schedule>> {
        self.set_paused(name, true)
    }

    /// Has a paused schedule go on, without making up for the pause.
    pub fn resume(&self, name: impl AsRef<str>) -> Call<Plain<Schedule>> {
        self.set_paused(name, false)
    }

    fn set_paused(&self, name: impl AsRef<str>, paused: bool) -> Call<Plain<Schedule>> {
        let command = parse_name(name).map(|name| Command::PauseSchedule { name, request: Pause { paused } });
        Call::plain(&self.erelong, command, Schedule::try_from)
    }

    /// Deletes a schedule, and returns it. The messages that it has sent stay.
    pub fn delete(&self, name: impl AsRef<str>) -> Call<Plain<Schedule>> {
        Call::plain(&self.erelong, parse_name(name).map(|name| Command::DeleteSchedule { name }), Schedule::try_from)
    }
}

fn parse_name(name: impl AsRef<str>) -> Result<Name> {
    name.as_ref().parse().map_err(|error: Error| error.in_field("name"))
}

impl<T> Queue<T> {
    /// Prepares a schedule that sends `payload` to this queue, for [`Schedules::put`].
    pub fn recurring(&self, payload: &T, timing: Timing) -> Result<NewSchedule> {
        Ok(NewSchedule::new(self.name().clone(), self.message(payload)?, timing))
    }
}
