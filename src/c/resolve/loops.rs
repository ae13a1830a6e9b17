//! Notes where a loop is written, for the annotated C.

use std::collections::BTreeMap;

use super::{Declared, Resolver};
use crate::c::{
    json::{Location, Node},
    loops::{self, Head, Written},
    tree::BlockId,
};

const LONGEST_MACRO_HEADER: usize = 400;

impl Resolver<'_> {
    /// `block` is the one that holds just this loop. `test` is made before each round.
    pub(super) fn note_loop(&mut self, block: BlockId, node: &Node, test: Option<&Node>, body: &Node) {
        let keyword = &node.range.begin;
        let Some(source) = self.user_source(keyword) else { return };
        let is_plain = keyword.expansion_loc.is_none();
        let start = (is_plain || self.starts_macro(keyword)).then_some(keyword.site().offset as usize);
        let (first, head, after): (_, fn(usize) -> Head, _) =
            test.map_or((body, Head::Body, [")", "do"]), |test| (test, Head::Test, ["(", ";"]));
        let first = first.range.begin.site();
        let follows = |text: &[u8]| after.iter().any(|token| text.trim_ascii_end().ends_with(token.as_bytes()));
        let is_in_place = is_plain && first.file == keyword.file && self.text_before(first).is_some_and(follows);
        let written =
            Written { source, number: block.as_u32(), start, head: is_in_place.then(|| head(first.offset as usize)) };

        let declared = self.types.scopes.iter().skip(1).flat_map(|scope| &scope.values);
        let names = declared.map(|(name, declared)| match declared {
            Declared::Variable(variable, _) => (name.clone(), Some(*variable)),
            _ => (name.clone(), None),
        });
        // Of two with one name, the inner one comes later.
        let names = names.collect::<BTreeMap<_, _>>().into_iter().collect();
        let next_variable = self.tree.variables.next_key();
        self.tree.loops.insert(block, loops::Declared { written, names, next_variable });
    }

    /// Whether the token is the first in the definition of the macro that is named where it stands.
    fn starts_macro(&mut self, token: &Location) -> bool {
        let Some((name, before)) = self.token(token.site()).zip(self.text_before(token)) else { return false };
        let before = String::from_utf8_lossy(&before[before.len().saturating_sub(LONGEST_MACRO_HEADER)..]);
        let header = before.rsplit_once("define").and_then(|(_, header)| header.trim_start().strip_prefix(&name));
        let rest = header.map(|it| it.strip_prefix('(').and_then(|it| it.split_once(')')).map_or(it, |(_, rest)| rest));
        rest.is_some_and(|rest| rest.chars().all(|letter| letter.is_whitespace() || letter == '\\'))
    }

    /// The part of the file in which the token is spelled that comes before it.
    fn text_before(&mut self, token: &Location) -> Option<&[u8]> {
        let spelled = token.spelling_loc.as_deref().unwrap_or(token);
        let start = Location { file: spelled.file.clone(), ..Location::default() };
        self.text_from(&start)?.get(..spelled.offset as usize)
    }
}
