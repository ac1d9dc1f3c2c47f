//! Stores for Erelong.
