//! The grammar of BIF: from text to blocks whose names are not yet resolved.

use crate::Result;
use crate::io::scanner::{Scanner, ends_line, whole};
use crate::io::source::quoted;
use crate::io::weight::Weight;

/// A word, a quoted name or one mark of punctuation.
#[derive(Clone, Copy)]
pub(super) struct Token<'t> {
    pub text: &'t [u8],
    pub line: u64,
    quoted: bool,
}

pub(super) struct Variable<'t> {
    pub name: Token<'t>,
    pub states: Vec<Token<'t>>,
}

pub(super) enum Key<'t> {
    Table,
    Default,
    Parents(Vec<Token<'t>>),
}

pub(super) struct Entry<'t> {
    pub key: Key<'t>,
    pub values: Vec<f64>,
    pub line: u64,
}

pub(super) struct Probability<'t> {
    pub child: Token<'t>,
    pub parents: Vec<Token<'t>>,
    pub entries: Vec<Entry<'t>>,
}

#[derive(Default)]
pub(super) struct Network<'t> {
    pub variables: Vec<Variable<'t>>,
    pub probabilities: Vec<Probability<'t>>,
}

pub(super) fn parse<'t>(text: &'t [u8], scanner: &Scanner<'_>) -> Result<Network<'t>> {
    let mut parser = Parser { lexer: Lexer { text, line: 1, line_end: scanner.line_end }, scanner, line: 1 };
    let mut network = Network::default();
    let mut has_header = false;
    // Free text may stand between blocks, so a keyword counts only where a block's opening follows.
    while let Some(token) = parser.lexer.next() {
        let mut ahead = parser.lexer;
        let mut opens = |mark, within| ahead.by_ref().take(within).any(|token| token.is(mark));
        if token.is("variable") && opens("{", 2) {
            network.variables.push(parser.variable()?);
        } else if token.is("probability") && opens("(", 1) {
            network.probabilities.push(parser.probability()?);
        } else if token.is("network") && !has_header && opens("{", 2) {
            has_header = true;
            parser.header()?;
        } else if token.is("{") || token.is("}") {
            return Err(parser.unexpected(token, "a block: network NAME {, variable NAME { or probability ("));
        }
    }
    if !has_header && network.variables.is_empty() {
        return Err(scanner.fault_at(1, "found no block, but expected network, variable and probability blocks"));
    }
    Ok(network)
}

impl Token<'_> {
    fn is(&self, word: &str) -> bool {
        !self.quoted && self.text.eq_ignore_ascii_case(word.as_bytes())
    }

    fn is_name(&self) -> bool {
        self.quoted || !is_mark(self.text[0])
    }
}

fn is_mark(byte: u8) -> bool {
    matches!(byte, b'{' | b'}' | b'(' | b')' | b'[' | b']' | b';')
}

/// Commas and bars are optional, so they count as space.
fn is_gap(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == b',' || byte == b'|'
}

#[derive(Clone, Copy)]
struct Lexer<'t> {
    text: &'t [u8],
    line: u64,
    line_end: u8,
}

impl<'t> Lexer<'t> {
    fn length_until(&self, from: usize, stop: impl Fn(u8) -> bool) -> usize {
        self.text[from..].iter().position(|&byte| stop(byte)).map_or(self.text.len(), |offset| from + offset)
    }

    fn skip(&mut self, length: usize) {
        self.line += self.text[..length].iter().filter(|&&byte| byte == self.line_end).count() as u64;
        self.text = &self.text[length..];
    }

    fn token(&mut self, length: usize, quoted: bool) -> Token<'t> {
        let (text, rest) = self.text.split_at(length);
        self.text = rest;
        Token { text: if quoted { &text[1..length - 1] } else { text }, line: self.line, quoted }
    }
}

impl<'t> Iterator for Lexer<'t> {
    type Item = Token<'t>;

    fn next(&mut self) -> Option<Token<'t>> {
        loop {
            self.skip(self.length_until(0, |byte| !is_gap(byte)));
            match self.text {
                [] => return None,
                [b'/', b'/', ..] => self.skip(self.length_until(0, ends_line)),
                [b'/', b'*', rest @ ..] => {
                    self.skip(memchr::memmem::find(rest, b"*/").map_or(rest.len(), |at| at + 2) + 2)
                }
                [first, ..] if is_mark(*first) => return Some(self.token(1, false)),
                [first, ..] => {
                    if *first == b'"' {
                        let close = self.length_until(1, |byte| byte == b'"' || ends_line(byte));
                        if self.text.get(close) == Some(&b'"') {
                            return Some(self.token(close + 1, true));
                        }
                    }
                    let length = self.length_until(1, |byte| is_gap(byte) || is_mark(byte) || byte == b'"');
                    return Some(self.token(length, false));
                }
            }
        }
    }
}

struct Parser<'t, 's> {
    lexer: Lexer<'t>,
    scanner: &'s Scanner<'s>,
    /// The line of the latest token inside a block.
    line: u64,
}

impl<'t> Parser<'t, '_> {
    fn header(&mut self) -> Result<()> {
        while !self.next("{")?.is("{") {}
        match self.statement()? {
            Some(token) => Err(self.unexpected(token, "property or }")),
            None => Ok(()),
        }
    }

    fn variable(&mut self) -> Result<Variable<'t>> {
        let name = self.next("a name")?;
        if !name.is_name() {
            return Err(self.unexpected(name, "the variable's name"));
        }
        self.expect("{")?;
        let mut states = None;
        while let Some(token) = self.statement()? {
            if !token.is("type") || states.is_some() {
                return Err(self.unexpected(token, "one type, a property or }"));
            }
            self.expect("discrete")?;
            self.expect("[")?;
            let size = self.next("the number of states")?;
            let size = whole(size.text).ok_or_else(|| self.unexpected(size, "the number of states"))?;
            self.expect("]")?;
            self.expect("{")?;
            let listed = states.insert(self.names_until("}")?).len();
            if listed != size {
                let cause = format!("variable {} declares {size} states, but lists {listed}", quoted(name.text));
                return Err(self.scanner.fault_at(token.line, cause));
            }
        }
        let missing = || self.scanner.fault_at(name.line, format!("variable {} has no type", quoted(name.text)));
        Ok(Variable { name, states: states.ok_or_else(missing)? })
    }

    fn probability(&mut self) -> Result<Probability<'t>> {
        self.expect("(")?;
        let mut parents = self.names_until(")")?;
        if parents.is_empty() {
            return Err(self.scanner.fault_at(self.line, "found \")\", but expected a variable's name"));
        }
        let child = parents.remove(0);
        self.expect("{")?;
        let mut entries = Vec::new();
        while let Some(token) = self.statement()? {
            let key = match token {
                _ if token.is("(") => Key::Parents(self.names_until(")")?),
                _ if token.is("table") => Key::Table,
                _ if token.is("default") => Key::Default,
                _ => return Err(self.unexpected(token, "a row such as (state), table, default, property or }")),
            };
            entries.push(Entry { key, values: self.values()?, line: token.line });
        }
        Ok(Probability { child, parents, entries })
    }

    /// The first token of a block's next statement, other than a property; `None` at its end.
    fn statement(&mut self) -> Result<Option<Token<'t>>> {
        loop {
            let token = self.next("}")?;
            if token.is("property") {
                while !self.next(";")?.is(";") {}
            } else if !token.is(";") {
                return Ok((!token.is("}")).then_some(token));
            }
        }
    }

    fn names_until(&mut self, close: &str) -> Result<Vec<Token<'t>>> {
        let mut names = Vec::new();
        loop {
            match self.next(close)? {
                token if token.is(close) => return Ok(names),
                token if token.is_name() => names.push(token),
                token => return Err(self.unexpected(token, &format!("a name or {close}"))),
            }
        }
    }

    fn values(&mut self) -> Result<Vec<f64>> {
        let mut values = Vec::new();
        loop {
            let token = self.next(";")?;
            if token.is(";") {
                return Ok(values);
            }
            match Weight::parse(token.text) {
                Ok(Weight::Plain(value)) => values.push(value),
                Ok(Weight::Ln(_)) => return Err(self.unexpected(token, "a probability that a double can hold")),
                Err(expected) => return Err(self.unexpected(token, &format!("; or a probability ({expected})"))),
            }
        }
    }

    fn expect(&mut self, word: &str) -> Result<()> {
        let token = self.next(word)?;
        if token.is(word) { Ok(()) } else { Err(self.unexpected(token, word)) }
    }

    fn next(&mut self, expected: &str) -> Result<Token<'t>> {
        let ended = || self.scanner.fault_at(self.line, format!("the file ends, but expected {expected}"));
        let token = self.lexer.next().ok_or_else(ended)?;
        self.line = token.line;
        Ok(token)
    }

    fn unexpected(&self, token: Token<'_>, expected: &str) -> crate::Error {
        self.scanner.fault_at(token.line, format!("found {}, but expected {expected}", quoted(token.text)))
    }
}
