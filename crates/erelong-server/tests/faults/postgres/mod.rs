//! Faults done to two real servers and the PostgreSQL that they share.

mod pair;

mod contention;
mod kills;
mod pauses;
mod pooler;
mod postponing;
mod repeats;
