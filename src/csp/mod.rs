//! CSP#: reads a model, and checks its assertions with the explorer's core. It knows nothing of specs.

mod checks;
mod machine;
mod read;
mod semantics;
mod syntax;
mod value;

pub use self::{
    checks::{Answer, Fairness, Options, TraceStep, Verdict, check},
    read::{parse, read},
    syntax::{Assertion, Model},
};

/// Of the variables and buffers, and again of the processes.
const MAX_CELLS: usize = 60_000;
/// The conditions and events of one formula each have a bit in a state's flags.
const MAX_ATOMS: usize = 56;

#[cfg(test)]
mod tests;
