//! Static facts about a spec, reduced or not. Each is true of every run, and none changes the spec.

pub mod clusters;
pub mod flow;
mod holder;
pub mod liveness;
pub mod locks;
pub mod named;
pub mod numeric;
mod offsets;
pub mod points_to;
pub mod region;
pub mod sharing;
pub mod slice;
pub mod threads;
pub mod waits;
