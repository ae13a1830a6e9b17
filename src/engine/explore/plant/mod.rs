//! A plant closed round its controller: the C's own states, each with convex sets of the plant's, over the reals.

mod controller;
mod course;
mod physics;
mod reals;
mod search;
mod zone;

use std::collections::BTreeMap;

use itertools::Itertools;

use self::{
    controller::Controller,
    course::Course,
    physics::Physics,
    reals::{Reader, Result},
    search::{Aim, Search},
    zone::{Linear, Zone},
};
use super::{
    answer::{UNCONFIRMED, counted},
    menu::Tips,
    program::Program,
};
use crate::{
    analysis::sharing::Sharing,
    engine::{Task, conclusion::out_of_reach, sliced},
    evidence::{Answer, Finding, Target},
    model::{GoalKind, Model},
    replay,
    spec::{
        BinaryOp, Expr, FunctionId, Question, Requirement, Role, Rule, RuleId, Source, Spec, Type, c_name, fold,
        plant::{self, Plant, Written},
    },
};

/// In zones compared: by default, and where budgets are lifted.
const BUDGETS: [usize; 2] = [12_000, 400_000];

/// The task's model is not used. The question is of the plant's variables, or one that calls made one at a time decide.
pub fn check(task: &Task, detailed: &Spec, written: &Written, question: Question) -> Answer {
    let answer = Plant::parse(&written.text)
        .map_err(|(_, why)| why)
        .and_then(|plant| answer(task, detailed, (&plant, &written.source), question));
    answer.unwrap_or_else(|why| Answer::Unknown(format!("{}: this plant cannot be followed: {why}", written.source)))
}

fn answer(task: &Task, detailed: &Spec, (plant, source): (&Plant, &Source), question: Question) -> Result<Answer> {
    let (spec, names) = (
        task.spec,
        plant.analogs.iter().map(|it| &*it.0).chain(plant.parameters.iter().map(|it| &*it.0)).collect_vec(),
    );
    let called = spec.with_role(Role::Api).find(|&it| c_name(&spec.functions[it].name) == plant.function);
    let function = called.ok_or_else(|| format!("`{}` is no function of the API", plant.function))?;
    let mut reader = Reader::new(spec, &names);
    let physics = &Physics::new(plant, &names, &mut reader)?;
    let moment = match question {
        Question::Rule(id) if let Rule::Analog { condition, is_wish } = spec.rule(id) => {
            Some(Aim::Moment(reader.real(&plant::expression(condition)?)?, *is_wish))
        }
        _ => None,
    };
    let model = &model_for(task, moment.is_none().then_some(question), &reader.code, source);
    if let Question::Rule(id) = question
        && let Some(reason) = model.declined.get(&id)
    {
        return Ok(Answer::Unknown(reason.clone()));
    }
    let is_aim = |it: &Target| it.question(model) == Some(question);
    let is_witness = |it: &Target| Some(*it) == goal_of(model, question, GoalKind::Witness);
    let aim =
        &moment.unwrap_or_else(|| Aim::Targets(Target::all(model).filter(|it| is_aim(it) || is_witness(it)).collect()));
    let program = &Program::new(model, &Sharing::new(&model.spec), task.limits.deadline);
    Closed { task, detailed, source, question, function, physics, program, aim }.answer()
}

fn goal_of(model: &Model, question: Question, kind: GoalKind) -> Option<Target> {
    if let Question::Rule(id) = question { Target::of_rule(model, id, kind) } else { None }
}

/// The slice for the question, and for what the plant reads. A rule for each of those keeps it there.
fn model_for(task: &Task, question: Option<Question>, read: &[Expr], source: &Source) -> Model {
    let mut spec = task.spec.clone();
    let is_set = |it: &Expr| {
        if *it.ty() == Type::Bool {
            it.clone()
        } else {
            fold::binary(BinaryOp::Ne, it.clone(), Expr::constant(0, it.ty().clone()))
        }
    };
    let rules = read.iter().map(|it| Rule::Possible(is_set(it))).collect();
    let added =
        (0..read.len()).map(|sentence| Question::Rule(RuleId { requirement: task.spec.requirements.len(), sentence }));
    let questions = question.into_iter().chain(added).collect_vec();
    spec.requirements.push(Requirement {
        id: String::new(),
        text: String::new(),
        source: source.clone(),
        rules,
        doubts: BTreeMap::new(),
    });
    sliced::model_for(&Task { spec: &spec, ..*task }, &questions)
}

struct Closed<'c> {
    task: &'c Task<'c>,
    detailed: &'c Spec,
    source: &'c Source,
    question: Question,
    function: FunctionId,
    physics: &'c Physics<'c>,
    program: &'c Program<'c>,
    aim: &'c Aim,
}

impl<'c> Closed<'c> {
    fn search(&self, variables: Vec<Linear>) -> Result<Search<'c, 'c>> {
        let mut tips = Tips::default();
        self.task.lessons.runs.iter().for_each(|run| tips.learn(run));
        let controller = Controller::new(self.task.spec, self.program, self.function, &tips);
        let mut search = Search::new(self.physics, controller, variables, self.aim);
        search.run(BUDGETS[usize::from(self.task.limits.exhaustive)], self.task.limits).map(|()| search)
    }

    fn answer(&self) -> Result<Answer> {
        let (physics, model) = (self.physics, self.program.model);
        let mut search = self.search((0..physics.clock()).map(Linear::variable).collect())?;
        let is_wish = self.task.spec.asks_for_a_run(self.question);
        if search.is_met_throughout() {
            if let Some(values) = search.met.first().filter(|_| !physics.parameters().is_empty()) {
                let values = values.and(search.allowed.first().unwrap_or(values)).sample(physics.parameters());
                search = self.search(
                    (0..physics.analogs).map(Linear::variable).chain(values.into_iter().map(Linear::from)).collect(),
                )?;
            }
            return Ok(self.shown(&mut search, is_wish).unwrap_or(Answer::Unknown(UNCONFIRMED.into())));
        }
        let goal = |kind| goal_of(model, self.question, kind);
        if goal(GoalKind::TooLarge).is_some_and(|it| search.reached.contains(&it)) {
            return Err("a number in this rule needs more than 128 bits".into());
        }
        let is_idle =
            search.allowed.is_empty() || goal(GoalKind::Trigger).is_some_and(|it| !search.reached.contains(&it));
        let mut range = Vec::new();
        match is_wish {
            true => range.clone_from(&search.met),
            false => search.allowed.iter().flat_map(|it| it.outside(&search.met)).for_each(|it| it.add_to(&mut range)),
        }
        let range = range.iter().map(|it: &Zone| format!("`{}`", it.text(physics.names))).sorted().join(" or ");
        Ok(match (self.bounds(&search), search.hit.is_some(), is_wish) {
            (None, true, _) => Answer::Bounded(format!("it holds just when {range}")),
            (Some(_), true, true) => Answer::Bounded(format!("it holds when {range}, and perhaps otherwise")),
            (Some(bounds), true, false) => {
                Answer::Bounded(format!("it is violated unless {range}, and then holds in {bounds}"))
            }
            (None, false, true) => out_of_reach("no run of the plant gets there", self.own_source()),
            (None, false, false) if is_idle => Answer::Vacuous("with the plant, its condition never arises".into()),
            (None, false, false) => Answer::Proved,
            (Some(bounds), false, _) if is_wish || is_idle => {
                Answer::Unknown(format!("its condition was not met in {bounds}; try --timeout"))
            }
            (Some(bounds), false, _) => Answer::Bounded(bounds),
        })
    }

    /// `None` if the search had every run.
    fn bounds(&self, search: &Search) -> Option<String> {
        let (spec, controller) = (self.task.spec, &search.controller);
        let sharing = Sharing::new(&self.program.model.spec);
        let changes = |id| !self.program.model.footprint(&sharing, id).changed.is_empty();
        let may_overlap = (!spec.serial || spec.has_handlers())
            && spec.with_role(Role::Api).any(|it| it != self.function && changes(it));
        let limits = [
            search.horizon.map(|it| format!("of up to {}", counted(it, "period"))),
            (may_overlap || controller.has_stalled).then(|| "in which each call ends before the next starts".into()),
            (controller.mover.used_samples || !search.has_all_readings).then(|| "on sampled values".into()),
        ];
        let limits = limits.into_iter().flatten().join(", ");
        (!limits.is_empty()).then(|| format!("every run of the plant {limits}"))
    }

    fn own_source(&self) -> Source {
        match self.question {
            Question::Rule(id) => self.task.spec.requirements[id.requirement].source.clone(),
            Question::BuiltIn(_) => self.source.clone(),
        }
    }

    fn shown(&self, search: &mut Search<'c, '_>, is_wish: bool) -> Option<Answer> {
        let (hit, spec) = (search.hit.clone()?, self.task.spec);
        let course = Course::to(search, hit)?;
        let run = course.run();
        let finding = match (self.aim, self.question) {
            (Aim::Moment(..), _) if is_wish => return Some(Answer::Proved),
            (_, Question::Rule(id)) if is_wish => {
                return replay::witnesses(spec, id, &run, Default::default()).then_some(Answer::Proved);
            }
            (Aim::Targets(_), _) => {
                [self.detailed, spec].into_iter().find_map(|it| replay::confirm(it, self.question, &run))?
            }
            (Aim::Moment(..), _) => {
                let (function, trace) = (&spec.functions[self.function], replay::tell(self.detailed, &run));
                let (message, source) = (course.ending(), function.source.clone());
                Finding {
                    message,
                    source,
                    function: function.name.clone(),
                    object: String::new(),
                    trace,
                    run: Some(run),
                }
            }
        };
        Some(Answer::Violated(vec![Finding { trace: course.tell(finding.trace, self.source), ..finding }]))
    }
}
