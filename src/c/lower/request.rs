//! A call of a function that a profile describes, with its arguments worked out.

use super::{Lowered, Lowering, Unsupported, arithmetic::compare, call::Site, pointer, sections::Mark, value::Value};
use crate::{
    c::{
        profile::{Entry, Meaning, Position},
        tree::{Term, TermKind},
    },
    spec::{BinaryOp, Expr, MADE_UP, Name, Place, Type, fold},
};

pub type Argument<'t> = (Value, &'t Term);

pub struct Request<'t> {
    pub name: &'t Name,
    pub entry: &'t Entry,
    pub site: Site<'t>,
    pub arguments: Vec<Argument<'t>>,
}

pub fn number(value: i32) -> Expr {
    Expr::constant(value.into(), Type::I32)
}

impl<'t> Request<'t> {
    pub fn at(&self, position: Option<Position>) -> Lowered<&Argument<'t>> {
        let argument = position.and_then(|position| self.arguments.get(usize::from(position.get()) - 1));
        argument.ok_or_else(|| Unsupported::because(format!("`{}` with these arguments", self.name)))
    }

    pub fn object(&self) -> Lowered<&Argument<'t>> {
        self.at(self.entry.object.or(Some(Position::MIN)))
    }

    pub fn scalar(&self, position: Option<Position>) -> Lowered<Expr> {
        self.at(position)?.0.clone().scalar()
    }

    pub fn success(&self) -> Expr {
        number(self.entry.success)
    }

    /// The timeout, which may be a struct of one number.
    fn timeout(&self) -> Lowered<Option<Expr>> {
        self.entry.timeout.map_or(Ok(None), |it| Ok(self.at(Some(it))?.0.clone().cells()?.into_iter().next()))
    }

    /// Whether the call would wait for ever.
    pub fn blocks(&self) -> Lowered<Expr> {
        use Meaning::*;
        let is_try = matches!(self.entry.does, TryLock | TryReadLock | TimedWait | TryTake);
        Ok(self.timeout()?.filter(|_| !is_try).map_or(Expr::bool(!is_try), |ticks| compare(BinaryOp::Eq, &ticks, -1)))
    }
}

impl Lowering<'_, '_> {
    /// A string literal gets an object, and so a value, only if the function reads it. A standard stream gets none.
    pub(super) fn request<'t>(&mut self, name: &'t Name, entry: &'t Entry, site: Site<'t>) -> Lowered<Request<'t>> {
        let reads_strings = (Meaning::Free..=Meaning::Strdup).contains(&entry.does)
            || entry.does == Meaning::Put
            || (entry.does == Meaning::Send && self.reads_pipes());
        // `va_start` only names the last parameter.
        let is_named =
            |argument: &Term| entry.does == Meaning::StartArguments && !std::ptr::eq(argument, &site.arguments[0]);
        let is_stream =
            |argument: &Term| matches!(&argument.kind, TermKind::Load(place) if self.stream(place).is_some());
        let has_value = |it: &Term| (reads_strings || it.text().is_none()) && !is_named(it) && !is_stream(it);
        let valued: Vec<_> = site.arguments.iter().map(has_value).collect();
        // A pointer that is given as a condition is tested, not made a number. Nor is one that is only printed.
        let is_test = matches!(entry.does, Meaning::Assume | Meaning::Assert | Meaning::Quiet);
        let terms =
            site.arguments.iter().zip(&valued).filter(|(_, has_value)| **has_value).map(|(term, _)| match &term.kind {
                TermKind::Cast(pointer) if is_test && pointer.ty.is_pointer() => pointer,
                _ => term,
            });
        // Nothing depends on values that are only printed, so the order of their reads does not matter.
        let terms = Vec::from_iter(terms);
        let only_reads = entry.does == Meaning::Quiet && terms.iter().all(|it| !self.module.footprints.of(it).calls);
        let values =
            if only_reads { self.in_order(&terms, &Vec::from_iter(0..terms.len())) } else { self.operands(&terms) };
        let mut values = values?.into_iter();
        let arguments = site.arguments.iter().zip(valued).map(|(term, has_value)| {
            let value = has_value.then(|| values.next()).flatten();
            (
                value.unwrap_or_else(|| {
                    Value::Opaque(Unsupported::because(format!("a string or a stream given to `{name}`")))
                }),
                term,
            )
        });
        Ok(Request { name, entry, site, arguments: arguments.collect() })
    }

    /// Acts on a lock, a counter or a thread, and gives what the call returns.
    pub(super) fn primitive_call(&mut self, request: &Request) -> Lowered<Expr> {
        use Meaning::*;
        match request.entry.does {
            InitialiseLock => self.initialise_lock(request),
            // On one core, a kernel's spinlock is an empty struct, and taking it only masks interrupts.
            Lock | Unlock
                if request.object().is_ok_and(|(_, term)| {
                    term.ty.element().is_some_and(|it| {
                        self.tree.records.primitive(it).is_some() && self.module.types.size(it) == Ok(0)
                    })
                }) =>
            {
                self.graph.mark(if request.entry.does == Lock { Mark::Begin } else { Mark::End });
                Ok(request.success())
            }
            Lock | TryLock | ReadLock | TryReadLock => self.lock(request),
            Unlock => self.unlock(request),
            SetMutexKind => self.set_mutex_kind(request),
            Wait | TimedWait => self.wait(request),
            Take | TryTake | Give if request.entry.handle => self.use_handle(request),
            Take | TryTake => self.take(request),
            Give => self.give(request),
            Count | Room => self.count(request),
            Put | Get => self.use_queue(request),
            Purge => self.purge(request),
            GiveNotice => self.give_notice(request),
            TakeNotice => self.take_notice(request),
            StartScheduler => self.start_scheduler(request),
            InitialiseSemaphore | InitialiseQueue | InitialiseBarrier => self.initialise_counter(request),
            DestroyCounter => self.destroy_counter(request),
            Arrive => self.arrive(request),
            Once => self.once(request),
            CreateMutex | CreateSemaphore => self.create(request),
            Delete => self.delete(request),
            StartThread => self.start_thread(request),
            JoinThread => self.join(request),
            Detach => self.detach(request),
            SetDetached => self.set_detached(request),
            CreateKey | DeleteKey | GetSpecific | SetSpecific => self.use_key(request),
            PushCleanup | PopCleanup => {
                self.own.handlers += if request.entry.does == PushCleanup { 1 } else { -1 };
                Ok(request.success())
            }
            EndThread => self.end_thread(request),
            _ => self.plain_effect(request),
        }
    }

    /// What an argument points to, which must be a bare `ty` or have a cell of this name.
    pub(super) fn primitive(
        &mut self,
        request: &Request,
        argument: &Argument,
        cell: &str,
        ty: Option<Type>,
    ) -> Lowered<Place> {
        let (tree, address) = (self.tree, argument.0.clone().scalar()?);
        let plain = pointer::uncast(&address).clone();
        let is_untyped = plain.ty().element() == Some(&Type::Void) && !self.module.types.has_mutex_kinds;
        let last_resort = match request.entry.handle {
            true => Some(self.module.types.handle()),
            false => ty.clone().filter(|_| is_untyped),
        };
        let cast = last_resort.map(|ty| fold::cast(address.clone(), &ty.pointer_to()));
        let pointers = [plain, address].into_iter().chain(cast).filter(|it| it.ty().is_pointer());
        let fits = |place: &Place| Some(place.ty()) == ty.as_ref() || self.module.types.cell(place, cell).is_some();
        let found = pointers.map(pointer::target).find(fits).ok_or_else(|| {
            let (argument, name) = (tree.quote(argument.1), request.name);
            Unsupported::because(format!("`{name}` on {argument}, whose type no profile gives that meaning"))
        })?;
        self.check_access(&self.part(&found, cell), &|| tree.quote(argument.1));
        Ok(found)
    }

    /// That cell of the object, or the object itself if it is bare.
    pub(super) fn part(&self, object: &Place, cell: &str) -> Place {
        self.module.types.cell(object, cell).unwrap_or_else(|| object.clone())
    }

    /// What the call returns, given whether it failed. Sets `errno` if so.
    pub(super) fn outcome(&mut self, request: &Request, failed: Expr) -> Lowered<Expr> {
        let entry = request.entry;
        self.set_errno_if(failed.clone(), entry.errno);
        let mut failure = number(entry.failure.unwrap_or(entry.success));
        if let Some((busy, ticks)) = entry.busy.zip(request.timeout()?) {
            failure = fold::select(compare(BinaryOp::Eq, &ticks, 0), number(busy), failure);
        }
        Ok(fold::select(failed, failure, request.success()))
    }

    /// A global of the C library's or the kernel's.
    pub(super) fn own_state(&mut self, name: &str, ty: Type) -> Place {
        self.module.hidden(&format!("{MADE_UP}{name}"), ty, &self.graph.source)
    }

    /// Reads a cell that need not be set.
    pub(super) fn peek(&mut self, cell: &Place) -> Lowered<Expr> {
        self.load(cell, false, &|| "a lock".into())?.scalar()
    }

    pub(super) fn poke(&mut self, cell: &Place, value: Expr) -> Lowered<()> {
        self.store(cell, Value::Scalar(value), &|| "a lock".into())
    }
}
