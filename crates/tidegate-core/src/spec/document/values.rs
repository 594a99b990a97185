//! Converts one node to the type that its key needs, or gives an error that says what was expected.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::{Node, Value};
use crate::values::names::printable;
use crate::values::{Error, Span, Units};

const LARGEST_AMOUNT: Units = Units::whole(1_000_000_000_000);
const LONGEST_DURATION: Span = Span::secs(400 * 86_400);

impl Node {
    pub(crate) fn text(&self) -> Result<&str, Error> {
        match &self.value {
            Value::Scalar(text) => Ok(text.trim()),
            _ => Err(self.error("expected a single value, not a list or a table")),
        }
    }

    pub(crate) fn string(&self) -> Result<String, Error> {
        match self.text()? {
            "" => Err(self.error("this is empty; give it a value or remove the line")),
            text => Ok(text.to_owned()),
        }
    }

    /// The texts under `name`: a list, one value, or none.
    pub(crate) fn strings_of(&self, name: &str) -> Result<Vec<String>, Error> {
        self.read_items(name, Node::string)
    }

    /// Reads the text with `parse`, or says that `expected` belongs here.
    pub(crate) fn convert<T>(
        &self,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T, Error> {
        let text = self.text()?;
        parse(text).ok_or_else(|| match text.contains("://") {
            // The error does not quote a URL, which may hold a password.
            true => self.error(format!("expected {expected}, not a URL")),
            false => self.error(format!("expected {expected}, not `{}`", printable(text))),
        })
    }

    /// Parses the text with `FromStr`, and adds the file and line to the type's own error.
    pub(crate) fn parsed<T: FromStr<Err: Display>>(&self) -> Result<T, Error> {
        self.text()?.parse().map_err(|error| self.error(error))
    }

    pub(crate) fn flag(&self) -> Result<bool, Error> {
        self.convert("true or false", |text| text.to_ascii_lowercase().parse().ok())
    }

    pub(crate) fn count_up_to(&self, most: u32) -> Result<u32, Error> {
        let parse = |text: &str| text.parse().ok().filter(|count| (1..=most).contains(count));
        self.convert(&format!("a whole number from 1 to {most}"), parse)
    }

    pub(crate) fn amount(&self) -> Result<Units, Error> {
        let parse = |text: &str| Units::parse(text.trim_start_matches('+')).filter(|n| *n <= LARGEST_AMOUNT);
        self.convert("a number from 0 to a trillion, such as 6000 or 0.5", parse)
    }

    pub(crate) fn positive_amount(&self) -> Result<Units, Error> {
        Some(self.amount()?)
            .filter(|amount| !amount.is_zero())
            .ok_or_else(|| self.error("this must be above zero"))
    }

    pub(crate) fn duration(&self) -> Result<Span, Error> {
        let parse = |text: &str| Span::parse(text).filter(|span| *span <= LONGEST_DURATION);
        self.convert(
            "a duration with its unit, such as \"500ms\", \"60s\", \"1m\" or \"1d\" (400 days at most)",
            parse,
        )
    }

    pub(crate) fn positive_duration(&self) -> Result<Span, Error> {
        Some(self.duration()?)
            .filter(|span| *span >= Span::millis(1))
            .ok_or_else(|| self.error("this must be 1ms or more"))
    }

    /// A share of the whole, written `0.9` or `"90%"`.
    pub(crate) fn fraction(&self) -> Result<Units, Error> {
        self.convert("a share above 0 and up to 1, such as 0.9 or \"90%\"", |text| {
            let share = match text.strip_suffix('%') {
                Some(percent) => Units::parse(percent)?.scale_down(1, 100),
                None => Units::parse(text)?,
            };
            (Units::ZERO < share && share <= Units::ONE).then_some(share)
        })
    }

    /// A path. In a file, a relative one starts from that file's folder.
    pub(crate) fn path(&self) -> Result<PathBuf, Error> {
        let folder = self.file().and_then(|file| Path::new(file).parent()).unwrap_or(Path::new(""));
        match self.literal()? {
            text if text.starts_with("~/") => Err(self.error("`~` is not filled in; write the path in full")),
            text => Ok(folder.join(text)),
        }
    }

    /// Text that is used exactly as written. Shell variables and escaped backslashes are refused, since they would not
    /// be expanded.
    pub(crate) fn literal(&self) -> Result<String, Error> {
        let text = self.string()?;
        if text.contains(char::is_control) {
            return Err(
                self.error("a backslash has become a control character; put the text in single quotes")
            );
        }
        if text.contains("${") || text.contains("$HOME") {
            return Err(self.error("variables are not filled in; write the value itself"));
        }
        Ok(text)
    }

    pub(crate) fn header_name(&self) -> Result<http::HeaderName, Error> {
        self.convert("a header's name", |text| text.parse().ok())
    }
}
