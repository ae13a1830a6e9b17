//! Memory as bytes, on a little-endian target.
//!
//! An object keeps the cells of its own type. Where the C does not show which those are, the steps ask the memory:
//! they try each kind of cell at each address. Padding reads as 0. Addresses, floating point and locks have no bytes.

use itertools::Itertools;

use super::{
    Lowered, Lowering, Unsupported,
    arithmetic::{compare, plus},
    floats,
    memory::Quote,
    pointer,
    primitives::{BYTE, UNKNOWN},
    value::Value,
};
use crate::{
    c::{Oddity, ctype::Kind, profile::Convention},
    spec::{BinaryOp, Choice, Exit, Expr, Place, Root, Type, UnaryOp, fold},
};

const NO_BYTES: &str = "the bytes of an address, a floating point number or a lock";
const PART: &str = "setting only some bytes of a value";

/// What a copy takes its bytes from.
#[derive(Clone, Copy)]
pub enum Supply<'e> {
    At(&'e Expr),
    Repeated(&'e Expr),
}

/// The bytes of one cell that have been read and not yet used, lowest first.
struct Fetched {
    bits: Place,
    count: Place,
    is_set: Place,
}

/// Whether the memory there is a cell of the place's type.
pub fn is_cell(place: &Place) -> Expr {
    fold::unary(UnaryOp::IsCell, pointer::address(place.clone()))
}

fn wide(number: u64) -> Expr {
    Expr::constant(number.into(), Type::U64)
}

fn in_bits(bytes: Expr) -> Expr {
    fold::binary(BinaryOp::Mul, bytes, wide(8))
}

/// The bits of all but so many low bytes.
fn above(bytes: &Expr) -> Expr {
    fold::binary(BinaryOp::Shl, wide(u64::MAX), in_bits(bytes.clone()))
}

pub fn moved(start: &Expr, bytes: Expr) -> Expr {
    fold::binary(BinaryOp::Add, fold::cast(start.clone(), &BYTE.pointer_to()), fold::cast(bytes, &Type::I64))
}

fn view(address: &Expr, ty: &Type) -> Place {
    Place::deref(fold::cast(address.clone(), &ty.clone().pointer_to()))
}

fn byte_of(value: &Expr, position: u64) -> Expr {
    fold::cast(fold::binary(BinaryOp::Shr, value.clone(), wide(position * 8)), &BYTE)
}

fn assembled(bytes: impl IntoIterator<Item = Expr>, ty: &Type) -> Expr {
    let whole = Type::int(ty.representation().bits, false);
    let placed = (0..)
        .zip(bytes)
        .map(|(at, byte)| fold::binary(BinaryOp::Shl, fold::cast(fold::cast(byte, &BYTE), &whole), wide(at * 8)));
    fold::cast(placed.fold(Expr::constant(0, whole.clone()), |a, b| fold::binary(BinaryOp::BitOr, a, b)), ty)
}

fn has_bytes(ty: &Type) -> bool {
    matches!(ty, Type::Int(int) if int.bits % 8 == 0)
}

impl Lowering<'_, '_> {
    fn size(&self, ty: &Type) -> u64 {
        self.module.types.layout.size_of(ty)
    }

    /// The kinds of cell that the program may have: those whose bytes can be worked out, and the others.
    fn kinds(&self) -> (Vec<Type>, Vec<Type>) {
        let records = self.tree.records.0.values();
        let runs = records.clone().flat_map(|it| (0..it.members.len()).filter_map(|index| Some(it.run(index)?.bytes)));
        let integers =
            [1, 2, 4, 8, 16].into_iter().chain(runs).sorted().dedup().map(|bytes| Type::int(bytes as u8 * 8, false));
        let (mut numbers, mut others): (Vec<_>, Vec<_>) = integers.partition(|it| self.size(it) <= 8);
        let mut declared =
            records.flat_map(|it| &it.members).map(|it| &it.ty).chain(self.tree.variables.values().map(|it| &it.ty));
        let has_bools =
            declared.any(|ty| std::iter::successors(Some(ty), |it| it.element()).any(|it| it.kind == Kind::Bool));
        numbers.extend(has_bools.then_some(Type::Bool).into_iter().chain([Type::Void.pointer_to()]));
        others.extend(floats::CELLS.into_iter().filter(|_| self.facts.tests_floats).chain([
            UNKNOWN,
            Type::Mutex,
            Type::Cond,
        ]));
        (numbers, others)
    }

    /// Whether a pointer that shows bytes, or no type, may lead to other cells.
    pub(super) fn may_be_disguised(&self, start: &Expr) -> bool {
        !self.tree.is_big_endian
            && match start.ty().element() {
                Some(Type::Void) => self.facts.disguises.as_void,
                Some(ty) if ty.aliases(&BYTE) => {
                    self.facts.disguises.as_bytes
                        && pointer::target(start.clone()).path.is_empty()
                        && !self.is_direct(&pointer::target(start.clone()))
                }
                _ => false,
            }
    }

    /// Whether the place is an integer that a cast has laid over bytes.
    pub(super) fn is_over_bytes(&self, place: &Place) -> bool {
        let (Root::Deref(address), []) = (&place.root, place.path.as_slice()) else { return false };
        let shows_bytes = pointer::uncast(address).ty().element().is_some_and(|ty| ty.aliases(&BYTE));
        shows_bytes && has_bytes(place.ty()) && self.size(place.ty()) > 1 && !self.tree.is_big_endian
    }

    /// The same, or a byte that may be part of something wider.
    pub(super) fn may_be_recast(&self, place: &Place) -> bool {
        self.is_over_bytes(place) || self.may_be_disguised(&pointer::address(place.clone()))
    }

    fn bytes_under(&self, place: &Place) -> Vec<Place> {
        let start = pointer::uncast(&pointer::address(place.clone())).clone();
        (0..self.size(place.ty())).map(|at| pointer::target(pointer::offset(start.clone(), wide(at)))).collect()
    }

    pub(super) fn load_recast(&mut self, place: &Place, quote: Quote) -> Lowered<Expr> {
        self.pick(is_cell(place), place.ty().clone(), |this, is_own| {
            if is_own {
                return this.load(place, true, quote)?.scalar();
            }
            if this.is_over_bytes(place) {
                let bytes = this.bytes_under(place).into_iter().map(|byte| this.load(&byte, true, quote)?.scalar());
                return Ok(assembled(bytes.collect::<Lowered<Vec<_>>>()?, place.ty()));
            }
            let fetched = this.nothing_fetched();
            this.fetch(&pointer::address(place.clone()), &fetched, quote);
            if this.tree.profiles.assume(Convention::UnsetValuesAreArbitrary) {
                this.graph
                    .unsupported_if(fold::not(fetched.is_set.read()), || "a byte of a value that was never set".into());
            }
            let value = fold::select(fetched.is_set.read(), fetched.bits.read(), Expr::unset(Type::U64));
            this.check_set(value, || format!("{} is read before it is set", quote()));
            Ok(fetched.bits.read())
        })
    }

    pub(super) fn store_recast(&mut self, place: &Place, value: Expr, quote: Quote) -> Lowered<()> {
        let value = self.freeze_scalar(fold::cast(value, place.ty()))?;
        self.either(is_cell(place), |this, is_own| {
            if is_own {
                return this.store(place, Value::Scalar(value.clone()), quote);
            }
            let stores = this.bytes_under(place).into_iter().zip(0..).map(|(byte, at)| (byte, byte_of(&value, at)));
            this.store_cells(stores.collect(), quote)
        });
        Ok(())
    }

    /// The bytes in a row of cells, each with its offset, if they are integers with no gaps.
    pub(super) fn packed_size(&self, row: &[(u64, Place)]) -> Option<u64> {
        let end =
            |end, (at, cell): &(u64, Place)| (end == *at && has_bytes(cell.ty())).then(|| end + self.size(cell.ty()));
        row.iter().try_fold(0, end).filter(|_| !self.tree.is_big_endian)
    }

    /// Copies between two such rows.
    pub(super) fn repack(&mut self, [targets, sources]: [&[(u64, Place)]; 2], quotes: [Quote; 2]) -> Lowered<()> {
        let mut bytes = Vec::new();
        for (_, source) in sources {
            let value = self.load(source, false, quotes[1])?.scalar()?;
            bytes.extend(
                (0..self.size(source.ty())).map(|at| (byte_of(&value, at), fold::unary(UnaryOp::IsSet, value.clone()))),
            );
        }
        let (mut bytes, mut stores) = (bytes.into_iter(), Vec::new());
        for (_, target) in targets {
            let (own, are_set): (Vec<_>, Vec<_>) = bytes.by_ref().take(self.size(target.ty()) as usize).unzip();
            let is_set = fold::all(are_set.clone());
            if !are_set.iter().all_equal() {
                self.graph.unsupported_if(fold::and(fold::any(are_set), fold::not(is_set.clone())), || PART.into());
            }
            stores.push((
                target.clone(),
                fold::select(is_set, assembled(own, target.ty()), Expr::unset(target.ty().clone())),
            ));
        }
        self.store_cells(stores, quotes[0])
    }

    fn nothing_fetched(&mut self) -> Fetched {
        self.module.types.note(Oddity::Bytes);
        let fetched = Fetched {
            bits: self.temporary(Type::U64),
            count: self.temporary(Type::U64),
            is_set: self.temporary(Type::Bool),
        };
        self.graph.store(fetched.holding(wide(0), wide(0), Expr::bool(true)));
        fetched
    }

    /// Reads the cell that holds this byte, from that byte on.
    fn fetch(&mut self, address: &Expr, into: &Fetched, quote: Quote) {
        let ((numbers, others), skipped, end) = (self.kinds(), self.temporary(Type::U64), self.graph.new_step());
        let start =
            |kind, skipped| view(&moved(address, fold::unary(UnaryOp::Neg, fold::cast(skipped, &Type::I64))), kind);
        self.check_bounds(&view(address, &BYTE), quote);
        let arms = numbers.iter().map(|kind| (kind, self.graph.new_step())).collect_vec();
        for &(kind, arm) in &arms {
            for back in (0..self.size(kind)).map(wide) {
                self.graph.store_and_leave_if(
                    is_cell(&start(kind, back.clone())),
                    vec![(skipped.clone(), back)],
                    Exit::Goto(arm),
                );
            }
        }
        // The cell of a floating-point number or a lock may be shorter than it is.
        let reach = |kind: &Type| if kind.is_sync() { 1 } else { 8 };
        let is_other =
            others.iter().flat_map(|kind| (0..reach(kind)).map(|back| is_cell(&start(kind, wide(back)))).collect_vec());
        self.graph.unsupported_if(fold::any(is_other), || NO_BYTES.into());
        self.graph.store_and_leave_if(
            Expr::bool(true),
            into.holding(wide(0), wide(1), Expr::bool(true)),
            Exit::Goto(end),
        );
        for (kind, arm) in arms {
            self.graph.resume(arm);
            let value = self.load(&start(kind, skipped.read()), false, quote).and_then(Value::scalar);
            let Some(value) = self.graph.settle(value) else { continue };
            if kind.is_pointer() {
                self.graph.unsupported_if(self.is_program_address(&value), || NO_BYTES.into());
            }
            let bits = fold::binary(BinaryOp::Shr, fold::cast(value.clone(), &Type::U64), in_bits(skipped.read()));
            let count = fold::binary(BinaryOp::Sub, wide(self.size(kind)), skipped.read());
            self.graph.store_and_leave_if(
                Expr::bool(true),
                into.holding(bits, count, fold::unary(UnaryOp::IsSet, value)),
                Exit::Goto(end),
            );
        }
        self.graph.resume(end);
    }

    /// Whether it points to an object or a function, and so is another number in the compiled C.
    fn is_program_address(&self, pointer: &Expr) -> Expr {
        let functions = self
            .facts
            .pointed_to
            .iter()
            .map(|&it| fold::binary(BinaryOp::Eq, pointer.clone(), pointer::to_routine(it)));
        fold::or(fold::unary(UnaryOp::IsAddress, pointer.clone()), fold::any(functions))
    }

    /// Stores so many bytes, lowest first, whatever cells either side has.
    pub(super) fn move_bytes(&mut self, to: &Expr, from: Supply, size: &Expr, quotes: [Quote; 2]) -> Lowered<()> {
        if self.tree.is_big_endian {
            return Err(Unsupported::because("memory as bytes, on a big-endian target"));
        }
        let ((numbers, others), fetched) = (self.kinds(), self.nothing_fetched());
        let (done, [head, unlike, end]) = (self.temporary(Type::U64), [(); 3].map(|()| self.graph.new_step()));
        let size = fold::cast(size.clone(), &Type::U64);
        let starts_before = |kind| {
            (1..self.size(kind) as i128)
                .map(move |back| is_cell(&view(&moved(to, Expr::constant(-back, Type::I64)), kind)))
        };
        let starts_inside = fold::any(numbers.iter().flat_map(starts_before));
        self.graph.unsupported_if(fold::and(compare(BinaryOp::Ne, &size, 0), starts_inside), || PART.into());
        self.graph.store([(done.clone(), wide(0))]);
        self.graph.enter(head);
        self.graph.leave_if(fold::binary(BinaryOp::Ge, done.read(), size.clone()), Exit::Goto(end));
        let (target, left) = (moved(to, done.read()), fold::binary(BinaryOp::Sub, size, done.read()));
        let go_on = |this: &mut Self, bytes| {
            this.graph.store([(done.clone(), fold::binary(BinaryOp::Add, done.read(), bytes))]);
            this.graph.leave(Exit::Goto(head));
        };
        let source = match from {
            Supply::At(start) => Some(moved(start, done.read())),
            Supply::Repeated(_) => None,
        };
        let from = source.as_ref().map_or(from, Supply::At);

        // A cell that gets its like, or zeroes, needs no bytes. An unset one that gets only a part of that stays unset.
        for kind in numbers.iter().chain(&others).filter(|kind| source.is_none() || !kind.is_sync()) {
            let (cell, width) = (view(&target, kind), wide(self.size(kind)));
            let is_plain = match from {
                Supply::At(source) => is_cell(&view(source, kind)),
                Supply::Repeated(byte) => compare(BinaryOp::Eq, byte, 0),
            };
            self.only_if(fold::and(is_cell(&cell), is_plain), |this| {
                this.only_if(fold::binary(BinaryOp::Ge, left.clone(), width.clone()), |this| {
                    match from {
                        Supply::At(source) => this.copy_element([&cell, &view(source, kind)], quotes)?,
                        Supply::Repeated(_) => this.store(&cell, this.zeroes(&cell), quotes[0])?,
                    }
                    go_on(this, width.clone());
                    Ok(())
                });
                if has_bytes(kind) && this.size(kind) > 1 {
                    this.graph.leave_if(fold::not(fold::unary(UnaryOp::IsSet, cell.read())), Exit::Goto(end));
                }
                this.graph.leave(Exit::Goto(unlike));
                Ok(())
            });
        }
        self.graph.enter(unlike);
        self.check_bounds(&view(&target, &BYTE), quotes[0]);
        self.graph
            .unsupported_if(fold::any(others.iter().map(|kind| is_cell(&view(&target, kind)))), || NO_BYTES.into());
        let width = numbers
            .iter()
            .fold(wide(1), |rest, kind| fold::select(is_cell(&view(&target, kind)), wide(self.size(kind)), rest));
        let width = self.freeze_scalar(width)?;
        let count =
            self.freeze_scalar(fold::select(fold::binary(BinaryOp::Lt, left.clone(), width.clone()), left, width))?;
        let value = self.gather(from, &count, &fetched, quotes[1]);
        let value = self.freeze_scalar(value)?;
        for kind in &numbers {
            let cell = view(&target, kind);
            self.only_if(is_cell(&cell), |this| {
                this.store_low_bytes(&cell, &value, &count, quotes[0]).map(|()| go_on(this, count.clone()))
            });
        }
        go_on(self, count);
        self.graph.resume(end);
        Ok(())
    }

    /// The next bytes, at most eight, as one number. It is unset if they all are.
    fn gather(&mut self, from: Supply, count: &Expr, fetched: &Fetched, quote: Quote) -> Expr {
        let (value, set) = (self.temporary(Type::U64), self.temporary(Type::U64));
        self.graph.store([(value.clone(), wide(0)), (set.clone(), wide(0))]);
        self.count_up(Some(count), |this, index, _| {
            let (byte, mut stores) = match from {
                Supply::Repeated(byte) => (byte.clone(), Vec::new()),
                Supply::At(start) => {
                    this.only_if(compare(BinaryOp::Eq, &fetched.count.read(), 0), |this| {
                        this.fetch(&moved(start, index.clone()), fetched, quote);
                        Ok(())
                    });
                    let rest = fold::binary(BinaryOp::Shr, fetched.bits.read(), wide(8));
                    (
                        byte_of(&fetched.bits.read(), 0),
                        vec![(fetched.bits.clone(), rest), (fetched.count.clone(), plus(fetched.count.read(), -1))],
                    )
                }
            };
            let placed = fold::binary(BinaryOp::Shl, fold::cast(byte, &Type::U64), in_bits(index.clone()));
            stores.push((value.clone(), fold::binary(BinaryOp::BitOr, value.read(), placed)));
            stores.push((
                set.clone(),
                fold::binary(BinaryOp::Add, set.read(), fold::cast(fetched.is_set.read(), &Type::U64)),
            ));
            this.graph.store(stores);
            Ok(())
        });
        let is_set = fold::binary(BinaryOp::Eq, set.read(), count.clone());
        self.graph.unsupported_if(fold::and(fold::not(is_set.clone()), compare(BinaryOp::Ne, &set.read(), 0)), || {
            PART.into()
        });
        fold::select(is_set, value.read(), Expr::unset(Type::U64))
    }

    /// Stores what is left of so many bytes after whole cells like this one. It stays unset if it is.
    pub(super) fn store_rest(&mut self, cell: &Place, value: &Expr, size: &Expr, quote: Quote) -> Lowered<()> {
        let width = self.size(cell.ty());
        if !cell.ty().is_scalar() || cell.ty().is_sync() || width > 8 || self.tree.is_big_endian {
            return Err(Unsupported::because(PART));
        }
        // The step tells a native run that the C does not read the cell.
        self.choose(Type::Bool, Choice::Outside("__part".into()));
        self.check_access(cell, quote);
        let count = fold::binary(BinaryOp::Rem, fold::cast(size.clone(), &Type::U64), wide(width));
        let low = fold::binary(
            BinaryOp::BitAnd,
            fold::cast(value.clone(), &Type::U64),
            fold::unary(UnaryOp::BitNot, above(&count)),
        );
        let low = fold::select(fold::unary(UnaryOp::IsSet, value.clone()), low, Expr::unset(Type::U64));
        self.only_if(fold::unary(UnaryOp::IsSet, cell.read()), |this| this.store_low_bytes(cell, &low, &count, quote));
        Ok(())
    }

    fn store_low_bytes(&mut self, cell: &Place, value: &Expr, count: &Expr, quote: Quote) -> Lowered<()> {
        let (ty, is_set) = (cell.ty(), fold::unary(UnaryOp::IsSet, value.clone()));
        let is_part = fold::and(Expr::bool(self.size(ty) > 1), compare(BinaryOp::Lt, count, self.size(ty).into()));
        let kept = self.pick(is_part, Type::U64, |this, is_part| match is_part {
            true if ty.is_pointer() => Err(Unsupported::because(PART)),
            true => {
                let old = this.load(cell, false, quote)?.scalar()?;
                this.graph.unsupported_if(
                    fold::not(fold::and(fold::unary(UnaryOp::IsSet, old.clone()), is_set.clone())),
                    || PART.into(),
                );
                Ok(fold::binary(BinaryOp::BitAnd, fold::cast(old, &Type::U64), above(count)))
            }
            false => Ok(wide(0)),
        })?;
        let new = fold::binary(BinaryOp::BitOr, fold::cast(value.clone(), &Type::U64), kept);
        if *ty == Type::Bool {
            self.graph.unsupported_if(compare(BinaryOp::Gt, &new, 1), || "a `_Bool` that is neither 0 nor 1".into());
        }
        let new = fold::select(is_set, self.convert(new, ty)?, Expr::unset(ty.clone()));
        self.store(cell, Value::Scalar(new), quote)
    }
}

impl Fetched {
    fn holding(&self, bits: Expr, count: Expr, is_set: Expr) -> Vec<(Place, Expr)> {
        vec![(self.bits.clone(), bits), (self.count.clone(), count), (self.is_set.clone(), is_set)]
    }
}
