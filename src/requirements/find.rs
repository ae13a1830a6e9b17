//! Picks the requirements and assumptions out of a document's outline, and reads their sentences.

use super::{
    Document, Form, Item, Sentence, Suspect,
    grammar::{self, Context},
    language,
    outline::{Kind, Node},
    passage::{Passage, fold, is_word_char, one_line},
};
use crate::{error::Diagnostic, spec::Source};

const MISPLACED: &str = "this is worded as an assumption, and is not under a heading \"Assumptions\"";

pub fn items(file: &str, nodes: &[Node]) -> Document {
    let mut finder = Finder { file: Source::new(file, 0), document: Document::default() };
    nodes.iter().for_each(|node| finder.visit(node, &Setting::default()));
    let Finder { file, mut document } = finder;
    document.items.sort_by_key(|item| item.source.line);
    if document.items.is_empty() {
        let warning = Diagnostic::at(&file, "this document has no requirements");
        document.warnings.push(warning.help("give each one an ID such as `R1:`, or the word \"shall\""));
    }
    document
}

/// What a node inherits from those above it.
#[derive(Clone, Default)]
struct Setting {
    section: Section,
    /// Such as "When `P`:". Each sentence under it is read as going on from it.
    lead_in: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Section {
    #[default]
    Requirements,
    Assumptions,
    Glossary,
}

impl Setting {
    fn complete(&self, sentence: &Passage) -> Passage {
        Passage { line: sentence.line, text: format!("{}{}", self.lead_in, sentence.text) }
    }

    /// The setting of the node's children.
    fn under(&self, node: &Node) -> Self {
        let last = node.prose.last().filter(|_| node.is_open()).and_then(|text| text.sentences().pop());
        let limit = last.filter(is_circumstance);
        Self {
            section: section(node).unwrap_or(self.section),
            lead_in: limit.map_or_else(|| self.lead_in.clone(), |it| format!("{}{} ", self.lead_in, it.one_line())),
        }
    }
}

/// Whether it says when something applies.
fn is_circumstance(text: &Passage) -> bool {
    language::strip(&text.text, |it| &it.layout.circumstance).is_some() || text.mentions(|it| &it.circumstances)
}

/// The section that a heading opens, whatever its number.
fn section(node: &Node) -> Option<Section> {
    let title = &node.prose.first().filter(|_| node.kind == Kind::Heading)?.text;
    let title = words_of(title);
    let title = language::strip(title, |it| &it.layout.numbering).unwrap_or(title);
    // A title may be given in two languages.
    let mut names = title.split(|c| matches!(fold(c), '(' | '/')).map(words_of);
    names.find_map(|name| match language::is(name, |it| &it.layout.assumptions) {
        true => Some(Section::Assumptions),
        false => language::is(name, |it| &it.layout.glossary).then_some(Section::Glossary),
    })
}

fn words_of(title: &str) -> &str {
    title.trim_matches(|c: char| !c.is_alphabetic())
}

struct Finder {
    file: Source,
    document: Document,
}

impl Finder {
    fn source(&self, line: u32) -> Source {
        Source { line, ..self.file.clone() }
    }

    fn sentence(&self, text: &Passage, form: Form) -> Sentence {
        Sentence { source: self.source(text.line), text: text.one_line(), form }
    }

    fn push(&mut self, id: Option<&str>, line: u32, sentences: Vec<Sentence>) {
        let mut texts: Vec<&str> = sentences.iter().map(|sentence| sentence.text.as_str()).collect();
        texts.dedup();
        if !sentences.is_empty() {
            let text = one_line(&texts.join("\n"));
            self.document.items.push(Item { id: id.map(String::from), source: self.source(line), text, sentences });
        }
    }

    fn visit(&mut self, node: &Node, setting: &Setting) {
        match node.kind {
            Kind::Plant => return self.plant(node),
            Kind::Verbatim => return self.verbatim(node),
            Kind::Row if setting.section == Section::Glossary => self.glossary_row(node),
            _ => {}
        }
        if setting.section == Section::Assumptions {
            self.assumption(node, setting);
        } else if let Some(id) = &node.id {
            let items = self.document.items.len();
            let mut sentences = self.gather(node, setting, &mut Context::default());
            let is_group = node.kind == Kind::Heading && self.document.items.len() > items;
            if sentences.is_empty() && id.is_certain && !is_group {
                sentences = self.without_demand(node);
            }
            return self.push(Some(&id.name), node.line, sentences);
        } else {
            for sentences in self.requirements(node, setting, &mut Context::default()) {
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
            let is_part = child.id.is_none() && setting.section == Section::Requirements && section(child).is_none();
            if is_part && !matches!(child.kind, Kind::Plant | Kind::Verbatim) {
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
        let mut groups: Vec<Vec<Sentence>> = Vec::new();
        for own in &texts {
            let text = setting.complete(own);
            let forms = match grammar::rule(&text, context) {
                Ok(forms) => forms,
                Err(misfit) if is_formal || own.demands() => {
                    context.lose_track();
                    vec![grammar::assumption(&text).map_or_else(|_| misfit.explain(&text), |_| unread(MISPLACED))]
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
        groups.extend(informal.map(|sentence| vec![sentence]));
        groups
    }

    /// Takes out the sentences that `(informal)` marks. In running prose, that is only the last.
    fn informal(&self, node: &Node, texts: &mut Vec<Passage>) -> Sentence {
        let is_item = node.id.is_some() || matches!(node.kind, Kind::ListItem | Kind::Row);
        let marked = texts.split_off(if is_item { 0 } else { texts.iter().rposition(Passage::demands).unwrap_or(0) });
        self.sentence(&Passage::joined(&marked), Form::Informal)
    }

    /// An item with an ID is a requirement, even if it has no *shall*.
    fn without_demand(&self, node: &Node) -> Vec<Sentence> {
        let text = match node.kind {
            Kind::Row => main_cell(node).cloned().unwrap_or_default(),
            _ => Passage::joined(&node.prose),
        };
        let form = match grammar::rule(&text, &mut Context::default()) {
            _ if grammar::assumption(&text).is_ok() => unread(MISPLACED),
            Err(misfit) if !text.is_empty() => misfit.explain(&text),
            _ => unread("this ID has no sentence with \"shall\" or \"must\""),
        };
        vec![self.sentence(&Passage { line: node.line, ..text }, form)]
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
            self.document.suspects.push(Suspect { names: text.names(), warning });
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
            _ if node.is_open() && !node.children.is_empty() => true,
            kind => kind == Kind::Introduction && texts.iter().all(is_vague),
        };
        for own in &texts {
            let text = setting.complete(own);
            let is_aside = node.formal.is_empty() && (only_introduces || node.kind == Kind::Row);
            match grammar::assumption(&text) {
                Ok(form) => sentences.push(self.sentence(&text, form)),
                Err(_) if is_aside && !own.demands() && !is_in_main_cell(node, own) => {}
                Err(misfit) => sentences.push(self.sentence(&text, misfit.explain(&text))),
            }
        }
        self.push(node.id.as_ref().map(|id| id.name.as_str()), node.line, sentences);
    }

    fn glossary_row(&mut self, row: &Node) {
        self.document.names.extend(row.prose.first().map(|term| term.text.trim_matches('`').to_string()));
    }

    /// A plant limits who calls what, so it is an assumption.
    fn plant(&mut self, node: &Node) {
        for line in node.prose.iter().flat_map(|code| code.text.lines()) {
            let mut words = line.split(|c| !is_word_char(c)).filter(|word| !word.is_empty());
            if matches!(words.next(), Some("analog" | "parameter")) {
                self.document.names.extend(words.next().map(String::from));
            }
        }
        let sentence = self.sentence(&Passage::joined(&node.prose), unread("plants are not supported yet"));
        self.push(None, node.line, vec![sentence]);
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

fn unread(reason: &str) -> Form {
    Form::Unread(reason.into())
}

/// The cell of a row that says what the row is about: one that is understood, or else the longest.
fn main_cell(row: &Node) -> Option<&Passage> {
    let is_understood = |cell: &Passage| cell.sentences().iter().any(|text| grammar::assumption(text).is_ok());
    row.prose.iter().rev().max_by_key(|cell| (is_understood(cell), cell.text.len()))
}

fn is_in_main_cell(node: &Node, sentence: &Passage) -> bool {
    node.kind == Kind::Row && main_cell(node).is_some_and(|cell| cell.text.contains(&sentence.text))
}
