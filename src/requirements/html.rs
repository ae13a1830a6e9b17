//! HTML in a document, as the text that a reader would see.

use super::passage::EMPHASIS;

/// Ends a block of the text that [`text`] gives.
pub const BLOCK_END: char = '\u{1e}';

/// Drops comments and the tags that only lay text out, and keeps every line break. Other tags stay, so
/// that a sentence with `<del>` or `<sup>` in it is unread, and not misread.
pub fn text(html: &str) -> String {
    let (mut rest, mut text) = (html, String::new());
    while let Some(start) = rest.find('<') {
        text.push_str(&rest[..start]);
        rest = &rest[start..];
        let (length, replacement) = markup(rest).unwrap_or((1, "<"));
        text.push_str(replacement);
        text.extend(rest[..length].matches('\n'));
        rest = &rest[length..];
    }
    text.push_str(rest);
    [("&lt;", "<"), ("&gt;", ">"), ("&nbsp;", " "), ("&amp;", "&")]
        .into_iter()
        .fold(text, |text, (entity, character)| text.replace(entity, character))
}

/// The length of the comment or tag that `html` starts with, and what it stands for.
fn markup(html: &str) -> Option<(usize, &'static str)> {
    if html.starts_with("<!--") {
        return Some((html.find("-->").map_or(html.len(), |end| end + "-->".len()), ""));
    }
    let inside = &html[1..];
    let tag = &inside[..inside.find(['<', '>']).filter(|end| inside[*end..].starts_with('>'))?];
    let name = tag.trim_start_matches('/').split(|c: char| c.is_whitespace() || c == '/').next()?;
    let replacement = match name.to_ascii_lowercase().as_str() {
        "code" | "tt" => "`",
        "b" | "strong" | "i" | "em" => EMPHASIS,
        "a" | "span" | "u" | "font" | "mark" | "img" | "center" => "",
        "br" => " ",
        "p" | "div" | "li" | "ul" | "ol" | "table" | "thead" | "tbody" | "tr" | "td" | "th" | "details" | "summary"
        | "blockquote" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => "\u{1e}",
        _ => return None,
    };
    Some((tag.len() + "<>".len(), replacement))
}
