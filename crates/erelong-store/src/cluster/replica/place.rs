//! How far in the log a replica's rows are. It is one of those rows, and is committed with them.

use openraft::EntryPayload;
use openraft::type_config::alias::SnapshotMetaOf;
use serde::{Deserialize, Serialize};

use crate::cluster::types::{Entry, LogId, Membership, Types};
use crate::local::disk::{DiskError, Snapshot};
use crate::local::format::keys;
use crate::rows::Malformed;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(in crate::cluster) struct Place {
    pub applied: Option<LogId>,
    pub membership: Membership,
}

impl Place {
    pub fn of(snapshot: &Snapshot) -> Result<Self, DiskError> {
        let address = keys::log_place();
        let Some(row) = snapshot.get(address.space, &address.key)? else { return Ok(Self::default()) };
        Ok(postcard::from_bytes(&row).map_err(|_| Malformed("place in the log"))?)
    }

    pub fn advance(&mut self, entry: &Entry) {
        self.applied = Some(entry.log_id);
        if let EntryPayload::Membership(membership) = &entry.payload {
            self.membership = Membership::new(self.applied, membership.clone());
        }
    }

    pub fn into_meta(self) -> SnapshotMetaOf<Types> {
        SnapshotMetaOf::<Types> { last_log_id: self.applied, last_membership: self.membership }
    }
}
