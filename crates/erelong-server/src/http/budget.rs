//! A bound on the memory that bodies take.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use erelong_core::{Code, Error, Result};

/// Bodies up to this size are bounded by the cap on connections alone, so large ones never crowd them out.
pub const SMALL_BYTES_MAX: usize = 16 << 10;

/// Bytes that many connections draw on.
pub struct Budget {
    used: AtomicUsize,
    max: usize,
    purpose: &'static str,
}

impl Budget {
    pub fn new(max: usize, purpose: &'static str) -> Self {
        Self { used: AtomicUsize::new(0), max, purpose }
    }

    /// A share that holds nothing yet.
    pub fn share(&'static self) -> Share {
        Share { budget: self, bytes: 0 }
    }

    /// Refuses once everything is taken.
    pub fn check(&self) -> Result<()> {
        if self.used.load(Relaxed) < self.max { Ok(()) } else { Err(self.spent()) }
    }

    fn spent(&self) -> Error {
        Code::Overloaded.because(format!("the server's memory for {} is in use; try again shortly", self.purpose))
    }
}

/// Part of a budget, given back when dropped.
pub struct Share {
    budget: &'static Budget,
    bytes: usize,
}

impl Share {
    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    /// Grows to `bytes` in all, if the budget has room.
    pub fn grow_to(&mut self, bytes: usize) -> Result<()> {
        self.grow_if(bytes, |used, more, max| used + more <= max)
    }

    fn grow_if(&mut self, bytes: usize, fits: impl Fn(usize, usize, usize) -> bool) -> Result<()> {
        let Budget { used, max, .. } = self.budget;
        let more = bytes - self.bytes;
        let grown = used.try_update(Relaxed, Relaxed, |used| fits(used, more, *max).then_some(used + more));
        grown.map_err(|_| self.budget.spent())?;
        self.bytes = bytes;
        Ok(())
    }

    /// Grows to `bytes` in all, unless the budget is spent. So only one share at a time takes it past its end.
    pub fn stretch_to(&mut self, bytes: usize) -> Result<()> {
        self.grow_if(bytes, |used, _, max| used < max)
    }

    /// Grows to `bytes` in all, even past the budget.
    pub fn overdraw_to(&mut self, bytes: usize) {
        self.budget.used.fetch_add(bytes - self.bytes, Relaxed);
        self.bytes = bytes;
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if !self.is_empty() {
            self.budget.used.fetch_sub(self.bytes, Relaxed);
        }
    }
}
