//! Random well-typed expressions over a spec's variables.

use bimap::spec::{
    BinaryOp::{self, *},
    Expr, ExprKind, Function, Place, Quantified, Quantifier, Spec, Type, UnaryOp,
};
use fastrand::Rng;

pub struct Generator<'a> {
    pub rng: Rng,
    spec: &'a Spec,
    roots: Vec<Place>,
    /// Whether it may use what only rules have.
    for_rules: bool,
    /// The variables of the quantifiers that it is inside.
    bound: Vec<Expr>,
}

impl<'a> Generator<'a> {
    pub fn new(seed: u64, spec: &'a Spec, function: &Function, for_rules: bool) -> Self {
        let locals = function.parameters().map(|id| function.local_place(id));
        let roots = spec.globals.keys().map(|id| spec.global_place(id)).chain(locals).collect();
        Self { rng: Rng::with_seed(seed), spec, roots, for_rules, bound: Vec::new() }
    }

    fn pick<T: Clone>(&mut self, among: &[T]) -> T {
        among[self.rng.usize(..among.len())].clone()
    }

    fn machine_integer(&mut self) -> Type {
        Type::int(self.pick(&[1, 8, 8, 16, 32, 32, 32, 64, 64, 128]), self.rng.bool())
    }

    fn integer(&mut self) -> Type {
        if self.for_rules && self.rng.u8(..4) > 0 { Type::Math } else { self.machine_integer() }
    }

    fn pointer(&mut self) -> Type {
        let row = Type::Array(Type::int(16, true).into(), 3);
        self.pick(&[Type::Void, Type::Struct("node".into()), Type::I32, row]).pointer_to()
    }

    pub fn ty(&mut self) -> Type {
        match self.rng.u8(..6) {
            0 => Type::Bool,
            1 => self.pointer(),
            _ => self.integer(),
        }
    }

    /// Of any type.
    pub fn place(&mut self, depth: u8) -> Place {
        let mut place = if depth > 0 && self.rng.u8(..3) == 0 {
            let pointer = self.pointer();
            Place::deref(self.expr(&pointer, depth - 1))
        } else {
            self.roots[self.rng.usize(..self.roots.len())].clone()
        };
        while !place.ty().is_scalar() && self.rng.u8(..8) > 0 {
            place = match self.spec.layout.fields(place.ty()) {
                [] if matches!(place.ty(), Type::Array(..)) => {
                    let ty = self.integer();
                    place.index(self.expr(&ty, depth.saturating_sub(1)))
                }
                [] => break,
                fields => {
                    let field = self.pick(fields);
                    place.field(field.name, field.ty)
                }
            };
        }
        place
    }

    fn leaf(&mut self, ty: &Type, depth: u8) -> Expr {
        let int = ty.representation();
        if let Some(variable) = self.bound.iter().rfind(|it| it.ty() == ty && self.rng.bool()) {
            return variable.clone();
        }
        for _ in 0..self.rng.u8(..4) * 4 {
            let place = self.place(depth);
            match place.ty() {
                found if found == ty => return place.read(),
                Type::Int(_) if *ty == Type::Math => return place.read().cast(Type::Math),
                found if ty.element() == Some(found) && place.is_shared() => return place.address(),
                _ => {}
            }
        }
        let (name, &value) = self.spec.constants.get_index(self.rng.usize(..self.spec.constants.len())).unwrap();
        match self.rng.u8(..8) {
            0 => Expr::unset(ty.clone()),
            1 | 2 if int.wrap(value) == value => Expr::new(ExprKind::Const(value, Some(name.clone())), ty.clone()),
            _ => Expr::constant(self.pick(&[0, 0, 1, 2, -1, 77, int.min(), int.max()]), ty.clone()),
        }
    }

    fn binary(&mut self, ops: &[BinaryOp], left: &Type, right: &Type, depth: u8) -> Expr {
        Expr::binary(self.pick(ops), self.expr(left, depth), self.expr(right, depth))
    }

    pub fn expr(&mut self, ty: &Type, depth: u8) -> Expr {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(ty, 0) };
        let (other, integer) = (self.ty(), self.integer());
        match (self.rng.u8(..12), ty) {
            (0 | 1, _) => self.leaf(ty, depth),
            (2, _) => Expr::select(self.expr(&Type::Bool, depth), self.expr(ty, depth), self.expr(ty, depth)),
            (3, _) if self.for_rules => self.expr(ty, depth).old(),
            (11, Type::Bool | Type::Int(_) | Type::Math) => self.quantified(ty, integer, depth),
            (_, Type::Bool) => self.condition(&other, depth),
            (3..=6, _) => self.expr(&other, depth).cast(ty.clone()),
            (_, Type::Pointer(_)) => self.binary(&[Add], ty, &Type::I64, depth),
            (7, _) => Expr::unary(self.pick(&[UnaryOp::Neg, UnaryOp::BitNot]), self.expr(ty, depth)),
            (8, _) => self.binary(&[Shl, Shr], ty, &integer, depth),
            _ => self.binary(&[Add, Sub, Mul, Div, Rem, BitAnd, BitOr, BitXor], ty, ty, depth),
        }
    }

    fn quantified(&mut self, ty: &Type, range: Type, depth: u8) -> Expr {
        let quantifier =
            if *ty == Type::Bool { self.pick(&[Quantifier::Forall, Quantifier::Exists]) } else { Quantifier::Sum };
        let (variable, from, to) = (format!("k{depth}"), self.expr(&range, depth), self.expr(&range, depth));
        self.bound.push(Expr::bound(variable.as_str().into(), range));
        let body = self.expr(ty, depth);
        self.bound.pop();
        Quantified { quantifier, variable: variable.into(), from, to, body }.expr()
    }

    fn condition(&mut self, operand: &Type, depth: u8) -> Expr {
        match self.rng.u8(..14) {
            0 => Expr::unary(UnaryOp::Not, self.expr(&Type::Bool, depth)),
            1 => Expr::unary(UnaryOp::IsSet, self.expr(operand, depth)),
            2 => {
                let pointer = self.pointer();
                let test = self.pick(&[UnaryOp::IsAddress, UnaryOp::IsValid, UnaryOp::IsCell]);
                Expr::unary(test, self.expr(&pointer, depth))
            }
            3 => {
                let (op, ty) = (self.pick(&[Add, Sub, Mul, Div, Rem, Shl]), Type::int(self.pick(&[32, 64]), true));
                Expr::new(ExprKind::Overflows(op, self.expr(&ty, depth), self.expr(&ty, depth)), Type::Bool)
            }
            4 => Expr::new(ExprKind::Held(self.roots[0].clone()), Type::Bool),
            5..=7 => self.binary(&[And, And, Or, Or, Implies, BitAnd, BitXor], &Type::Bool, &Type::Bool, depth),
            _ => self.binary(&[Eq, Ne, Lt, Le, Gt, Ge], operand, operand, depth),
        }
    }

    /// Text that YAML, or the spec's own punctuation, might take for something else.
    pub fn awkward_text(&mut self) -> String {
        #[rustfmt::skip]
        let pieces = [
            "a", "12", "0x1", "-", ":", ": ", " ", "#", " #", "\n", "\r\n", "\t", "\"", "'", "\\", " @ ", "null", "~", "true",
            "no", "*", "&", "!", "[", "}", ",", "?", "|", ">", "%", "---", "<<", "应", "\u{feff}", "\u{85}", "\u{2028}", "\0",
        ];
        (0..self.rng.u8(1..5)).map(|_| self.pick(&pieces)).collect()
    }
}
