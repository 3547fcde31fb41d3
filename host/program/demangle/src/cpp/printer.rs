//! The printer's state: the template arguments that are in scope, and the work done so far.

use std::rc::Rc;

use super::limits::{MAX_DEPTH, MAX_PRINT_WORK, WORK_PER_NODE};
use super::tree::{Node, Tree};

/// The arguments of one function template that is being printed.
pub(super) struct Scope<'t> {
    pub arguments: &'t [Tree<'t>],
    outer: Scopes<'t>,
}

/// A list of scopes, the innermost first.
pub(super) type Scopes<'t> = Option<Rc<Scope<'t>>>;

/// Turns a tree into text. A method returns `None` if the tree makes no sense or exceeds a limit.
#[derive(Default)]
pub(super) struct Printer<'t> {
    pub scopes: Scopes<'t>,
    /// The scopes in which references to template parameters were first printed.
    pub first_scopes: Vec<(*const Node<'t>, Scopes<'t>)>,
    /// The nodes that are being printed, from the root down.
    pub path: Vec<*const Node<'t>>,
    /// Whether this is a lambda's parameter list, where template parameters are its own `auto`s.
    pub in_lambda: bool,
    /// The arguments that follow the name being printed. A conversion operator's type refers to
    /// them.
    pub following_arguments: Option<&'t [Tree<'t>]>,
    /// The element of its pack that an expansion has come to.
    pub pack_index: usize,
    work: usize,
}

impl<'t> Printer<'t> {
    /// Runs `print` for a node, within the limits on depth and work.
    pub fn enter(
        &mut self,
        node: &'t Node<'t>,
        print: impl FnOnce(&mut Self) -> Option<String>,
    ) -> Option<String> {
        self.count_work(WORK_PER_NODE)?;
        if self.path.len() >= MAX_DEPTH as usize {
            return None;
        }
        self.path.push(node);
        let text = print(self)?;
        self.path.pop();
        self.count_work(text.len())?;
        Some(text)
    }

    /// Fails once the work has reached its limit.
    pub fn count_work(&mut self, work: usize) -> Option<()> {
        self.work += work;
        (self.work < MAX_PRINT_WORK).then_some(())
    }

    /// Runs `print` with `scopes` in place of the present ones.
    pub fn within<T>(&mut self, scopes: Scopes<'t>, print: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.scopes, scopes);
        let result = print(self);
        self.scopes = outer;
        result
    }

    /// The present scopes, and a new one inside them if there are `arguments`.
    pub fn scopes_with(&self, arguments: Option<&'t [Tree<'t>]>) -> Scopes<'t> {
        let outer = self.scopes.clone();
        match arguments {
            Some(arguments) => Some(Rc::new(Scope { arguments, outer })),
            None => outer,
        }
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
}
