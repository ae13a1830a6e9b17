//! Source lines as text. Each is written relative to that of the part that holds it.

use crate::spec::Source;

/// `12` in the outer file, `file:12`, or `file` alone for the whole of it.
pub fn parse(text: &str, outer: &Source) -> Source {
    match (text.parse(), text.rsplit_once(':').map(|(file, line)| (file, line.parse()))) {
        (Ok(line), _) => Source { file: outer.file.clone(), line },
        (_, Some((file, Ok(line)))) => Source::new(file, line),
        _ => Source::new(text, 0),
    }
}

pub fn absolute(source: &Source) -> String {
    let short = source.to_string();
    if parse(&short, &Source::new("", 0)) == *source { short } else { format!("{}:{}", source.file, source.line) }
}

/// Nothing, if it is the outer one.
pub fn relative(source: &Source, outer: &Source) -> Option<String> {
    (source != outer).then(|| if source.file == outer.file { source.line.to_string() } else { absolute(source) })
}

/// An expression with `@` and its line after it.
pub fn attach(expression: String, source: &Source, outer: &Source) -> String {
    relative(source, outer).map_or_else(|| expression.clone(), |line| format!("{expression} @ {line}"))
}

pub fn detach<'a>(text: &'a str, outer: &Source) -> (&'a str, Source) {
    text.split_once(" @ ").map_or((text, outer.clone()), |(expression, line)| (expression, parse(line, outer)))
}
