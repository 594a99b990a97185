//! Reads `notify`, the list of receivers that alerts go to. No error quotes a URL, since each is a secret.

use crate::notify::ReceiverUrl;
use crate::spec::document::{Node, Value};
use crate::values::Error;
use crate::values::names::same;

pub(super) fn read(node: &Node) -> Result<Vec<ReceiverUrl>, Error> {
    let url = |item: &Node| match item.value {
        Value::Scalar(_) => ReceiverUrl::parse(&item.literal()?).map_err(|error| item.error(error)),
        _ => {
            Err(item.error("expected a URL or a list of them, as in `notify = [\"https://ntfy.sh/TOPIC\"]`"))
        }
    };
    let urls = node.items().iter().map(url).collect::<Result<_, _>>()?;
    distinct(urls).map_err(|error| node.error(error))
}

/// Reads the URLs in a variable, which has commas or white space between them.
///
/// # Errors
/// Which of them is wrong, and how.
pub fn receivers_in(text: &str) -> Result<Vec<ReceiverUrl>, Error> {
    let words =
        Vec::from_iter(text.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty()));
    let url = |(at, word): (usize, &&str)| {
        let place =
            if words.len() > 1 { format!("URL {} of {}: ", at + 1, words.len()) } else { String::new() };
        ReceiverUrl::parse(word).map_err(|error| Error::config(format!("{place}{error}")))
    };
    distinct(words.iter().enumerate().map(url).collect::<Result<_, _>>()?)
}

fn distinct(urls: Vec<ReceiverUrl>) -> Result<Vec<ReceiverUrl>, Error> {
    let mut seen = std::collections::BTreeSet::new();
    let urls = Vec::from_iter(urls.into_iter().filter(|url| seen.insert(url.id())));
    if urls.len() > ReceiverUrl::MOST {
        return Err(Error::config(format!("alerts can go to {} receivers at most", ReceiverUrl::MOST)));
    }
    Ok(urls)
}

/// Refuses a `notify` inside a table, which is where TOML puts a line that is added to the end of a file.
pub(super) fn check_placement(table: &Node) -> Result<(), Error> {
    let has_url =
        |node: &Node| node.items().iter().any(|item| item.text().is_ok_and(|text| text.contains("://")));
    for inner in table.entries().unwrap_or_default() {
        let mut entries = inner.entries().unwrap_or_default().iter();
        if let Some(misplaced) = entries.find(|entry| same(&entry.name, "notify") && has_url(entry)) {
            return Err(misplaced.error("`notify` goes at the top of the file, before any `[table]`"));
        }
        check_placement(inner)?;
    }
    Ok(())
}
