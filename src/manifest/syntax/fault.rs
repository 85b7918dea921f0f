//! What goes wrong while a manifest loads, and how it is shown with its place in the file.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::printable::printable;
use super::text::Text;
use crate::Error;

pub type Checked<T> = Result<T, Fault>;

#[derive(Debug)]
pub enum Fault {
    Mistake(Box<Mistake>),
    /// Complete as it is: a compile error, or a failure of the device.
    Engine(Box<Error>),
}

#[derive(Debug)]
pub struct Mistake {
    pub message: String,
    pub span: Option<Range<usize>>,
    /// The buffer that was not found, if that is the mistake. A later entry may yet declare it.
    pub missing: Option<String>,
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self::Mistake(Box::new(Mistake { message, span: None, missing: None }))
    }
}

impl From<&str> for Fault {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl From<crate::error::Mistake> for Fault {
    fn from(mistake: crate::error::Mistake) -> Self {
        Error::from(mistake).into()
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        // An error of several lines already shows a place of its own.
        if error.is_bad_input() && !message.contains('\n') { message.into() } else { Self::Engine(Box::new(error)) }
    }
}

impl Fault {
    pub fn unknown_buffer(what: &str, name: &str) -> Self {
        let advice = if name.contains('{') {
            ", and braces are replaced only under `count`, `repeat` or `each`, or with `params`"
        } else {
            ""
        };
        let message = format!("there is no {what} {}{advice}", quoted(name));
        Self::Mistake(Box::new(Mistake { message, span: None, missing: Some(name.to_owned()) }))
    }

    pub fn missing(&self) -> Option<&str> {
        match self {
            Self::Mistake(mistake) => mistake.missing.as_deref(),
            Self::Engine(_) => None,
        }
    }

    /// Places the mistake, unless it already has a more exact place.
    pub fn spanning(self, span: Range<usize>) -> Self {
        self.amend(|mistake| {
            mistake.span.get_or_insert(span);
        })
    }

    pub fn amend(mut self, change: impl FnOnce(&mut Mistake)) -> Self {
        if let Self::Mistake(mistake) = &mut self {
            change(mistake);
        }
        self
    }

    pub fn into_error(self, path: &Path, text: &Text) -> Error {
        match self.amend(|mistake| mistake.message += text.encoding_hint(mistake.span.clone())) {
            Self::Engine(error) => match *error {
                Error::Input(message) => Error::Input(printable(&message).into()),
                Error::Compile(message) => Error::Compile(printable(&message).into()),
                other => other,
            },
            Self::Mistake(mistake) => {
                let message = match mistake.span {
                    Some(span) => show(&mistake.message, path, &text.contents, span),
                    None => format!("{}: {}", path.display(), mistake.message),
                };
                Error::Input(printable(&message).into())
            }
        }
    }
}

/// What has a place in the manifest's text.
pub trait Placed {
    fn span(self) -> Range<usize>;
}

/// Adds a place or a subject to a failure.
pub trait Locate<T> {
    fn at(self, place: impl Placed) -> Checked<T>;
    fn about<S: Display>(self, subject: impl FnOnce() -> S) -> Checked<T>;
}

impl<T, E: Into<Fault>> Locate<T> for Result<T, E> {
    fn at(self, place: impl Placed) -> Checked<T> {
        self.map_err(|error| error.into().spanning(place.span()))
    }

    fn about<S: Display>(self, subject: impl FnOnce() -> S) -> Checked<T> {
        self.map_err(|error| {
            error.into().amend(|mistake| mistake.message = format!("{}: {}", subject(), mistake.message))
        })
    }
}

/// A user's text in backticks, short and free of control characters.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 100;
    let mut shown = String::from("`");
    for (index, c) in text.chars().take(LONGEST + 1).enumerate() {
        match c {
            _ if index == LONGEST => shown.push_str("..."),
            _ if c.is_control() => shown.extend(c.escape_default()),
            _ => shown.push(c),
        }
    }
    shown + "`"
}

/// The first few names, quoted.
pub fn listing(names: &[impl AsRef<str>], separator: &str) -> String {
    const MOST: usize = 12;
    let shown: Vec<_> = names.iter().take(MOST).map(|name| quoted(name.as_ref())).collect();
    shown.join(separator) + if names.len() > MOST { " and more" } else { "" }
}

fn show(message: &str, path: &Path, text: &str, span: Range<usize>) -> String {
    // A generated manifest may be one line of many megabytes, so only a window of the line is drawn.
    const BEFORE: usize = 45;
    const AFTER: usize = 75;
    let boundary = |at: usize| (0..=at.min(text.len())).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0);
    let start = boundary(span.start);
    let (before, after) = text.split_at(start);
    let line_start = before.rfind(['\n', '\r']).map_or(0, |at| at + 1);
    let line_end = start + after.find(['\n', '\r']).unwrap_or(after.len());
    let line = 1 + before.matches('\n').count();
    let column = 1 + before[line_start..].chars().count();

    let from = boundary(start.saturating_sub(BEFORE)).max(line_start);
    let to = boundary(start + AFTER).min(line_end);
    let lead = if from > line_start { "..." } else { "" };
    let window = format!("{lead}{}{}", &text[from..to], if to < line_end { "..." } else { "" });
    let mark = lead.len() + start - from..lead.len() + boundary(span.end).clamp(start, to) - from;
    let snippet = Snippet::source(&window).line_start(line).annotation(AnnotationKind::Primary.span(mark));
    let drawn = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
    format!("{message}\n --> {}:{line}:{column}\n{drawn}", path.display())
}
