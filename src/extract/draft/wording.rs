//! Says what a function does in sentences of the requirements language.

use itertools::Itertools;

use super::cases::{Behaviour, is_new};
use crate::spec::{
    BinaryOp, Expr, ExprKind, Function, MADE_UP, Place, Projection, Spec, Type, UnaryOp, c_name,
    text::{Printer, exact, exact_place},
};

const MAX_STORES: usize = 8;
const MAX_CONDITION_SIZE: u32 = 100;

#[derive(Clone)]
pub struct Wording<'a> {
    spec: &'a Spec,
    printer: Printer<'a>,
    /// Whether it says where a value wraps, which reads worse.
    is_exact: bool,
}

impl<'a> Wording<'a> {
    pub fn new(spec: &'a Spec) -> Self {
        Self { spec, printer: Printer::new(spec, None).math(), is_exact: false }
    }

    /// From the sentence that reads best to the one that is likeliest to be true.
    pub fn of_behaviour(&self, function: &'a Function, behaviour: &Behaviour, condition: &Expr) -> Vec<String> {
        let [plain, exact] =
            [false, true].map(|is_exact| Self { printer: self.printer.within(function), is_exact, ..*self });
        let result_alone = Behaviour { stores: Vec::new(), is_complete: false, ..behaviour.clone() };
        let ways = [(&plain, behaviour), (&exact, behaviour), (&exact, &result_alone)];
        ways.into_iter().filter_map(|(it, behaviour)| it.sentence(function, behaviour, condition)).dedup().collect()
    }

    pub fn of_invariant(&self, condition: &Expr) -> Vec<String> {
        let ways = [false, true].into_iter().filter_map(|is_exact| Self { is_exact, ..self.clone() }.code(condition));
        ways.dedup().map(|it| format!("{it} shall always hold.")).collect()
    }

    pub fn of_guard(&self, state: &Place, mutex: &Place) -> Option<String> {
        Some(format!("{} shall be accessed only while {} is held.", self.place(state)?, self.place(mutex)?))
    }

    fn sentence(&self, function: &Function, behaviour: &Behaviour, condition: &Expr) -> Option<String> {
        let Behaviour { has_error, result, stores, is_complete } = behaviour;
        let changes = stores.iter().filter(|(place, value)| value.as_read() != Some(place)).collect_vec();
        let result =
            result.as_ref().and_then(|it| if is_new(it) { Some("a new object".into()) } else { self.code(it) });
        let stores = changes.iter().filter_map(|(place, value)| self.store(place, value)).take(MAX_STORES);
        let nothing = (*is_complete && changes.is_empty()).then(|| "change nothing".to_string());
        let mut responses = stores.chain(nothing).chain(result.map(|it| format!("return {it}"))).collect_vec();
        let last = responses.pop()?;
        let responses = if responses.is_empty() { last } else { format!("{} and {last}", responses.join(", ")) };
        let stated = if condition.is_true() { None } else { Some(self.code(condition)?) };
        let error = has_error.map(|it| if it { "any error occurs" } else { "no error occurs" }.to_string());
        let opening =
            stated.into_iter().chain(error).reduce(|a, b| format!("{a} and {b}")).map(|it| format!("When {it}, "));
        Some(format!("{}`{}` shall {responses}.", opening.unwrap_or_default(), c_name(&function.name)))
    }

    fn store(&self, place: &Place, value: &Expr) -> Option<String> {
        let (target, own) = (self.place(place)?, exact(&place.read()));
        Some(match self.number(value).kind() {
            ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), a, b) if *a == own && !own.ty().is_pointer() => {
                format!(
                    "{} {target} by {}",
                    if *op == BinaryOp::Add { "increase" } else { "decrease" },
                    self.printed(b)?
                )
            }
            _ => format!("set {target} to {}", self.code(value)?),
        })
    }

    fn place(&self, place: &Place) -> Option<String> {
        self.is_sayable(&place.read()).then(|| format!("`{}`", self.printer.place(&exact_place(place))))
    }

    fn code(&self, expr: &Expr) -> Option<String> {
        self.printed(&self.number(expr))
    }

    fn printed(&self, expr: &Expr) -> Option<String> {
        let text = (expr.size() <= MAX_CONDITION_SIZE && self.is_sayable(expr)).then(|| self.printer.expr(expr))?;
        Some(match expr.as_const() {
            Some(0) if expr.ty().is_pointer() => "NULL".into(),
            _ if text.parse::<i128>().is_ok() => text,
            _ => format!("`{text}`"),
        })
    }

    fn number(&self, expr: &Expr) -> Expr {
        if self.is_exact { exact(expr) } else { unwrapped(&exact(expr)) }
    }

    fn is_sayable(&self, expr: &Expr) -> bool {
        !expr.any(&|part| match part.kind() {
            ExprKind::Read(place) | ExprKind::Address(place) => {
                // The reader's own names for bit-fields and unions would mean nothing to the user.
                let is_made_up =
                    |(it, _): &(Projection, _)| matches!(it, Projection::Field(name) if name.contains("__"));
                place.path.iter().any(is_made_up)
                    || place.global().is_some_and(|it| self.spec.globals[it].name.starts_with(MADE_UP))
            }
            ExprKind::Unary(op, _) => !matches!(op, UnaryOp::Not | UnaryOp::Neg | UnaryOp::BitNot),
            other => matches!(other, ExprKind::Overflows(..)) || is_new(part),
        })
    }
}

/// As if no value wrapped.
fn unwrapped(expr: &Expr) -> Expr {
    let inner = |it: &Expr| if let ExprKind::Cast(inner) = it.kind() { Some(inner.clone()) } else { None };
    let wrapped = inner(expr).and_then(|it| inner(&it)).filter(|it| [it, expr].iter().all(|it| *it.ty() == Type::Math));
    wrapped.map_or_else(|| Expr::new(expr.kind().map(&mut unwrapped), expr.ty().clone()), |it| unwrapped(&it))
}
