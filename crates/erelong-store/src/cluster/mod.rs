//! The store that is replicated over several nodes.

pub mod link;
