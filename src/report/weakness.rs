//! What kind of weakness a finding is, in MITRE's numbers, and how severe.

use crate::spec::{BuiltIn, interpret::message};

/// Incorrect provision of specified functionality.
const UNMET: u32 = 684;
pub const RACE: u32 = 362;
pub const DEADLOCK: u32 = 833;

/// The causes that say more than their property does.
const CAUSES: [(BuiltIn, &str, &[u32]); 11] = [
    (BuiltIn::Memory, message::LEAK, &[401]),
    (BuiltIn::Memory, message::NULL_POINTER, &[476]),
    (BuiltIn::Memory, message::DANGLING_POINTER, &[416]),
    (BuiltIn::Memory, message::STRAY_POINTER, &[125, 787]),
    (BuiltIn::Memory, message::OUT_OF_BOUNDS, &[125, 787]),
    (BuiltIn::Memory, message::INVALID_FREE, &[415]),
    (BuiltIn::Overflow, message::BAD_SHIFT, &[1335]),
    (BuiltIn::Overflow, message::NEGATIVE_SHIFT, &[1335]),
    (BuiltIn::LockMisuse, message::RELOCK, &[764]),
    (BuiltIn::LockMisuse, message::RELEASE_UNHELD, &[832]),
    (BuiltIn::LockMisuse, message::UNINITIALISED_LOCK, &[908]),
];

/// `None` stands for a requirement.
pub fn of_finding(property: Option<BuiltIn>, message: &str) -> Vec<u32> {
    let cause = CAUSES.iter().find(|(kind, cause, _)| property == Some(*kind) && message.ends_with(cause));
    cause.map_or(kind(property).0, |(.., numbers)| numbers).into()
}

/// On GitHub's scale: from 4 it is medium, and from 7 high.
pub fn severity(property: Option<BuiltIn>) -> f32 {
    kind(property).1
}

fn kind(property: Option<BuiltIn>) -> (&'static [u32], f32) {
    match property {
        // It puts every other verdict in doubt.
        Some(BuiltIn::Conformance) => (&[UNMET], 8.9),
        Some(BuiltIn::Memory) => (&[125, 416, 476, 787], 8.8),
        Some(BuiltIn::Uninitialized) => (&[457], 7.8),
        Some(BuiltIn::DataRace) => (&[RACE], 7.7),
        None => (&[UNMET], 7.5),
        Some(BuiltIn::Overflow) => (&[190], 7.3),
        Some(BuiltIn::Deadlock) => (&[DEADLOCK], 7.0),
        Some(BuiltIn::LockMisuse) => (&[667], 6.5),
        Some(BuiltIn::LostWakeup) => (&[821, DEADLOCK], 6.5),
        Some(BuiltIn::DivisionByZero) => (&[369], 6.0),
        Some(BuiltIn::Divergence) => (&[835], 6.0),
        Some(BuiltIn::Assertion) => (&[617], 5.5),
        Some(BuiltIn::Determinism) => (&[UNMET], 4.0),
    }
}
