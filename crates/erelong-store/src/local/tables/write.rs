//! Writing.

use erelong_core::tables::{Erase, Family, Phase, Queue, RecordKey, Row, State, Tables, Timer, Timetable};
use erelong_core::{Body, Key, Name, QueueId, Result, Seq, Settings, Time};

use super::batch::Batch;
use super::source::{Rows, Source};
use super::{Draft, LocalTables};
use crate::local::disk::Slice;
use crate::local::format::keys;
use crate::rows::bodies::{Chunks, cut_at_pages};
use crate::rows::page::{SLOTS, page_of, slot_of};
use crate::rows::revision::Revision;

impl Tables for LocalTables<Draft> {
    async fn set_record(&mut self, key: &RecordKey, value: Option<&[u8]>) -> Result<()> {
        self.source.set_record(key, value.map(Slice::new));
        Ok(())
    }

    async fn timeline(&mut self, family: Family, until: Time, limit: usize) -> Result<Vec<RecordKey>> {
        self.with(|draft| {
            let (window, batch) = draft.timeline(family);
            let due = window.due(batch, limit, |key| keys::record_key(family, key).split_time().0 <= until)?;
            Ok(due.map(|key| keys::record_key(family, key)).collect())
        })
    }

    async fn queue(&mut self, id: QueueId) -> Result<Option<Queue>> {
        Ok(self.source.queue(id).map(|(queue, _)| queue.clone()))
    }

    async fn create_queue(&mut self, name: &Name, secret: u64, settings: Settings) -> Result<Queue> {
        self.with(|draft| {
            let last = draft.batch.get(&keys::last_queue_id())?.map_or(0, |id| keys::number(&id) as QueueId);
            let id = last + 1;
            assert!(id < keys::QUEUE_ID_END, "fewer than a billion queues are ever created");
            draft.batch.put(keys::last_queue_id(), id.to_be_bytes());
            let queue = Queue { id, name: name.clone(), secret, settings, deleted: false };
            draft.set_queue(id, Some(&queue));
            Ok(queue)
        })
    }

    async fn save_queue(&mut self, queue: &Queue) -> Result<()> {
        self.source.set_queue(queue.id, Some(queue));
        Ok(())
    }

    async fn drop_queue(&mut self, queue: QueueId) -> Result<()> {
        self.source.set_queue(queue, None);
        Ok(())
    }

    async fn end_seq(&mut self, queue: QueueId) -> Result<Seq> {
        self.with(|draft| Ok(draft.tally(queue)?.next_seq))
    }

    async fn append(&mut self, queue: QueueId, messages: &[(State, &Body)]) -> Result<Seq> {
        self.with(|draft| {
            let first = draft.tally(queue)?.next_seq;
            for (seq, neighbours) in cut_at_pages(first, messages) {
                let number = page_of(seq);
                if slot_of(seq) == 0 {
                    draft.pages.start((queue, number));
                }
                draft.change_page(queue, number, |page, batch| {
                    Chunks { queue, page: number }.append(batch, page, seq, neighbours);
                    Ok(())
                })?;
                draft.tally_mut(queue)?.next_seq = seq + neighbours.len() as Seq;
            }
            Ok(first)
        })
    }

    async fn update(&mut self, queue: QueueId, rows: &[Row]) -> Result<()> {
        self.with(|draft| {
            rows.chunk_by(|one, next| page_of(one.seq) == page_of(next.seq)).try_for_each(|neighbours| {
                draft.change_page(queue, page_of(neighbours[0].seq), |page, batch| {
                    neighbours.iter().for_each(|row| set_state(page, batch, queue, row.seq, Some(row.state)));
                    Ok(())
                })
            })
        })
    }

    async fn replace_body(&mut self, queue: QueueId, seq: Seq, body: &Body) -> Result<()> {
        self.with(|draft| {
            let mut garbage = 0;
            draft.change_page(queue, page_of(seq), |page, batch| {
                garbage = Chunks { queue, page: page_of(seq) }.replace(batch, page.chunks(), slot_of(seq), body)?;
                Ok(())
            })?;
            draft.garbage_bytes += garbage as u64;
            Ok(())
        })
    }

    async fn set_errors(&mut self, queue: QueueId, errors: &[(Seq, &str)]) -> Result<()> {
        errors.iter().for_each(|&(seq, text)| self.source.batch.put(keys::error_text(queue, seq), text));
        Ok(())
    }

    async fn set_keys(&mut self, queue: QueueId, holders: &[(&Key, Option<Seq>)]) -> Result<()> {
        for (key, seq) in holders {
            self.source.batch.set(keys::key_holder(queue, key), seq.map(|seq| seq.to_be_bytes().into()));
        }
        Ok(())
    }

    async fn remove(&mut self, queue: QueueId, seqs: &[Seq], erase: Erase) -> Result<()> {
        self.with(|draft| {
            let mut garbage = 0;
            for neighbours in seqs.chunk_by(|&one, &next| page_of(one) == page_of(next)) {
                let number = page_of(neighbours[0]);
                draft.change_page(queue, number, |page, batch| {
                    let mut removed = 0;
                    for &seq in neighbours {
                        garbage += page.page().states[slot_of(seq)].map_or(0, |state| state.weight.large_bytes());
                        set_state(page, batch, queue, seq, None);
                        removed |= 1 << slot_of(seq);
                    }
                    garbage += Chunks { queue, page: number }.thin(batch, page, removed, erase)?;
                    Ok(())
                })?;
            }
            draft.garbage_bytes += garbage as u64;
            Ok(())
        })
    }

    async fn timetable(&mut self, queue: QueueId) -> Result<Timetable> {
        self.with(|draft| Ok(draft.tally(queue)?.timetable))
    }

    async fn due(&mut self, queue: QueueId, timer: Timer, until: Time, limit: usize) -> Result<Vec<Row>> {
        self.with(|draft| {
            let (indexes, batch) = draft.indexes(queue)?;
            let mut pages = indexes.due_pages(batch, timer, until, limit.div_ceil(SLOTS))?;
            pages.sort_unstable();
            let is_due = |state: &State| state.timer().is_some_and(|(kind, time)| kind == timer && time <= until);
            let mut rows = Vec::new();
            for number in pages {
                rows.extend(draft.page(queue, number)?.rows_where(number, is_due));
            }
            Ok(rows)
        })
    }

    async fn visible(&mut self, queue: QueueId, until: Time, limit: usize) -> Result<Option<Vec<Row>>> {
        self.with(|draft| {
            let (indexes, batch) = draft.indexes(queue)?;
            let Some(pages) = indexes.visible_pages(batch, until, limit)? else { return Ok(None) };
            let is_visible = |state: &State| match state.timer() {
                Some((Timer::Visible | Timer::Lapse, time)) => time <= until,
                _ => state.phase == Phase::Ready,
            };
            let mut rows = Vec::with_capacity(if pages.is_empty() { 0 } else { limit });
            for number in pages {
                rows.extend(draft.page(queue, number)?.rows_where(number, is_visible).take(limit - rows.len()));
                if rows.len() == limit {
                    break;
                }
            }
            Ok(Some(rows))
        })
    }

    async fn mark_rewound(&mut self, queue: QueueId, assumed: Time, rewind_from: Option<Seq>) -> Result<()> {
        self.with(|draft| {
            let timetable = &mut draft.tally_mut(queue)?.timetable;
            (timetable.assumed, timetable.rewind_from) = (Some(assumed), rewind_from);
            Ok(())
        })
    }
}

/// Sets or clears a slot, and deletes an error's text once no state refers to it.
fn set_state(page: &mut Revision, batch: &mut Batch, queue: QueueId, seq: Seq, state: Option<State>) {
    if page.set(seq, state) {
        batch.set(keys::error_text(queue, seq), None);
    }
}
