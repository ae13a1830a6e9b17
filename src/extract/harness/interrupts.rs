//! What interrupts add to a spec, besides the priorities that the engines know of. `docs/interrupts.md` is the manual.

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;

use super::{
    declare::add_global,
    edit::{Namer, add_step, also, last_field, leave_first, refuse},
};
use crate::{
    analysis::{
        flow::Flow,
        points_to::{Object, PointsTo},
        sharing::Sharing,
        waits,
    },
    c,
    spec::{
        BinaryOp, Case, Choice, Exit, Expr, Function, FunctionId, Layout, LocalKind, Name, Operation, Ordering, Place,
        Projection, Role, Spec, Step, StepId, Type, Unmodelled, Update, fold,
    },
};

/// The outside functions that mask interrupts, and those that unmask or restore them.
#[derive(Clone, Default)]
pub struct Masks {
    masking: BTreeSet<Name>,
    lifting: BTreeSet<Name>,
}

impl Masks {
    pub fn of(program: &c::Program) -> Self {
        let (masking, lifting): (Vec<_>, Vec<_>) =
            program.masks().partition(|(_, does)| *does == c::Meaning::MaskInterrupts);
        let [masking, lifting] = [masking, lifting].map(|it| it.into_iter().map(|(name, _)| name).collect());
        Self { masking, lifting }
    }

    pub fn include(&self, name: &str) -> bool {
        self.masking.contains(name) || self.lifting.contains(name)
    }

    fn lifts(&self, step: &Step) -> bool {
        matches!(&step.operation, Some(Operation::Choose { choice: Choice::Outside(name), .. }) if self.lifting.contains(name))
    }

    /// Whether `main` unmasks, and no function that it calls or starts could do so before it.
    pub fn are_lifted_in(&self, spec: &Spec, main: FunctionId) -> bool {
        let lifts = |function: &Function| function.steps.values().any(|step| self.lifts(step));
        let leaves = self.before_lifting(&spec.functions[main]).any(|step| entered(step).is_some());
        lifts(&spec.functions[main]) && !(leaves && spec.with_role(Role::Internal).any(|id| lifts(&spec.functions[id])))
    }

    /// Whether it does so before it ever masks, which would be pointless unless they started masked.
    pub fn are_lifted_first(&self, spec: &Spec, main: FunctionId) -> bool {
        let function = &spec.functions[main];
        let masks = |step: &Step| step.successors().any(|next| function.is_in_section(next));
        self.are_lifted_in(spec, main) && !self.before_lifting(function).any(masks)
    }

    fn before_lifting<'f>(&self, function: &'f Function) -> impl Iterator<Item = &'f Step> {
        let onward = |id| {
            Some(&function.steps[id]).filter(|it| !self.lifts(it)).into_iter().flat_map(Step::successors).collect()
        };
        waits::behind(StepId::ENTRY, onward).into_iter().chain([StepId::ENTRY]).map(|id| &function.steps[id])
    }
}

/// When the handlers of a whole program begin to run.
pub struct Start {
    /// They run only once this is set.
    pub(super) flag: Place,
    /// They wait for `main` to call one of these.
    pub(super) awaits: Option<Masks>,
}

impl Start {
    pub(super) fn declare(spec: &mut Spec, awaits: Option<Masks>) -> Option<Self> {
        let source = spec.functions[spec.main().filter(|_| spec.has_handlers())?].source.clone();
        let flag = add_global(spec, "interrupts_are_on", Type::Bool, source);
        let flag = spec.global_place(flag);
        for handler in spec.functions.values_mut().filter(|it| it.priority.is_some()) {
            also(&mut handler.requires, flag.read());
        }
        Some(Self { flag, awaits })
    }

    /// With the store comes a cut, so a handler can run before the first access that it contests.
    fn install(&self, main: &mut Function) {
        let raise = |case: &mut Case| {
            case.updates.push(Update { place: self.flag.clone(), value: Expr::bool(true), source: case.source.clone() })
        };
        match &self.awaits {
            Some(masks) => {
                main.steps.values_mut().filter(|it| masks.lifts(it)).flat_map(|it| &mut it.cases).for_each(raise)
            }
            None => {
                let body = add_step(main, main.steps[StepId::ENTRY].clone());
                let mut case = Case::new(main.source.clone(), Exit::Goto(body));
                raise(&mut case);
                main.steps[StepId::ENTRY] = Step::new("entry".into(), main.source.clone(), None, vec![case]);
            }
        }
    }
}

pub(super) fn install(spec: &mut Spec, start: Option<&Start>) {
    if !spec.has_handlers() {
        return;
    }
    refuse_blocking(spec);
    tear_wide_accesses(spec);
    if let Some((start, main)) = start.zip(spec.main()) {
        let namer = Namer::new(spec);
        start.install(&mut spec.functions[main]);
        let loops = |function: &&mut Function| function.priority.is_none();
        spec.functions.values_mut().filter(loops).for_each(|function| count_laps(function, &namer));
    }
}

/// Makes the function a handler that may do anything.
pub fn leave_unknown(function: &mut Function, reason: Unmodelled) {
    let cases = vec![Case::new(function.source.clone(), Exit::Unsupported(reason))];
    function.steps = [Step::new("entry".into(), function.source.clone(), None, cases)].into_iter().collect();
    (function.role, function.priority) = (Role::Api, Some(0));
}

fn entered(step: &Step) -> Option<FunctionId> {
    match step.operation {
        Some(Operation::Call { function, .. } | Operation::Spawn { function, .. }) => Some(function),
        _ => None,
    }
}

/// What a handler waited for could only come from code that it holds up.
fn refuse_blocking(spec: &mut Spec) {
    const REASON: &str = "a handler runs to its end, so locking, waiting or starting a thread in one is not modelled";
    let waits = |step: &Step| {
        step.may_block()
            || step.cases.iter().any(waits::sleeps)
            || matches!(step.operation, Some(Operation::Spawn { .. }))
    };
    let callees = |id: FunctionId| spec.functions[id].steps.values().filter_map(Step::callee).collect();
    let may_wait = |&id: &FunctionId| {
        waits::behind(id, callees).into_iter().chain([id]).any(|it| spec.functions[it].steps.values().any(waits))
    };
    let waiting: HashSet<_> = spec.with_role(Role::Internal).filter(may_wait).collect();
    for step in spec.functions.values_mut().filter(|it| it.priority.is_some()).flat_map(|it| it.steps.values_mut()) {
        if let Some(Operation::Await(condition)) = step.operation.take_if(|it| matches!(it, Operation::Await(_))) {
            leave_first(step, fold::not(condition), Exit::Unsupported(REASON.into()));
        } else if waits(step) || step.callee().is_some_and(|callee| waiting.contains(&callee)) {
            refuse(step, REASON);
        }
    }
}

/// A super-loop is meant to go round for ever, whether or not it has work. Each lap is made to change something, so
/// that it is not taken for a thread that spins.
fn count_laps(function: &mut Function, namer: &Namer) {
    let flow = Flow::new(function);
    let loops = flow.loop_heads.iter().filter_map(|head| Some((head, flow.loop_body(head)?))).collect_vec();
    let is_super_loop = |(head, body): &&(StepId, Vec<StepId>)| {
        let is_inner = loops.iter().any(|(other, outer)| other != head && outer.contains(head));
        let later = waits::behind(*head, |id| function.steps[id].successors().collect());
        let goes_on = |&id: &StepId| {
            let ends = function.steps[id].cases.iter().any(|case| matches!(case.exit, Exit::Return | Exit::EndThread));
            ends || (!body.contains(&id) && flow.loop_heads.contains(id) && !is_empty_loop(function, &flow, id))
        };
        !is_inner && !function.is_in_section(*head) && !later.iter().any(goes_on)
    };
    for head in loops.iter().filter(is_super_loop).map(|(head, _)| *head).collect_vec() {
        let lap = namer.add_local(function, "lap", Type::Bool, LocalKind::Output);
        for case in function.steps[head].cases.iter_mut().filter(|case| case.next().is_some()) {
            case.updates.push(Update { place: lap.clone(), value: fold::not(lap.read()), source: case.source.clone() });
        }
    }
}

/// As `for (;;);` is.
fn is_empty_loop(function: &Function, flow: &Flow, head: StepId) -> bool {
    let is_empty = |id: &StepId| function.steps[*id].operation.is_none() && function.steps[*id].cases.len() == 1;
    flow.loop_body(head).is_some_and(|body| body.iter().all(is_empty))
}

pub fn can_be_atomic(place: &Place) -> bool {
    place.global().is_some() || (place.is_shared() && last_field(place).is_some())
}

/// Makes atomic each step that can access nothing but the place. Through a pointer, that is this part of any such struct.
pub fn make_atomic(spec: &mut Spec, named: &Place) {
    let points_to = PointsTo::new(spec);
    // A pointer to an inner struct shows the way only if there is no other of its type.
    let is_sole = |ty: &Type| count_of(&spec.layout, ty, &named.root_ty) == 1;
    let inner = (0..named.path.len()).filter(|&at| is_sole(&named.path[at].1));
    let inner =
        inner.map(|at| (&named.path[at].1, &named.path[at + 1..])).filter(|(ty, _)| matches!(ty, Type::Struct(_)));
    let ways = [(&named.root_ty, &named.path[..])].into_iter().chain(inner).collect_vec();
    for (id, function) in &mut spec.functions {
        let is_named = |place: &Place| {
            let is_in_global = |global| points_to.objects(id, place).into_iter().eq([Object::Global(global)]);
            named.global().is_none_or(is_in_global)
                && (named.path.is_empty() || ways.iter().any(|(whole, way)| is_within(place, whole, way)))
        };
        for step in function.steps.values_mut().filter(|step| step.operation.is_none() && step.atomic.is_none()) {
            let stored = step.cases.iter().flat_map(|case| &case.updates).map(|update| &update.place);
            let accessed =
                step.expressions().flat_map(Expr::reads).chain(stored).filter(|it| it.is_shared()).collect_vec();
            if !accessed.is_empty() && accessed.into_iter().all(is_named) {
                step.atomic = Some(Ordering::SeqCst);
            }
        }
    }
}

/// Whether the place lies in the part that the way leads to, from something of that type.
fn is_within(place: &Place, whole: &Type, way: &[(Projection, Type)]) -> bool {
    let is_same = |((a, _), (b, _)): (&(Projection, Type), &(Projection, Type))| match (a, b) {
        (Projection::Index(a), Projection::Index(b)) => a.as_const().is_some() && a.as_const() == b.as_const(),
        _ => a == b,
    };
    let types = [&place.root_ty].into_iter().chain(place.path.iter().map(|(_, ty)| ty));
    let mut rests = types.positions(|ty| ty == whole).map(|at| &place.path[at..]);
    rests.any(|rest| rest.len() >= way.len() && rest.iter().zip(way).all(is_same))
}

/// How many parts of that type the whole has.
fn count_of(layout: &Layout, part: &Type, whole: &Type) -> u64 {
    match whole {
        _ if whole == part => 1,
        Type::Array(element, length) => count_of(layout, part, element).saturating_mul(*length),
        _ => layout.fields(whole).iter().map(|field| count_of(layout, part, &field.ty)).fold(0, u64::saturating_add),
    }
}

/// How many bits the target moves at a time, if that is fewer than some integers have.
pub fn word_bits(spec: &Spec) -> Option<u8> {
    let is_avr = spec.origin.flags.iter().any(|flag| flag.trim_start_matches("--target=").starts_with("avr"));
    if is_avr { Some(8) } else { u8::try_from(spec.layout.pointer_size * 8).ok().filter(|bits| *bits < 64) }
}

pub fn is_wider(spec: &Spec, place: &Place, word: u8) -> bool {
    spec.layout.cells(place.ty()).iter().any(|cell| is_wide(&cell.ty, word))
}

fn is_wide(ty: &Type, word: u8) -> bool {
    matches!(ty, Type::Int(int) if int.bits > word)
}

/// An access that may race goes a word at a time, the lowest first, so that what tearing does to the rules shows.
fn tear_wide_accesses(spec: &mut Spec) {
    let Some(word) = word_bits(spec) else { return };
    let (sharing, highest) = (Sharing::new(spec), spec.handlers().map(|(_, it)| it.priority).max());
    for (id, step) in sharing.racy().flat_map(|(_, sites)| sites).copied().sorted().dedup() {
        let function = &mut spec.functions[id];
        let code = function.steps[step].clone();
        let Some(last) = code.cases.last().filter(|_| code.atomic.is_none() && Some(function.priority) != highest)
        else {
            continue;
        };
        let [update] = last.updates.as_slice() else { continue };
        let ty = update.place.ty();
        let is_load = update.value.as_read().is_some_and(Place::is_shared);
        if !is_wide(ty, word) || is_load == update.place.is_shared() {
            continue;
        }
        let masked =
            |value: &Expr, bits| Expr::binary(BinaryOp::BitAnd, value.clone(), Expr::constant(bits, ty.clone()));
        let pieces = (0..ty.representation().bits).step_by(word.into()).map(|shift| {
            let (bits, is_first) = (((1 << word) - 1) << shift, shift == 0);
            let piece = Expr::binary(BinaryOp::BitOr, masked(&update.place.read(), !bits), masked(&update.value, bits));
            Update { value: if is_first && is_load { update.value.clone() } else { piece }, ..update.clone() }
        });
        let case = |piece, exit| Case { updates: vec![piece], ..Case::new(last.source.clone(), exit) };
        let mut pieces = pieces.collect_vec();
        let rest = pieces.split_off(1).into_iter().rev().fold(last.exit.clone(), |exit, piece| {
            Exit::Goto(add_step(function, Step::new("".into(), code.source.clone(), None, vec![case(piece, exit)])))
        });
        function.steps[step]
            .cases
            .last_mut()
            .into_iter()
            .for_each(|it| (it.updates, it.exit) = (pieces.clone(), rest.clone()));
    }
}
