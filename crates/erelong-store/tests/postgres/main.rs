//! The PostgreSQL store, on a real PostgreSQL.

mod absorbing;
mod completing;
mod connecting;
mod contract;
mod flooding;
mod leading;
mod opening;
mod replicating;
mod rig;
mod sql_checks;
mod through_sql;
mod transactions;
mod view;
mod work;
