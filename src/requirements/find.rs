//! Picks the requirements and assumptions out of a document's outline, and reads their sentences.

use itertools::Itertools;

use super::{
    Documents, Form, Glossary, Item, Sentence, Suspect, Term,
    grammar::{self, Context, Misfit, Move},
    hints, language,
    lead_in::{LeadIn, is_circumstance},
    outline::{Kind, Node},
    passage::{Passage, fold, is_word_char, one_line},
};
use crate::{
    error::Diagnostic,
    spec::{Source, plant::Plant},
};

const MISPLACED: &str = "this is worded as an assumption, and is not under a heading \"Assumptions\"";

/// Adds the rows of the tables under each heading *Glossary*.
pub fn terms(file: &Source, nodes: &[Node], glossary: &mut Glossary, problems: &mut Vec<Diagnostic>) {
    let mut pending = nodes.iter().rev().map(|node| (node, Section::default())).collect_vec();
    while let Some((node, outer)) = pending.pop() {
        if let (Kind::Definition, Section::Glossary, [term, meaning, functions]) = (node.kind, outer, &node.prose[..]) {
            let source = Source { line: node.line, ..file.clone() };
            problems.extend(glossary.define(&term.one_line(), meaning, &functions.text, source).err());
        }
        pending.extend(node.children.iter().rev().map(|child| (child, section(node).unwrap_or(outer))));
    }
}

pub fn items(file: &Source, nodes: &[Node], glossary: &Glossary, documents: &mut Documents) {
    let first = documents.items.len();
    let mut finder = Finder { file, glossary, document: documents, last_function: None, has_terms: false };
    nodes.iter().for_each(|node| finder.visit(node, &Setting::default()));
    let is_empty = !finder.has_terms && documents.items.len() == first;
    documents.items[first..].sort_by_key(|item| item.source.line);
    if is_empty {
        let warning = Diagnostic::at(file, "this document has no requirements");
        documents.warnings.push(warning.help("give each one an ID such as `R1:`, or the word \"shall\""));
    }
}

/// What a node inherits from those above it.
#[derive(Clone, Default)]
struct Setting {
    section: Section,
    lead_in: LeadIn,
    /// A sentence has said what the table of transitions is for.
    has_variable: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Section {
    #[default]
    Requirements,
    Assumptions,
    Glossary,
    Hints,
}

impl Setting {
    /// The lead-in that the node ends with.
    fn opened_by(&self, node: &Node) -> Option<LeadIn> {
        let last = node.prose.last().filter(|_| node.is_open() && !node.children.is_empty())?;
        self.lead_in.continued(&last.sentences().pop()?)
    }

    /// Whether a node in this setting belongs to the item above it.
    fn is_part_of_item(&self, node: &Node) -> bool {
        node.id.is_none()
            && self.section == Section::Requirements
            && section(node).is_none()
            && matches!(node.kind, Kind::Heading | Kind::Paragraph | Kind::Introduction | Kind::ListItem | Kind::Row)
    }

    /// The sentences of the node and of its parts, each with its lead-in.
    fn sentences(&self, node: &Node) -> Vec<Passage> {
        let mut own = match node.kind {
            Kind::Row => main_cell(node).map(Passage::sentences).unwrap_or_default(),
            _ => node.prose.iter().flat_map(Passage::sentences).collect(),
        };
        let inner = self.under(node);
        let parts = node.children.iter().filter(|it| inner.is_part_of_item(it)).flat_map(|it| inner.sentences(it));
        let parts = parts.collect_vec();
        if self.opened_by(node).is_some() && !parts.is_empty() {
            own.pop();
        }
        own.iter().map(|it| self.lead_in.complete(it)).chain(parts).collect()
    }

    /// The setting of the node's children.
    fn under(&self, node: &Node) -> Self {
        Self {
            section: section(node).unwrap_or(self.section),
            lead_in: self.opened_by(node).unwrap_or_else(|| self.lead_in.clone()),
            has_variable: checked(node).iter().any(Passage::demands),
        }
    }
}

/// The section that a heading opens, whatever its number.
fn section(node: &Node) -> Option<Section> {
    let title = &node.prose.first().filter(|_| node.kind == Kind::Heading)?.text;
    let title = words_of(title);
    let title = language::strip(title, |it| &it.layout.numbering).unwrap_or(title);
    // A title may be given in two languages.
    let mut names = title.split(|c| matches!(fold(c), '(' | '/')).map(words_of);
    names.find_map(|name| match () {
        _ if language::is(name, |it| &it.layout.assumptions) => Some(Section::Assumptions),
        _ if language::is(name, |it| &it.layout.hints) => Some(Section::Hints),
        _ => language::is(name, |it| &it.layout.glossary).then_some(Section::Glossary),
    })
}

/// Whether it names something that an item under it does not, as "For `f`:" above "Allocation never fails." does.
fn narrows(lead_in: &Passage, items: &[Node]) -> bool {
    let is_file = [".c`", ".h`"].iter().any(|ending| lead_in.text.contains(ending));
    let names = if is_file { Vec::new() } else { lead_in.names() };
    let repeats_one = |item: &Node| item.prose.iter().flat_map(Passage::names).any(|name| names.contains(&name));
    !names.is_empty() && !items.iter().all(repeats_one)
}

fn words_of(title: &str) -> &str {
    title.trim_matches(|c: char| !c.is_alphabetic())
}

struct Finder<'f> {
    file: &'f Source,
    glossary: &'f Glossary,
    document: &'f mut Documents,
    /// That of the last rule about a call under this heading.
    last_function: Option<Term>,
    has_terms: bool,
}

impl Finder<'_> {
    fn source(&self, line: u32) -> Source {
        Source { line, ..self.file.clone() }
    }

    fn sentence(&self, text: &Passage, form: Form) -> Sentence {
        Sentence { source: self.source(text.line), text: text.one_line(), form, is_assumed: false }
    }

    fn context(&self) -> Context {
        Context::after(self.last_function.clone())
    }

    fn push(&mut self, id: Option<&str>, line: u32, sentences: Vec<Sentence>) {
        let mut texts: Vec<&str> = sentences.iter().map(|sentence| sentence.text.as_str()).collect();
        texts.dedup();
        let called = sentences
            .iter()
            .rev()
            .find_map(|it| if let Form::Call { function, .. } = &it.form { Some(function) } else { None });
        self.last_function = called.cloned().or(self.last_function.take());
        if !sentences.is_empty() {
            let text = one_line(&texts.join("\n"));
            self.document.items.push(Item { id: id.map(String::from), source: self.source(line), text, sentences });
        }
    }

    fn visit(&mut self, node: &Node, setting: &Setting) {
        match node.kind {
            Kind::Plant => return self.plant(node),
            Kind::Protocol | Kind::Cost => return self.has_terms = true,
            Kind::Verbatim => return self.verbatim(node),
            Kind::Definition => return self.has_terms |= setting.section == Section::Glossary,
            Kind::Transition if setting.has_variable => return,
            Kind::Transition => return self.stray_transition(node),
            Kind::Heading => self.last_function = None,
            _ => {}
        }
        if setting.section == Section::Assumptions {
            self.assumption(node, setting);
        } else if setting.section == Section::Hints && !node.prose.iter().any(Passage::demands) {
            for sentence in checked(node).iter().flat_map(Passage::sentences).filter(|_| node.kind != Kind::Heading) {
                self.document.hints.extend(hints::read(&sentence, self.source(sentence.line)));
                self.has_terms = true;
            }
        } else if let Some(id) = &node.id {
            let (items, warnings) = (self.document.items.len(), self.document.warnings.len());
            let mut sentences = self.gather(node, setting, &mut self.context());
            let is_group = node.kind == Kind::Heading && self.document.items.len() > items;
            if sentences.is_empty() && id.is_certain && !is_group {
                sentences = self.without_demand(node, setting);
                // They were taken for background at first.
                let is_read = |it: &mut Diagnostic| sentences.iter().any(|own| it.source.as_ref() == Some(&own.source));
                self.document.warnings.extract_if(warnings.., is_read).for_each(drop);
            }
            return self.push(Some(&id.name), node.line, sentences);
        } else {
            for sentences in self.requirements(node, setting, &mut self.context()) {
                let line = sentences.first().filter(|_| node.formal.is_empty()).map(|first| first.source.line);
                self.push(None, line.unwrap_or(node.line), sentences);
            }
        }
        let setting = setting.under(node);
        node.children.iter().for_each(|child| self.visit(child, &setting));
    }

    /// The sentences of an item with an ID, and of whatever is under it and has none.
    fn gather(&mut self, node: &Node, setting: &Setting, context: &mut Context) -> Vec<Sentence> {
        let mut sentences = self.requirements(node, setting, context).concat();
        let setting = setting.under(node);
        for child in &node.children {
            if setting.is_part_of_item(child) {
                sentences.extend(self.gather(child, &setting, context));
            } else {
                self.visit(child, &setting);
            }
        }
        sentences
    }

    /// The node's own rules. One that goes on from the one before is grouped with it.
    fn requirements(&mut self, node: &Node, setting: &Setting, context: &mut Context) -> Vec<Vec<Sentence>> {
        let is_formal = !node.formal.is_empty();
        let mut texts: Vec<_> = checked(node).iter().flat_map(Passage::sentences).collect();
        let informal = (!is_formal && node.is_informal()).then(|| self.informal(node, &mut texts));
        if !is_formal && informal.is_none() && setting.opened_by(node).is_some_and(|it| it.demands) {
            texts.pop();
        }
        let mut groups: Vec<Vec<Sentence>> = Vec::new();
        context.moves = self.moves(node);
        for (position, own) in texts.iter().enumerate() {
            let goes_on = position == 0 || !setting.lead_in.demands;
            let text = if goes_on { setting.lead_in.complete(own) } else { own.clone() };
            let forms = match grammar::rule(&text, self.glossary, context) {
                Ok(forms) => forms,
                Err(misfit) if is_formal || own.demands() || (setting.lead_in.demands && goes_on) => {
                    context.lose_track();
                    vec![no_rule(&text, &misfit)]
                }
                Err(_) => {
                    self.background(own, context);
                    continue;
                }
            };
            let sentences = forms.into_iter().map(|form| self.sentence(&text, form));
            let goes_on = is_formal || language::strip(&own.text, |it| &it.rules.otherwise).is_some();
            match groups.last_mut() {
                Some(group) if goes_on => group.extend(sentences),
                _ => groups.push(sentences.collect()),
            }
        }
        if context.moves.take().is_some() && informal.is_none() && texts.iter().any(Passage::demands) {
            let rows = node.children.iter().filter(|child| child.kind == Kind::Transition);
            rows.for_each(|row| self.stray_transition(row));
        }
        groups.extend(informal.map(|sentence| vec![sentence]));
        groups
    }

    /// Takes out the sentences that `(informal)` marks. In running prose, that is only the last.
    fn informal(&self, node: &Node, texts: &mut Vec<Passage>) -> Sentence {
        let is_item = node.id.is_some() || matches!(node.kind, Kind::ListItem | Kind::Row);
        let marked = texts.split_off(if is_item { 0 } else { texts.iter().rposition(Passage::demands).unwrap_or(0) });
        self.sentence(&Passage::joined(&marked), Form::Informal)
    }

    /// An item with an ID is a requirement even if it has no *shall*, and may then be in the present tense.
    fn without_demand(&self, node: &Node, setting: &Setting) -> Vec<Sentence> {
        let (texts, mut context) = (setting.sentences(node), self.context());
        context.is_present = true;
        let mut read = |text: &Passage| {
            let forms = grammar::rule(text, self.glossary, &mut context).unwrap_or_else(|misfit| {
                context.lose_track();
                vec![no_rule(text, &misfit)]
            });
            forms.into_iter().map(|form| self.sentence(text, form)).collect_vec()
        };
        let nothing = Passage { line: node.line, ..Passage::default() };
        match texts.is_empty() {
            true => vec![self.sentence(&nothing, unread("this ID has no sentence with \"shall\" or \"must\""))],
            false => texts.iter().flat_map(&mut read).collect(),
        }
    }

    fn background(&mut self, text: &Passage, context: &mut Context) {
        let is_condition = is_circumstance(text);
        let qualifies = language::strip(&text.text, |it| &it.layout.qualification).is_some()
            || (is_condition && !text.is_open() && !text.names().is_empty());
        if is_condition {
            context.lose_track();
        }
        let warn = |cause: &str, help| Diagnostic::at(&self.source(text.line), cause).help(help);
        if grammar::assumption(text).is_ok() {
            self.document.warnings.push(warn(MISPLACED, "move it there, or it is not assumed"));
        } else if qualifies && context.has_rule() {
            let cause = "this seems to qualify the rule before it, but has no \"shall\", so it is not checked";
            self.document.warnings.push(warn(cause, "make it part of that sentence, or give it a \"shall\""));
        } else if text.mentions(|language| &language.hints) {
            let warning = warn("this looks like a rule, but is not checked", "to have it checked, write \"shall\"");
            self.document.suspects.push(Suspect { names: text.names(), warning, is_table: false });
        }
    }

    fn assumption(&mut self, node: &Node, setting: &Setting) {
        let mut texts: Vec<_> = checked(node).iter().flat_map(Passage::sentences).collect();
        let mut sentences =
            Vec::from_iter((node.formal.is_empty() && node.is_informal()).then(|| self.informal(node, &mut texts)));
        let is_vague = |text: &Passage| text.names().is_empty() && grammar::assumption(text).is_err();
        let only_introduces = match node.kind {
            Kind::Heading => true,
            _ if node.id.is_some() => false,
            _ if node.is_open() && !node.children.is_empty() => {
                setting.opened_by(node).is_some() || !texts.iter().any(|text| narrows(text, &node.children))
            }
            kind => kind == Kind::Introduction && texts.iter().all(is_vague),
        };
        for own in &texts {
            let written = setting.lead_in.complete(own);
            // The spec keeps the sentence, and must be able to read it again with no glossary.
            let text =
                Some(self.glossary.spelt_out(&written)).filter(|it| grammar::assumption(it).is_ok()).unwrap_or(written);
            let is_aside = node.formal.is_empty() && (only_introduces || node.kind == Kind::Row);
            match grammar::assumption(&text) {
                Ok(form) => sentences.push(self.sentence(&text, form)),
                Err(_) if is_aside && !own.demands() && !is_in_main_cell(node, own) => {}
                Err(misfit) => sentences.push(self.sentence(&text, misfit.explain(&text))),
            }
        }
        sentences.iter_mut().for_each(|sentence| sentence.is_assumed = true);
        self.push(node.id.as_ref().map(|id| id.name.as_str()), node.line, sentences);
    }

    /// The rows of the table of transitions under the node, if it has one.
    fn moves(&self, node: &Node) -> Option<Result<Vec<Move>, String>> {
        let values = |row: &Node, column: usize| {
            let cell = row.prose.get(column).cloned().unwrap_or_default();
            let reason = |_| format!("line {} of its table has \"{}\" where a value should be", row.line, cell.text);
            grammar::values(&cell, self.glossary).map_err(reason)
        };
        let rows = node.children.iter().filter(|child| child.kind == Kind::Transition).collect_vec();
        (!rows.is_empty()).then(|| rows.into_iter().map(|row| Ok([values(row, 0)?, values(row, 1)?])).collect())
    }

    /// Warns once for each table.
    fn stray_transition(&mut self, row: &Node) {
        let is_same_table =
            |it: &&mut Suspect| it.warning.source.as_ref().is_some_and(|it| it.file == self.file.file) && it.is_table;
        let names = row.prose.iter().flat_map(|cell| cell.text.split(|c| !is_word_char(c))).map(String::from);
        match self.document.suspects.last_mut().filter(is_same_table) {
            Some(table) => table.names.extend(names),
            None => {
                let warning = Diagnostic::at(
                    &self.source(row.line),
                    "this looks like a table of transitions, but is not checked",
                );
                let warning =
                    warning.help("to have it checked, write \"`x` shall change only as follows:\" just above it");
                self.document.suspects.push(Suspect { names: names.collect(), warning, is_table: true });
            }
        }
    }

    /// A plant limits who calls what, so it is an assumption.
    fn plant(&mut self, node: &Node) {
        let code = Passage::joined(&node.prose);
        let text = String::from_iter(code.text.chars().map(fold)).replace('′', "'");
        self.document.names.extend(Plant::declared(&text).map(String::from));
        let sentence = self.sentence(&code, Form::of_plant(&text, node.line + 1));
        let sentence =
            Sentence { text: text.lines().map(str::trim).filter(|it| !it.is_empty()).join("; "), ..sentence };
        self.push(None, node.line, vec![Sentence { is_assumed: true, ..sentence }]);
    }

    fn verbatim(&mut self, node: &Node) {
        if node.prose.iter().any(Passage::demands) {
            let cause = "this is indented code or front matter, so what it demands is not checked";
            let warning = Diagnostic::at(&self.source(node.line), cause);
            self.document.warnings.push(warning.help("if it is a requirement, write it as a paragraph or a list item"));
        }
    }
}

fn checked(node: &Node) -> &[Passage] {
    if node.formal.is_empty() { &node.prose } else { &node.formal }
}

fn no_rule(text: &Passage, misfit: &Misfit) -> Form {
    grammar::assumption(text).map_or_else(|_| misfit.explain(text), |_| unread(MISPLACED))
}

fn unread(reason: &str) -> Form {
    Form::Unread(reason.into())
}

/// The cell of a row that says what the row is about: one that is understood, or so titled, or else the longest.
fn main_cell(row: &Node) -> Option<&Passage> {
    let is_understood = |cell: &Passage| cell.sentences().iter().any(|text| grammar::assumption(text).is_ok());
    let is_titled = |cell: &Passage| row.main_cell.as_ref() == Some(cell);
    row.prose.iter().rev().max_by_key(|cell| (is_understood(cell), is_titled(cell), cell.text.len()))
}

fn is_in_main_cell(node: &Node, sentence: &Passage) -> bool {
    node.kind == Kind::Row && main_cell(node).is_some_and(|cell| cell.text.contains(&sentence.text))
}
