//! C and requirements to spec.

pub mod passes;
pub mod rules;
