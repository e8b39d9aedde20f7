//! An operator-precedence parser that compiles a selector. Pending operators are on the heap, so
//! the call stack does not grow with nesting. It rejects static type errors, such as `'a' > 1`.

use foldhash::HashSet;

use super::lexer::{Lexer, Token};
use super::like::Pattern;
use super::number::{Arithmetic, Number};
use super::program::{Comparison, Instruction, Junction, Polarity, Program};
use crate::error::{Error, Result};
use crate::limits::{PATTERN_BYTES, SELECTOR_DEPTH};

pub fn parse(text: &str) -> Result<Program> {
    let (lexer, program) = (Lexer::new(text)?, Program::default());
    let mut parser = Parser { lexer, program, pending: Vec::new(), depth: 0 };
    let mut operand = parser.parse_operand()?;
    while parser.lexer.token != Token::End {
        operand = parser.parse_operator(operand)?;
    }
    operand = parser.reduce_operators(operand, Precedence::Or)?;
    if !parser.pending.is_empty() {
        return Err(parser.create_unexpected_token_error());
    }
    parser.check_type(Operand { offset_bytes: 0, ..operand }, Some(Type::Condition))?;
    Ok(parser.program)
}

/// Operator precedence, from lowest to highest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Parenthesis,
    Or,
    And,
    Not,
    /// A comparison, `BETWEEN`, `IN`, `LIKE` or `IS NULL`. These do not chain.
    Predicate,
    Sum,
    Product,
    Sign,
    Primary,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Type {
    Condition,
    Number,
    Text,
}

/// An expression whose instructions have been emitted.
#[derive(Clone, Copy)]
struct Operand {
    /// `None` for an identifier, whose type depends on the message.
    static_type: Option<Type>,
    /// The precedence of the expression's outermost operator.
    precedence: Precedence,
    offset_bytes: usize,
}

#[derive(Clone, Copy)]
enum Operator {
    Parenthesis,
    /// `AND` or `OR`, with the index of its [`Instruction::ShortCircuit`].
    Junction(Junction, usize),
    Not,
    /// A comparison, with the required type of its right operand.
    Compare(Comparison, Option<Type>),
    /// `BETWEEN`, before its `AND`.
    LowerBound(Polarity),
    UpperBound(Polarity),
    Arithmetic(Arithmetic),
    /// A unary sign, which compiles to a multiplication by this factor: 1 or -1.
    Sign(i32),
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    program: Program,
    /// The operators that lack their last operand, each with the offset of its expression.
    pending: Vec<(Operator, usize)>,
    /// The number of prefix operators and parentheses in `pending`.
    depth: usize,
}

impl Type {
    fn as_str(self) -> &'static str {
        match self {
            Self::Condition => "a condition",
            Self::Number => "a number",
            Self::Text => "a string",
        }
    }
}

impl Operator {
    fn get_precedence(self) -> Precedence {
        match self {
            Self::Parenthesis => Precedence::Parenthesis,
            Self::Junction(Junction::Or, _) => Precedence::Or,
            Self::Junction(Junction::And, _) => Precedence::And,
            Self::Not => Precedence::Not,
            Self::Compare(..) | Self::LowerBound(_) | Self::UpperBound(_) => Precedence::Predicate,
            Self::Arithmetic(Arithmetic::Add | Arithmetic::Subtract) => Precedence::Sum,
            Self::Arithmetic(_) => Precedence::Product,
            Self::Sign(_) => Precedence::Sign,
        }
    }
}

impl Parser<'_> {
    /// Parses any prefix operators, and the literal or identifier after them.
    fn parse_operand(&mut self) -> Result<Operand> {
        loop {
            let offset_bytes = self.lexer.offset_bytes;
            let operator = match self.lexer.token {
                Token::Open => Operator::Parenthesis,
                Token::Not if self.get_pending_precedence() <= Precedence::Not => Operator::Not,
                Token::Arithmetic(Arithmetic::Add) => Operator::Sign(1),
                Token::Arithmetic(Arithmetic::Subtract) => Operator::Sign(-1),
                _ => return self.parse_primary(offset_bytes, false),
            };
            self.lexer.advance_token()?;
            if let (Operator::Sign(factor), Token::Number(_)) = (operator, self.lexer.token) {
                return self.parse_primary(offset_bytes, factor < 0);
            }
            if self.depth == SELECTOR_DEPTH {
                let cause = format!("the expression nests more than {SELECTOR_DEPTH} levels deep");
                return Err(self.lexer.create_error(self.lexer.offset_bytes, &cause));
            }
            self.depth += 1;
            self.pending.push((operator, offset_bytes));
        }
    }

    /// Parses a literal or an identifier. `is_negative` is the sign of a numeric literal.
    fn parse_primary(&mut self, offset_bytes: usize, is_negative: bool) -> Result<Operand> {
        let (instruction, static_type) = match self.lexer.token {
            Token::Number(literal) => {
                let number = Number::from_literal(literal, is_negative)
                    .ok_or_else(|| self.lexer.create_expected_error("a valid number"))?;
                (Instruction::Number(number), Some(Type::Number))
            }
            Token::Text(quoted) => (Instruction::Text(unescape_quotes(quoted)), Some(Type::Text)),
            Token::True => (Instruction::Bool(true), Some(Type::Condition)),
            Token::False => (Instruction::Bool(false), Some(Type::Condition)),
            Token::Identifier(name) => (Instruction::Field(self.program.resolve_field(name)), None),
            Token::Null => {
                let cause = "NULL is valid only in IS NULL";
                return Err(self.lexer.create_error(self.lexer.offset_bytes, cause));
            }
            _ => return Err(self.lexer.create_expected_error("a value")),
        };
        self.lexer.advance_token()?;
        self.program.instructions.push(instruction);
        Ok(Operand { static_type, precedence: Precedence::Primary, offset_bytes })
    }

    /// Parses the operator or closing parenthesis after `left`, up to the end of the next operand.
    fn parse_operator(&mut self, left: Operand) -> Result<Operand> {
        match self.lexer.token {
            Token::Arithmetic(arithmetic) if left.precedence > Precedence::Predicate => {
                let operator = Operator::Arithmetic(arithmetic);
                let left = self.reduce_operators(left, operator.get_precedence())?;
                self.parse_infix(left, Some(Type::Number), operator)
            }
            Token::And => {
                let left = self.reduce_operators(left, Precedence::Sum)?;
                let Some(&(Operator::LowerBound(polarity), offset_bytes)) = self.pending.last()
                else {
                    return self.parse_junction(left, Junction::And);
                };
                self.check_type(left, Some(Type::Number))?;
                self.pending.pop();
                let left = Operand { offset_bytes, ..left };
                self.parse_infix(left, None, Operator::UpperBound(polarity))
            }
            Token::Or => self.parse_junction(left, Junction::Or),
            Token::Close => {
                let inner = self.reduce_operators(left, Precedence::Or)?;
                let Some((_, offset_bytes)) = self.pending.pop() else {
                    return Err(self.create_unexpected_token_error());
                };
                self.depth -= 1;
                self.lexer.advance_token()?;
                Ok(Operand { precedence: Precedence::Primary, offset_bytes, ..inner })
            }
            _ => self.parse_predicate(left),
        }
    }

    /// Consumes the token of `operator`, and parses the operand after it.
    fn parse_infix(
        &mut self,
        left: Operand,
        left_type: Option<Type>,
        operator: Operator,
    ) -> Result<Operand> {
        self.check_type(left, left_type)?;
        self.lexer.advance_token()?;
        self.pending.push((operator, left.offset_bytes));
        self.parse_operand()
    }

    fn parse_junction(&mut self, left: Operand, junction: Junction) -> Result<Operand> {
        let left = self.reduce_operators(left, Operator::Junction(junction, 0).get_precedence())?;
        let operator = Operator::Junction(junction, self.program.instructions.len());
        self.program.instructions.push(Instruction::ShortCircuit(junction, 0));
        self.parse_infix(left, Some(Type::Condition), operator)
    }

    fn parse_predicate(&mut self, left: Operand) -> Result<Operand> {
        let left = self.reduce_operators(left, Precedence::Predicate)?;
        let is_chained = left.precedence == Precedence::Predicate;
        match self.lexer.token {
            Token::Comparison(comparison) if !is_chained => {
                let operand_type = match comparison {
                    Comparison::Equal | Comparison::NotEqual => left.static_type,
                    _ => Some(Type::Number),
                };
                self.parse_infix(left, operand_type, Operator::Compare(comparison, operand_type))
            }
            Token::Not | Token::Between | Token::In | Token::Like | Token::Is if !is_chained => {
                self.parse_keyword_predicate(left)
            }
            _ => Err(self.create_unexpected_token_error()),
        }
    }

    /// Parses an `IS NULL`, `BETWEEN`, `IN` or `LIKE` predicate on `left`.
    fn parse_keyword_predicate(&mut self, left: Operand) -> Result<Operand> {
        let is_null_predicate = self.lexer.accept_token(Token::Is)?;
        let polarity = match self.lexer.accept_token(Token::Not)? {
            true => Polarity::Negated,
            false => Polarity::Plain,
        };
        if !is_null_predicate && self.lexer.token == Token::Between {
            return self.parse_infix(left, Some(Type::Number), Operator::LowerBound(polarity));
        }
        if left.static_type.is_some() {
            let cause = "the left operand of IN, LIKE or IS NULL must be an identifier";
            return Err(self.lexer.create_error(left.offset_bytes, cause));
        }
        let instruction = if is_null_predicate {
            self.lexer.expect_token(Token::Null, "NULL")?;
            Instruction::IsNull(polarity)
        } else if self.lexer.accept_token(Token::In)? {
            Instruction::In(polarity, self.parse_string_list()?.into())
        } else {
            self.lexer.expect_token(Token::Like, "BETWEEN, IN or LIKE")?;
            Instruction::Like(polarity, self.parse_pattern()?.into())
        };
        self.program.instructions.push(instruction);
        let static_type = Some(Type::Condition);
        Ok(Operand { static_type, precedence: Precedence::Predicate, ..left })
    }

    fn parse_string_list(&mut self) -> Result<HashSet<Box<str>>> {
        self.lexer.expect_token(Token::Open, "an opening parenthesis")?;
        let mut strings = HashSet::from_iter([self.parse_string()?]);
        while self.lexer.accept_token(Token::Comma)? {
            strings.insert(self.parse_string()?);
        }
        self.lexer.expect_token(Token::Close, "a closing parenthesis")?;
        Ok(strings)
    }

    fn parse_pattern(&mut self) -> Result<Pattern> {
        let (start, pattern) = (self.lexer.offset_bytes, self.parse_string()?);
        let size = pattern.len();
        if size > PATTERN_BYTES {
            let cause =
                format!("a LIKE pattern may have at most {PATTERN_BYTES} bytes, got {size}");
            return Err(self.lexer.create_error(start, &cause));
        }
        if !self.lexer.accept_token(Token::Escape)? {
            return Ok(Pattern::new(&pattern, None));
        }
        let (start, escape) = (self.lexer.offset_bytes, self.parse_string()?);
        let cause = format!("ESCAPE must have 1 character, got {}", escape.chars().count());
        match escape.parse() {
            Ok(escape) => Ok(Pattern::new(&pattern, Some(escape))),
            Err(_) => Err(self.lexer.create_error(start, &cause)),
        }
    }

    fn parse_string(&mut self) -> Result<Box<str>> {
        let Token::Text(quoted) = self.lexer.token else {
            return Err(self.lexer.create_expected_error("a string"));
        };
        self.lexer.advance_token()?;
        Ok(unescape_quotes(quoted))
    }

    /// Applies to `operand` the pending operators whose precedence is at least `minimum`.
    fn reduce_operators(&mut self, mut operand: Operand, minimum: Precedence) -> Result<Operand> {
        use Type::{Condition, Number};
        while let Some((operator, offset_bytes)) =
            self.pending.pop_if(|(operator, _)| operator.get_precedence() >= minimum)
        {
            let instructions = &mut self.program.instructions;
            let (instruction, operand_type, result_type) = match operator {
                Operator::Parenthesis => unreachable!("`minimum` is above its precedence"),
                Operator::Junction(junction, jump_index) => {
                    let target_index = instructions.len() + 1;
                    instructions[jump_index] = Instruction::ShortCircuit(junction, target_index);
                    (Instruction::Junction(junction), Some(Condition), Condition)
                }
                Operator::Not => (Instruction::Not, Some(Condition), Condition),
                Operator::Compare(comparison, operand_type) => {
                    (Instruction::Compare(comparison), operand_type, Condition)
                }
                Operator::LowerBound(_) => return Err(self.lexer.create_expected_error("AND")),
                Operator::UpperBound(polarity) => {
                    (Instruction::Between(polarity), Some(Number), Condition)
                }
                Operator::Arithmetic(arithmetic) => {
                    (Instruction::Arithmetic(arithmetic), Some(Number), Number)
                }
                Operator::Sign(factor) => {
                    instructions.push(Instruction::Number(self::Number::Int(factor)));
                    (Instruction::Arithmetic(Arithmetic::Multiply), Some(Number), Number)
                }
            };
            instructions.push(instruction);
            self.check_type(operand, operand_type)?;
            self.depth -= usize::from(matches!(operator, Operator::Not | Operator::Sign(_)));
            let precedence = operator.get_precedence();
            operand = Operand { static_type: Some(result_type), precedence, offset_bytes };
        }
        Ok(operand)
    }

    fn check_type(&self, operand: Operand, expected: Option<Type>) -> Result<()> {
        match (expected, operand.static_type) {
            (Some(expected), Some(found)) if found != expected => {
                let cause = format!("expected {}, found {}", expected.as_str(), found.as_str());
                Err(self.lexer.create_error(operand.offset_bytes, &cause))
            }
            _ => Ok(()),
        }
    }

    fn get_pending_precedence(&self) -> Precedence {
        self.pending.last().map_or(Precedence::Parenthesis, |entry| entry.0.get_precedence())
    }

    /// Returns the error for a token that cannot follow a complete operand.
    fn create_unexpected_token_error(&self) -> Error {
        let is_nested = self.pending.iter().any(|entry| matches!(entry.0, Operator::Parenthesis));
        let expected = if is_nested { "a closing parenthesis" } else { "an operator" };
        self.lexer.create_expected_error(expected)
    }
}

fn unescape_quotes(quoted: &str) -> Box<str> {
    quoted.replace("''", "'").into()
}
