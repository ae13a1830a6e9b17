//! A rule's conditions as C that a wrapper can evaluate, on the program's own variables and in wide integers.

use serde::Serialize;

use crate::{
    down::{
        Target,
        acsl::pointers,
        claims, client,
        sources::Sources,
        state::{has_c_name, is_hidden, is_in_stand_in},
        text::{Code, identifier, integer_type},
    },
    spec::{
        BinaryOp, Expr, ExprKind, Function, LocalKind, Place, Projection, Quantified, Quantifier, Role, Root, Spec,
        Tally, Type, UnaryOp, c_name,
    },
};

/// Why a wrapper cannot evaluate it.
pub type Result<T> = std::result::Result<T, &'static str>;

const WIDE: &str = "bimap_number";

/// A value that is kept from before the call.
#[derive(Serialize)]
pub struct Snapshot {
    name: String,
    value: String,
}

pub struct Printer<'p> {
    spec: &'p Spec,
    sources: &'p Sources,
    function: &'p Function,
    /// It tells the names of its snapshots from those of other checks.
    number: usize,
    pub is_before: bool,
    pub snapshots: Vec<Snapshot>,
    /// Other calls may change what it has read.
    pub reads_state: bool,
    pub tallies: Vec<(Tally, String)>,
}

impl<'p> Printer<'p> {
    pub fn new(spec: &'p Spec, sources: &'p Sources, function: &'p Function, number: usize) -> Self {
        Self {
            spec,
            sources,
            function,
            number,
            is_before: false,
            snapshots: Vec::new(),
            reads_state: false,
            tallies: Vec::new(),
        }
    }

    /// It is false where it is undefined.
    pub fn condition(&mut self, condition: &Expr) -> Result<String> {
        claims::obstacle(Target::Cbmc, condition).map_or(Ok(()), Err)?;
        self.code(&claims::total(condition)).map(|it| it.to_string())
    }

    fn code(&mut self, expr: &Expr) -> Result<Code> {
        Ok(match expr.kind() {
            ExprKind::Const(0, _) if expr.ty().is_pointer() => Code::atom("0"),
            ExprKind::Const(value, name) if !expr.ty().is_pointer() && value.unsigned_abs() <= u64::MAX.into() => {
                let size = Code::number(value.abs(), if value.abs() > i64::MAX.into() { "ull" } else { "" }).cast(WIDE);
                if *value < 0 { size.prefix("-") } else { size }.named(name.as_deref())
            }
            ExprKind::Read(place) if expr.ty().is_pointer() => self.place(place)?,
            ExprKind::Read(place) => self.place(place)?.cast(WIDE),
            ExprKind::Address(place) => self.place(place)?.prefix("&"),
            ExprKind::Bound(name) => Code::atom(format!("bimap_each_{}", identifier(name))),
            ExprKind::Old(inner) if self.is_before => self.code(inner)?,
            ExprKind::Old(inner) => self.snapshot(inner)?,
            ExprKind::Unary(UnaryOp::IsValid | UnaryOp::IsAddress, pointer) => self.is_not_null(pointer)?,
            ExprKind::Unary(UnaryOp::SearchBound, _) => Code::atom("1"),
            ExprKind::Unary(UnaryOp::Not, operand) => self.code(operand)?.prefix("!"),
            ExprKind::Unary(UnaryOp::Neg, operand) => wrapped(self.code(operand)?.prefix("-"), expr.ty())?,
            ExprKind::Unary(UnaryOp::BitNot, operand) => wrapped(self.code(operand)?.prefix("~"), expr.ty())?,
            ExprKind::Binary(BinaryOp::Implies, a, b) => self.code(a)?.prefix("!").binary(BinaryOp::Or, self.code(b)?),
            ExprKind::Binary(op, a, b) if op.is_comparison() && a.ty().is_pointer() => {
                self.code(a)?.cast("const volatile void *").binary(*op, self.code(b)?.cast("const volatile void *"))
            }
            ExprKind::Binary(op, a, b) => wrapped(self.code(a)?.binary(*op, self.code(b)?), expr.ty())?,
            ExprKind::Cast(operand) if operand.ty().is_pointer() == expr.ty().is_pointer() => {
                wrapped(self.code(operand)?, expr.ty())?
            }
            ExprKind::Select(test, a, b) => self.code(test)?.select(self.code(a)?, self.code(b)?),
            ExprKind::Quantified(it) => self.quantified(it)?,
            _ => return Err("uses an operator that a monitor lacks"),
        })
    }

    fn snapshot(&mut self, inner: &Expr) -> Result<Code> {
        if inner.any(&|it| matches!(it.kind(), ExprKind::Bound(_))) && !inner.has_quantifier() {
            return Err("speaks of a range of earlier values");
        }
        self.is_before = true;
        let value = self.code(&claims::defined(inner))?.select(self.code(inner)?, Code::atom("0"));
        let name = format!("bimap_was_{}_{}", self.number, self.snapshots.len());
        self.is_before = false;
        self.snapshots.push(Snapshot { name: name.clone(), value: value.to_string() });
        Ok(Code::atom(name))
    }

    /// That is all that a running program can tell.
    fn is_not_null(&mut self, pointer: &Expr) -> Result<Code> {
        match pointer.kind() {
            ExprKind::Address(Place { root: Root::Deref(base), .. }) | ExprKind::Binary(BinaryOp::Add, base, _) => {
                self.is_not_null(base)
            }
            ExprKind::Address(_) => Ok(Code::atom("1")),
            _ => Ok(self.code(pointer)?.binary(BinaryOp::Ne, Code::atom("0"))),
        }
    }

    fn quantified(&mut self, it: &Quantified) -> Result<Code> {
        let (each, [from, to, body]) =
            (format!("bimap_each_{}", identifier(&it.variable)), [&it.from, &it.to, &it.body].map(|it| self.code(it)));
        let (start, step) = match it.quantifier {
            Quantifier::Forall => (1, "&= !!"),
            Quantifier::Exists => (0, "|= !!"),
            Quantifier::Sum => (0, "+= "),
        };
        let head = format!("for ({WIDE} {each} = {}; {each} < {}; {each}++)", from?, to?.bracketed());
        Ok(Code::atom(format!(
            "__extension__({{ {WIDE} {each}_all = {start}; {head} {each}_all {step}{}; {each}_all; }})",
            body?.bracketed()
        )))
    }

    fn place(&mut self, place: &Place) -> Result<Code> {
        if is_hidden(place) || is_in_stand_in(place) || place.ty().is_sync() {
            return Err("reads an object that the spec holds in a form of its own");
        }
        let mut text = match &place.root {
            Root::Deref(pointer)
                if pointer.any(&|it| it.ty().is_pointer() && matches!(it.kind(), ExprKind::Cast(_))) =>
            {
                return Err("reads through a pointer that is cast");
            }
            Root::Deref(pointer) => {
                self.reads_state |= !pointer.reads().iter().all(|it| it.local().is_some());
                self.code(pointer)?.prefix("*").bracketed()
            }
            Root::Global(id) => {
                let global = &self.spec.globals[*id];
                self.reads_state = true;
                if !self.is_before && self.function.role == Role::Destructor {
                    return Err("reads state that the call may have freed");
                } else if client::is_handle(global) || client::is_object(global) {
                    let object = pointers::object(self.spec, self.function)
                        .ok_or("reads an object that the call is not passed")?;
                    let object = self.place(&object)?;
                    if client::is_handle(global) { object } else { object.prefix("*") }.bracketed()
                } else if has_c_name(global) && !global.name.contains("::") {
                    self.sources.name_of(&global.name, &global.source)
                } else {
                    return Err("speaks of something that has no name at file scope");
                }
            }
            Root::Local(id) => match (self.function.locals[*id].kind, c_name(&self.function.locals[*id].name)) {
                (kind, name) if kind.is_passed() => identifier(name),
                _ if let Some(cell) = pointers::copied(self.function, place, "_before") => {
                    return if self.is_before { self.place(&cell) } else { self.snapshot(&cell.read()) };
                }
                _ if self.is_before => return Err("picks earlier memory by what the call returns"),
                _ if let Some(cell) = pointers::copied(self.function, place, "_after") => return self.guarded(&cell),
                (LocalKind::Result, _) => "bimap_result".into(),
                (_, "errno") => "bimap_errno".into(),
                (_, name) => {
                    let tally = Tally::ALL.into_iter().find(|it| name.starts_with(it.name()));
                    self.tallies.push((tally.ok_or("speaks of an event that a monitor does not see")?, name.into()));
                    format!("bimap_call.{}", identifier(name))
                }
            },
        };
        for (projection, _) in &place.path {
            text += &match projection {
                Projection::Field(name) => format!(".{}", identifier(name)),
                Projection::Index(index) => format!("[{}]", self.code(index)?),
            };
        }
        Ok(Code::atom(text))
    }

    /// The spec's copy of what a NULL argument points to is 0.
    fn guarded(&mut self, cell: &Place) -> Result<Code> {
        Ok(Code::atom(self.is_not_null(&cell.address())?.select(self.place(cell)?, Code::atom("0")).bracketed()))
    }
}

fn wrapped(code: Code, ty: &Type) -> Result<Code> {
    match ty {
        Type::Int(int) => Ok(code.cast(integer_type(*int).ok_or("has an integer of an unusual width")?).cast(WIDE)),
        _ => Ok(code),
    }
}
