//! What is guessed of the lengths of buffers: that each fits in memory, and how short searches keep it.

use itertools::Itertools;

use super::{clients::Clients, reading};
use crate::{
    extract::harness::{MAX_CELLS, Pointer, Target, compared_with, may_wrap_if_huge, upper_bound},
    spec::{BinaryOp, Expr, ExprKind, Function, FunctionId, Place, Type, c_name, fold, text::promote},
};

/// Searches keep a length to this, or to just past a constant that matters to the function.
const USUAL_LENGTH: i128 = 4;
/// And a size that depends on the library's state, such as that of its elements, to this.
const USUAL_SIZE: i128 = 8;
const LONGEST_GUESS: i128 = 65;

/// Each is a sentence.
#[derive(Default)]
pub struct Lengths {
    /// That buffers are not of 2 GiB or more, nor of a negative length.
    pub guesses: Vec<String>,
    /// Those of them that may hide a fault, so that nothing is proved beyond them.
    pub limits: Vec<String>,
    pub search_bounds: Vec<String>,
}

impl Clients<'_> {
    /// For each buffer that the conditions on its function leave too long to list.
    pub fn guess_lengths<'c>(&self, conditions: &dyn Fn(FunctionId) -> &'c [Expr]) -> Lengths {
        let (layout, mut lengths) = (&self.symbols.spec.layout, Lengths::default());
        let sizes = self.habits.targets.iter().filter_map(|((id, name), target)| match target {
            Target::Elements(count) => Some(((*id, count), layout.most_elements(&self.pointee(*id, name)?))),
            Target::Bytes(size) => Some(((*id, size), layout.most_elements(&Type::Void))),
            _ => None,
        });
        for ((id, size), most) in sizes.sorted_by_key(|((id, _), most)| (*id, *most)).unique_by(|(size, _)| *size) {
            let is_long = |it: &Expr| upper_bound(it, conditions(id)).is_none_or(|it| it > MAX_CELLS.into());
            let open = size.reads().into_iter().unique().filter(|it| self.is_length(id, it) && is_long(&it.read()));
            let (open, function) = (open.collect_vec(), &self.symbols.spec.functions[id]);
            let is_kept = |it: &&Place| !it.ty().is_pointer() && !self.is_length(id, it) && is_long(&it.read());
            let is_scaled = size.reads().iter().any(is_kept);
            if (open.is_empty() && !is_scaled) || !is_long(size) {
                continue;
            }
            let sentence = |condition| format!("`{}` is called only when `{condition}`.", c_name(&function.name));
            let short = |length: &&Place| sentence(format!("{} <= {}", self.name(id, length), tried(function, length)));
            lengths.search_bounds.extend(open.iter().map(short));
            let whole = || sentence(format!("{} <= {USUAL_SIZE}", reading::expr(self.symbols, Some(id), size)));
            lengths.search_bounds.extend(is_scaled.then(whole));
            if upper_bound(size, conditions(id)).is_some() {
                continue;
            }
            // A function that refuses a negative length is given some.
            let is_natural = |length: &&&Place| {
                length.ty().representation().signed
                    && compared_with(function, &length.read()).iter().all(|&it| it > 1)
                    && !has_lower_bound(conditions(id), length)
            };
            let least = open.iter().filter(is_natural).map(|length| format!("{} >= 0", self.name(id, length)));
            let greatest = match fold::unwidened(size).as_read() {
                Some(length) if length.ty().representation().max() <= most.into() => None,
                Some(length) => Some(format!("{} <= {most}", self.name(id, length))),
                None => Some(format!("{} <= {most}", reading::expr(self.symbols, Some(id), size))),
            };
            let guess = Some(least.chain(greatest.clone()).join(" && ")).filter(|it| !it.is_empty()).map(sentence);
            // On a smaller target, no object can be larger.
            let is_limit = greatest.is_some() && layout.pointer_size > 4 && may_wrap_if_huge(function, &open);
            lengths.limits.extend(guess.clone().filter(|_| is_limit));
            lengths.guesses.extend(guess);
        }
        lengths.search_bounds = lengths.search_bounds.into_iter().unique().collect();
        lengths
    }

    fn pointee(&self, function: FunctionId, name: &str) -> Option<Type> {
        let pointer = self.interface.pointers_and_fields(function).find(|it| *it.name == *name)?;
        Some(pointer.pointee.unwrap_or(Type::Void))
    }

    /// Whether it is a number that the client passes, by itself or in its own memory.
    fn is_length(&self, function: FunctionId, length: &Place) -> bool {
        let is_own = |it: &Pointer| {
            let is_through = length.operands().next().and_then(Expr::as_read).and_then(Place::local) == Some(it.local);
            is_through && matches!(self.habits.targets.get(&(function, it.name.clone())), Some(Target::Elements(_)))
        };
        let is_passed = !length.is_shared()
            || length.global().is_none()
                && (length.path.is_empty() || self.interface.pointers(function).iter().any(is_own));
        is_passed && !length.ty().is_pointer()
    }

    fn name(&self, function: FunctionId, length: &Place) -> String {
        match length.local() {
            Some(local) if length.path.is_empty() => {
                c_name(&self.symbols.spec.functions[function].locals[local].name).into()
            }
            _ => reading::expr(self.symbols, Some(function), &promote(length.read())),
        }
    }
}

fn has_lower_bound(conditions: &[Expr], length: &Place) -> bool {
    conditions.iter().flat_map(|it| it.chain(BinaryOp::And)).any(|part| {
        matches!(part.kind(), ExprKind::Binary(BinaryOp::Ge | BinaryOp::Gt, a, _) if fold::unwidened(a).as_read() == Some(length))
    })
}

/// The greatest value that searches give the length. A buffer might overrun an array that the function stores in.
fn tried(function: &Function, length: &Place) -> i128 {
    let updates = function.steps.values().flat_map(|step| &step.cases).flat_map(|case| &case.updates);
    let arrays = updates.flat_map(|update| update.place.projections()).filter_map(|(ty, _)| match ty {
        Type::Array(_, length) => Some(i128::from(*length)),
        _ => None,
    });
    let notable = compared_with(function, &length.read()).into_iter().chain(arrays).map(|it| it.saturating_add(1));
    notable.filter(|&it| it <= LONGEST_GUESS).fold(USUAL_LENGTH, i128::max)
}
