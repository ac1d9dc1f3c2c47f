//! Looking after a cluster from outside it.

use crate::remote::Remote;
use crate::{ClusterStatus, Erelong, Error, Result};

impl Erelong {
    /// How each node of the server's cluster is. It needs an admin's key, but no quorum.
    pub async fn cluster_status(&self) -> Result<ClusterStatus> {
        self.client()?.cluster_status().await
    }

    /// Puts the node `new`, which the others reach at `address`, in the place of the voter `old`. It needs an admin's
    /// key, returns once the new node has caught up and votes, and is safe to repeat.
    ///
    /// The new node must be running on an empty directory, with an id above all others.
    pub async fn replace_node(&self, old: u64, new: u64, address: &str) -> Result<()> {
        self.client()?.replace_node(old, new, address).await
    }

    fn client(&self) -> Result<&Remote> {
        self.remote().ok_or_else(|| Error::invalid("this handle has its store in this process; connect to a server"))
    }
}
