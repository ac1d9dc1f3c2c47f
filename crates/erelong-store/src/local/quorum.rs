//! What stands between applying a round and committing it: nothing on one node, and the log in a cluster.

use super::machine::Machine;

pub(crate) trait Quorum {
    /// Decides a round that is applied in memory. If it `has_served` a job, even a round that changed nothing must
    /// be shown to be the leader's.
    fn agree(&mut self, machine: &mut Machine, has_served: bool) -> Verdict;

    /// Called once the round is answered. Unless it `is_committed`, it is only in the log and in memory.
    fn after_round(&mut self, is_committed: bool) -> Standing;
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "cluster"), expect(dead_code))]
pub(crate) enum Verdict {
    /// The commit will make it durable.
    Commit,
    /// It is durable already.
    Logged,
    /// It will never take effect.
    Rejected,
    /// It may yet take effect, but not through this writer.
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "cluster"), expect(dead_code))]
pub(crate) enum Standing {
    Leading,
    /// It stops once the jobs in hand are finished.
    Resigning,
    Deposed,
}

/// The quorum of a store on one node.
pub(super) struct Alone;

impl Quorum for Alone {
    fn agree(&mut self, _: &mut Machine, _: bool) -> Verdict {
        Verdict::Commit
    }

    fn after_round(&mut self, _: bool) -> Standing {
        Standing::Leading
    }
}
