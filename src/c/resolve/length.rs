//! Variable-length arrays. The dump has a length only as text in the type, so this reads the simple ones.
//!
//! Such an array becomes two variables: its length, and a pointer to its elements.

use super::{Declared, Resolver, spelling, term::load};
use crate::{
    c::{
        ctype::CType,
        json::Node,
        tree::{StatementKind, Term, TermKind, Written},
    },
    spec::BinaryOp,
};

/// Loosest first.
const OPERATORS: [&[BinaryOp]; 2] = [&[BinaryOp::Add, BinaryOp::Sub], &[BinaryOp::Mul, BinaryOp::Div, BinaryOp::Rem]];
/// Longer text is not read, which bounds the nesting.
const LONGEST: usize = 200;

impl<'a> Resolver<'a> {
    pub(super) fn variable_array(&mut self, node: &'a Node<'a>) -> Option<[StatementKind; 2]> {
        let (before, mut after) = node.ty.qual_type.split_at(node.ty.qual_type.find('[')?);
        let mut text = spelling::bracketed(&mut after, '[', ']').filter(|text| text.len() <= LONGEST)?;
        let element =
            self.parse(&format!("{before}{after}"), None).filter(|it| self.tree.records.extent(it).is_some())?;
        let value = self.length(&mut text, 0).filter(|_| text.trim().is_empty())?;
        let name = format!("{}_length", node.name);
        let (length, pointer) = (self.automatic_of(node, &name, self.wide()), self.types.pointer(element));
        let pointer = self.automatic_of(node, &node.name, pointer);
        self.tree.variables[pointer].length = Some(length);
        Some([StatementKind::Declare(length, Some(value)), StatementKind::Declare(pointer, None)])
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
            left = Term::new(TermKind::Binary(op, left.into(), right.into()), self.wide());
        }
        Some(left)
    }

    fn factor(&mut self, text: &mut &str) -> Option<Term> {
        if let Some(mut inside) = spelling::bracketed(text, '(', ')') {
            return self.length(&mut inside, 0).filter(|_| inside.is_empty());
        }
        let word = spelling::word(text)?;
        let kind = match word.trim_end_matches(['U', 'L']).parse() {
            Ok(number) => TermKind::Integer(number, Written::Plainly),
            Err(_) => match self.types.scopes.iter().rev().find_map(|scope| scope.values.get(word))?.clone() {
                Declared::Enumerator(number) => TermKind::Integer(number, Written::Plainly),
                Declared::Variable(variable, ty) if ty.is_integer() => {
                    self.flow.note_use(variable);
                    TermKind::Cast(load(Term::new(TermKind::Variable(variable), ty)).into())
                }
                _ => return None,
            },
        };
        Some(Term::new(kind, self.wide()))
    }

    /// The `sizeof` of such an array.
    pub(super) fn variable_size(&self, array: &Term, ty: &CType) -> Option<TermKind> {
        let TermKind::Deref(pointer) = &array.kind else { return None };
        let length =
            self.tree.variables[pointer.operands().first()?.variable()?].length.filter(|_| array.ty.is_array())?;
        let length =
            Term::new(TermKind::Cast(load(Term::new(TermKind::Variable(length), self.wide())).into()), ty.clone());
        let stride = Term::new(TermKind::SizeOf(array.ty.element()?.clone()), ty.clone());
        Some(TermKind::Binary(BinaryOp::Mul, length.into(), stride.into()))
    }
}
