//! Parses a `print fmt`: a printf format, and arguments in the part of C that tracepoints use.

use super::field::{Field, convert, integer_type};
use super::tokens::{Token, tokenize};

/// The kernel's own formats nest some 30 deep, in the expansions of flag macros.
const MAX_NESTING: usize = 100;
/// Bounds the depth of an argument's tree. Operations on constants do not count, as they are done while parsing.
const MAX_OPERATIONS: usize = 400;

/// C's binary operators, from the loosest to the tightest.
const PRECEDENCE: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

#[derive(Debug)]
pub struct PrintFormat {
    pub template: Vec<u8>,
    pub arguments: Vec<Expression>,
}

#[derive(Debug)]
pub enum Expression {
    /// Wide enough for both signed and unsigned 64-bit values.
    Number(i128),
    Text(Vec<u8>),
    /// An index into the tracepoint's fields.
    Field(usize),
    /// A name whose value only the kernel knows, such as an enumerator.
    Unknown,
    Element {
        field: usize,
        index: Box<Expression>,
    },
    Cast {
        size: usize,
        signed: bool,
        value: Box<Expression>,
    },
    Binary(&'static str, Box<[Expression; 2]>),
    /// A condition, and the values for true and false.
    Choice(Box<[Expression; 3]>),
    Call(String, Vec<Expression>),
    /// `{ value, "name" }`.
    Braces(Vec<Expression>),
}

impl PrintFormat {
    pub fn parse(source: &str, fields: &[Field], long_size: usize) -> Option<Self> {
        let tokens = tokenize(source)?;
        let [Token::Text(template), rest @ ..] = tokens.as_slice() else {
            return None;
        };
        let mut parser = Parser {
            rest,
            fields,
            long_size,
            nesting: 0,
            operations: 0,
        };
        let mut arguments = Vec::new();
        while parser.accept(",") {
            parser.operations = 0;
            arguments.push(parser.expression()?);
        }
        parser.rest.is_empty().then(|| Self {
            template: template.clone(),
            arguments,
        })
    }
}

/// `None` for a division by zero.
pub fn operate(operator: &str, left: i128, right: i128) -> Option<i128> {
    let result = match operator {
        "||" => (left != 0 || right != 0).into(),
        "&&" => (left != 0 && right != 0).into(),
        "|" => left | right,
        "^" => left ^ right,
        "&" => left & right,
        "==" => (left as u64 == right as u64).into(),
        "!=" => (left as u64 != right as u64).into(),
        "<" => (left < right).into(),
        ">" => (left > right).into(),
        "<=" => (left <= right).into(),
        ">=" => (left >= right).into(),
        "<<" => left << (right & 63),
        ">>" => left >> (right & 63),
        "+" => left + right,
        "-" => left - right,
        "*" => left.wrapping_mul(right),
        "/" => left.checked_div(right)?,
        _ => left.checked_rem(right)?,
    };
    Some(convert(result, 8, result < 0))
}

struct Parser<'a> {
    rest: &'a [Token<'a>],
    fields: &'a [Field],
    long_size: usize,
    nesting: usize,
    operations: usize,
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Option<&'a Token<'a>> {
        self.rest.split_off_first()
    }

    fn accept(&mut self, symbol: &str) -> bool {
        self.rest.first() == Some(&Token::Symbol(symbol)) && self.next().is_some()
    }

    fn expect(&mut self, symbol: &str) -> Option<()> {
        self.accept(symbol).then_some(())
    }

    fn nested(
        &mut self,
        parse: impl FnOnce(&mut Self) -> Option<Expression>,
    ) -> Option<Expression> {
        self.nesting += 1;
        let expression = if self.nesting > MAX_NESTING {
            None
        } else {
            parse(self)
        };
        self.nesting -= 1;
        expression
    }

    fn expression(&mut self) -> Option<Expression> {
        let condition = self.binary(0)?;
        if !self.accept("?") {
            return Some(condition);
        }
        let then = self.nested(Self::expression)?;
        self.expect(":")?;
        let otherwise = self.nested(Self::expression)?;
        Some(Expression::Choice(Box::new([condition, then, otherwise])))
    }

    /// Operands joined by operators of at least this precedence.
    fn binary(&mut self, loosest: usize) -> Option<Expression> {
        let mut left = self.nested(Self::operand)?;
        while let Some(Token::Symbol(symbol)) = self.rest.first()
            && let Some((level, operator)) = (loosest..PRECEDENCE.len()).find_map(|level| {
                Some((
                    level,
                    *PRECEDENCE[level]
                        .iter()
                        .find(|operator| *operator == symbol)?,
                ))
            })
        {
            self.next();
            let right = self.nested(|parser| parser.binary(level + 1))?;
            left = self.combine(operator, left, right)?;
        }
        Some(left)
    }

    fn combine(
        &mut self,
        operator: &'static str,
        left: Expression,
        right: Expression,
    ) -> Option<Expression> {
        match (&left, &right) {
            (Expression::Number(left), Expression::Number(right)) => {
                operate(operator, *left, *right).map(Expression::Number)
            }
            (Expression::Unknown, _) | (_, Expression::Unknown) => Some(Expression::Unknown),
            _ => {
                self.operations += 1;
                (self.operations <= MAX_OPERATIONS)
                    .then(|| Expression::Binary(operator, Box::new([left, right])))
            }
        }
    }

    fn operand(&mut self) -> Option<Expression> {
        match self.next()? {
            Token::Number(number) => Some(Expression::Number((*number).into())),
            Token::Text(text) => Some(Expression::Text(text.clone())),
            Token::Name(name) => self.named(name),
            Token::Symbol("{") => self.list("}").map(Expression::Braces),
            Token::Symbol("(") => self.parenthesized(),
            Token::Symbol(prefix) => {
                let (constant, operator) = match *prefix {
                    "-" | "+" => (0, if *prefix == "-" { "-" } else { "+" }),
                    "~" => (-1, "^"),
                    "!" => (0, "=="),
                    _ => return None,
                };
                let value = self.nested(Self::operand)?;
                self.combine(operator, Expression::Number(constant), value)
            }
        }
    }

    fn named(&mut self, name: &str) -> Option<Expression> {
        if self.accept("(") {
            return Some(Expression::Call(name.into(), self.list(")")?));
        }
        let name = match name {
            "true" | "false" | "NULL" => return Some(Expression::Number((name == "true").into())),
            "REC" if self.accept("->") => {
                let Token::Name(member) = self.next()? else {
                    return None;
                };
                member
            }
            // The helpers, such as `__get_str`, take bare field names.
            other => other,
        };
        let Some(field) = self.fields.iter().position(|field| field.name == name) else {
            return Some(Expression::Unknown);
        };
        if !self.accept("[") {
            return Some(Expression::Field(field));
        }
        let index = Box::new(self.expression()?);
        self.expect("]")?;
        Some(Expression::Element { field, index })
    }

    fn parenthesized(&mut self) -> Option<Expression> {
        // Macros leave `(REC)->name` behind.
        if let [Token::Name("REC"), Token::Symbol(")"), rest @ ..] = self.rest {
            self.rest = rest;
            return self.named("REC");
        }
        let Some(type_name) = self.cast() else {
            let inner = self.expression()?;
            return self.expect(")").map(|()| inner);
        };
        let value = self.nested(Self::operand)?;
        Some(match (integer_type(&type_name, self.long_size), value) {
            (Some((size, signed)), Expression::Number(number)) => {
                Expression::Number(convert(number, size, signed))
            }
            (None, value) | (_, value @ Expression::Unknown) => value,
            (Some((size, signed)), value) => Expression::Cast {
                size,
                signed,
                value: Box::new(value),
            },
        })
    }

    /// Takes `type)` if that comes next. A lone unknown name is a type only if an operand follows it.
    fn cast(&mut self) -> Option<String> {
        let words: Vec<&str> = self
            .rest
            .iter()
            .map_while(|token| match token {
                Token::Name(word) | Token::Symbol(word @ "*") => Some(*word),
                _ => None,
            })
            .collect();
        let [Token::Symbol(")"), following, ..] = &self.rest[words.len()..] else {
            return None;
        };
        let name = words.join(" ");
        let is_cast = match following {
            Token::Symbol("-" | "+") => integer_type(&name, self.long_size).is_some(),
            Token::Symbol(symbol) => matches!(*symbol, "(" | "~" | "!"),
            _ => true,
        };
        is_cast.then(|| {
            self.rest = &self.rest[words.len() + 1..];
            name
        })
    }

    fn list(&mut self, close: &str) -> Option<Vec<Expression>> {
        let mut items = Vec::new();
        while !self.accept(close) {
            items.push(self.expression()?);
            if !self.accept(",") {
                return self.expect(close).map(|()| items);
            }
        }
        Some(items)
    }
}
