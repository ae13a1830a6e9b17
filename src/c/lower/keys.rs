//! Thread keys. They count up from 1, and a thread's values are a local of the function that it starts with.

use super::{
    Lowered, Lowering,
    arithmetic::{compare, outside, plus},
    call::Site,
    request::{Request, number},
    value::Value,
};
use crate::{
    c::{
        ctype::CType,
        profile::Meaning,
        tree::{Term, TermKind},
    },
    spec::{BinaryOp, Expr, LocalKind, Ordering, Place, Type, fold},
};

const MOST_KEYS: u64 = 4;

fn table() -> Type {
    Type::Array(Type::Void.pointer_to().into(), MOST_KEYS)
}

impl Lowering<'_, '_> {
    pub(super) fn start_specifics(&mut self) {
        if [Meaning::GetSpecific, Meaning::SetSpecific].iter().any(|it| self.facts.used.contains(it)) {
            let (_, specifics) = self.local("__specifics", table(), LocalKind::Temporary);
            self.graph.store(self.scalars(&specifics).into_iter().map(|cell| (cell, number(0))));
            self.own.specifics = Some(specifics);
        }
    }

    fn destructor(&mut self, index: Expr) -> Place {
        self.own_state("destructors", table()).index(index)
    }

    pub(super) fn use_key(&mut self, request: &Request) -> Lowered<Expr> {
        let (tree, name, key, quote) = (self.tree, request.name, request.object()?, &|| "a key".into());
        if request.entry.does == Meaning::CreateKey {
            let made = self.own_state("keys", Type::I32);
            let index = self.atomically(&made, Ordering::Relaxed, quote, |_, old| Ok(Some(plus(old, 1))))?;
            self.graph.unsupported_if(outside(&index, MOST_KEYS), || format!("more than {MOST_KEYS} keys"));
            let (destructor, cell) = (self.destructor(index.clone()), self.pointee(key)?);
            self.atomic_store(&destructor, Ordering::Relaxed, request.at(request.entry.start)?.0.clone(), quote)?;
            self.store(&cell, Value::Scalar(plus(index, 1)), &|| tree.quote(key.1))?;
            return Ok(request.success());
        }
        let index = plus(key.0.clone().scalar()?, -1);
        self.graph.unsupported_if(outside(&index, MOST_KEYS), || format!("`{name}` of a key that was never created"));
        if request.entry.does == Meaning::DeleteKey {
            let destructor = self.destructor(index);
            return self
                .atomic_store(&destructor, Ordering::Relaxed, Value::Scalar(number(0)), quote)
                .map(|()| request.success());
        }
        let cell = self.own.specifics.clone().ok_or_else(|| self.not_own(&format!("`{name}`")))?.index(index);
        if request.entry.does == Meaning::GetSpecific {
            return self.freeze_scalar(cell.read());
        }
        self.graph.store([(cell, request.scalar(request.entry.value)?)]);
        Ok(request.success())
    }

    /// As the thread ends.
    pub(super) fn destroy_specifics(&mut self) {
        let Some(specifics) = self.own.specifics.clone() else { return };
        let term = Term::new(TermKind::Zero, CType::VOID);
        let site = Site { term: &term, arguments: &[], is_used: false, cast_to: None };
        self.own.is_ending = true;
        self.count_up(Some(&Expr::constant(MOST_KEYS.into(), Type::U64)), |this, index, _| {
            let (cell, destructor) = (specifics.clone().index(index.clone()), this.destructor(index.clone()));
            let value = this.freeze_scalar(cell.read())?;
            this.graph.store([(cell, number(0))]);
            this.only_if(compare(BinaryOp::Ne, &value, 0), |this| {
                let destructor = this.atomic_load(&destructor, Ordering::Relaxed, &|| "a key".into())?;
                this.only_if(compare(BinaryOp::Ne, &destructor, 0), |this| {
                    let candidates = this.facts.key_destructors.iter().copied().collect();
                    this.dispatch(destructor.clone(), candidates, &term, |this, routine| {
                        this.call_with(routine, vec![(Value::Scalar(value.clone()), &term)], site).map(drop)
                    });
                    Ok(())
                });
                Ok(())
            });
            Ok(())
        });
        self.own.is_ending = false;
        let is_set_again =
            fold::any(self.scalars(&specifics).iter().map(|cell| compare(BinaryOp::Ne, &cell.read(), 0)));
        self.graph.unsupported_if(is_set_again, || "a key that a destructor sets again".into());
    }
}
