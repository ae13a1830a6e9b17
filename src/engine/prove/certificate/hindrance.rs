//! Why induction left a question open: the step that fails and the state from which it does, or what in the shape of
//! the code it could not rule out.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use z3::{
    DeclKind,
    ast::{Ast, Dynamic},
};

use super::{
    super::{heap, induction::Unit},
    Attempt, shape,
    wording::Wording,
};
use crate::{
    analysis::{flow::Truth, named::named_state, region::Region, sharing::Sharing},
    engine::{
        Task,
        symbolic::{
            Concern,
            legend::Unknown,
            memory::Aspect,
            solver::{Solution, Solver},
            term::{BIT, TRUE, Term},
        },
    },
    evidence::{
        Target,
        proof::{Binding, Hindrance},
    },
    model::{Action, GoalKind},
    spec::{
        BinaryOp, BuiltIn, Choice, EffectKind, Expr, FunctionId, Operation, Place, Question, Source, Step, Type,
        c_name, fold,
    },
};

const MAX_BINDINGS: usize = 6;
const MAX_KNOWN: usize = 8;
/// How many terms are looked at for the variables that matter.
const MAX_VISITS: usize = 400;

const STRENGTHEN: &str = "If no run has those values, add a hint or a requirement that rules them out: each is tried \
    as an invariant. If clients never pass such arguments, add an assumption. If a run does have them, a longer \
    search (--timeout) may find it.";
const SEARCH: &str = "Where the states are few, --require proved lets a search visit them all.";

pub fn plain(source: Option<&Source>, cause: impl Into<String>, advice: &str) -> Hindrance {
    let (state, known) = (Vec::new(), Vec::new());
    Hindrance { source: source.cloned(), cause: cause.into(), state, known, advice: advice.into() }
}

/// The obstacle starts with its file and line, if it has any.
pub fn unfollowed(obstacle: &str) -> Hindrance {
    let placed = obstacle.split_once(": ").and_then(|(place, cause)| {
        let (file, line) = place.rsplit_once(':')?;
        Some((Source::new(file, line.parse().ok()?), cause))
    });
    let Some((source, cause)) = placed else { return plain(None, obstacle, SEARCH) };
    let advice = format!("To prove the rest, put that code in a function that is only declared here. {SEARCH}");
    plain(Some(&source), cause, &advice)
}

pub fn find(
    task: &Task,
    sharing: &Sharing,
    attempt: &Attempt,
    wording: &Wording,
    questions: &[Question],
) -> BTreeMap<Question, Hindrance> {
    let inquest = Inquest { sharing, attempt, wording };
    let mut open = questions.iter().filter_map(|&it| Some((it, inquest.culprit(it)?))).collect_vec();
    let (mut found, mut solver) = (BTreeMap::new(), None);
    // A step from a state that already breaks the rule shows nothing, so the rule is first assumed.
    for assumes_rule in [true, false] {
        for unit in 0..attempt.obligations.units.len() {
            open.retain(|(question, _)| !found.contains_key(question));
            if open.iter().any(|(_, concern)| attempt.obligations.units[unit].concerns.contains_key(concern)) {
                let solver = solver.get_or_insert_with(|| Solver::for_values(task.limits));
                found.extend(inquest.failing_steps(unit, &open, assumes_rule, solver));
            }
        }
    }
    questions.iter().map(|it| (*it, found.remove(it).unwrap_or_else(|| inquest.of_the_whole(*it)))).collect()
}

struct Inquest<'i> {
    sharing: &'i Sharing,
    attempt: &'i Attempt<'i>,
    wording: &'i Wording<'i>,
}

impl Inquest<'_> {
    /// What some step may do that keeps the question open.
    fn culprit(&self, question: Question) -> Option<Concern> {
        let targets = match question {
            Question::BuiltIn(property) => vec![Target::BuiltIn(property)],
            Question::Rule(id) => [GoalKind::Violation, GoalKind::TooLarge]
                .into_iter()
                .filter_map(|kind| Target::of_rule(self.attempt.model, id, kind))
                .collect(),
        };
        targets.into_iter().map(Concern::Reaches).find(|it| self.attempt.possible.contains(it))
    }

    fn failing_steps(
        &self,
        index: usize,
        open: &[(Question, Concern)],
        assumes_rule: bool,
        solver: &mut Solver,
    ) -> BTreeMap<Question, Hindrance> {
        let Attempt { obligations, alive, model, .. } = self.attempt;
        let (unit, flag) = (&obligations.units[index], |flag: usize| &obligations.flags[flag]);
        let open =
            open.iter().filter_map(|(it, concern)| Some((*it, concern, unit.concerns.get(concern)?))).collect_vec();
        let facts = unit.assumes.iter().filter(|&&it| alive[it]).map(|&it| flag(it).term.bool()).collect_vec();
        let dead = unit.assumes.iter().filter(|&&it| assumes_rule && !alive[it]).map(|&it| flag(it));
        let dead = dead.filter_map(|it| Some((&it.term, self.wording.respelt(it.meaning.as_ref()?.between_calls()?))));
        let dead = dead.collect_vec();
        let conditions = open.iter().map(|&(_, concern, ways)| {
            let rule = self.rule_against(concern);
            let own = dead.iter().filter(|(_, claim)| claim.any(&|part| rule.contains(part)));
            own.fold(TRUE, |all, (flag, _)| all.and(flag)).and(&Term::any(ways.clone()))
        });
        let (mut found, unit_name) = (BTreeMap::new(), self.attempt.name_of_unit(index));
        let wait = self.attempt.wait_of_unit(index);
        let subject = |question| match wait {
            Some(_) => "that this wait goes on, whichever one or two calls come next".into(),
            None => format!("that {unit_name} violates {} here", model.spec.id_of(question)),
        };
        let answers = solver.decide(&facts, &conditions.collect_vec(), |position, solution| {
            let (question, concern, ways) = open[position];
            let way = ways.iter().find(|way| solution.holds(way)).unwrap_or(&ways[0]);
            let cause = format!("induction cannot rule out {}", subject(question));
            let line =
                wait.or_else(|| self.last_store(unit, question, solution)).or(obligations.legend.line_of(concern, way));
            let mut hindrance = plain(line, cause, STRENGTHEN);
            self.add_state(&mut hindrance, &unit.assumes, way, solution);
            found.insert(question, hindrance);
        });
        for (&(question, concern, ways), _) in open.iter().zip(answers).filter(|(_, it)| *it == Truth::Maybe) {
            let cause = format!("the solver ran out of effort to rule out {}", subject(question));
            let advice = "Narrower types, or fewer products and quotients of variables, make it easier. \
                --require proved gives it more effort.";
            found.insert(question, plain(wait.or(obligations.legend.line_of(concern, &ways[0])), cause, advice));
        }
        found
    }

    /// Where the solution's run stores in the state that the rule names. The rule is judged only later.
    fn last_store(&self, unit: &Unit, question: Question, solution: &Solution) -> Option<&Source> {
        let (Question::Rule(id), spec) = (question, &self.attempt.model.spec) else { return None };
        let regions = |function, place: &Place| Region::all_of(&self.sharing.points_to, function, place);
        let owner = spec.rule(id).function().unwrap_or(FunctionId::NONE);
        let named = named_state(spec, spec.rule(id));
        let named = named.iter().flat_map(|it| regions(owner, it)).collect_vec();
        unit.concerns.iter().rev().find_map(|(concern, ways)| {
            let Concern::Reaches(Target::Case(case)) = *concern else { return None };
            let is_named = |place| regions(case.function, place).iter().any(|a| named.iter().any(|b| a.overlaps(b)));
            let store = spec.case(case).updates.iter().rfind(|update| is_named(&update.place))?;
            ways.iter().any(|way| solution.holds(way)).then_some(&store.source)
        })
    }

    /// What a rule about states says, if the concern is its violation.
    fn rule_against(&self, concern: &Concern) -> Vec<Expr> {
        let actions = self.attempt.model.on_start.iter().flat_map(Action::flattened);
        let own = actions
            .filter(|it| matches!(it, Action::Reach(goal, _) if *concern == Concern::Reaches(Target::Goal(*goal))));
        own.flat_map(|it| fold::not(it.expr().clone()).chain(BinaryOp::And).into_iter().cloned().collect_vec())
            .collect()
    }

    fn add_state(&self, hindrance: &mut Hindrance, flags: &BTreeSet<usize>, way: &Term, solution: &Solution) {
        let Attempt { obligations, alive, .. } = self.attempt;
        let assumptions = flags.iter().filter_map(|&it| obligations.flags[it].term.not().as_open()).collect();
        let (mut seen, mut constants) = (IndexSet::new(), Vec::new());
        way.as_open().into_iter().for_each(|it| support(&it, solution, &assumptions, &mut seen, &mut constants));
        let unknowns = constants.iter().filter_map(|it| Some((it, obligations.legend.unknown(it)?)));
        let unknowns = unknowns.filter(|(it, unknown)| it.as_array().is_none() && !unknown.place.ty().is_sync());
        let unknowns = unknowns.take(MAX_BINDINGS).collect_vec();
        let bindings = unknowns.iter().map(|(term, unknown)| self.binding(term, unknown, solution));
        hindrance.state = bindings.sorted_by(|a, b| a.name.cmp(&b.name)).collect();

        let is_shown = |place: &&Place| unknowns.iter().any(|(_, it)| it.place == **place);
        let known = flags.iter().filter(|&&it| alive[it]).filter_map(|&it| obligations.flags[it].meaning.as_ref());
        let known = known.filter(|it| it.claim.reads().iter().any(is_shown)).map(|it| self.wording.lemma(it));
        hindrance.known = known.unique_by(|it| it.claim.clone()).take(MAX_KNOWN).collect();
    }

    fn binding(&self, term: &Dynamic, unknown: &Unknown, solution: &Solution) -> Binding {
        let ty = if unknown.aspect == Aspect::Value { unknown.place.ty() } else { &Type::Bool };
        let value = match (term.as_bv(), term.as_bool()) {
            (Some(bits), _) => solution.value(&Term::Bits(bits), ty.representation()),
            (_, flag) => flag.map_or(0, |it| solution.value(&Term::Bool(it), BIT)),
        };
        let value = match ty {
            Type::Bool => (value != 0).to_string(),
            Type::Pointer(_) => if value == 0 { "NULL" } else { "some pointer" }.into(),
            _ => value.to_string(),
        };
        let ghost = unknown.place.global().and_then(|id| self.wording.ghost(id)).map(|it| format!("it {it}"));
        let note = unknown.line.iter().map(|line| format!("at {line}")).chain(ghost).join("; ");
        Binding { name: self.wording.unknown(unknown), value, note }
    }

    /// Where no single step is to blame.
    fn of_the_whole(&self, question: Question) -> Hindrance {
        let spec = &self.attempt.model.spec;
        let step_with = |test: &dyn Fn(&Step) -> bool| spec.steps().find(|step| test(step)).map(|step| &step.source);
        let at = |test: &dyn Fn(&Step) -> bool, cause: &str| step_with(test).map(|it| plain(Some(it), cause, SEARCH));
        let sleeps = |step: &Step| {
            step.cases.iter().flat_map(|it| &it.effects).any(|it| matches!(it.kind, EffectKind::Sleep { .. }))
        };
        let found = match question {
            Question::Rule(id) if self.attempt.model.goal(id, GoalKind::Witness).is_some() => {
                Some(plain(None, "the invariants allow such a state, but only a run shows that it is reached", SEARCH))
            }
            Question::Rule(_) => {
                let deadlock = self.of_the_whole(Question::BuiltIn(BuiltIn::Deadlock));
                let cause = format!("a thread may block for good part-way through an update, since {}", deadlock.cause);
                Some(Hindrance { cause, ..deadlock })
            }
            Question::BuiltIn(BuiltIn::DataRace) => self.race(),
            Question::BuiltIn(BuiltIn::Divergence) => self.endless_loop(true),
            Question::BuiltIn(BuiltIn::Deadlock) => {
                self.lock_cycle().or_else(|| self.endless_loop(false)).or_else(|| {
                    let waits = |it: &Step| sleeps(it) || matches!(it.operation, Some(Operation::Await(_)));
                    let joins = |it: &Step| matches!(it.operation, Some(Operation::Join { .. }));
                    at(&waits, "induction cannot show that some thread always ends this wait")
                        .or_else(|| at(&joins, "induction cannot show that the thread which is joined here ends"))
                })
            }
            Question::BuiltIn(BuiltIn::LostWakeup) => {
                at(&sleeps, "no invariant was found that ties the sleepers in this wait to what they wait for")
            }
            Question::BuiltIn(BuiltIn::Memory) => {
                at(&heap::allocates, "induction cannot show that no run loses the block that is allocated here")
            }
            Question::BuiltIn(BuiltIn::Determinism) => at(
                &|it| {
                    matches!(
                        it.operation,
                        Some(Operation::Spawn { .. } | Operation::Choose { choice: Choice::Outside(_), .. })
                    )
                },
                "results may depend on what another thread, or a function with no body, does from here",
            ),
            Question::BuiltIn(_) => None,
        };
        found.unwrap_or_else(|| plain(None, "it depends on more than one step, and no invariant settles it", SEARCH))
    }

    fn race(&self) -> Option<Hindrance> {
        let (spec, (object, sites)) = (&self.attempt.model.spec, self.sharing.racy().next()?);
        let &(function, step) = sites.first()?;
        let (name, step) = (c_name(&spec.functions[function].name), &spec.functions[function].steps[step]);
        let is_racy = |region: &Region| region.object == object && self.sharing.is_racy(region);
        let place =
            shape::accessed(step).find(|it| Region::all_of(&self.sharing.points_to, function, it).iter().any(is_racy));
        let place = place.map_or("memory".into(), |it| format!("`{}`", self.wording.place(function, it)));
        let cause =
            format!("`{name}` accesses {place} here, and no one lock is held at every access that could meet it");
        Some(plain(Some(&step.source), cause, &format!("Hold one mutex at each access, or make it atomic. {SEARCH}")))
    }

    fn lock_cycle(&self) -> Option<Hindrance> {
        let graph = shape::nestings(self.attempt);
        let ring = kosaraju_scc(&graph).into_iter().find(|it| it.len() > 1 || graph.contains_edge(it[0], it[0]))?;
        let edges = graph.all_edges().filter(|(a, b, _)| ring.contains(a) && ring.contains(b)).collect_vec();
        let name = |key| shape::mutex(self.attempt, self.wording, key);
        let mut nestings = edges.iter().take(MAX_KNOWN).map(|&(outer, inner, line)| {
            format!("{} after {}{}", name(inner), name(outer), line.map(|it| format!(" ({it})")).unwrap_or_default())
        });
        let cause = format!("the mutexes have no one order: {}", nestings.join(", "));
        Some(plain(
            *edges.first()?.2,
            cause,
            "Take them in one order everywhere, or those of an array by rising index.",
        ))
    }

    fn endless_loop(&self, only_in_calls: bool) -> Option<Hindrance> {
        let mut loops = self.attempt.obligations.measures.iter().filter(|it| it.is_clients || !only_in_calls);
        let endless = loops.find(|it| !self.attempt.alive[it.flags.clone()].contains(&true))?;
        let cause = "no variable was found that grows, or that shrinks, on every round of this loop";
        let advice = format!("A counter that bounds the rounds would show that it ends. {SEARCH}");
        Some(plain(endless.flags.clone().find_map(|flag| self.attempt.line_of_flag(flag)), cause, &advice))
    }
}

/// The unknowns that give the term its value in the solution, those of the latest conditions first.
fn support(
    term: &Dynamic,
    solution: &Solution,
    assumptions: &IndexSet<Dynamic>,
    seen: &mut IndexSet<Dynamic>,
    found: &mut Vec<Dynamic>,
) {
    let children = term.children();
    if seen.len() >= MAX_VISITS || !seen.insert(term.clone()) || children.iter().any(|it| assumptions.contains(it)) {
        return;
    }
    let holds = |it: &Dynamic| it.as_bool().is_some_and(|it| solution.holds(&Term::Bool(it)));
    let parts = match (term.decl().kind(), children.as_slice()) {
        (DeclKind::Uninterpreted, _) => return found.push(term.clone()),
        (DeclKind::Ite, [condition, a, b]) => vec![if holds(condition) { a } else { b }],
        (kind @ (DeclKind::And | DeclKind::Or), all) => {
            let decisive = all.iter().rev().find(|it| holds(it) == (kind == DeclKind::Or));
            decisive.map_or_else(|| all.iter().rev().collect(), |it| vec![it])
        }
        (_, all) => all.iter().collect(),
    };
    parts.into_iter().for_each(|part| support(part, solution, assumptions, seen, found));
}
