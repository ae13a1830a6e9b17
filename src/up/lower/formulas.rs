//! What a formula over time reads of a model, and the variant whose endless runs are the fair ones.
//!
//! A thread that can move again and again must move again and again. So each thread either *retires* at some point,
//! after which it must never be able to move, or moves in every *lap*. A run is fair if the laps never end.

use itertools::Itertools;

use super::{Lowering, Position};
use crate::{
    analysis::waits,
    model::Told,
    spec::{Case, FunctionId, Name, Rule, RuleId, StepId},
    up::{
        control::{self, AUDITED, ENDED, ENDING, FAIR, LAP, MOVED, NOBODY, OUTCOME, PC, PHASE, RETIRED, TURN},
        system::{Formula, Input, Meaning, Process, Statement, Transition, Variable},
        term::{Range, Slot, Term},
    },
};

impl Lowering<'_> {
    pub(super) fn declare_formulas(&mut self) {
        for &rule in self.model.formulas.iter().filter(|it| !self.model.declined.contains_key(it)).sorted() {
            let (Rule::Temporal(formula), requirement) =
                (self.spec.rule(rule), &self.spec.requirements[rule.requirement])
            else {
                continue;
            };
            let mut declare = |prefix, note: String, most| {
                let (name, range) = (self.names.fresh(&[prefix, &requirement.id]), Range::new(0, most));
                self.variables.declared.push(Variable {
                    name: name.clone(),
                    is_array: false,
                    initial: vec![0.into()],
                    range,
                    note,
                });
                name
            };
            let stage = declare(
                "stage",
                format!("whether {} has judged no state yet, judges this one, or waits", requirement.id),
                control::UPDATING.1,
            );
            let claim = formula
                .map(|_| declare("atom", format!("1 if a condition of {} held when last judged", requirement.id), 1));
            let note = format!("{} ({}): {}", requirement.id, requirement.source, requirement.text);
            self.formulas.push(Formula {
                rule,
                name: self.names.fresh(&["rule", &requirement.id]),
                stage,
                claim,
                note,
            });
        }
    }

    pub(super) fn tell(&mut self, told: Told, condition: &Term) {
        let find = |rule: RuleId| self.formulas.iter().find(|it| it.rule == rule);
        match told {
            Told::Atom(rule, at) if let Some(formula) = find(rule) => {
                self.block.set_either(condition, Slot::scalar(formula.claim.atoms()[at]), 1, 0);
                self.block.set(Slot::scalar(&formula.stage), control::JUDGED);
            }
            Told::Updating(rule) if let Some(formula) = find(rule) => {
                self.block.set_if(&formula.has_started(), Slot::scalar(&formula.stage), control::UPDATING);
            }
            _ => {}
        }
    }

    pub(super) fn needs_fairness(&self) -> bool {
        self.formulas.iter().any(Formula::is_linear)
    }

    /// Whether the thread that has the turn is on a loop of inner steps.
    fn spins_in_turn(&self) -> Term {
        let spins = |&(function, position): &(FunctionId, Position)| {
            let (steps, Position::Step(step)) = (&self.spec.functions[function].steps, position) else { return false };
            let inner =
                |id: StepId| steps[id].cases.iter().filter_map(Case::next).filter(|&it| steps[it].inner).collect();
            steps[step].inner && waits::behind(step, inner).contains(&step)
        };
        let places = self.positions.iter().filter(|(at, _)| spins(at)).map(|(_, pc)| pc).collect_vec();
        let is_there = |thread: &Term| Term::any(places.iter().map(|&pc| PC.read_of(thread).equals(pc)));
        Term::any(self.every_thread().map(|it| TURN.read().equals(&it).and(is_there(&it))))
    }

    /// Adds to the last process.
    pub(super) fn add_fairness(&mut self, processes: &mut [Process]) {
        let is_fair = FAIR.read().equals(1);
        let able = |thread: &Term| {
            let own =
                processes.iter().filter(|it| it.threads.zip(thread.value()).is_some_and(|(all, it)| all.contains(it)));
            let owed = own
                .flat_map(|it| &it.transitions)
                .filter(|it| matches!(it.meaning, Meaning::Step { .. } | Meaning::Return));
            Term::any(owed.map(|it| first_guard(it, thread))).and(self.sleeps_for_good(thread).not())
        };
        let breaks_promise = Term::any(self.every_thread().map(|it| RETIRED.read_of(&it).equals(1).and(able(&it))));
        let is_live = control::between_moves().and(self.is_swept()).and(Self::are_delivered(self.waits.signals));
        let is_live = is_fair.and(is_live.or(OUTCOME.read().equals(ENDED))).and(PHASE.read().differs(ENDING));
        for process in processes.iter_mut() {
            for transition in process.transitions.iter_mut().filter(|it| it.meaning != Meaning::Bookkeeping) {
                let me = process.threads.map(|it| Term::bound("me", it));
                let notes = me.iter().map(|me| Statement::Set(MOVED.slot_of(me), 1.into()));
                let notes = notes.chain([Statement::Set(AUDITED.slot(), 0.into())]).collect();
                transition.block.statements.insert(0, Statement::If(is_fair.clone(), notes, Vec::new()));
                let is_between = AUDITED.read().equals(1).and(TURN.read().equals(NOBODY));
                let may_move = me.map(|me| is_fair.not().or(is_between).or(TURN.read().equals(me)));
                transition.guard = Term::all([transition.guard.clone()].into_iter().chain(may_move));
            }
        }
        let is_calm = Term::all(self.formulas.iter().map(|it| it.is_judged().or(it.has_started().not())));
        let may_yield = is_fair.and(control::going()).and(is_calm).and(self.spins_in_turn());
        self.block.set(TURN.slot(), NOBODY);
        let note = "The thread may loop for ever within its stretch, so the others get in.".into();
        let yielding = self.unguarded_transition(&["fair", "yield"], Meaning::Bookkeeping, note, may_yield);
        processes.last_mut().into_iter().zip([yielding]).for_each(|(last, it)| last.transitions.push(it));
        let mut bookkeeping = |name: &[&str], note: &str, guard, stores: Vec<(Slot, Term)>| {
            stores.into_iter().for_each(|(slot, value)| self.block.set(slot, value));
            self.unguarded_transition(name, Meaning::Bookkeeping, note.into(), is_live.and(guard))
        };
        let threads =
            (0..processes.iter().filter_map(|it| Some(it.threads?.high + 1)).max().unwrap_or(1)).collect_vec();
        let (who, is_audited) =
            (Term::bound("in_thread", Range::new(0, threads.len() as i128 - 1)), AUDITED.read().equals(1));
        let each = || threads.iter().map(|&it| Term::from(it));
        let is_due = Term::all(each().map(|it| MOVED.read_of(&it).equals(1).or(RETIRED.read_of(&it).equals(1))));
        let turned = (LAP.slot(), Term::from(1).minus(LAP.slot().read(Range::FLAG)));
        let added = [
            bookkeeping(
                &["fair", "audit"],
                "No thread that has retired can move.",
                is_audited.not().and(breaks_promise.not()),
                vec![(AUDITED.slot(), 1.into())],
            ),
            bookkeeping(
                &["fair", "lap"],
                "Each thread has moved or retired.",
                is_audited.and(is_due),
                each().map(|it| (MOVED.slot_of(&it), 0.into())).chain([turned]).collect(),
            ),
            Transition {
                inputs: vec![Input { name: "in_thread".into(), values: threads.clone() }],
                fields: vec![who.clone()],
                ..bookkeeping(
                    &["fair", "retire"],
                    "This thread will never be able to move again.",
                    RETIRED.read_of(&who).equals(0),
                    vec![(RETIRED.slot_of(&who), 1.into()), (AUDITED.slot(), 0.into())],
                )
            },
        ];
        processes.last_mut().into_iter().zip([added]).for_each(|(last, added)| last.transitions.extend(added));
    }
}

/// A step that can be taken at all can be taken with the first value of each input.
fn first_guard(transition: &Transition, thread: &Term) -> Term {
    transition.guard.given(&|name: &Name| match transition.inputs.iter().find(|it| it.name == *name) {
        Some(input) => input.values.first().copied(),
        None => thread.value(),
    })
}
