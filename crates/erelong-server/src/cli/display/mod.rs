//! What people see.

pub mod output;
pub mod progress;
pub mod table;
pub mod text;
pub mod time;
