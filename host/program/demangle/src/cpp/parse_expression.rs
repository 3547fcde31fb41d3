//! The grammar of expressions, which appear in template arguments and in `decltype`.

use super::operators::operator;
use super::parser::{Parser, ScopeMangling};
use super::tree::{Node, Tree, enclose, name, sequence, word};

fn operand(tree: Tree<'_>) -> Tree<'_> {
    Node::Operand(tree).into()
}

impl<'a> Parser<'a> {
    pub fn expression(&mut self) -> Option<Tree<'a>> {
        self.nested(|parser| match (parser.peek(0), parser.peek(1)) {
            (b'L', _) => parser.literal(),
            (b'T', _) => parser.template_parameter(),
            (b'0'..=b'9', _) | (b'o', b'n') => parser.simple_name(),
            _ => parser.operation(),
        })
    }

    fn operand(&mut self) -> Option<Tree<'a>> {
        self.expression().map(operand)
    }

    /// Reads expressions up to `end`.
    fn list(&mut self, end: &str) -> Option<Tree<'a>> {
        Some(Node::List(self.until(end, Self::expression)?).into())
    }

    fn simple_name(&mut self) -> Option<Tree<'a>> {
        let head = self.unqualified_name()?;
        self.with_arguments(head)
    }

    /// Reads an expression that starts with a two-letter code.
    fn operation(&mut self) -> Option<Tree<'a>> {
        let code = self.take(2)?;
        Some(match code {
            "sr" => self.scoped_name()?,
            "gs" => sequence([word("::"), self.expression()?]),
            "sp" => Node::Expansion(self.expression()?).into(),
            "sZ" => Node::PackSize(self.expression()?).into(),
            "fp" if self.eat("T") => name("this"),
            "fp" => name(format!("{{parm#{}}}", self.index(10)? + 1)),
            "il" => Node::Braced(enclose("{", self.list("E")?, "}")).into(),
            "tl" => {
                let target = self.type_()?;
                let values = enclose("{", self.list("E")?, "}");
                Node::Braced(sequence([target, values])).into()
            }
            "st" => enclose("sizeof (", self.type_()?, ")"),
            "at" => enclose("alignof (", self.type_()?, ")"),
            "nx" => enclose("noexcept(", self.expression()?, ")"),
            "tr" => word("throw"),
            "sc" => self.cast("static_cast<")?,
            "dc" => self.cast("dynamic_cast<")?,
            "cc" => self.cast("const_cast<")?,
            "rc" => self.cast("reinterpret_cast<")?,
            "cv" => {
                let target = enclose("(", self.type_()?, ")");
                let values = if self.eat("_") {
                    operand(self.list("E")?)
                } else {
                    self.operand()?
                };
                sequence([target, values])
            }
            "fl" | "fr" | "fL" | "fR" => self.fold(code)?,
            "nw" | "na" => self.allocation()?,
            "qu" => sequence([
                self.operand()?,
                word("?"),
                self.operand()?,
                word(" : "),
                self.operand()?,
            ]),
            "ix" => sequence([self.operand()?, enclose("[", self.expression()?, "]")]),
            "pp" | "mm" if !self.eat("_") => {
                sequence([self.operand()?, word(operator(code)?.text)])
            }
            "cl" => self.call()?,
            "ad" => self.address_of()?,
            // A bare `>` would end the template's arguments.
            "gt" => operand(sequence([self.operand()?, word(">"), self.operand()?])),
            _ => {
                let operator = operator(code)?;
                if operator.is_unary {
                    sequence([word(operator.text), self.operand()?])
                } else {
                    sequence([self.operand()?, word(operator.text), self.operand()?])
                }
            }
        })
    }

    /// Reads a call. A function that is called is printed without its type.
    fn call(&mut self) -> Option<Tree<'a>> {
        let mut callee = self.expression()?;
        if let Node::Function(name, _) = &*callee {
            callee = name.clone();
        }
        Some(sequence([operand(callee), operand(self.list("E")?)]))
    }

    /// Reads `&x`. A member function without qualifiers is printed without its type: `&A::g`.
    fn address_of(&mut self) -> Option<Tree<'a>> {
        let mut subject = self.expression()?;
        if let Node::Function(name, signature) = &*subject
            && matches!(**name, Node::Scoped(..))
            && signature.qualifiers.is_empty()
        {
            subject = name.clone();
        }
        Some(sequence([word("&"), operand(subject)]))
    }

    fn cast(&mut self, keyword: &'static str) -> Option<Tree<'a>> {
        Some(sequence([
            word(keyword),
            self.type_()?,
            enclose(">(", self.expression()?, ")"),
        ]))
    }

    /// Reads a fold expression, such as `(x + ...)`.
    fn fold(&mut self, code: &str) -> Option<Tree<'a>> {
        let text = word(operator(self.take(2)?)?.text);
        let first = self.operand()?;
        Some(operand(match code {
            "fl" => sequence([word("..."), text, first]),
            "fr" => sequence([first, text, word("...")]),
            _ => sequence([first, text.clone(), word("..."), text, self.operand()?]),
        }))
    }

    /// Reads a `new` expression: the placement arguments, the type and the initializer.
    fn allocation(&mut self) -> Option<Tree<'a>> {
        let mut parts = vec![word("new ")];
        if !self.eat("_") {
            parts.push(enclose("(", self.list("_")?, ") "));
        }
        parts.push(self.type_()?);
        if self.eat("pi") {
            parts.push(operand(self.list("E")?));
        } else if !self.eat("E") {
            parts.push(self.operand()?);
        }
        Some(sequence(parts))
    }

    /// Reads `A<T>::member`.
    fn scoped_name(&mut self) -> Option<Tree<'a>> {
        let scope = if self.scope_mangling == ScopeMangling::Standard
            && matches!(self.peek(0), b'0'..=b'9' | b'a'..=b'z' | b'C' | b'U' | b'L')
        {
            let scope = self.prefix(false)?;
            self.expect("E")?;
            scope
        } else {
            self.type_()?
        };
        Some(Node::Scoped(scope, self.simple_name()?).into())
    }

    fn literal(&mut self) -> Option<Tree<'a>> {
        self.expect("L")?;
        if self.eat("_Z") || self.eat("Z") {
            let entity = self.encoding()?;
            self.expect("E")?;
            return Some(entity);
        }
        let type_code = self.peek(0);
        let type_ = self.type_()?;
        let sign = if self.eat("n") { "-" } else { "" };
        let value = self.take_while(|byte| byte != b'E');
        self.expect("E")?;
        if let Some(suffix) = integer_suffix(type_code) {
            return Some(word(format!("{sign}{value}{suffix}")));
        }
        let is_negative = !sign.is_empty();
        let value = match type_code {
            // `nullptr` has a type, and no value.
            b'D' if !is_negative && value.is_empty() => return Some(type_),
            b'b' if !is_negative && value == "0" => return Some(word("false")),
            b'b' if !is_negative && value == "1" => return Some(word("true")),
            // A floating-point value is given by its bits, in hexadecimal.
            b'd'..=b'g' => format!("{sign}[{value}]"),
            _ => format!("{sign}{value}"),
        };
        Some(sequence([enclose("(", type_, ")"), word(value)]))
    }
}

/// The suffix of a literal of this type. `None` for the types whose literals get a cast instead.
fn integer_suffix(type_code: u8) -> Option<&'static str> {
    Some(match type_code {
        b'i' => "",
        b'j' => "u",
        b'l' => "l",
        b'm' => "ul",
        b'x' => "ll",
        b'y' => "ull",
        _ => return None,
    })
}
