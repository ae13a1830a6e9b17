//! Down: from a spec to annotated C, for CBMC and for Frama-C, and to a run-time monitor.
//!
//! Each file includes the user's sources, or copies of them with their loops annotated. But for those loops, nothing
//! is known of the C but what the spec says: the names of its types, for one, come from `__typeof__`.

pub mod acsl;
pub mod cbmc;
pub mod claims;
pub(crate) mod client;
mod copy;
pub mod heap;
pub mod loops;
pub mod monitor;
mod needs;
mod obstacles;
mod order;
mod outline;
mod settled;
mod sources;
pub(crate) mod state;
pub(crate) mod text;

use std::{cell::OnceCell, path::Path};

pub use needs::Needs;
pub use order::Effort;
pub use outline::Outline;

use crate::{
    evidence::Lessons,
    spec::{Quantifier, Spec},
    templates::{Generated, NotGenerated},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Cbmc,
    Acsl,
}

impl Target {
    /// What has to be written out for it. WP has no `\sum`, and a SAT solver no quantifier at all.
    fn lacks(self) -> &'static [Quantifier] {
        match self {
            Self::Cbmc => &[Quantifier::Forall, Quantifier::Exists, Quantifier::Sum],
            Self::Acsl => &[Quantifier::Sum],
        }
    }
}

/// Whether the annotated C may have a use for the prover's invariants. Those of a thread hold only in the program that
/// starts it, while each check starts from any state.
pub fn takes_invariants(spec: &Spec) -> bool {
    !spec.starts_threads() && !spec.has_handlers() && obstacles::in_origin(&spec.origin).is_none()
}

/// The annotated C for every function and rule, to be written in `folder`. CBMC gets only short buffers.
pub fn render<const N: usize>(
    targets: [Target; N],
    written: &Spec,
    lessons: &Lessons,
    folder: &Path,
    templates: Option<&Path>,
) -> [Result<Generated, NotGenerated>; N] {
    let outline = OnceCell::new();
    targets.map(|target| {
        if written.has_search_bounds() {
            let spec = if target == Target::Cbmc { written.clone().narrowed() } else { written.clone().widened() };
            return render_one(target, &Outline::new(&spec, lessons, folder, templates)?);
        }
        let outline = outline.get_or_init(|| Outline::new(written, lessons, folder, templates));
        render_one(target, outline.as_ref().map_err(Clone::clone)?)
    })
}

fn render_one(target: Target, outline: &Outline) -> Result<Generated, NotGenerated> {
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
            Ok(cbmc::harness(outline, &request)?.file)
        }
        Target::Acsl => Ok(acsl::contracts(outline, &functions, &claims)?.file),
    }
}
