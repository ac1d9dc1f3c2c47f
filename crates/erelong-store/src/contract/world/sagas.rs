//! Sagas and commits, and the sweep's part played by hand.

use std::collections::BTreeMap;

use erelong_core::limits::BATCH_MAX;
use erelong_core::{
    Caller, Code, Command, Committed, Due, DuePage, Fired, Firing, Interval, OperationResult, Paging, Query, Result,
    Saga, SagaFilter, SagaPage, Subject, SweepCursor, Time, json,
};
use serde_json::{Value, json};

use super::{World, body};

fn is_saga(job: &Due) -> bool {
    matches!(job.subject, Subject::Saga(_))
}

impl World {
    /// Starts a saga that sends its id to this queue after `delay`.
    #[track_caller]
    pub fn start_saga(&self, id: &str, delay: Interval) -> Saga {
        self.write_saga(id, json!({"revision": 0, "timeout": self.timeout(id, delay)})).expect("the saga starts")
    }

    /// Starts the sagas "0000", "0001" and so on after `prefix`, as [`start_saga`](Self::start_saga) does.
    #[track_caller]
    pub fn start_sagas(&self, prefix: &str, count: usize, delay: Interval) {
        let start = |id: String| json!({"saga": {"id": id, "revision": 0, "timeout": self.timeout(&id, delay)}});
        let starts: Vec<_> = (0..count).map(|number| start(format!("{prefix}{number:04}"))).collect();
        for batch in starts.chunks(BATCH_MAX) {
            self.commit(json!(batch)).expect("the sagas start");
        }
    }

    /// A timeout that sends `payload` to this queue.
    pub fn timeout(&self, payload: &str, delay: Interval) -> Value {
        json!({"queue": self.queue, "after": delay, "payload": payload})
    }

    /// Writes a saga, from JSON as a value or as text.
    pub fn write_saga(&self, id: &str, write: impl ToString) -> Result<Saga> {
        self.execute(Command::WriteSaga { id: id.parse()?, request: json::parse(write.to_string().as_bytes())? })
    }

    /// A saga that exists.
    #[track_caller]
    pub fn saga(&self, id: &str) -> Saga {
        self.try_saga(id).expect("the saga is read")
    }

    /// Reads a saga.
    pub fn try_saga(&self, id: &str) -> Result<Saga> {
        self.read(Query::Saga { id: id.parse()? })
    }

    /// Erases a saga.
    pub fn delete_saga(&self, id: &str) -> Result<Saga> {
        self.execute(Command::DeleteSaga { id: id.parse()? })
    }

    /// The ids on each page of a list. An empty `phase` or `blocked` is left out.
    #[track_caller]
    pub fn saga_pages(&self, phase: &str, blocked: &str, limit: u32) -> Vec<Vec<String>> {
        let filter = SagaFilter {
            phase: (!phase.is_empty()).then(|| phase.parse().expect("a phase")),
            blocked: (!blocked.is_empty()).then(|| blocked.parse().expect("a filter")),
        };
        let (mut pages, mut cursor) = (Vec::new(), None);
        loop {
            let page: SagaPage = self.read(Query::Sagas { filter, paging: Paging { limit, cursor } }).expect("a page");
            pages.push(page.sagas.iter().map(|saga| saga.id.to_string()).collect());
            cursor = page.next;
            if cursor.is_none() {
                return pages;
            }
        }
    }

    /// The ids in a whole list.
    #[track_caller]
    pub fn sagas(&self, phase: &str, blocked: &str) -> Vec<String> {
        self.saga_pages(phase, blocked, BATCH_MAX as u32).concat()
    }

    /// Commits a JSON list of operations.
    pub fn commit(&self, operations: Value) -> Result<Vec<OperationResult>> {
        let request = body(&json!({"operations": operations}))?;
        self.execute::<Committed>(Command::Commit(request)).map(|committed| committed.results)
    }

    /// Moves the clock forward, and has all that fell due expire. Behind a network client the engine sees to that.
    #[track_caller]
    pub fn pass(&self, interval: Interval) {
        self.advance(interval);
        while self.endpoint().store().is_some()
            && let due @ [_, ..] = &self.due()[..]
        {
            let mut by_creator = BTreeMap::<_, Vec<_>>::new();
            due.iter().for_each(|job| by_creator.entry((job.creator, is_saga(job))).or_default().push(job.clone()));
            for jobs in by_creator.values().flat_map(|jobs| jobs.chunks(BATCH_MAX)) {
                assert!(!self.expire(jobs).contains(&Firing::Unchanged), "what the sweep finds is due");
            }
        }
    }

    /// Runs a scenario that plays the sweep's part. A network client must show instead that it cannot.
    #[track_caller]
    pub(in crate::contract) fn with_sweep(&self, scenario: impl FnOnce()) {
        let asked = self.read::<DuePage>(Query::Due { cursor: SweepCursor::starting_at(Time::MIN), limit: 1 });
        assert_eq!(asked.map_err(|error| error.code), Err(Code::Forbidden), "not even an admin sweeps");
        if self.endpoint().store().is_some() {
            scenario();
        }
    }

    #[track_caller]
    pub(in crate::contract) fn due_page(&self, cursor: SweepCursor, limit: u32) -> DuePage {
        let page = self.read_as(Caller::Sweep, Query::Due { cursor, limit });
        page.and_then(DuePage::try_from).expect("the due index is read")
    }

    /// All that a sweep finds, once upkeep has caught up.
    #[track_caller]
    pub(in crate::contract) fn due(&self) -> Vec<Due> {
        self.advance(Interval::ZERO);
        let first = self.due_page(SweepCursor::starting_at(Time::MIN), BATCH_MAX as u32);
        let next = |page: &DuePage| page.next.clone().map(|cursor| self.due_page(cursor, BATCH_MAX as u32));
        std::iter::successors(Some(first), next).flat_map(|page| page.due).collect()
    }

    /// Runs jobs with the creator and the kind of the first of them.
    #[track_caller]
    pub(in crate::contract) fn expire(&self, jobs: &[Due]) -> Vec<Firing> {
        let command = if is_saga(&jobs[0]) { Command::ExpireSagas } else { Command::SendOccurrences };
        let expired = self.execute_as(Caller::Creator(jobs[0].creator), command(jobs.to_vec()));
        expired.and_then(Fired::try_from).expect("the jobs are run").outcomes
    }
}
