//! Settings as a tree that remembers where each value was written.
//!
//! Built-in files, users' files, flags and builders all become such trees. They are layered by name and then
//! read by one piece of code, whose errors can point at the line at fault.

mod origin;
mod parse;
mod values;

use std::sync::{Arc, LazyLock};

pub(crate) use self::origin::BUILT_IN;
use self::origin::{Keys, Origin};
use crate::values::Error;
use crate::values::names::{same, suggest};

#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// The key in its table, as written.
    pub(crate) name: String,
    pub(crate) value: Value,
    origin: Origin,
    /// The value that this one overrode.
    pub(crate) replaced: Option<Box<Node>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Value {
    /// Text, a number, a date or a flag. The code that reads the key decides which type it must be.
    Scalar(String),
    List(Vec<Node>),
    Table(Vec<Node>),
}

impl Node {
    /// A value that comes from code or a flag, not from a file.
    pub(crate) fn new(name: &str, value: Value) -> Node {
        Node { name: name.to_owned(), value, origin: Origin::default(), replaced: None }
    }

    pub(crate) fn scalar(name: &str, value: impl ToString) -> Node {
        Node::new(name, Value::Scalar(value.to_string()))
    }

    pub(crate) fn table(name: &str, entries: impl IntoIterator<Item = Node>) -> Node {
        Node::new(name, Value::Table(entries.into_iter().collect()))
    }

    pub(crate) fn list(name: &str, items: impl IntoIterator<Item = impl ToString>) -> Node {
        Node::new(name, Value::List(items.into_iter().map(|item| Node::scalar("", item)).collect()))
    }

    /// Records in each node the keys that lead to it, for error messages.
    pub(crate) fn rooted(mut self) -> Node {
        self.root_at(None);
        self
    }

    fn root_at(&mut self, earlier: Option<Arc<Keys>>) {
        self.origin.keys = match self.name.is_empty() {
            true => earlier,
            false => Some(Arc::new(Keys { earlier, last: self.name.clone() })),
        };
        if let Value::List(children) | Value::Table(children) = &mut self.value {
            for child in children {
                child.root_at(self.origin.keys.clone());
            }
        }
    }

    pub(crate) fn file(&self) -> Option<&str> {
        self.origin.file.as_ref().map(|(file, _)| &**file)
    }

    pub(crate) fn is_built_in(&self) -> bool {
        self.file().is_some_and(|file| file.starts_with(BUILT_IN))
    }

    pub(crate) fn error(&self, problem: impl std::fmt::Display) -> Error {
        Error::config(format!("{}{problem}", self.origin))
    }

    pub(crate) fn entries(&self) -> Result<&[Node], Error> {
        match &self.value {
            Value::Table(entries) => Ok(entries),
            _ => Err(self.error("expected a table, such as `{ key = value }` or a `[section]`")),
        }
    }

    pub(crate) fn entries_of(&self, name: &str) -> Result<&[Node], Error> {
        self.get(name).map_or(Ok(&[]), Node::entries)
    }

    /// A list's items. A single value counts as a list of one.
    pub(crate) fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub(crate) fn items_of(&self, name: &str) -> &[Node] {
        self.get(name).map_or(&[], Node::items)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Node> {
        let Value::Table(entries) = &self.value else { return None };
        entries.iter().find(|entry| same(&entry.name, name))
    }

    pub(crate) fn table_or_empty(&self, name: &str) -> &Node {
        static EMPTY: LazyLock<Node> = LazyLock::new(|| Node::table("", []));
        self.get(name).unwrap_or(&EMPTY)
    }

    pub(crate) fn read<'a, T>(
        &'a self,
        name: &str,
        read: impl FnOnce(&'a Node) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        self.get(name).map(read).transpose()
    }

    pub(crate) fn read_items<T>(
        &self,
        name: &str,
        read: impl Fn(&Node) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        self.items_of(name).iter().map(read).collect()
    }

    pub(crate) fn read_entries<T>(
        &self,
        name: &str,
        read: impl Fn(&Node) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        self.entries_of(name)?.iter().map(read).collect()
    }

    pub(crate) fn require(&self, name: &str, example: &str) -> Result<&Node, Error> {
        self.get(name).ok_or_else(|| {
            self.error(format!("`{name}` is missing; add a line such as `{name} = {example}`"))
        })
    }

    /// Checks that this is a table, and has no key but these.
    pub(crate) fn only(&self, keys: &[&str]) -> Result<(), Error> {
        self.only_or_built_in(keys, &[])
    }

    /// Like [`only`](Node::only), with `private` keys that only the built-in files may have, so that those keys can
    /// change between releases.
    pub(crate) fn only_or_built_in(&self, keys: &[&str], private: &[&str]) -> Result<(), Error> {
        let is_among = |entry: &Node, keys: &[&str]| keys.iter().any(|key| same(&entry.name, key));
        let is_known = |entry| is_among(entry, keys) || (entry.is_built_in() && is_among(entry, private));
        let Some(key) = self.entries()?.iter().find(|entry| !is_known(entry)) else { return Ok(()) };
        if is_among(key, private) {
            return Err(
                key.error("only a built-in venue has this key; use `extends` to start from that venue")
            );
        }
        Err(key.error(format!("unknown key; {}", suggest(&key.name, keys.iter().copied()))))
    }

    pub(crate) fn take(&mut self, name: &str) -> Option<Node> {
        let Value::Table(entries) = &mut self.value else { return None };
        let at = entries.iter().position(|entry| same(&entry.name, name))?;
        Some(entries.remove(at))
    }

    /// Merges `upper` into this node. Tables are merged key by key, reply rules go before the inherited ones, and any
    /// other value is replaced.
    pub(crate) fn overlay(&mut self, mut upper: Node) {
        match (&mut self.value, &mut upper.value) {
            (Value::Table(ours), Value::Table(theirs)) => {
                let inherited = ours.len();
                for entry in theirs.drain(..) {
                    match ours[..inherited].iter_mut().find(|known| same(&known.name, &entry.name)) {
                        Some(known) if same(&self.name, "reply") && same(&entry.name, "rules") => {
                            let rules = Value::List([entry.items(), known.items()].concat());
                            *known = Node { value: rules, ..entry };
                        }
                        Some(known) => known.overlay(entry),
                        None => ours.push(entry),
                    }
                }
                if upper.origin.file.is_some() {
                    self.origin = upper.origin;
                }
            }
            _ => self.replaced = Some(Box::new(std::mem::replace(self, upper))),
        }
    }

    pub(crate) fn set(&mut self, entry: Node) {
        self.overlay(Node::table("", [entry]));
    }
}
