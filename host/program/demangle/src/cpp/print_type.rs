//! Prints types.
//!
//! In C's syntax a type wraps around what it declares, so each level adds to the declarator and
//! hands it to the type inside. For a pointer to a function from `int` to `void`, the pointer makes
//! the declarator `*`, the function makes it ` (*)(int)`, and the result type ends with
//! `void (*)(int)`.

use super::printer::{Printer, Scopes};
use super::tree::{Node, Signature};

/// The part of a declaration that follows the innermost type.
#[derive(Default)]
struct Declarator {
    text: String,
    outermost: Part,
    /// The length of the qualifiers at the start of `text`.
    qualifiers_length: usize,
}

/// What was added to a declarator last.
#[derive(Clone, Copy, Default, PartialEq)]
enum Part {
    #[default]
    Name,
    /// `*`, `&` or `Class::*`, which a function or an array must put in parentheses.
    Pointer,
    Array,
}

impl Declarator {
    fn named(text: String) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }

    /// Puts `*`, `&`, `&&` or `Class::*` in front.
    fn with_pointer(self, pointer: &str) -> Self {
        Self {
            text: pointer.to_owned() + &self.text,
            outermost: Part::Pointer,
            qualifiers_length: 0,
        }
    }
}

impl<'t> Printer<'t> {
    /// Prints any node.
    pub fn text(&mut self, node: &'t Node<'t>) -> Option<String> {
        self.declare(node, Declarator::default())
    }

    /// Prints a function's name with its type, in the scope of its template arguments.
    pub fn named_function(
        &mut self,
        name: &'t Node<'t>,
        signature: &'t Signature<'t>,
    ) -> Option<String> {
        let declarator = Declarator::named(self.text(name)?);
        let scopes = self.scopes_with(name.template_arguments());
        self.within(scopes, |printer| printer.function(signature, declarator))
    }

    /// Prints the type `node` around `declarator`.
    fn declare(&mut self, node: &'t Node<'t>, mut declarator: Declarator) -> Option<String> {
        self.enter(node, |printer| match node {
            Node::TemplateParameter(index) if !printer.in_lambda => {
                let (argument, scopes) = printer.argument(*index)?;
                printer.within(scopes, |printer| printer.declare(argument, declarator))
            }
            Node::Indirection(target, "*") => printer.declare(target, declarator.with_pointer("*")),
            Node::Indirection(target, kind) => {
                let scopes = printer.scopes_of_reference(node, target);
                printer.within(scopes, |printer| {
                    printer.reference(target, kind, declarator)
                })
            }
            Node::MemberPointer(class, member) => {
                let pointer = format!(" {}::*", printer.text(class)?);
                printer.declare(member, declarator.with_pointer(&pointer))
            }
            Node::Qualified(inner, qualifier) => {
                // `const T` says `const` once when T is itself const.
                let qualifier = printer.text(qualifier)?;
                if !declarator.text[..declarator.qualifiers_length].contains(&qualifier) {
                    declarator.text.insert_str(0, &qualifier);
                    declarator.qualifiers_length += qualifier.len();
                }
                printer.declare(inner, declarator)
            }
            Node::Array(element, length) => {
                // The qualifiers of an array are those of its elements.
                let (qualifiers, inner) = declarator.text.split_at(declarator.qualifiers_length);
                let length = printer.text(length)?;
                let text = match declarator.outermost {
                    Part::Array => format!("{qualifiers}{inner}[{length}]"),
                    _ if inner.is_empty() => format!("{qualifiers} [{length}]"),
                    _ => format!("{qualifiers} ({}) [{length}]", inner.trim_start()),
                };
                declarator.text = text;
                declarator.outermost = Part::Array;
                printer.declare(element, declarator)
            }
            Node::FunctionType(signature) => printer.function(signature, declarator),
            _ => Some(printer.plain(node)? + &declarator.text),
        })
    }

    fn function(&mut self, signature: &'t Signature<'t>, declarator: Declarator) -> Option<String> {
        let Declarator {
            mut text,
            outermost,
            qualifiers_length,
        } = declarator;
        let is_member = text.starts_with(' ');
        if qualifiers_length != 0 {
            text = format!("({text})");
        } else if outermost == Part::Pointer {
            text = format!("({})", text.trim_start());
        }
        text = text + "(" + &self.list(&signature.parameters)? + ")";
        for qualifier in &signature.qualifiers {
            text += &self.text(qualifier)?;
        }
        match &signature.result {
            None => Some(text),
            Some(result) if self.wraps(result) && !is_member => {
                self.declare(result, Declarator::named(text))
            }
            Some(result) => self.declare(result, Declarator::named(format!(" {text}"))),
        }
    }

    /// Whether a type has text on both sides of its declarator.
    fn wraps(&mut self, mut node: &'t Node<'t>) -> bool {
        self.within(self.scopes.clone(), |printer| {
            loop {
                node = match node {
                    Node::Indirection(inner, _)
                    | Node::Qualified(inner, _)
                    | Node::MemberPointer(_, inner) => inner,
                    Node::TemplateParameter(index) if !printer.in_lambda => {
                        let Some((argument, scopes)) = printer.argument(*index) else {
                            return false;
                        };
                        printer.scopes = scopes;
                        argument
                    }
                    other => return matches!(other, Node::FunctionType(_) | Node::Array(..)),
                }
            }
        })
    }

    /// Prints a reference. A reference to a reference is one reference, and an rvalue reference
    /// only if both are.
    fn reference(
        &mut self,
        target: &'t Node<'t>,
        kind: &str,
        declarator: Declarator,
    ) -> Option<String> {
        let resolved = match target {
            Node::TemplateParameter(index) if !self.in_lambda => self.argument(*index)?.0,
            other => other,
        };
        match resolved {
            Node::Indirection(inner, inner_kind) if *inner_kind != "*" => {
                let collapsed = if *inner_kind == "&" { "&" } else { kind };
                self.declare(inner, declarator.with_pointer(collapsed))
            }
            _ => self.declare(target, declarator.with_pointer(kind)),
        }
    }

    /// The scopes in which to print a reference. A substitution can repeat `T&` outside the
    /// template that it was written in, and it then keeps its first meaning.
    fn scopes_of_reference(&mut self, reference: &'t Node<'t>, target: &'t Node<'t>) -> Scopes<'t> {
        if !matches!(target, Node::TemplateParameter(_)) || self.in_lambda {
            return self.scopes.clone();
        }
        let Some((_, first)) = self
            .first_scopes
            .iter()
            .find(|(seen, _)| std::ptr::eq(*seen, target))
        else {
            self.first_scopes.push((target, self.scopes.clone()));
            return self.scopes.clone();
        };
        let ancestors = &self.path[..self.path.len() - 1];
        let is_inside_itself = ancestors
            .iter()
            .any(|&node| std::ptr::eq(node, target) || std::ptr::eq(node, reference));
        if is_inside_itself {
            self.scopes.clone()
        } else {
            first.clone()
        }
    }
}
