//! How far an engine or an export may go.

use std::time::Instant;

use crate::{
    cancel,
    search::{Listener, Resources},
};

#[derive(Clone, Debug, Default)]
pub struct Limits {
    /// `--no-reduce`: nothing is sliced away.
    pub is_unreduced: bool,
    /// `--clients`
    pub clients: Option<usize>,
    /// `--calls`, for each client.
    pub calls: Option<usize>,
    /// How many threads an exported model lets the C start, if that is more than it would guess.
    pub started: Option<usize>,
    /// `--timeout`
    pub deadline: Option<Instant>,
    /// `--memory`, in bytes.
    pub memory: Option<u64>,
    pub listener: Option<Listener>,
    /// The default search budgets are lifted.
    pub exhaustive: bool,
    /// A property that has a finding is searched on for others, since a baseline may excuse the first.
    pub seeks_all: bool,
    /// The explorer takes only a quick look, with no solver.
    pub is_glance: bool,
    /// How many threads or processes this engine may keep busy.
    pub jobs: usize,
}

impl Limits {
    pub fn resources(&self) -> Resources {
        Resources { jobs: self.jobs, deadline: self.deadline, memory: self.memory, listener: self.listener.clone() }
    }

    /// With this part of the time that is left.
    pub fn for_part(&self, part: f64) -> Self {
        let now = Instant::now();
        Self {
            deadline: self.deadline.map(|end| now + end.saturating_duration_since(now).mul_f64(part)),
            ..self.clone()
        }
    }

    pub fn expired(&self) -> bool {
        cancel::is_due(self.deadline)
    }
}
