//! Asks CBMC what the sources declare: it has its own names for static locals, and the C may have gained
//! state since the spec was written.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use super::{OUT_OF_TIME, Session, foreign, output};
use crate::{
    c::Oddity,
    down::cbmc::{self, Symbols},
    engine::{library, one_call::not_generated},
    error::Diagnostic,
    process::Finished,
    spec::{FunctionId, c_name},
};

pub struct Survey {
    pub symbols: Symbols,
    /// The variables that the C can change and the spec does not have. Each check sees only their initial values.
    pub unknown_state: Vec<String>,
    /// The functions that cannot be checked, for a reason that the spec does not show.
    pub left_out: Vec<(FunctionId, Diagnostic)>,
    /// What the sources use that the spec may hold in another form.
    pub doubt: Option<&'static str>,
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

    fn located(&self, what: &str) -> &str {
        self.location.named_sub.get(what).map_or("", |tree| &tree.id)
    }
}

pub fn survey(session: &Session) -> Result<Survey, String> {
    let (outline, spec) = (session.outline, session.outline.spec);
    let file = cbmc::sources(outline).map_err(not_generated)?;
    let command = session.command(&[], &["--show-symbol-table", "--json-ui"]);
    let table =
        session.workshop.run(outline, &file, &command, |finished, _| symbol_table(&finished))?.ok_or(OUT_OF_TIME)?;

    let is_variable = |it: &Symbol| it.is_static_lifetime && it.is_lvalue && !it.is_auxiliary;
    let mut variables = HashMap::<_, Vec<_>>::new();
    for (id, symbol) in table.iter().filter(|(id, symbol)| is_variable(symbol) && !id.starts_with("__")) {
        let function = if id.contains("::") { symbol.located("function") } else { "" };
        variables.entry((function.to_string(), symbol.base_name.clone())).or_default().push((id, symbol));
    }
    let parameters = table.iter().filter(|(_, symbol)| symbol.is_parameter).map(|(id, _)| id.clone());
    let mut symbols = Symbols { parameters: parameters.collect(), ..Symbols::default() };
    for (id, global) in &spec.globals {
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
    Ok(Survey {
        symbols,
        unknown_state,
        left_out: foreign::callers(outline, &library::profiles(spec)?, &table),
        doubt: foreign::doubt(&table).or(Oddity::Bytes.is_in(spec).then_some("values that are taken apart into bytes")),
    })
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
