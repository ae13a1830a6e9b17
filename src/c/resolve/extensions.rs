//! GNU extensions whose operands the dump leaves out: the `cleanup` and `section` attributes, and inline assembly.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Resolver, spelling::word};
use crate::{
    c::{
        clang,
        ctype::CType,
        json::Node,
        tree::{Part, StatementKind, Storage, Term, TermKind, VariableId},
    },
    error::Result,
    spec::Origin,
};

/// Instructions that only pass the time, and those that order memory.
const IDLE: [&str; 6] = ["nop", "rep", "pause", "yield", "isb", "wfi"];
const FENCES: [&str; 3] = ["mfence", "dmb", "dsb"];
const FENCE_OPTIONS: [&str; 3] = ["sy", "ish", "0xf"];
const LONGEST_ASSEMBLY: usize = 200;
/// The sections whose pointers to functions are called before `main`, and after it.
const CONSTRUCTORS: [&str; 3] = [".init_array", ".preinit_array", ".ctors"];
const DESTRUCTORS: [&str; 2] = [".fini_array", ".dtors"];

/// What each of those attributes names, by clang's id for it. Its two dumps list the attributes in one order.
pub fn operands<'a>(origin: &Origin, file: &str, declarations: &'a [Node<'a>]) -> Result<HashMap<&'a str, String>> {
    const KINDS: [&str; 2] = ["CleanupAttr", "SectionAttr"];
    let nodes = || declarations.iter().flat_map(Node::descendants);
    let is_placed = |node: &Node| !node.init.is_empty() && node.has("SectionAttr");
    if !nodes().any(|node| node.kind == "CleanupAttr" || is_placed(node)) {
        return Ok(HashMap::new());
    }
    let (attributes, outline) = (nodes().filter(|it| KINDS.contains(&it.kind)), clang::outline(origin, file)?);
    let lines = outline.lines().filter_map(|line| line.trim_start_matches([' ', '|', '`', '-']).split_once(' '));
    let operands = lines.filter(|(kind, _)| KINDS.contains(kind));
    let operands = operands.filter_map(|(_, rest)| rest.rsplit_once("> ")?.1.split(['\'', '"']).nth(1));
    let pairs = attributes.zip_longest(operands).map(|pair| pair.both().map(|(node, it)| (node.id, it.into())));
    Ok(pairs.collect::<Option<_>>().unwrap_or_default())
}

/// The words of the instructions, if they are spelled out as strings.
fn instructions(mut text: &str) -> Option<Vec<String>> {
    std::iter::from_fn(|| word(&mut text))
        .all(|word| word.contains("asm") || word.contains("volatile"))
        .then_some(())?;
    let (mut rest, mut code) = (text.trim_start().strip_prefix('(')?.trim_start(), String::new());
    while let Some((literal, after)) = rest.strip_prefix('"').and_then(|it| it.split_once('"')) {
        code += &literal.replace("\\n", " ").replace("\\t", " ").replace(';', " ");
        rest = after.trim_start();
    }
    rest.starts_with([':', ')']).then(|| code.to_lowercase().split_whitespace().map(String::from).collect())
}

impl<'a> Resolver<'a> {
    /// The call that the variable's attribute asks for.
    pub(super) fn cleanup(&mut self, declaration: &Node, variable: VariableId) -> Option<Term> {
        let name = self.attributes.get(declaration.child("CleanupAttr")?.id)?.clone();
        let (ty, span) = (self.tree.variables[variable].ty.clone(), self.span(declaration));
        let address = Term::new(
            TermKind::AddressOf(Term::new(TermKind::Variable(variable), ty.clone()).into()),
            self.types.pointer(ty),
        );
        self.flow.note_use(variable);
        Some(Term::new(TermKind::Call(self.function_named(&name).into(), vec![Term { span, ..address }]), CType::VOID))
    }

    /// Marks the functions that the loader calls because the variable's section lists them.
    pub(super) fn note_section(&mut self, declaration: &Node, variable: VariableId) {
        let section = declaration.child("SectionAttr").and_then(|it| self.attributes.get(it.id));
        let (Some(section), Storage::Static(Some(value))) = (section, &self.tree.variables[variable].storage) else {
            return;
        };
        let is_among = |names: &[&str]| names.iter().any(|name| section.starts_with(name));
        value.walk(&mut |part| {
            if let Part::Term(&Term { kind: TermKind::Routine(id), .. }) = part {
                self.tree.routines[id].is_constructor |= is_among(&CONSTRUCTORS);
                self.tree.routines[id].is_destructor |= is_among(&DESTRUCTORS);
            }
        });
    }

    /// Assembly with no operands that is only a barrier or a pause.
    pub(super) fn assembly(&mut self, node: &Node) -> Option<Vec<StatementKind>> {
        let text = self.text_from(&node.range.begin).filter(|_| node.inner.is_empty())?;
        let words = instructions(&String::from_utf8_lossy(&text[..text.len().min(LONGEST_ASSEMBLY)]))?;
        let is_among = |word: &String, list: &[&str]| list.contains(&word.as_str());
        words
            .iter()
            .all(|word| [&IDLE[..], &FENCES, &FENCE_OPTIONS].iter().any(|list| is_among(word, list)))
            .then_some(())?;
        let fence = words.iter().any(|word| is_among(word, &FENCES)).then(|| self.built_in("__sync_synchronize"));
        Some(Vec::from_iter(
            fence.map(|it| StatementKind::Evaluate(Term::new(TermKind::Call(it.into(), Vec::new()), CType::VOID))),
        ))
    }
}
