//! A background thread whose outcome the writer polls.

use std::io;
use std::thread::{Builder, JoinHandle};

use super::DiskError;

/// Dropping it waits for the thread, so that nothing touches a store after it has closed.
pub(super) struct Task<T>(Option<JoinHandle<Result<T, DiskError>>>);

impl<T: Send + 'static> Task<T> {
    pub fn spawn(name: &str, work: impl FnOnce() -> Result<T, DiskError> + Send + 'static) -> io::Result<Self> {
        Ok(Self(Some(Builder::new().name(name.to_owned()).spawn(work)?)))
    }

    pub fn wake(&self) {
        if let Some(handle) = &self.0 {
            handle.thread().unpark();
        }
    }

    /// The outcome, once: the first time this is called after the thread has ended.
    pub fn outcome(&mut self) -> Option<Result<T, DiskError>> {
        let joined = self.0.take_if(|handle| handle.is_finished())?.join();
        Some(joined.unwrap_or_else(|_| Err(DiskError::Fatal("a storage thread panicked; start again".to_owned()))))
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        if let Some(handle) = self.0.take() {
            let _ = handle.join();
        }
    }
}
