//! Parses a `print fmt` by recursive descent. `None` means that the format is not understood.

use crate::expression::{Expression, PrintFormat, apply_operator};
use crate::field::Field;
use crate::integer::IntegerType;
use crate::tokens::{Token, tokenize};

/// The deepest recursion of the parser. The kernel's own formats nest some 30 deep, in the
/// expansions of flag macros.
const MAX_NESTING: usize = 100;
/// The most operations in one argument, which bounds the depth of its tree. Operations on constants
/// do not count, because they are done while parsing.
const MAX_OPERATIONS: usize = 400;

/// C's binary operators, from the lowest precedence to the highest.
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

/// Parses the text after `print fmt:`. The names in it refer to `fields`.
pub fn parse(source: &str, fields: &[Field], long_size: usize) -> Option<PrintFormat> {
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
    if !parser.rest.is_empty() {
        return None;
    }
    Some(PrintFormat {
        template: template.clone(),
        arguments,
    })
}

struct Parser<'a> {
    /// The tokens that are still to be parsed.
    rest: &'a [Token<'a>],
    fields: &'a [Field],
    long_size: usize,
    /// The present depth of recursion.
    nesting: usize,
    /// The number of operations so far in the present argument.
    operations: usize,
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Option<&'a Token<'a>> {
        self.rest.split_off_first()
    }

    /// Consumes `symbol` if it comes next, and returns whether it did.
    fn accept(&mut self, symbol: &str) -> bool {
        let is_next = self.rest.first() == Some(&Token::Symbol(symbol));
        if is_next {
            self.next();
        }
        is_next
    }

    /// Consumes `symbol`, which must come next.
    fn expect(&mut self, symbol: &str) -> Option<()> {
        self.accept(symbol).then_some(())
    }

    /// Runs `parse` one level deeper, unless that would exceed [`MAX_NESTING`].
    fn nested(
        &mut self,
        parse: impl FnOnce(&mut Self) -> Option<Expression>,
    ) -> Option<Expression> {
        if self.nesting >= MAX_NESTING {
            return None;
        }
        self.nesting += 1;
        let expression = parse(self);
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
        Some(Expression::Conditional {
            condition: Box::new(condition),
            then: Box::new(then),
            otherwise: Box::new(otherwise),
        })
    }

    /// Parses operands that are joined by operators of at least this level in [`PRECEDENCE`].
    fn binary(&mut self, min_level: usize) -> Option<Expression> {
        let mut left = self.nested(Self::operand)?;
        while let Some((level, operator)) = self.peek_operator(min_level) {
            self.next();
            let right = self.nested(|parser| parser.binary(level + 1))?;
            left = self.combine(operator, left, right)?;
        }
        Some(left)
    }

    /// Returns the level and the text of the next token, if it is an operator of `min_level` or up.
    fn peek_operator(&self, min_level: usize) -> Option<(usize, &'static str)> {
        let Token::Symbol(symbol) = self.rest.first()? else {
            return None;
        };
        for (level, operators) in PRECEDENCE.iter().enumerate().skip(min_level) {
            if let Some(operator) = operators.iter().find(|operator| *operator == symbol) {
                return Some((level, operator));
            }
        }
        None
    }

    /// Makes a binary operation, or computes it at once if both operands are constants.
    fn combine(
        &mut self,
        operator: &'static str,
        left: Expression,
        right: Expression,
    ) -> Option<Expression> {
        match (&left, &right) {
            (Expression::Number(left), Expression::Number(right)) => {
                apply_operator(operator, *left, *right).map(Expression::Number)
            }
            (Expression::Unknown, _) | (_, Expression::Unknown) => Some(Expression::Unknown),
            _ => {
                self.operations += 1;
                if self.operations > MAX_OPERATIONS {
                    return None;
                }
                Some(Expression::Binary {
                    operator,
                    left: Box::new(left),
                    right: Box::new(right),
                })
            }
        }
    }

    fn operand(&mut self) -> Option<Expression> {
        match self.next()? {
            Token::Number(number) => Some(Expression::Number((*number).into())),
            Token::Text(text) => Some(Expression::Text(text.clone())),
            Token::Name(name) => self.after_name(name),
            Token::Symbol("{") => self.list("}").map(Expression::Braces),
            Token::Symbol("(") => self.after_parenthesis(),
            Token::Symbol("-") => self.unary(0, "-"),
            Token::Symbol("+") => self.unary(0, "+"),
            Token::Symbol("~") => self.unary(-1, "^"),
            Token::Symbol("!") => self.unary(0, "=="),
            Token::Symbol(_) => None,
        }
    }

    /// Parses the operand of a unary operator that means the same as `constant operator operand`.
    fn unary(&mut self, constant: i128, operator: &'static str) -> Option<Expression> {
        let operand = self.nested(Self::operand)?;
        self.combine(operator, Expression::Number(constant), operand)
    }

    /// Parses the rest of an operand that starts with a name: a call, a constant or a field.
    fn after_name(&mut self, name: &str) -> Option<Expression> {
        if self.accept("(") {
            return Some(Expression::Call(name.into(), self.list(")")?));
        }
        let name = match name {
            "true" => return Some(Expression::Number(1)),
            "false" | "NULL" => return Some(Expression::Number(0)),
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

    /// Parses the rest of an operand that starts with `(`: a cast, or an expression and `)`.
    fn after_parenthesis(&mut self) -> Option<Expression> {
        // Macros leave `(REC)->name` behind.
        if let [Token::Name("REC"), Token::Symbol(")"), rest @ ..] = self.rest {
            self.rest = rest;
            return self.after_name("REC");
        }
        let Some(type_name) = self.accept_cast() else {
            let inner = self.expression()?;
            self.expect(")")?;
            return Some(inner);
        };
        let value = self.nested(Self::operand)?;
        // A cast to a type that is not known is ignored.
        let Some(to) = IntegerType::from_name(&type_name, self.long_size) else {
            return Some(value);
        };
        Some(match value {
            Expression::Number(number) => Expression::Number(to.convert(number)),
            Expression::Unknown => Expression::Unknown,
            value => Expression::Cast {
                to,
                value: Box::new(value),
            },
        })
    }

    /// Consumes `type)` if that comes next, and returns the type's name.
    ///
    /// The kernel's typedefs are not known, so a name is a type only if an operand follows it.
    fn accept_cast(&mut self) -> Option<String> {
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
            Token::Symbol("-" | "+") => IntegerType::from_name(&name, self.long_size).is_some(),
            Token::Symbol(symbol) => matches!(*symbol, "(" | "~" | "!"),
            _ => true,
        };
        if !is_cast {
            return None;
        }
        self.rest = &self.rest[words.len() + 1..];
        Some(name)
    }

    /// Parses expressions that are separated by commas, and then the symbol `close`.
    fn list(&mut self, close: &str) -> Option<Vec<Expression>> {
        let mut items = Vec::new();
        while !self.accept(close) {
            items.push(self.expression()?);
            if !self.accept(",") {
                self.expect(close)?;
                break;
            }
        }
        Some(items)
    }
}
