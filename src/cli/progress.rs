//! One live line on standard error while a long run goes on, if that is a terminal.

use std::{
    env,
    io::{self, IsTerminal},
    sync::{Arc, OnceLock},
    thread,
    time::Duration,
};

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::search::{Listener, Progress};

/// A run that ends sooner shows nothing.
const PATIENCE: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(120);

static LINE: OnceLock<ProgressBar> = OnceLock::new();

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner()).progress_chars("=> ")
}

pub fn is_dumb_terminal() -> bool {
    env::var_os("TERM").is_some_and(|it| it == "dumb")
}

pub fn start() {
    if io::stderr().is_terminal() && !is_dumb_terminal() {
        let line = LINE.get_or_init(|| ProgressBar::hidden().with_style(style("{spinner} {elapsed} {wide_msg}")));
        thread::spawn(|| {
            thread::sleep(PATIENCE);
            line.set_draw_target(ProgressDrawTarget::stderr());
            line.enable_steady_tick(TICK);
        });
    }
}

pub fn stage(name: &str) {
    LINE.get().into_iter().for_each(|line| line.set_message(name.to_string()));
}

/// From now on, the line is a bar of so many modules.
pub fn count_modules(count: usize) {
    if let Some(line) = LINE.get() {
        line.set_length(count as u64);
        line.set_style(style("{elapsed} [{bar:24}] {pos}/{len} modules {wide_msg}"));
    }
}

pub fn finish_module() {
    LINE.get().into_iter().for_each(|line| line.inc(1));
}

pub fn listener() -> Option<Listener> {
    LINE.get().map(|_| Listener(Arc::new(show)))
}

fn show(Progress { states, depth, bytes, elapsed }: Progress) {
    let rate = HumanCount((states as f64 / elapsed.as_secs_f64()) as u64);
    let (states, bytes) = (HumanCount(states as u64), HumanBytes(bytes));
    stage(&format!("searching: {states} states, depth {depth}, {rate} states a second, {bytes}"));
}

/// Takes the line away while something else is printed.
pub fn suspend<T>(print: impl FnOnce() -> T) -> T {
    match LINE.get() {
        Some(line) => line.suspend(print),
        None => print(),
    }
}

/// For good.
pub fn clear() {
    LINE.get().into_iter().for_each(ProgressBar::finish_and_clear);
}
