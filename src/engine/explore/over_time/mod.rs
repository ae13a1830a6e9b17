//! The rules about what happens over time: formulas, calls that must return, and delivery.
//!
//! Each gets a graph of its own slice, with one client, then two, and so on, until one is exact or shows a violation.

mod branching;
mod cycles;
mod graph;
mod ledger;
mod letters;
mod linear;

use itertools::{Itertools, iproduct};

use self::{
    branching::Verdict,
    graph::{Graph, Watcher},
    ledger::Ledger,
    letters::Letters,
    linear::Callers,
};
use super::{
    DEFAULT_CLIENTS,
    answer::{TOO_LARGE, UNCONFIRMED, advice_on, counted},
    menu::{Breadth, Menu, Tips},
    mover::Mover,
    program::Program,
};
use crate::{
    analysis::sharing::Sharing,
    engine::{Task, ctl, sliced},
    evidence::{Answer, Finding},
    replay::{self, Lasso},
    spec::{
        Delivery, Expr, FunctionId, Question, Rule, RuleId, Spec, arithmetic::pointer::OPAQUE_SAMPLES, fold,
        temporal::Temporal, text::Printer,
    },
};

/// In edges, for each graph: by default, and where budgets are lifted.
const BUDGETS: [u64; 2] = [300_000, 6_000_000];
/// Of the states from which an item is never delivered, so many are played to see whether it is gone.
const MAX_PLAYED: usize = 400;
const CUT_OFF: &str = "the process can end during an update, and then the rule holds only if that last state counts";

/// The task's model is not used. `detailed` has the spec's runs, with each statement a step of its own.
pub fn check(task: &Task, detailed: &Spec, id: RuleId) -> Answer {
    let model = &sliced::model_for(task, &[Question::Rule(id)]);
    if let Some(reason) = model.declined.get(&id) {
        return Answer::Unknown(reason.clone());
    }
    let program = &Program::new(model, &Sharing::new(&model.spec), task.limits.deadline);
    let inquirer =
        Inquirer { task, detailed, id, program, budget: BUDGETS[usize::from(task.limits.exhaustive)], is_calm: false };
    let mut answer = inquirer.answer();
    // The shortest way to lose an item is often a spurious wake-up, which would hide a fault that needs none.
    if let (Answer::Violated(findings), Rule::Delivery(_)) = (&mut answer, task.spec.rule(id))
        && task.spec.has_waits()
        && let Answer::Violated(plainer) = (Inquirer { is_calm: true, ..inquirer }).answer()
    {
        findings.splice(..0, plainer);
    }
    ctl::qualified(&Task { model, ..*task }, id, answer)
}

struct Inquirer<'i> {
    task: &'i Task<'i>,
    detailed: &'i Spec,
    id: RuleId,
    program: &'i Program<'i>,
    budget: u64,
    /// A search for delivery leaves out spurious wake-ups.
    is_calm: bool,
}

/// What a search of one graph came upon.
enum Found {
    /// No larger search would change it.
    Answer(Answer),
    Doubt(String),
    /// That is a proof if the graph is exact.
    Nothing,
    NothingSoFar,
}

/// What one graph shows.
struct Look {
    answer: Answer,
    used_samples: bool,
    is_crowded: bool,
}

impl Inquirer<'_> {
    fn answer(&self) -> Answer {
        let (spec, mut tips, none) = (self.task.spec, Tips::default(), Tips::default());
        self.task.lessons.runs.iter().for_each(|run| tips.learn(run));
        let left_out = if let Rule::Delivery(it) = spec.rule(self.id) { &it.left_out[..] } else { &[] };
        let all = spec.functions.keys().filter(|it| !left_out.contains(it)).collect_vec();
        let most = self.task.limits.clients.unwrap_or(DEFAULT_CLIENTS);
        let (mut answer, mut used_samples, mut most) = (None, true, if spec.has_one_client() { 1 } else { most });
        for (breadth, clients) in iproduct!([Breadth::Narrow, Breadth::Wide], 1..=most) {
            if clients > most
                || (breadth == Breadth::Wide && !used_samples)
                || (answer.is_some() && self.task.limits.expired())
            {
                continue;
            }
            let menu =
                Menu::new(self.program.model, &all, breadth, if breadth == Breadth::Wide { &tips } else { &none });
            let look = match spec.rule(self.id) {
                Rule::Temporal(formula) => self.of_formula(formula, &menu, clients),
                Rule::Returns(function) => self.of_returns(*function, &menu, clients),
                Rule::Delivery(delivery) => self.of_delivery(delivery, menu, breadth, clients),
                _ => break,
            };
            (used_samples, most) = (look.used_samples, if look.is_crowded { most } else { clients });
            match (look.answer, &answer) {
                // More values leave a search less deep, so what it fails to find says less.
                (Answer::Unknown(_), Some(Answer::Bounded(_))) if breadth == Breadth::Wide => {}
                (open @ (Answer::Bounded(_) | Answer::Unknown(_)), _) => answer = Some(open),
                (settled, _) => return settled,
            }
        }
        answer.unwrap_or_else(|| Answer::Unknown("no search answers this".into()))
    }

    fn graph<'g, W: Watcher>(&self, watcher: &W, menu: &'g Menu, clients: usize) -> Graph<'g, '_, '_, W> {
        let mover = Mover::new(self.program, clients, self.task.limits.calls.filter(|_| !self.program.is_whole));
        Graph::new(mover, menu, watcher, self.budget, self.task.limits)
    }

    /// `idle` says what never happened, if the rule needs that.
    fn look<W: Watcher>(&self, graph: &Graph<W>, clients: usize, found: Found, idle: Option<&str>) -> Look {
        let runs = graph.horizon.map_or("every run".into(), |it| format!("every run of up to {}", counted(it, "step")));
        let crowd = (!self.task.spec.has_one_client()).then(|| format!("with {}", counted(clients, "client")));
        let calls = self.task.limits.calls.map(|it| format!("of {} each", counted(it, "call")));
        let sampled = graph.used_samples.then(|| "on sampled values".into());
        let states = format!("({})", counted(graph.nodes.len(), "state"));
        let tried = [Some(runs), crowd, calls, sampled, Some(states)].into_iter().flatten().join(" ");
        let obstacle =
            graph.obstacle.as_ref().and_then(|run| replay::obstacle(self.task.spec, run, Default::default()));
        let advice = "try a higher --clients, or --timeout";
        let answer = match (found, idle) {
            (Found::Answer(violated @ Answer::Violated(_)), _) if !graph.met_large_number => violated,
            _ if let Some(obstacle) = &obstacle => Answer::Unknown(advice_on(obstacle)),
            _ if graph.met_large_number => Answer::Unknown(TOO_LARGE.into()),
            (_, Some(idle)) if graph.is_exact() => Answer::Vacuous(idle.into()),
            (_, Some(idle)) => Answer::Unknown(format!("it may check nothing: {idle} in {tried}; {advice}")),
            (Found::Answer(answer), _) => answer,
            (Found::Doubt(doubt), _) => Answer::Unknown(format!("{doubt} in {tried}; {advice}")),
            (Found::Nothing, _) if graph.is_exact() => Answer::Proved,
            (Found::Nothing | Found::NothingSoFar, _) => Answer::Bounded(tried),
        };
        Look { answer, used_samples: graph.used_samples, is_crowded: graph.nodes.iter().any(|it| it.is_crowded) }
    }

    fn confirmed(&self, confirm: impl Fn(&Spec) -> Option<Finding>) -> Option<Found> {
        let finding = [self.detailed, self.task.spec].into_iter().find_map(confirm)?;
        Some(Found::Answer(Answer::Violated(vec![finding])))
    }

    fn of_lasso(&self, lasso: Option<Lasso>) -> Found {
        let Some(lasso) = lasso else { return Found::Nothing };
        match self.confirmed(|spec| replay::confirm_lasso(spec, self.id, &lasso)) {
            Some(found) => found,
            None if replay::ends_in_update(self.task.spec, self.id, &lasso.stem) => {
                Found::Answer(Answer::Unknown(CUT_OFF.into()))
            }
            None => Found::Doubt(UNCONFIRMED.into()),
        }
    }

    fn of_formula(&self, formula: &Temporal<Expr>, menu: &Menu, clients: usize) -> Look {
        let (spec, numbered) = (self.task.spec, formula.numbered());
        let mut graph = self.graph(&Letters { spec, atoms: formula.atoms().len() }, menu, clients);
        let held = (0..graph.nodes.len()).filter_map(|node| graph.letter(node)).reduce(|all, it| all | it);
        let idle = match (held, numbered.trigger()) {
            (None, _) => Some("no state is judged"),
            (Some(held), Some(atom)) if held >> atom & 1 == 0 => Some("its condition never arises"),
            _ => None,
        };
        let found = if formula.branches() {
            let false_part = ctl::invariant(formula).map_or(formula, |[_, part]| part);
            let false_part = false_part.text(&|it| Printer::new(spec, None).math().expr(it));
            match branching::judge(&graph, &numbered) {
                Verdict::Proved => Found::Answer(Answer::Proved),
                Verdict::Holds => Found::NothingSoFar,
                Verdict::Violated(node) => {
                    let run = graph.run_to(node);
                    let found = self.confirmed(|spec| replay::dead_end(spec, self.id, &run, &false_part));
                    found.unwrap_or(Found::Doubt(UNCONFIRMED.into()))
                }
                Verdict::Doubtful(node) => {
                    let after = counted(graph.nodes[node].depth, "step");
                    Found::Doubt(format!("after {after}, `{false_part}` could be neither shown nor ruled out"))
                }
            }
        } else {
            match linear::breaking(&mut graph, &numbered, 8 * self.budget, self.task.limits) {
                Ok(lasso) => self.of_lasso(lasso),
                Err(_) => Found::Doubt("the formula's automaton was too large to follow".into()),
            }
        };
        self.look(&graph, clients, found, idle)
    }

    fn of_returns(&self, function: FunctionId, menu: &Menu, clients: usize) -> Look {
        let mut graph = self.graph(&Callers(function), menu, clients);
        let found = self.of_lasso(linear::never_returning(&mut graph));
        self.look(&graph, clients, found, (!graph.has_called(function)).then_some("no call of the function is made"))
    }

    /// The narrow search has items that stand out, so that it shows when one is gone. The wide one has the usual values.
    fn of_delivery(&self, delivery: &Delivery, mut menu: Menu, breadth: Breadth, clients: usize) -> Look {
        let item = crate::model::Formula::new(&delivery.inlets[0].item).value;
        let (ty, [first, second]) = (fold::unwidened(&item).ty(), OPAQUE_SAMPLES);
        let items = match ty.is_pointer() {
            true => [first + second, first, second],
            false => [0x11, 0x55, 0x66].map(|byte| ty.representation().wrap(byte * 0x0101_0101_0101_0101)),
        };
        let stand_out = breadth == Breadth::Narrow && ty.representation().bits >= 8 && delivery.callback.is_none();
        delivery.inlets.iter().filter(|_| stand_out).for_each(|it| menu.offer_items(self.program.model, it, &items));
        let tags = if stand_out || ty.is_pointer() { [items[1], items[2]] } else { [1, 2] };
        let mut graph =
            self.graph(&Ledger { spec: self.task.spec, delivery, tags, is_calm: self.is_calm }, &menu, clients);
        let (wrong, hopeless) = ((0..graph.nodes.len()).find(|&it| graph.memory(it).is_wrong), graph.hopeless());
        let spread = hopeless.iter().copied().step_by(hopeless.len() / MAX_PLAYED + 1);
        let found = wrong.into_iter().chain(hopeless.iter().copied().take(MAX_PLAYED)).chain(spread).find_map(|node| {
            let run = graph.run_to(node);
            replay::misdelivery(self.task.spec, self.id, &run, Some(node) != wrong)?;
            self.confirmed(|spec| replay::misdelivery(spec, self.id, &run, Some(node) != wrong))
        });
        let doubt = match (wrong, hopeless.first()) {
            (Some(_), _) => Found::Doubt(UNCONFIRMED.into()),
            (_, Some(&node)) => Found::Doubt(format!(
                "after {}, an item is still in memory, but no way to get it out was found",
                counted(graph.nodes[node].depth, "step")
            )),
            _ => Found::NothingSoFar,
        };
        let has_come_out = (0..graph.nodes.len()).any(|it| graph.memory(it).has_come_out) || !hopeless.is_empty();
        let look = self.look(&graph, clients, found.unwrap_or(doubt), (!has_come_out).then_some("no item is accepted"));
        Look { used_samples: look.used_samples || stand_out, ..look }
    }
}
