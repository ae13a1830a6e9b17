//! Ctrl-C, and its kin from a CI runner. The first asks the engines to say what they know. If they take too long, or
//! a second comes, bimap leaves at once, though never in the middle of writing.

use std::{
    sync::{Mutex, OnceLock, PoisonError},
    thread,
    time::Duration,
};

use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    iterator::Signals,
};

use super::{out, progress};
use crate::{
    cancel,
    error::{Diagnostic, Result},
};

/// GitHub's runner waits seven and a half seconds after its first signal.
pub const PATIENCE: Duration = Duration::from_secs(6);
/// One that comes sooner is the same again, sent to the process and to its group.
const ECHO: Duration = Duration::from_millis(500);
const BETWEEN_LOOKS: Duration = Duration::from_millis(20);

static SIGNAL: OnceLock<i32> = OnceLock::new();
static LAST_WORDS: Mutex<Option<Box<dyn FnOnce() + Send>>> = Mutex::new(None);

pub fn watch<T>(patience: Duration, work: impl FnOnce() -> Result<T>) -> Result<T> {
    // What was started with a signal ignored, as under `nohup`, goes on ignoring it.
    let wanted = [SIGINT, SIGTERM].into_iter().chain(Some(SIGHUP).filter(|&it| !is_ignored(it)));
    let mut signals =
        Signals::new(wanted).map_err(|error| Diagnostic::new(format!("cannot handle signals: {error}")))?;
    thread::spawn(move || {
        let Some(first) = signals.forever().next() else { return };
        SIGNAL.get_or_init(|| first);
        cancel::request();
        while cancel::age().is_some_and(|age| age < patience && (signals.pending().count() == 0 || age < ECHO)) {
            thread::sleep(BETWEEN_LOOKS);
        }
        let mut last_words = LAST_WORDS.lock().unwrap_or_else(PoisonError::into_inner);
        last_words.take().into_iter().for_each(|say| say());
        let _writing = out::hold();
        progress::clear();
        // SAFETY: this runs no destructor, so none can pull Z3 from under a thread that is still in it.
        unsafe { libc::_exit(exit_code().unwrap_or(1).into()) }
    });
    // Whatever went wrong after a signal, the signal is the cause.
    work().or_else(|error| refuse_if_stopped().and(Err(error)))
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: with no new action, `sigaction` only fills in the old one, for which all zeros are valid.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Sets what to do if bimap has to leave before its work has ended, or with `None`, that there is nothing.
pub fn before_leaving(last_words: Option<Box<dyn FnOnce() + Send>>) {
    *LAST_WORDS.lock().unwrap_or_else(PoisonError::into_inner) = last_words;
}

/// As a shell would give it.
pub fn exit_code() -> Option<u8> {
    SIGNAL.get().map(|signal| 128 + *signal as u8)
}

/// For a result that is of no use unless it is whole.
pub fn refuse_if_stopped() -> Result<()> {
    if cancel::is_requested() { Err(Diagnostic::new("interrupted").into()) } else { Ok(()) }
}
