//! One message of the model.

use erelong_core::{Body, Interval, MessageId, Name, Selector, Settings, Status, StatusFilter, Time, Token};

use super::answer::View;

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Pending,
    /// `overtaken` says that a replacement took its key during this lease.
    Leased {
        until: Time,
        length: Interval,
        overtaken: bool,
    },
    Finished(Status, Time),
}

#[derive(Clone)]
pub struct Entry {
    pub id: Option<MessageId>,
    pub body: Body,
    pub holds_key: bool,
    /// Whether it was leased since it was sent or last finished.
    pub holds_group: bool,
    pub phase: Phase,
    pub created_at: Time,
    pub visible_after: Option<Time>,
    pub asked_for: Option<Time>,
    pub expires_at: Option<Time>,
    pub attempts: u32,
    pub last_error: Option<String>,
    /// The token that may settle it, or that completed it.
    pub token: Option<Token>,
}

impl Entry {
    pub fn status(&self, now: Time) -> Status {
        match self.phase {
            Phase::Pending if self.visible_after.is_some_and(|time| time > now) => Status::Scheduled,
            Phase::Pending => Status::Ready,
            Phase::Leased { .. } => Status::Leased,
            Phase::Finished(status, _) => status,
        }
    }

    fn finished_at(&self) -> Option<Time> {
        if let Phase::Finished(_, time) = self.phase { Some(time) } else { None }
    }

    pub fn is_overtaken(&self) -> bool {
        matches!(self.phase, Phase::Leased { overtaken: true, .. })
    }

    pub fn view(&self, queue: &Name, held_by: Option<MessageId>, now: Time) -> View {
        View {
            id: self.id,
            queue: queue.clone(),
            status: self.status(now),
            created_at: self.created_at,
            visible_after: self.visible_after,
            asked_for: self.asked_for,
            expires_at: self.expires_at,
            held_by,
            attempts: self.attempts,
            finished_at: self.finished_at(),
            token: None,
            leased_until: if let Phase::Leased { until, .. } = self.phase { Some(until) } else { None },
            last_error: self.last_error.clone(),
            body: self.body.clone(),
        }
    }

    pub fn is_selected(&self, selector: &Selector, now: Time) -> bool {
        let (due, finished) = (self.visible_after.unwrap_or(self.created_at), self.finished_at());
        let has_header =
            |text: &String| self.body.headers.iter().any(|(name, value)| *text == format!("{name}:{value}"));
        let has_status = |filter| match filter {
            StatusFilter::Pending => self.phase == Phase::Pending,
            StatusFilter::Is(status) => self.status(now) == status,
        };
        selector.status.is_none_or(has_status)
            && selector.ids.as_ref().is_none_or(|ids| self.id.is_some_and(|id| ids.contains(&id.to_string())))
            && selector.group.as_ref().is_none_or(|group| self.body.group.as_ref() == Some(group))
            && selector.header.as_ref().is_none_or(has_header)
            && selector.error.as_ref().is_none_or(|text| self.last_error.as_ref().is_some_and(|all| all.contains(text)))
            && selector.due_from.is_none_or(|from| due >= from)
            && selector.due_before.is_none_or(|before| due < before)
            && selector.finished_from.is_none_or(|from| finished.is_some_and(|time| time >= from))
            && selector.finished_before.is_none_or(|before| finished.is_some_and(|time| time < before))
    }

    pub fn hold(&mut self, length: Interval, now: Time) {
        self.holds_group = true;
        self.phase = Phase::Leased { until: now + length, length, overtaken: self.is_overtaken() };
    }

    pub fn finish(&mut self, status: Status, time: Time) {
        (self.phase, self.holds_group) = (Phase::Finished(status, time), false);
        if status != Status::Completed {
            self.token = None;
        }
    }

    pub fn make_pending(&mut self, visible_after: Option<Time>, now: Time) {
        (self.phase, self.visible_after, self.token) = (Phase::Pending, visible_after, None);
        self.expire(now, now);
    }

    /// Kills it if it is pending, as it has been `since` then, and its expiry has come.
    fn expire(&mut self, since: Time, now: Time) {
        if let Some(expiry) = self.expires_at.filter(|&expiry| expiry <= now && self.phase == Phase::Pending) {
            self.note_error(Some("expired"));
            self.finish(Status::Dead, expiry.max(since));
        }
    }

    pub fn note_error(&mut self, error: Option<&str>) {
        if let Some(error) = error {
            self.last_error = Some(error[..error.floor_char_boundary(4096)].to_owned());
        }
    }

    pub fn fail(&mut self, after: Option<Interval>, settings: &Settings, now: Time) {
        if self.is_overtaken() {
            self.finish(Status::Cancelled, now);
        } else if self.attempts >= settings.max_attempts {
            self.finish(Status::Dead, now);
        } else {
            // The generator gives only whole factors and no jitter.
            let growth = (settings.backoff.factor as u64).saturating_pow(self.attempts - 1);
            let backoff = Interval::from_micros(settings.backoff.initial.as_micros().saturating_mul(growth));
            self.make_pending(Some(now + after.unwrap_or(backoff.min(settings.backoff.max))), now);
        }
    }

    pub fn release(&mut self, after: Option<Interval>, now: Time) {
        self.attempts -= 1;
        if self.is_overtaken() {
            self.finish(Status::Cancelled, now);
        } else {
            self.make_pending(after.map(|delay| now + delay).or(self.visible_after), now);
        }
    }

    /// Applies the clock, whichever way it moved, and says whether the message is still kept.
    pub fn catch_up(&mut self, settings: &Settings, now: Time) -> bool {
        if let Phase::Leased { until, length, overtaken } = self.phase {
            if until > now {
                self.phase = Phase::Leased { until: until.min(now + length), length, overtaken };
            } else if overtaken {
                self.finish(Status::Cancelled, until);
            } else if self.attempts >= settings.max_attempts {
                self.note_error(Some("lease expired"));
                self.finish(Status::Dead, until);
            } else {
                self.phase = Phase::Pending;
                self.expire(until, now);
            }
        }
        self.expire(self.created_at.min(now), now);
        match self.phase {
            Phase::Finished(Status::Completed | Status::Cancelled, time) => time + settings.keep_finished > now,
            _ => true,
        }
    }
}
