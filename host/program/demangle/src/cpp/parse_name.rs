//! The grammar of symbols and names.

use super::operators::operator;
use super::parser::{END, Parser};
use super::tree::{Node, Signature, Tree, enclose, name, sequence, word};

/// A class of the standard library that has a substitution of its own, such as `Ss`.
struct Abbreviation {
    /// The letter after the `S`.
    letter: &'static str,
    typedef: &'static str,
    /// What the typedef stands for.
    instance: &'static str,
    /// The name of the class's constructors.
    class_name: &'static str,
}

const ABBREVIATIONS: [Abbreviation; 6] = [
    Abbreviation {
        letter: "a",
        typedef: "std::allocator",
        instance: "std::allocator",
        class_name: "allocator",
    },
    Abbreviation {
        letter: "b",
        typedef: "std::basic_string",
        instance: "std::basic_string",
        class_name: "basic_string",
    },
    Abbreviation {
        letter: "s",
        typedef: "std::string",
        instance: "std::basic_string<char, std::char_traits<char>, std::allocator<char> >",
        class_name: "basic_string",
    },
    Abbreviation {
        letter: "i",
        typedef: "std::istream",
        instance: "std::basic_istream<char, std::char_traits<char> >",
        class_name: "basic_istream",
    },
    Abbreviation {
        letter: "o",
        typedef: "std::ostream",
        instance: "std::basic_ostream<char, std::char_traits<char> >",
        class_name: "basic_ostream",
    },
    Abbreviation {
        letter: "d",
        typedef: "std::iostream",
        instance: "std::basic_iostream<char, std::char_traits<char> >",
        class_name: "basic_iostream",
    },
];

/// A name, and the qualifiers that it has if it is a member function's.
pub(super) struct NameWithQualifiers<'a> {
    pub name: Tree<'a>,
    qualifiers: Vec<Tree<'a>>,
}

impl<'a> NameWithQualifiers<'a> {
    fn plain(name: Tree<'a>) -> Self {
        Self {
            name,
            qualifiers: Vec::new(),
        }
    }
}

impl<'a> Parser<'a> {
    /// Reads all that follows `_Z`, with the suffixes of cloned functions (`.cold`, `.isra.0`).
    pub fn symbol(mut self) -> Option<Tree<'a>> {
        let mut parts = vec![self.encoding()?];
        let in_suffix =
            |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_';
        while self.peek(0) == b'.' && in_suffix(self.peek(1)) {
            let start = self.rest;
            self.eat(".");
            self.take_while(in_suffix);
            while self.peek(1).is_ascii_digit() && self.eat(".") {
                self.digits();
            }
            let suffix = &start[..start.len() - self.rest.len()];
            parts.push(enclose(" [clone ", word(suffix), "]"));
        }
        self.rest.is_empty().then(|| sequence(parts))
    }

    /// Reads a function with its type, a variable, or a special name.
    pub fn encoding(&mut self) -> Option<Tree<'a>> {
        self.nested(|parser| {
            if matches!(parser.peek(0), b'T' | b'G') {
                return parser.special_name();
            }
            let NameWithQualifiers { name, qualifiers } = parser.name()?;
            let has_no_type = matches!(parser.peek(0), END | b'E');
            if has_no_type && qualifiers.is_empty() {
                return Some(name);
            }
            if has_no_type {
                return Some(sequence([name, sequence(qualifiers)]));
            }
            let mut result = None;
            if name.has_result() {
                result = Some(parser.type_()?);
            }
            // GNU prints no result type for a local function that is part of another name.
            if parser.depth > 1 && matches!(*name, Node::Local(..)) {
                result = None;
            }
            let signature = Signature {
                result,
                parameters: parser.parameters()?,
                qualifiers,
            };
            Some(Node::Function(name, signature).into())
        })
    }

    /// Reads the name of something that the compiler makes: a vtable, a thunk, a guard variable.
    fn special_name(&mut self) -> Option<Tree<'a>> {
        let (label, subject) = match self.take(2)? {
            "TV" => ("vtable for ", self.type_()?),
            "TT" => ("VTT for ", self.type_()?),
            "TI" => ("typeinfo for ", self.type_()?),
            "TS" => ("typeinfo name for ", self.type_()?),
            "TH" => ("TLS init function for ", self.name()?.name),
            "TW" => ("TLS wrapper function for ", self.name()?.name),
            "TA" => ("template parameter object for ", self.template_argument()?),
            "GV" => ("guard variable for ", self.name()?.name),
            "GA" => ("hidden alias for ", self.encoding()?),
            "GT" if self.eat("n") => ("non-transaction clone for ", self.encoding()?),
            "GT" if self.eat("t") => ("transaction clone for ", self.encoding()?),
            "Th" => {
                self.skip_offsets(1)?;
                ("non-virtual thunk to ", self.encoding()?)
            }
            "Tv" => {
                self.skip_offsets(2)?;
                ("virtual thunk to ", self.encoding()?)
            }
            "Tc" => {
                for _ in 0..2 {
                    let count = if self.take(1)? == "v" { 2 } else { 1 };
                    self.skip_offsets(count)?;
                }
                ("covariant return thunk to ", self.encoding()?)
            }
            "TC" => {
                let derived = self.type_()?;
                self.skip_offsets(1)?;
                let subject = sequence([self.type_()?, word("-in-"), derived]);
                ("construction vtable for ", subject)
            }
            "GR" => {
                let subject = self.name()?.name;
                let number = self.digits().parse().unwrap_or(0u32);
                let subject = sequence([word(format!("{number} for ")), subject]);
                ("reference temporary #", subject)
            }
            _ => return None,
        };
        Some(sequence([word(label), subject]))
    }

    /// Skips numbers that may be negative and end in `_`. They are not printed.
    fn skip_offsets(&mut self, count: usize) -> Option<()> {
        for _ in 0..count {
            self.eat("n");
            self.digits();
            self.expect("_")?;
        }
        Some(())
    }

    pub fn name(&mut self) -> Option<NameWithQualifiers<'a>> {
        if self.eat("N") {
            let mut qualifiers = self.qualifiers()?;
            qualifiers.extend(self.reference_qualifier());
            let name = self.prefix(true)?;
            self.expect("E")?;
            return Some(NameWithQualifiers { name, qualifiers });
        }
        if self.eat("Z") {
            return self.nested(Self::local_name);
        }
        let is_substitution = self.peek(0) == b'S' && self.peek(1) != b't';
        let head = if is_substitution {
            self.substitution(false)?
        } else if self.eat("St") {
            Node::Scoped(name("std"), self.unqualified_name()?).into()
        } else {
            self.unqualified_name()?
        };
        if self.peek(0) == b'I' && !is_substitution {
            self.add_substitution(head.clone());
        }
        Some(NameWithQualifiers::plain(self.with_arguments(head)?))
    }

    /// Reads the parts of a nested name, up to its `E`. With `adds_substitutions`, each proper
    /// prefix becomes a substitution.
    pub fn prefix(&mut self, adds_substitutions: bool) -> Option<Tree<'a>> {
        let mut path: Option<Tree<'a>> = None;
        while self.peek(0) != b'E' {
            let first = self.peek(0);
            let part = match (first, self.peek(1)) {
                // `M` says that a lambda is in a member's initializer, which is not shown.
                (b'M', _) if path.is_some() && self.eat("M") => continue,
                (b'I', _) => self.with_arguments(path.take()?)?,
                (b'S', _) => self.substitution(true)?,
                (b'T', _) => self.template_parameter()?,
                (b'D', b'T' | b't') => self.type_()?,
                _ => self.unqualified_name()?,
            };
            let longer = match path {
                Some(scope) => Node::Scoped(scope, part).into(),
                None => part,
            };
            if adds_substitutions && first != b'S' && self.peek(0) != b'E' {
                self.add_substitution(longer.clone());
            }
            path = Some(longer);
        }
        path
    }

    /// Reads a function, and then an entity inside it.
    fn local_name(&mut self) -> Option<NameWithQualifiers<'a>> {
        let mut function = self.encoding()?;
        self.expect("E")?;
        if let Node::Function(name, signature) = &*function {
            let without_result = Signature {
                result: None,
                ..signature.clone()
            };
            function = Node::Function(name.clone(), without_result).into();
        }
        if self.eat("d") {
            let number = self.index(10)? + 1;
            function = sequence([function, word(format!("::{{default arg#{number}}}"))]);
        }
        let entity = if self.eat("s") {
            NameWithQualifiers::plain(name("string literal"))
        } else {
            self.name()?
        };
        if !matches!(*entity.name, Node::Lambda(..)) {
            self.skip_discriminator();
        }
        Some(NameWithQualifiers {
            name: Node::Local(function, entity.name).into(),
            qualifiers: entity.qualifiers,
        })
    }

    /// Skips the number that tells local entities of the same name apart.
    fn skip_discriminator(&mut self) {
        if self.eat("__") {
            if self.digits().len() > 1 {
                self.eat("_");
            }
        } else if self.eat("_") {
            self.digits();
        }
    }

    pub fn unqualified_name(&mut self) -> Option<Tree<'a>> {
        let tree = match (self.peek(0), self.peek(1)) {
            (b'0'..=b'9', _) => name(self.source_name()?),
            (b'a'..=b'z', _) => self.operator_name()?,
            (b'C', b'1'..=b'5') => {
                self.take(2)?;
                Node::CtorOrDtor(self.class_name.into()).into()
            }
            (b'C', b'I') => {
                // An inherited constructor, with the base class.
                self.take(3)?;
                self.type_()?;
                Node::CtorOrDtor(self.class_name.into()).into()
            }
            (b'D', b'0'..=b'5') => {
                self.take(2)?;
                Node::CtorOrDtor(format!("~{}", self.class_name)).into()
            }
            _ if self.eat("L") => {
                let internal = name(self.source_name()?);
                self.skip_discriminator();
                internal
            }
            _ if self.eat("Ut") => {
                let number = self.index(10)? + 1;
                self.add_substitution(word(format!("{{unnamed type#{number}}}")))
            }
            _ if self.eat("Ul") => {
                let parameters = self.parameters()?;
                self.expect("E")?;
                Node::Lambda(parameters, self.index(10)? + 1).into()
            }
            _ => return None,
        };
        self.with_tags(tree)
    }

    /// Adds the ABI tags that follow, if any.
    fn with_tags(&mut self, mut tree: Tree<'a>) -> Option<Tree<'a>> {
        let class_name = self.class_name;
        while self.eat("B") {
            tree = Node::Tagged(tree, self.source_name()?).into();
        }
        self.class_name = class_name;
        Some(tree)
    }

    /// Reads an identifier, which has its length in front.
    pub fn source_name(&mut self) -> Option<&'a str> {
        let length = self.digits().parse().ok()?;
        if length == 0 {
            return None;
        }
        let text = self.take(length)?;
        let is_anonymous = matches!(
            text.as_bytes().strip_prefix(b"_GLOBAL_"),
            Some([b'.' | b'_' | b'$', b'N', ..])
        );
        self.class_name = if is_anonymous {
            "(anonymous namespace)"
        } else {
            text
        };
        Some(self.class_name)
    }

    fn operator_name(&mut self) -> Option<Tree<'a>> {
        self.eat("on");
        Some(match self.take(2)? {
            "cv" => {
                let outer = std::mem::replace(&mut self.in_conversion, true);
                let target = self.type_()?;
                self.in_conversion = outer;
                Node::Conversion(target).into()
            }
            "li" => word(format!("operator\"\" {}", self.source_name()?)),
            code => {
                let symbol = operator(code)?.text.trim_end();
                let space = if symbol.starts_with(char::is_lowercase) {
                    " "
                } else {
                    ""
                };
                word(format!("operator{space}{symbol}"))
            }
        })
    }

    /// Reads a reference to an earlier part of the name, or to a part of the standard library.
    /// `in_prefix` says that it is a part of a nested name.
    pub fn substitution(&mut self, in_prefix: bool) -> Option<Tree<'a>> {
        self.expect("S")?;
        if self.eat("t") {
            return Some(name("std"));
        }
        let Some(abbreviation) = ABBREVIATIONS.iter().find(|known| self.eat(known.letter)) else {
            let index = self.index(36)?;
            return self.substitutions.get(index).cloned();
        };
        self.class_name = abbreviation.class_name;
        // A constructor has the name of the template, not that of the typedef.
        let tree = if in_prefix && matches!(self.peek(0), b'C' | b'D') {
            word(abbreviation.instance)
        } else {
            word(abbreviation.typedef)
        };
        if self.peek(0) != b'B' {
            return Some(tree);
        }
        let tagged = self.with_tags(tree)?;
        Some(self.add_substitution(tagged))
    }

    pub fn template_parameter(&mut self) -> Option<Tree<'a>> {
        self.expect("T")?;
        Some(Node::TemplateParameter(self.index(10)?).into())
    }

    /// Adds the template arguments that follow, if any.
    pub fn with_arguments(&mut self, head: Tree<'a>) -> Option<Tree<'a>> {
        if !self.eat("I") {
            return Some(head);
        }
        let class_name = self.class_name;
        let arguments = self.until("E", Self::template_argument)?;
        self.class_name = class_name;
        Some(Node::Template(head, arguments).into())
    }

    pub fn template_argument(&mut self) -> Option<Tree<'a>> {
        if self.eat("X") {
            let expression = self.expression()?;
            self.expect("E")?;
            Some(expression)
        } else if self.eat("J") || self.eat("I") {
            let elements = self.nested(|parser| parser.until("E", Self::template_argument))?;
            Some(Node::Pack(elements).into())
        } else if self.peek(0) == b'L' {
            self.expression()
        } else {
            self.type_()
        }
    }
}
