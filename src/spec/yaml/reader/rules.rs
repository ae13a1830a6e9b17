//! The properties.

use super::Reader;
use crate::spec::{
    Requirement, Rule, Scope,
    validate::Site,
    yaml::{
        document as doc,
        nodes::{At, Text},
    },
};

impl Reader<'_> {
    pub(super) fn requirement(&self, (index, (id, written)): (usize, &(Text, doc::Property))) -> Requirement {
        self.log.mark(Site::Requirement(index), id.line());
        Requirement {
            id: id.to_string(),
            text: written.text.clone(),
            source: self.log.source(&written.source, id),
            rules: written.rules.iter().filter_map(|rule| self.rule(rule)).collect(),
            doubts: written
                .rules
                .iter()
                .enumerate()
                .filter_map(|(at, rule)| Some((at, rule.doubt.0.clone()?)))
                .collect(),
        }
    }

    fn rule(&self, written: &At<doc::Rule>) -> Option<Rule> {
        let is_scoped = written.always.is_some() || written.each_change.is_some();
        if !is_scoped && (written.once.is_some() || written.r#while.is_some()) {
            return self.log.refuse(written.line, "`once` and `while` need `always` or `each_change`", "add one");
        }
        if written.call.is_some() != written.ensures.is_some() || (written.when.is_some() && written.call.is_none()) {
            return self.log.refuse(written.line, "a rule about a call needs `call` and `ensures`", "give both");
        }
        if !written.unless_by.is_empty() && written.each_change.is_none() {
            return self.log.refuse(written.line, "`unless_by` needs `each_change`", "add it");
        }
        let exempt = || written.unless_by.iter().filter_map(|name| self.function_named(name)).collect();
        let scope =
            || Scope { exempt: exempt(), once: self.property(&written.once), during: self.property(&written.r#while) };
        let kinds = [
            written
                .always
                .as_ref()
                .map(|_| Some(Rule::State { scope: scope(), holds: self.property(&written.always)? })),
            (written.each_change.as_ref())
                .map(|_| Some(Rule::Change { scope: scope(), holds: self.property(&written.each_change)? })),
            written.call.as_ref().map(|function| self.call_rule(function, written)),
            written.possible.as_ref().map(|_| self.property(&written.possible).map(Rule::Possible)),
            written.built_in.map(|property| Some(Rule::BuiltIn(property.into()))),
            written.unread.clone().map(|reason| Some(Rule::Unread(reason))),
            written.unsupported.clone().map(|reason| Some(Rule::Unsupported(reason))),
            written.informal.then_some(Some(Rule::Informal)),
        ];
        let keys = "always, each_change, call, possible, built_in, unread, unsupported, informal";
        self.log.only_one(kinds, written.line, "a rule must be of exactly one kind", keys)
    }

    fn call_rule(&self, function: &Text, written: &doc::Rule) -> Option<Rule> {
        let function = self.function_named(function)?;
        let reader = self.within(function);
        Some(Rule::Call { function, when: reader.property(&written.when), ensures: reader.property(&written.ensures)? })
    }
}
