//! The user's hints, as guesses like any other: one that is not kept is dropped, and so proves nothing.

use std::{cell::LazyCell, collections::BTreeMap};

use itertools::Itertools;

use super::{arrays, heap::Namer, induction::Obligations};
use crate::{
    analysis::{
        flow::Flow,
        liveness::{Liveness, Locals},
    },
    evidence::proof::Standing,
    model::Formula,
    spec::{
        Expr, Function, FunctionId, Hint, HintKind, Layout, LocalKind, Spec, StepId, c_name, fold,
        text::{self, Elaborator, Meaning, Mode, Names, SpecNames},
    },
};

/// A function, and the head of a loop in it.
type Loop = (FunctionId, StepId);
/// The position of a hint, and what it claims at some place.
pub type Claim = (usize, Expr);

/// Why the hint can be tried nowhere, if it cannot.
pub fn problem(spec: &Spec, hint: &Hint) -> Option<String> {
    let own = spec.functions.keys().filter(|&id| is_about(spec, hint, id));
    let loops =
        own.flat_map(|id| Flow::new(&spec.functions[id]).loop_heads.iter().map(|it| Some((id, it))).collect_vec());
    let places =
        loops.filter(|_| hint.kind != HintKind::Lemma).chain((hint.kind != HintKind::Invariant).then_some(None));
    let (claims, problems): (Vec<_>, Vec<_>) = places.map(|at| Visible::at(spec, at).claim(hint)).partition_result();
    let no_loop = || match &hint.function {
        Some(function) => format!("`{function}` has no loop, or is inlined; then name the function that clients call"),
        None => "the code has no loop".into(),
    };
    claims.is_empty().then(|| problems.into_iter().next().unwrap_or_else(no_loop))
}

fn is_about(spec: &Spec, hint: &Hint, function: FunctionId) -> bool {
    hint.function.as_deref().is_none_or(|it| it == c_name(&spec.functions[function].name))
}

/// The hints of this kind that can be said at a loop, or else of shared state.
pub fn claims(spec: &Spec, namer: &Namer, kind: HintKind, at: Option<Loop>) -> Vec<Claim> {
    let function = at.map_or(FunctionId::NONE, |(function, _)| function);
    let hints = spec
        .hints
        .iter()
        .enumerate()
        .filter(|(_, it)| it.kind == kind && at.is_none_or(|_| is_about(spec, it, function)));
    let visible = LazyCell::new(|| Visible::at(spec, at));
    hints.filter_map(|(index, it)| Some((index, arrays::named(namer, function, &visible.claim(it).ok()?)))).collect()
}

/// Each guess in each case of each split.
pub fn in_cases<'g>(splits: &[Claim], guesses: impl Iterator<Item = &'g Expr> + Clone) -> Vec<Claim> {
    let cases = splits.iter().flat_map(|(index, it)| [(*index, it.clone()), (*index, fold::not(it.clone()))]);
    cases.cartesian_product(guesses).map(|((index, case), guess)| (index, fold::implies(case, guess.clone()))).collect()
}

/// Of each hint that was tried.
pub fn standings(obligations: &Obligations, alive: &[bool]) -> BTreeMap<usize, Standing> {
    let flags =
        obligations.flags.iter().zip(alive).filter_map(|(flag, alive)| Some((&flag.meaning.as_ref()?.claim, *alive)));
    let is_kept = flags.filter(|_| !obligations.hinted.is_empty()).into_grouping_map().max();
    let tried = obligations.hinted.iter().filter_map(|(index, claim)| Some((*index, *is_kept.get(claim)?)));
    tried
        .map(|(index, is_kept)| (index, if is_kept { Standing::Proved } else { Standing::Rejected }))
        .sorted()
        .collect()
}

struct Visible<'v> {
    layout: &'v Layout,
    shared: SpecNames<'v>,
    /// The function, and its locals that are still to be read.
    own: Option<(&'v Function, Locals)>,
}

impl<'v> Visible<'v> {
    fn at(spec: &'v Spec, at: Option<Loop>) -> Self {
        let live = |(id, head): Loop| {
            let code = &spec.functions[id];
            (code, Liveness::new(spec, code, &Flow::new(code), false).at[head].clone())
        };
        Self { layout: &spec.layout, shared: SpecNames::new(spec), own: at.map(live) }
    }

    fn claim(&self, hint: &Hint) -> Result<Expr, String> {
        let condition = text::parse(&hint.claim).and_then(|it| Elaborator::new(self, Mode::Math).condition(&it));
        condition.map(|it| Formula::new(&it).surely()).map_err(|error| error.to_string())
    }
}

impl Names for Visible<'_> {
    fn layout(&self) -> &Layout {
        self.layout
    }

    /// Of several locals with one name in the C, it means the newest that is still to be read.
    fn lookup(&self, name: &str) -> Option<Meaning> {
        let local = self.own.as_ref().and_then(|(code, live)| {
            let named =
                code.locals.iter().filter(|(_, it)| c_name(&it.name) == name && it.kind != LocalKind::Temporary);
            let (local, _) = named.max_by_key(|(it, local)| (live.contains(it), local.kind.is_passed()))?;
            Some(Meaning::Place(code.local_place(local)))
        });
        local.or_else(|| self.shared.lookup(name))
    }
}
