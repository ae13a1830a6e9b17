//! Asks CBMC what the sources declare: it has its own names for static locals, and the C may have gained
//! state since the spec was written.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Deserialize;

use super::{Cbmc, OUT_OF_TIME, foreign, output};
use crate::{
    down::{
        Outline,
        cbmc::{self, Symbols},
    },
    engine::{
        dialect::Text,
        library,
        one_call::{Workshop, not_generated},
    },
    error::Diagnostic,
    process::Finished,
    spec::{FunctionId, c_name},
};

pub struct Survey {
    pub symbols: Symbols,
    /// Why no check that passes need be true of the C: it sees other code, or only the first value of a variable.
    pub blind_spots: Vec<String>,
    /// What the C may do with no check of conformance to notice.
    pub unheld: Vec<String>,
    /// The functions that cannot be checked, for a reason that the spec does not show.
    pub left_out: Vec<(FunctionId, Diagnostic)>,
    /// What the sources have that CBMC and the spec may each understand in a way of their own.
    pub doubt: Option<String>,
    /// The names of the variables and fields that hold enums.
    pub enums: BTreeSet<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    symbol_table: Option<BTreeMap<String, Symbol>>,
    message_type: Option<String>,
    message_text: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Symbol {
    base_name: String,
    is_extern: bool,
    is_parameter: bool,
    pub is_static_lifetime: bool,
    pub is_thread_local: bool,
    pub is_type: bool,
    is_lvalue: bool,
    is_auxiliary: bool,
    pub pretty_type: String,
    pub pretty_value: String,
    r#type: Tree,
    location: Tree,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tree {
    id: String,
    #[serde(default)]
    named_sub: BTreeMap<String, Tree>,
    #[serde(default)]
    sub: Vec<Tree>,
}

impl Tree {
    fn holds_enums(&self) -> bool {
        self.id == "c_enum_tag" || (["array", "pointer"].contains(&&*self.id) && self.sub.iter().any(Self::holds_enums))
    }
}

impl Symbol {
    pub fn is_function(&self) -> bool {
        self.r#type.id == "code"
    }

    /// Whether it is declared in neither a system header nor CBMC itself.
    pub fn is_users(&self) -> bool {
        let file = self.located("file");
        !(file.is_empty() || file.starts_with('<') || file.starts_with("/usr/"))
    }

    /// Its own name if it holds enums, and those of its fields that do.
    pub fn enums(&self) -> impl Iterator<Item = &str> {
        let fields = self.r#type.named_sub.get("components").into_iter().flat_map(|it| &it.sub);
        let fields = fields.filter_map(|it| Some((&it.named_sub.get("name")?.id, it.named_sub.get("type")?)));
        fields.chain([(&self.base_name, &self.r#type)]).filter(|(_, ty)| ty.holds_enums()).map(|(name, _)| &**name)
    }

    fn located(&self, what: &str) -> &str {
        self.location.named_sub.get(what).map_or("", |tree| &tree.id)
    }
}

impl Survey {
    pub fn of(tool: &Cbmc, workshop: &Workshop, outline: &Outline) -> Result<Self, String> {
        let file = cbmc::sources(outline).map_err(not_generated)?;
        let command = tool.command(&[], &["--show-symbol-table", "--json-ui"]);
        let table =
            workshop.run(outline, &file, &command, |finished, _| symbol_table(&finished))?.ok_or(OUT_OF_TIME)?;
        let (symbols, unknown_state) = match_variables(outline, &table);
        let (profiles, text) = (library::profiles(outline.spec)?, Text::of(&outline.spec.origin));
        let other_code = text.preprocessed_otherwise();
        let misread = other_code.iter().map(|it| format!("CBMC may not read {it} as clang does"));
        let unknown = unknown_state.iter().map(|name| format!("the spec lacks the C's variable `{name}`"));
        Ok(Self {
            symbols,
            blind_spots: unknown.chain(misread).collect(),
            unheld: foreign::unheld(outline, &profiles, &table),
            left_out: foreign::callers(outline, &profiles, &table),
            doubt: other_code.or_else(|| foreign::doubt(outline.spec, &text, &table)),
            enums: table.values().flat_map(Symbol::enums).map(String::from).collect(),
        })
    }
}

/// Also gives CBMC's name for each variable that the C can change and the spec does not have.
fn match_variables(outline: &Outline, table: &BTreeMap<String, Symbol>) -> (Symbols, Vec<String>) {
    let is_variable = |it: &Symbol| it.is_static_lifetime && it.is_lvalue && !it.is_auxiliary;
    let mut variables = HashMap::<_, Vec<_>>::new();
    for (id, symbol) in table.iter().filter(|(id, symbol)| is_variable(symbol) && !id.starts_with("__")) {
        let function = if id.contains("::") { symbol.located("function") } else { "" };
        variables.entry((function.to_string(), symbol.base_name.clone())).or_default().push((id, symbol));
    }
    let parameters = table.iter().filter(|(_, symbol)| symbol.is_parameter).map(|(id, _)| id.clone());
    let mut symbols = Symbols { parameters: parameters.collect(), ..Symbols::default() };
    for (id, global) in &outline.spec.globals {
        let key = match global.name.rsplit_once("::") {
            Some((function, name)) => (c_name(function).into(), c_name(name).into()),
            None => (String::new(), outline.global_name(id)),
        };
        let Some(candidates) = variables.get_mut(&key) else { continue };
        let distance = |symbol: &Symbol| symbol.located("line").parse().unwrap_or(0u32).abs_diff(global.source.line);
        let Some(nearest) = (0..candidates.len()).min_by_key(|&position| distance(candidates[position].1)) else {
            continue;
        };
        symbols.static_locals.insert(id, candidates.remove(nearest).0.clone());
    }

    let is_state = |(id, symbol): &(&String, &Symbol)| {
        let is_constant = symbol.pretty_type.starts_with("const ") && !symbol.pretty_type.contains('*');
        let is_lock = symbol.pretty_type.starts_with("pthread_");
        !symbol.is_extern
            && !is_constant
            && !is_lock
            && table.values().any(|user| mentions(&user.pretty_value, id, symbol))
    };
    let mut unknown_state: Vec<_> =
        variables.into_values().flatten().filter(is_state).map(|(id, _)| id.clone()).collect();
    unknown_state.sort();
    (symbols, unknown_state)
}

/// Whether a function's body or a variable's initial value may use the symbol.
fn mentions(code: &str, id: &str, symbol: &Symbol) -> bool {
    id.contains("::") || words(code).any(|word| word == symbol.base_name)
}

pub fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|it: char| !it.is_alphanumeric() && it != '_')
}

fn symbol_table(finished: &Finished) -> Result<BTreeMap<String, Symbol>, String> {
    let mut reader = serde_json::Deserializer::from_slice(&finished.stdout);
    reader.disable_recursion_limit();
    let messages = Vec::<Message>::deserialize(&mut reader).map_err(|_| output::complaint(finished))?;
    let errors = messages.iter().filter(|message| message.message_type.as_deref() == Some("ERROR"));
    if let Some(error) = errors.filter_map(|message| message.message_text.as_ref()).next() {
        return Err(format!("CBMC cannot read the sources as one file: {}", error.replace('\n', " ")));
    }
    messages.into_iter().find_map(|message| message.symbol_table).ok_or_else(|| output::complaint(finished))
}
