//! Refuses bytes that are not text wherever they could change a result, which is anywhere but in a comment.
//!
//! The parser refuses them between values and skips JSON's comments. That leaves strings, of which only `code` has
//! comments of its own.

use rustc_hash::FxHashSet;

use super::fault::{Checked, Fault, Placed};
use super::json::{Document, Kind, Node};
use super::text::Text;

const REPLACEMENT: char = char::REPLACEMENT_CHARACTER;

pub fn check(text: &Text, document: &Document) -> Checked<()> {
    if text.invalid.is_empty() {
        return Ok(());
    }
    let mut harmless = FxHashSet::default();
    if let Some(sources) = document.root().get("sources") {
        for code in sources.entries()?.filter_map(|(_, source)| source.get("code")) {
            harmless.extend(replacements_in_comments(code, text));
        }
    }
    for string in document.strings() {
        let span = string.span();
        let first = text.invalid.partition_point(|&at| at < span.start);
        let mut inside = text.invalid[first..].iter().take_while(|&&at| at < span.end);
        if let Some(&at) = inside.find(|at| !harmless.contains(*at)) {
            let message = format!("this string is not valid {}; save the manifest as UTF-8", text.encoding.name());
            return Err(Fault::from(message).spanning(at..at + REPLACEMENT.len_utf8()));
        }
    }
    Ok(())
}

/// The offsets in the manifest of each U+FFFD that is in a comment of this OpenCL C.
fn replacements_in_comments(code: Node, text: &Text) -> Vec<usize> {
    let mut offsets = Vec::new();
    let mut source = String::new();
    for line in code.one_or_many().filter(|line| line.kind() == Kind::String) {
        let start = line.span().start;
        offsets.extend(written_replacements(&text.contents[line.span()]).map(|at| start + at));
        source.push_str(line.raw());
        source.push('\n');
    }
    // C joins continued lines before it looks for comments.
    let source = source.replace("\r\n", "\n").replace("\\\n", "");
    let mut offsets = offsets.into_iter();
    let mut in_comments = Vec::new();
    let mut rest = source.as_str();
    while !rest.is_empty() {
        let (token, after) = rest.split_at(token_len(rest));
        let is_comment = token.starts_with("//") || token.starts_with("/*");
        let in_token = offsets.by_ref().take(token.matches(REPLACEMENT).count());
        in_comments.extend(in_token.filter(|_| is_comment));
        rest = after;
    }
    in_comments
}

/// Where a JSON string has a U+FFFD, as itself or as an escape.
fn written_replacements(written: &str) -> impl Iterator<Item = usize> {
    let mut is_escaped = false;
    written.char_indices().filter_map(move |(at, c)| {
        let ends_escape = is_escaped && written.get(at..at + 5).is_some_and(|code| code.eq_ignore_ascii_case("ufffd"));
        is_escaped = c == '\\' && !is_escaped;
        (c == REPLACEMENT || ends_escape).then_some(at)
    })
}

/// The length of the comment, the quoted literal or else the one character that `code` starts with.
fn token_len(code: &str) -> usize {
    if let Some(comment) = code.strip_prefix("/*") {
        return comment.find("*/").map_or(code.len(), |end| end + "/**/".len());
    }
    if code.starts_with("//") {
        return code.find(['\n', '\r']).unwrap_or(code.len());
    }
    let mut characters = code.chars();
    if let Some(quote @ ('"' | '\'')) = characters.next() {
        while let Some(c) = characters.next().filter(|&c| c != quote && c != '\n') {
            if c == '\\' {
                characters.next();
            }
        }
    }
    code.len() - characters.as_str().len()
}
