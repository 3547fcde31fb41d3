//! Prints names and expressions, and gives template parameters their arguments.

use std::rc::Rc;

use super::DEPTH_LIMIT;
use super::print_type::Declarator;
use super::tree::{Node, Tree};

/// Substitutions let a short name stand for a text of exponential length. This many bytes, counted at each level that
/// copies them, is far above what real names need.
const WORK_LIMIT: usize = 16 << 20;
const WORK_PER_NODE: usize = 32;

/// The arguments of the function templates that are being printed, the innermost first.
pub(super) struct Scope<'t> {
    arguments: &'t [Tree<'t>],
    outer: Scopes<'t>,
}

pub(super) type Scopes<'t> = Option<Rc<Scope<'t>>>;

#[derive(Default)]
pub(super) struct Printer<'t> {
    pub scopes: Scopes<'t>,
    /// The scopes in which references to template parameters were first printed.
    pub first_scopes: Vec<(*const Node<'t>, Scopes<'t>)>,
    /// The nodes that are being printed.
    pub path: Vec<*const Node<'t>>,
    /// In a lambda's parameters, template parameters are its own `auto`s.
    pub in_lambda: bool,
    /// The arguments that follow the name being printed, which a conversion operator's type refers to.
    following_arguments: Option<&'t [Tree<'t>]>,
    /// The element of its pack that an expansion has come to.
    pack_index: usize,
    work: usize,
}

impl<'t> Printer<'t> {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn text(&mut self, node: &'t Node<'t>) -> Option<String> {
        self.declare(node, Declarator::default())
    }

    /// Runs `print` for a node, within the limits on depth and work.
    pub fn enter(
        &mut self,
        node: &'t Node<'t>,
        print: impl FnOnce(&mut Self) -> Option<String>,
    ) -> Option<String> {
        self.spend(WORK_PER_NODE)
            .filter(|()| self.path.len() < DEPTH_LIMIT as usize)?;
        self.path.push(node);
        let text = print(self)?;
        self.path.pop();
        self.spend(text.len()).map(|()| text)
    }

    fn spend(&mut self, work: usize) -> Option<()> {
        self.work += work;
        (self.work < WORK_LIMIT).then_some(())
    }

    pub fn within<T>(&mut self, scopes: Scopes<'t>, print: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.scopes, scopes);
        let result = print(self);
        self.scopes = outer;
        result
    }

    pub fn scopes_with(&self, arguments: Option<&'t [Tree<'t>]>) -> Scopes<'t> {
        let outer = self.scopes.clone();
        arguments
            .map(|arguments| {
                Rc::new(Scope {
                    arguments,
                    outer: outer.clone(),
                })
            })
            .or(outer)
    }

    /// What a template parameter stands for, and the scopes in which that was written.
    pub fn argument(&self, index: usize) -> Option<(&'t Node<'t>, Scopes<'t>)> {
        let scope = self.scopes.as_ref()?;
        let argument = match &**scope.arguments.get(index)? {
            Node::Pack(elements) => elements.get(self.pack_index)?,
            single => single,
        };
        Some((argument, scope.outer.clone()))
    }

    /// Any node that does not wrap itself around a declarator.
    pub fn plain(&mut self, node: &'t Node<'t>) -> Option<String> {
        Some(match node {
            Node::Name(text) | Node::Word(text) => text.to_string(),
            Node::Structor(text) => text.clone(),
            Node::Scoped(scope, name) | Node::Local(scope, name) => {
                self.text(scope)? + "::" + &self.text(name)?
            }
            Node::Tagged(name, tag) => self.text(name)? + "[abi:" + tag + "]",
            Node::Template(name, arguments) => self.template(name, arguments)?,
            Node::Conversion(target) => {
                let scopes = self.scopes_with(self.following_arguments);
                format!(
                    "operator {}",
                    self.within(scopes, |printer| printer.text(target))?
                )
            }
            Node::Lambda(parameters, number) => {
                let outer = std::mem::replace(&mut self.in_lambda, true);
                let parameters = self.list(parameters)?;
                self.in_lambda = outer;
                format!("{{lambda({parameters})#{number}}}")
            }
            Node::Function(name, signature) => {
                let declarator = Declarator::named(self.text(name)?);
                let scopes = self.scopes_with(name.template_arguments());
                self.within(scopes, |printer| printer.function(signature, declarator))?
            }
            Node::TemplateParameter(index) => format!("auto:{}", index + 1),
            Node::Pack(items) | Node::List(items) => self.list(items)?,
            Node::Expansion(pattern) => self.expansion(pattern)?,
            Node::PackSize(pattern) => self.pack_size(pattern).unwrap_or(0).to_string(),
            Node::Sequence(parts) => parts
                .iter()
                .map(|part| self.text(part))
                .collect::<Option<_>>()?,
            Node::Operand(inner) => self.operand(inner)?,
            Node::Braced(inner) => self.text(inner)?,
            _ => return None,
        })
    }

    fn operand(&mut self, node: &'t Node<'t>) -> Option<String> {
        let text = self.text(node)?;
        Some(
            if matches!(node, Node::Name(_) | Node::Scoped(..) | Node::Braced(_)) {
                text
            } else {
                format!("({text})")
            },
        )
    }

    pub fn list(&mut self, items: &'t [Tree<'t>]) -> Option<String> {
        self.trimmed_list(items).map(|(text, _)| text)
    }

    /// Also tells whether empty packs were dropped from the end. Those elsewhere keep their commas, as in GNU's text.
    fn trimmed_list(&mut self, items: &'t [Tree<'t>]) -> Option<(String, bool)> {
        let texts: Vec<String> = items
            .iter()
            .map(|item| self.text(item))
            .collect::<Option<_>>()?;
        let kept = texts
            .iter()
            .rposition(|text| !text.is_empty())
            .map_or(0, |last| last + 1);
        Some((texts[..kept].join(", "), kept < texts.len()))
    }

    fn template(&mut self, name: &'t Node<'t>, arguments: &'t [Tree<'t>]) -> Option<String> {
        let outer = self.following_arguments.replace(arguments);
        let name = self.text(name)?;
        self.following_arguments = outer;
        let (list, trimmed) = self.trimmed_list(arguments)?;
        // GNU parts `> >`, except where an empty pack came between the two.
        let trimmed = trimmed || self.ends_in_empty_pack(arguments);
        let open = if name.ends_with('<') { " <" } else { "<" };
        Some(
            name + open
                + &list
                + if list.ends_with('>') && !trimmed {
                    " >"
                } else {
                    ">"
                },
        )
    }

    fn ends_in_empty_pack(&mut self, arguments: &'t [Tree<'t>]) -> bool {
        let Some(Node::Pack(elements)) = arguments.last().map(|last| &**last) else {
            return false;
        };
        elements
            .last()
            .is_some_and(|last| matches!(&**last, Node::Expansion(pattern) if self.pack_size(pattern) == Some(0)))
    }

    fn expansion(&mut self, pattern: &'t Node<'t>) -> Option<String> {
        let Some(size) = self.pack_size(pattern) else {
            return Some(self.operand(pattern)? + "...");
        };
        let element = |index| {
            self.pack_index = index;
            self.text(pattern)
        };
        Some(
            (0..size)
                .map(element)
                .collect::<Option<Vec<_>>>()?
                .join(", "),
        )
    }

    /// The length of the first pack that a template parameter in `pattern` stands for.
    fn pack_size(&mut self, pattern: &'t Node<'t>) -> Option<usize> {
        let mut waiting = vec![pattern];
        while let Some(node) = waiting.pop().filter(|_| !self.in_lambda) {
            if let Node::TemplateParameter(index) = node
                && let Some(Node::Pack(elements)) = self
                    .scopes
                    .as_ref()?
                    .arguments
                    .get(*index)
                    .map(|found| &**found)
            {
                return Some(elements.len());
            }
            let parts = node.parts();
            self.spend(WORK_PER_NODE * (1 + parts.len()))?;
            waiting.extend(parts.into_iter().rev().map(|part| &**part));
        }
        None
    }
}
