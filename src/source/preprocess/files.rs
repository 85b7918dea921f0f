//! The stack of open files: reading tokens from it, `#include`, and the flattened text.

use std::rc::Rc;

use super::input::{File, Loaded, Reading};
use super::state::{Definition, Preprocessor};
use crate::source::fault::Fault;
use crate::source::lex::lexer::lex;
use crate::source::lex::token::{Kind, Token, sym};

/// The most bytes in a source, counting a file each time that it is included.
pub(crate) const MAX_SOURCE_BYTES: usize = 64 << 20;
const MAX_INCLUDE_DEPTH: usize = 200;
const MAX_NAME_BYTES: usize = 4096;

impl Preprocessor<'_> {
    /// The next token of the open files, acting on directives on the way.
    #[inline]
    pub(super) fn next_from_file(&mut self) -> Result<Token, Fault> {
        loop {
            match self.take_token() {
                Some(token) if token.symbol == sym::HASH && token.has(Token::STARTS_LINE) => {
                    if let Some(pragma) = self.directive(token)? {
                        return Ok(pragma);
                    }
                }
                Some(token) => return Ok(token),
                None if self.leave_file()? => {}
                None => return Ok(Token::END),
            }
        }
    }

    /// Most tokens are neither macros nor directives, and are copied a run at a time.
    pub(super) fn copy_plain_tokens(&mut self, output: &mut Vec<Token>) {
        let Some(reading) = self.reading.last_mut() else { return };
        let is_plain = |token: &&Token| {
            let definition = self.macros.get(token.symbol.index()).map(|state| &state.definition);
            !token.symbol.is_for_preprocessor() && !matches!(definition, Some(Definition::Macro(_)))
        };
        let rest = &reading.tokens[reading.next..];
        let run = &rest[..rest.iter().take_while(is_plain).count()];
        output.extend(run.iter().map(|&token| reading.placed(token)));
        reading.next += run.len();
    }

    /// The next token of the innermost file, as it stands.
    #[inline]
    pub(super) fn take_token(&mut self) -> Option<Token> {
        let reading = self.reading.last_mut()?;
        let token = *reading.tokens.get(reading.next)?;
        reading.next += 1;
        Some(reading.placed(token))
    }

    /// Goes on with the including file or the next root; false when there is neither.
    fn leave_file(&mut self) -> Result<bool, Fault> {
        self.close_file();
        if self.reading.is_empty() {
            let Some(root) = self.input.files.get(self.next_root) else { return Ok(false) };
            self.next_root += 1;
            let file = self.load(root.clone());
            self.open(file, Token::END)?;
        }
        Ok(true)
    }

    fn load(&mut self, file: File) -> usize {
        let is_same = |loaded: &Loaded| file.identity.is_some() && loaded.file.identity == file.identity;
        self.files.iter().position(is_same).unwrap_or_else(|| {
            // A file that is too large is refused when it is opened.
            let text = if file.bytes.len() > MAX_SOURCE_BYTES { &[] } else { &file.bytes[..] };
            let tokens = Rc::new(lex(text, 0, &mut self.symbols));
            self.files.push(Loaded { file, tokens, is_once: false });
            self.files.len() - 1
        })
    }

    fn open(&mut self, file: usize, at: Token) -> Result<(), Fault> {
        let Loaded { file: File { name, bytes, .. }, tokens, .. } = &self.files[file];
        if self.reading.len() > MAX_INCLUDE_DEPTH {
            return Err(self.over_limit(at, &format!("#include nests past the limit of {MAX_INCLUDE_DEPTH} files")));
        }
        self.bytes_opened += bytes.len();
        if self.bytes_opened > MAX_SOURCE_BYTES {
            return Err(Fault::limit(format!("{name}: the source passes the limit of {} MiB", MAX_SOURCE_BYTES >> 20)));
        }
        let (name, tokens) = (name.clone(), tokens.clone());
        self.spend(if self.reading.is_empty() { 0 } else { tokens.len() }, at)?;
        let name = self.name_number(name, at)?;
        self.reading.push(Reading { file, tokens, next: 0, name, line_shift: 0, copied: 0 });
        self.mark_line(1);
        Ok(())
    }

    pub(super) fn name_number(&mut self, name: String, at: Token) -> Result<u16, Fault> {
        if let Some(&number) = self.file_numbers.get(&name) {
            return Ok(number);
        }
        if name.len() > MAX_NAME_BYTES {
            return Err(self.over_limit(at, &format!("a file's name passes the limit of {MAX_NAME_BYTES} bytes")));
        }
        let number = u16::try_from(self.file_names.len())
            .map_err(|_| self.over_limit(at, "a source may name at most 65536 files"))?;
        self.file_numbers.insert(name.clone(), number);
        self.file_names.push(name);
        Ok(number)
    }

    /// The file that the operand of `#include` or `__has_include` names, if there is one.
    pub(super) fn find_include(&mut self, operand: &[Token], at: Token) -> Result<Option<File>, Fault> {
        let is_literal = operand.first().is_some_and(|first| first.kind == Kind::String || first.symbol == sym::LT);
        let operand = if is_literal { operand.to_vec() } else { self.expand_all(operand, at)? };
        // Looking for a file costs as much as many tokens, so a bomb of tiny includes ends soon too.
        self.spend(256, at)?;
        let text = self.spell(&operand);
        let between = |open, close| Some(text.strip_prefix(open)?.split_once(close)?.0.replace('\\', "/"));
        let beside = self.reading.last().and_then(|reading| self.files[reading.file].file.folder.as_ref());
        let (name, beside) = match (between('"', '"'), between('<', '>')) {
            (Some(name), _) => (name, beside),
            (_, Some(name)) => (name, None),
            _ => return Err(self.fault(at, "#include needs a file name")),
        };
        let mut paths = beside.into_iter().chain(&self.input.include_dirs).map(|folder| folder.join(&name));
        Ok(paths.find_map(|path| (self.loader)(&path)))
    }

    pub(super) fn include(&mut self, hash: Token, operand: &[Token], end: Token) -> Result<(), Fault> {
        let Some(file) = self.find_include(operand, hash)? else {
            return Err(self.fault(hash, &format!("the file {} is not found", self.spell(operand))));
        };
        let file = self.load(file);
        self.cut_directive(hash, end);
        if self.files[file].is_once {
            self.resume_line();
            return Ok(());
        }
        self.open(file, hash)
    }

    /// Leaves a directive out of the flattened text.
    pub(super) fn cut_directive(&mut self, hash: Token, end: Token) {
        if let Some(reading) = self.reading.last_mut() {
            let bytes = &self.files[reading.file].file.bytes;
            self.flattened.extend_from_slice(&bytes[reading.copied..hash.offset as usize]);
            self.flattened.push(b'\n');
            reading.copied = end.offset as usize;
        }
    }

    /// Gives the driver the outcome of a condition in its place. A `#line` could be skipped, so line breaks are kept.
    pub(super) fn settle_directive(&mut self, hash: Token, end: Token, text: &str) {
        self.cut_directive(hash, end);
        self.flattened.pop();
        self.flattened.extend_from_slice(text.as_bytes());
        self.flattened.extend(std::iter::repeat_n(b'\n', end.line.wrapping_sub(hash.line) as usize));
    }

    /// Tells the driver which line the open file goes on with, after a directive that was cut.
    pub(super) fn resume_line(&mut self) {
        if let Some(reading) = self.reading.last() {
            self.mark_line(reading.tokens[reading.next - 1].line.wrapping_add(reading.line_shift));
        }
    }

    fn mark_line(&mut self, line: u32) {
        if let Some(reading) = self.reading.last() {
            let name = &self.file_names[usize::from(reading.name)];
            self.flattened.extend_from_slice(format!("#line {line} \"{name}\"\n").as_bytes());
        }
    }

    fn close_file(&mut self) {
        if let Some(reading) = self.reading.pop() {
            self.flattened.extend_from_slice(&self.files[reading.file].file.bytes[reading.copied..]);
            // Two, in case the file ends in a backslash.
            self.flattened.extend_from_slice(b"\n\n");
            self.resume_line();
        }
    }

    /// After a fault the driver still gets all the text, to judge for itself.
    pub(super) fn flatten_the_rest(&mut self) {
        while !self.reading.is_empty() || self.next_root < self.input.files.len() {
            if self.leave_file().is_err() {
                return;
            }
        }
    }
}
