//! The grammar of symbols and names. Each method reads the production that it is named after.

use super::DEPTH_LIMIT;
use super::parse_expression::operator;
use super::tree::{Node, Signature, Tree, enclose, name, sequence, word};

/// Bounds the work that backtracking can cause.
const STEP_LIMIT: u32 = 20_000;

/// The letter, the short form, the long form, and the class's own name.
const ABBREVIATIONS: [(&str, &str, &str, &str); 6] = [
    ("a", "std::allocator", "std::allocator", "allocator"),
    (
        "b",
        "std::basic_string",
        "std::basic_string",
        "basic_string",
    ),
    (
        "s",
        "std::string",
        "std::basic_string<char, std::char_traits<char>, std::allocator<char> >",
        "basic_string",
    ),
    (
        "i",
        "std::istream",
        "std::basic_istream<char, std::char_traits<char> >",
        "basic_istream",
    ),
    (
        "o",
        "std::ostream",
        "std::basic_ostream<char, std::char_traits<char> >",
        "basic_ostream",
    ),
    (
        "d",
        "std::iostream",
        "std::basic_iostream<char, std::char_traits<char> >",
        "basic_iostream",
    ),
];

pub(super) struct Parser<'a> {
    pub rest: &'a str,
    pub substitutions: Vec<Tree<'a>>,
    /// Whether `sr` is followed by qualifiers up to an `E`, as the ABI has it, and not by one type, as in older GCC.
    pub standard_scopes: bool,
    /// In the type of `operator T`, template arguments may belong to the operator.
    pub in_conversion: bool,
    /// The name that a constructor would have here.
    class_name: &'a str,
    depth: u32,
    steps: u32,
}

impl<'a> Parser<'a> {
    pub fn new(rest: &'a str, standard_scopes: bool) -> Self {
        let substitutions = Vec::new();
        Self {
            rest,
            substitutions,
            standard_scopes,
            in_conversion: false,
            class_name: "",
            depth: 0,
            steps: 0,
        }
    }

    pub fn peek(&self, ahead: usize) -> u8 {
        self.rest.as_bytes().get(ahead).copied().unwrap_or(0)
    }

    pub fn eat(&mut self, prefix: &str) -> bool {
        self.rest
            .strip_prefix(prefix)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    pub fn expect(&mut self, prefix: &str) -> Option<()> {
        self.eat(prefix).then_some(())
    }

    pub fn take(&mut self, length: usize) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(taken)
    }

    pub fn take_while(&mut self, accepts: impl Fn(u8) -> bool) -> &'a str {
        self.take(self.rest.bytes().take_while(|&byte| accepts(byte)).count())
            .unwrap_or_default()
    }

    pub fn digits(&mut self) -> &'a str {
        self.take_while(|byte| byte.is_ascii_digit())
    }

    /// `_` is zero, `0_` is one, and so on.
    pub fn index(&mut self, radix: u32) -> Option<usize> {
        let digits =
            self.take_while(|byte| char::from(byte).is_digit(radix) && !byte.is_ascii_lowercase());
        self.expect("_")?;
        if digits.is_empty() {
            Some(0)
        } else {
            Some(u32::from_str_radix(digits, radix).ok()? as usize + 1)
        }
    }

    /// Every cycle in the grammar passes through here.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        self.steps += 1;
        let result = if self.depth > DEPTH_LIMIT || self.steps > STEP_LIMIT {
            None
        } else {
            read(self)
        };
        self.depth -= 1;
        result
    }

    pub fn until(
        &mut self,
        end: &str,
        read: fn(&mut Self) -> Option<Tree<'a>>,
    ) -> Option<Vec<Tree<'a>>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(read(self)?);
        }
        Some(items)
    }

    pub fn remember(&mut self, tree: Tree<'a>) -> Tree<'a> {
        self.substitutions.push(tree.clone());
        tree
    }

    /// All that follows `_Z`, with the suffixes of the compiler's copies (`.cold`, `.isra.0`).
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
            parts.push(enclose(
                " [clone ",
                word(&start[..start.len() - self.rest.len()]),
                "]",
            ));
        }
        self.rest.is_empty().then(|| sequence(parts))
    }

    pub fn encoding(&mut self) -> Option<Tree<'a>> {
        self.nested(|parser| {
            if matches!(parser.peek(0), b'T' | b'G') {
                return parser.special_name();
            }
            let (name, qualifiers) = parser.name()?;
            if matches!(parser.peek(0), 0 | b'E') {
                return Some(if qualifiers.is_empty() {
                    name
                } else {
                    sequence([name, sequence(qualifiers)])
                });
            }
            let mut result = if name.has_result() {
                Some(parser.type_()?)
            } else {
                None
            };
            if parser.depth > 1 && matches!(*name, Node::Local(..)) {
                result = None;
            }
            Some(
                Node::Function(
                    name,
                    Signature {
                        result,
                        parameters: parser.parameters()?,
                        qualifiers,
                    },
                )
                .into(),
            )
        })
    }

    fn special_name(&mut self) -> Option<Tree<'a>> {
        let (label, subject) = match self.take(2)? {
            "TV" => ("vtable for ", self.type_()?),
            "TT" => ("VTT for ", self.type_()?),
            "TI" => ("typeinfo for ", self.type_()?),
            "TS" => ("typeinfo name for ", self.type_()?),
            "TH" => ("TLS init function for ", self.name()?.0),
            "TW" => ("TLS wrapper function for ", self.name()?.0),
            "TA" => ("template parameter object for ", self.template_argument()?),
            "GV" => ("guard variable for ", self.name()?.0),
            "GA" => ("hidden alias for ", self.encoding()?),
            "GT" if self.eat("n") => ("non-transaction clone for ", self.encoding()?),
            "GT" if self.eat("t") => ("transaction clone for ", self.encoding()?),
            "Th" => (
                "non-virtual thunk to ",
                self.skip_offsets(1).and_then(|()| self.encoding())?,
            ),
            "Tv" => (
                "virtual thunk to ",
                self.skip_offsets(2).and_then(|()| self.encoding())?,
            ),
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
                (
                    "construction vtable for ",
                    sequence([self.type_()?, word("-in-"), derived]),
                )
            }
            "GR" => {
                let subject = self.name()?.0;
                let number = self.digits().parse().unwrap_or(0u32);
                (
                    "reference temporary #",
                    sequence([word(format!("{number} for ")), subject]),
                )
            }
            _ => return None,
        };
        Some(sequence([word(label), subject]))
    }

    fn skip_offsets(&mut self, count: usize) -> Option<()> {
        (0..count).try_for_each(|_| {
            self.eat("n");
            self.digits();
            self.expect("_")
        })
    }

    /// The name, and the qualifiers that it has if it is a member function's.
    pub fn name(&mut self) -> Option<(Tree<'a>, Vec<Tree<'a>>)> {
        if self.eat("N") {
            let mut qualifiers = self.qualifiers()?;
            qualifiers.extend(self.reference_qualifier());
            let name = self.prefix(true)?;
            return self.expect("E").map(|()| (name, qualifiers));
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
            self.remember(head.clone());
        }
        Some((self.with_arguments(head)?, Vec::new()))
    }

    /// The parts of a nested name, up to its `E`. Each proper prefix is a candidate for substitution if `remembered`.
    pub fn prefix(&mut self, remembered: bool) -> Option<Tree<'a>> {
        let mut path: Option<Tree<'a>> = None;
        while self.peek(0) != b'E' {
            let first = self.peek(0);
            let part = match (first, self.peek(1)) {
                // It says that a lambda is in a member's initializer, which is not shown.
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
            if remembered && first != b'S' && self.peek(0) != b'E' {
                self.remember(longer.clone());
            }
            path = Some(longer);
        }
        path
    }

    fn local_name(&mut self) -> Option<(Tree<'a>, Vec<Tree<'a>>)> {
        let mut function = self.encoding()?;
        self.expect("E")?;
        if let Node::Function(name, signature) = &*function {
            function = Node::Function(
                name.clone(),
                Signature {
                    result: None,
                    ..signature.clone()
                },
            )
            .into();
        }
        if self.eat("d") {
            function = sequence([
                function,
                word(format!("::{{default arg#{}}}", self.index(10)? + 1)),
            ]);
        }
        let (entity, qualifiers) = if self.eat("s") {
            (name("string literal"), Vec::new())
        } else {
            self.name()?
        };
        if !matches!(*entity, Node::Lambda(..)) {
            self.skip_discriminator();
        }
        Some((Node::Local(function, entity).into(), qualifiers))
    }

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
            (b'C', b'1'..=b'5') => self
                .take(2)
                .map(|_| Node::Structor(self.class_name.into()))?
                .into(),
            (b'C', b'I') => {
                // An inherited constructor, with the base class.
                self.take(3)?;
                self.type_()?;
                Node::Structor(self.class_name.into()).into()
            }
            (b'D', b'0'..=b'5') => self
                .take(2)
                .map(|_| Node::Structor(format!("~{}", self.class_name)))?
                .into(),
            _ if self.eat("L") => {
                let internal = name(self.source_name()?);
                self.skip_discriminator();
                internal
            }
            _ if self.eat("Ut") => {
                let unnamed = word(format!("{{unnamed type#{}}}", self.index(10)? + 1));
                self.remember(unnamed)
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

    fn with_tags(&mut self, mut tree: Tree<'a>) -> Option<Tree<'a>> {
        let class_name = self.class_name;
        while self.eat("B") {
            tree = Node::Tagged(tree, self.source_name()?).into();
        }
        self.class_name = class_name;
        Some(tree)
    }

    pub fn source_name(&mut self) -> Option<&'a str> {
        let length = self.digits().parse().ok().filter(|&length| length != 0)?;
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
                let symbol = operator(code)?.0.trim_end();
                let space = if symbol.starts_with(char::is_lowercase) {
                    " "
                } else {
                    ""
                };
                word(format!("operator{space}{symbol}"))
            }
        })
    }

    pub fn substitution(&mut self, in_prefix: bool) -> Option<Tree<'a>> {
        self.expect("S")?;
        if self.eat("t") {
            return Some(name("std"));
        }
        let Some((_, short, long, class)) =
            ABBREVIATIONS.iter().find(|(letter, ..)| self.eat(letter))
        else {
            let index = self.index(36)?;
            return self.substitutions.get(index).cloned();
        };
        self.class_name = class;
        // A constructor has the name of the template, not that of the typedef.
        let tree = word(if in_prefix && matches!(self.peek(0), b'C' | b'D') {
            *long
        } else {
            *short
        });
        if self.peek(0) == b'B' {
            self.with_tags(tree).map(|tagged| self.remember(tagged))
        } else {
            Some(tree)
        }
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
            self.expect("E").map(|()| expression)
        } else if self.eat("J") || self.eat("I") {
            Some(
                Node::Pack(self.nested(|parser| parser.until("E", Self::template_argument))?)
                    .into(),
            )
        } else if self.peek(0) == b'L' {
            self.expression()
        } else {
            self.type_()
        }
    }
}
