//! The command line, as a user runs it against a real server.

#[path = "../support/mod.rs"]
mod support;

mod backup;
mod bench;
mod cancel;
mod check;
mod cluster;
mod completions;
mod connection;
mod groups;
mod guide;
mod list;
mod principal;
mod proxy;
mod purge;
mod queues;
mod redrive;
mod reschedule;
mod restore;
mod saga;
mod schedule;
mod send;
mod send_file;
mod send_resume;
mod shell;
mod show;
mod work;
mod work_stopping;
