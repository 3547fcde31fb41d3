//! Prints names and expressions.

use super::limits::WORK_PER_NODE;
use super::printer::Printer;
use super::tree::{Node, Tree};

/// The text of a list, with commas.
struct ListText {
    text: String,
    /// Whether empty packs were dropped from the end. Those elsewhere keep their commas, as in
    /// GNU's text.
    was_trimmed: bool,
}

impl<'t> Printer<'t> {
    /// Prints any node that does not wrap itself around a declarator.
    pub fn plain(&mut self, node: &'t Node<'t>) -> Option<String> {
        Some(match node {
            Node::Name(text) | Node::Word(text) => text.to_string(),
            Node::CtorOrDtor(text) => text.clone(),
            Node::Scoped(scope, name) | Node::Local(scope, name) => {
                self.text(scope)? + "::" + &self.text(name)?
            }
            Node::Tagged(name, tag) => self.text(name)? + "[abi:" + tag + "]",
            Node::Template(name, arguments) => self.template(name, arguments)?,
            Node::Conversion(target) => {
                let scopes = self.scopes_with(self.following_arguments);
                let target = self.within(scopes, |printer| printer.text(target))?;
                format!("operator {target}")
            }
            Node::Lambda(parameters, number) => {
                let outer = std::mem::replace(&mut self.in_lambda, true);
                let parameters = self.list(parameters)?;
                self.in_lambda = outer;
                format!("{{lambda({parameters})#{number}}}")
            }
            Node::Function(name, signature) => self.named_function(name, signature)?,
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

    /// Prints an operand, in parentheses unless it is simple.
    fn operand(&mut self, node: &'t Node<'t>) -> Option<String> {
        let text = self.text(node)?;
        if matches!(node, Node::Name(_) | Node::Scoped(..) | Node::Braced(_)) {
            Some(text)
        } else {
            Some(format!("({text})"))
        }
    }

    pub fn list(&mut self, items: &'t [Tree<'t>]) -> Option<String> {
        Some(self.list_text(items)?.text)
    }

    fn list_text(&mut self, items: &'t [Tree<'t>]) -> Option<ListText> {
        let mut texts = Vec::new();
        for item in items {
            texts.push(self.text(item)?);
        }
        while texts.last().is_some_and(String::is_empty) {
            texts.pop();
        }
        Some(ListText {
            text: texts.join(", "),
            was_trimmed: texts.len() < items.len(),
        })
    }

    fn template(&mut self, name: &'t Node<'t>, arguments: &'t [Tree<'t>]) -> Option<String> {
        let outer = self.following_arguments.replace(arguments);
        let name = self.text(name)?;
        self.following_arguments = outer;
        let list = self.list_text(arguments)?;
        // GNU puts a space in `> >`, except where an empty pack came between the two.
        let ends_in_empty_pack = list.was_trimmed || self.ends_in_empty_expansion(arguments);
        let needs_space = list.text.ends_with('>') && !ends_in_empty_pack;
        let open = if name.ends_with('<') { " <" } else { "<" };
        let close = if needs_space { " >" } else { ">" };
        Some(name + open + &list.text + close)
    }

    /// Whether the last argument is a pack whose last element expands to nothing.
    fn ends_in_empty_expansion(&mut self, arguments: &'t [Tree<'t>]) -> bool {
        if let Some(last_argument) = arguments.last()
            && let Node::Pack(elements) = &**last_argument
            && let Some(last_element) = elements.last()
            && let Node::Expansion(pattern) = &**last_element
        {
            return self.pack_size(pattern) == Some(0);
        }
        false
    }

    /// Prints `pattern` once for each element of its pack.
    fn expansion(&mut self, pattern: &'t Node<'t>) -> Option<String> {
        let Some(size) = self.pack_size(pattern) else {
            return Some(self.operand(pattern)? + "...");
        };
        let mut elements = Vec::new();
        for index in 0..size {
            self.pack_index = index;
            elements.push(self.text(pattern)?);
        }
        Some(elements.join(", "))
    }

    /// The length of the first pack that a template parameter in `pattern` stands for.
    fn pack_size(&mut self, pattern: &'t Node<'t>) -> Option<usize> {
        if self.in_lambda {
            return None;
        }
        let mut waiting = vec![pattern];
        while let Some(node) = waiting.pop() {
            if let Node::TemplateParameter(index) = node
                && let Some(argument) = self.scopes.as_ref()?.arguments.get(*index)
                && let Node::Pack(elements) = &**argument
            {
                return Some(elements.len());
            }
            let parts = node.parts();
            self.count_work(WORK_PER_NODE * (1 + parts.len()))?;
            waiting.extend(parts.into_iter().rev().map(|part| &**part));
        }
        None
    }
}
