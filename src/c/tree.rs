//! The C program, linked and typed, with loops and `switch` reduced to labels and jumps.
//!
//! Nothing here refers to clang's output. C that is not modelled is an `Unsupported` node.

use std::{collections::HashMap, sync::Arc};

use cranelift_entity::{PrimaryMap, entity_impl};
use indexmap::IndexMap;
use itertools::Itertools;

use super::{
    ctype::{CType, RecordId, Records},
    loops,
    profile::{Entry, Meaning, Profiles},
};
use crate::spec::{BinaryOp, Layout, Name, Source, UnaryOp};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VariableId(u32);
entity_impl!(VariableId, "variable");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RoutineId(u32);
entity_impl!(RoutineId, "routine");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(u32);
entity_impl!(BlockId, "block");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LabelId(u32);
entity_impl!(LabelId, "label");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(u32);
entity_impl!(FileId, "file");

#[derive(Debug, Default)]
pub struct Tree {
    /// The target's sizes. It has no structs.
    pub layout: Layout,
    pub is_big_endian: bool,
    /// Signed arithmetic wraps.
    pub wraps: bool,
    pub profiles: Profiles,
    /// A thread-local variable, if the program names it.
    pub errno: Option<VariableId>,
    pub records: Records,
    pub files: PrimaryMap<FileId, File>,
    pub variables: PrimaryMap<VariableId, Variable>,
    pub routines: PrimaryMap<RoutineId, Routine>,
    pub blocks: PrimaryMap<BlockId, Block>,
    /// The block that each label stands in.
    pub labels: PrimaryMap<LabelId, BlockId>,
    /// By the block that holds just that loop.
    pub(super) loops: HashMap<BlockId, loops::Declared>,
    /// Of several with one name, the first at file scope, or else the first.
    pub enumerators: IndexMap<Name, i128>,
    /// Those at file scope.
    pub typedefs: IndexMap<Name, CType>,
}

#[derive(Debug)]
pub struct File {
    pub name: Name,
    /// `None` for a system header.
    pub text: Option<Vec<u8>>,
}

#[derive(Debug)]
pub struct Variable {
    /// `None` for a compound literal or another object with no name. `function::name` for a static local.
    pub name: Option<Name>,
    pub ty: CType,
    pub source: Source,
    pub storage: Storage,
    /// Every use comes after its initialiser has run. A parameter counts as initialised.
    pub is_initialised: bool,
    /// A jump can enter its scope without passing its declaration.
    pub is_bypassed: bool,
    /// If it points to a variable-length array of its own, the variable that holds the length.
    pub length: Option<VariableId>,
}

#[derive(Debug)]
pub enum Storage {
    Automatic,
    /// With its initialiser.
    Static(Option<Term>),
    /// Declared, but defined in none of the user's files.
    Outside,
    ThreadLocal(Option<Term>),
}

/// A C function.
#[derive(Debug)]
pub struct Routine {
    pub name: Name,
    pub source: Source,
    pub result: CType,
    pub body: Option<Body>,
    /// What it does, if it has no body.
    pub entry: Option<Arc<Entry>>,
    /// Its body is an atomic section.
    pub is_atomic: bool,
    /// A system header declares it, or the compiler itself; or it is another function's second name.
    pub is_system: bool,
    pub in_user_file: bool,
    pub is_static: bool,
    pub is_weak: bool,
    pub never_returns: bool,
    /// The compiler may leave out a call whose result is not used.
    pub is_pure: bool,
    pub is_constructor: bool,
    pub is_destructor: bool,
    /// It is an interrupt handler, or looks like one.
    pub is_handler: bool,
    /// It stands for a function that a client passes.
    pub is_callback: bool,
    /// Set if its calls are marked, to whether their results are too.
    pub marks_result: Option<bool>,
    /// The user's headers that declare it.
    pub headers: Vec<Name>,
}

#[derive(Debug)]
pub struct Body {
    /// Its position among the files given.
    pub unit: usize,
    pub parameters: Vec<VariableId>,
    /// Holds the parameters and the outermost variables.
    pub block: BlockId,
    pub statements: Vec<Statement>,
    /// The closing brace.
    pub end: Source,
    pub jumps_back: bool,
    pub is_variadic: bool,
    /// Another file may define it too: it is `inline` or weak.
    pub is_replaceable: bool,
    /// It is `inline` in a header, so it belongs to no file's interface.
    pub is_header_inline: bool,
}

#[derive(Debug)]
pub struct Block {
    pub parent: Option<BlockId>,
    pub variables: Vec<VariableId>,
}

#[derive(Debug)]
pub struct Statement {
    pub kind: StatementKind,
    /// `None` in a system header.
    pub source: Option<Source>,
}

#[derive(Debug)]
pub enum StatementKind {
    Block(BlockId, Vec<Statement>),
    Declare(VariableId, Option<Term>),
    Evaluate(Term),
    /// Evaluates it once control leaves the rest of the block.
    Defer(Arc<Term>),
    If(Term, Vec<Statement>, Vec<Statement>),
    /// Repeats until a jump leaves it.
    Loop(Vec<Statement>),
    Label(LabelId),
    Goto(LabelId),
    /// Jumps to the arm that matches, or else to the label.
    Switch(Term, Vec<Arm>, LabelId),
    Return(Option<Term>),
    Unsupported(String),
}

#[derive(Debug)]
pub struct Arm {
    pub low: Term,
    /// Of a range.
    pub high: Option<Term>,
    pub label: LabelId,
}

/// A C expression.
#[derive(Debug)]
pub struct Term {
    pub kind: TermKind,
    pub ty: CType,
    pub span: Option<Span>,
    /// It assigns, calls, or reads an atomic.
    pub has_effects: bool,
}

/// Those from `Variable` to `Deref` are places, whose content only `Load` reads.
#[derive(Debug)]
pub enum TermKind {
    Variable(VariableId),
    /// An object with no name, and what it is initialised with each time.
    Literal(VariableId, Box<Term>),
    /// A string's bytes, without the final NUL. It is also the initialiser of an array.
    Text(Vec<u8>),
    Member(Box<Term>, RecordId, usize),
    /// Of an array, not of a pointer.
    Index(Box<Term>, Box<Term>),
    Deref(Box<Term>),
    Integer(i128, Written),
    SizeOf(CType),
    /// A function's address.
    Routine(RoutineId),
    Load(Box<Term>),
    AddressOf(Box<Term>),
    /// The address of an array's first element.
    Decay(Box<Term>),
    Cast(Box<Term>),
    Unary(UnaryOp, Box<Term>),
    Binary(BinaryOp, Box<Term>, Box<Term>),
    Assign(Box<Term>, Box<Term>),
    /// `target op= operand`, `++` or `--`, computed in the given type.
    Modify {
        op: BinaryOp,
        target: Box<Term>,
        operand: Box<Term>,
        computed: CType,
        gives_old: bool,
    },
    Conditional(Box<Term>, Box<Term>, Box<Term>),
    Comma(Box<Term>, Box<Term>),
    Call(Box<Term>, Vec<Term>),
    /// `({ statements; value; })`
    Statements(BlockId, Vec<Statement>, Option<Box<Term>>),
    /// An initialiser for each member but padding bits, or for the first elements. That of a union
    /// ends with the member that it is for.
    List(Vec<Term>),
    /// What an initialiser leaves out.
    Zero,
    Real(f64),
    /// `va_arg`
    NextArgument,
    Unsupported(String),
}

/// How a number was spelled.
#[derive(Debug)]
pub enum Written {
    Plainly,
    Enumerator(Name),
    ErrorNumber,
}

/// Bytes of a user's file.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
    /// It ends with a macro's name, which arguments may follow.
    pub ends_in_macro: bool,
}

#[derive(Clone, Copy)]
pub enum Part<'t> {
    Statement(&'t Statement),
    Term(&'t Term),
}

/// The reason given for C that is not modelled.
pub fn not_modelled(what: impl std::fmt::Display) -> String {
    format!("bimap does not model {what}")
}

impl Tree {
    /// Calls `visit` on every initialiser and body, and everything in them.
    pub fn walk<'t>(&'t self, visit: &mut impl FnMut(Part<'t>)) {
        for variable in self.variables.values() {
            if let Storage::Static(Some(initialiser)) | Storage::ThreadLocal(Some(initialiser)) = &variable.storage {
                initialiser.walk(visit);
            }
        }
        self.routines.values().filter_map(|it| it.body.as_ref()).for_each(|body| walk(&body.statements, visit));
    }

    /// The block and those around it, innermost first.
    pub fn enclosing(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(Some(block), |&block| self.blocks[block].parent)
    }

    /// Its name, if the place is a bit-field.
    pub fn bit_field(&self, place: &Term) -> Option<&Name> {
        let TermKind::Member(_, record, index) = place.kind else { return None };
        let member = &self.records.0[record].members[index];
        member.width.and(member.name.as_ref())
    }

    /// The term in the source's own words, on one short line, in backquotes.
    pub fn quote(&self, term: &Term) -> String {
        const LONGEST: usize = 60;
        let Some(bytes) = term.span.and_then(|span| span.bytes(self.files[span.file].text.as_ref()?)) else {
            return "an expression".into();
        };
        let text = String::from_utf8_lossy(&bytes[..bytes.len().min(8 * LONGEST)]).split_whitespace().join(" ");
        match text.char_indices().nth(LONGEST) {
            Some((cut, _)) => format!("`{}...`", &text[..cut]),
            None => format!("`{text}`"),
        }
    }
}

impl Routine {
    pub fn meaning(&self) -> Option<Meaning> {
        self.entry.as_ref().map(|entry| entry.does)
    }

    pub fn new(name: Name, source: Source, result: CType) -> Self {
        Self {
            name,
            source,
            result,
            body: None,
            is_system: false,
            in_user_file: false,
            is_static: false,
            is_weak: false,
            never_returns: false,
            is_pure: false,
            is_constructor: false,
            is_destructor: false,
            is_handler: false,
            is_callback: false,
            marks_result: None,
            headers: Vec::new(),
            entry: None,
            is_atomic: false,
        }
    }
}

impl Body {
    pub fn mentions(&self, variable: VariableId) -> bool {
        let mut found = false;
        walk(&self.statements, &mut |part| {
            found |= matches!(part, Part::Term(term) if term.variable() == Some(variable))
        });
        found
    }
}

impl Span {
    fn bytes(self, text: &[u8]) -> Option<&[u8]> {
        let (start, mut end) = (self.start as usize, self.end as usize);
        let rest = text.get(end..)?;
        if self.ends_in_macro && rest.starts_with(b"(") {
            let mut depth = 0;
            let closing = rest.iter().take(1000).position(|&byte| {
                depth += i32::from(byte == b'(') - i32::from(byte == b')');
                depth == 0
            });
            end += closing.map_or(0, |closing| closing + 1);
        }
        text.get(start..end)
    }
}

impl Term {
    pub fn new(kind: TermKind, ty: CType) -> Self {
        use TermKind::*;
        let mut term = Self { kind, ty, span: None, has_effects: false };
        term.has_effects = matches!(term.kind, Assign(..) | Modify { .. } | Call(..) | Statements(..) | NextArgument)
            || matches!(&term.kind, Load(place) if place.ty.is_atomic)
            || term.operands().iter().any(|operand| operand.has_effects);
        term
    }

    pub fn operands(&self) -> Vec<&Term> {
        use TermKind::*;
        match &self.kind {
            Variable(_) | Text(_) | Integer(..) | SizeOf(_) | Routine(_) | Zero | Real(_) | NextArgument
            | Unsupported(_) => Vec::new(),
            Literal(_, a) | Member(a, ..) | Deref(a) | Load(a) | AddressOf(a) | Decay(a) | Cast(a) | Unary(_, a) => {
                vec![a]
            }
            Index(a, b) | Binary(_, a, b) | Assign(a, b) | Comma(a, b) | Modify { target: a, operand: b, .. } => {
                vec![a, b]
            }
            Conditional(a, b, c) => vec![a, b, c],
            Call(callee, arguments) => std::iter::once(&**callee).chain(arguments).collect(),
            Statements(_, _, value) => value.as_deref().into_iter().collect(),
            List(items) => items.iter().collect(),
        }
    }

    pub fn is_place(&self) -> bool {
        use TermKind::*;
        matches!(self.kind, Variable(_) | Literal(..) | Text(_) | Member(..) | Index(..) | Deref(_))
    }

    /// The variable that a place is part of, unless it is reached through a pointer.
    pub fn variable(&self) -> Option<VariableId> {
        match &self.kind {
            TermKind::Variable(variable) | TermKind::Literal(variable, _) => Some(*variable),
            TermKind::Member(whole, ..) | TermKind::Index(whole, _) => whole.variable(),
            _ => None,
        }
    }

    /// Whether a place is volatile, or part of something that is.
    pub fn is_volatile(&self) -> bool {
        self.ty.is_volatile
            || match &self.kind {
                TermKind::Member(whole, ..) | TermKind::Index(whole, _) => whole.is_volatile(),
                TermKind::Deref(pointer) => pointer.ty.element().is_some_and(|target| target.is_volatile),
                _ => false,
            }
    }

    pub fn uncast(&self) -> &Term {
        match &self.kind {
            TermKind::Cast(operand) => operand.uncast(),
            _ => self,
        }
    }

    /// The function that this term names.
    pub fn routine(&self) -> Option<RoutineId> {
        match self.uncast().kind {
            TermKind::Routine(routine) => Some(routine),
            _ => None,
        }
    }

    /// The function that this term is a direct call of.
    pub fn called(&self) -> Option<RoutineId> {
        match &self.kind {
            TermKind::Call(callee, _) => callee.routine(),
            _ => None,
        }
    }

    /// The bytes of the string literal that this pointer is.
    pub fn text(&self) -> Option<&[u8]> {
        match &self.uncast().kind {
            TermKind::Text(bytes) => Some(bytes),
            TermKind::Decay(array) => array.text(),
            _ => None,
        }
    }

    /// Calls `visit` on this term and everything in it, outermost first. The name of a function that is
    /// called directly is not visited.
    pub fn walk<'t>(&'t self, visit: &mut impl FnMut(Part<'t>)) {
        visit(Part::Term(self));
        if let TermKind::Statements(_, statements, _) = &self.kind {
            walk(statements, visit);
        }
        let is_direct_call = self.called().is_some();
        self.operands().into_iter().skip(is_direct_call.into()).for_each(|operand| operand.walk(visit));
    }
}

/// Calls `visit` on the statements and everything in them, outermost first.
pub fn walk<'t>(statements: &'t [Statement], visit: &mut impl FnMut(Part<'t>)) {
    use StatementKind::*;
    for statement in statements {
        visit(Part::Statement(statement));
        match &statement.kind {
            Block(_, inner) | Loop(inner) => walk(inner, visit),
            Declare(_, Some(term)) | Evaluate(term) | Return(Some(term)) | Switch(term, ..) => term.walk(visit),
            Defer(term) => term.walk(visit),
            If(condition, then, otherwise) => {
                condition.walk(visit);
                walk(then, visit);
                walk(otherwise, visit);
            }
            Declare(_, None) | Return(None) | Label(_) | Goto(_) | Unsupported(_) => {}
        }
    }
}
