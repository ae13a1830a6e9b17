//! What the engines that run the C know of the C library.

use crate::{
    c::{Entry, Meaning, Profiles},
    spec::Spec,
};

pub fn profiles(spec: &Spec) -> Result<Profiles, String> {
    Profiles::load(&spec.origin.profiles).map_err(|error| error.0[0].to_string())
}

/// Whether the spec says no more of the function than of any other that has no body, so that a stub will do.
pub fn is_plain(entry: &Entry) -> bool {
    matches!(entry.does, Meaning::Quiet | Meaning::AnyUpTo | Meaning::Outside) && entry.failure.is_none()
}
