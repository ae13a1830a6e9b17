//! Calls of functions with no body: the C library, the compiler's built-ins, and outside functions.

use super::{
    Lowered, Lowering, Unsupported,
    arithmetic::{self, compare},
    call::Site,
    pointer,
    value::Value,
};
use crate::{
    c::{
        ctype::{CType, Kind},
        known::{Meaning, RAND_MAX},
        tree::{Routine, RoutineId, Term, TermKind},
    },
    spec::{BinaryOp, BuiltIn, Choice, Exit, Expr, Name, Operation, Place, Type, UnaryOp, fold},
};

/// The bits that a pointer from outside may have. It is NULL or above the null page, and is no object's address.
const FOREIGN_BITS: i128 = (1 << 47) - pointer::NULL_PAGE;

impl Lowering<'_, '_> {
    pub(super) fn library_call(&mut self, id: RoutineId, meaning: Meaning, site: Site) -> Lowered<Value> {
        use Meaning::*;
        let (tree, routine) = (self.tree, &self.tree.routines[id]);
        let (name, zero) = (&routine.name, Expr::constant(0, Type::I32));
        let value = match (meaning, site.arguments) {
            _ if meaning.synchronises() || meaning == EndThread => self.pthread_call(name, meaning, site)?,
            (Outside, _) => return self.passed(site).and_then(|passed| self.outside_call(routine, passed, site)),
            (Quiet, _) => {
                self.passed(site)?;
                // Either every call chooses or none does, so that a native run can pair calls with choices.
                if !site.is_used && self.facts.is_result_used(id) {
                    self.choose(Type::Bool, Choice::Outside(name.clone()));
                }
                return self.any_result(name, site);
            }
            (Output, _) if !site.is_used => return self.passed(site).map(|_| Value::Void),
            (Succeeds, _) => self.passed(site).map(|_| zero)?,
            (EndProcess, _) => {
                self.passed(site)?;
                self.check_no_destructor();
                self.graph.leave(Exit::EndProcess);
                zero
            }
            (Assert, [condition]) => {
                let holds = self.condition(condition)?;
                self.graph
                    .fail_unless(holds, BuiltIn::Assertion, || format!("assertion {} fails", tree.quote(condition)));
                zero
            }
            (AssertionFailed, arguments) => {
                let text = arguments.first().and_then(Term::text).map(String::from_utf8_lossy);
                let message = text.map_or("an assertion fails".into(), |text| format!("assertion `{text}` fails"));
                self.graph.leave(Exit::Fail(BuiltIn::Assertion, message.replace(char::is_control, " ")));
                zero
            }
            (Malloc, [_]) | (Calloc, [_, _]) => return self.allocate(name, site).map(Value::Scalar),
            (Free, [block]) => self.free(block).map(|()| zero)?,
            (Fill, [to, byte, size]) => return self.fill([to, byte, size]).map(Value::Scalar),
            (Copy, [to, from, size]) => return self.copy([to, from, size]).map(Value::Scalar),
            (Identity, [_, ..]) => self.operands(&Vec::from_iter(site.arguments))?.remove(0).scalar()?,
            (Absolute, [operand]) => {
                let value = fold::cast(self.scalar(operand)?, &self.module.types.scalar(&site.term.ty)?);
                let is_negative = compare(BinaryOp::Lt, &value, 0);
                fold::select(is_negative.clone(), self.negate(value.clone(), is_negative, site.term), value)
            }
            (Checked(op), [a, b, result]) => {
                let [a, b, address] = self.scalar_operands([a, b, result])?;
                let place = self.pointee(&(Value::Scalar(address), result))?;
                let (wrapped, differs) = arithmetic::checked(op, a, b, place.ty())?;
                let differs = self.freeze_scalar(differs)?;
                self.store(&place, Value::Scalar(wrapped), &|| tree.quote(result)).map(|()| differs)?
            }
            (Random, []) => self.choose_up_to(RAND_MAX, name, &site.term.ty)?,
            (Clock(mask), [] | [_]) => {
                let address = self.operands(&Vec::from_iter(site.arguments))?.pop();
                let now = self.choose_up_to(mask, name, &site.term.ty)?;
                address.zip(site.arguments.first()).map_or(Ok(()), |out| self.store_unless_null(&out, now.clone()))?;
                now
            }
            _ => return Err(self.unmodelled(name, site)),
        };
        Ok(if site.is_used {
            Value::Scalar(fold::cast(value, &self.module.types.scalar(&site.term.ty)?))
        } else {
            Value::Void
        })
    }

    /// What fails in the arguments comes first.
    fn unmodelled(&mut self, name: &str, site: Site) -> Unsupported {
        let why = match name {
            "__errno_location" => Unsupported::because("`errno`"),
            "__builtin_unreachable" => Unsupported("`__builtin_unreachable` is reached".into()),
            _ => Unsupported::because(format!("`{name}`")),
        };
        drop(self.passed(site));
        why
    }

    /// The arguments with their values, but for string literals, which need no object.
    fn passed<'t>(&mut self, site: Site<'t>) -> Lowered<Vec<(Value, &'t Term)>> {
        let terms: Vec<_> = site.arguments.iter().filter(|argument| argument.text().is_none()).collect();
        Ok(self.operands(&terms)?.into_iter().zip(terms).collect())
    }

    pub(super) fn choose(&mut self, ty: Type, choice: Choice) -> Expr {
        let into = self.temporary(ty);
        self.graph.operate(Operation::Choose { into: into.clone(), choice });
        into.read()
    }

    /// Any number from 0 to `mask`, or to the type's greatest.
    fn choose_up_to(&mut self, mask: i128, name: &Name, ty: &CType) -> Lowered<Expr> {
        let ty = self.module.types.scalar(ty)?;
        let mask = Expr::constant(mask & ty.representation().max(), ty.clone());
        Ok(fold::binary(BinaryOp::BitAnd, self.choose(ty, Choice::Outside(name.clone())), mask))
    }

    fn any_result(&mut self, name: &Name, site: Site) -> Lowered<Value> {
        if !site.is_used {
            return Ok(Value::Void);
        }
        let (ty, choice) = (self.module.types.object(&site.term.ty)?, Choice::Outside(name.clone()));
        if ty.is_pointer() {
            let bits =
                fold::binary(BinaryOp::BitAnd, self.choose(Type::U64, choice), Expr::constant(FOREIGN_BITS, Type::U64));
            return Ok(Value::Scalar(fold::cast(bits, &ty)));
        }
        let into = self.temporary(ty);
        self.choose_into(into.clone(), name).map(|()| Value::of(&into, self))
    }

    fn choose_into(&mut self, into: Place, name: &Name) -> Lowered<()> {
        if self.module.types.holds(into.ty(), |ty| ty.is_pointer() || ty.is_sync()) {
            return Err(Unsupported::because(format!(
                "the pointers or mutexes that `{name}`, which has no body, may set"
            )));
        }
        if self.module.types.layout.cell_count(into.ty()) > 0 {
            self.graph.operate(Operation::Choose { into, choice: Choice::Outside(name.clone()) });
        }
        Ok(())
    }

    pub(super) fn outside_call(
        &mut self,
        routine: &Routine,
        arguments: Vec<(Value, &Term)>,
        site: Site,
    ) -> Lowered<Value> {
        let (tree, name) = (self.tree, &routine.name);
        let mut written = Vec::new();
        for (position, (value, term)) in arguments.iter().enumerate() {
            let has_length = arguments.get(position + 1).is_some_and(|(_, next)| next.ty.is_integer());
            written.extend(self.written_by(name, value, term, has_length)?.map(|place| (place, term)));
        }
        // A pointer's index may itself be overwritten.
        let addresses = Value::Cells(written.iter().map(|(place, _)| pointer::address(place.clone())).collect());
        for (address, (_, term)) in self.freeze(&addresses).cells()?.into_iter().zip(written) {
            let place = pointer::target(address);
            self.check_access(&place, &|| tree.quote(term));
            self.choose_into(place, name)?;
        }
        if !site.is_used {
            // The call is a step even so, for the trace.
            self.choose(Type::Bool, Choice::Outside(name.clone()));
        }
        if routine.never_returns {
            self.graph.leave(Exit::EndProcess);
        }
        self.any_result(name, site)
    }

    /// What an outside function may overwrite through this argument.
    fn written_by(&mut self, name: &str, value: &Value, term: &Term, has_length: bool) -> Lowered<Option<Place>> {
        let tree = self.tree;
        let what = || format!("what `{name}`, which has no body, may do with {}", tree.quote(term));
        let (address, declared) = match (value, term.ty.element()) {
            (Value::Scalar(address), Some(declared)) if !address.is_false() => (pointer::uncast(address), declared),
            (Value::Cells(cells), _) if cells.iter().any(|cell| cell.ty().is_pointer() && !cell.is_false()) => {
                return Err(Unsupported::because(what()));
            }
            _ => return Ok(None),
        };
        let pointees = [declared, term.uncast().ty.element().unwrap_or(declared)];
        if pointees.iter().any(|pointee| tree.records.holds_callback(pointee)) {
            return Err(Unsupported::because(what()));
        }
        if declared.is_const {
            return Ok(None);
        }
        let is_buffer = has_length || matches!(declared.kind, Kind::Void) || self.module.types.size(declared) == Ok(1);
        let place = pointer::target(address.clone());
        Ok(match pointer::element(address) {
            Some((array, index)) => {
                let is_one = !is_buffer && (matches!(term.uncast().kind, TermKind::AddressOf(_)) || !index.is_false());
                Some(if is_one { place } else { array })
            }
            None if self.is_direct(&place) || !place.path.is_empty() => Some(place),
            None => {
                self.graph.unsupported_if(fold::unary(UnaryOp::IsAddress, address.clone()), what);
                None
            }
        }
        .filter(|place| !place.global().is_some_and(|global| self.module.statics.read_only.contains(&global))))
    }

    /// The scalar that a pointer argument points to.
    pub(super) fn pointee(&mut self, (address, term): &(Value, &Term)) -> Lowered<Place> {
        let ty = self.module.types.scalar(term.ty.element().unwrap_or(&CType::UNKNOWN))?;
        let address = address.clone().scalar()?;
        let plain = pointer::uncast(&address);
        let is_alike = plain.ty().element().is_some_and(|found| found.aliases(&ty) && found.is_pointer());
        Ok(pointer::target(if is_alike { plain.clone() } else { fold::cast(address, &ty.pointer_to()) }))
    }

    /// Stores through an argument that may be NULL.
    pub(super) fn store_unless_null(&mut self, argument: &(Value, &Term), value: Expr) -> Lowered<()> {
        let (tree, is_given) = (self.tree, self.truth(argument.0.clone().scalar()?));
        self.either(is_given, |this, is_given| match is_given {
            true => this
                .pointee(argument)
                .and_then(|to| this.store(&to, Value::Scalar(value.clone()), &|| tree.quote(argument.1))),
            false => Ok(()),
        });
        Ok(())
    }
}
