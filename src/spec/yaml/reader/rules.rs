//! The properties.

use super::{Reader, Written};
use crate::spec::{
    Delivery, Handover, Requirement, Rule, Scope,
    temporal::Temporal,
    text::{Elaborator, Mode},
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
            written.formula.as_ref().map(|formula| self.formula(formula)),
            written.returns.as_ref().map(|function| self.function_named(function).map(Rule::Returns)),
            (!written.accepts.is_empty()).then(|| self.delivery(written)),
            written.analog_always.clone().map(|condition| Some(Rule::Analog { condition, is_wish: false })),
            written.analog_possible.clone().map(|condition| Some(Rule::Analog { condition, is_wish: true })),
            written.built_in.map(|property| Some(Rule::BuiltIn(property.into()))),
            written.unread.clone().map(|reason| Some(Rule::Unread(reason))),
            written.unsupported.clone().map(|reason| Some(Rule::Unsupported(reason))),
            written.informal.then_some(Some(Rule::Informal)),
        ];
        let keys = "always, each_change, call, possible, formula, returns, accepts, analog_always, analog_possible, \
                    built_in, unread, unsupported, informal";
        self.log.only_one(kinds, written.line, "a rule must be of exactly one kind", keys)
    }

    fn formula(&self, written: &Text) -> Option<Rule> {
        let read = Temporal::parse(written).map_err(|why| self.log.refuse::<()>(written.line(), &why, "correct it"));
        let mut condition = |atom: &String| {
            self.elaborate(Written(atom, written.line()), |it| Elaborator::new(&self.names, Mode::Math).condition(it))
                .ok_or(())
        };
        read.ok()?.try_map(&mut condition).ok().map(Rule::Temporal)
    }

    fn delivery(&self, written: &At<doc::Rule>) -> Option<Rule> {
        if written.delivers.is_empty() == written.calls_back.is_none() {
            return self.log.refuse(written.line, "`accepts` needs one way out", "give `delivers` or `calls_back`");
        }
        let [inlets, outlets] = [&written.accepts, &written.delivers]
            .map(|all| all.iter().map(|it| self.handover(&it.0)).collect::<Option<_>>());
        let callback = written.calls_back.as_ref().map(|name| (**name).into());
        let left_out = written.left_out.iter().filter_map(|name| self.function_named(name)).collect();
        let is_ordered = written.in_order;
        Some(Rule::Delivery(Delivery { inlets: inlets?, outlets: outlets?, callback, is_ordered, left_out }))
    }

    fn handover(&self, written: &doc::Handover) -> Option<Handover> {
        let function = self.function_named(&written.call)?;
        let reader = self.within(function);
        let elaborator = Elaborator::new(&reader.names, Mode::Math);
        let when = reader.elaborate((&written.when).into(), |it| elaborator.condition(it))?;
        Some(Handover { function, when, item: reader.elaborate((&written.item).into(), |it| elaborator.value(it))? })
    }

    fn call_rule(&self, function: &Text, written: &doc::Rule) -> Option<Rule> {
        let function = self.function_named(function)?;
        let reader = self.within(function);
        Some(Rule::Call { function, when: reader.property(&written.when), ensures: reader.property(&written.ensures)? })
    }
}
