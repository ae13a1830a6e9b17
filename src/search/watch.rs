//! The limits of time and memory, and news of a search's progress.

use std::{
    fmt,
    sync::{Arc, LazyLock, Mutex},
    time::{Duration, Instant},
};

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::cancel;

/// A search that is shorter than this never asks the system about memory.
const BETWEEN_LOOKS: Duration = Duration::from_millis(15);
/// Nor does an allocation below this size.
const SMALL_BYTES: usize = 4 << 20;

/// Three quarters of the machine's memory, or of the container's.
static DEFAULT_MEMORY: LazyLock<u64> = LazyLock::new(|| {
    let total = System::new().map(|mut system| {
        system.refresh_memory();
        system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory)
    });
    total.ok().filter(|&total| total > 0).map_or(u64::MAX, |total| total / 4 * 3)
});

pub fn default_memory() -> u64 {
    *DEFAULT_MEMORY
}

#[derive(Clone, Default)]
pub struct Resources {
    pub jobs: usize,
    pub deadline: Option<Instant>,
    /// The most bytes that the whole process may hold.
    pub memory: Option<u64>,
    pub listener: Option<Listener>,
}

/// Hears of a search's progress, many times a second, from any thread.
#[derive(Clone)]
pub struct Listener(pub Arc<dyn Fn(Progress) + Send + Sync>);

#[derive(Clone, Copy)]
pub struct Progress {
    pub states: usize,
    pub depth: usize,
    pub bytes: u64,
    pub elapsed: Duration,
}

/// Why a search ended early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Time,
    Memory,
}

pub struct Watch {
    resources: Resources,
    started: Instant,
    next_look: Mutex<Instant>,
}

impl Watch {
    pub fn new(resources: &Resources) -> Self {
        let started = Instant::now();
        Self { resources: resources.clone(), started, next_look: Mutex::new(started + BETWEEN_LOOKS) }
    }

    /// Cheap enough to call every few microseconds.
    pub fn check(&self, states: usize, depth: usize) -> Result<(), Stop> {
        let now = Instant::now();
        if cancel::is_due(self.resources.deadline) {
            return Err(Stop::Time);
        }
        let Some(mut next_look) = self.next_look.try_lock().ok().filter(|next_look| now >= **next_look) else {
            return Ok(());
        };
        *next_look = now + BETWEEN_LOOKS;
        let bytes = self.room_for(0)?;
        if let Some(Listener(listener)) = &self.resources.listener {
            listener(Progress { states, depth, bytes, elapsed: now - self.started });
        }
        Ok(())
    }

    /// Call before taking so many more bytes.
    pub fn allow(&self, bytes: usize) -> Result<(), Stop> {
        if bytes < SMALL_BYTES { Ok(()) } else { self.room_for(bytes as u64).map(drop) }
    }

    /// Gives the bytes in use.
    fn room_for(&self, more: u64) -> Result<u64, Stop> {
        let used = bytes_in_use().unwrap_or(0);
        if used + more > self.resources.memory.unwrap_or_else(default_memory) { Err(Stop::Memory) } else { Ok(used) }
    }
}

fn bytes_in_use() -> Option<u64> {
    let (mut system, own) = (System::new().ok()?, Pid::from_u32(std::process::id()));
    let only_memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, only_memory);
    system.process(own).map(|process| process.memory())
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Listener")
    }
}
