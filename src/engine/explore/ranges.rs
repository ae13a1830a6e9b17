//! The variables of the quantifiers that are being evaluated.

use std::{
    cell::{Cell, RefCell},
    ops::Range,
};

use crate::spec::{Name, Quantified, Quantifier, arithmetic};

#[derive(Default)]
pub struct Ranges {
    /// Outermost first.
    values: RefCell<Vec<(Name, i128)>>,
    instances: Cell<u32>,
}

impl Ranges {
    pub fn over(&self, it: &Quantified, range: Range<i128>, body: impl Fn() -> i128) -> i128 {
        let (depth, int) = (self.values.borrow().len(), it.body.ty().representation());
        let mut result = it.quantifier.neutral();
        self.values.borrow_mut().push((it.variable.clone(), 0));
        for value in range.take_while(|_| self.instances.get() < Quantified::MAX_INSTANCES) {
            self.instances.update(|count| count + 1);
            self.values.borrow_mut()[depth].1 = value;
            result = arithmetic::binary(it.quantifier.operator(), int, result, body());
            if it.quantifier != Quantifier::Sum && result != it.quantifier.neutral() {
                break;
            }
        }
        self.values.borrow_mut().pop();
        result
    }

    pub fn value_of(&self, variable: &Name) -> i128 {
        self.values.borrow().iter().rfind(|(name, _)| name == variable).map_or(0, |(_, value)| *value)
    }

    /// How many instances were evaluated since it was last asked, and whether some were left out.
    pub fn take_work(&self) -> (u64, bool) {
        let instances = self.instances.take();
        (instances.into(), instances == Quantified::MAX_INSTANCES)
    }
}
