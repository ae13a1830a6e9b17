//! A request to stop, as Ctrl-C makes one. From then on every deadline has passed, so each engine says what it knows.

use std::{
    sync::OnceLock,
    time::{Duration, Instant},
};

static REQUESTED: OnceLock<Instant> = OnceLock::new();

pub fn request() {
    REQUESTED.get_or_init(Instant::now);
}

/// How long ago the request was made, if it was.
pub fn age() -> Option<Duration> {
    REQUESTED.get().map(Instant::elapsed)
}

pub fn is_requested() -> bool {
    REQUESTED.get().is_some()
}

/// Whether work with this deadline, or with none, must end now.
pub fn is_due(deadline: Option<Instant>) -> bool {
    is_requested() || deadline.is_some_and(|deadline| Instant::now() >= deadline)
}
