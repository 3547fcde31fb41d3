//! The grammar of types.

use super::parser::{END, Parser};
use super::tree::{Node, Signature, Tree, enclose, name, sequence, word};

/// The built-in type whose code is at the start of `code`.
fn built_in(code: &[u8]) -> Option<&'static str> {
    Some(match code {
        [b'a', ..] => "signed char",
        [b'b', ..] => "bool",
        [b'c', ..] => "char",
        [b'd', ..] => "double",
        [b'e', ..] => "long double",
        [b'f', ..] => "float",
        [b'g', ..] => "__float128",
        [b'h', ..] => "unsigned char",
        [b'i', ..] => "int",
        [b'j', ..] => "unsigned int",
        [b'l', ..] => "long",
        [b'm', ..] => "unsigned long",
        [b'n', ..] => "__int128",
        [b'o', ..] => "unsigned __int128",
        [b's', ..] => "short",
        [b't', ..] => "unsigned short",
        [b'v', ..] => "void",
        [b'w', ..] => "wchar_t",
        [b'x', ..] => "long long",
        [b'y', ..] => "unsigned long long",
        [b'z', ..] => "...",
        [b'D', b'a', ..] => "auto",
        [b'D', b'c', ..] => "decltype(auto)",
        [b'D', b'd', ..] => "decimal64",
        [b'D', b'e', ..] => "decimal128",
        [b'D', b'f', ..] => "decimal32",
        [b'D', b'h', ..] => "half",
        [b'D', b'i', ..] => "char32_t",
        [b'D', b'n', ..] => "decltype(nullptr)",
        [b'D', b's', ..] => "char16_t",
        [b'D', b'u', ..] => "char8_t",
        _ => return None,
    })
}

impl<'a> Parser<'a> {
    pub fn type_(&mut self) -> Option<Tree<'a>> {
        if let Some(text) = built_in(self.rest.as_bytes()) {
            let code_length = if self.peek(0) == b'D' { 2 } else { 1 };
            self.take(code_length)?;
            return Some(word(text));
        }
        if self.eat("DF") {
            let bits = self.digits();
            self.expect("_")?;
            return Some(word(format!("_Float{bits}")));
        }
        let tree = if self.peek(0) == b'S' && self.peek(1) != b't' {
            let known = self.substitution(false)?;
            if self.peek(0) != b'I' {
                return Some(known);
            }
            self.nested(|parser| parser.with_arguments(known))?
        } else {
            self.nested(Self::substitutable_type)?
        };
        Some(self.add_substitution(tree))
    }

    /// Reads a type that later parts of the name can refer to.
    fn substitutable_type(&mut self) -> Option<Tree<'a>> {
        let qualifiers = self.qualifiers()?;
        if self.peek(0) == b'F' {
            return self.function_type(qualifiers);
        }
        if !qualifiers.is_empty() {
            let mut qualified = self.type_()?;
            for qualifier in qualifiers {
                qualified = Node::Qualified(qualified, qualifier).into();
            }
            return Some(qualified);
        }
        let node = match self.peek(0) {
            b'0'..=b'9' | b'N' | b'Z' | b'S' => return Some(self.name()?.name),
            b'T' => return self.parameter_type(),
            b'D' => return self.two_letter_type(),
            _ => match self.take(1)? {
                "P" => Node::Indirection(self.type_()?, "*"),
                "R" => Node::Indirection(self.type_()?, "&"),
                "O" => Node::Indirection(self.type_()?, "&&"),
                "C" => Node::Qualified(self.type_()?, word(" _Complex")),
                "G" => Node::Qualified(self.type_()?, word(" _Imaginary")),
                "M" => Node::MemberPointer(self.type_()?, self.type_()?),
                "u" => Node::Word(self.source_name()?.into()),
                "U" => {
                    let vendor_qualifier = name(self.source_name()?);
                    let vendor_qualifier = self.with_arguments(vendor_qualifier)?;
                    Node::Qualified(self.type_()?, sequence([word(" "), vendor_qualifier]))
                }
                "A" => {
                    let is_plain = matches!(self.peek(0), b'0'..=b'9' | b'_');
                    let length = if is_plain {
                        word(self.digits())
                    } else {
                        self.expression()?
                    };
                    self.expect("_")?;
                    Node::Array(self.type_()?, length)
                }
                _ => return None,
            },
        };
        Some(node.into())
    }

    /// Reads a pack expansion, a `decltype` or a vector type.
    fn two_letter_type(&mut self) -> Option<Tree<'a>> {
        match self.take(2)? {
            "Dp" => Some(Node::Expansion(self.type_()?).into()),
            "DT" | "Dt" => {
                let expression = self.expression()?;
                self.expect("E")?;
                Some(enclose("decltype (", expression, ")"))
            }
            "Dv" => {
                let length = if self.eat("_") {
                    self.expression()?
                } else {
                    word(self.digits())
                };
                self.expect("_")?;
                Some(Node::Qualified(self.type_()?, enclose(" __vector(", length, ")")).into())
            }
            _ => None,
        }
    }

    /// Reads a template parameter, which may itself be a template.
    fn parameter_type(&mut self) -> Option<Tree<'a>> {
        let parameter = self.template_parameter()?;
        if self.peek(0) != b'I' {
            return Some(parameter);
        }
        let rest = self.rest;
        let substitution_count = self.substitutions.len();
        self.add_substitution(parameter.clone());
        let instance = self.with_arguments(parameter.clone());
        if self.in_conversion && self.peek(0) != b'I' {
            // No second list follows, so these arguments are the conversion operator's.
            self.rest = rest;
            self.substitutions.truncate(substitution_count);
            return Some(parameter);
        }
        instance
    }

    /// Reads qualifiers. They come back in the order of printing, which is the reverse of the
    /// mangling's.
    pub fn qualifiers(&mut self) -> Option<Vec<Tree<'a>>> {
        let plain = [
            ("r", " restrict"),
            ("V", " volatile"),
            ("K", " const"),
            ("Do", " noexcept"),
            ("Dx", " transaction_safe"),
        ];
        let mut qualifiers = Vec::new();
        loop {
            if let Some((_, text)) = plain.iter().find(|(code, _)| self.eat(code)) {
                qualifiers.push(word(*text));
            } else if self.eat("DO") {
                qualifiers.push(enclose(" noexcept(", self.expression()?, ")"));
                self.expect("E")?;
            } else if self.eat("Dw") {
                let types = self.until("E", Self::type_)?;
                qualifiers.push(enclose(" throw(", Node::List(types).into(), ")"));
            } else {
                qualifiers.reverse();
                return Some(qualifiers);
            }
        }
    }

    /// Reads the `&` or `&&` of a member function, if there is one.
    pub fn reference_qualifier(&mut self) -> Option<Tree<'a>> {
        if self.eat("R") {
            Some(word(" &"))
        } else if self.eat("O") {
            Some(word(" &&"))
        } else {
            None
        }
    }

    fn function_type(&mut self, mut qualifiers: Vec<Tree<'a>>) -> Option<Tree<'a>> {
        self.expect("F")?;
        // `Y` stands for `extern "C"`, which is not printed.
        self.eat("Y");
        let result = Some(self.type_()?);
        let parameters = self.parameters()?;
        qualifiers.extend(self.reference_qualifier());
        self.expect("E")?;
        let signature = Signature {
            result,
            parameters,
            qualifiers,
        };
        Some(Node::FunctionType(signature).into())
    }

    /// Reads a function's parameter types. A lone `void` stands for none.
    pub fn parameters(&mut self) -> Option<Vec<Tree<'a>>> {
        let mut parameters = Vec::new();
        while !matches!(
            (self.peek(0), self.peek(1)),
            (END | b'E' | b'.', _) | (b'R' | b'O', b'E')
        ) {
            parameters.push(self.type_()?);
        }
        match parameters.as_slice() {
            [] => None,
            [only] if matches!(&**only, Node::Word(text) if text == "void") => Some(Vec::new()),
            _ => Some(parameters),
        }
    }
}
