//! Reads the values whose meaning depends on a type or on a list of words.

use super::expression::Wanted;
use super::scope::Scope;
use super::words::{self, Words};
use crate::manifest::formats::ElementType;
use crate::manifest::syntax::{Checked, Element, Kind, Locate, Node, Number, quoted};
use crate::suggest;

impl Scope<'_> {
    /// One of `words`, in any case. `what` names the set in an error.
    pub fn word<T: Clone>(self, node: Node, what: &str, words: Words<T>) -> Checked<T> {
        let text = self.text(node)?;
        if let Some((_, value)) = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim())) {
            return Ok(value.clone());
        }
        let names = || words.iter().map(|(word, _)| *word);
        let hint = suggest::hint(&text.to_lowercase(), names());
        let choices = names().collect::<Vec<_>>().join(", ");
        Err(node.mistake(format!("unknown {what} {} (there are {choices}){hint}", quoted(&text))))
    }

    /// As [`Self::word`], for a key that may be absent.
    pub fn optional_word<T: Clone>(self, node: Option<Node>, what: &str, words: Words<T>) -> Checked<Option<T>> {
        node.map(|node| self.word(node, what, words)).transpose()
    }

    /// A buffer's `type`: a name, or `"type(NAME)"` for another buffer's.
    pub fn element_type(self, node: Node) -> Checked<ElementType> {
        let text = self.text(node)?;
        if let Some(name) = text.trim().strip_prefix("type(").and_then(|rest| rest.strip_suffix(')')) {
            return Ok(self.arrays.named("buffer", name.trim()).at(node)?.element.clone());
        }
        self.word(node, "type", words::TYPES)
    }

    /// Bytes that make an element of this type, when repeated as often as need be.
    pub fn pattern(self, node: Node, element: &ElementType) -> Checked<Element> {
        match *element {
            ElementType::Scalar(scalar) => self.element(node, scalar),
            ElementType::Complex(scalar) => {
                let parts: Vec<_> = node.one_or_many().take(3).collect();
                let (mut real, imaginary) = match parts[..] {
                    [real] if node.kind() != Kind::List => {
                        (self.element(real, scalar)?, Element::from_elem(0, scalar.size()))
                    }
                    [real, imaginary] => (self.element(real, scalar)?, self.element(imaginary, scalar)?),
                    _ => return Err(node.expected("a number, or a real and an imaginary part")),
                };
                if real != imaginary {
                    real.extend(imaginary);
                }
                Ok(real)
            }
            ElementType::Record(_) => match self.number(node, Wanted::Integer)? {
                Number::Integer(0) => Ok(Element::from_elem(0, 1)),
                _ => Err(node.mistake("records can be filled only with 0")),
            },
        }
    }
}
