//! Down: from a spec to annotated C, for CBMC and for Frama-C.
//!
//! Each file includes the user's untouched sources. Only the spec is read here, so nothing is known of
//! the C but what the spec says: the names of its types, for one, come from `__typeof__`.

pub mod acsl;
pub mod cbmc;
pub mod claims;
mod client;
pub mod heap;
mod needs;
mod obstacles;
mod order;
mod outline;
mod sources;
pub(crate) mod state;
pub(crate) mod text;

use std::path::Path;

pub use needs::Needs;
pub use order::Effort;
pub use outline::Outline;

use crate::{
    engine::proof::Invariant,
    spec::Spec,
    templates::{Generated, NotGenerated},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Cbmc,
    Acsl,
}

/// The annotated C for every function and rule, to be written in `folder`. The checks of rules assume
/// the `invariants`.
pub fn render(
    target: Target,
    spec: &Spec,
    invariants: &[Invariant],
    folder: &Path,
    templates: Option<&Path>,
) -> Result<Generated, NotGenerated> {
    let outline = Outline::new(spec, invariants, folder, templates)?;
    let functions = outline.checked_functions(target);
    let claims: Vec<_> = outline.claims.iter().collect();
    match target {
        Target::Cbmc => {
            let rounds = functions.iter().map(|&function| outline.rounds(function, Effort::Usual)).max().unwrap_or(0);
            let request = cbmc::Request {
                functions: &functions,
                start: true,
                claims: &claims,
                rounds,
                symbols: None,
                earlier: None,
            };
            Ok(cbmc::harness(&outline, &request)?.file)
        }
        Target::Acsl => Ok(acsl::contracts(&outline, &functions, &claims)?.file),
    }
}
