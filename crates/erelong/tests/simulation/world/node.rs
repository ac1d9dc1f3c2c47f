//! A node through its starts, pauses, stops and crashes. What runs on it is the product.

use std::fs;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use erelong::Erelong;
use erelong_store::cluster::link::Secret;
use erelong_store::cluster::{ClusterOptions, ClusterStore};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::machine::Machine;
use super::{NODES, NodeId, World, disk};
use crate::history::Micros;

/// A node that takes calls.
pub struct Process {
    pub runtime: Handle,
    pub erelong: Erelong,
    pub store: Arc<ClusterStore>,
    pub ended: CancellationToken,
}

pub struct Node {
    world: &'static World,
    id: NodeId,
    options: ClusterOptions,
    directory: PathBuf,
    starts: u32,
    life: Option<Life>,
    /// How many faults keep it from starting.
    pub outages: u32,
    /// How many keep it from running.
    pub pauses: u32,
}

struct Life {
    machine: Machine,
    main: JoinHandle<()>,
    stop: CancellationToken,
}

impl Node {
    pub fn new(world: &'static World, id: NodeId, folder: &Path, adjust: impl FnOnce(&mut ClusterOptions)) -> Self {
        let voters = NODES.map(|id| (id as u64, id.to_string())).into();
        let mut options = ClusterOptions::new(id as u64, voters, Secret::new("the secret of the simulation"));
        adjust(&mut options);
        let directory = folder.join(id.to_string());
        fs::create_dir(&directory).unwrap();
        Self { world, id, options, directory, starts: 0, life: None, outages: 0, pauses: 0 }
    }

    /// Gives it a turn, and starts it if nothing keeps it down.
    pub fn run_until(&mut self, until: Micros) {
        if self.life.as_ref().is_some_and(|life| life.main.is_finished()) {
            self.crash();
        }
        if self.life.is_none() && self.outages == 0 {
            self.start();
        }
        if let Some(life) = self.life.as_ref().filter(|_| self.pauses == 0) {
            life.machine.run_until(until);
        }
    }

    /// Whether it believes that it leads.
    pub fn leads(&self) -> bool {
        let process = self.world.processes.lock().get(&self.id).cloned();
        let running = self.life.as_ref().zip(process).filter(|_| self.pauses == 0);
        running.is_some_and(|(life, process)| life.machine.look(|| process.store.leader() == Some(self.id as u64)))
    }

    /// Has it finish its jobs, hand over and close.
    pub fn stop(&self) {
        self.life.iter().for_each(|life| life.stop.cancel());
    }

    /// No more of its code runs, not even a destructor.
    pub fn crash(&mut self) {
        let Some(life) = self.life.take() else { return };
        life.machine.host.expect("a node has a host").disk.cut_power(&self.directory);
        let process = self.world.processes.lock().remove(&self.id);
        process.iter().for_each(|process| process.ended.cancel());
        mem::forget((life, process));
        let mut network = self.world.network.lock();
        network.stop_listening(self.id);
        network.reset(self.id);
    }

    fn start(&mut self) {
        self.starts += 1;
        let directory = self.directory.with_extension(self.starts.to_string());
        disk::move_files(&mem::replace(&mut self.directory, directory.clone()), &directory);
        let (machine, stop) = (Machine::boot(Some((self.world, self.id))), CancellationToken::new());
        let (world, id, options, runtime) = (self.world, self.id, self.options.clone(), machine.handle().clone());
        let stopping = stop.clone();
        let main = machine.spawn(async move {
            let opened = ClusterStore::open(&directory, options).await;
            let store = Arc::new(opened.unwrap_or_else(|cause| panic!("node {id} does not start: {cause}")));
            let erelong = Erelong::with_store(store.clone());
            let process = Process { runtime, erelong: erelong.clone(), store, ended: CancellationToken::new() };
            world.processes.lock().insert(id, Arc::new(process));
            if let Some(outcome) = stopping.run_until_cancelled(erelong.closed()).await {
                panic!("node {id} stopped by itself: {outcome:?}");
            }
            erelong.close().await.unwrap_or_else(|cause| panic!("node {id} does not close: {cause}"));
        });
        self.life = Some(Life { machine, main, stop });
    }
}
