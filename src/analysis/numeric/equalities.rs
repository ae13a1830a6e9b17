//! Karr's domain: the linear equalities that hold. A row that would overflow is dropped, which only loses a fact.

use super::linear::{Linear, Var};

/// Forms that are 0, in reduced row echelon form, so that equal sets of solutions compare equal.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Equalities(Vec<Linear>);

/// Above the tier of every term of a row.
const SECOND_HALF: u8 = Var::UNIT.tier + 1;

impl FromIterator<Linear> for Equalities {
    fn from_iter<I: IntoIterator<Item = Linear>>(rows: I) -> Self {
        let mut all = Self::default();
        rows.into_iter().for_each(|row| all.add(row));
        all
    }
}

impl Equalities {
    pub fn rows(&self) -> &[Linear] {
        &self.0
    }

    /// A row that contradicts the others is left out.
    pub fn add(&mut self, row: Linear) {
        if let Some(row) = self.reduced(row).filter(|row| !row.terms().is_empty()) {
            self.insert(row);
            self.0.retain(Linear::is_small);
        }
    }

    fn reduced(&self, row: Linear) -> Option<Linear> {
        self.0.iter().try_fold(row.normalised(), |row, other| cancel(row, pivot(other), other))
    }

    /// The row has been reduced, and is not empty.
    fn insert(&mut self, row: Linear) {
        self.0 = std::mem::take(&mut self.0).into_iter().filter_map(|other| cancel(other, pivot(&row), &row)).collect();
        self.0.insert(self.0.partition_point(|other| pivot(other) < pivot(&row)), row);
    }

    /// The same rows, solved for the variables of lower tiers first.
    pub fn solved_by(&self, tier: impl Fn(Var) -> u8) -> Vec<Linear> {
        let ranked: Self = self.0.iter().map(|row| row.renamed(|var| var.in_tier(tier(var)))).collect();
        ranked.0.iter().map(|row| row.renamed(|var| var.in_tier(0))).collect()
    }

    pub fn forget(&mut self, is_lost: impl Fn(Var) -> bool) {
        let mentions_lost = |row: &Linear| row.variables().any(&is_lost);
        let involved: Self = Self(self.0.extract_if(.., |row| mentions_lost(row)).collect());
        for row in involved.solved_by(|var| u8::from(!is_lost(var))).into_iter().filter(|row| !mentions_lost(row)) {
            self.add(row);
        }
    }

    pub fn shift(&mut self, var: Var, amount: i128) {
        self.0.iter_mut().for_each(|row| *row = row.minus(&(row.coefficient(var) * amount).into()).normalised());
        self.0.retain(Linear::is_small);
    }

    /// All at once, each to a cell of its own. A variable with no form takes any value.
    pub fn assign(&mut self, stores: &[(Var, Option<&Linear>)]) {
        let next = |var: Var| var.aged(u16::MAX);
        for &(var, form) in stores {
            form.iter().for_each(|form| self.add(form.minus(&next(var).into())));
        }
        self.forget(|var| stores.iter().any(|store| store.0 == var));
        let stored = |var| stores.iter().map(|store| store.0).find(|&it| next(it) == var).unwrap_or(var);
        let new: Vec<_> = self.0.extract_if(.., |row| row.variables().any(|var| stored(var) != var)).collect();
        new.into_iter().for_each(|row| self.add(row.renamed(stored)));
    }

    /// The rows that both imply, by Zassenhaus's method: ours are written twice over, and theirs once. Any
    /// combination whose first half cancels has such a row as its second.
    pub fn join(&self, other: &Self) -> Self {
        if self == other {
            return self.clone();
        }
        let moved = |row: &Linear, by: fn(u8, u8) -> u8| -> Linear {
            row.all_terms().iter().map(|&(var, factor)| (var.in_tier(by(var.tier, SECOND_HALF)), factor)).collect()
        };
        let mut both = Self(self.0.iter().map(|row| row.plus(&moved(row, u8::wrapping_add))).collect());
        for row in &other.0 {
            if let Some(row) = both.reduced(row.clone()).filter(|row| !row.all_terms().is_empty()) {
                both.insert(row);
            }
        }
        both.0.iter().filter(|row| pivot(row).tier >= SECOND_HALF).map(|row| moved(row, u8::wrapping_sub)).collect()
    }
}

fn pivot(row: &Linear) -> Var {
    row.all_terms()[0].0
}

fn cancel(row: Linear, var: Var, by: &Linear) -> Option<Linear> {
    if row.coefficient(var) == 0 { Some(row) } else { Some(row.without(var, by)?.0.normalised()) }
}
