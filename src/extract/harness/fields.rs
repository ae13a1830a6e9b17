//! The pointers in a struct that a client passes. Each is guessed and supplied much as an argument is.

use itertools::Itertools;

use super::{
    Guess, Interface, Pointer,
    edit::{has_part, last_field},
    interface::{LENGTHS, unknown_extent, words},
    usage::Usage,
};
use crate::spec::{FunctionId, Place, Projection, Type, Unmodelled};

/// A struct with more is not filled in.
const MAX_FIELDS: usize = 24;

impl Pointer {
    /// If it is a link, the struct round it that is of the type that it points to.
    pub fn linked_struct(&self) -> Option<Place> {
        let field = self.field.as_ref()?;
        let mut wholes =
            (0..field.path.len()).rev().map(|length| Place { path: field.path[..length].to_vec(), ..field.clone() });
        wholes.find(|whole| self.points_to(whole.ty()))
    }
}

impl Interface<'_> {
    /// Those that the library ever reads, named as `config->buffer` is. `None` if they cannot be told.
    pub fn fields(&self, function: FunctionId, parent: &Pointer) -> Option<Vec<Pointer>> {
        let spec = &self.program.spec;
        if parent.is_untyped || !matches!(parent.pointee, Some(Type::Struct(_))) {
            return None;
        } else if !parent.usage.is_read && !parent.usage.escapes {
            return Some(Vec::new());
        }
        let cells = Place::deref(spec.functions[function].local_place(parent.local).read()).scalars(&spec.layout);
        let field = |place: Place| {
            let (whole, name) = last_field(&place)?;
            let mut usages = self.field_usages.borrow_mut();
            let usage = usages
                .entry((whole.clone(), name.clone()))
                .or_insert_with(|| Usage::of_field(spec, whole, name))
                .clone()?;
            let is_untyped = place.ty().element() == Some(&Type::Void);
            let is_callback = is_untyped && self.program.callback(name).is_some();
            Some(Pointer {
                name: format!("{}->{}", parent.name, path(&place)).into(),
                pointee: place.ty().element().cloned().filter(|_| !is_callback),
                is_const: !usage.is_written,
                field: Some(place),
                usage,
                is_untyped,
                ..*parent
            })
        };
        let fields = cells.into_iter().filter(|cell| cell.ty().is_pointer()).filter_map(field).collect_vec();
        (fields.len() <= MAX_FIELDS).then_some(fields)
    }

    pub fn pointers_and_fields(&self, function: FunctionId) -> impl Iterator<Item = Pointer> {
        let parameters = self.pointers(function).iter();
        parameters.clone().cloned().chain(parameters.filter_map(move |whole| self.fields(function, whole)).flatten())
    }

    /// Fails with why there is no safe guess.
    pub(super) fn guess_field(&self, pointer: &Pointer, place: &Place) -> Result<Guess, Unmodelled> {
        let (Pointer { name, usage, .. }, layout) = (pointer, &self.program.spec.layout);
        let pointee = pointer.pointee.as_ref().unwrap_or(&Type::Void);
        let length = self
            .length_beside(pointer, place)
            .filter(|_| usage.is_indexed || usage.last_index > 0 || pointer.is_untyped);
        let is_link = pointer.linked_struct().is_some();
        Ok(match length {
            // Only in a ring is a link followed and never tested.
            _ if is_link && usage.is_accessed() && !usage.is_tested => Guess::Itself,
            _ if is_link => Guess::Null,
            _ if !usage.is_accessed() => Guess::Opaque,
            _ if self.handed_out.contains(pointee) || has_part(layout, pointee, Type::is_pointer) || usage.is_freed => {
                return Err(format!("what a client would make `{name}` point to is not modelled").into());
            }
            Some(length) if pointer.is_untyped => Guess::Bytes(length),
            Some(length) => Guess::Elements(length),
            None if pointer.is_const && *pointee == Type::int(8, true) => Guess::Text,
            None if usage.is_indexed || pointer.is_untyped => return Err(unknown_extent(name)),
            None => Guess::Elements(usage.last_index.saturating_add(1).to_string()),
        })
    }

    /// The field that is named as its length is: the one that shares a word with it, or else the next, or the only one.
    fn length_beside(&self, pointer: &Pointer, place: &Place) -> Option<String> {
        let (whole, name) = last_field(place).filter(|(_, name)| pointer.name.ends_with(&***name))?;
        let fields = self.program.spec.layout.fields(whole);
        let is_length = |name: &str| LENGTHS.iter().any(|stem| name.to_lowercase().contains(stem));
        let lengths = fields.iter().filter(|it| matches!(it.ty, Type::Int(_)) && is_length(&it.name)).collect_vec();
        let next = fields.iter().skip_while(|it| it.name != *name).nth(1).filter(|it| lengths.contains(it));
        let akin = lengths.iter().copied().find(|it| words(&it.name).first() == words(name).first());
        let length = akin.or(next).or(lengths.iter().copied().exactly_one().ok())?;
        Some(format!("{}{}", pointer.name.strip_suffix(&**name)?, length.name))
    }
}

fn path(place: &Place) -> String {
    let parts = place.path.iter().map(|(projection, _)| match projection {
        Projection::Field(name) => format!(".{name}"),
        Projection::Index(index) => format!("[{}]", index.as_const().unwrap_or(0)),
    });
    parts.collect::<String>().trim_start_matches('.').into()
}
