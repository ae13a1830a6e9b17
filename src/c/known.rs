//! What functions with no body mean. This is the one table of them.

use super::tree::Routine;
use crate::spec::BinaryOp;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    Lock,
    TryLock,
    Unlock,
    /// Of a mutex or a condition variable.
    Initialise,
    Destroy,
    Wait,
    Signal,
    Broadcast,
    StartThread,
    JoinThread,
    EndThread,
    /// Does nothing that can be seen, and returns 0.
    Succeeds,
    EndProcess,
    /// `assert`, called without its header.
    Assert,
    AssertionFailed,
    Malloc,
    Calloc,
    Free,
    Fill,
    Copy,
    Absolute,
    /// Returns its first argument.
    Identity,
    /// Stores the wrapped result through its third argument, and returns whether it wrapped.
    Checked(BinaryOp),
    /// Returns 0 to `RAND_MAX`.
    Random,
    /// Returns 0 to this, and stores that through its argument if it has one.
    Clock(i128),
    /// Touches none of the program's state, and returns any value.
    Quiet,
    /// Touches none of the program's state. What it returns is not modelled.
    Output,
    /// Returns any value, and may overwrite what its non-const pointer arguments point to.
    Outside,
    /// It has a real meaning, which bimap does not know.
    Unmodelled,
}

/// Linux's error numbers.
pub const EAGAIN: i128 = 11;
pub const EBUSY: i128 = 16;
pub const RAND_MAX: i128 = i32::MAX as i128;

/// Functions named like these synchronise, or speak to a compiler or a verifier, whoever declares them.
const RESERVED_PREFIXES: &str = "pthread_ sem_ thrd_ mtx_ cnd_ atomic_ __atomic_ __c11_ __sync_ __builtin_ \
    __VERIFIER_assume __VERIFIER_atomic_ __VERIFIER_error __CPROVER_";

/// `None` for a function that has a body.
pub fn meaning(routine: &Routine) -> Option<Meaning> {
    if routine.is_callback {
        return Some(Meaning::Outside);
    }
    let name = &*routine.name;
    let has_real_meaning = routine.is_system || RESERVED_PREFIXES.split(' ').any(|prefix| name.starts_with(prefix));
    let otherwise = if has_real_meaning { Meaning::Unmodelled } else { Meaning::Outside };
    routine
        .body
        .is_none()
        .then(|| listed(name.strip_prefix("__builtin_").unwrap_or(name), routine).unwrap_or(otherwise))
}

fn listed(name: &str, routine: &Routine) -> Option<Meaning> {
    use Meaning::*;
    Some(match name {
        "pthread_mutex_lock" => Lock,
        "pthread_mutex_trylock" => TryLock,
        "pthread_mutex_unlock" => Unlock,
        "pthread_mutex_init" | "pthread_cond_init" => Initialise,
        "pthread_mutex_destroy" | "pthread_cond_destroy" => Destroy,
        "pthread_cond_wait" => Wait,
        "pthread_cond_signal" => Signal,
        "pthread_cond_broadcast" => Broadcast,
        "pthread_create" => StartThread,
        "pthread_join" => JoinThread,
        "pthread_exit" => EndThread,
        "pthread_detach" | "pthread_yield" | "sched_yield" => Succeeds,
        "exit" | "_exit" | "_Exit" | "quick_exit" | "abort" => EndProcess,
        "assert" => Assert,
        "__assert_fail" | "__assert" | "__assert_func" => AssertionFailed,
        "malloc" => Malloc,
        "calloc" => Calloc,
        "free" => Free,
        "memset" => Fill,
        "memcpy" | "memmove" => Copy,
        "abs" | "labs" | "llabs" | "imaxabs" => Absolute,
        "rand" | "random" | "lrand48" => Random,
        // Their ordinary ranges: some 270 years, in seconds and in microseconds.
        "time" => Clock((1 << 33) - 1),
        "clock" => Clock((1 << 53) - 1),
        "printf" | "fprintf" | "dprintf" | "puts" | "fputs" | "putchar" | "putc" | "fputc" | "fwrite" | "perror"
        | "fflush" | "srand" | "srandom" | "srand48" | "sleep" | "usleep" | "nanosleep" => Quiet,
        "setjmp" | "_setjmp" | "sigsetjmp" | "longjmp" | "siglongjmp" | "signal" | "sigaction" | "fork" | "atexit"
        | "call_once" | "qsort" | "realloc" => Unmodelled,
        // The names below are ordinary words, which a user's own function may have.
        _ if !routine.is_system => return None,
        "trap" | "err" | "errx" => EndProcess,
        "expect" | "expect_with_probability" | "unpredictable" => Identity,
        "add_overflow" | "sadd_overflow" | "saddl_overflow" | "saddll_overflow" | "uadd_overflow"
        | "uaddl_overflow" | "uaddll_overflow" => Checked(BinaryOp::Add),
        "sub_overflow" | "ssub_overflow" | "ssubl_overflow" | "ssubll_overflow" | "usub_overflow"
        | "usubl_overflow" | "usubll_overflow" => Checked(BinaryOp::Sub),
        "mul_overflow" | "smul_overflow" | "smull_overflow" | "smulll_overflow" | "umul_overflow"
        | "umull_overflow" | "umulll_overflow" => Checked(BinaryOp::Mul),
        "syslog" | "openlog" | "closelog" | "warn" | "warnx" | "setbuf" | "prefetch" | "strerror" | "fopen"
        | "fclose" => Quiet,
        "write" | "send" | "close" | "fsync" | "setvbuf" | "getchar" => Output,
        "scanf" | "fscanf" => Outside,
        _ => return None,
    })
}

impl Meaning {
    /// Whether it orders this thread against others.
    pub fn synchronises(self) -> bool {
        use Meaning::*;
        matches!(
            self,
            Lock | TryLock | Unlock | Initialise | Destroy | Wait | Signal | Broadcast | StartThread | JoinThread
        )
    }

    /// Whether it may store through its pointer arguments, or end what they point to.
    pub fn writes_through_arguments(self) -> bool {
        use Meaning::*;
        matches!(self, StartThread | JoinThread | Free | Fill | Copy | Checked(_) | Clock(_) | Outside)
    }
}
