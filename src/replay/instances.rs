//! The instances of a rule's quantifiers that a reader should be shown.

use itertools::Itertools;

use super::rules::is_true;
use crate::spec::{Expr, ExprKind, Place, Quantified, Quantifier, interpret::View};

/// Of a sum, or where no one instance decides.
const MAX_SHOWN: usize = 4;

#[derive(Default)]
pub struct Instances {
    /// What the rule reads, with a value for each variable.
    pub reads: Vec<Place>,
    /// Those at which a `forall` fails, as `i = 2`.
    failures: Vec<String>,
}

impl Instances {
    pub fn of<'e>(view: &View, exprs: impl IntoIterator<Item = &'e Expr>) -> Self {
        let mut instances = Self::default();
        exprs.into_iter().for_each(|expr| instances.add(view, expr));
        instances
    }

    /// For the end of a message.
    pub fn in_words(&self) -> String {
        if self.failures.is_empty() { String::new() } else { format!("; it fails for {}", self.failures.join(", ")) }
    }

    fn add(&mut self, view: &View, expr: &Expr) {
        self.reads.extend(expr.as_read().cloned());
        match expr.kind() {
            ExprKind::Quantified(it) => self.add_quantified(view, it),
            ExprKind::Old(inner) => self.add(view.old.unwrap_or(view), inner),
            other => other.operands().for_each(|operand| self.add(view, operand)),
        }
    }

    fn add_quantified(&mut self, view: &View, it: &Quantified) {
        [&it.from, &it.to].into_iter().for_each(|end| self.add(view, end));
        let values = (view.number(&it.from)..view.number(&it.to)).take(Quantified::MAX_INSTANCES as usize);
        let instances = values.map(|value| (value, it.instance(&Expr::constant(value, it.from.ty().clone()))));
        let is_forall = it.quantifier == Quantifier::Forall;
        let counts = |(_, instance): &(i128, Expr)| is_true(view, instance) == Some(!is_forall);
        let most = if it.quantifier == Quantifier::Sum { MAX_SHOWN } else { 1 };
        let decisive = instances.clone().filter(counts).take(most).collect_vec();
        self.failures
            .extend(decisive.iter().filter(|_| is_forall).map(|(value, _)| format!("{} = {value}", it.variable)));
        let shown = if decisive.is_empty() { instances.take(MAX_SHOWN).collect() } else { decisive };
        shown.iter().for_each(|(_, instance)| self.add(view, instance));
    }
}
