//! One live line on standard error while a long search runs, if that is a terminal.

use std::{
    io::{self, IsTerminal},
    sync::{Arc, LazyLock},
    time::Duration,
};

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressStyle};

use crate::search::{Listener, Progress};

/// A search that ends sooner shows nothing.
const PATIENCE: Duration = Duration::from_millis(300);

static LINE: LazyLock<ProgressBar> = LazyLock::new(|| {
    let style = ProgressStyle::with_template("{wide_msg}").unwrap_or_else(|_| ProgressStyle::default_spinner());
    ProgressBar::new_spinner().with_style(style)
});

pub fn listener() -> Option<Listener> {
    io::stderr().is_terminal().then(|| Listener(Arc::new(show)))
}

fn show(Progress { states, depth, bytes, elapsed }: Progress) {
    if elapsed >= PATIENCE {
        let rate = HumanCount((states as f64 / elapsed.as_secs_f64()) as u64);
        let (states, bytes) = (HumanCount(states as u64), HumanBytes(bytes));
        LINE.set_message(format!("searching: {states} states, depth {depth}, {rate} states a second, {bytes}"));
    }
}

/// Call before printing anything else.
pub fn clear() {
    if let Some(line) = LazyLock::get(&LINE) {
        line.finish_and_clear();
    }
}
