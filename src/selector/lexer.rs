//! Splits a selector into tokens.

use super::number::Arithmetic;
use super::program::Comparison;
use crate::error::{Error, ErrorKind, Result, quote_prefix};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Identifier(&'a str),
    /// A numeric literal. The parser validates it, because its range depends on its sign.
    Number(&'a str),
    /// A string literal without its outer quotes. Inner quotes are still doubled.
    Text(&'a str),
    Arithmetic(Arithmetic),
    Comparison(Comparison),
    Open,
    Close,
    Comma,
    And,
    Between,
    Escape,
    False,
    In,
    Is,
    Like,
    Not,
    Null,
    Or,
    True,
    End,
}

const KEYWORDS: [(&str, Token<'_>); 11] = [
    ("AND", Token::And),
    ("BETWEEN", Token::Between),
    ("ESCAPE", Token::Escape),
    ("FALSE", Token::False),
    ("IN", Token::In),
    ("IS", Token::Is),
    ("LIKE", Token::Like),
    ("NOT", Token::Not),
    ("NULL", Token::Null),
    ("OR", Token::Or),
    ("TRUE", Token::True),
];

/// The operators and punctuation. A symbol precedes its own prefixes, so the longest one matches.
const SYMBOLS: [(&str, Token<'_>); 14] = [
    ("<>", Token::Comparison(Comparison::NotEqual)),
    ("<=", Token::Comparison(Comparison::LessOrEqual)),
    (">=", Token::Comparison(Comparison::GreaterOrEqual)),
    ("<", Token::Comparison(Comparison::Less)),
    (">", Token::Comparison(Comparison::Greater)),
    ("=", Token::Comparison(Comparison::Equal)),
    ("+", Token::Arithmetic(Arithmetic::Add)),
    ("-", Token::Arithmetic(Arithmetic::Subtract)),
    ("*", Token::Arithmetic(Arithmetic::Multiply)),
    ("/", Token::Arithmetic(Arithmetic::Divide)),
    ("%", Token::Arithmetic(Arithmetic::Remainder)),
    ("(", Token::Open),
    (")", Token::Close),
    (",", Token::Comma),
];

/// A cursor on one token of a selector.
pub struct Lexer<'a> {
    pub token: Token<'a>,
    pub offset_bytes: usize,
    text: &'a str,
    rest: &'a str,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        let mut lexer = Self { token: Token::End, offset_bytes: 0, text, rest: text };
        lexer.advance_token()?;
        Ok(lexer)
    }

    pub fn advance_token(&mut self) -> Result<()> {
        let rest = self.rest.trim_start();
        self.offset_bytes = self.text.len() - rest.len();
        let (token, size) =
            scan_token(rest).map_err(|cause| self.create_error(self.offset_bytes, &cause))?;
        (self.token, self.rest) = (token, &rest[size..]);
        Ok(())
    }

    /// Advances if the current token equals `token`, and returns whether it did.
    pub fn accept_token(&mut self, token: Token<'_>) -> Result<bool> {
        let found = self.token == token;
        if found {
            self.advance_token()?;
        }
        Ok(found)
    }

    pub fn expect_token(&mut self, token: Token<'_>, description: &str) -> Result<()> {
        match self.accept_token(token)? {
            true => Ok(()),
            false => Err(self.create_expected_error(description)),
        }
    }

    pub fn create_expected_error(&self, description: &str) -> Error {
        let token = &self.text[self.offset_bytes..self.text.len() - self.rest.len()];
        let found = if self.token == Token::End { "the end".into() } else { quote_prefix(token) };
        self.create_error(self.offset_bytes, &format!("expected {description}, found {found}"))
    }

    /// Returns the syntax error with `cause` at `offset_bytes` in the selector.
    pub fn create_error(&self, offset_bytes: usize, cause: &str) -> Error {
        let position = self.text[..offset_bytes].chars().count() + 1;
        let message = format!("the selector is invalid at character {position}: {cause}");
        ErrorKind::InvalidSelector.because(message)
    }
}

/// Returns the first token of `text` and its length in bytes.
fn scan_token(text: &str) -> Result<(Token<'_>, usize), String> {
    let Some(first) = text.chars().next() else {
        return Ok((Token::End, 0));
    };
    let digits = text.strip_prefix('.').unwrap_or(text);
    if digits.starts_with(|character: char| character.is_ascii_digit()) {
        let size = scan_number(text);
        Ok((Token::Number(&text[..size]), size))
    } else if first == '\'' {
        let size = scan_string(text).ok_or("the string has no closing quote")?;
        Ok((Token::Text(&text[1..size - 1]), size))
    } else if is_identifier_part(first) {
        let size = text.find(|character| !is_identifier_part(character));
        let word = &text[..size.unwrap_or(text.len())];
        let keyword = KEYWORDS.iter().find(|(spelling, _)| spelling.eq_ignore_ascii_case(word));
        Ok((keyword.map_or(Token::Identifier(word), |(_, token)| *token), word.len()))
    } else {
        let symbol = SYMBOLS.iter().find(|(spelling, _)| text.starts_with(spelling));
        let (spelling, token) = symbol.ok_or_else(|| format!("unexpected character {first:?}"))?;
        Ok((*token, spelling.len()))
    }
}

/// Returns whether Java allows `character` in an identifier: a letter, digit, currency sign,
/// connector or combining accent.
fn is_identifier_part(character: char) -> bool {
    character.is_alphanumeric()
        || matches!(character, '_' | '$' | '¢'..='¥' | '₠'..='⃀' | '‿' | '⁀')
        || matches!(character, '\u{300}'..='\u{36f}')
}

/// Returns the length of the numeric literal at the start of `text`. It includes trailing letters,
/// so that `12abc` is one invalid number.
fn scan_number(text: &str) -> usize {
    let bytes = text.as_bytes();
    let hexadecimal = matches!(bytes, [b'0', b'x' | b'X', ..]);
    let is_literal_part = |index: &usize| match bytes[*index] {
        b'+' | b'-' => !hexadecimal && bytes[index - 1].eq_ignore_ascii_case(&b'e'),
        byte => byte.is_ascii_alphanumeric() || byte == b'.' || byte == b'_',
    };
    (0..bytes.len()).take_while(is_literal_part).count()
}

/// Returns the length of the string literal at the start of `text`, or `None` if it is
/// unterminated. A doubled quote is an escaped quote.
fn scan_string(text: &str) -> Option<usize> {
    let mut size = 0;
    while text[size..].starts_with('\'') {
        size += text[size + 1..].find('\'')? + 2;
    }
    Some(size)
}
