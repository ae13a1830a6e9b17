//! What the tools are asked: the built-in properties, each requirement, and what can be reached.

use std::collections::{BTreeMap, BTreeSet};

use super::{Lowering, Position};
use crate::{
    model::{Goal, GoalKind},
    spec::{BuiltIn, Name, Role, Rule, RuleId},
    up::{
        control::{self, LEAKED, LOST_WAKEUP, OUTCOME, PC, PHASE, RACED, RUNNING},
        system::{Assertion, Check, Subject, Variable, Variant},
        term::{Range, Slot, Term},
    },
};

#[derive(Default)]
pub struct Flags {
    /// The variable that says that a rule was broken, or with `true`, witnessed.
    of_rules: BTreeMap<(RuleId, bool), Name>,
    /// Some transition may end the run in C that the spec does not describe.
    pub not_modelled: bool,
    /// Some guard reads what its thread worked out on arriving.
    pub awaits: bool,
}

impl Lowering<'_> {
    pub(super) fn flag(&mut self, goal: Goal) -> Slot {
        let (id, is_witness) = (&self.spec.requirements[goal.rule.requirement].id, goal.kind == GoalKind::Witness);
        let state = if is_witness { "witnessed" } else { "broken" };
        let name = self.flags.of_rules.entry((goal.rule, is_witness)).or_insert_with(|| {
            let (name, note) = (self.names.fresh(&[state, id]), format!("1 once {id} has been {state}"));
            let initial = vec![0.into()];
            self.variables.declared.push(Variable {
                name: name.clone(),
                is_array: false,
                initial,
                range: Range::FLAG,
                note,
            });
            name
        });
        Slot::scalar(name)
    }

    pub(super) fn assertions(&mut self) -> Vec<Assertion> {
        let mut assertions: Vec<_> = BuiltIn::ALL.into_iter().filter_map(|property| self.built_in(property)).collect();
        assertions.extend(self.requirements());
        assertions.extend(self.reachability());
        assertions
    }

    pub(super) fn unasked(&self, assertions: &[Assertion]) -> Vec<String> {
        let asked: BTreeSet<_> = assertions.iter().map(|it| it.subject).collect();
        let reason = |(id, rule): (RuleId, &Rule)| {
            let reason = match rule {
                _ if asked.contains(&Subject::Violation(id)) || asked.contains(&Subject::Witness(id)) => return None,
                Rule::BuiltIn(property) if asked.contains(&Subject::BuiltIn(*property)) => return None,
                Rule::BuiltIn(BuiltIn::LostWakeup) => "no wait is in a loop",
                Rule::BuiltIn(_) => "it is about the C, not the model",
                Rule::Temporal(_) if let Some(formula) = self.formulas.iter().find(|it| it.rule == id) => match formula
                {
                    _ if formula.is_linear() => return None,
                    _ if formula.claim.asks_only_what_is_reached() => "it is of CTL, which only the SMV model asks",
                    _ => "it needs `X`, or fairness in CTL, which only the built-in engines have",
                },
                Rule::Returns(_) | Rule::Delivery(_) | Rule::Analog { .. } => {
                    "only the built-in engines check this kind"
                }
                _ if rule.follows_links() => "only the built-in engines follow a list",
                Rule::Informal => "it is informal",
                Rule::Unread(reason) | Rule::Unsupported(reason) => reason,
                _ => self.model.declined.get(&id).map_or("the model has nothing that could break it", String::as_str),
            };
            let requirement = &self.spec.requirements[id.requirement];
            Some(format!("{} ({}): {reason}", requirement.id, requirement.source))
        };
        self.spec.rules().filter_map(reason).collect()
    }

    fn built_in(&mut self, property: BuiltIn) -> Option<Assertion> {
        let other_way = match property {
            BuiltIn::Memory if self.may_leak() => LEAKED.read().equals(1),
            BuiltIn::LockMisuse => OUTCOME.read().equals(control::RELOCKED),
            _ => Term::truth(false),
        };
        let mut reaches = |condition| Check::Reaches(self.names.fresh(&["bad", property.id()]), condition);
        let (check, variant) = match property {
            BuiltIn::Deadlock if self.waits.are_possible() => (Check::DeadlockFree, Variant::Calming),
            BuiltIn::LostWakeup if self.waits.are_retested() => (reaches(LOST_WAKEUP.read().equals(1)), Variant::Plain),
            BuiltIn::Deadlock => (Check::DeadlockFree, Variant::Plain),
            BuiltIn::Divergence => (Check::DivergenceFree, Variant::Plain),
            BuiltIn::Determinism => (Check::Deterministic, Variant::Alone),
            BuiltIn::DataRace if self.races.is_possible() => (reaches(RACED.read().equals(1)), Variant::Races),
            BuiltIn::DataRace => (reaches(RACED.read().equals(1)), Variant::Plain),
            _ if property.stops_run() => {
                (reaches(OUTCOME.read().equals(control::fault(property)).or(other_way)), Variant::Plain)
            }
            _ => return None,
        };
        let named_by = self.spec.requirements.iter().filter(|it| it.rules.contains(&Rule::BuiltIn(property)));
        let mut notes = vec![format!("{}: {}", property.id(), property.text())];
        notes.extend(named_by.clone().map(|it| format!("{} ({}): {}", it.id, it.source, it.text)));
        notes.extend(match property {
            BuiltIn::Divergence => {
                Some("A loop that another thread or an outside value could end fails this too.".into())
            }
            BuiltIn::Determinism => {
                Some("Any outside value that is kept fails this too; the order of threads never does.".into())
            }
            _ => None,
        });
        let is_required = property != BuiltIn::Determinism || named_by.count() > 0;
        Some(Assertion { subject: Subject::BuiltIn(property), check, variant, is_required, notes })
    }

    fn requirements(&mut self) -> Vec<Assertion> {
        let judged =
            self.model.goals.values().filter(|goal| matches!(goal.kind, GoalKind::Violation | GoalKind::Witness));
        let goals: BTreeMap<_, _> = judged.map(|goal| ((goal.rule, goal.kind == GoalKind::Witness), *goal)).collect();
        let assertion = |((rule, is_witness), goal): ((RuleId, bool), Goal)| {
            let (prefix, subject) =
                if is_witness { ("good", Subject::Witness(rule)) } else { ("bad", Subject::Violation(rule)) };
            let (requirement, is_raised) =
                (&self.spec.requirements[rule.requirement], self.flag(goal).read(Range::FLAG).equals(1));
            let note = format!("{} ({}): {}", requirement.id, requirement.source, requirement.text);
            let mut assertion = self.reaches(&[prefix, &requirement.id], is_raised, subject, note);
            let caveat = "A call that writes nothing is judged only at its own steps, which is stricter than the rule.";
            assertion.notes.extend(self.model.overcautious.contains(&rule).then(|| caveat.into()));
            assertion
        };
        goals.into_iter().map(assertion).collect()
    }

    fn reachability(&mut self) -> Vec<Assertion> {
        let mut assertions = Vec::new();
        if self.spec.with_role(Role::Initialiser).next().is_some() {
            let (condition, note) = (PHASE.read().equals(RUNNING), "An initialiser can succeed.".into());
            assertions.push(self.reaches(&["good", "start"], condition, Subject::ClientsStart, note));
        }
        let returns: Vec<_> = self.positions.iter().filter(|((_, at), _)| *at == Position::Return).collect();
        let returns: Vec<_> =
            returns.into_iter().map(|((function, _), position)| (*function, position.clone())).collect();
        for (function, position) in returns {
            let (name, threads) = (&self.spec.functions[function].name, self.threads[&function]);
            let is_there =
                Term::any((threads.low..=threads.high).map(|thread| PC.read_of(&thread.into()).equals(&position)));
            let note = format!("{name} can return.");
            assertions.push(self.reaches(&["good", "return", name], is_there, Subject::Returns(function), note));
        }
        if self.flags.not_modelled {
            let note = "No run reaches C that the spec does not describe.".into();
            let condition = OUTCOME.read().equals(control::NOT_MODELLED);
            assertions.push(self.reaches(&["bad", "not_modelled"], condition, Subject::NotModelled, note));
        }
        let note = "Whether the bounds cut a run short. That is no fault of the code.".into();
        let condition = OUTCOME.read().equals(control::OUT_OF_RANGE);
        assertions.push(self.reaches(&["cut", "short"], condition, Subject::Information, note));
        assertions
    }

    fn reaches(&mut self, name: &[&str], condition: Term, subject: Subject, note: String) -> Assertion {
        let check = Check::Reaches(self.names.fresh(name), condition);
        Assertion {
            subject,
            check,
            variant: Variant::Plain,
            is_required: subject != Subject::Information,
            notes: vec![note],
        }
    }
}
