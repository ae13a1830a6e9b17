//! A stretch of prose that knows its lines, and how it falls into code, words and sentences.

use std::ops::Range;

use super::language::{LANGUAGES, Language};

/// Stands for the start or the end of bold or italic text.
pub const EMPHASIS: &str = "**";

/// Code is in backticks, and each line break of the source is kept.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Passage {
    pub line: u32,
    pub text: String,
}

impl Passage {
    pub fn new(line: u32, text: &str) -> Self {
        let trimmed = text.trim_start();
        Self { line: line + line_breaks(&text[..text.len() - trimmed.len()]), text: trimmed.trim_end().into() }
    }

    pub fn joined(passages: &[Self]) -> Self {
        let texts: Vec<_> = passages.iter().map(|passage| passage.text.as_str()).collect();
        Self { line: passages.first().map_or(0, |first| first.line), text: texts.join("\n") }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// The passage from `rest`, which is the end of its text, onwards.
    pub fn skip_to(&self, rest: &str) -> Self {
        Self::new(self.line_of(rest), rest)
    }

    /// The line on which `rest`, the end of its text, starts.
    pub fn line_of(&self, rest: &str) -> u32 {
        self.line + line_breaks(&self.text[..self.text.len() - rest.len()])
    }

    /// The pieces between these offsets, which are in order.
    pub fn split_at(&self, cuts: impl IntoIterator<Item = usize>) -> Vec<Self> {
        let (mut start, mut line, mut pieces) = (0, self.line, Vec::new());
        for end in cuts.into_iter().chain([self.text.len()]) {
            pieces.push(Self::new(line, &self.text[start..end]));
            (start, line) = (end, line + line_breaks(&self.text[start..end]));
        }
        pieces.retain(|piece| !piece.is_empty());
        pieces
    }

    pub fn sentences(&self) -> Vec<Self> {
        self.split_at(self.sentence_ends())
    }

    pub fn sentence_ends(&self) -> impl Iterator<Item = usize> {
        let text = self.text.as_str();
        self.prose_chars().filter(|(_, c)| matches!(fold(*c), '.' | '!' | '?')).filter_map(move |(at, c)| {
            let after = text[at + c.len_utf8()..].trim_start_matches(|c| matches!(fold(c), '"' | '\'' | ')' | '*'));
            let ends = match c {
                '.' | '!' | '?' => {
                    let is_opening = text[..at].chars().all(|it| it == '.');
                    after.starts_with(char::is_whitespace) && !is_opening && !ends_in_abbreviation(&text[..at])
                }
                '．' => !after.starts_with(|c| fold(c).is_ascii_digit()),
                _ => true,
            };
            ends.then_some(text.len() - after.len())
        })
    }

    /// Each character outside backticks, with its offset.
    pub fn prose_chars(&self) -> impl Iterator<Item = (usize, char)> {
        let prose = self.stretches().filter(|(_, is_code)| !is_code);
        prose.flat_map(|(range, _)| self.text[range.clone()].char_indices().map(move |(at, c)| (range.start + at, c)))
    }

    /// Prose and code by turns, with the backticks counted as code.
    fn stretches(&self) -> impl Iterator<Item = (Range<usize>, bool)> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let rest = self.text.get(start..).filter(|rest| !rest.is_empty())?;
            let (length, is_code) = match rest.strip_prefix('`') {
                Some(code) => code.find('`').map_or((rest.len(), false), |end| (end + 2, true)),
                None => (rest.find('`').unwrap_or(rest.len()), false),
            };
            start += length;
            Some((start - length..start, is_code))
        })
    }

    /// The text with each piece of code replaced by what `replace` gives for it.
    pub fn map_code(&self, replace: impl Fn(&str) -> &str) -> String {
        let piece = |(range, is_code): (Range<usize>, bool)| match is_code {
            true => replace(&self.text[range]),
            false => &self.text[range],
        };
        self.stretches().map(piece).collect()
    }

    /// Drops the marks of emphasis, but not from inside a word or a number, where they may be products.
    pub fn without_emphasis(&self) -> Self {
        let mut text = String::new();
        for (range, is_code) in self.stretches() {
            if is_code {
                text.push_str(&self.text[range]);
                continue;
            }
            for (index, part) in self.text[range].split(EMPHASIS).enumerate() {
                if index > 0 && text.ends_with(is_word_char) && part.starts_with(is_word_char) {
                    text.push('*');
                }
                text.push_str(part);
            }
        }
        Self::new(self.line, &text)
    }

    /// Whether it has one of the words that `words` picks from each language. Code counts if it has
    /// spaces in it, since a stray backtick may have swallowed the sentence.
    pub fn mentions(&self, words: impl Fn(&Language) -> &[String]) -> bool {
        let prose = self.map_code(|code| if code.contains(char::is_whitespace) { code } else { "``" });
        let prose: String = one_line(&prose).chars().map(|c| fold(c).to_ascii_lowercase()).collect();
        LANGUAGES.iter().any(|language| {
            let prose = language.lookalikes.iter().fold(prose.clone(), |prose, word| prose.replace(word, " "));
            words(language).iter().any(|word| {
                let is_whole = |(at, _): (usize, &str)| {
                    !prose[..at].ends_with(is_word_char) && !prose[at + word.len()..].starts_with(is_word_char)
                };
                prose.match_indices(word.as_str()).any(|found| !word.is_ascii() || is_whole(found))
            })
        })
    }

    /// Whether it has *shall*, *must* or the like.
    pub fn demands(&self) -> bool {
        self.mentions(|language| &language.modals)
    }

    /// Whether it leads in to what follows.
    pub fn is_open(&self) -> bool {
        self.text.ends_with(|c| matches!(fold(c), ':' | ','))
    }

    /// What is in backticks.
    pub fn code(&self) -> Vec<&str> {
        self.stretches()
            .filter(|(_, is_code)| *is_code)
            .map(|(range, _)| self.text[range].trim_matches('`').trim())
            .collect()
    }

    /// What might be names in the C: the identifiers in backticks, and others with an underscore.
    pub fn names(&self) -> Vec<String> {
        let names = self.stretches().flat_map(|(range, is_code)| {
            self.text[range].split(|c| !is_word_char(c)).filter(move |word| is_code || word.contains('_'))
        });
        names.filter(|name| !name.is_empty()).map(String::from).collect()
    }

    pub fn one_line(&self) -> String {
        one_line(&self.text)
    }
}

/// A word, a Chinese character or a mark of punctuation.
#[derive(Clone, Copy)]
pub struct Token<'t> {
    pub text: &'t str,
    pub start: usize,
    pub is_code: bool,
}

impl Token<'_> {
    pub fn is_word(&self) -> bool {
        self.text.starts_with(is_word_char)
    }
}

/// Spaces and backticks are left out.
pub fn tokens(text: &str) -> impl Iterator<Item = Token<'_>> + Clone {
    let (mut rest, mut is_code) = (text, false);
    std::iter::from_fn(move || {
        let after = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '`');
        is_code ^= rest[..rest.len() - after.len()].matches('`').count() % 2 == 1;
        let word = after.len() - after.trim_start_matches(is_word_char).len();
        let token;
        (token, rest) = after.split_at(word.max(after.chars().next()?.len_utf8()));
        Some(Token { text: token, start: text.len() - after.len(), is_code })
    })
}

/// Joins wrapped lines, with no space between Chinese characters.
pub fn one_line(text: &str) -> String {
    let mut joined = String::new();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let is_tight =
            joined.ends_with(is_wide) && (line.starts_with(is_wide) || !joined.ends_with(char::is_alphabetic));
        if !joined.is_empty() && !is_tight {
            joined.push(' ');
        }
        joined.push_str(line);
    }
    joined
}

pub fn line_breaks(text: &str) -> u32 {
    text.matches('\n').count() as u32
}

/// The ASCII character that a full-width or typographic one stands for.
pub fn fold(c: char) -> char {
    match c {
        '！'..='～' => char::from_u32(c as u32 - ('！' as u32 - '!' as u32)).unwrap_or(c),
        '。' | '｡' => '.',
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        '【' => '[',
        '】' => ']',
        '−' | '–' | '‐' | '‑' => '-',
        _ => c,
    }
}

pub fn is_word_char(c: char) -> bool {
    fold(c).is_ascii_alphanumeric() || fold(c) == '_'
}

/// Whether it belongs to a script that is written without spaces.
pub fn is_wide(c: char) -> bool {
    matches!(c, '\u{2e80}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{ff00}'..='\u{ffef}')
}

fn ends_in_abbreviation(text: &str) -> bool {
    LANGUAGES.iter().flat_map(|language| &language.abbreviations).any(|short| {
        let split = text.split_at_checked(text.len().saturating_sub(short.len()));
        split.is_some_and(|(before, word)| word.eq_ignore_ascii_case(short) && !before.ends_with(is_word_char))
    })
}
