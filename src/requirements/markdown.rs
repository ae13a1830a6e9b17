//! Markdown to blocks of prose. No text is lost, even where Markdown itself would hide it.

use std::{iter::Peekable, ops::Range};

use pulldown_cmark::{CodeBlockKind, Event, OffsetIter, Options, Parser, Tag, TagEnd};

use super::{
    html,
    passage::{EMPHASIS, Passage, fold, is_wide, line_breaks},
};
use crate::{
    error::{Diagnostic, Result},
    spec::Source,
};

const MAX_DEPTH: usize = 32;

/// Stands for a `|` in backticks while a table is cut into cells.
const HIDDEN_BAR: &str = "\u{1f}";

#[derive(Debug)]
pub enum Block {
    Heading(usize, Passage),
    Paragraph(Passage),
    /// The blocks of each item.
    List(Vec<Vec<Block>>),
    /// The cells of each row, the header first.
    Table(Vec<Vec<Passage>>),
    /// A code block with fences, and its language.
    Fenced(String, Passage),
    /// Indented code or front matter, either of which may have been meant as prose.
    Verbatim(Passage),
}

pub fn blocks(file: &str, text: &str) -> Result<Vec<Block>> {
    let text = prepare(text);
    let (front_matter, body) = text.split_at(front_matter_length(&text));
    let mut reader = Reader {
        file,
        text: body,
        first_line: 1 + line_breaks(front_matter),
        breaks: body.match_indices('\n').map(|(at, _)| at).collect(),
        events: Parser::new_ext(body, Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS).into_offset_iter().peekable(),
    };
    let mut blocks = vec![Block::Verbatim(Passage::new(1, front_matter))];
    blocks.extend(reader.blocks(0)?);
    Ok(blocks)
}

/// Gives spaces and line ends one spelling, and protects what Markdown would take for its own syntax.
fn prepare(text: &str) -> String {
    let plain = |c: char| match c {
        '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' | '\u{ad}' => None,
        '\r' | '\n' => Some('\n'),
        '｀' => Some('`'),
        _ => Some(if c != '\t' && (c.is_whitespace() || c.is_control()) { ' ' } else { c }),
    };
    let text: String = text.replace("\r\n", "\n").chars().filter_map(plain).collect();
    text.split_inclusive('\n').map(|line| keep_bracketed_id(keep_bars_in_code(line))).collect()
}

/// In a table, Markdown would end the cell at the `|` of `a || b`.
fn keep_bars_in_code(line: &str) -> String {
    let mut parts: Vec<String> = line.split('`').map(String::from).collect();
    let closed = parts.len() - 1;
    for code in parts[..closed].iter_mut().skip(1).step_by(2) {
        *code = code.replace("\\|", "|").replace('|', HIDDEN_BAR);
    }
    parts.join("`")
}

/// Markdown would take `[R1]: 系统不得死锁`, which has no spaces, for the definition of a link.
fn keep_bracketed_id(line: String) -> String {
    match line.split_once("]:") {
        Some((label, rest)) if !label.contains('`') && rest.contains(|c| c == '`' || is_wide(c)) => {
            format!("{label}]\\:{rest}")
        }
        _ => line,
    }
}

/// The parser would find front matter between any two rules, so it is asked about the start alone.
fn front_matter_length(text: &str) -> usize {
    let options = Options::ENABLE_YAML_STYLE_METADATA_BLOCKS | Options::ENABLE_PLUSES_DELIMITED_METADATA_BLOCKS;
    match Parser::new_ext(text, options).into_offset_iter().next() {
        Some((Event::Start(Tag::MetadataBlock(_)), range)) => range.end,
        _ => 0,
    }
}

struct Reader<'a> {
    file: &'a str,
    text: &'a str,
    first_line: u32,
    /// The offset of each line break.
    breaks: Vec<usize>,
    events: Peekable<OffsetIter<'a>>,
}

impl Reader<'_> {
    fn line(&self, offset: usize) -> u32 {
        self.first_line + self.breaks.partition_point(|at| *at < offset) as u32
    }

    fn problem(&self, offset: usize, cause: String) -> Diagnostic {
        Diagnostic::at(&Source::new(self.file, self.line(offset)), cause)
    }

    /// Reads to the end of the enclosing item, quotation or document.
    fn blocks(&mut self, depth: usize) -> Result<Vec<Block>> {
        let mut blocks = Vec::new();
        loop {
            let prose = self.prose();
            blocks.extend((!prose.is_empty()).then_some(Block::Paragraph(prose)));
            let (tag, range) = match self.events.next() {
                Some((Event::Start(tag), range)) => (tag, range),
                Some((Event::End(TagEnd::Item | TagEnd::BlockQuote(_)), _)) | None => return Ok(blocks),
                Some(_) => continue,
            };
            if depth > MAX_DEPTH {
                let cause = format!("lists and quotations are nested more than {MAX_DEPTH} deep");
                return Err(self.problem(range.start, cause).help("indent this one less").into());
            }
            match tag {
                Tag::Heading { level, .. } => blocks.push(Block::Heading(level as usize, self.prose())),
                Tag::BlockQuote(_) => blocks.extend(self.blocks(depth + 1)?),
                Tag::List(_) => blocks.push(self.list(depth + 1)?),
                Tag::Table(_) => blocks.push(self.table()),
                Tag::CodeBlock(kind) => blocks.push(self.code(kind, range)?),
                Tag::HtmlBlock => blocks.extend(self.html(range)?),
                _ => {}
            }
        }
    }

    fn list(&mut self, depth: usize) -> Result<Block> {
        let mut items = Vec::new();
        while let Some((Event::Start(Tag::Item), _)) = self.events.next() {
            items.push(self.blocks(depth)?);
        }
        Ok(Block::List(items))
    }

    fn table(&mut self) -> Block {
        let (mut rows, mut cells, mut read_to) = (Vec::new(), Vec::new(), 0);
        while let Some((event, range)) = self.events.next() {
            match event {
                Event::Start(Tag::TableCell) => {
                    cells.push(self.prose());
                    read_to = range.end;
                }
                Event::End(TagEnd::TableHead | TagEnd::TableRow) => {
                    // Markdown drops the cells that have no column.
                    let extra = self.text.get(read_to..range.end).unwrap_or_default().split('|');
                    let extra = extra.map(|cell| passage(self.line(range.start), cell));
                    cells.extend(extra.filter(|cell| !cell.is_empty()));
                    rows.push(std::mem::take(&mut cells));
                }
                Event::End(TagEnd::Table) => break,
                _ => {}
            }
        }
        Block::Table(rows)
    }

    fn code(&mut self, kind: CodeBlockKind, range: Range<usize>) -> Result<Block> {
        let content = passage(self.line(range.start), &self.raw_text());
        let CodeBlockKind::Fenced(language) = kind else { return Ok(Block::Verbatim(content)) };
        let last_line = self.text[range.clone()].lines().skip(1).last().unwrap_or_default().trim_end();
        if !last_line.ends_with("```") && !last_line.ends_with("~~~") {
            self.refuse_if_hiding("code block", range.start, &content)?;
        }
        Ok(Block::Fenced(language.trim().to_lowercase(), content))
    }

    fn html(&mut self, range: Range<usize>) -> Result<Vec<Block>> {
        let (raw, mut line) = (self.raw_text(), self.line(range.start));
        if let Some((_, comment)) = raw.rsplit_once("<!--").filter(|(_, comment)| !comment.contains("-->")) {
            self.refuse_if_hiding("comment", range.start, &passage(line, comment))?;
        }
        let mut blocks = Vec::new();
        for piece in html::text(&raw).split(html::BLOCK_END) {
            let prose = passage(line, piece);
            let items = prose.text.match_indices('\n').map(|(at, _)| at + 1);
            let items = items.filter(|at| without_bullet(&prose.text[*at..]).is_some());
            for item in prose.split_at(items) {
                blocks.push(Block::Paragraph(item.skip_to(without_bullet(&item.text).unwrap_or(&item.text))));
            }
            line += line_breaks(piece);
        }
        Ok(blocks)
    }

    fn refuse_if_hiding(&self, what: &str, offset: usize, content: &Passage) -> Result<()> {
        if !content.demands() {
            return Ok(());
        }
        let cause = format!("this {what} is never closed, so it hides the requirements after it");
        Err(self.problem(offset, cause).help(format!("close the {what}")).into())
    }

    /// The content of a code or HTML block.
    fn raw_text(&mut self) -> String {
        let mut raw = String::new();
        while let Some((Event::Text(text) | Event::Html(text), _)) = self.events.next() {
            raw.push_str(&text);
        }
        raw
    }

    /// The inline text that comes next, if any.
    fn prose(&mut self) -> Passage {
        let (mut text, mut lines) = (String::new(), None);
        while let Some((event, range)) = self.events.next_if(|(event, _)| is_inline(event)) {
            let here = self.line(range.start);
            let (_, last) = lines.get_or_insert((here, here));
            text.extend((*last..here).map(|_| '\n'));
            *last = here.max(*last);
            match event {
                Event::Text(words) => text.push_str(&words),
                Event::Code(code) => text.extend(["`", &code.replace('`', "'"), "`"]),
                Event::InlineHtml(tag) => text.push_str(&html::text(&tag).replace(['\n', html::BLOCK_END], " ")),
                Event::Start(Tag::Strong | Tag::Emphasis) | Event::End(TagEnd::Strong | TagEnd::Emphasis) => {
                    text.push_str(EMPHASIS);
                }
                _ => {}
            }
        }
        passage(lines.map_or(0, |(first, _)| first), &text)
    }
}

fn passage(line: u32, text: &str) -> Passage {
    Passage::new(line, &text.replace(HIDDEN_BAR, "|"))
}

/// Markdown does not look for lists inside a block of HTML.
fn without_bullet(line: &str) -> Option<&str> {
    line.trim_start_matches([' ', '\t']).strip_prefix(|c| matches!(fold(c), '-' | '*' | '+'))?.strip_prefix(' ')
}

fn is_inline(event: &Event) -> bool {
    let is_span = |tag| matches!(tag, TagEnd::Strong | TagEnd::Emphasis | TagEnd::Link | TagEnd::Image);
    match event {
        Event::Start(tag) => is_span(tag.to_end()),
        Event::End(tag) => is_span(*tag),
        other => !matches!(other, Event::Rule | Event::Html(_)),
    }
}
