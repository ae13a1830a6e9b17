//! Control dependence within one step: which of its tests choose between cases that differ.
//!
//! Guards are taken as formulas over independent atoms, so a test that is left out really decides nothing.

use indexmap::IndexSet;
use itertools::Itertools;

use crate::spec::{BinaryOp, Expr, ExprKind, Step, UnaryOp, fold};

/// A step with more atoms than this keeps them all.
const MAX_ATOMS: usize = 10;

pub struct Branches {
    atoms: IndexSet<Expr>,
    /// The case that is taken for each way that the atoms may come out, with one bit for each.
    taken: Vec<Option<usize>>,
}

impl Branches {
    pub fn new(step: &Step) -> Self {
        let mut branches = Self { atoms: IndexSet::new(), taken: Vec::new() };
        step.cases.iter().for_each(|case| branches.add_atoms(&case.guard));
        if branches.atoms.len() > MAX_ATOMS {
            branches.atoms.clear();
            return branches;
        }
        let tables = step.cases.iter().map(|case| branches.table(&case.guard)).collect_vec();
        let taken = (0..1 << branches.atoms.len()).map(|row| tables.iter().position(|table| table[row]));
        Self { taken: taken.collect(), ..branches }
    }

    fn add_atoms(&mut self, guard: &Expr) {
        match guard.kind() {
            ExprKind::Const(..) => {}
            _ if is_compound(guard) => guard.kind().operands().for_each(|operand| self.add_atoms(operand)),
            _ => _ = self.atoms.insert(atom(guard).0),
        }
    }

    fn table(&self, guard: &Expr) -> Vec<bool> {
        let rows = 0..1usize << self.atoms.len();
        match guard.kind() {
            ExprKind::Const(value, _) => rows.map(|_| *value != 0).collect(),
            ExprKind::Unary(UnaryOp::Not, operand) => self.table(operand).into_iter().map(|it| !it).collect(),
            ExprKind::Binary(op, a, b) if op.is_logical() => {
                let connect = |(a, b): (bool, bool)| match op {
                    BinaryOp::And => a && b,
                    BinaryOp::Or => a || b,
                    _ => !a || b,
                };
                self.table(a).into_iter().zip(self.table(b)).map(connect).collect()
            }
            _ => {
                let (atom, sense) = atom(guard);
                let bit = self.atoms.get_index_of(&atom).map_or(0, |index| 1 << index);
                rows.map(|row| (row & bit != 0) == sense).collect()
            }
        }
    }

    /// The step's guards without the atoms that may be left out. `classes` has a number for each case, the same for
    /// those that do the same, and none for one that no run takes.
    pub fn guards(&self, step: &Step, classes: &[Option<usize>], is_kept: impl Fn(&Expr) -> bool) -> Vec<Expr> {
        // That no case applies is an outcome like any other.
        let outcome = |row: usize| self.taken[row].map_or(Some(classes.len()), |case| classes[case]);
        let (mut fixed, mut truths) = (0, 0);
        for bit in self.atoms.iter().positions(|atom| !is_kept(atom)).map(|index| 1 << index) {
            let is_same = |truths: &usize| {
                (0..self.taken.len())
                    .all(|row| outcome(row).is_none() || outcome(row) == outcome(row & !(fixed | bit) | truths))
            };
            if let Some(found) = [truths, truths | bit].into_iter().find(is_same) {
                (fixed, truths) = (fixed | bit, found);
            }
        }
        let truth = |atom: &Expr| {
            Some(1 << self.atoms.get_index_of(atom)?).filter(|bit| fixed & bit != 0).map(|bit| truths & bit != 0)
        };
        let decided = |part: &Expr| {
            let (atom, sense) = atom(part);
            (!is_compound(part)).then(|| truth(&atom).map_or_else(|| part.clone(), |truth| Expr::bool(truth == sense)))
        };
        let guards = step.cases.iter().map(|case| &case.guard);
        guards.map(|guard| if fixed == 0 { guard.clone() } else { fold::rewrite(guard, &mut &decided) }).collect()
    }
}

fn is_compound(guard: &Expr) -> bool {
    match guard.kind() {
        ExprKind::Binary(op, ..) => op.is_logical(),
        other => matches!(other, ExprKind::Unary(UnaryOp::Not, _)),
    }
}

/// One form for a test and its opposite, and whether this is that form.
fn atom(test: &Expr) -> (Expr, bool) {
    match test.kind() {
        ExprKind::Binary(BinaryOp::Ne | BinaryOp::Ge | BinaryOp::Le, ..) => (fold::not(test.clone()), false),
        _ => (test.clone(), true),
    }
}
