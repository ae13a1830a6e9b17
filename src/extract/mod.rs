//! C and requirements to spec.

pub mod rules;
