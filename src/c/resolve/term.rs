//! Expressions. A term takes its type from its operands where it can, since the name that clang prints
//! may mean something else in this scope.

use super::{Declared, Resolver};
use crate::{
    c::{
        ctype::CType,
        json::Node,
        profile::Meaning,
        tree::{Statement, StatementKind, Storage, Term, TermKind, Variable, Written, not_modelled},
    },
    spec::{BinaryOp, UnaryOp},
};

impl<'a> Resolver<'a> {
    pub(super) fn term(&mut self, node: &'a Node<'a>) -> Term {
        let mut term = self.understood(node).unwrap_or_else(|| self.typed(node, unsupported(describe(node))));
        if node.kind != "ParenExpr" {
            term.span = self.span(node);
        }
        term
    }

    /// A term of the type that clang printed.
    fn typed(&mut self, node: &Node, kind: TermKind) -> Term {
        Term::new(kind, self.ctype(&node.ty))
    }

    fn understood(&mut self, node: &'a Node<'a>) -> Option<Term> {
        let kind = match (node.kind, node.inner.as_slice()) {
            ("ConstantExpr", _) if let Some(value) = node.number() => TermKind::Integer(value, Written::Plainly),
            ("ParenExpr" | "ConstantExpr" | "PredefinedExpr", [inner]) => return Some(self.term(inner)),
            ("MaterializeTemporaryExpr", [inner]) => return Some(self.object(inner)),
            ("IntegerLiteral" | "CharacterLiteral", _) => {
                let header = node.range.begin.spelling_loc.as_ref().and_then(|it| it.file.as_ref()?.rsplit('/').next());
                let is_errno = header.is_some_and(|header| header.starts_with("errno"));
                TermKind::Integer(node.number()?, if is_errno { Written::ErrorNumber } else { Written::Plainly })
            }
            ("StringLiteral", _) => TermKind::Text(unescape(node.text()?)?),
            ("ImplicitValueInitExpr", _) => TermKind::Zero,
            ("FloatingLiteral", _) => TermKind::Real(node.text()?.parse().unwrap_or(f64::NAN)),
            ("VAArgExpr", _) => TermKind::NextArgument,
            ("AtomicExpr", operands) => self.atomic(node, operands)?,
            ("InitListExpr", [item]) if let Some(field) = &node.field => {
                let &Declared::Member(_, index) = self.declared.get(field.id)? else { return None };
                let earlier = std::iter::repeat_with(|| Term::new(TermKind::Zero, CType::VOID)).take(index);
                TermKind::List(earlier.chain([self.term(item)]).collect())
            }
            ("InitListExpr", items) => {
                TermKind::List(node.array_filler.iter().skip(1).chain(items).map(|item| self.term(item)).collect())
            }
            ("DeclRefExpr", _) => return self.reference(node),
            ("MemberExpr", [whole]) => return self.member(node, whole),
            _ if let Some(term) = self.matrix_use(node) => return Some(term),
            ("ArraySubscriptExpr", [left, right]) => return self.subscript(left, right),
            ("ImplicitCastExpr" | "CStyleCastExpr", [.., operand]) => return self.cast(node, operand),
            ("UnaryOperator", [operand]) => return self.unary(node, operand),
            ("BinaryOperator" | "CompoundAssignOperator", [left, right]) => return self.binary(node, left, right),
            ("ConditionalOperator", [condition, then, otherwise]) => {
                let (condition, then) = (self.term(condition), self.term(then));
                return Some(self.conditional(node, condition, then, otherwise));
            }
            ("BinaryConditionalOperator", [first, _, _, otherwise]) => {
                let first = self.term(first);
                let kept = self.unnamed_object(node, first.ty.clone(), first);
                let again = load(Term::new(TermKind::Variable(kept.variable()?), kept.ty.clone()));
                let then = self.typed(node, TermKind::Cast(again.into()));
                return Some(self.conditional(node, load(kept), then, otherwise));
            }
            ("CallExpr", [callee, arguments @ ..]) => {
                let callee = self.term(callee);
                let ty = callee.ty.result().cloned().filter(|ty| !ty.is_integer() && *ty != CType::UNKNOWN);
                let kind = TermKind::Call(callee.into(), arguments.iter().map(|it| self.term(it)).collect());
                return Some(Term::new(kind, ty.unwrap_or_else(|| self.ctype(&node.ty))));
            }
            ("CompoundLiteralExpr", [initialiser]) => {
                let (ty, value) = (self.ctype(&node.ty), self.term(initialiser));
                return Some(self.unnamed_object(node, ty, value));
            }
            ("StmtExpr", [code]) => return Some(self.statements(node, code)),
            ("UnaryExprOrTypeTraitExpr", operand) => self.measure(node, operand.first())?,
            ("ChooseExpr", [_, first, designator]) if first.kind == "OffsetOfExpr" => {
                let (designator, ty) = (self.term(designator), self.ctype(&first.ty));
                return self.offset(designator, &ty);
            }
            ("ChooseExpr", [condition, first, second]) => {
                return Some(self.term(if condition.number()? != 0 { first } else { second }));
            }
            ("GenericSelectionExpr", associations) => {
                return Some(self.term(associations.iter().find(|it| it.selected)?.inner.last()?));
            }
            _ => return None,
        };
        Some(self.typed(node, kind))
    }

    /// As the call that it was written as. Clang lists the order second, and clang 14 does not name the built-in.
    fn atomic(&mut self, node: &Node, operands: &'a [Node<'a>]) -> Option<TermKind> {
        const WRITTEN: [&[usize]; 5] = [&[0, 1], &[0, 2, 1], &[0, 2, 3, 1], &[0, 2, 4, 1, 3], &[0, 2, 4, 5, 1, 3]];
        let name = if node.name.is_empty() { self.token(&node.range.begin)? } else { node.name.to_string() };
        let callee = self.built_in(&name);
        let positions = WRITTEN.get(operands.len().checked_sub(2)?)?;
        Some(TermKind::Call(callee.into(), positions.iter().map(|&at| self.term(&operands[at])).collect()))
    }

    /// A function that the dump only names.
    pub(super) fn function_named(&mut self, name: &str) -> Term {
        let routine = self.routine(&Node { name: name.into(), ..Node::default() });
        Term::new(TermKind::Routine(routine), self.types.pointer(CType::VOID))
    }

    pub(super) fn built_in(&mut self, name: &str) -> Term {
        let callee = self.function_named(name);
        callee.routine().into_iter().for_each(|routine| self.tree.routines[routine].is_system = true);
        callee
    }

    /// `errno`, if this is the call that its macro makes.
    fn errno(&mut self, call: &Term) -> Option<Term> {
        let routine = &self.tree.routines[call.called()?];
        self.tree.profiles.function(&routine.name).filter(|entry| entry.does == Meaning::Errno)?;
        let ty = call.ty.element()?.clone();
        let variable =
            || Variable::new(Some("errno".into()), ty.clone(), routine.source.clone(), Storage::ThreadLocal(None));
        let errno = *self.tree.errno.get_or_insert_with(|| self.tree.variables.push(variable()));
        Some(Term::new(TermKind::Variable(errno), ty))
    }

    fn reference(&mut self, node: &Node) -> Option<Term> {
        let declaration = node.referenced_decl.as_ref()?;
        if declaration.kind == "FunctionDecl" {
            let (routine, ty) = match self.declared.get(declaration.id) {
                Some(Declared::Routine(routine, ty)) => (*routine, ty.clone()),
                _ => (self.routine(declaration), self.ctype(&declaration.ty)),
            };
            return Some(Term::new(TermKind::Routine(routine), self.types.pointer(ty)));
        }
        match self.declared.get(declaration.id)?.clone() {
            Declared::Variable(variable, ty) => {
                self.flow.note_use(variable);
                let place = Term::new(TermKind::Variable(variable), ty);
                if self.tree.variables[variable].length.is_none() {
                    return Some(place);
                }
                let array = self.tree.records.array(place.ty.element()?.clone(), None);
                Some(Term::new(TermKind::Deref(load(place).into()), array))
            }
            Declared::Enumerator(value) => {
                Some(self.typed(node, TermKind::Integer(value, Written::Enumerator(declaration.name.as_ref().into()))))
            }
            _ => None,
        }
    }

    /// A place that holds the expression's value, even if it is a call's result.
    fn object(&mut self, node: &'a Node<'a>) -> Term {
        match self.term(node) {
            Term { kind: TermKind::Load(place), .. } if node.kind == "MemberExpr" => *place,
            place if place.is_place() || matches!(place.kind, TermKind::Unsupported(_)) => place,
            value => Term { span: value.span, ..self.unnamed_object(node, value.ty.clone(), value) },
        }
    }

    fn member(&mut self, node: &Node, whole: &'a Node<'a>) -> Option<Term> {
        let &Declared::Member(record, index) = self.declared.get(node.referenced_member_decl)? else { return None };
        let whole = match node.is_arrow {
            true => Term::new(TermKind::Deref(self.term(whole).into()), CType::record(record)),
            false => self.object(whole),
        };
        let ty = self.tree.records.0[record].members.get(index)?.ty.clone();
        let member = Term { span: self.span(node), ..Term::new(TermKind::Member(whole.into(), record, index), ty) };
        Some(if node.value_category == "lvalue" { member } else { load(member) })
    }

    fn subscript(&mut self, left: &'a Node<'a>, right: &'a Node<'a>) -> Option<Term> {
        let (left, right) = (self.term(left), self.term(right));
        let (base, index) = if right.ty.is_pointer() { (right, left) } else { (left, right) };
        let (pointer, element) = (base.ty.clone(), base.ty.element()?.clone());
        let kind = match base.kind {
            TermKind::Decay(array) if !array.ty.is_open_array() => TermKind::Index(array, index.into()),
            _ => TermKind::Deref(Term::new(TermKind::Binary(BinaryOp::Add, base.into(), index.into()), pointer).into()),
        };
        Some(Term::new(kind, element))
    }

    fn cast(&mut self, node: &Node, operand: &'a Node<'a>) -> Option<Term> {
        if node.cast_kind == "ArrayToPointerDecay" {
            let array = self.object(operand);
            let ty = array.ty.element().map(|element| self.types.pointer(element.clone()));
            return Some(Term::new(TermKind::Decay(array.into()), ty.unwrap_or_else(|| self.ctype(&node.ty))));
        }
        let operand = self.term(operand);
        Some(match node.cast_kind {
            "LValueToRValue" if operand.is_place() => load(operand),
            "LValueToRValue" | "FunctionToPointerDecay" | "BuiltinFnToFnPtr" => operand,
            "NoOp" if !operand.ty.is_scalar() => operand,
            "ToVoid" if operand.is_place() => {
                let address = self.types.pointer(operand.ty.clone());
                Term::new(TermKind::Cast(Term::new(TermKind::AddressOf(operand.into()), address).into()), CType::VOID)
            }
            _ => self.typed(node, TermKind::Cast(operand.into())),
        })
    }

    fn unary(&mut self, node: &Node, operand: &'a Node<'a>) -> Option<Term> {
        let operand = self.term(operand);
        let ty = operand.ty.clone();
        let is_function = ty.result().is_some();
        Some(match node.opcode {
            "+" | "__extension__" => operand,
            // A function and its address are one term.
            "*" if is_function => operand,
            "&" if is_function && !operand.is_place() => operand,
            "*" if let Some(errno) = self.errno(&operand) => errno,
            // A pointer to `typeof(expression)` does not say what that is, but the result does.
            "*" if ty.element()?.kind == CType::UNKNOWN.kind => self.typed(node, TermKind::Deref(operand.into())),
            "*" => Term::new(TermKind::Deref(operand.into()), ty.element()?.clone()),
            "&" => Term::new(TermKind::AddressOf(operand.into()), self.types.pointer(ty)),
            "-" => Term::new(TermKind::Unary(UnaryOp::Neg, operand.into()), ty),
            "~" => Term::new(TermKind::Unary(UnaryOp::BitNot, operand.into()), ty),
            "!" => self.typed(node, TermKind::Unary(UnaryOp::Not, operand.into())),
            "++" | "--" => {
                let int = self.types.integer("int", true);
                let is_promoted = ty.is_integer() && ty.extent?.size < int.extent?.size;
                let kind = TermKind::Modify {
                    op: if node.opcode == "++" { BinaryOp::Add } else { BinaryOp::Sub },
                    target: operand.into(),
                    operand: Term::new(TermKind::Integer(1, Written::Plainly), int.clone()).into(),
                    computed: if is_promoted { int } else { ty.clone() },
                    gives_old: node.is_postfix,
                };
                Term::new(kind, ty)
            }
            _ => return None,
        })
    }

    fn binary(&mut self, node: &Node, left: &'a Node<'a>, right: &'a Node<'a>) -> Option<Term> {
        let (left, right) = (Box::new(self.term(left)), Box::new(self.term(right)));
        let (left_ty, right_ty) = (left.ty.clone(), right.ty.clone());
        if let Some(computed) = &node.compute_result_type {
            let op = operator(node.opcode.strip_suffix('=')?)?;
            let computed = if left_ty.is_pointer() { left_ty.clone() } else { self.ctype(computed) };
            let kind = TermKind::Modify { op, target: left, operand: right, computed, gives_old: false };
            return Some(Term::new(kind, left_ty));
        }
        Some(match (node.opcode, left_ty.is_pointer(), right_ty.is_pointer()) {
            ("=", ..) => Term::new(TermKind::Assign(left, right), left_ty),
            (",", ..) => Term::new(TermKind::Comma(left, right), right_ty),
            ("+" | "-", true, false) => Term::new(TermKind::Binary(operator(node.opcode)?, left, right), left_ty),
            ("+", false, true) => Term::new(TermKind::Binary(BinaryOp::Add, left, right), right_ty),
            (symbol, ..) => self.typed(node, TermKind::Binary(operator(symbol)?, left, right)),
        })
    }

    fn conditional(&mut self, node: &Node, condition: Term, then: Term, otherwise: &'a Node<'a>) -> Term {
        let otherwise = self.term(otherwise);
        let ty = if then.ty.kind == otherwise.ty.kind { then.ty.clone() } else { self.ctype(&node.ty) };
        Term::new(TermKind::Conditional(condition.into(), then.into(), otherwise.into()), ty)
    }

    fn statements(&mut self, node: &Node, code: &'a Node<'a>) -> Term {
        let (block, mut statements) = self.in_block(|this| this.sequence(&code.inner));
        let has_value = node.ty.qual_type != "void";
        let value = match statements.pop_if(|_| has_value) {
            Some(Statement { kind: StatementKind::Evaluate(value), .. }) => Some(value),
            Some(last @ Statement { kind: StatementKind::Declare(variable, _), .. }) => {
                statements.push(last);
                Some(load(Term::new(TermKind::Variable(variable), self.tree.variables[variable].ty.clone())))
            }
            other => {
                statements.extend(other);
                None
            }
        };
        let ty = value.as_ref().map_or(CType::VOID, |value| value.ty.clone());
        Term::new(TermKind::Statements(block, statements, value.map(Box::new)), ty)
    }

    /// `sizeof` or `_Alignof`.
    fn measure(&mut self, node: &Node, operand: Option<&'a Node<'a>>) -> Option<TermKind> {
        match (&*node.name, &node.arg_type) {
            ("sizeof", Some(ty)) => Some(TermKind::SizeOf(self.ctype(ty))),
            ("sizeof", None) => {
                let (operand, size) = (self.term(operand?), self.ctype(&node.ty));
                Some(self.variable_size(&operand, &size).unwrap_or(TermKind::SizeOf(operand.ty)))
            }
            ("alignof" | "_Alignof" | "__alignof", Some(ty)) => {
                let ty = self.ctype(ty);
                Some(TermKind::Integer(self.tree.records.extent(&ty)?.align.into(), Written::Plainly))
            }
            _ => None,
        }
    }

    /// How far the place lies from the start of its object, as a term of type `ty`.
    fn offset(&self, place: Term, ty: &CType) -> Option<Term> {
        let number = |value: u64| Term::new(TermKind::Integer(value.into(), Written::Plainly), ty.clone());
        let combine = |op, a: Term, b: Term| Term::new(TermKind::Binary(op, a.into(), b.into()), ty.clone());
        match place.kind {
            TermKind::Deref(_) => Some(number(0)),
            TermKind::Member(whole, record, index) => {
                let record = &self.tree.records.0[record];
                let own = record.extent.map(|_| number(record.members[index].offset))?;
                Some(combine(BinaryOp::Add, self.offset(*whole, ty)?, own))
            }
            TermKind::Index(array, index) => {
                let stride = number(self.tree.records.extent(&place.ty)?.size);
                let own = combine(BinaryOp::Mul, Term::new(TermKind::Cast(index), ty.clone()), stride);
                Some(combine(BinaryOp::Add, self.offset(*array, ty)?, own))
            }
            _ => None,
        }
    }
}

pub fn load(place: Term) -> Term {
    let (ty, span) = (place.ty.clone(), place.span);
    Term { span, ..Term::new(TermKind::Load(place.into()), ty) }
}

fn operator(symbol: &str) -> Option<BinaryOp> {
    use BinaryOp::*;
    [Add, Sub, Mul, Div, Rem, Shl, Shr, BitAnd, BitOr, BitXor, Eq, Ne, Lt, Le, Gt, Ge, And, Or]
        .into_iter()
        .find(|op| op.symbol() == symbol)
}

pub(super) fn unsupported(what: String) -> TermKind {
    TermKind::Unsupported(not_modelled(what))
}

fn describe(node: &Node) -> String {
    match node.kind {
        "ImaginaryLiteral" => "complex numbers".into(),
        "AtomicExpr" => "an atomic built-in whose name is pasted together".into(),
        "StringLiteral" => "wide strings".into(),
        "ArraySubscriptExpr" | "ShuffleVectorExpr" | "ExtVectorElementExpr" => "vectors".into(),
        "MemberExpr" => "a struct that is defined inside an expression".into(),
        "AddrLabelExpr" => "the address of a label".into(),
        "UnaryExprOrTypeTraitExpr" | "ChooseExpr" | "OffsetOfExpr" => "the layout of this type".into(),
        kind => format!("this construct (clang's `{kind}`)"),
    }
}

/// The bytes of a narrow string literal, which clang prints in ASCII with three-digit octal escapes.
fn unescape(literal: &str) -> Option<Vec<u8>> {
    let mut rest = literal.strip_prefix("u8").unwrap_or(literal).strip_prefix('"')?.strip_suffix('"')?.bytes();
    let mut bytes = Vec::new();
    while let Some(byte) = rest.next() {
        bytes.push(match if byte == b'\\' { Some(rest.next()?) } else { None } {
            None => byte,
            Some(first @ b'0'..=b'3') => {
                u8::from_str_radix(str::from_utf8(&[first, rest.next()?, rest.next()?]).ok()?, 8).ok()?
            }
            Some(same @ (b'\\' | b'"')) => same,
            Some(letter) => 7 + b"abtnvfr".iter().position(|&known| known == letter)? as u8,
        });
    }
    Some(bytes)
}
