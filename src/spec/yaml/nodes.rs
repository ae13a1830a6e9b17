//! The pieces that a document is made of. They remember their lines, and choose how they are laid out.

use std::{borrow::Cow, fmt, marker::PhantomData, ops::Deref};

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{Error, MapAccess, SeqAccess, Visitor, value::MapAccessDeserializer},
};
use serde_saphyr::{FlowMap, FlowSeq, SpaceAfter, Spanned, Tagged};

/// The most characters in a list or map that is written on one line.
const INLINE_WIDTH: usize = 80;

/// Gives a wrapper the schema of another type.
macro_rules! same_schema {
    ($wrapper:ty, $other:ty $(, $parameter:ident)?) => {
        impl$(<$parameter: JsonSchema>)? JsonSchema for $wrapper {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                <$other>::schema_name()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                generator.subschema_for::<$other>()
            }
        }
    };
}

/// A value, and its line in the file that it was read from.
#[derive(Default, PartialEq)]
pub struct At<T> {
    pub value: T,
    pub line: u32,
}
same_schema!(At<T>, T, T);

impl<T> From<T> for At<T> {
    fn from(value: T) -> Self {
        Self { value, line: 0 }
    }
}

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: Serialize> Serialize for At<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.value.serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for At<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Spanned::deserialize(deserializer).map(|it| Self { value: it.value, line: it.referenced.line() as u32 })
    }
}

/// A name, a type, an expression or a line. It is read as written, whatever YAML would make of it.
#[derive(PartialEq)]
pub struct Text(pub At<String>);

impl Text {
    pub fn new(text: impl ToString) -> Self {
        Self(text.to_string().into())
    }

    pub fn line(&self) -> u32 {
        self.0.line
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (self.parse::<i64>(), self.parse::<bool>()) {
            (Ok(number), _) if number.to_string() == **self => serializer.serialize_i64(number),
            (_, Ok(truth)) => serializer.serialize_bool(truth),
            _ => serializer.serialize_str(self),
        }
    }
}

/// YAML takes the `!` of `! done` for a tag, and dropping it would turn the condition round.
impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match At::<Tagged<String>>::deserialize(deserializer)? {
            At { value: Tagged(value, None), line } => Ok(Self(At { value, line })),
            _ => Err(D::Error::custom("YAML reads this `!` as a tag")),
        }
    }
}

impl JsonSchema for Text {
    fn schema_name() -> Cow<'static, str> {
        "Text".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "integer", "boolean", "null"]})
    }
}

/// Whether they read well on one line: short, and with nothing that YAML would need quoted there.
fn fits_inline<'a>(texts: impl Iterator<Item = &'a Text> + Clone) -> bool {
    texts.clone().map(|text| text.len() + 2).sum::<usize>() <= INLINE_WIDTH
        && texts.into_iter().all(|text| !text.contains(['[', ',', ':']))
}

/// A value that may be left out. Unlike with an `Option`, `when:` and `returns: NULL` are not left out.
#[derive(PartialEq, Serialize)]
#[serde(transparent)]
pub struct Maybe<T>(pub Option<T>);
same_schema!(Maybe<T>, T, T);

impl<T> Default for Maybe<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> From<T> for Maybe<T> {
    fn from(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T> Deref for Maybe<T> {
    type Target = Option<T>;

    fn deref(&self) -> &Option<T> {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Maybe<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(deserializer).map(Self::from)
    }
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(transparent)]
pub struct List(pub Vec<Text>);
same_schema!(List, Vec<Text>);

impl FromIterator<String> for List {
    fn from_iter<I: IntoIterator<Item = String>>(texts: I) -> Self {
        Self(texts.into_iter().map(Text::new).collect())
    }
}

impl Serialize for List {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if fits_inline(self.0.iter()) { FlowSeq(&self.0).serialize(serializer) } else { self.0.serialize(serializer) }
    }
}

/// A map that keeps its order.
#[derive(PartialEq)]
pub struct Table<T>(pub Vec<(Text, T)>);
same_schema!(Table<T>, IndexMap<String, T>, T);

/// How a table of these is laid out.
pub trait Entry: Serialize + Sized {
    /// Whether a blank line follows each.
    const IS_SPACED: bool = false;

    fn are_inline(_entries: &[(Text, Self)]) -> bool {
        false
    }
}

impl Entry for i128 {}

impl<T: Serialize> Entry for Inline<T> {}

impl Entry for Text {
    fn are_inline(entries: &[(Text, Self)]) -> bool {
        fits_inline(entries.iter().flat_map(|(key, value)| [key, value]))
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: ToString, T> FromIterator<(K, T)> for Table<T> {
    fn from_iter<I: IntoIterator<Item = (K, T)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(key, value)| (Text::new(key), value)).collect())
    }
}

impl<T: Entry> Serialize for Table<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let entries = self.0.iter().map(|(key, value)| (&**key, value));
        if T::are_inline(&self.0) {
            FlowMap(entries.collect::<IndexMap<_, _>>()).serialize(serializer)
        } else if T::IS_SPACED {
            serializer.collect_map(entries.map(|(key, value)| (key, SpaceAfter(value))))
        } else {
            serializer.collect_map(entries)
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Table<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Entries<T> {
            type Value = Table<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a map")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Table<T>, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Table)
            }
        }

        deserializer.deserialize_map(Entries(PhantomData))
    }
}

/// A small record, written on one line.
#[derive(Deserialize, PartialEq)]
#[serde(transparent)]
pub struct Inline<T>(pub T);
same_schema!(Inline<T>, T, T);

impl<T: Serialize> Serialize for Inline<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        FlowMap(&self.0).serialize(serializer)
    }
}

/// Values for places, in order.
#[derive(JsonSchema, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Stores {
    /// A value for the whole of a scalar variable. Only `initial` has this form.
    Whole(Text),
    /// A value for each place.
    Map(Table<Text>),
    /// Several maps, since one cannot name a place twice.
    Maps(Vec<Table<Text>>),
}

impl<'de> Deserialize<'de> for Stores {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(StoresVisitor)
    }
}

/// Serde's own untagged enums would lose the lines.
struct StoresVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $scalar:ty),*) => {$(
        fn $method<E>(self, value: $scalar) -> Result<Stores, E> {
            Ok(Stores::Whole(Text::new(value)))
        }
    )*};
}

impl<'de> Visitor<'de> for StoresVisitor {
    type Value = Stores;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value, or a map from places to values")
    }

    visit_scalars!(visit_str: &str, visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128);

    fn visit_unit<E>(self) -> Result<Stores, E> {
        Ok(Stores::Whole(Text::new("NULL")))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Stores, A::Error> {
        Table::deserialize(MapAccessDeserializer::new(map)).map(Stores::Map)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut maps: A) -> Result<Stores, A::Error> {
        std::iter::from_fn(|| maps.next_element().transpose()).collect::<Result<_, _>>().map(Stores::Maps)
    }
}
