//! The grammar of expressions, which appear in template arguments and in `decltype`.

use super::parse::Parser;
use super::tree::{Node, Tree, enclose, name, sequence, word};

/// The code, the text and the number of operands.
#[rustfmt::skip]
const OPERATORS: [(&str, &str, u8); 54] = [
    ("aN", "&=", 2), ("aS", "=", 2), ("aa", "&&", 2), ("ad", "&", 1), ("an", "&", 2), ("aw", "co_await ", 1),
    ("az", "alignof ", 1), ("cl", "()", 2), ("cm", ",", 2), ("co", "~", 1), ("dV", "/=", 2), ("da", "delete[] ", 1),
    ("de", "*", 1), ("dl", "delete ", 1), ("ds", ".*", 2), ("dt", ".", 2), ("dv", "/", 2), ("eO", "^=", 2),
    ("eo", "^", 2), ("eq", "==", 2), ("ge", ">=", 2), ("gt", ">", 2), ("ix", "[]", 2), ("lS", "<<=", 2),
    ("le", "<=", 2), ("ls", "<<", 2), ("lt", "<", 2), ("mI", "-=", 2), ("mL", "*=", 2), ("mi", "-", 2),
    ("ml", "*", 2), ("mm", "--", 1), ("na", "new[]", 3), ("ne", "!=", 2), ("ng", "-", 1), ("nt", "!", 1),
    ("nw", "new", 3), ("oR", "|=", 2), ("oo", "||", 2), ("or", "|", 2), ("pL", "+=", 2), ("pl", "+", 2),
    ("pm", "->*", 2), ("pp", "++", 1), ("ps", "+", 1), ("pt", "->", 2), ("qu", "?", 3), ("rM", "%=", 2),
    ("rS", ">>=", 2), ("rm", "%", 2), ("rs", ">>", 2), ("ss", "<=>", 2), ("sz", "sizeof ", 1), ("tw", "throw ", 1),
];

pub(super) fn operator(code: &str) -> Option<(&'static str, u8)> {
    OPERATORS
        .iter()
        .find(|(known, ..)| *known == code)
        .map(|&(_, text, operands)| (text, operands))
}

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

    fn list(&mut self, end: &str) -> Option<Tree<'a>> {
        Some(Node::List(self.until(end, Self::expression)?).into())
    }

    fn simple_name(&mut self) -> Option<Tree<'a>> {
        let head = self.unqualified_name()?;
        self.with_arguments(head)
    }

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
            "tl" => Node::Braced(sequence([
                self.type_()?,
                enclose("{", self.list("E")?, "}"),
            ]))
            .into(),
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
                sequence([
                    target,
                    if self.eat("_") {
                        operand(self.list("E")?)
                    } else {
                        self.operand()?
                    },
                ])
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
            "pp" | "mm" if !self.eat("_") => sequence([self.operand()?, word(operator(code)?.0)]),
            "cl" => {
                let callee = self.expression()?;
                let callee = if let Node::Function(name, _) = &*callee {
                    name.clone()
                } else {
                    callee
                };
                sequence([operand(callee), operand(self.list("E")?)])
            }
            "ad" => {
                let subject = self.expression()?;
                let subject = match &*subject {
                    Node::Function(name, signature)
                        if matches!(**name, Node::Scoped(..))
                            && signature.qualifiers.is_empty() =>
                    {
                        name
                    }
                    _ => &subject,
                };
                sequence([word("&"), operand(subject.clone())])
            }
            // A bare `>` would end the template's arguments.
            "gt" => operand(sequence([self.operand()?, word(">"), self.operand()?])),
            _ => match operator(code)? {
                (text, 1) => sequence([word(text), self.operand()?]),
                (text, _) => sequence([self.operand()?, word(text), self.operand()?]),
            },
        })
    }

    fn cast(&mut self, keyword: &'static str) -> Option<Tree<'a>> {
        Some(sequence([
            word(keyword),
            self.type_()?,
            enclose(">(", self.expression()?, ")"),
        ]))
    }

    fn fold(&mut self, code: &str) -> Option<Tree<'a>> {
        let (text, first) = (word(operator(self.take(2)?)?.0), self.operand()?);
        Some(operand(match code {
            "fl" => sequence([word("..."), text, first]),
            "fr" => sequence([first, text, word("...")]),
            _ => sequence([first, text.clone(), word("..."), text, self.operand()?]),
        }))
    }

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

    fn scoped_name(&mut self) -> Option<Tree<'a>> {
        let scope = if self.standard_scopes
            && matches!(self.peek(0), b'0'..=b'9' | b'a'..=b'z' | b'C' | b'U' | b'L')
        {
            let scope = self.prefix(false)?;
            self.expect("E").map(|()| scope)?
        } else {
            self.type_()?
        };
        Some(Node::Scoped(scope, self.simple_name()?).into())
    }

    fn literal(&mut self) -> Option<Tree<'a>> {
        self.expect("L")?;
        if self.eat("_Z") || self.eat("Z") {
            let entity = self.encoding()?;
            return self.expect("E").map(|()| entity);
        }
        let (code, kind) = (self.peek(0), self.type_()?);
        let sign = if self.eat("n") { "-" } else { "" };
        let value = self.take_while(|byte| byte != b'E');
        self.expect("E")?;
        let suffixes = [
            (b'i', ""),
            (b'j', "u"),
            (b'l', "l"),
            (b'm', "ul"),
            (b'x', "ll"),
            (b'y', "ull"),
        ];
        if let Some((_, suffix)) = suffixes.iter().find(|(known, _)| *known == code) {
            return Some(word(format!("{sign}{value}{suffix}")));
        }
        Some(match (code, sign, value) {
            (b'D', "", "") => kind,
            (b'b', "", "0") => word("false"),
            (b'b', "", "1") => word("true"),
            (b'd'..=b'g', ..) => {
                sequence([enclose("(", kind, ")"), word(format!("{sign}[{value}]"))])
            }
            _ => sequence([enclose("(", kind, ")"), word(format!("{sign}{value}"))]),
        })
    }
}
