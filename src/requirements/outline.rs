//! A document's blocks as a tree in which each node may be a requirement: what has which ID, and what
//! belongs under what.

use super::{
    id::{self, Id},
    language,
    markdown::Block,
    passage::{Passage, fold},
    tables,
};

#[derive(Debug)]
pub struct Node {
    pub kind: Kind,
    pub id: Option<Id>,
    pub line: u32,
    /// Its paragraphs or cells, without the ID.
    pub prose: Vec<Passage>,
    /// What is checked in place of the prose.
    pub formal: Vec<Passage>,
    /// Of a row, the one in a column for requirements.
    pub main_cell: Option<Passage>,
    pub children: Vec<Node>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Heading,
    Paragraph,
    /// A paragraph just before a list or a table, or a table's header.
    Introduction,
    ListItem,
    Row,
    /// A row again, as its cells *from* and *to*.
    Transition,
    /// A row again, as the term, the meaning and the functions that it would be in a glossary.
    Definition,
    /// A row again, as its cells *function* and *cost*.
    Cost,
    Plant,
    Protocol,
    Verbatim,
}

pub fn nodes(blocks: &[Block]) -> Vec<Node> {
    let (mut nodes, mut rest) = (Vec::new(), blocks);
    while let Some((block, after)) = rest.split_first() {
        rest = after;
        match block {
            Block::Heading(level, title) => {
                let ends_section = |block: &Block| matches!(block, Block::Heading(next, _) if next <= level);
                let (section, after) = rest.split_at(rest.iter().position(ends_section).unwrap_or(rest.len()));
                nodes.push(heading(*level, title, section));
                rest = after;
            }
            Block::Paragraph(text) => {
                nodes.extend(id::separate(text).iter().map(|text| Node::starting(Kind::Paragraph, text)));
            }
            Block::List(items) => attach(&mut nodes, items.iter().flat_map(|item| list_item(item)).collect()),
            Block::Table(rows) => attach(&mut nodes, tables::nodes(rows)),
            Block::Fenced(language, code) if language == "plant" => nodes.push(Node::new(Kind::Plant, None, code)),
            Block::Fenced(language, code) if language == "protocol" => {
                nodes.push(Node::new(Kind::Protocol, None, code))
            }
            Block::Fenced(..) => {}
            Block::Verbatim(text) => nodes.push(Node::new(Kind::Verbatim, None, text)),
        }
    }
    nodes
}

impl Node {
    pub fn new(kind: Kind, id: Option<Id>, text: &Passage) -> Self {
        Self {
            kind,
            id,
            line: text.line,
            prose: vec![text.clone()],
            formal: Vec::new(),
            main_cell: None,
            children: Vec::new(),
        }
    }

    /// From text that may start with an ID, and may go on with `formal:`.
    pub fn starting(kind: Kind, text: &Passage) -> Self {
        let (id, rest) = id::split(text);
        let mut node = Self { line: text.line, ..Self::new(kind, id, &rest) };
        let formal = |at: usize| Some((at, language::strip(&rest.text[at..], |it| &it.layout.formal)?));
        if let Some((at, sentences)) = std::iter::once(0).chain(rest.sentence_ends()).find_map(formal) {
            node.prose = vec![Passage::new(rest.line, &rest.text[..at])];
            node.formal = vec![rest.skip_to(sentences)];
        }
        node.prose.retain(|text| !text.is_empty());
        node
    }

    /// Whether it ends in a colon, or the like.
    pub fn is_open(&self) -> bool {
        self.prose.last().is_some_and(Passage::is_open)
    }

    pub fn is_informal(&self) -> bool {
        let last = self.prose.last().map(|text| text.text.chars().map(fold).collect::<String>()).unwrap_or_default();
        let remark = last.trim_end_matches(['.', ' ']).strip_suffix(')').and_then(|text| text.rsplit_once('('));
        remark.is_some_and(|(_, remark)| language::is(remark, |it| &it.layout.informal))
    }

    fn is_only_formal(&self) -> bool {
        self.id.is_none() && self.prose.is_empty() && !self.formal.is_empty()
    }

    fn adopt(&mut self, nodes: Vec<Node>) {
        for node in nodes {
            if node.is_only_formal() {
                self.formal.extend(node.formal);
                self.children.extend(node.children);
            } else {
                self.children.push(node);
            }
        }
    }
}

fn heading(level: usize, title: &Passage, section: &[Block]) -> Node {
    let mut node = Node::starting(Kind::Heading, title);
    // In a heading, "3.1" and "I2C:" are not IDs, and nor is the "RS485" of the title "RS485 driver".
    let is_id = |id: &Id| title.demands() || (id.is_conventional() && (id.is_certain || level > 1));
    node.id = node.id.filter(is_id).map(|id| Id { is_certain: true, ..id });
    node.adopt(nodes(section));
    node
}

/// A list or a table belongs to the paragraph before it if that paragraph is incomplete without it.
fn attach(nodes: &mut Vec<Node>, items: Vec<Node>) {
    if items.iter().any(|item| item.kind == Kind::Transition)
        && let Some(owner) = last_leaf(nodes).filter(|it| it.formal.iter().chain(&it.prose).any(Passage::demands))
    {
        return owner.adopt(items);
    }
    let Some(last) = nodes.last_mut().filter(|last| last.kind == Kind::Paragraph) else { return nodes.extend(items) };
    last.kind = Kind::Introduction;
    let is_title = last.id.is_some() && !last.prose.iter().any(Passage::demands);
    if is_title || last.is_open() || items.iter().any(Node::is_only_formal) {
        last.adopt(items);
    } else {
        nodes.extend(items);
    }
}

fn last_leaf(nodes: &mut [Node]) -> Option<&mut Node> {
    let last = nodes.last_mut()?;
    if last.children.is_empty() { Some(last) } else { last_leaf(&mut last.children) }
}

/// The item itself, and then any more that its own paragraphs hold.
fn list_item(blocks: &[Block]) -> Vec<Node> {
    let mut items: Vec<Node> = Vec::new();
    for node in nodes(blocks) {
        let is_text = matches!(node.kind, Kind::Paragraph | Kind::Introduction);
        match items.last_mut() {
            Some(item) if is_text && node.id.is_none() => {
                item.prose.extend(node.prose);
                item.formal.extend(node.formal);
                item.children.extend(node.children);
            }
            Some(item) if !is_text => item.adopt(vec![node]),
            _ => items.push(Node { kind: if is_text { Kind::ListItem } else { node.kind }, ..node }),
        }
    }
    items
}
