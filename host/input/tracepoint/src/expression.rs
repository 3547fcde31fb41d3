//! The syntax tree of a `print fmt`, and the meaning of its operators.

use crate::integer::IntegerType;

/// A parsed `print fmt`.
#[derive(Debug)]
pub struct PrintFormat {
    /// The printf format.
    pub template: Vec<u8>,
    pub arguments: Vec<Expression>,
}

/// An expression in the part of C that tracepoints use.
#[derive(Debug)]
pub enum Expression {
    /// A constant. `i128` is wide enough for both signed and unsigned 64-bit values.
    Number(i128),
    /// A string literal.
    Text(Vec<u8>),
    /// `REC->name`, as an index into the tracepoint's fields.
    Field(usize),
    /// A name whose value only the kernel knows, such as an enumerator.
    Unknown,
    /// `REC->name[index]`.
    Element {
        field: usize,
        index: Box<Expression>,
    },
    /// `(type)value`.
    Cast {
        to: IntegerType,
        value: Box<Expression>,
    },
    /// `left operator right`. A unary operator becomes a binary one: `-x` is `0 - x`.
    Binary {
        operator: &'static str,
        left: Box<Expression>,
        right: Box<Expression>,
    },
    /// `condition ? then : otherwise`.
    Conditional {
        condition: Box<Expression>,
        then: Box<Expression>,
        otherwise: Box<Expression>,
    },
    /// A call of a helper such as `__get_str`, with its name and its arguments.
    Call(String, Vec<Expression>),
    /// An entry in a helper's table: `{ value, "name" }`.
    Braces(Vec<Expression>),
}

/// Applies a binary operator, with a result of 64 bits. Returns `None` for a division by zero.
pub fn apply_operator(operator: &str, left: i128, right: i128) -> Option<i128> {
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
    Some(IntegerType::new(8, result < 0).convert(result))
}
