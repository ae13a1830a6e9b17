//! GNU extensions whose operands the dump leaves out: the `cleanup` attribute, and inline assembly.

use std::collections::HashMap;

use super::{Resolver, spelling::word};
use crate::{
    c::{
        clang,
        ctype::CType,
        json::Node,
        tree::{StatementKind, Term, TermKind, VariableId},
    },
    error::Result,
    spec::Origin,
};

/// Instructions that only pass the time, and those that order memory.
const IDLE: [&str; 6] = ["nop", "rep", "pause", "yield", "isb", "wfi"];
const FENCES: [&str; 3] = ["mfence", "dmb", "dsb"];
const FENCE_OPTIONS: [&str; 3] = ["sy", "ish", "0xf"];
const LONGEST_ASSEMBLY: usize = 200;

/// Clang's two dumps list the attributes in one order.
pub fn cleanups<'a>(origin: &Origin, file: &str, declarations: &'a [Node<'a>]) -> Result<HashMap<&'a str, String>> {
    let (mut pending, mut attributes) = (Vec::from_iter(declarations.iter().rev()), Vec::new());
    while let Some(node) = pending.pop() {
        attributes.extend((node.kind == "CleanupAttr").then_some(node.id));
        pending.extend(node.array_filler.iter().chain(&node.inner).rev());
    }
    let outline = if attributes.is_empty() { String::new() } else { clang::outline(origin, file)? };
    let lines =
        outline.lines().filter(|line| line.trim_start_matches([' ', '|', '`', '-']).starts_with("CleanupAttr "));
    let names: Vec<_> =
        lines.filter_map(|line| line.rsplit_once("> ")?.1.split('\'').nth(1)).map(String::from).collect();
    Ok(if names.len() == attributes.len() { attributes.into_iter().zip(names).collect() } else { HashMap::new() })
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
        let name = self.cleanups.get(declaration.child("CleanupAttr")?.id)?.clone();
        let (ty, span) = (self.tree.variables[variable].ty.clone(), self.span(declaration));
        let address = Term::new(
            TermKind::AddressOf(Term::new(TermKind::Variable(variable), ty.clone()).into()),
            self.types.pointer(ty),
        );
        self.flow.note_use(variable);
        Some(Term::new(TermKind::Call(self.function_named(&name).into(), vec![Term { span, ..address }]), CType::VOID))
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
