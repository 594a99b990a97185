//! Records the file, line and key at which a value was written, for error messages.

use std::fmt;
use std::sync::Arc;

use crate::values::names::printable;

/// The prefix of the name of each file that ships with Tidegate.
pub(crate) const BUILT_IN: &str = "<built-in>/";

#[derive(Clone, Debug, Default)]
pub(super) struct Origin {
    /// The file's name and the line. `None` for a value from code or a flag.
    pub(super) file: Option<(Arc<str>, usize)>,
    pub(super) keys: Option<Arc<Keys>>,
}

/// The keys that lead to a value, as a linked list. Siblings share their parent's keys, so a long key is stored only
/// once.
#[derive(Debug)]
pub(super) struct Keys {
    pub(super) earlier: Option<Arc<Keys>>,
    pub(super) last: String,
}

/// The start of an error, as in `tidegate.toml:6: pools.calls.limit: `.
impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((file, line)) = &self.file {
            write!(f, "{file}:{line}: ")?;
        }
        self.keys.as_ref().map_or(Ok(()), |keys| write!(f, "{keys}: "))
    }
}

impl fmt::Display for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(earlier) = &self.earlier {
            write!(f, "{earlier}.")?;
        }
        // A URL that has been written in a key's place may hold a secret.
        if self.last.contains("://") {
            return f.write_str("(a URL)");
        }
        let quote = if self.last.chars().all(is_bare) { "" } else { "\"" };
        write!(f, "{quote}{}{quote}", printable(&self.last))
    }
}

/// Whether TOML allows this character in a key without quotes.
pub(super) fn is_bare(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}
