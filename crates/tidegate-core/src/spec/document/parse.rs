//! Parses a TOML file into a tree of nodes, and adds a hint to each syntax error.

use std::collections::HashSet;
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::origin::{Origin, is_bare};
use super::{Node, Value};
use crate::values::Error;
use crate::values::names::{fold, printable, text_of};

const LARGEST_FILE: usize = 1 << 20;
/// A table's size is bounded, because merging two tables takes quadratic time.
const MOST_ENTRIES: usize = 2_000;

struct Source {
    file: Arc<str>,
    line_starts: Vec<usize>,
}

impl Node {
    pub(crate) fn parse(file: &str, bytes: &[u8]) -> Result<Node, Error> {
        if bytes.len() > LARGEST_FILE {
            return Err(Error::config(format!("{file}: the file is larger than 1 MiB")));
        }
        let text = &text_of(bytes);
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let source = Source { file: file.into(), line_starts };
        let table = DeTable::parse(text).map_err(|error| source.syntax_error(text, &error))?;
        let root = source.node("", 0, &DeValue::Table(table.into_inner())).rooted();
        root.check().map(|()| root)
    }

    /// Refuses valid TOML that would be misread: undecodable text, huge tables, and one name in two spellings.
    fn check(&self) -> Result<(), Error> {
        let is_garbled = |text: &str| text.contains(char::REPLACEMENT_CHARACTER);
        if is_garbled(&self.name) || matches!(&self.value, Value::Scalar(text) if is_garbled(text)) {
            return Err(self.error("this has a letter that cannot be read; save the file as UTF-8"));
        }
        match &self.value {
            Value::Scalar(_) => Ok(()),
            Value::List(items) => items.iter().try_for_each(Node::check),
            Value::Table(entries) if entries.len() > MOST_ENTRIES => {
                Err(self.error(format!("a table may have {MOST_ENTRIES} entries at most")))
            }
            Value::Table(entries) => {
                let mut seen = HashSet::new();
                entries.iter().try_for_each(|entry| match seen.insert(fold(&entry.name)) {
                    true => entry.check(),
                    false => Err(entry.error("this name is given twice, in two spellings; keep one")),
                })
            }
        }
    }
}

impl Source {
    fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset)
    }

    fn node(&self, name: &str, offset: usize, value: &DeValue<'_>) -> Node {
        let item = |item: &Spanned<DeValue<'_>>| self.node("", item.span().start, item.get_ref());
        let value = match value {
            DeValue::String(text) => Value::Scalar(text.to_string()),
            DeValue::Integer(number) => Value::Scalar(number.to_string()),
            DeValue::Float(number) => Value::Scalar(number.to_string()),
            DeValue::Boolean(flag) => Value::Scalar(flag.to_string()),
            DeValue::Datetime(date) => Value::Scalar(date.to_string()),
            DeValue::Array(items) => Value::List(items.iter().map(item).collect()),
            DeValue::Table(table) => Value::Table(
                table
                    .iter()
                    .map(|(key, value)| self.node(key.get_ref(), key.span().start, value.get_ref()))
                    .collect(),
            ),
        };
        let origin = Origin { file: Some((Arc::clone(&self.file), self.line(offset))), keys: None };
        Node { name: name.to_owned(), value, origin, replaced: None }
    }

    /// The error names the key but does not quote the line, which may hold a token or a proxy's password.
    fn syntax_error(&self, text: &str, error: &toml::de::Error) -> Error {
        let number = self.line(error.span().map_or(0, |span| span.start));
        let line = text.lines().nth(number - 1).unwrap_or_default().trim();
        let sides = line.split_once('=').map(|(key, value)| (key.trim(), value.trim()));
        let (key, value) = sides.filter(|(key, _)| is_key(key)).unwrap_or_default();
        let hint = match value.chars().next() {
            _ if line.contains(['“', '”', '‘', '’']) => {
                "; replace the curly quotes with straight ones"
            }
            _ if line.contains('\u{a0}') => "; replace the non-breaking spaces with plain ones",
            _ if error.message().contains("duplicate") => "; keep one",
            Some('"') if value.contains('\\') => "; put a Windows path in single quotes",
            Some('0'..='9') if value.contains(',') => "; write numbers as 6000 or 0.5",
            Some(first) if !"\"'[{".contains(first) => "; text and durations go in quotes, such as \"60s\"",
            None if !line.starts_with('[') => "; a setting is written `key = value`",
            _ => "",
        };
        let key = if key.is_empty() { String::new() } else { format!("{}: ", printable(key)) };
        Error::config(format!("{}:{number}: {key}{}{hint}", self.file, error.message()))
    }
}

/// Whether text can be a TOML key, and so is safe to quote. In `store: redis://:password@host?prefix=x`, the text
/// before the `=` is not.
fn is_key(text: &str) -> bool {
    let pieces: Vec<&str> = text.split(['"', '\'']).collect();
    let mut unquoted = pieces.iter().step_by(2).flat_map(|piece| piece.chars());
    pieces.len() % 2 == 1 && !text.contains("://") && unquoted.all(|c| is_bare(c) || c == '.')
}
