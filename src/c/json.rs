//! The part of clang's JSON syntax tree that the reader uses.
//!
//! Clang leaves out a location's file and line where they equal those printed last, so [`parse`]
//! replays every location in document order and fills them in.

use std::{borrow::Cow, sync::Arc};

use serde::Deserialize;

/// Deeper trees are refused, so that the passes over them can recurse.
pub const MAX_DEPTH: usize = 1000;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Node<'a> {
    pub id: &'a str,
    /// Empty for a part of a `for` that is left out.
    pub kind: &'a str,
    pub name: Cow<'a, str>,
    /// What the linker knows it by.
    pub mangled_name: Cow<'a, str>,
    pub loc: Location,
    pub range: Range,
    #[serde(rename = "type")]
    pub ty: Spelling<'a>,
    pub inner: Vec<Node<'a>>,
    /// Stands for `inner` in an array's initialiser that leaves elements out. The filler comes first.
    #[serde(rename = "array_filler")]
    pub array_filler: Vec<Node<'a>>,
    pub value: Option<Box<serde_json::Value>>,
    pub value_category: &'a str,
    pub opcode: &'a str,
    pub cast_kind: &'a str,
    pub storage_class: &'a str,
    pub tag_used: &'a str,
    pub tls: &'a str,
    pub init: &'a str,
    pub decl_id: &'a str,
    pub target_label_decl_id: &'a str,
    pub referenced_member_decl: &'a str,
    pub referenced_decl: Option<Box<Node<'a>>>,
    /// The member of a union that a list initialises.
    pub field: Option<Box<Node<'a>>>,
    pub owned_tag_decl: Option<Box<Node<'a>>>,
    pub arg_type: Option<Box<Spelling<'a>>>,
    pub fixed_underlying_type: Option<Box<Spelling<'a>>>,
    pub compute_result_type: Option<Box<Spelling<'a>>>,
    pub complete_definition: bool,
    pub inline: bool,
    pub is_arrow: bool,
    pub is_bitfield: bool,
    pub is_implicit: bool,
    pub is_postfix: bool,
    pub is_referenced: bool,
    pub is_used: bool,
    pub selected: bool,
    pub variadic: bool,
}

/// A type as clang prints it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spelling<'a> {
    #[serde(borrow)]
    pub qual_type: Cow<'a, str>,
    #[serde(borrow)]
    pub desugared_qual_type: Cow<'a, str>,
    /// Of the typedef that it is, if any.
    pub type_alias_decl_id: &'a str,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Range {
    pub begin: Location,
    pub end: Location,
}

/// One place in a file, or two for a token that comes from a macro.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Location {
    pub file: Option<Arc<str>>,
    pub line: u32,
    pub col: u32,
    pub offset: u32,
    pub tok_len: u32,
    pub is_macro_arg_expansion: bool,
    pub spelling_loc: Option<Box<Location>>,
    pub expansion_loc: Option<Box<Location>>,
}

#[derive(Debug)]
pub enum Problem {
    Malformed(serde_json::Error),
    /// The file and line where the tree passes [`MAX_DEPTH`].
    TooDeep(Option<Arc<str>>, u32),
}

/// Reads the trees in a dump: one, or several if the dump was filtered.
pub fn parse(dump: &str) -> Result<Vec<Node<'_>>, Problem> {
    let mut reader = serde_json::Deserializer::from_str(dump);
    reader.disable_recursion_limit();
    let mut trees: Vec<Node> = reader.into_iter().collect::<Result<_, _>>().map_err(Problem::Malformed)?;
    let mut last = Location::default();
    trees.iter_mut().try_for_each(|tree| tree.replay(&mut last, 0))?;
    Ok(trees)
}

impl<'a> Node<'a> {
    fn replay(&mut self, last: &mut Location, depth: usize) -> Result<(), Problem> {
        [&mut self.loc, &mut self.range.begin, &mut self.range.end].into_iter().for_each(|it| it.replay(last));
        if depth > MAX_DEPTH {
            return Err(Problem::TooDeep(last.file.clone(), last.line));
        }
        self.array_filler.iter_mut().chain(&mut self.inner).try_for_each(|child| child.replay(last, depth + 1))
    }

    pub fn child(&self, kind: &str) -> Option<&Node<'a>> {
        self.inner.iter().find(|child| child.kind == kind)
    }

    pub fn has(&self, kind: &str) -> bool {
        self.child(kind).is_some()
    }

    /// This node and all below it, in the order of the dump.
    pub fn descendants(&self) -> impl Iterator<Item = &Node<'a>> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(node.array_filler.iter().chain(&node.inner).rev());
            Some(node)
        })
    }

    /// The children that are neither attributes nor comments.
    pub fn parts(&self) -> impl Iterator<Item = &Node<'a>> {
        self.inner.iter().filter(|child| !child.kind.ends_with("Attr") && !child.kind.ends_with("Comment"))
    }

    pub fn text(&self) -> Option<&str> {
        self.value.as_ref()?.as_str()
    }

    /// The value of a literal or of a constant that clang worked out.
    pub fn number(&self) -> Option<i128> {
        match self.text() {
            Some("true") => Some(1),
            Some("false") => Some(0),
            Some(digits) => digits.parse().ok(),
            None => self.value.as_ref()?.as_i64().map(i128::from),
        }
    }

    /// The value that clang worked out for the expression of an enumerator, a width or an alignment.
    pub fn constant(&self) -> Option<i128> {
        let expression = self.parts().next()?;
        match expression.kind {
            "ConstantExpr" => expression.number(),
            "ImplicitCastExpr" => expression.constant(),
            _ => None,
        }
    }
}

impl Location {
    fn replay(&mut self, last: &mut Location) {
        self.spelling_loc.iter_mut().chain(&mut self.expansion_loc).for_each(|part| part.replay(last));
        if self.col == 0 {
            return;
        }
        match &self.file {
            Some(file) => last.file = Some(file.clone()),
            None => self.file = last.file.clone(),
        }
        match self.line {
            0 => self.line = last.line,
            line => last.line = line,
        }
    }

    /// Where the token stands, or the macro that gave it.
    pub fn site(&self) -> &Location {
        self.expansion_loc.as_deref().unwrap_or(self)
    }
}
