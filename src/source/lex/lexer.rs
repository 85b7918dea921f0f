//! Bytes to preprocessing tokens. Any bytes lex: what starts no token becomes a stray one.

use std::borrow::Cow;

use super::token::{Kind, Symbol, Symbols, Token, sym};

/// A place where the saved text is longer than the text that is lexed.
struct Cut {
    at: usize,
    bytes: usize,
    lines: u32,
}

pub(crate) fn lex(saved: &[u8], file: u16, symbols: &mut Symbols) -> Vec<Token> {
    let (text, cuts) = join_lines(saved);
    let mut cuts = cuts.iter().peekable();
    let mut tokens: Vec<Token> = Vec::with_capacity(text.len() / 3);
    let (mut at, mut line, mut shift, mut flags) = (0, 1, 0, Token::STARTS_LINE);
    let mut directive_start = None;
    loop {
        while let Some(cut) = cuts.next_if(|cut| cut.at <= at) {
            shift += cut.bytes;
            line += cut.lines;
        }
        let here = Token { line, offset: (at + shift) as u32, file, flags, ..Token::END };
        let rest = &text[at..];
        let (length, kind, symbol) = match rest {
            [] | [b'\n' | b'\r', ..] => {
                if directive_start.take().is_some() {
                    tokens.push(Token { kind: Kind::DirectiveEnd, ..here });
                }
                if rest.is_empty() {
                    return tokens;
                }
                at += line_break(rest);
                line += 1;
                flags = Token::STARTS_LINE | Token::SPACE_BEFORE;
                continue;
            }
            [b' ' | b'\t' | 0 | 0x0b | 0x0c, ..] | [b'/', b'/' | b'*', ..] => {
                let (length, lines) = blank(rest);
                at += length;
                line += lines;
                flags |= Token::SPACE_BEFORE;
                continue;
            }
            [b'<', ..] if directive_start.is_some_and(|start| opens_header_name(&tokens[start..])) => {
                let length = quoted(rest, b'>').unwrap_or(1);
                (length, Kind::String, symbols.intern(&rest[..length]))
            }
            _ => token(rest, symbols),
        };
        if symbol == sym::HASH && here.has(Token::STARTS_LINE) {
            directive_start = Some(tokens.len());
        }
        tokens.push(Token { kind, symbol, ..here });
        at += length;
        flags = 0;
    }
}

/// Whether this character is anywhere in the text but in a comment.
#[cfg(feature = "manifest")]
pub(crate) fn has_outside_comments(text: &str, wanted: char) -> bool {
    let mut symbols = Symbols::default();
    lex(text.as_bytes(), 0, &mut symbols).iter().any(|token| symbols.text(token.symbol).contains(wanted))
}

/// The one token that `text` spells, if it spells exactly one.
pub(crate) fn single_token(text: &[u8], symbols: &mut Symbols) -> Option<(Kind, Symbol)> {
    if text.is_empty() {
        return None;
    }
    let (length, kind, symbol) = token(text, symbols);
    (length == text.len()).then_some((kind, symbol))
}

fn opens_header_name(directive: &[Token]) -> bool {
    matches!(directive, [_, name] if name.symbol == sym::INCLUDE)
}

fn line_break(text: &[u8]) -> usize {
    match text {
        [b'\r', b'\n', ..] => 2,
        [b'\r' | b'\n', ..] => 1,
        _ => 0,
    }
}

/// The length of the spaces or the comment that `text` starts with, and the line breaks in it.
fn blank(text: &[u8]) -> (usize, u32) {
    match text {
        [b'/', b'/', ..] => (memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len()), 0),
        [b'/', b'*', body @ ..] => {
            let length =
                memchr::memchr_iter(b'/', body).find(|&at| body[..at].ends_with(b"*")).map_or(text.len(), |at| at + 3);
            let comment = &text[..length];
            let lines = memchr::memchr2_iter(b'\n', b'\r', comment).filter(|&at| line_break(&comment[at..]) == 1);
            (length, lines.count() as u32)
        }
        _ => (1 + text[1..].iter().take_while(|&&byte| byte == b' ').count(), 0),
    }
}

fn is_word_byte(byte: u8) -> bool {
    // A table spares the lexer's hottest loop four branches a byte.
    static IS_WORD: [bool; 256] = {
        let (mut table, mut byte) = ([true; 256], 0u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$';
            byte += 1;
        }
        table
    };
    IS_WORD[usize::from(byte)]
}

#[inline(always)]
fn token(text: &[u8], symbols: &mut Symbols) -> (usize, Kind, Symbol) {
    let (length, kind) = match text {
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (number(text), Kind::Number),
        [b'"', ..] => quoted(text, b'"').map_or((1, Kind::Stray), |length| (length, Kind::String)),
        [b'\'', ..] => quoted(text, b'\'').map_or((1, Kind::Stray), |length| (length, Kind::Character)),
        [first, ..] if is_word_byte(*first) => {
            (text.iter().take_while(|&&byte| is_word_byte(byte)).count(), Kind::Identifier)
        }
        _ => match punctuator(text) {
            Some((length, symbol)) => return (length, Kind::Punctuator, symbol),
            None => (1, Kind::Stray),
        },
    };
    (length, kind, symbols.intern(&text[..length]))
}

fn number(text: &[u8]) -> usize {
    let continues = |pair: &[u8]| match pair {
        [b'e' | b'E' | b'p' | b'P', b'+' | b'-'] => true,
        _ => pair[1] == b'.' || is_word_byte(pair[1]),
    };
    1 + text.windows(2).take_while(|pair| continues(pair)).count()
}

fn quoted(text: &[u8], close: u8) -> Option<usize> {
    let mut at = 1;
    loop {
        match *text.get(at)? {
            b'\n' | b'\r' => return None,
            b'\\' => at += 2,
            byte if byte == close => return Some(at + 1),
            _ => at += 1,
        }
    }
}

fn punctuator(text: &[u8]) -> Option<(usize, Symbol)> {
    macro_rules! longest_first {
        ($([$($byte:literal),+] $name:ident)*) => {
            match text {
                $([$($byte),+, ..] => Some(([$($byte),+].len(), sym::$name)),)*
                _ => None,
            }
        };
    }
    longest_first! {
        [b'('] LPAREN [b')'] RPAREN [b'['] LBRACKET [b']'] RBRACKET [b'{'] LBRACE [b'}'] RBRACE
        [b','] COMMA [b';'] SEMICOLON [b'?'] QUESTION [b'~'] TILDE
        [b':', b'>'] RBRACKET [b':'] COLON [b'.', b'.', b'.'] ELLIPSIS [b'.'] DOT [b'#', b'#'] PASTE [b'#'] HASH
        [b'+', b'+'] INCREMENT [b'+', b'='] PLUS_ASSIGN [b'+'] PLUS
        [b'-', b'-'] DECREMENT [b'-', b'='] MINUS_ASSIGN [b'-', b'>'] ARROW [b'-'] MINUS
        [b'*', b'='] STAR_ASSIGN [b'*'] STAR [b'/', b'='] SLASH_ASSIGN [b'/'] SLASH
        [b'%', b':', b'%', b':'] PASTE [b'%', b':'] HASH [b'%', b'>'] RBRACE [b'%', b'='] PERCENT_ASSIGN [b'%'] PERCENT
        [b'&', b'&'] AND [b'&', b'='] AMP_ASSIGN [b'&'] AMP [b'|', b'|'] OR [b'|', b'='] PIPE_ASSIGN [b'|'] PIPE
        [b'^', b'='] CARET_ASSIGN [b'^'] CARET [b'!', b'='] NE [b'!'] NOT [b'=', b'='] EQ [b'='] ASSIGN
        [b'<', b'<', b'='] SHL_ASSIGN [b'<', b'<'] SHL [b'<', b'='] LE [b'<', b':'] LBRACKET [b'<', b'%'] LBRACE [b'<'] LT
        [b'>', b'>', b'='] SHR_ASSIGN [b'>', b'>'] SHR [b'>', b'='] GE [b'>'] GT
    }
}

/// Replaces trigraphs and removes line splices, as the first two phases of translation do.
fn join_lines(saved: &[u8]) -> (Cow<'_, [u8]>, Vec<Cut>) {
    let (mut text, mut cuts) = (Vec::new(), Vec::new());
    let (mut at, mut copied) = (0, 0);
    while let Some(found) = memchr::memchr2(b'\\', b'?', &saved[at..]) {
        at += found;
        let (byte, mut length) = match saved[at..] {
            [b'?', b'?', last, ..] => match b"=/'()!<>-".iter().position(|&known| known == last) {
                Some(index) => (b"#\\^[]|{}~"[index], 3),
                None => (b'?', 1),
            },
            _ => (saved[at], 1),
        };
        // Compilers forgive spaces between the backslash and the line break.
        let spaces = saved[at + length..].iter().take_while(|&&byte| byte == b' ' || byte == b'\t').count();
        let ending = line_break(&saved[at + length + spaces..]);
        let is_splice = byte == b'\\' && ending > 0;
        if is_splice || length == 3 {
            text.extend_from_slice(&saved[copied..at]);
            if is_splice {
                length += spaces + ending;
            } else {
                text.push(byte);
            }
            cuts.push(Cut { at: text.len(), bytes: length - usize::from(!is_splice), lines: is_splice.into() });
            copied = at + length;
        }
        at += length;
    }
    if cuts.is_empty() {
        return (Cow::Borrowed(saved), cuts);
    }
    text.extend_from_slice(&saved[copied..]);
    (Cow::Owned(text), cuts)
}

/// The value of an integer or character literal, and whether it is unsigned.
pub(crate) fn integer_value(text: &str) -> Option<(i64, bool)> {
    if let Some(inside) = text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        let byte = match inside.as_bytes() {
            [byte] => *byte,
            [b'\\', b'x', ..] => u8::from_str_radix(&inside[2..], 16).ok()?,
            [b'\\', b'0'..=b'7', ..] => u8::from_str_radix(&inside[1..], 8).ok()?,
            [b'\\', letter] => {
                b"abfnrtv".iter().position(|known| known == letter).map_or(*letter, |at| b"\x07\x08\x0c\n\r\t\x0b"[at])
            }
            _ => return None,
        };
        return Some((i64::from(byte as i8), false));
    }
    let digits = text.trim_end_matches(['u', 'U', 'l', 'L']);
    let value = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&digits[2..], 16),
        [b'0', b'b' | b'B', ..] => u64::from_str_radix(&digits[2..], 2),
        [b'0', ..] => u64::from_str_radix(digits, 8),
        _ => digits.parse(),
    }
    .ok()?;
    Some((value as i64, text[digits.len()..].contains(['u', 'U']) || value > i64::MAX as u64))
}

/// A binary operator on 64-bit integers, before the result is cut to size; `None` where C leaves the result undefined.
pub(crate) fn apply_operator(operator: Symbol, left: i64, right: i64, unsigned: bool) -> Option<i128> {
    let widen = |value: i64| if unsigned { i128::from(value as u64) } else { i128::from(value) };
    let (a, b) = (widen(left), widen(right));
    let shift = || u32::try_from(right).ok().filter(|&bits| bits < 64);
    Some(match operator {
        sym::STAR => a.wrapping_mul(b),
        sym::SLASH => a.checked_div(b)?,
        sym::PERCENT => a.checked_rem(b)?,
        sym::PLUS => a + b,
        sym::MINUS => a - b,
        sym::SHL => a << shift()?,
        sym::SHR => a >> shift()?,
        sym::AMP => a & b,
        sym::CARET => a ^ b,
        sym::PIPE => a | b,
        sym::LT => (a < b).into(),
        sym::GT => (a > b).into(),
        sym::LE => (a <= b).into(),
        sym::GE => (a >= b).into(),
        sym::EQ => (a == b).into(),
        sym::NE => (a != b).into(),
        sym::AND => (a != 0 && b != 0).into(),
        sym::OR => (a != 0 || b != 0).into(),
        _ => return None,
    })
}
