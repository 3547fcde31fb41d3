//! The tree of a parsed name.

use std::borrow::Cow;
use std::rc::Rc;

/// A node, which substitutions may share between several parents.
pub(super) type Tree<'a> = Rc<Node<'a>>;

/// A name, a type or an expression.
pub(super) enum Node<'a> {
    /// An identifier, or anything else that needs no parentheses as an operand.
    Name(Cow<'a, str>),
    /// Other fixed text: a built-in type, an operator's name, or `std::string`.
    Word(Cow<'a, str>),
    /// A constructor or destructor. Like a conversion, it has no result type even as a template.
    CtorOrDtor(String),
    /// `operator T`.
    Conversion(Tree<'a>),
    /// `scope::name`.
    Scoped(Tree<'a>, Tree<'a>),
    /// A function, and an entity inside it.
    Local(Tree<'a>, Tree<'a>),
    /// A name and its ABI tag: `name[abi:cxx11]`.
    Tagged(Tree<'a>, &'a str),
    /// A template's name and its arguments.
    Template(Tree<'a>, Vec<Tree<'a>>),
    /// A lambda's parameters, and its number in its scope.
    Lambda(Vec<Tree<'a>>, usize),
    /// A function's name with its type.
    Function(Tree<'a>, Signature<'a>),

    /// The index of an argument of the enclosing function template.
    TemplateParameter(usize),
    /// The arguments of a variadic template parameter.
    Pack(Vec<Tree<'a>>),
    /// A pattern that is repeated for each element of a pack: `T&&...`.
    Expansion(Tree<'a>),
    /// `sizeof...(T)`.
    PackSize(Tree<'a>),

    FunctionType(Signature<'a>),
    /// A type and the `*`, `&` or `&&` that follows it.
    Indirection(Tree<'a>, &'static str),
    /// A type and what follows it: ` const`, ` _Complex`.
    Qualified(Tree<'a>, Tree<'a>),
    /// The element and the length.
    Array(Tree<'a>, Tree<'a>),
    /// The class and the member's type.
    MemberPointer(Tree<'a>, Tree<'a>),

    /// Its parts, one after the other.
    Sequence(Vec<Tree<'a>>),
    /// Its parts, with commas.
    List(Vec<Tree<'a>>),
    /// An expression that gets parentheses unless it is simple.
    Operand(Tree<'a>),
    /// An expression that is simple whatever its parts are.
    Braced(Tree<'a>),
}

/// A function's type.
#[derive(Clone)]
pub(super) struct Signature<'a> {
    pub result: Option<Tree<'a>>,
    pub parameters: Vec<Tree<'a>>,
    /// What follows the parameters: ` const`, ` &`, ` noexcept`.
    pub qualifiers: Vec<Tree<'a>>,
}

impl<'a> Node<'a> {
    /// The arguments that a function of this name gives to its template parameters.
    pub fn template_arguments(&self) -> Option<&[Tree<'a>]> {
        match self {
            Self::Template(_, arguments) => Some(arguments),
            Self::Local(_, entity) => entity.template_arguments(),
            _ => None,
        }
    }

    /// Whether a function of this name has its result type in its mangling.
    pub fn has_result(&self) -> bool {
        match self {
            Self::Template(name, _) => !name.is_ctor_dtor_or_conversion(),
            Self::Local(_, entity) => entity.has_result(),
            _ => false,
        }
    }

    fn is_ctor_dtor_or_conversion(&self) -> bool {
        match self {
            Self::Scoped(_, name) | Self::Local(_, name) => name.is_ctor_dtor_or_conversion(),
            other => matches!(other, Self::CtorOrDtor(_) | Self::Conversion(_)),
        }
    }

    /// The parts in which a pack expansion looks for its pack.
    pub fn parts(&self) -> Vec<&Tree<'a>> {
        match self {
            Self::Conversion(one)
            | Self::PackSize(one)
            | Self::Indirection(one, _)
            | Self::Operand(one)
            | Self::Braced(one) => vec![one],
            Self::Scoped(one, other)
            | Self::Local(one, other)
            | Self::Qualified(one, other)
            | Self::Array(one, other)
            | Self::MemberPointer(one, other) => vec![one, other],
            Self::Template(name, arguments) => std::iter::once(name).chain(arguments).collect(),
            Self::Pack(parts) | Self::Sequence(parts) | Self::List(parts) => parts.iter().collect(),
            Self::Function(_, signature) | Self::FunctionType(signature) => signature
                .result
                .iter()
                .chain(&signature.parameters)
                .collect(),
            _ => Vec::new(),
        }
    }
}

pub(super) fn name<'a>(text: impl Into<Cow<'a, str>>) -> Tree<'a> {
    Node::Name(text.into()).into()
}

pub(super) fn word<'a>(text: impl Into<Cow<'a, str>>) -> Tree<'a> {
    Node::Word(text.into()).into()
}

pub(super) fn sequence<'a>(parts: impl Into<Vec<Tree<'a>>>) -> Tree<'a> {
    Node::Sequence(parts.into()).into()
}

/// `inside`, between two pieces of fixed text.
pub(super) fn enclose<'a>(before: &'a str, inside: Tree<'a>, after: &'a str) -> Tree<'a> {
    sequence([word(before), inside, word(after)])
}
