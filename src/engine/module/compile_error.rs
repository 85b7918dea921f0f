//! A driver's build log as messages that show the user's own lines.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::source::File;
use crate::work::Profile;

const MOST_SHOWN: usize = 8;

pub(super) fn render(source: &str, log: &str, files: &[File], flattened: &[u8], profile: &Profile) -> String {
    let errors: Vec<&str> = log.lines().filter(|line| is_error(line)).collect();
    let mut shown: Vec<String> = errors
        .iter()
        .take(MOST_SHOWN)
        .map(|&line| relocated(line, flattened, profile).unwrap_or_else(|| line.to_owned()))
        .map(|line| with_snippet(&line, files).unwrap_or(line))
        .collect();
    if errors.is_empty() {
        shown.push(warnings_last(log));
    } else if errors.len() > MOST_SHOWN {
        shown.push(format!("and {} more errors", errors.len() - MOST_SHOWN));
    }
    format!("the source `{source}` does not compile\n{}", shown.join("\n"))
}

fn error_at(line: &str) -> Option<usize> {
    ["error: ", "Error "].iter().filter_map(|word| line.find(word)).min()
}

/// The text of a warning may well speak of an error.
fn is_warning(line: &str) -> bool {
    let warning_at = ["warning:", "Warning:", "warning :"].iter().filter_map(|word| line.find(word)).min();
    warning_at.is_some_and(|at| error_at(line).is_none_or(|error_at| at < error_at))
}

fn is_error(line: &str) -> bool {
    error_at(line).is_some() && !is_warning(line)
}

/// For a log whose error has no form that we know, such as a linker's.
fn warnings_last(log: &str) -> String {
    let mut lines: Vec<&str> = log.lines().collect();
    lines.sort_by_key(|line| is_warning(line));
    lines.join("\n")
}

/// For a driver that ignores `#line` in its messages, and counts the lines of the whole text.
fn relocated(entry: &str, flattened: &[u8], profile: &Profile) -> Option<String> {
    let (line, rest) = entry.strip_prefix(profile.whole_text_name?)?.strip_prefix(':')?.split_once(':')?;
    let text = String::from_utf8_lossy(flattened);
    let before: Vec<&str> = text.lines().take(line.parse::<usize>().ok()?.checked_sub(1)?).collect();
    before.iter().rev().enumerate().find_map(|(distance, line)| {
        let (first, name) = line.strip_prefix("#line ")?.split_once(' ')?;
        Some(format!("{}:{}:{rest}", name.trim_matches('"'), first.parse::<usize>().ok()?.checked_add(distance)?))
    })
}

/// Drivers write `FILE:LINE:COLUMN: error: ...` or `error: FILE:LINE:COLUMN <Spelling=...>: ...`.
fn with_snippet(entry: &str, files: &[File]) -> Option<String> {
    let place = entry.strip_prefix("error: ").unwrap_or(entry);
    let (file, rest) =
        files.iter().find_map(|file| Some((file, place.strip_prefix(&file.name)?.strip_prefix(':')?)))?;
    let (line, rest) = rest.split_once(':')?;
    let (column, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
    let (line, column) = (line.parse::<usize>().ok()?, column.parse::<usize>().ok()?);
    let message = rest
        .split_once(if rest.starts_with(" <") { ">: " } else { ": " })?
        .1
        .trim_start_matches("fatal ")
        .trim_start_matches("error: ");
    let text = String::from_utf8_lossy(file.bytes.split(|&byte| byte == b'\n').nth(line.checked_sub(1)?)?);
    let text = text.trim_end();
    let start = (0..column.min(text.len() + 1)).rfind(|&at| text.is_char_boundary(at))?;
    let word = text[start..].find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len() - start);
    let snippet = Snippet::source(text)
        .line_start(line)
        .path(&file.name)
        .annotation(AnnotationKind::Primary.span(start..start + word));
    Some(Renderer::plain().render(&[Level::ERROR.primary_title(message).element(snippet)]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_is_no_error_and_comes_last() {
        assert!(is_error("a.cl:1:2: error: no warning: here") && !is_error("a.cl:1:2: warning: an error: here"));
        let (warning, error) =
            ("(): Warning: Function k is a kernel", "ptxas fatal   : Unresolved extern function 'f'");
        assert_eq!(warnings_last(&format!("{warning}\n{error}")), format!("{error}\n{warning}"));
    }
}
