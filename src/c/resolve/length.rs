//! Variable-length arrays. The dump has a length only as text in the type, so this reads the simple ones.
//!
//! Such an array becomes two variables: its length, and a pointer to its elements. One of several dimensions
//! also has a variable for the length of each.

use itertools::Itertools;

use super::{
    Declared, Resolver, spelling,
    term::{load, unsupported},
};
use crate::{
    c::{
        ctype::{CType, Kind},
        json::Node,
        tree::{StatementKind, Term, TermKind, VariableId, Written},
    },
    spec::BinaryOp,
};

/// Loosest first.
const OPERATORS: [&[BinaryOp]; 2] = [&[BinaryOp::Add, BinaryOp::Sub], &[BinaryOp::Mul, BinaryOp::Div, BinaryOp::Rem]];
/// Longer text is not read, which bounds the nesting.
const LONGEST: usize = 200;

/// Whether a length in this type may store or call.
pub(super) fn may_act(ty: &str) -> bool {
    let mut lengths = ty.split('[').skip(1).filter_map(|rest| rest.split(']').next());
    lengths.any(|length| ["++", "--", "=", "("].iter().any(|sign| length.contains(sign)))
}

impl<'a> Resolver<'a> {
    /// Whether the parameter is an array whose length stores, or calls a function. Only its text still has that length.
    pub(super) fn has_acting_length(&mut self, parameter: &Node) -> bool {
        let (start, end) = (parameter.range.begin.site(), parameter.range.end.site());
        let size = end.offset.saturating_sub(start.offset) as usize;
        let text = self.text_from(start).and_then(|it| it.get(..size)).filter(|_| start.file == end.file);
        let text = String::from_utf8_lossy(text.unwrap_or_default()).into_owned();
        let Some((_, length)) = text.split_once('[') else { return false };
        let is_gap = |letter: char| !letter.is_alphanumeric() && letter != '_';
        let mut called = length.split('(').dropping_back(1).filter_map(|it| it.trim_end().rsplit(is_gap).next());
        let stores = ["==", "!=", " <=", " >="].iter().fold(length.to_string(), |text, test| text.replace(test, ""));
        ["++", "--", "="].iter().any(|sign| stores.contains(sign))
            || called.any(|name| self.tree.routines.values().any(|it| *it.name == *name))
    }

    pub(super) fn has_variable_length(&mut self, node: &Node) -> bool {
        let ty = self.ctype(&node.ty);
        let innermost = std::iter::successors(Some(&ty), |ty| ty.element().filter(|_| ty.is_array())).last();
        innermost.is_some_and(|ty| ty.kind == Kind::Unmodelled(spelling::VARIABLE_LENGTH))
    }

    pub(super) fn variable_array(&mut self, node: &'a Node<'a>) -> Option<Vec<StatementKind>> {
        let (before, mut after) = node.ty.qual_type.split_at(node.ty.qual_type.find('[')?);
        let mut values = Vec::new();
        let element = loop {
            let mut text = spelling::bracketed(&mut after, '[', ']').filter(|text| text.len() <= LONGEST)?;
            let length = self.length(&mut text, 0).filter(|_| text.trim().is_empty())?;
            values.push(Term::new(TermKind::Cast(length.into()), self.wide()));
            let element = self.parse(&format!("{before}{after}"), None)?;
            if self.tree.records.extent(&element).is_some() {
                break element;
            }
        };
        let (mut statements, name) = (Vec::new(), format!("{}_length", node.name));
        let mut declare = |this: &mut Self, value| {
            let length = this.automatic_of(node, &name, this.wide());
            statements.push(StatementKind::Declare(length, Some(value)));
            length
        };
        let lengths: Vec<_> = values.into_iter().map(|value| declare(self, value)).collect();
        let total = if let [only] = lengths[..] { only } else { self.product(&lengths).map(|it| declare(self, it))? };
        let pointer = self.automatic_of(node, &node.name, self.types.pointer(element));
        self.tree.variables[pointer].length = Some(total);
        self.matrices.extend((lengths.len() > 1).then_some((pointer, lengths)));
        statements.push(StatementKind::Declare(pointer, None));
        Some(statements)
    }

    /// Negative if any of them is.
    fn product(&self, lengths: &[VariableId]) -> Option<Term> {
        let values = || lengths.iter().map(|&it| self.value_of(it));
        let product = values().reduce(|a, b| self.wide_term(BinaryOp::Mul, a, b))?;
        let signs = values().map(|it| self.wide_term(BinaryOp::Ge, it, self.number(0)));
        Some(self.unless_outside(signs.collect(), product))
    }

    /// `value` if all the conditions hold, and otherwise -1, which is no length and no index.
    fn unless_outside(&self, conditions: Vec<Term>, value: Term) -> Term {
        let guard = |value: Term, it: Term| TermKind::Conditional(it.into(), value.into(), self.number(-1).into());
        conditions.into_iter().rfold(value, |value, condition| Term::new(guard(value, condition), self.wide()))
    }

    /// A subscript of an array of several dimensions, or its address. It is one long row, which is all that a cast
    /// shows of it too.
    pub(super) fn matrix_use(&mut self, node: &'a Node<'a>) -> Option<Term> {
        let is_address = node.kind == "UnaryOperator" && node.opcode == "&";
        let is_cast = node.cast_kind == "BitCast";
        let mut base = if is_address || is_cast { node.inner.last()? } else { node };
        let mut indexes = Vec::new();
        while base.kind != "DeclRefExpr" {
            base = match (base.kind, base.cast_kind, base.inner.as_slice()) {
                _ if self.matrices.is_empty() => return None,
                ("ArraySubscriptExpr", _, [array, index]) => {
                    indexes.insert(0, index);
                    array
                }
                ("ParenExpr", _, [inner]) | (_, "ArrayToPointerDecay", [inner]) => inner,
                _ => return None,
            };
        }
        let &Declared::Variable(variable, _) = self.declared.get(base.referenced_decl.as_ref()?.id)? else {
            return None;
        };
        let lengths = self.matrices.get(&variable)?.clone();
        let is_element = indexes.len() == lengths.len() && (is_address || node.kind == "ArraySubscriptExpr");
        let is_row = indexes.len() + 1 == lengths.len() && node.cast_kind == "ArrayToPointerDecay";
        let is_whole = indexes.is_empty() && (is_cast || node.kind == "DeclRefExpr" || node.kind == "ParenExpr");
        if (is_whole && !is_cast) || indexes.len() >= lengths.len() && !is_element {
            return None;
        }
        if !(is_element || is_row || is_whole) {
            return Some(Term::new(
                unsupported(format!("this use of {}", spelling::VARIABLE_LENGTH)),
                self.ctype(&node.ty),
            ));
        }
        self.flow.note_use(variable);
        let (mut offset, mut conditions) = (self.number(0), Vec::new());
        for (position, &length) in lengths.iter().enumerate() {
            offset = self.wide_term(BinaryOp::Mul, offset, self.value_of(length));
            let Some(index) = indexes.get(position) else { continue };
            let index = Term::new(TermKind::Cast(self.term(index).into()), self.wide());
            let kept = self.unnamed_object(node, self.wide(), index);
            let again = || kept.variable().map(|it| self.value_of(it));
            // An address may be that of a row's end.
            let is_last = is_address && position + 1 == lengths.len();
            let fits =
                self.wide_term(if is_last { BinaryOp::Le } else { BinaryOp::Lt }, again()?, self.value_of(length));
            offset = self.wide_term(BinaryOp::Add, offset, again()?);
            conditions.extend([self.wide_term(BinaryOp::Ge, load(kept), self.number(0)), fits]);
        }
        let ty = self.tree.variables[variable].ty.clone();
        let (start, offset) =
            (load(Term::new(TermKind::Variable(variable), ty.clone())), self.unless_outside(conditions, offset));
        let address = Term::new(TermKind::Binary(BinaryOp::Add, start.into(), offset.into()), ty.clone());
        Some(match node.kind {
            "ArraySubscriptExpr" => Term::new(TermKind::Deref(address.into()), ty.element()?.clone()),
            _ if is_cast => Term::new(TermKind::Cast(address.into()), self.ctype(&node.ty)),
            _ => address,
        })
    }

    fn number(&self, number: i128) -> Term {
        Term::new(TermKind::Integer(number, Written::Plainly), self.wide())
    }

    fn value_of(&self, variable: VariableId) -> Term {
        load(Term::new(TermKind::Variable(variable), self.wide()))
    }

    fn wide_term(&self, op: BinaryOp, left: Term, right: Term) -> Term {
        Term::new(TermKind::Binary(op, left.into(), right.into()), self.wide())
    }

    fn wide(&self) -> CType {
        self.types.integer("long_long", true)
    }

    fn length(&mut self, text: &mut &str, level: usize) -> Option<Term> {
        let Some(operators) = OPERATORS.get(level) else { return self.factor(text) };
        let mut left = self.length(text, level + 1)?;
        while let Some((op, rest)) =
            operators.iter().find_map(|op| Some((*op, text.strip_prefix(&format!(" {} ", op.symbol()))?)))
        {
            *text = rest;
            let right = self.length(text, level + 1)?;
            let ty = self.common_type([&left.ty, &right.ty])?;
            let [a, b] = [left, right].map(|it| Term::new(TermKind::Cast(it.into()), ty.clone()).into());
            left = Term::new(TermKind::Binary(op, a, b), ty);
        }
        Some(left)
    }

    /// By the usual arithmetic conversions: the widest, and of those an unsigned one.
    fn common_type(&self, operands: [&CType; 2]) -> Option<CType> {
        let int = self.types.integer("int", true);
        let rank = |ty: &CType| if let Kind::Int(it) = ty.kind { Some((it.bits, !it.signed)) } else { None };
        let widest = operands.into_iter().chain([&int]).max_by_key(|ty| rank(ty))?;
        Some(CType::new(widest.kind.clone(), widest.extent))
    }

    fn factor(&mut self, text: &mut &str) -> Option<Term> {
        if let Some(mut inside) = spelling::bracketed(text, '(', ')') {
            return self.length(&mut inside, 0).filter(|_| inside.is_empty());
        }
        let word = spelling::word(text)?;
        let number = |number, ty| Some(Term::new(TermKind::Integer(number, Written::Plainly), ty));
        // Clang prints the suffix of each literal's type.
        if let Ok(value) = word.trim_end_matches(['U', 'L']).parse() {
            let name = ["int", "long", "long_long"].get(word.matches('L').count())?;
            return number(value, self.types.integer(name, !word.contains('U')));
        }
        match self.types.scopes.iter().rev().find_map(|scope| scope.values.get(word))?.clone() {
            Declared::Enumerator(value) => number(value, self.types.integer("int", true)),
            Declared::Variable(variable, ty) if ty.is_integer() => {
                self.flow.note_use(variable);
                Some(load(Term::new(TermKind::Variable(variable), ty)))
            }
            _ => None,
        }
    }

    /// The `sizeof` of such an array.
    pub(super) fn variable_size(&self, array: &Term, ty: &CType) -> Option<TermKind> {
        let TermKind::Deref(pointer) = &array.kind else { return None };
        let length =
            self.tree.variables[pointer.operands().first()?.variable()?].length.filter(|_| array.ty.is_array())?;
        let length = Term::new(TermKind::Cast(self.value_of(length).into()), ty.clone());
        let stride = Term::new(TermKind::SizeOf(array.ty.element()?.clone()), ty.clone());
        Some(TermKind::Binary(BinaryOp::Mul, length.into(), stride.into()))
    }
}
