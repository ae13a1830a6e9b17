//! The documents' protocols and tables of costs, and the rules that need them.

use indexmap::IndexMap;
use itertools::Itertools;

use super::{
    Branch, Documents, Event, Form, Formula, Sentence, Term,
    outline::{Kind, Node},
    passage::{fold, tokens},
};
use crate::{
    error::{Diagnostic, nearest},
    spec::{
        Happening, Source,
        protocol::{ACROSS_CALLS, Protocol},
    },
};

#[derive(Default)]
pub struct Protocols {
    /// By their names, and each on one line.
    written: IndexMap<String, (String, Source)>,
    /// Each function with its cost, or why that cannot be read.
    costs: Vec<(String, Result<i32, String>, Source)>,
}

impl Protocols {
    pub fn add(&mut self, file: &Source, nodes: &[Node], problems: &mut Vec<Diagnostic>) {
        for node in nodes {
            let source = Source { line: node.line, ..file.clone() };
            match (node.kind, &node.prose[..]) {
                (Kind::Protocol, [code]) => {
                    let text = on_one_line(&code.text);
                    let name = text.split(['=', ' ']).next().unwrap_or_default().to_string();
                    if let Some((_, first)) = self.written.insert(name.clone(), (text, source.clone())) {
                        problems.push(Diagnostic::at(&source, format!("{first} already has a protocol `{name}`")));
                    }
                }
                (Kind::Cost, [functions, cost]) => {
                    let cost = String::from_iter(cost.text.chars().map(fold).filter(|&it| it != '`'));
                    let number = cost.split_whitespace().next().and_then(|it| it.parse().ok());
                    let number = number.ok_or_else(|| format!("the cost \"{cost}\" at {source} is not a whole number"));
                    let has_code = functions.text.contains('`');
                    let names = tokens(&functions.text).filter(|it| it.is_word() && it.is_code == has_code);
                    self.costs.extend(names.map(|name| (name.text.into(), number.clone(), source.clone())));
                }
                _ => self.add(file, &node.children, problems),
            }
        }
    }

    /// Puts each protocol in the rules that name it, and all that has a cost in those that limit one.
    pub fn apply(&self, documents: &mut Documents, problems: &mut Vec<Diagnostic>) {
        let followed = documents.sentences().filter_map(|sentence| match &sentence.form {
            Form::Follows { function, protocol } => Some((function.clone(), protocol.text.clone())),
            _ => None,
        });
        let followed = followed.collect_vec();
        for (name, (_, source)) in self.written.iter().filter(|(name, _)| followed.iter().all(|it| it.1 != **name)) {
            let warning = Diagnostic::at(source, format!("nothing is said to follow the protocol `{name}`"));
            documents.warnings.push(warning.help(format!("write \"`f` shall follow protocol `{name}`.\"")));
        }
        for item in &mut documents.items {
            let completed = item.sentences.iter().flat_map(|sentence| {
                let forms = match &sentence.form {
                    Form::Follows { protocol, .. } if !self.written.contains_key(&protocol.text) => {
                        problems.push(self.unknown(protocol, &sentence.source));
                        Ok(vec![sentence.form.clone()])
                    }
                    Form::Follows { function, protocol } => self.rules_of(function, &protocol.text),
                    other => self.with_costs(other.clone(), &followed).map(|it| vec![it]),
                };
                let forms = forms.unwrap_or_else(|why| vec![Form::Unread(why)]);
                forms.into_iter().map(|form| Sentence { form, ..sentence.clone() })
            });
            item.sentences = completed.collect();
        }
    }

    fn unknown(&self, name: &Term, sentence: &Source) -> Diagnostic {
        let help = match nearest(&name.text, self.written.keys().map(String::as_str)) {
            Some(nearest) => format!("the nearest name is `{nearest}`"),
            None => "write it in a code block that starts with ```protocol".into(),
        };
        Diagnostic::at(&name.source(sentence), format!("no protocol is named `{}`", name.text)).help(help)
    }

    fn term(&self, name: &str, is_across_calls: bool) -> Result<Term, String> {
        let (text, source) = &self.written[name];
        Protocol::parse(text).map_err(|why| format!("the protocol at {source} cannot be read: {why}"))?;
        Ok(written_at(source, [if is_across_calls { ACROSS_CALLS } else { "" }, text].concat()))
    }

    fn rules_of(&self, function: &Option<Term>, name: &str) -> Result<Vec<Form>, String> {
        let protocol = self.term(name, function.is_none())?;
        let strays =
            Form::Never { function: function.clone(), event: Event::new(Happening::Strays, [protocol.clone()]) };
        let branches = vec![Branch { when: None, ensures: Formula::happens(Happening::Completes, [protocol]) }];
        let completes = function.clone().map(|function| Form::Call { function, branches, is_otherwise: false });
        Ok([strays].into_iter().chain(completes).collect())
    }

    fn with_costs(&self, mut form: Form, followed: &[(Option<Term>, String)]) -> Result<Form, String> {
        if let Form::Call { function, branches, .. } = &mut form {
            let events = branches.iter_mut().flat_map(|it| it.ensures.events_mut());
            for event in events.filter(|it| it.happening == Happening::CountsCost) {
                event.operands = self.costs_of(&function.text, followed)?;
            }
        }
        Ok(form)
    }

    /// The table of costs is one more protocol, which allows its calls in any order.
    fn costs_of(&self, function: &str, followed: &[(Option<Term>, String)]) -> Result<Vec<Term>, String> {
        let own = followed.iter().filter(|(it, _)| it.as_ref().is_none_or(|it| it.text == function));
        let own =
            own.filter(|(_, name)| self.written.contains_key(name)).map(|(it, name)| self.term(name, it.is_none()));
        let mut protocols: Vec<_> = own.try_collect()?;
        protocols.retain(|it| Protocol::parse(&it.text).is_ok_and(|it| it.has_costs()));
        for (callee, cost, source) in self.costs.iter().unique_by(|(callee, cost, _)| (callee, cost)) {
            if self.costs.iter().any(|(other, dearer, _)| other == callee && dearer != cost) {
                return Err(format!("`{callee}` has two different costs; one is at {source}"));
            }
            protocols.push(written_at(source, format!("Costs = {callee} {:+} -> Costs", cost.clone()?)));
        }
        let advice = "add a table with the columns \"function\" and \"cost\", or have it follow a protocol with costs";
        if protocols.is_empty() {
            Err(format!("nothing has a cost; {advice}"))
        } else {
            Ok(protocols.into_iter().dedup().collect())
        }
    }
}

fn written_at(source: &Source, text: String) -> Term {
    Term { defined_at: Some(source.clone()), ..Term::code(text, source.line) }
}

/// Without comments.
fn on_one_line(code: &str) -> String {
    let lines = code.lines().map(|line| ["//", "#"].iter().fold(line, |it, mark| it.split(mark).next().unwrap_or(it)));
    String::from_iter(lines.format(" ").to_string().chars().map(fold)).replace('→', " -> ").split_whitespace().join(" ")
}
