//! What lowering must know of the whole program before it starts: who calls whom, what is inlined, and
//! which variables are assigned or have their address taken.

use std::collections::{BTreeSet, HashSet};

use cranelift_entity::{EntityRef, SecondaryMap};
use petgraph::{algo::kosaraju_scc, graphmap::DiGraphMap};

use super::{
    atomic::{self, Action, Operand},
    ctype::Kind,
    disguises::Disguises,
    profile::{Convention, Meaning, Position},
    tree::{self, Part, RoutineId, Statement, StatementKind, Term, TermKind, Tree, VariableId, Written},
};

use crate::spec::Name;

/// A function of more nodes than this, with all that is inlined in it, is called rather than inlined.
/// That is about 2,000 steps.
const INLINE_LIMIT: usize = 5000;
/// The limit is halved until inlining leaves no more nodes than the allowance, plus so many for each in the source.
const ALLOWANCE: usize = 20_000;
const MOST_GROWTH: usize = 10;

#[derive(Debug, Default)]
pub struct Facts {
    pub routines: SecondaryMap<RoutineId, RoutineFacts>,
    /// Callees come before their callers, and functions that call each other are together.
    pub bottom_up: Vec<Vec<RoutineId>>,
    /// The functions whose address is taken.
    pub pointed_to: BTreeSet<RoutineId>,
    /// For each, how often its address goes elsewhere than straight to a library function that will run it.
    stored: SecondaryMap<RoutineId, isize>,
    pub assigned: HashSet<VariableId>,
    pub address_taken: HashSet<VariableId>,
    /// The variables that a struct, whose cells may be unset, is assigned to.
    copied_into: HashSet<VariableId>,
    copies_through_pointers: bool,
    /// For each function, how many of its calls are more than a statement of their own.
    results_used: SecondaryMap<RoutineId, isize>,
    /// What the functions that are called or pointed to mean.
    pub used: BTreeSet<Meaning>,
    /// It names a kind of mutex, or sets one.
    pub has_mutex_kinds: bool,
    /// Some atomic may have an order other than `seq_cst`.
    pub has_weak_atomics: bool,
    pub has_thread_locals: bool,
    /// It compares a floating-point value, or makes one an integer.
    pub tests_floats: bool,
    pub disguises: Disguises,
    /// The functions that it names as the destructors of keys.
    pub key_destructors: BTreeSet<RoutineId>,
    /// By name.
    pub bit_fields_read: HashSet<Name>,
    /// It may detach a thread, or start one that is detached.
    pub detaches: bool,
    /// Some queue may have items that are not empty.
    pub has_queues: bool,
    pub reads_errno: bool,
    pub uses_heap: bool,
    pub closes_streams: bool,
    has_handlers: bool,
    /// It has a `va_arg`.
    pub takes_arguments: bool,
    pub has_constructor: bool,
    pub has_destructor: bool,
    /// A pointer may be made that is neither NULL nor the address of one of the program's objects.
    pub has_foreign_pointers: bool,
    /// A function with no body, which might fill in a string, is passed memory that it may write.
    pub has_outside_text: bool,
}

#[derive(Clone, Debug, Default)]
pub struct RoutineFacts {
    /// What it may call, through pointers too.
    pub callees: BTreeSet<RoutineId>,
    pub is_inlined: bool,
    /// It has one `return`, which is its last statement.
    pub returns_only_at_end: bool,
    /// In nodes.
    size: usize,
}

impl Facts {
    pub fn of(tree: &Tree) -> Self {
        let mut facts = Self {
            has_constructor: tree.routines.values().any(|routine| routine.is_constructor),
            has_destructor: tree.routines.values().any(|routine| routine.is_destructor),
            has_thread_locals: tree.variables.values().any(|it| matches!(it.storage, tree::Storage::ThreadLocal(_))),
            uses_heap: tree.variables.values().any(|variable| variable.length.is_some()),
            has_handlers: tree.routines.values().any(|routine| routine.is_handler),
            disguises: Disguises::of(tree),
            ..Self::default()
        };
        for (callback, _) in tree.routines.iter().filter(|(_, routine)| routine.is_callback) {
            facts.pointed_to.insert(callback);
            facts.stored[callback] += 1;
            facts.has_outside_text = true;
            facts.note_outside(tree, callback);
        }
        tree.walk(&mut |part| facts.note(tree, part));
        let bodies = || tree.routines.iter().filter_map(|(id, routine)| Some((id, routine.body.as_ref()?)));

        let mut calls: SecondaryMap<RoutineId, Vec<RoutineId>> = SecondaryMap::new();
        for (id, body) in bodies() {
            let (mut size, mut returns) = (0, 0);
            tree::walk(&body.statements, &mut |part| {
                size += 1;
                match part {
                    Part::Term(term) => calls[id].extend(facts.callees_of(tree, term)),
                    Part::Statement(statement) => {
                        returns += usize::from(matches!(statement.kind, StatementKind::Return(_)))
                    }
                }
            });
            let ends_in_return =
                body.statements.last().is_some_and(|last| matches!(last.kind, StatementKind::Return(_)));
            let callees = calls[id].iter().copied().collect();
            let returns_only_at_end = returns == 1 && ends_in_return;
            facts.routines[id] = RoutineFacts { callees, is_inlined: false, returns_only_at_end, size };
        }
        facts.decide_inlining(tree, &calls);
        facts
    }

    fn decide_inlining(&mut self, tree: &Tree, calls: &SecondaryMap<RoutineId, Vec<RoutineId>>) {
        let mut graph = DiGraphMap::<RoutineId, ()>::new();
        for id in (0..tree.routines.len()).map(RoutineId::new) {
            graph.add_node(id);
            graph.extend(self.routines[id].callees.iter().map(|&callee| (id, callee)));
        }
        self.bottom_up = kosaraju_scc(&graph);
        let budget = ALLOWANCE + MOST_GROWTH * self.routines.values().map(|routine| routine.size).sum::<usize>();
        for limit in std::iter::successors(Some(INLINE_LIMIT), |limit| Some(limit / 2).filter(|&half| half > 0)) {
            let (mut sizes, mut total) = (SecondaryMap::<RoutineId, usize>::new(), 0);
            for (group, &id) in self.bottom_up.iter().flat_map(|group| group.iter().map(move |id| (group, id))) {
                let inlined = calls[id].iter().filter(|&&callee| self.routines[callee].is_inlined);
                sizes[id] = self.routines[id].size + inlined.map(|&callee| sizes[callee]).sum::<usize>();
                let is_recursive = group.len() > 1 || graph.contains_edge(id, id);
                self.routines[id].is_inlined = !is_recursive && sizes[id] <= limit;
                let stands_alone = !self.routines[id].is_inlined || !tree.routines[id].is_static;
                total += if stands_alone { sizes[id] } else { 0 };
            }
            if total <= budget {
                break;
            }
        }
    }

    fn note(&mut self, tree: &Tree, part: Part) {
        let term = match part {
            Part::Term(term) => term,
            Part::Statement(Statement { kind: StatementKind::Evaluate(whole), .. }) => {
                return whole.uncast().called().into_iter().for_each(|callee| self.results_used[callee] -= 1);
            }
            Part::Statement(Statement { kind: StatementKind::If(condition, ..), .. }) => {
                return self.tests_floats |= condition.ty.is_float();
            }
            Part::Statement(_) => return,
        };
        if let TermKind::Load(place) | TermKind::Modify { target: place, .. } = &term.kind {
            self.bit_fields_read.extend(tree.bit_field(place).cloned());
        }
        self.tests_floats |= match &term.kind {
            TermKind::Conditional(condition, ..) => condition.ty.is_float(),
            TermKind::Cast(_) | TermKind::Unary(..) | TermKind::Binary(..) | TermKind::Modify { .. } => {
                term.ty.is_integer() && term.operands().iter().any(|it| it.ty.is_float())
            }
            _ => false,
        };
        match &term.kind {
            TermKind::Routine(routine) => {
                self.pointed_to.insert(*routine);
                self.stored[*routine] += 1;
                self.note_outside(tree, *routine);
            }
            _ if let Some(callee) = term.called() => {
                self.results_used[callee] += 1;
                self.note_outside(tree, callee);
                let is_writable =
                    |it: &&Term| it.ty.element().is_some_and(|target| !target.is_const && target.result().is_none());
                self.has_outside_text |=
                    matches!(tree.routines[callee].meaning(), Some(Meaning::Outside | Meaning::Receive))
                        && term.operands().iter().any(is_writable);
                if let Some(started) = started_by(tree, term) {
                    self.stored[started] -= 1;
                    self.key_destructors
                        .extend((tree.routines[callee].meaning() == Some(Meaning::CreateKey)).then_some(started));
                }
                let size = tree.routines[callee].entry.as_ref().and_then(|it| argument(term, it.size?));
                self.has_queues |= size.is_some_and(|it| !matches!(it.uncast().kind, TermKind::Integer(0, _)));
                self.has_weak_atomics |= is_weak_atomic(tree, callee, term);
            }
            TermKind::Integer(_, Written::Enumerator(name)) => {
                self.has_mutex_kinds |= tree.profiles.mutex_kind(name).is_some()
            }
            TermKind::NextArgument => self.takes_arguments = true,
            TermKind::Load(place) => self.reads_errno |= tree.errno.is_some() && place.variable() == tree.errno,
            TermKind::AddressOf(place) | TermKind::Decay(place) => self.address_taken.extend(place.variable()),
            TermKind::Assign(target, _) | TermKind::Modify { target, .. } => {
                self.assigned.extend(target.variable());
                if matches!(target.ty.kind, Kind::Record(_)) {
                    self.copied_into.extend(target.variable());
                    self.copies_through_pointers |= target.variable().is_none();
                }
            }
            TermKind::Cast(operand) if term.ty.is_pointer() && operand.ty.is_integer() => {
                self.has_foreign_pointers |= !matches!(operand.uncast().kind, TermKind::Integer(0, _));
            }
            _ => {}
        }
    }

    fn note_outside(&mut self, tree: &Tree, routine: RoutineId) {
        let Some(entry) = &tree.routines[routine].entry else { return };
        self.used.insert(entry.does);
        self.detaches |= entry.does == Meaning::Detach || (entry.does == Meaning::SetDetached && entry.value.is_some());
        self.has_thread_locals |= matches!(
            entry.does,
            Meaning::CurrentThread
                | Meaning::TakeNotice
                | Meaning::StartScheduler
                | Meaning::SetSpecific
                | Meaning::GetSpecific
                | Meaning::PushCleanup
        );
        self.uses_heap |= entry.does.allocates();
        self.closes_streams |= entry.closes;
        self.has_mutex_kinds |= entry.does == Meaning::SetMutexKind && entry.value.is_some();
        self.copies_through_pointers |= matches!(entry.does, Meaning::Memcpy | Meaning::Memmove | Meaning::Get);
        self.has_foreign_pointers |=
            matches!(entry.does, Meaning::Outside | Meaning::Quiet) && tree.routines[routine].result.is_pointer();
    }

    /// The functions that this term, if it is a call, may call.
    pub fn callees_of(&self, tree: &Tree, term: &Term) -> Vec<RoutineId> {
        let TermKind::Call(_, arguments) = &term.kind else { return Vec::new() };
        let mut callees = term.called().map_or_else(|| self.candidates(tree, arguments.len()), |it| vec![it]);
        if callees.iter().any(|&it| tree.routines[it].meaning() == Some(Meaning::Once)) {
            callees.extend(started_by(tree, term).map_or_else(|| self.candidates(tree, 0), |it| vec![it]));
        }
        callees
    }

    /// The functions that this one may call, directly or not.
    pub fn reached_from(&self, routine: RoutineId) -> BTreeSet<RoutineId> {
        let (mut pending, mut reached) = (vec![routine], BTreeSet::new());
        while let Some(caller) = pending.pop() {
            pending.extend(self.routines[caller].callees.iter().filter(|&&callee| reached.insert(callee)));
        }
        reached
    }

    /// The functions that a call through a pointer, with so many arguments, may call.
    pub fn candidates(&self, tree: &Tree, arguments: usize) -> Vec<RoutineId> {
        let fits = |routine: &RoutineId| {
            let body = tree.routines[*routine].body.as_ref();
            body.is_none_or(|it| {
                it.parameters.len() == arguments || (it.is_variadic && it.parameters.len() < arguments)
            })
        };
        self.pointed_to.iter().copied().filter(|&it| self.stored[it] > 0).filter(fits).collect()
    }

    /// Whether an automatic variable keeps the value that it was initialised with.
    pub fn is_fixed(&self, tree: &Tree, variable: VariableId) -> bool {
        tree.variables[variable].is_initialised
            && !self.assigned.contains(&variable)
            && !self.address_taken.contains(&variable)
    }

    /// Whether some call of the function may use its result.
    pub fn is_result_used(&self, routine: RoutineId) -> bool {
        self.results_used[routine] > 0 || self.pointed_to.contains(&routine)
    }

    pub fn may_be_concurrent(&self, is_library: bool) -> bool {
        is_library || self.has_handlers || self.used.iter().any(|does| does.is_primitive())
    }

    /// Whether a thread needs to know its own handle.
    pub fn asks_for_self(&self) -> bool {
        self.used.contains(&Meaning::CurrentThread) || self.used.contains(&Meaning::TakeNotice)
    }

    /// Whether a copy may leave cells of a static variable unset.
    pub fn may_be_unset(&self, variable: VariableId) -> bool {
        self.copied_into.contains(&variable) || (self.copies_through_pointers && self.address_taken.contains(&variable))
    }
}

fn argument(call: &Term, position: Position) -> Option<&Term> {
    call.operands().get(usize::from(position.get())).copied()
}

/// The function that this call names for the library to run.
fn started_by(tree: &Tree, call: &Term) -> Option<RoutineId> {
    argument(call, tree.routines[call.called()?].entry.as_ref()?.start?)?.routine()
}

/// Whether this call is an atomic access whose order may be other than `seq_cst`.
fn is_weak_atomic(tree: &Tree, callee: RoutineId, call: &Term) -> bool {
    let routine = &tree.routines[callee];
    let is_weak = |atomic: atomic::BuiltIn| match atomic.order {
        _ if atomic.action == Action::Fence => false,
        Operand::Fixed(order) => order != atomic::SEQ_CST,
        Operand::Argument(position) => {
            let orders = if atomic.action == Action::CompareAndSwap { 2 } else { 1 };
            let mut orders = call.operands().into_iter().skip(position.map_or(0, |it| it.get().into())).take(orders);
            orders.any(|it| !matches!(it.uncast().kind, TermKind::Integer(order, _) if order == atomic::SEQ_CST.into()))
        }
    };
    routine.meaning() == Some(Meaning::AtomicBuiltIn)
        && !tree.profiles.assume(Convention::AtomicsAreSequential)
        && atomic::BuiltIn::named(&routine.name).is_some_and(is_weak)
}
