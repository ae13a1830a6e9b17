//! Calls of the functions that profiles describe: the C library and the compiler's built-ins.

use super::{
    Lowered, Lowering, Unsupported,
    arithmetic::{self, compare},
    blocks::Overlap,
    call::Site,
    pointer,
    request::{Argument, Request, number},
    sections::Mark,
    value::{Value, shape},
};
use crate::{
    c::{
        ctype::CType,
        profile::Meaning,
        tree::{RoutineId, Term},
    },
    spec::{BinaryOp, BuiltIn, Choice, Exit, Expr, Place, Type, fold},
};

impl Lowering<'_, '_> {
    pub(super) fn library_call(&mut self, id: RoutineId, request: &Request) -> Lowered<Value> {
        use Meaning::*;
        let (tree, &Request { name, entry, site, .. }) = (self.tree, request);
        let scalar = |(value, _): &Argument| value.clone().scalar();
        if matches!(entry.does, Quiet | Format | EndProcess)
            || matches!(entry.does, Send | Receive) && !self.reads_pipes()
        {
            self.check_buffers(request)?;
        }
        self.use_stream(request);
        let value = match (entry.does, request.arguments.as_slice()) {
            _ if entry.unknown_result && site.is_used => {
                return Err(Unsupported::because(format!("the result of `{name}`")));
            }
            _ if entry.catches_signals && !self.module.is_library && self.may_have_signal_handler() => {
                return Err(Unsupported::because(format!("the signal handler that `{name}` installs")));
            }
            (CurrentThread, _) => return self.current_thread(request),
            (does, _) if does.is_primitive() => self.primitive_call(request)?,
            (AtomicBuiltIn, _) => self.atomic_built_in(request)?,
            (BeginAtomic | EndAtomic, _) => {
                self.graph.mark(if entry.does == BeginAtomic { Mark::Begin } else { Mark::End });
                request.success()
            }
            (MaskInterrupts, _) => {
                self.graph.mark(Mark::Begin);
                return self.outside_call(&tree.routines[id], request);
            }
            (UnmaskInterrupts | RestoreInterrupts, arguments) => {
                let is_saved = |(value, _): &Argument| !matches!(value, Value::Scalar(it) if it.as_const().is_some());
                let restores = entry.does == RestoreInterrupts || arguments.iter().any(is_saved);
                let result = self.outside_call(&tree.routines[id], request);
                self.graph.mark(if restores { Mark::End } else { Mark::EndAll });
                return result;
            }
            (Outside, _) => {
                self.check_scanned(request)?;
                return self.outside_call(&tree.routines[id], request);
            }
            (Quiet, _) if entry.opens && self.facts.closes_streams => self.open_stream(request)?,
            (Quiet, _) if entry.failure.is_none() => {
                // Either every call chooses or none does, so that a native run can pair calls with choices.
                if !site.is_used && self.facts.is_result_used(id) {
                    self.choose(Type::Bool, Choice::Outside(name.clone()));
                }
                self.forget_errno();
                return self.any_result(name, site);
            }
            (Pipe | Close | Send | Receive, _) if self.reads_pipes() => self.use_pipe(id, request)?,
            (Quiet | Pipe | Close | Send | Receive | Format | ReadClock | AnyUpTo, _) => {
                self.system_call(id, request)?
            }
            (Nothing, _) => {
                request.at(entry.result).map_or(Ok(()), |out| self.store_unless_null(out, number(0)))?;
                request.success()
            }
            (CountOnes | LeadingZeroes | TrailingZeroes | SwapBytes | NetworkOrder, [operand]) => {
                let value = self.freeze_scalar(scalar(operand)?)?;
                self.rearranged(entry.does, value, name)
            }
            (EndProcess, _) => {
                self.check_no_destructor();
                self.graph.leave(Exit::EndProcess);
                number(0)
            }
            (Assume, [condition]) => {
                self.graph.leave_if(fold::not(self.truth(scalar(condition)?)), Exit::Discard);
                number(0)
            }
            (Assert, [condition]) => {
                let message = || format!("assertion {} fails", tree.quote(condition.1));
                self.graph.fail_unless(self.truth(scalar(condition)?), BuiltIn::Assertion, message);
                number(0)
            }
            (AssertionFailed, _) => {
                let text = site.arguments.first().and_then(Term::text).map(String::from_utf8_lossy);
                let message = text.map_or(format!("`{name}` is called"), |text| format!("assertion `{text}` fails"));
                self.graph.leave(Exit::Fail(BuiltIn::Assertion, message.replace(char::is_control, " ")));
                number(0)
            }
            (Alloca, [size]) => self.allocate_on_stack(request, scalar(size)?)?,
            (Malloc, _) if entry.limit.is_some() => self.allocate_aligned(request)?,
            (Malloc, [_]) | (Calloc, [_, _]) => self.allocate(request)?,
            (Realloc, [block, size]) => self.reallocate(request, block, scalar(size)?)?,
            (Free, [block]) => self.free(scalar(block)?),
            (Memset, [to, size]) => self.fill(to, number(0), scalar(size)?)?,
            (Memset, [to, byte, size]) => self.fill(to, scalar(byte)?, scalar(size)?)?,
            (Memcpy | Memmove, [to, from, size]) => self.copy(
                [to, from],
                scalar(size)?,
                if entry.does == Memmove { Overlap::Allowed } else { Overlap::Forbidden },
            )?,
            (does, _) if (Memcmp..=Strdup).contains(&does) => self.string_call(request)?,
            (StartArguments | CopyArguments, [list, ..]) => self.start_arguments(list, entry.does == CopyArguments)?,
            (Identity, [first, ..]) => scalar(first)?,
            (Equal, [a, b]) => {
                let a = scalar(a)?;
                fold::binary(BinaryOp::Eq, a.clone(), fold::cast(scalar(b)?, a.ty()))
            }
            (Difference, [a, b]) => return self.real_difference([a.0.clone(), b.0.clone()], &site.term.ty),
            (Absolute, [operand]) => {
                let value = fold::cast(scalar(operand)?, &self.module.types.scalar(&site.term.ty)?);
                let is_negative = compare(BinaryOp::Lt, &value, 0);
                fold::select(is_negative.clone(), self.negate(value.clone(), is_negative, site.term), value)
            }
            (CheckedAdd | CheckedSubtract | CheckedMultiply, [a, b, result]) => {
                let op = match entry.does {
                    CheckedAdd => BinaryOp::Add,
                    CheckedSubtract => BinaryOp::Sub,
                    _ => BinaryOp::Mul,
                };
                let place = self.pointee(result)?;
                let (wrapped, differs) = arithmetic::checked(op, scalar(a)?, scalar(b)?, place.ty())?;
                let differs = self.freeze_scalar(differs)?;
                self.store(&place, Value::Scalar(wrapped), &|| tree.quote(result.1)).map(|()| differs)?
            }
            _ if &**name == "__builtin_unreachable" => return Err(Unsupported(format!("`{name}` is reached"))),
            _ => return Err(Unsupported::because(format!("`{name}`"))),
        };
        self.returned(value, site)
    }

    /// Whether the address is taken of a function that takes a number first and returns nothing.
    fn may_have_signal_handler(&self) -> bool {
        self.facts.pointed_to.iter().map(|&id| &self.tree.routines[id]).any(|routine| {
            let first = routine.body.as_ref().and_then(|body| body.parameters.first());
            routine.result.is_void() && first.is_some_and(|&it| self.tree.variables[it].ty.is_integer())
        })
    }

    /// A struct, such as the key of a lock, comes back zeroed.
    fn returned(&mut self, value: Expr, site: Site) -> Lowered<Value> {
        Ok(match site.is_used.then(|| self.module.types.object(&site.term.ty)).transpose()? {
            None => Value::Void,
            Some(ty) if ty.is_scalar() => Value::Scalar(fold::cast(value, &ty)),
            Some(ty) => self.zeroes(&shape(ty)),
        })
    }

    /// The scalar that a pointer argument points to.
    pub(super) fn pointee(&mut self, (address, term): &Argument) -> Lowered<Place> {
        let ty = self.module.types.scalar(term.ty.element().unwrap_or(&CType::UNKNOWN))?;
        let address = address.clone().scalar()?;
        let plain = pointer::uncast(&address);
        let is_alike = plain.ty().element().is_some_and(|found| found.aliases(&ty) && found.is_pointer());
        Ok(pointer::target(if is_alike { plain.clone() } else { fold::cast(address, &ty.pointer_to()) }))
    }

    /// Stores through an argument that may be NULL.
    pub(super) fn store_unless_null(&mut self, argument: &Argument, value: Expr) -> Lowered<()> {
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
