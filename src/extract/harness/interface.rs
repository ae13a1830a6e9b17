//! What the API's pointers are for, as a C programmer would tell from the code.

use std::{
    cell::RefCell,
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
};

use itertools::Itertools;

use super::{
    edit::{has_part, last_field, uncast},
    extent::factors,
    handles::Provenance,
    usage::Usage,
};
use crate::{
    c,
    spec::{
        BinaryOp, EffectKind, Expr, ExprKind, Function, FunctionId, Lifetime, LocalId, Name, Operation, Place, Role,
        Spec, Step, Type, Unmodelled, c_name,
    },
};

pub(super) const MAKERS: [&str; 6] = ["init", "create", "new", "open", "make", "setup"];
pub(super) const LENGTHS: [&str; 9] = ["len", "size", "sz", "count", "cnt", "num", "bytes", "cap", "nmemb"];
const POSITIONS: [&str; 5] = ["index", "idx", "offset", "pos", "timeout"];

pub struct Interface<'a> {
    pub(super) program: &'a c::Program,
    pointers: BTreeMap<FunctionId, Vec<Pointer>>,
    /// The types whose pointers some function hands out, moves, or frees.
    pub(super) handed_out: HashSet<Type>,
    indexed: HashSet<Type>,
    freed: HashSet<Type>,
    pub(super) field_usages: RefCell<HashMap<(Type, Name), Option<Usage>>>,
}

/// A pointer parameter of an API function, or a field of what one points to.
#[derive(Clone)]
pub struct Pointer {
    pub local: LocalId,
    pub(super) field: Option<Place>,
    pub name: Name,
    pub usage: Usage,
    pub(super) position: u8,
    /// `None` for a function. For a `void *`, it is what the function converts that to.
    pub pointee: Option<Type>,
    pub(super) is_untyped: bool,
    pub(super) is_const: bool,
}

/// How a function makes an object.
#[derive(Clone, Copy, PartialEq)]
pub enum Making {
    Returns,
    /// It stores a pointer to it through a parameter.
    Stores,
    /// It fills in the caller's struct.
    Fills,
}

/// What a pointer argument points to, if nobody says.
pub enum Guess {
    /// A number, or an expression over the parameters.
    Elements(String),
    Bytes(String),
    Text,
    Opaque,
    Null,
    Itself,
    /// A field of the shared object.
    Within(String),
    /// With whether the call takes it back.
    Kept(Provenance, bool),
}

impl Pointer {
    pub fn is_callback(&self) -> bool {
        self.pointee.is_none()
    }

    pub fn can_be_opaque(&self) -> bool {
        (self.is_untyped || self.is_field()) && !self.is_callback()
    }

    pub fn is_field(&self) -> bool {
        self.field.is_some()
    }

    pub fn place(&self, function: &Function) -> Place {
        self.field.clone().unwrap_or_else(|| function.local_place(self.local))
    }

    pub(super) fn points_to(&self, ty: &Type) -> bool {
        self.pointee.as_ref() == Some(ty)
    }
}

impl<'a> Interface<'a> {
    pub fn new(program: &'a c::Program) -> Self {
        let spec = &program.spec;
        let pointers: BTreeMap<_, _> = spec.with_role(Role::Api).map(|id| (id, pointers(program, id))).collect();
        let stored = pointers.values().flatten().filter(|it| it.usage.is_written).filter_map(|it| it.pointee.as_ref());
        let results = pointers.keys().filter_map(|&id| result_type(spec, id));
        let handed_out = stored.chain(results).filter(|ty| ty.is_pointer()).filter_map(Type::element);
        let handed_out = handed_out.filter(|ty| matches!(ty, Type::Struct(_))).cloned().collect();
        let target = |pointer: &Expr| pointer.ty().element().cloned();
        let (mut indexed, mut freed) = (HashSet::new(), HashSet::new());
        for step in spec.steps() {
            step.expressions().for_each(|expr| {
                expr.walk(&mut |part| {
                    if let ExprKind::Binary(BinaryOp::Add, base, _) = part.kind() {
                        indexed.extend(target(base));
                    }
                })
            });
            freed.extend(freed_types(step).cloned());
        }
        Self { program, pointers, handed_out, indexed, freed, field_usages: RefCell::default() }
    }

    pub(super) fn api(&self) -> impl Iterator<Item = FunctionId> {
        self.pointers.keys().copied()
    }

    pub fn pointers(&self, function: FunctionId) -> &[Pointer] {
        self.pointers.get(&function).map_or(&[], Vec::as_slice)
    }

    /// The first of the function's pointers to that type.
    pub fn taken(&self, function: FunctionId, ty: &Type) -> Option<&Pointer> {
        self.pointers(function).iter().find(|pointer| pointer.points_to(ty))
    }

    /// The structs that API functions take pointers to, the commonest first.
    pub fn taken_types(&self) -> Vec<Type> {
        let taken = self.pointers.values().flat_map(|it| it.iter().filter_map(|it| it.pointee.as_ref()).unique());
        let taken = taken.filter(|ty| matches!(ty, Type::Struct(_))).collect_vec();
        let counts = taken.iter().copied().counts();
        taken.into_iter().unique().sorted_by_key(|ty| Reverse(counts[ty])).cloned().collect()
    }

    /// How the function would make that struct for others to take, if it were the initialiser.
    pub fn making(&self, function: FunctionId, ty: &Type) -> Option<Making> {
        let result = result_type(&self.program.spec, function).filter(|it| it.is_pointer()).and_then(Type::element);
        let is_written = |pointer: &Pointer| pointer.usage.is_written || pointer.usage.escapes && !pointer.is_const;
        let making = match self.taken(function, ty) {
            Some(pointer) => is_written(pointer).then_some(Making::Fills),
            None if result == Some(ty) || result == Some(&Type::Void) && self.allocates(function, ty) => {
                Some(Making::Returns)
            }
            None => self.taken(function, &ty.clone().pointer_to()).filter(|it| is_written(it)).map(|_| Making::Stores),
        };
        making.filter(|_| self.pointers.keys().any(|&other| other != function && self.taken(other, ty).is_some()))
    }

    /// A name like `initStack` or `lib_setup` counts only if there is no plainer candidate, and nothing calls it.
    pub fn is_named_init(&self, function: FunctionId) -> bool {
        let name = |id: FunctionId| c_name(&self.program.spec.functions[id].name);
        let is_plain = |id| name(id).rsplit('_').next().is_some_and(|last| last.eq_ignore_ascii_case("init"));
        let is_init = |word: &str| {
            ["init", "initialize", "initialise"].contains(&word) || word == "setup" && self.starts_anew(function)
        };
        let is_alike = match words(name(function)).iter().map(String::as_str).collect_vec()[..] {
            [.., "de" | "re" | "un" | "is", _] => false,
            ref words => words.first().into_iter().chain(words.last()).any(|word| is_init(word)),
        };
        let calls_it = |id| id != function && self.program.callees(name(id)).iter().any(|it| **it == *name(function));
        let makes_one = |id| self.handed_out.iter().any(|ty| self.making(id, ty).is_some_and(|it| it != Making::Fills));
        is_plain(function) || is_alike && !self.api().any(|id| is_plain(id) || calls_it(id) || makes_one(id))
    }

    pub fn is_constructor(&self, function: FunctionId, ty: &Type) -> bool {
        let name = c_name(&self.program.spec.functions[function].name);
        let is_named = words(name).iter().any(|word| MAKERS.contains(&word.as_str()));
        match self.making(function, ty) {
            Some(Making::Fills) => {
                self.is_named_init(function)
                    || self.taken(function, ty).is_some_and(|it| it.usage.initialises_lock && is_named)
            }
            Some(_) if self.is_part_of_another(function, ty) => false,
            Some(_) => is_named || self.allocates(function, ty) && !self.links_in(function, ty),
            None => false,
        }
    }

    /// Whether it works on an object that another function makes, as one that gives a node or an iterator does.
    fn is_part_of_another(&self, function: FunctionId, ty: &Type) -> bool {
        let used = self.pointers(function).iter().filter(|it| it.usage.is_written || it.usage.escapes);
        let mut others = used.filter_map(|it| it.pointee.as_ref()).filter(|other| *other != ty);
        others.any(|other| {
            self.api().any(|id| {
                id != function && self.making(id, other) == Some(Making::Returns) && self.allocates(id, other)
            })
        })
    }

    /// Whether it keeps such a pointer in the library's own state.
    fn links_in(&self, function: FunctionId, ty: &Type) -> bool {
        let steps = self.reached_steps(function);
        let mut stored = steps.iter().flat_map(|step| &step.cases).flat_map(|case| &case.updates).map(|it| &it.place);
        stored.any(|place| place.global().is_some() && place.ty().is_pointer() && place.ty().element() == Some(ty))
    }

    pub(super) fn allocates(&self, function: FunctionId, ty: &Type) -> bool {
        self.reached_steps(function).iter().any(|step| {
            matches!(&step.operation, Some(Operation::Allocate { element, lifetime: Lifetime::Heap, .. }) if element == ty)
        })
    }

    pub fn has_effect(&self, function: FunctionId, test: impl Fn(&EffectKind) -> bool) -> bool {
        let steps = self.reached_steps(function);
        steps.iter().flat_map(|step| &step.cases).flat_map(|case| &case.effects).any(|effect| test(&effect.kind))
    }

    /// Whether it makes a lock or a block, as one that resets or resizes the object does.
    pub fn starts_anew(&self, function: FunctionId) -> bool {
        let allocates = |it: &&Step| matches!(it.operation, Some(Operation::Allocate { lifetime: Lifetime::Heap, .. }));
        self.has_effect(function, |kind| matches!(kind, EffectKind::Initialise(_)))
            || self.reached_steps(function).iter().any(allocates)
    }

    pub fn frees(&self, function: FunctionId, ty: &Type) -> bool {
        self.reached_steps(function).into_iter().flat_map(freed_types).any(|it| it == ty)
    }

    /// Its own, and those of the functions that it calls.
    pub fn reached_steps(&self, function: FunctionId) -> Vec<&'a Step> {
        let (mut reached, mut pending, mut steps) = (HashSet::from([function]), vec![function], Vec::new());
        while let Some(function) = pending.pop() {
            let own = self.program.spec.functions[function].steps.values();
            pending.extend(own.clone().filter_map(Step::callee).filter(|callee| reached.insert(*callee)));
            steps.extend(own);
        }
        steps
    }

    /// The struct that each of these initialisers makes.
    pub fn made_by(&self, initialisers: &[FunctionId]) -> Option<Type> {
        let is_made = |ty: &Type| initialisers.iter().all(|&function| self.making(function, ty).is_some());
        self.taken_types().into_iter().find(is_made).filter(|_| !initialisers.is_empty())
    }

    /// The type of the object that clients share, given the roles in this spec.
    pub fn object_type(&self, spec: &Spec) -> Option<Type> {
        self.made_by(&spec.with_role(Role::Initialiser).collect_vec())
    }

    /// What the functions call the object, the commonest name first.
    pub fn object_names(&self, ty: &Type) -> Vec<Name> {
        let names = self.pointers.keys().filter_map(|&id| self.taken(id, ty)).map(|it| &it.name).collect_vec();
        let counts = names.iter().copied().counts();
        names.into_iter().unique().sorted_by_key(|name| Reverse(counts[name])).cloned().collect()
    }

    /// The parameter that is the object or, for an initialiser or a destructor, the address of a pointer to it.
    pub fn handle(&self, function: FunctionId, role: Role, ty: &Type) -> Option<&Pointer> {
        let indirect = || self.taken(function, &ty.clone().pointer_to()).filter(|_| role != Role::Api);
        self.taken(function, ty).or_else(indirect)
    }

    /// Fails with why there is no safe guess. `object` is the type of the shared object.
    pub fn guess(&self, function: FunctionId, pointer: &Pointer, object: Option<&Type>) -> Result<Guess, Unmodelled> {
        let (Pointer { name, usage, .. }, pointee) = (pointer, pointer.pointee.as_ref().unwrap_or(&Type::Void));
        if let Some(place) = &pointer.field {
            return self.guess_field(pointer, place);
        } else if let Some(field) = object.and_then(|ty| self.origin_of(function, pointer, ty)) {
            return Ok(Guess::Within(field));
        } else if let Some((provenance, is_taken_back)) = self.provenance(function, pointer, object) {
            return Ok(Guess::Kept(provenance, is_taken_back));
        } else if Some(pointee) == object || (object.is_some() && pointee.element() == object) {
            return Err(format!("`{name}` would be a second object, which no call is known to make").into());
        } else if *pointee == Type::Void && usage.is_freed {
            return Err(format!("`{name}` is freed, and no call is known to hand out such a block").into());
        }
        let guess = match self.length(function, pointer) {
            Some(length) if pointer.is_untyped => {
                let scale = object.and_then(|ty| self.scale_of(function, &length, ty));
                Guess::Bytes([length].into_iter().chain(scale).join(" * "))
            }
            Some(length) => Guess::Elements(length),
            None if pointer.is_untyped && !usage.is_accessed() => return Ok(Guess::Opaque),
            None if pointer.is_const && !pointer.is_untyped && *pointee == Type::int(8, true) => Guess::Text,
            None if usage.is_indexed
                || usage.escapes && self.indexed.contains(pointee)
                || *pointee == Type::Void
                || pointer.is_untyped && usage.last_index > 0 =>
            {
                return Err(unknown_extent(name));
            }
            None => Guess::Elements(usage.last_index.saturating_add(1).to_string()),
        };
        let element = if matches!(guess, Guess::Bytes(_)) { &BYTE } else { pointee };
        self.obstacle(pointer, element).map_or(Ok(guess), Err)
    }

    /// The field of the shared object that the function subtracts from the pointer, which C allows only in one array.
    fn origin_of(&self, function: FunctionId, pointer: &Pointer, object: &Type) -> Option<String> {
        let (spec, handle) = (&self.program.spec, self.taken(function, object)?);
        let mut fields = spec.layout.fields(object).iter().filter(|field| field.ty.is_pointer());
        let field =
            fields.find(|it| pointer.usage.copies.are_measured_from(&spec.functions[function], object, &it.name))?;
        Some(format!("{}->{}", handle.name, field.name))
    }

    /// The field of the shared object that the function multiplies this parameter by, as a count by an element's size.
    fn scale_of(&self, function: FunctionId, length: &str, object: &Type) -> Option<String> {
        let (code, handle) = (&self.program.spec.functions[function], self.taken(function, object)?);
        let parameter = code.parameters().find(|&it| c_name(&code.locals[it].name) == length)?;
        let field = factors(code, &code.local_place(parameter))
            .into_iter()
            .find_map(|factor| last_field(factor).filter(|(whole, _)| *whole == object).map(|(_, name)| name))?;
        Some(format!("{}->{field}", handle.name))
    }

    /// Why the client cannot pass memory of its own, with these elements.
    pub(super) fn obstacle(&self, pointer: &Pointer, element: &Type) -> Option<Unmodelled> {
        let (Pointer { name, usage, .. }, layout) = (pointer, &self.program.spec.layout);
        let is_freed_later = self.freed.contains(element) || pointer.is_untyped && self.freed.contains(&Type::Void);
        let why = if layout.cell_count(element) == 0
            || layout.cell_count(element) > MAX_CELLS
            || (usage.is_read || usage.escapes) && has_part(layout, element, cannot_be_made)
        {
            "is of a type that a client cannot fill in"
        } else if usage.escapes && (usage.is_freed || is_freed_later) {
            "is kept by the library, which may or may not own it"
        } else {
            return None;
        };
        Some(format!("what `{name}` points to {why}, which is not modelled").into())
    }

    /// The parameters beside the pointer that give its length, as an expression.
    pub(super) fn length(&self, function: FunctionId, pointer: &Pointer) -> Option<String> {
        let (spec, usage) = (&self.program.spec, &pointer.usage);
        let parameters = &self.program.signature(function)?.parameters;
        let is_array = usage.is_indexed || usage.last_index > 0 || usage.escapes && !pointer.is_untyped;
        let length = |position: usize, by_type: bool| {
            let parameter = parameters.get(position)?;
            let Type::Int(int) = spec.functions[function].locals[parameter.local?].ty else { return None };
            let name = parameter.name.to_lowercase();
            let has = |stems: &[&str]| stems.iter().any(|stem| name.contains(stem));
            let is_size = !int.signed && u64::from(int.bits) == spec.layout.pointer_size * 8;
            let is_length = has(&LENGTHS) || name == "n" || words(&parameter.name).first().is_some_and(|it| it == "n");
            (!has(&POSITIONS) && (is_length || by_type && is_size)).then_some(&*parameter.name)
        };
        let position = usize::from(pointer.position);
        if matches!(pointer.pointee, Some(Type::Struct(_))) && !pointer.is_untyped && !usage.is_indexed {
            return None;
        }
        match length(position + 1, is_array) {
            Some(size) if let Some(count) = length(position + 2, false).filter(|_| pointer.is_untyped) => {
                Some(format!("{size} * {count}"))
            }
            Some(length) => Some(length.into()),
            // Two buffers may share the length after them, and some APIs put the length first.
            None if usage.is_indexed => {
                let is_pointer = parameters.get(position + 1).is_some_and(|next| next.pointee.is_some());
                let shared = length(position + 2, true).filter(|_| is_pointer);
                shared.or_else(|| length(position.checked_sub(1)?, false)).map(String::from)
            }
            None => None,
        }
    }
}

pub(super) const BYTE: Type = Type::int(8, false);

/// No buffer of a client's has more cells than this.
pub const MAX_CELLS: u64 = 4096;

fn freed_types(step: &Step) -> impl Iterator<Item = &Type> {
    step.cases.iter().flat_map(|case| &case.effects).filter_map(|effect| match &effect.kind {
        EffectKind::Free(block, Lifetime::Heap) => uncast(block).ty().element(),
        _ => None,
    })
}

fn pointers(program: &c::Program, id: FunctionId) -> Vec<Pointer> {
    let (spec, parameters) = (&program.spec, program.signature(id).into_iter().flat_map(|it| &it.parameters));
    let pointer = |(position, parameter): (usize, &c::Parameter)| {
        let local = parameter.local.filter(|&local| spec.functions[id].locals[local].ty.is_pointer())?;
        Some(Pointer {
            local,
            field: None,
            name: parameter.name.clone(),
            usage: Usage::of(spec, id, local),
            position: position.try_into().ok()?,
            pointee: (!parameter.is_function_pointer).then(|| parameter.pointee.clone().unwrap_or(Type::Void)),
            is_untyped: spec.functions[id].locals[local].ty.element() == Some(&Type::Void),
            is_const: parameter.points_to_const,
        })
    };
    parameters.enumerate().filter_map(pointer).collect()
}

/// The reader's own cells for a semaphore or a floating-point number, which cannot hold just any value.
pub fn is_stand_in(ty: &Type) -> bool {
    stands_for(ty, &[""])
}

pub(super) fn stands_for(ty: &Type, kinds: &[&str]) -> bool {
    let Type::Struct(name) = ty else { return false };
    name.strip_prefix("__bimap_").is_some_and(|rest| kinds.iter().any(|kind| rest.starts_with(kind)))
}

/// Nothing says what a semaphore or a barrier of the client's would count.
fn cannot_be_made(ty: &Type) -> bool {
    is_stand_in(ty) && !stands_for(ty, &["float", "mutex", "recursive_mutex", "lock", "condition"])
}

pub(super) fn unknown_extent(name: &str) -> Unmodelled {
    let advice = format!("add the assumption \"`{name}` points to `E` bytes.\"");
    Unmodelled::advising(format!("how much memory `{name}` points to is not known"), advice)
}

pub(super) fn result_type(spec: &Spec, function: FunctionId) -> Option<&Type> {
    let function = &spec.functions[function];
    function.result().map(|result| &function.locals[result].ty)
}

/// The words of a name in snake case or camel case, in lower case.
pub fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut follows_lower) = (String::new(), false);
    for letter in name.chars() {
        spaced.extend((follows_lower && letter.is_uppercase()).then_some('_').into_iter().chain(letter.to_lowercase()));
        follows_lower = letter.is_lowercase();
    }
    spaced.split('_').map(String::from).collect()
}
