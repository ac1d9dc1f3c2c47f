//! Changing a page. It is copied, so that a command that fails can put the old one back.

use std::sync::Arc;

use erelong_core::Seq;
use erelong_core::tables::{LastError, State};

use super::page::{ChunkMap, Page, Summary, bits, slot_of};

/// The copy, while it is being changed.
pub struct Revision<'a> {
    page: &'a mut Page,
    slots: u64,
}

/// The copy, once it differs.
pub struct Revised {
    pub page: Arc<Page>,
    /// The slots whose states were changed.
    pub slots: u64,
}

impl Page {
    /// What `change` makes of the page, unless that is the same.
    pub fn revise<E>(
        self: &Arc<Self>,
        change: impl FnOnce(&mut Revision) -> Result<(), E>,
    ) -> Result<Option<Revised>, E> {
        let mut new = Arc::clone(self);
        let mut revision = Revision { page: Arc::make_mut(&mut new), slots: 0 };
        change(&mut revision)?;
        let Revision { page, slots } = revision;
        if slots == 0 && page.chunks == self.chunks {
            return Ok(None);
        }
        page.summary = Summary::of(&page.states);
        Ok(Some(Revised { page: new, slots }))
    }
}

impl Revision<'_> {
    pub fn page(&self) -> &Page {
        self.page
    }

    pub fn chunks(&mut self) -> &mut ChunkMap {
        &mut self.page.chunks
    }

    /// Sets or clears a message's slot, and says whether its error's text must now be deleted.
    #[inline]
    pub fn set(&mut self, seq: Seq, state: Option<State>) -> bool {
        let has_text = |state: &Option<State>| matches!(state, Some(State { error: LastError::Text(_), .. }));
        let place = &mut self.page.states[slot_of(seq)];
        let frees_text = has_text(place) && !has_text(&state);
        self.slots |= u64::from(*place != state) << slot_of(seq);
        *place = state;
        frees_text
    }
}

impl Revised {
    /// Each state that is new, after what `old` had in its slot.
    pub fn changes<'a>(&'a self, old: &'a Page) -> impl Iterator<Item = (Option<&'a State>, &'a State)> {
        bits(self.slots).filter_map(|slot| Some((old.states[slot].as_ref(), self.page.states[slot].as_ref()?)))
    }
}
