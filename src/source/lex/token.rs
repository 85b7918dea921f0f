//! Tokens, and the table that gives each distinct spelling a number.

use std::sync::Arc;

use rustc_hash::FxHashMap;

/// A spelling. Equal spellings have equal symbols.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Symbol(u32);

impl Symbol {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

macro_rules! known_symbols {
    ($($name:ident $text:literal)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Known { $($name),* }

        /// Spellings that every table holds at the same number.
        #[allow(dead_code, reason = "the lexer knows all punctuators, though not all are named")]
        pub(crate) mod sym {
            $(pub const $name: super::Symbol = super::Symbol(super::Known::$name as u32);)*
        }

        const KNOWN: &[&str] = &[$($text),*];
    };
}

known_symbols! {
    EMPTY "" LPAREN "(" RPAREN ")" LBRACKET "[" RBRACKET "]" LBRACE "{" RBRACE "}" COMMA "," SEMICOLON ";"
    COLON ":" QUESTION "?" DOT "." ARROW "->" ELLIPSIS "..." HASH "#" PASTE "##" TILDE "~" NOT "!"
    PLUS "+" MINUS "-" STAR "*" SLASH "/" PERCENT "%" AMP "&" PIPE "|" CARET "^" SHL "<<" SHR ">>"
    LT "<" GT ">" LE "<=" GE ">=" EQ "==" NE "!=" AND "&&" OR "||" INCREMENT "++" DECREMENT "--"
    ASSIGN "=" PLUS_ASSIGN "+=" MINUS_ASSIGN "-=" STAR_ASSIGN "*=" SLASH_ASSIGN "/=" PERCENT_ASSIGN "%="
    AMP_ASSIGN "&=" PIPE_ASSIGN "|=" CARET_ASSIGN "^=" SHL_ASSIGN "<<=" SHR_ASSIGN ">>="

    ZERO "0" ONE "1" DEFINED "defined" INCLUDE "include" VA_ARGS "__VA_ARGS__" VA_OPT "__VA_OPT__"
    PRAGMA_OPERATOR "_Pragma" LINE "__LINE__" FILE "__FILE__" COUNTER "__COUNTER__" HAS_INCLUDE "__has_include"

    IF "if" ELSE "else" FOR "for" WHILE "while" DO "do" SWITCH "switch" CASE "case" DEFAULT "default"
    BREAK "break" CONTINUE "continue" RETURN "return" GOTO "goto" SIZEOF "sizeof" VEC_STEP "vec_step"
    ALIGNOF "_Alignof" GNU_ALIGNOF "__alignof__" ASM "asm" GNU_ASM "__asm__" GNU_ASM_SHORT "__asm"
    EXTENSION "__extension__" STATIC_ASSERT "_Static_assert" TRUE "true" FALSE "false"
    REAL "__real__" REAL_SHORT "__real" IMAG "__imag__" IMAG_SHORT "__imag"

    TYPEDEF "typedef" EXTERN "extern" STATIC "static" AUTO "auto" REGISTER "register"
    INLINE "inline" GNU_INLINE "__inline__" GNU_INLINE_SHORT "__inline" KERNEL "kernel" KERNEL_LONG "__kernel"
    CONST "const" GNU_CONST "__const" VOLATILE "volatile" GNU_VOLATILE "__volatile__"
    RESTRICT "restrict" GNU_RESTRICT "__restrict__" GNU_RESTRICT_SHORT "__restrict"
    GLOBAL "global" GLOBAL_LONG "__global" LOCAL "local" LOCAL_LONG "__local"
    CONSTANT "constant" CONSTANT_LONG "__constant" PRIVATE "private" PRIVATE_LONG "__private"
    GENERIC "generic" GENERIC_LONG "__generic" KERNEL_EXEC "kernel_exec" KERNEL_EXEC_LONG "__kernel_exec"
    READ_ONLY "read_only" READ_ONLY_LONG "__read_only" WRITE_ONLY "write_only" WRITE_ONLY_LONG "__write_only"
    READ_WRITE "read_write" READ_WRITE_LONG "__read_write" ATTRIBUTE "__attribute__" ATTRIBUTE_SHORT "__attribute"
    VOID "void" CHAR "char" SHORT "short" INT "int" LONG "long" FLOAT "float" DOUBLE "double"
    SIGNED "signed" UNSIGNED "unsigned" STRUCT "struct" UNION "union" ENUM "enum"
    TYPEOF "__typeof__" TYPEOF_SHORT "__typeof"
}

impl Symbol {
    /// `=` or any compound assignment.
    pub fn is_assignment(self) -> bool {
        (sym::ASSIGN.0..=sym::SHR_ASSIGN.0).contains(&self.0)
    }

    /// A keyword that can only stand among a declaration's specifiers.
    pub fn is_specifier(self) -> bool {
        (sym::TYPEDEF.0..=sym::TYPEOF_SHORT.0).contains(&self.0)
    }

    /// `#`, or a name that the preprocessor acts on though no `#define` made it.
    pub fn is_for_preprocessor(self) -> bool {
        self == sym::HASH || (sym::PRAGMA_OPERATOR.0..=sym::COUNTER.0).contains(&self.0)
    }

    /// A binary operator whose result is 0 or 1.
    pub fn gives_truth(self) -> bool {
        (sym::LT.0..=sym::OR.0).contains(&self.0)
    }

    pub fn is_logical(self) -> bool {
        matches!(self, sym::AND | sym::OR)
    }

    /// The binary operator of a compound assignment.
    pub fn without_assignment(self) -> Option<Self> {
        let is_compound = (sym::PLUS_ASSIGN.0..=sym::SHR_ASSIGN.0).contains(&self.0);
        is_compound.then(|| Self(self.0 - sym::PLUS_ASSIGN.0 + sym::PLUS.0))
    }

    /// How tightly a binary operator binds, or 0 for anything else.
    pub fn precedence(self) -> u8 {
        match self {
            sym::STAR | sym::SLASH | sym::PERCENT => 10,
            sym::PLUS | sym::MINUS => 9,
            sym::SHL | sym::SHR => 8,
            sym::LT | sym::GT | sym::LE | sym::GE => 7,
            sym::EQ | sym::NE => 6,
            sym::AMP => 5,
            sym::CARET => 4,
            sym::PIPE => 3,
            sym::AND => 2,
            sym::OR => 1,
            _ => 0,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Symbols {
    numbers: FxHashMap<Arc<[u8]>, Symbol>,
    spellings: Vec<Arc<str>>,
}

impl Default for Symbols {
    fn default() -> Self {
        let mut symbols = Self { numbers: FxHashMap::default(), spellings: Vec::new() };
        symbols.numbers.reserve(512);
        for text in KNOWN {
            symbols.intern(text.as_bytes());
        }
        symbols
    }
}

impl Symbols {
    /// Bytes that are not UTF-8 can only matter in a literal, so they are spelt as octal escapes.
    pub fn intern(&mut self, bytes: &[u8]) -> Symbol {
        if let Some(symbol) = self.get(bytes) {
            return symbol;
        }
        let symbol = Symbol(self.spellings.len() as u32);
        let (key, spelling) = match std::str::from_utf8(bytes) {
            Ok(text) => {
                let spelling: Arc<str> = text.into();
                (spelling.clone().into(), spelling)
            }
            Err(_) => {
                let escape = |&byte: &u8| if byte < 128 { char::from(byte).to_string() } else { format!("\\{byte:o}") };
                (bytes.into(), bytes.iter().map(escape).collect::<String>().into())
            }
        };
        self.numbers.insert(key, symbol);
        self.spellings.push(spelling);
        symbol
    }

    pub fn get(&self, bytes: &[u8]) -> Option<Symbol> {
        self.numbers.get(bytes).copied()
    }

    pub fn text(&self, symbol: Symbol) -> &str {
        &self.spellings[symbol.index()]
    }

    pub fn len(&self) -> usize {
        self.spellings.len()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Identifier,
    Number,
    Character,
    String,
    Punctuator,
    /// A byte that starts no token, such as an apostrophe in skipped prose.
    Stray,
    /// A whole `#pragma` line; the symbol is its text.
    Pragma,
    /// The line break that ends a directive.
    DirectiveEnd,
    /// Where a macro's expansion ends, and the macro may expand again.
    MacroEnd,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub symbol: Symbol,
    pub line: u32,
    /// Bytes from the start of the file as it was saved.
    pub offset: u32,
    pub file: u16,
    pub kind: Kind,
    pub flags: u8,
}

impl Token {
    pub const SPACE_BEFORE: u8 = 1;
    pub const STARTS_LINE: u8 = 2;
    /// Met inside its own expansion, so never to be expanded.
    pub const PAINTED: u8 = 4;
    /// Came through an argument's expansion, where the driver would have replaced a macro of its own.
    pub const EXPANDED: u8 = 8;

    pub const END: Self = Self { symbol: sym::EMPTY, line: 0, offset: 0, file: 0, kind: Kind::End, flags: 0 };

    pub fn has(self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// Another token in this one's place.
    pub fn respelt(self, kind: Kind, symbol: Symbol) -> Self {
        Self { kind, symbol, flags: self.flags & (Self::SPACE_BEFORE | Self::STARTS_LINE), ..self }
    }
}

/// A preprocessed source.
#[derive(Debug)]
pub(crate) struct Tokens {
    /// Ends with one [`Kind::End`].
    pub list: Vec<Token>,
    pub symbols: Symbols,
    pub file_names: Vec<String>,
    /// The warnings that some pragma ignores or keeps from being errors, each as the pragma quotes it.
    pub silenced_warnings: Vec<Symbol>,
}

impl Tokens {
    pub fn text(&self, token: Token) -> &str {
        self.symbols.text(token.symbol)
    }

    /// `file:line`.
    pub fn place(&self, token: Token) -> String {
        format!("{}:{}", self.file_names[usize::from(token.file)], token.line)
    }
}
