//! Whether a run passes.

use super::{Module, Outcome, Property, Report, Verdict};
use crate::spec::BuiltIn;

impl Report {
    /// Sets the verdict from all the rest.
    pub fn judge(&mut self) {
        let modules = self.by_module().map(|(module, properties)| self.outcome_of(module, properties));
        let is_partial = self.interrupted || !self.missing_shards.is_empty();
        self.verdict = modules.chain(is_partial.then_some(Outcome::Inconclusive)).min().unwrap_or(Outcome::Pass);
    }

    pub fn outcome_of(&self, module: &Module, properties: &[Property]) -> Outcome {
        let own = [(module.contradicted, Outcome::Fail), (module.unchecked.is_some(), Outcome::Inconclusive)];
        let own = own.into_iter().filter_map(|(applies, outcome)| applies.then_some(outcome));
        properties.iter().map(|it| it.outcome(self.requires_proof)).chain(own).min().unwrap_or(Outcome::Pass)
    }
}

impl Property {
    pub fn outcome(&self, requires_proof: bool) -> Outcome {
        let may_be_bounded = !requires_proof || self.built_in() == Some(BuiltIn::Conformance);
        match self.verdict {
            _ if !self.consistent || self.fallen => Outcome::Fail,
            _ if !self.required || self.is_excused() => Outcome::Pass,
            Verdict::Violated => Outcome::Fail,
            Verdict::Proved | Verdict::Informal => Outcome::Pass,
            Verdict::Bounded if may_be_bounded => Outcome::Pass,
            _ => Outcome::Inconclusive,
        }
    }

    pub fn is_excused(&self) -> bool {
        self.excused.is_some() || (!self.findings.is_empty() && self.findings.iter().all(|it| it.excused.is_some()))
    }

    /// Why it passes or fails, where its verdict alone would mislead.
    pub fn remark(&self) -> Option<&'static str> {
        let is_spared = !self.required && self.verdict < Verdict::Bounded;
        let remarks = [(self.fallen, "was proved"), (self.is_excused(), "excused"), (is_spared, "not required")];
        remarks.into_iter().find_map(|(applies, remark)| applies.then_some(remark))
    }
}

impl Outcome {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Pass => 0,
            Self::Fail => 1,
            Self::Inconclusive => 3,
        }
    }
}
