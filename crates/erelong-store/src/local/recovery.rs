//! Getting back into a store whose admin key is lost.

use std::path::Path;

use erelong_core::{Caller, Command, KeyHash, Request};

use super::disk::{Disk, DiskOptions};
use super::machine::Machine;
use super::{LocalStore, OpenError};
use crate::Clock;

impl LocalStore {
    /// Makes `key` the only key of the principal `admin` in a stopped store, and `admin` an admin again if need be.
    ///
    /// The store is not started, so it may have either kind of clock, and nothing falls due.
    pub fn replace_admin_key(directory: &Path, key: KeyHash) -> Result<(), OpenError> {
        let refused = |cause: &dyn std::fmt::Display| OpenError::Refused(cause.to_string());
        let mut disk = Disk::open_existing(directory, &DiskOptions::default())?;
        let mut machine = Machine::load(&disk, Clock::System).map_err(|cause| refused(&cause))?;
        let request = Request::new(Caller::Owner, Command::SetAdminKey(key), None).map_err(|cause| refused(&cause))?;
        machine.apply(&request, None, true).map_err(|cause| refused(&cause))?.map_err(|cause| refused(&cause))?;
        machine.commit(&mut disk).map_err(|cause| refused(&cause))?;
        drop(machine);
        disk.close().map_err(|cause| refused(&cause))
    }
}
