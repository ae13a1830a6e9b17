//! Function bodies: blocks, automatic variables, and control flow as labels and jumps.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Declared, Resolver, length, spelling::VARIABLE_LENGTH, types::Scope};
use crate::c::{
    ctype::{CType, Kind},
    json::Node,
    tree::{
        Arm, Block, BlockId, Body, LabelId, RoutineId, Statement, StatementKind, Storage, Term, TermKind, Variable,
        VariableId, not_modelled,
    },
};

/// What is known of the function being resolved.
#[derive(Default)]
pub struct Flow<'a> {
    pub routine: Option<RoutineId>,
    block: Option<BlockId>,
    /// By clang's id.
    labels: HashMap<&'a str, LabelId>,
    break_to: Option<LabelId>,
    continue_to: Option<LabelId>,
    switch: Option<Switch>,
    /// Counts what is met, to tell what comes before what.
    clock: u32,
    placed: HashMap<LabelId, u32>,
    lives: HashMap<VariableId, Life>,
    jumps: Vec<(Origin, LabelId)>,
}

struct Switch {
    origin: Origin,
    arms: Vec<Arm>,
    default: Option<LabelId>,
}

/// Where a jump starts.
#[derive(Clone, Copy)]
struct Origin {
    time: u32,
    block: BlockId,
}

struct Life {
    block: BlockId,
    declared: u32,
    last_used: u32,
    uses: u32,
}

impl Flow<'_> {
    fn tick(&mut self) -> u32 {
        self.clock += 1;
        self.clock
    }

    pub fn note_use(&mut self, variable: VariableId) {
        let now = self.tick();
        if let Some(life) = self.lives.get_mut(&variable) {
            (life.last_used, life.uses) = (now, life.uses + 1);
        }
    }
}

impl<'a> Resolver<'a> {
    pub(super) fn body(&mut self, routine: RoutineId, function: &'a Node<'a>, code: &'a Node<'a>) -> Body {
        self.flow = Flow { routine: Some(routine), ..Flow::default() };
        let (block, (parameters, statements)) = self.in_block(|this| {
            let declared = function.parts().filter(|part| part.kind == "ParmVarDecl");
            let declared = declared.collect_vec();
            let parameters: Vec<_> = declared.iter().map(|parameter| this.automatic(parameter)).collect();
            parameters.iter().for_each(|&parameter| this.tree.variables[parameter].is_initialised = true);
            let acting = declared.into_iter().find(|parameter| this.has_acting_length(parameter));
            let obstacle = acting.map(|parameter| Statement {
                kind: StatementKind::Unsupported(not_modelled("a parameter whose length has a side effect")),
                source: this.user_source(&parameter.loc),
            });
            (parameters, obstacle.into_iter().chain(this.sequence(&code.inner)).collect())
        });
        let flow = std::mem::take(&mut self.flow);
        let jumps_back = flow.jumps.iter().any(|(origin, label)| flow.placed.get(label) < Some(&origin.time));
        for (label, origins) in flow.jumps.iter().map(|&(origin, label)| (label, origin)).into_group_map() {
            self.mark_bypassed(&flow, &origins, label, jumps_back);
        }
        let (unit, end) = (self.unit, self.source(&code.range.end));
        Body {
            unit,
            parameters,
            block,
            statements,
            end,
            jumps_back,
            is_variadic: function.variadic,
            is_replaceable: false,
            is_header_inline: false,
        }
    }

    /// Marks the variables that may be used after a jump to the label has skipped their declarations.
    fn mark_bypassed(&mut self, flow: &Flow, origins: &[Origin], label: LabelId, jumps_back: bool) {
        let (target, arrival) = (self.tree.labels[label], flow.placed.get(&label).copied().unwrap_or(0));
        let earliest = origins.iter().map(|origin| origin.time).min().unwrap_or(0);
        let jumps_within = origins.iter().flat_map(|origin| self.tree.enclosing(origin.block)).counts();
        for block in self.tree.enclosing(target).collect_vec() {
            let is_entered = jumps_within.get(&block) != Some(&origins.len());
            let variables = &self.tree.blocks[block].variables;
            for (&variable, life) in variables.iter().filter_map(|it| Some((it, flow.lives.get(it)?))) {
                let is_skipped = life.declared < arrival && (is_entered || earliest < life.declared);
                if is_skipped && (life.last_used > arrival || block != target || jumps_back) {
                    let variable = &mut self.tree.variables[variable];
                    (variable.is_bypassed, variable.is_initialised) = (true, false);
                }
            }
        }
    }

    pub(super) fn in_block<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> (BlockId, T) {
        let parent = self.flow.block;
        let block = self.tree.blocks.push(Block { parent, variables: Vec::new() });
        self.flow.block = Some(block);
        self.types.scopes.push(Scope::default());
        let made = inside(self);
        self.types.scopes.pop();
        self.flow.block = parent;
        (block, made)
    }

    /// Resolves a static's initialiser, which belongs to no block.
    pub(super) fn outside_function<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let block = self.flow.block.take();
        let made = inside(self);
        self.flow.block = block;
        made
    }

    /// The place of an object with no name that holds this value.
    pub(super) fn unnamed_object(&mut self, node: &Node, ty: CType, value: Term) -> Term {
        let source = self.source(&node.range.begin);
        let variable = self.tree.variables.push(Variable::new(None, ty.clone(), source, Storage::Automatic));
        let Some(block) = self.flow.block else {
            self.tree.variables[variable].storage = Storage::Static(Some(value));
            return Term::new(TermKind::Variable(variable), ty);
        };
        self.tree.blocks[block].variables.push(variable);
        Term::new(TermKind::Literal(variable, value.into()), ty)
    }

    fn automatic(&mut self, node: &'a Node<'a>) -> VariableId {
        let ty = self.ctype(&node.ty);
        self.automatic_of(node, &node.name, ty)
    }

    pub(super) fn automatic_of(&mut self, node: &'a Node<'a>, name: &str, ty: CType) -> VariableId {
        let (source, origin) = (self.source(&node.loc), self.origin());
        let name = (!name.is_empty()).then(|| name.into());
        let variable = self.tree.variables.push(Variable::new(name, ty.clone(), source, Storage::Automatic));
        self.declare(node, Declared::Variable(variable, ty));
        self.tree.blocks[origin.block].variables.push(variable);
        self.flow.lives.insert(variable, Life { block: origin.block, declared: origin.time, last_used: 0, uses: 0 });
        variable
    }

    fn origin(&mut self) -> Origin {
        Origin { time: self.flow.tick(), block: self.flow.block.expect("statements are resolved inside a block") }
    }

    /// The statements directly in a block.
    pub(super) fn sequence(&mut self, nodes: &'a [Node<'a>]) -> Vec<Statement> {
        let mut statements = Vec::new();
        for node in nodes {
            let mut resolved = self.statement(node);
            if let Some(last) = resolved.pop() {
                resolved.push(Statement { kind: self.first_assignment_declares(last.kind), ..last });
            }
            statements.append(&mut resolved);
        }
        statements
    }

    /// Reads `T x; ... x = value;` as `T x = value;` where nothing uses `x` before that.
    fn first_assignment_declares(&mut self, statement: StatementKind) -> StatementKind {
        let StatementKind::Evaluate(term) = statement else { return statement };
        match term.kind {
            TermKind::Assign(target, value) if let Some(variable) = self.first_use(&target) => {
                let now = self.flow.tick();
                self.flow.lives.entry(variable).and_modify(|life| life.declared = now);
                self.tree.variables[variable].is_initialised = true;
                StatementKind::Declare(variable, Some(*value))
            }
            kind => StatementKind::Evaluate(Term { kind, ..term }),
        }
    }

    fn first_use(&self, target: &Term) -> Option<VariableId> {
        let TermKind::Variable(variable) = target.kind else { return None };
        let life = self.flow.lives.get(&variable)?;
        let is_fresh = life.uses == 1 && !self.tree.variables[variable].is_initialised;
        (is_fresh && target.ty.is_scalar() && Some(life.block) == self.flow.block).then_some(variable)
    }

    fn statement(&mut self, node: &'a Node<'a>) -> Vec<Statement> {
        use StatementKind::*;
        let kind = match (node.kind, node.inner.as_slice()) {
            ("" | "NullStmt", _) => return Vec::new(),
            ("DeclStmt", declarations) => return declarations.iter().flat_map(|it| self.local(it)).collect(),
            ("AttributedStmt", [.., inner]) => return self.statement(inner),
            ("LabelStmt", [inner]) => {
                let label = self.named_label(node.decl_id);
                return self.labelled(node, label, inner);
            }
            ("CaseStmt" | "DefaultStmt", [values @ .., inner]) => return self.arm(node, values, inner),
            ("CompoundStmt", inner) => self.block(|this| this.sequence(inner)),
            ("IfStmt", [condition, then, otherwise @ ..]) => {
                return self.ending_literals(condition, |this| {
                    let (condition, then) = (this.term(condition), this.substatement(then));
                    let kind = If(condition, then, otherwise.iter().flat_map(|it| this.substatement(it)).collect());
                    vec![this.at(node, kind)]
                });
            }
            ("WhileStmt", [condition, body]) => self.block(|this| this.repeat(node, Some(condition), body, None, None)),
            ("DoStmt", [body, condition]) => self.block(|this| this.repeat(node, None, body, None, Some(condition))),
            ("ForStmt", [start, _, condition, step, body]) => self.block(|this| {
                let mut statements = this.statement(start);
                let condition = Some(condition).filter(|it| !it.kind.is_empty());
                statements.extend(this.repeat(node, condition, body, Some(step), None));
                statements
            }),
            ("SwitchStmt", [value, body]) => self.block(|this| this.switch(node, value, body)),
            ("BreakStmt", _) if let Some(label) = self.flow.break_to => Goto(label),
            ("ContinueStmt", _) if let Some(label) = self.flow.continue_to => Goto(label),
            ("GotoStmt", _) => {
                let (origin, label) = (self.origin(), self.named_label(node.target_label_decl_id));
                self.flow.jumps.push((origin, label));
                Goto(label)
            }
            ("ReturnStmt", value) => Return(value.first().map(|value| self.term(value))),
            ("GCCAsmStmt", _) if let Some(kinds) = self.assembly(node) => {
                return kinds.into_iter().map(|kind| self.at(node, kind)).collect();
            }
            ("GCCAsmStmt" | "MSAsmStmt", _) => Unsupported(not_modelled("inline assembly")),
            ("IndirectGotoStmt", _) => Unsupported(not_modelled("computed `goto`")),
            _ => Evaluate(self.term(node)),
        };
        vec![self.at(node, kind)]
    }

    /// An arm of an `if`, or the body of a loop.
    fn substatement(&mut self, node: &'a Node<'a>) -> Vec<Statement> {
        match node.kind {
            "CompoundStmt" | "IfStmt" => self.statement(node),
            _ => self.ending_literals(node, |this| this.statement(node)),
        }
    }

    /// An `if` and a substatement are blocks even with no braces. That matters only to compound literals.
    fn ending_literals(&mut self, part: &Node, inside: impl FnOnce(&mut Self) -> Vec<Statement>) -> Vec<Statement> {
        if !part.descendants().any(|it| it.kind == "CompoundLiteralExpr") {
            return inside(self);
        }
        let kind = self.block(inside);
        vec![self.at(part, kind)]
    }

    fn at(&mut self, node: &Node, kind: StatementKind) -> Statement {
        Statement { kind, source: self.user_source(&node.range.begin) }
    }

    fn block(&mut self, inside: impl FnOnce(&mut Self) -> Vec<Statement>) -> StatementKind {
        let (block, statements) = self.in_block(inside);
        StatementKind::Block(block, statements)
    }

    fn local(&mut self, node: &'a Node<'a>) -> Vec<Statement> {
        let (source, is_automatic) =
            (self.user_source(&node.loc), node.kind == "VarDecl" && !matches!(node.storage_class, "static" | "extern"));
        if is_automatic
            && !node.has("CleanupAttr")
            && node.ty.qual_type.contains('[')
            && self.has_variable_length(node)
            && let Some(kinds) = self.variable_array(node)
        {
            return kinds.into_iter().map(|kind| Statement { kind, source: source.clone() }).collect();
        }
        let kind = if is_automatic {
            let variable = self.automatic(node);
            let initialiser = self.initialiser(node);
            let is_unused = self.flow.lives.get(&variable).is_some_and(|life| life.uses == 0);
            self.tree.variables[variable].is_initialised = initialiser.is_some() && is_unused;
            let cleanup = self.cleanup(node, variable);
            match self.tree.variables[variable].ty {
                CType { extent: Some(_), .. } | CType { kind: Kind::Record(_), .. } if let Some(call) = cleanup => {
                    let kinds = [StatementKind::Declare(variable, initialiser), StatementKind::Defer(call.into())];
                    return kinds.map(|kind| Statement { kind, source: source.clone() }).into();
                }
                _ if node.has("CleanupAttr") => StatementKind::Unsupported(not_modelled("the `cleanup` attribute")),
                _ if length::may_act(&node.ty.qual_type) => StatementKind::Unsupported(not_modelled(VARIABLE_LENGTH)),
                CType { kind: Kind::Unmodelled(what), extent: None, .. } => {
                    StatementKind::Unsupported(not_modelled(what))
                }
                _ => StatementKind::Declare(variable, initialiser),
            }
        } else {
            self.declaration(node);
            // The length of such a type is worked out here, and may have side effects.
            if !node.has("VariableArrayType") {
                return Vec::new();
            }
            StatementKind::Unsupported(not_modelled(VARIABLE_LENGTH))
        };
        vec![Statement { kind, source }]
    }

    fn new_label(&mut self) -> LabelId {
        let block = self.origin().block;
        self.tree.labels.push(block)
    }

    fn named_label(&mut self, id: &'a str) -> LabelId {
        let label = self.flow.labels.get(id).copied().unwrap_or_else(|| self.new_label());
        self.flow.labels.insert(id, label);
        label
    }

    fn labelled(&mut self, node: &Node, label: LabelId, inner: &'a Node<'a>) -> Vec<Statement> {
        let here = self.origin();
        self.tree.labels[label] = here.block;
        self.flow.placed.insert(label, here.time);
        let mut statements = vec![self.at(node, StatementKind::Label(label))];
        statements.extend(self.statement(inner));
        statements
    }

    /// A loop that tests `before` or `after` each round.
    fn repeat(
        &mut self,
        node: &Node,
        before: Option<&'a Node<'a>>,
        body: &'a Node<'a>,
        step: Option<&'a Node<'a>>,
        after: Option<&'a Node<'a>>,
    ) -> Vec<Statement> {
        let (end, next) = (self.new_label(), self.new_label());
        self.note_loop(self.tree.labels[end], node, before, body);
        let outer = (self.flow.break_to.replace(end), self.flow.continue_to.replace(next));
        let test = |this: &mut Self, condition: &'a Node<'a>| {
            let leave = vec![this.at(condition, StatementKind::Goto(end))];
            let kind = StatementKind::If(this.term(condition), Vec::new(), leave);
            this.at(condition, kind)
        };
        let mut round: Vec<_> = before.map(|condition| test(self, condition)).into_iter().collect();
        round.extend(self.substatement(body));
        round.push(self.at(node, StatementKind::Label(next)));
        round.extend(step.into_iter().flat_map(|step| self.statement(step)));
        round.extend(after.map(|condition| test(self, condition)));
        (self.flow.break_to, self.flow.continue_to) = outer;
        vec![self.at(node, StatementKind::Loop(round)), self.at(node, StatementKind::Label(end))]
    }

    fn switch(&mut self, node: &Node, value: &'a Node<'a>, body: &'a Node<'a>) -> Vec<Statement> {
        let (value, end, origin) = (self.term(value), self.new_label(), self.origin());
        let outer_end = self.flow.break_to.replace(end);
        let outer = self.flow.switch.replace(Switch { origin, arms: Vec::new(), default: None });
        let body = self.statement(body);
        self.flow.break_to = outer_end;
        let switch = std::mem::replace(&mut self.flow.switch, outer);
        let (arms, default) = switch.map_or((Vec::new(), None), |switch| (switch.arms, switch.default));
        let mut statements = vec![self.at(node, StatementKind::Switch(value, arms, default.unwrap_or(end)))];
        statements.extend(body);
        statements.push(self.at(node, StatementKind::Label(end)));
        statements
    }

    /// `case` with one value or a range, or `default` with none.
    fn arm(&mut self, node: &Node, values: &'a [Node<'a>], inner: &'a Node<'a>) -> Vec<Statement> {
        let label = self.new_label();
        let [low, high] = [0, 1].map(|index| values.get(index).map(|value| self.term(value)));
        if let Some(switch) = &mut self.flow.switch {
            match low {
                Some(low) => switch.arms.push(Arm { low, high, label }),
                None => switch.default = Some(label),
            }
            self.flow.jumps.push((switch.origin, label));
        }
        self.labelled(node, label, inner)
    }
}
